//! Compiling configuration into snapshots, at start and whenever something changes.
//!
//! The loader runs on a thread of its own and may block. A change of the main file applies whole or not at all.
//! Anything else that goes wrong affects one server, which keeps its last good state.

mod audiences;
mod environment;
mod folder;
mod main_file;
mod plan;
mod source;
mod spec_source;
mod specs;
mod tenancy;
mod tracked;
mod upstreams;

use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use audiences::Audiences;
pub use environment::LocalEnvironment;
use folder::Folder;
use indexmap::IndexMap;
use main_file::Main;
pub use main_file::{Constants, Input, Modules};
use plan::{Context, Plan};
use specs::Specs;
pub use tenancy::Resource;
use tenancy::Tenancy;
#[cfg(feature = "kubernetes")]
pub use tenancy::{Attachments, READABLE_LABEL};
use tokio::runtime::Handle;
use toolgate_handlers::files::Stamp;
use toolgate_handlers::settings::{Environment, Mistake};
use toolgate_handlers::upstream::credential::TokenCache;
use tracked::{Definition, Tracked};

use crate::config::Config;
use crate::dispatch::Gateway;
use crate::snapshot::{Entry, Origin, Snapshot};

const POLL: Duration = Duration::from_millis(500);
/// Looking at ten thousand files takes a while, so the pause grows with the time that a look took.
const PAUSE_PER_LOOK: u32 = 100;
const LONGEST_POLL: Duration = Duration::from_secs(2);
/// How long other servers wait for a spec URL, so that usually all appear together.
const REMOTE_PATIENCE: Duration = Duration::from_secs(1);
/// A file that is written in place is first cut short. Reading that could drop a `deny` rule.
const SETTLING: Duration = Duration::from_millis(150);
const MOST_SETTLINGS: usize = 40;

pub enum Event {
    SpecChanged,
    /// All `McpServer` resources, oldest first.
    #[cfg_attr(not(feature = "kubernetes"), expect(dead_code))]
    Resources(Vec<Resource>),
    Hangup,
    Stop,
}

#[derive(Clone)]
pub struct Events(mpsc::Sender<Event>);

impl Events {
    pub fn send(&self, event: Event) {
        // Nobody listens once a command has loaded what it needs.
        let _ = self.0.send(event);
    }
}

type Servers = IndexMap<Arc<str>, Tracked>;

pub struct Loader {
    constants: Constants,
    specs: Specs,
    tokens: Arc<TokenCache>,
    /// Only this server is loaded.
    only: Option<String>,
    /// The first configuration, without its servers.
    at_start: Config,
    main: Main,
    /// The files of the latest attempt at the main configuration, good or not.
    main_stamps: Vec<Stamp>,
    /// What a refused main configuration needed. It is tried again when one of their specs changes.
    refused: Option<Servers>,
    problem: Option<Arc<str>>,
    folder: Folder,
    /// `None` until the cluster has been asked.
    resources: Option<Vec<Resource>>,
    servers: Servers,
    events: (Events, mpsc::Receiver<Event>),
}

impl Loader {
    /// Loads nothing yet but the global settings. It needs a runtime to be entered.
    pub fn new(input: Input, constants: Constants, only: Option<String>) -> Result<Self, String> {
        let main = Main::build(input.clone(), None, &constants).map_err(|(mistake, _)| input.describe(&mistake))?;
        let (sender, receiver) = mpsc::channel();
        Ok(Self {
            constants,
            specs: Specs::new(Events(sender.clone())),
            tokens: Arc::default(),
            only,
            at_start: Config { servers: IndexMap::new(), ..(*input.config).clone() },
            main_stamps: input.file.iter().map(|(_, stamp)| stamp.clone()).chain(main.stamps()).collect(),
            main,
            refused: None,
            problem: None,
            folder: Folder::default(),
            resources: None,
            servers: Servers::new(),
            events: (Events(sender), receiver),
        })
    }

    pub fn events(&self) -> Events {
        self.events.0.clone()
    }

    pub fn snapshot(&self) -> Snapshot {
        let servers = self.servers.iter().map(|(id, tracked)| (id.clone(), tracked.entry())).collect();
        let turned_away = self.resources.iter().flatten().filter_map(|resource| {
            let origin = Origin::Resource(resource.name.clone());
            let holder = self.servers.get(&*resource.name.name).map(|it| &it.definition.origin);
            let taken = || format!("the server id `{}` is taken", resource.name.name);
            let problem = Tenancy::of(resource, &self.main.input.config).err().unwrap_or_else(taken);
            holder.is_none_or(|it| it.namespace() != origin.namespace()).then(|| Entry {
                server: None,
                problem: Some(problem.into()),
                is_pending: false,
                origin,
            })
        });
        Snapshot {
            settings: self.main.settings.clone(),
            servers,
            problem: self.problem.clone(),
            turned_away: turned_away.collect(),
        }
    }

