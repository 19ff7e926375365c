//! One server through its changes: what is wanted, what was built of it, and the last state that was good.

use std::sync::Arc;

use indexmap::IndexMap;
use toolgate_core::files::Stamp;
use toolgate_core::settings::{ConfigError, WordOr};

use crate::catalogue::lock::Lock;
use crate::load::constants::Constants;
use crate::load::definition::Definition;
use crate::load::feeds::Feed;
use crate::load::validate::{Globals, Plan};
use crate::state::{Entry, Profile, Server};
use crate::telemetry::Stats;

/// By id, in the order of the configuration.
pub type Servers = IndexMap<Arc<str>, Tracked>;

#[derive(Clone)]
pub struct Tracked {
    pub definition: Definition,
    /// `None` if the definition is not valid.
    pub plan: Option<Arc<Plan>>,
    /// The files that validation read, or could not.
    pub files: Arc<[Stamp]>,
    /// The last good state.
    pub server: Option<Arc<Server>>,
    /// Why the definition, or the latest tools, are not in force.
    pub problem: Option<Arc<str>>,
    /// Says that another file defines the same server, and is ignored.
    pub duplicate: Option<Arc<str>>,
    /// Whether a feed had not been tried when the plan was last assembled.
    pub is_pending: bool,
    stats: Arc<Stats>,
    /// That of the [`Globals`] that the plan was made with.
    fingerprint: [u8; 32],
    /// `None` until the plan has been assembled.
    assembled_from: Option<Versions>,
}

/// Tells whether assembling a plan again could give another server.
#[derive(Clone, Copy, PartialEq)]
struct Versions {
    /// The sum of the feeds' versions, each of which only grows.
    feeds: u64,
    lock: Option<u64>,
}

impl Tracked {
    /// Validates `definition`, unless `previous` has the plan that it would give.
    pub fn new(definition: Definition, previous: Option<&Self>, globals: &Globals, constants: &Constants) -> Self {
        // Nothing carries over from another owner's server of the same id.
        let previous = previous.filter(|previous| previous.definition.origin.owner() == definition.origin.owner());
        if let Some(previous) = previous
            && previous.is_current(&definition, globals)
        {
            return Self { definition, duplicate: None, ..previous.clone() };
        }
        let mut tracked = Self {
            plan: None,
            files: Arc::default(),
            server: previous.and_then(|previous| previous.last_good(&definition, globals)),
            problem: None,
            duplicate: None,
            is_pending: false,
            stats: previous.map(|previous| previous.stats.clone()).unwrap_or_default(),
            fingerprint: globals.fingerprint,
            assembled_from: None,
            definition,
        };
        tracked.validate(globals, constants);
        tracked
    }

    fn validate(&mut self, globals: &Globals, constants: &Constants) {
        let config = match &self.definition.config {
            Ok(config) => config,
            Err(problem) => {
                self.problem = Some(problem.clone());
                return;
            }
        };
        let mut files = Vec::new();
        match Plan::validate(&self.definition, config, self.stats.clone(), globals, constants, &mut files) {
            Ok(plan) => self.plan = Some(plan.into()),
            Err(error) => self.fail(error),
        }
        self.files = files.into();
    }

    /// Whether the plan is still the one that `definition` would give.
    fn is_current(&self, definition: &Definition, globals: &Globals) -> bool {
        self.plan.as_ref().is_some_and(|plan| has_current_issuers(&plan.profile, globals))
            && self.definition.config == definition.config
            && self.definition.tenancy == definition.tenancy
            && self.fingerprint == globals.fingerprint
            && !self.files.iter().any(Stamp::has_changed)
    }

    /// The last good state, unless it would go on with an issuer, a grant or a Secret that has been taken away.
    fn last_good(&self, successor: &Definition, globals: &Globals) -> Option<Arc<Server>> {
        let server = self.server.as_ref()?;
        let is_withdrawn = match (&self.definition.tenancy, &successor.tenancy) {
            (None, None) => false,
            (Some(old), Some(new)) => new.withdraws_from(old),
            (Some(_), None) | (None, Some(_)) => true,
        };
        if is_withdrawn || !has_current_issuers(&server.profile, globals) {
            return None;
        }
        Some(server.clone())
    }

    /// Whether the definition has been validated anew, and not been assembled since.
    pub fn is_new(&self) -> bool {
        self.assembled_from.is_none()
    }

    /// Whether it names its audiences, and so could be naming another server's URL.
    pub fn has_own_audiences(&self) -> bool {
        let Ok(config) = &self.definition.config else { return false };
        matches!(&config.auth, Some(WordOr::Other(auth)) if auth.audiences.is_some())
    }

    pub fn feeds(&self) -> impl Iterator<Item = &Feed> {
        self.plan.iter().flat_map(|plan| plan.feeds())
    }

    pub fn has_remote_feed(&self) -> bool {
        self.feeds().any(Feed::is_remote)
    }

    pub fn fail(&mut self, error: ConfigError) {
        self.problem = Some(self.definition.origin.describe(&self.definition.id, error).into());
    }

    /// Builds the server again if a feed or the lock has changed.
    pub fn assemble(&mut self, lock: Option<&Lock>) {
        let Some(plan) = self.plan.clone() else { return };
        self.is_pending = !plan.feeds().all(Feed::has_tried);
        let lock = if self.has_remote_feed() { lock } else { None };
        let versions = Versions { feeds: plan.feeds().map(Feed::version).sum(), lock: lock.map(|lock| lock.id) };
        if self.assembled_from == Some(versions) {
            return;
        }
        self.assembled_from = Some(versions);
        self.problem = None;
        match plan.assemble(lock) {
            Ok(Some(server)) => self.serve(server),
            Ok(None) => {}
            Err(error) => self.fail(error),
        }
        // A feed's own error goes first, as the likely cause of any other.
        if let Some(error) = plan.feed_error() {
            self.fail(error);
        }
    }

    /// A server that is built like the one in use does not take its place, so that what that one has cached stays.
    fn serve(&mut self, server: Server) {
        if !self.server.as_ref().is_some_and(|old| old.is_built_like(&server)) {
            self.server = Some(Arc::new(server));
        }
    }

    pub fn any_problem(&self) -> Option<&Arc<str>> {
        self.problem.as_ref().or(self.duplicate.as_ref())
    }

    pub fn entry(&self) -> Entry {
        Entry {
            server: self.server.clone(),
            problem: self.any_problem().cloned(),
            is_pending: self.is_pending,
            origin: self.definition.origin.clone(),
        }
    }
}

fn has_current_issuers(profile: &Profile, globals: &Globals) -> bool {
    let Some(guard) = &profile.guard else { return true };
    guard.issuers().all(|(name, issuer)| globals.issuers.get(name).is_some_and(|current| Arc::ptr_eq(current, issuer)))
}
