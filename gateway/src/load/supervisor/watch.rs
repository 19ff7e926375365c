//! The supervisor's loop: waiting for events, and choosing what each calls for.

use std::sync::atomic::Ordering;
use std::time::Duration;

use toolgate_core::files::{POLL_INTERVAL, Stamp, Watch};

use super::state::Supervisor;
use super::stored::Progress;
use crate::load::events::Event;
use crate::load::providers::Resources;
use crate::state::Gateway;

/// Issuers send no event when they have tried their keys, so until the gateway is ready they are asked this often.
const READINESS_INTERVAL: Duration = Duration::from_millis(10);

/// What the events so far call for. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    Nothing,
    UpdateServers,
    ReadChangedFiles,
    ReadEverything,
    Stop,
}

impl Supervisor {
    /// Applies changes until told to stop.
    pub fn watch(mut self, gateway: &Gateway) {
        loop {
            let events = self.events();
            let watch = Watch::new(self.files(), move || events.send(Event::FilesChanged));
            let due = self.wait_for_work(gateway);
            drop(watch);
            match due {
                Due::Nothing => {}
                Due::UpdateServers => self.update_servers(gateway),
                Due::ReadChangedFiles if self.has_main_file_changed() => self.reload_main_file(gateway),
                Due::ReadChangedFiles => self.reload_servers_dir(gateway),
                Due::ReadEverything => {
                    self.feeds.hang_up();
                    self.reload_main_file(gateway);
                }
                Due::Stop => return,
            }
        }
    }

    fn wait_for_work(&mut self, gateway: &Gateway) -> Due {
        let mut due = Due::Nothing;
        loop {
            // Resources that have been accepted are not served until the work that is due has been done.
            if due == Due::Nothing {
                self.note_readiness(gateway);
                if self.tenants.drop_idle() {
                    self.publish_lazy_tenants(gateway);
                }
            }
            let is_ready = gateway.has_loaded.load(Ordering::Relaxed);
            let timeout = if is_ready { POLL_INTERVAL } else { READINESS_INTERVAL };
            let mut next = self.inbox.recv_timeout(timeout).ok();
            while let Some(event) = next {
                due = due.max(self.accept(event, gateway));
                next = self.inbox.try_recv().ok();
            }
            // A spec and the rules for it often change together, and the new tools may be wrong for the old rules. So
            // new tools wait for files that are changing, which the poller reports once they have settled.
            let must_wait = due == Due::UpdateServers && self.files().iter().any(Stamp::has_changed);
            if due != Due::Nothing && !must_wait {
                return due;
            }
        }
    }

    fn accept(&mut self, event: Event, gateway: &Gateway) -> Due {
        match event {
            Event::FeedChanged => Due::UpdateServers,
            Event::Resources(resources) => {
                self.resources = Resources::listed(resources);
                Due::UpdateServers
            }
            Event::CheckTenant(candidate, reply) => {
                let _ = reply.send(self.check_tenant(candidate));
                Due::Nothing
            }
            Event::ChangeTenants(change, reply) => {
                if self.change_tenants(change, gateway) == Progress::Served {
                    let _ = reply.send(());
                    return Due::Nothing;
                }
                self.awaited.push(reply);
                Due::UpdateServers
            }
            Event::FilesChanged => Due::ReadChangedFiles,
            Event::Hangup => Due::ReadEverything,
            Event::Stop => Due::Stop,
        }
    }
}