    /// The servers' ids, in the order of the configuration.
    pub fn ids(&self) -> impl Iterator<Item = &Arc<str>> {
        self.servers.keys()
    }

    /// Loads every server, however long that takes. The problems of each are in the snapshot.
    pub fn load_all(&mut self) -> Result<(), String> {
        self.folder = self.read_folder(&self.main)?;
        self.servers = self.compile(&self.main, &self.folder, Duration::MAX);
        Ok(())
    }

    /// Why the keys of an issuer could not be had, for each where that is so.
    pub fn issuer_problems(&self) -> Vec<String> {
        let problem = |(name, issuer): (&String, &Arc<crate::auth::Issuer>)| {
            let why = Handle::current().block_on(issuer.first_keys()).err()?;
            Some(self.main.input.describe(&Mistake::new(why).at(name).at("issuers")))
        };
        self.main.issuers.iter().filter_map(problem).collect()
    }

    /// The first load for serving. It fails on a mistake in the main file.
    pub fn start(&mut self, gateway: &Gateway) -> Result<(), String> {
        let before = Servers::new();
        self.adopt(self.main.clone())?;
        self.publish(&before, gateway);
        Ok(())
    }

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

    /// Takes `main` on, unless one of its own servers is newly wrong for a reason that waiting would not cure.
    fn adopt(&mut self, main: Main) -> Result<(), String> {
        let folder = self.read_folder(&main)?;
        let servers = self.compile(&main, &folder, REMOTE_PATIENCE);
        let is_fatal = |it: &&Tracked| {
            let is_as_before = self
                .servers
                .get(&it.definition.id)
                .is_some_and(|old| old.problem.is_some() && old.definition.config == it.definition.config);
            matches!(it.definition.origin, Origin::Main(_) | Origin::CommandLine)
                && !it.has_remote_spec()
                && !is_as_before
        };
        let problems: Vec<&str> =
            servers.values().filter(is_fatal).filter_map(|it| it.problem.as_deref()).take(20).collect();
        if !problems.is_empty() {
            let problems = problems.join("\n");
            self.refused = Some(servers);
            return Err(problems);
        }
        (self.main, self.folder, self.servers) = (main, folder, servers);
        Ok(())
    }

    fn read_folder(&self, main: &Main) -> Result<Folder, String> {
        let path = main.input.config.servers_dir.as_ref().map(|path| main.input.folder().join(path));
        self.folder.read(path.as_deref()).map_err(|why| main.input.describe(&Mistake::new(why).at("servers_dir")))
    }

    /// What the servers would be under `main`. Those that have not changed are the ones that there are.
    fn compile(&self, main: &Main, folder: &Folder, patience: Duration) -> Servers {
        let own = main.input.config.servers.iter();
        let own = own.map(|(id, config)| Definition {
            id: id.as_str().into(),
            config: Ok(config.clone()),
            origin: main.input.origin(),
            tenancy: None,
        });
        let mut servers = Servers::with_capacity(self.servers.len());
        let mut twice = Vec::new();
        for definition in
            own.chain(folder.definitions()).filter(|it| self.only.as_ref().is_none_or(|only| **only == *it.id))
        {
            match servers.contains_key(&definition.id) {
                true => twice.push(definition),
                false => _ = servers.insert(definition.id.clone(), self.track(definition, main)),
            }
        }
        for definition in self.resources.iter().flatten().filter_map(|resource| resource.definition(&main.input.config))
        {
            servers.entry(definition.id.clone()).or_insert_with(|| self.track(definition, main));
        }
        self.keep_audiences_apart(&mut servers, main);
        let is_new = |tracked: &&Tracked| tracked.assembled.is_none();
        Handle::current().block_on(async {
            // Only the operator's own files are waited for without a limit.
            let all_tried = async |of_others: bool| {
                for tracked in servers.values().filter(is_new) {
                    let is_of_others =
                        |feed: &source::Feed<'_>| feed.is_remote() || tracked.definition.tenancy.is_some();
                    for feed in tracked.plan.iter().flat_map(|plan| plan.feeds()).filter(|it| it.version() == 0) {
                        if is_of_others(&feed) == of_others {
                            feed.tried().await;
                        }
                    }
                }
            };
            let _ = tokio::join!(all_tried(false), tokio::time::timeout(patience, all_tried(true)));
        });
        servers.values_mut().for_each(|tracked| tracked.assemble(main.lock.as_ref().map(|(lock, _)| &**lock)));
        for Definition { id, origin, .. } in twice {
            let problem = origin
                .describe(&id, Mistake::new(format!("the server `{id}` is defined twice, and this one is ignored")));
            servers.entry(id).and_modify(|first| first.double = Some(problem.into()));
        }
        servers
    }

