//! Noticing changes, and applying them.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use toolgate_core::files::Stamp;

use super::main_file::Main;
use super::{Event, Input, Loader, REMOTE_PATIENCE, Servers};
use crate::state::Gateway;

const POLL: Duration = Duration::from_millis(500);
/// Looking at ten thousand files takes a while, so the pause grows with the time that a look took.
const PAUSE_PER_LOOK: u32 = 100;
const LONGEST_POLL: Duration = Duration::from_secs(2);
/// A file that is written in place is first cut short. Reading that could drop a `deny` rule.
const SETTLING: Duration = Duration::from_millis(150);
const MOST_SETTLINGS: usize = 40;

impl Loader {
    /// Applies changes until told to stop.
    pub fn watch(mut self, gateway: &Gateway) {
        let mut pause = POLL;
        loop {
            self.note_readiness(gateway);
            let is_waiting = !gateway.has_loaded.load(Ordering::Relaxed);
            let first = self.events.1.recv_timeout(if is_waiting { Duration::from_millis(10) } else { pause }).ok();
            let (mut is_hangup, mut has_event) = (false, false);
            for event in first.into_iter().chain(self.events.1.try_iter()) {
                match event {
                    Event::Stop => return,
                    Event::Hangup => is_hangup = true,
                    Event::SpecChanged => has_event = true,
                    Event::Resources(resources) => (self.resources, has_event) = (Some(resources), true),
                }
            }
            let looking = Instant::now();
            let is_main_changed = self.main_stamps.iter().any(Stamp::has_changed);
            let has_changed =
                |servers: &Servers| servers.values().flat_map(|it| it.stamps.iter()).any(Stamp::has_changed);
            let is_other_changed =
                self.folder.has_changed() || self.refused.iter().chain([&self.servers]).any(has_changed);
            pause = (looking.elapsed() * PAUSE_PER_LOOK).clamp(POLL, LONGEST_POLL);
            if is_hangup {
                self.specs.check_all();
            } else if is_main_changed || is_other_changed {
                self.let_files_settle();
            } else if !has_event {
                continue;
            }
            let before = self.servers.clone();
            self.reload(is_hangup || is_main_changed || self.refused.is_some(), gateway);
            self.publish(&before, gateway);
        }
    }

    fn let_files_settle(&self) {
        let own = self.main_stamps.iter().chain(self.folder.stamps()).filter(|stamp| stamp.has_changed());
        let paths: Vec<_> = own.map(Stamp::path).collect();
        for _ in 0..MOST_SETTLINGS {
            let stamps: Vec<Stamp> = paths.iter().map(|path| Stamp::of(path)).collect();
            std::thread::sleep(SETTLING);
            if !stamps.iter().any(Stamp::has_changed) {
                break;
            }
        }
    }

    fn reload(&mut self, reads_main: bool, gateway: &Gateway) {
        let path = self.main.input.file.as_ref().map(|(_, stamp)| stamp.path().to_owned()).filter(|_| reads_main);
        if let Some(path) = path {
            let Err(problem) = self.reload_main(&path) else {
                self.problem = None;
                return;
            };
            if self.problem.as_deref() != Some(&problem) {
                gateway.telemetry.reloads.failed.fetch_add(1, Ordering::Relaxed);
                tracing::error!("the changed configuration is refused, and the last good one stays: {problem}");
            }
            self.problem = Some(problem.into());
        }
        match self.read_folder(&self.main) {
            Ok(folder) if self.folder.is_unreadable() && !reads_main => (self.folder, self.problem) = (folder, None),
            Ok(folder) => self.folder = folder,
            Err(problem) if self.problem.is_none() => {
                gateway.telemetry.reloads.failed.fetch_add(1, Ordering::Relaxed);
                tracing::error!("{problem}");
                self.problem = Some(problem.into());
            }
            Err(_) => {}
        }
        self.servers = self.compile(&self.main, &self.folder, REMOTE_PATIENCE);
    }

    fn reload_main(&mut self, path: &std::path::Path) -> Result<(), String> {
        // Held until the attempt is over, so that the specs which it shares with the last one stay loaded.
        let _refused = self.refused.take();
        self.main_stamps = vec![Stamp::of(path)];
        let input = Input::read(path)?;
        let built = Main::build(input.clone(), Some(&self.main), &self.constants);
        self.main_stamps.extend(built.as_ref().map_or_else(|(_, stamps)| stamps.clone(), Main::stamps));
        self.main_stamps.extend(
            input
                .config
                .servers_dir
                .iter()
                .map(|it| input.folder().join(it))
                .filter(|it| !it.is_dir())
                .map(|it| Stamp::of(&it)),
        );
        let needing_restart = self.at_start.changes_needing_restart(&input.config);
        self.adopt(built.map_err(|(mistake, _)| input.describe(&mistake))?)?;
        if !needing_restart.is_empty() {
            tracing::warn!("the change of `{}` takes effect only after a restart", needing_restart.join("`, `"));
        }
        Ok(())
    }
}
