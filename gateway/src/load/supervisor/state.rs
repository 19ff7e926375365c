//! What is in force, and the steps that change it.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};

use foldhash::HashMap;
use indexmap::IndexMap;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use toolgate_core::files::Stamp;
use toolgate_core::memory::MemoryPool;
use toolgate_core::settings::ConfigError;

use super::building::Builder;
use super::edits::Edit;
use super::lazy::BuildContext;
use super::planning::{definitions, plan_servers};
use super::publishing::{count_failure, publish};
use super::refused_file::RefusedFile;
use super::spec_sizes::keep_within_grants;
use super::starting::{require_database, start_directory, start_feeds, start_issuers};
use super::tenants::Tenants;
use super::tracked::TrackedServers;
use super::verdict::judge;
use super::waiting::Wait;
use crate::config::{Config, MainRestrictions, YamlFile};
use crate::load::constants::{Constants, DatabaseUse};
use crate::load::error::LoadError;
use crate::load::events::{Event, Events};
use crate::load::feeds::FeedStarter;
use crate::load::providers::{Input, Providers, Resources, ServersDir, Stored, UnreadableFolder};
use crate::load::resource::Resource;
use crate::load::validate::Globals;
use crate::policy::TopLevelRules;
use crate::state::{self, Entry, Gateway, Server, Snapshot};

pub struct Supervisor {
    pub(super) constants: Arc<Constants>,
    /// If set, only this server is loaded.
    only: Option<String>,
    /// The first configuration, without its servers.
    at_start: Config,
    events: Events,
    pub(super) inbox: mpsc::Receiver<Event>,
    pub(super) feeds: FeedStarter,
    builder: Builder,

    pub(super) globals: Globals,
    servers_dir: ServersDir,
    pub(super) resources: Resources,
    pub(super) stored: Stored,
    /// The stored tenants have yet to be read for the first time.
    pub(super) awaits_stored: bool,
    /// Those who wait for a change of the stored tenants that takes a new plan.
    pub(super) awaited: Vec<oneshot::Sender<()>>,
    /// Those that are built at load, and the examples of templates.
    pub(super) servers: TrackedServers,
    pub(super) tenants: Tenants,

    /// The files that the latest attempt at the main file depended on. Only their change leads to another attempt.
    main_files: Vec<Stamp>,
    /// Why that attempt was refused.
    refusal: Option<Arc<str>>,
    refused_file: RefusedFile,
    /// While this is set, the servers of `servers_dir` stay as they were last read.
    unreadable_folder: Option<UnreadableFolder>,
}

impl Supervisor {
    /// The pool that the sources take memory from, which requests must share.
    pub fn memory(&self) -> Arc<MemoryPool> {
        self.constants.memory.clone()
    }

    /// Validates the global settings. It loads no server yet, and starts nothing.
    pub fn new(input: &Input, constants: Constants, only: Option<String>) -> Result<Self, LoadError> {
        let mut main_files = Vec::from_iter(input.stamp().cloned());
        let globals =
            Globals::validate(input, None, &constants, &mut main_files).map_err(|error| input.load_error(error))?;
        let (events, inbox) = Events::channel();
        Ok(Self {
            constants: constants.into(),
            only,
            at_start: Config { servers: IndexMap::new(), ..(*input.config).clone() },
            feeds: FeedStarter::new(events.clone()),
            builder: Builder::new(events.clone()),
            events,
            inbox,
            globals,
            servers_dir: ServersDir::default(),
            resources: Resources::default(),
            stored: Stored::default(),
            awaits_stored: false,
            awaited: Vec::new(),
            servers: TrackedServers::new(),
            tenants: Tenants::default(),
            main_files,
            refusal: None,
            refused_file: RefusedFile::default(),
            unreadable_folder: None,
        })
    }

    pub fn events(&self) -> Events {
        self.events.clone()
    }

    /// The ids of the servers that are built at load and of the templates' examples, in the order of the configuration.
    pub fn ids(&self) -> impl Iterator<Item = &Arc<str>> {
        self.servers.keys()
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut entries = self.entries();
        put_under(&mut entries, &self.globals.settings.top_level_rules);
        self.snapshot_of(entries)
    }

    fn entries(&self) -> HashMap<Arc<str>, Entry> {
        self.servers.iter().map(|(id, tracked)| (id.clone(), tracked.entry())).collect()
    }

    /// The entries under every restriction. It also brings the lazy tenants up to date with them.
    fn restrict(&mut self) -> HashMap<Arc<str>, Entry> {
        let mut entries = self.entries();
        self.refused_file.restrict(&mut entries, &self.servers, &self.globals);
        let top_level_rules = self.refused_file.top_level_rules(&self.globals);
        put_under(&mut entries, &top_level_rules);
        let context = BuildContext {
            globals: self.globals.clone(),
            constants: self.constants.clone(),
            refused: self.refused_file.edits.clone(),
            top_level_rules,
            built: self.tenants.built.clone(),
        };
        self.tenants.update(context, &self.servers, &entries, &self.stored);
        entries
    }