    fn track(&self, definition: Definition, main: &Main) -> Tracked {
        // Nothing carries over from another owner's server of the same id.
        let previous =
            self.servers.get(&definition.id).filter(|it| it.definition.origin.owner() == definition.origin.owner());
        if let Some(previous) = previous.filter(|previous| previous.is_current(&definition, main)) {
            return Tracked { definition, double: None, ..previous.clone() };
        }
        let mut tracked = Tracked {
            plan: None,
            stats: previous.map(|previous| previous.stats.clone()).unwrap_or_default(),
            stamps: Arc::default(),
            fingerprint: main.fingerprint,
            assembled: None,
            is_waiting: false,
            double: None,
            server: previous.and_then(|previous| previous.last_good(&definition, main)),
            problem: definition.config.as_ref().err().cloned(),
            definition,
        };
        let Ok(config) = &tracked.definition.config else { return tracked };
        let folder = match &tracked.definition.origin {
            Origin::OwnFile(file) => file.folder(),
            _ => main.input.folder(),
        };
        let environment = LocalEnvironment::new(folder.clone(), self.constants.needs_secrets);
        let (Self { constants, specs, tokens, .. }, tenancy) = (self, tracked.definition.tenancy.as_ref());
        let context = Context {
            main,
            constants,
            specs,
            tokens,
            environment: tenancy.map_or(&environment, |it| it as &dyn Environment),
            folder: &folder,
            tenancy,
            events: &self.events.0,
        };
        match Plan::new(&tracked.definition.id, config, tracked.stats.clone(), &context) {
            Ok(plan) => tracked.plan = Some(plan.into()),
            Err(mistake) => tracked.fail(mistake),
        }
        tracked.stamps = environment.into_stamps().into();
        tracked
    }

    /// The main file's servers come first, then those that are unchanged, then the rest.
    fn keep_audiences_apart(&self, servers: &mut Servers, main: &Main) {
        let mut in_order: Vec<&mut Tracked> = servers.values_mut().collect();
        in_order.sort_by_key(|it| {
            (
                !main.input.config.servers.contains_key(&*it.definition.id),
                it.assembled.is_none(),
                it.has_own_audiences(),
            )
        });
        let mut audiences = Audiences::default();
        for tracked in in_order {
            let id = tracked.definition.id.clone();
            let planned = tracked.plan.as_ref().and_then(|plan| plan.profile.guard.as_ref());
            if let Some(why) = planned.and_then(|guard| audiences.claim(&id, guard).err()) {
                tracked.plan = None;
                tracked.fail(Mistake::new(why).at("auth"));
            }
            // A last good state that is served in the plan's place must not share an audience either.
            let serving = tracked
                .server
                .as_ref()
                .filter(|it| !tracked.plan.as_ref().is_some_and(|plan| Arc::ptr_eq(&plan.profile, &it.profile)));
            if serving
                .and_then(|server| server.profile.guard.as_ref())
                .is_some_and(|guard| audiences.claim(&id, guard).is_err())
            {
                tracked.server = None;
            }
        }
    }

    fn publish(&self, before: &Servers, gateway: &Gateway) {
        gateway.snapshot.store(Arc::new(self.snapshot()));
        gateway.published.send_replace(());
        let reloads = &gateway.telemetry.reloads;
        let (mut built, mut warned) = (0, foldhash::HashSet::default());
        for (id, tracked) in &self.servers {
            let (server, old) = (&**id, before.get(id));
            if let Some(problem) =
                tracked.any_problem().filter(|_| old.is_none_or(|old| old.any_problem() != tracked.any_problem()))
            {
                reloads.failed.fetch_add(1, Ordering::Relaxed);
                let consequence = if tracked.server.is_some() { "keeps its last good state" } else { "is not served" };
                tracing::error!(server, "the server {consequence}: {problem}");
            }
            let is_new =
                |fresh: &&Arc<_>| old.and_then(|old| old.server.as_ref()).is_none_or(|old| !Arc::ptr_eq(old, fresh));
            for fresh in tracked.server.iter().filter(is_new) {
                built += 1;
                // Tenants of one spec have the same warnings.
                fresh
                    .warnings
                    .iter()
                    .filter(|it| warned.insert(&it.message))
                    .for_each(|warning| tracing::warn!(server, "{warning}"));
            }
        }
        let removed = before.keys().filter(|id| !self.servers.contains_key(*id)).count();
        if built + removed > 0 {
            reloads.applied.fetch_add(1, Ordering::Relaxed);
            tracing::info!(servers = self.servers.len(), built, removed, "the configuration is in force");
        }
        self.note_readiness(gateway);
    }

    fn note_readiness(&self, gateway: &Gateway) {
        if !gateway.has_loaded.load(Ordering::Relaxed) {
            let has_keys = self.main.issuers.values().all(|issuer| issuer.has_tried_keys());
            // Without its resources, a new replica would answer 404 for tenants that the others serve.
            let has_resources = self.at_start.kubernetes.is_none() || self.resources.is_some();
            gateway
                .has_loaded
                .store(has_keys && has_resources && !self.servers.values().any(Tracked::is_pending), Ordering::Relaxed);
        }
    }
}
