//! From every definition of a server to the servers, building only those that have changed.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use toolgate_core::settings::{ConfigError, Environment};

use super::audiences::Audiences;
use super::folder::Folder;
use super::main_file::Main;
use super::plan::{Context, Plan};
use super::source::Feed;
use super::tracked::{Definition, Tracked};
use super::{Loader, LocalEnvironment, Servers};
use crate::state::Origin;

impl Loader {
    /// What the servers would be under `main`. Those that have not changed are the ones that there are.
    pub(super) fn compile(&self, main: &Main, folder: &Folder, patience: Duration) -> Servers {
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
                    let is_of_others = |feed: &Feed<'_>| feed.is_remote() || tracked.definition.tenancy.is_some();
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
            let problem = origin.describe(
                &id,
                ConfigError::new(format!("the server `{id}` is defined twice, and this one is ignored")),
            );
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
            is_pending: false,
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
                tracked.fail(ConfigError::new(why).at("auth"));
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
}