    fn snapshot_of(&self, entries: HashMap<Arc<str>, Entry>) -> Snapshot {
        let holder_of = |id: &str| self.servers.get(id).map(|tracked| &tracked.definition.origin);
        let is_listed = |server: &&Arc<Server>| server.profile.registry_entry.is_some();
        let listed = self.servers.values().filter_map(|tracked| tracked.server()).filter(is_listed);
        let mut in_registry: Vec<_> = listed.map(|server| server.profile.id.clone()).collect();
        in_registry.sort_unstable();
        Snapshot {
            in_registry: in_registry.into(),
            settings: self.globals.settings.clone(),
            servers: state::Servers::new(entries, self.tenants.published.clone()),
            problem: self.problem(),
            is_main_file_refused: self.refusal.is_some(),
            turned_away: self.resources.turned_away(&self.globals.input.config, holder_of).into(),
        }
    }

    /// Why the files on disk are not what is in force.
    fn problem(&self) -> Option<Arc<str>> {
        if self.refusal.is_some() {
            return self.refusal.clone();
        }
        self.globals.problem().or_else(|| self.folder_problem()).map(Arc::from)
    }

    fn folder_problem(&self) -> Option<String> {
        match &self.unreadable_folder {
            Some(folder) => Some(folder.error.to_string()),
            None => self.servers_dir.problem(),
        }
    }

    /// Takes on the outcome of reading `servers_dir`, and reports a problem that is new.
    fn set_servers_dir(&mut self, read: Result<ServersDir, UnreadableFolder>, gateway: &Gateway) {
        let before = self.folder_problem();
        match read {
            Ok(servers_dir) => {
                self.servers_dir = servers_dir;
                self.unreadable_folder = None;
            }
            Err(folder) => self.unreadable_folder = Some(folder),
        }
        if let Some(problem) = self.folder_problem()
            && before.as_ref() != Some(&problem)
        {
            count_failure(gateway);
            tracing::error!("{problem}");
        }
    }

    /// Loads every server for a command, however long that takes. The problems of each are in the snapshot.
    pub fn load_all(&mut self, mut resources: Vec<Resource>) -> Result<(), LoadError> {
        resources.retain(|resource| self.is_wanted(&resource.name.name));
        self.resources = Resources::listed(resources);
        self.servers_dir = self.servers_dir.read_again(&self.globals.input).map_err(|folder| folder.error)?;
        let planned = self.plan(&self.globals, &self.servers_dir);
        if self.constants.database == DatabaseUse::Followed {
            require_database(&self.globals)?;
        }
        self.adopt(planned, Wait::Unlimited);
        self.restrict();
        Ok(())
    }

