//! Compiling configuration into snapshots, at start and whenever something changes.
//!
//! The loader runs on a thread of its own and may block. A change of the main file applies whole or not at all.
//! Anything else that goes wrong affects one server, which keeps its last good state.

mod audiences;
mod compile;
mod environment;
mod folder;
pub mod kubernetes;
mod main_file;
mod plan;
mod source;
mod spec_source;
mod specs;
mod tenancy;
mod tracked;
mod upstreams;
mod watch;

use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::time::Duration;

pub use environment::{ABSENT_SECRET, LocalEnvironment};
use folder::Folder;
use indexmap::IndexMap;
use main_file::Main;
pub use main_file::{Constants, Input, Modules};
use specs::Specs;
use tenancy::Tenancy;
pub use tenancy::{Attachments, READABLE_LABEL, Resource};
use tokio::runtime::Handle;
use toolgate_core::files::Stamp;
use toolgate_core::settings::ConfigError;
use toolgate_upstream::credential::TokenCache;
use tracked::Tracked;

use crate::config::Config;
use crate::state::{Entry, Gateway, Origin, Snapshot};

/// How long other servers wait for a spec URL, so that usually all appear together.
const REMOTE_PATIENCE: Duration = Duration::from_secs(1);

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
    pub fn load_all(&mut self, resources: Vec<Resource>) -> Result<(), String> {
        let is_wanted = |resource: &Resource| self.only.as_ref().is_none_or(|only| *only == resource.name.name);
        self.resources = Some(resources.into_iter().filter(is_wanted).collect());
        self.folder = self.read_folder(&self.main)?;
        self.servers = self.compile(&self.main, &self.folder, Duration::MAX);
        Ok(())
    }

    /// Why the keys of an issuer could not be had, for each where that is so.
    pub fn issuer_problems(&self) -> Vec<String> {
        let problem = |(name, issuer): (&String, &Arc<crate::identity::Issuer>)| {
            let why = Handle::current().block_on(issuer.first_keys()).err()?;
            Some(self.main.input.describe(&ConfigError::new(why).at(name).at("issuers")))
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
        self.folder.read(path.as_deref()).map_err(|why| main.input.describe(&ConfigError::new(why).at("servers_dir")))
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
                .store(has_keys && has_resources && !self.servers.values().any(|it| it.is_pending), Ordering::Relaxed);
        }
    }
}