    /// Why the keys of an issuer could not be fetched, for each where that is so. Blocks until each has been tried.
    pub fn issuer_problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        for (name, issuer) in &self.globals.issuers {
            if let Err(error) = Handle::current().block_on(issuer.first_keys()) {
                let error = ConfigError::new(error.to_string()).at(name).at("issuers");
                problems.push(self.globals.input.describe(&error));
            }
        }
        problems
    }

    /// The first load for serving. It fails on an error in the main file.
    pub fn start(&mut self, gateway: &Gateway) -> Result<(), LoadError> {
        self.servers_dir = self.servers_dir.read_again(&self.globals.input).map_err(|folder| folder.error)?;
        let mut planned = self.plan(&self.globals, &self.servers_dir);
        judge(&mut planned, &self.servers, &self.globals, &mut self.builder, Wait::ForOwnFiles, &mut self.main_files)?;
        require_database(&self.globals)?;
        self.put_in_force(planned, Wait::ForOwnFiles, gateway);
        Ok(())
    }

    /// Reads the main file again, and adopts all of it or only its restrictions. Either way, other changes are applied too.
    pub(super) fn reload_main_file(&mut self, gateway: &Gateway) {
        let Some(stamp) = self.globals.input.stamp().cloned() else { return self.reload_servers_dir(gateway) };
        match self.try_main_file(stamp.path(), gateway) {
            Ok(planned) => {
                self.refusal = None;
                self.refused_file = RefusedFile::default();
                self.put_in_force(planned, Wait::Brief, gateway);
                self.warn_of_restart();
            }
            Err(error) => {
                let refusal: Arc<str> = error.to_string().into();
                if self.problem().as_ref() != Some(&refusal) {
                    count_failure(gateway);
                    tracing::error!("the changed configuration is refused, and only its restrictions apply: {refusal}");
                }
                self.refusal = Some(refusal);
                self.reload_servers_dir(gateway);
            }
        }
    }

    /// If the file is good, takes on its globals and its `servers_dir`, and returns its servers, not yet started.
    fn try_main_file(&mut self, path: &Path, gateway: &Gateway) -> Result<TrackedServers, LoadError> {
        self.main_files = vec![Stamp::of(path)];
        let input = Input::read(path).inspect_err(|_| self.salvage_main_file(path))?;
        self.refused_file.add(Edit::Parsed(MainRestrictions::of(&input.config).into()));
        input.check_is_whole(&self.globals.input)?;
        let globals = Globals::validate(&input, Some(&self.globals), &self.constants, &mut self.main_files)
            .map_err(|error| input.load_error(error))?;
        let servers_dir = self.servers_dir.read_again(&input);
        // The trouble of a folder that was in use before is not the fault of this change.
        if let Err(folder) = &servers_dir
            && !self.servers_dir.is_at(folder.stamp.path())
        {
            self.main_files.push(folder.stamp.clone());
            return Err(folder.error.clone());
        }
        let mut planned = self.plan(&globals, servers_dir.as_ref().unwrap_or(&self.servers_dir));
        judge(&mut planned, &self.servers, &globals, &mut self.builder, Wait::Brief, &mut self.main_files)?;
        if let Some(problem) = globals.problem()
            && self.globals.problem().as_ref() != Some(&problem)
        {
            count_failure(gateway);
            tracing::error!("{problem}");
        }
        self.globals = globals;
        self.set_servers_dir(servers_dir, gateway);
        Ok(planned)
    }

    fn salvage_main_file(&mut self, path: &Path) {
        if let Ok(file) = YamlFile::read(path).and_then(|file| file.parse()) {
            self.refused_file.add(Edit::Salvaged(MainRestrictions::salvage(&file, &self.globals.input.config).into()));
        }
    }

    fn warn_of_restart(&self) {
        let keys = self.at_start.changes_needing_restart(&self.globals.input.config);
        if !keys.is_empty() {
            tracing::warn!("the change of `{}` takes effect only after a restart", keys.join("`, `"));
        }
    }

    /// Reads the changed files of `servers_dir`, under the main file that is in force.
    pub(super) fn reload_servers_dir(&mut self, gateway: &Gateway) {
        self.set_servers_dir(self.servers_dir.read_again(&self.globals.input), gateway);
        self.update_servers(gateway);
    }

    /// Brings the servers up to date with their definitions and their feeds.
    pub(super) fn update_servers(&mut self, gateway: &Gateway) {
        let planned = self.plan(&self.globals, &self.servers_dir);
        self.put_in_force(planned, Wait::Brief, gateway);
    }

    fn plan(&self, globals: &Globals, servers_dir: &ServersDir) -> TrackedServers {
        let providers =
            Providers { main_file: &globals.input, servers_dir, stored: &self.stored, resources: &self.resources };
        let definitions = definitions(&providers, &self.servers, globals, self.only.as_deref());
        plan_servers(definitions.into_iter(), &self.servers, globals, &self.constants)
    }

    fn is_wanted(&self, id: &str) -> bool {
        self.only.as_ref().is_none_or(|only| only == id)
    }

    /// Starts `planned`, and returns the servers whose place they take.
    fn adopt(&mut self, mut planned: TrackedServers, wait: Wait) -> TrackedServers {
        start_issuers(&self.globals, self.constants.secrets);
        start_directory(&self.globals, &planned, self.constants.database);
        // The first keeps a spec that is known not to fit from being loaded, and the second counts the new ones.
        keep_within_grants(&mut planned);
        start_feeds(&planned, &self.feeds, wait);
        keep_within_grants(&mut planned);
        self.builder.assemble(&mut planned, |_| true, &self.globals, wait);
        std::mem::replace(&mut self.servers, planned)
    }

    fn put_in_force(&mut self, planned: TrackedServers, wait: Wait, gateway: &Gateway) {
        let before = self.adopt(planned, wait);
        let entries = self.restrict();
        publish(self.snapshot_of(entries), &self.servers, &before, gateway);
        for waiting in self.awaited.drain(..) {
            let _ = waiting.send(());
        }
        self.note_readiness(gateway);
    }

    pub(super) fn note_readiness(&self, gateway: &Gateway) {
        if gateway.has_loaded.load(Ordering::Relaxed) {
            return;
        }
        let has_keys = self.globals.issuers.values().all(|issuer| issuer.has_tried_keys());
        // Without its resources, a new replica would answer 404 for tenants that the others serve.
        let has_resources = self.at_start.kubernetes.is_none() || self.resources.is_listed();
        if has_keys && has_resources && !self.awaits_stored && !self.servers.values().any(|tracked| tracked.is_pending)
        {
            gateway.has_loaded.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn has_main_file_changed(&self) -> bool {
        self.main_files.iter().any(Stamp::has_changed)
    }

    /// Every file whose change the supervisor must act on. Feeds and issuers follow their own.
    pub(super) fn files(&self) -> Vec<Stamp> {
        let mut files = self.main_files.clone();
        match &self.unreadable_folder {
            Some(folder) => files.push(folder.stamp.clone()),
            None => files.extend(self.servers_dir.stamps().cloned()),
        }
        for tracked in self.servers.values() {
            files.extend(tracked.files());
        }
        files
    }
}

/// Adds the main file's `deny` rules to each server.
fn put_under(entries: &mut HashMap<Arc<str>, Entry>, rules: &Arc<TopLevelRules>) {
    for server in entries.values_mut().filter_map(|entry| entry.server.as_mut()) {
        *server = server.under(rules);
    }
}
