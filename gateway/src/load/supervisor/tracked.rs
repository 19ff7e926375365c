//! One server through its changes: what is wanted, what was built of it, and the last state that was good.

use std::sync::Arc;

use indexmap::IndexMap;
use toolgate_core::files::Stamp;
use toolgate_core::settings::{ConfigError, WordOr};

use super::edits::Edit;
use super::known_tools::KnownTools;
use super::served::Served;
use crate::catalogue::lock::Lock;
use crate::config::{Restrictions, ServerConfig};
use crate::load::constants::Constants;
use crate::load::definition::Definition;
use crate::load::feeds::{Feed, SpecSize};
use crate::load::secret_files::SecretFiles;
use crate::load::tenancy::check_rate_limits;
use crate::load::validate::{Assembled, Globals, Plan};
use crate::state::{Entry, Profile, Server};
use crate::telemetry::Stats;

/// By id, in the order of the configuration.
pub type TrackedServers = IndexMap<Arc<str>, Tracked>;

#[derive(Clone)]
pub struct Tracked {
    pub definition: Definition,
    /// `None` if the definition is not valid.
    pub plan: Option<Arc<Plan>>,
    /// The files that validation read, or could not.
    files: Arc<[Stamp]>,
    /// The last good state.
    pub served: Option<Served>,
    pub standing: Standing,
    pub known_tools: Arc<KnownTools>,
    /// The specs of this definition, if its namespace had no room for them.
    refused_specs: Vec<SpecSize>,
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

/// How much of the definition is served.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// All of it, with the tools that its feeds last brought.
    Whole,
    /// All of it, with the last good tools and the `deny`, `confirm` and `approve` rules that those had.
    WithKnownTools,
    /// Only its restrictions, on top of any last good state.
    RulesOnly,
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
        let unchanged = previous.filter(|previous| {
            previous.definition.config == definition.config && previous.definition.tenancy == definition.tenancy
        });
        let mut tracked = Self {
            refused_specs: unchanged.map(|previous| previous.refused_specs.clone()).unwrap_or_default(),
            plan: None,
            files: Arc::default(),
            served: previous.and_then(|previous| previous.last_good(&definition, globals)),
            standing: Standing::RulesOnly,
            known_tools: previous.map(|previous| previous.known_tools.clone()).unwrap_or_default(),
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
            && !self.has_lost_secret()
    }

    pub fn has_lost_secret(&self) -> bool {
        self.secret_files().any(SecretFiles::is_any_deleted)
    }

    /// Those of the plan, and those of a last good state that was built from another.
    fn secret_files(&self) -> impl Iterator<Item = &SecretFiles> {
        let of_plan = self.plan.as_ref().map(|plan| &*plan.secret_files);
        let of_served = self.served.as_ref().map(|served| &*served.secret_files);
        let is_other = |files: &&SecretFiles| !of_plan.is_some_and(|own| std::ptr::eq(own, *files));
        of_plan.into_iter().chain(of_served.filter(is_other))
    }

    /// Every file whose change may call for another plan.
    pub fn files(&self) -> impl Iterator<Item = Stamp> {
        self.files.iter().cloned().chain(self.secret_files().flat_map(SecretFiles::stamps))
    }

    pub fn server(&self) -> Option<&Arc<Server>> {
        self.served.as_ref().map(|served| &served.server)
    }

    /// The last good state, unless it would go on with an issuer, a grant or a secret that has been taken away.
    fn last_good(&self, successor: &Definition, globals: &Globals) -> Option<Served> {
        let served = self.served.as_ref()?;
        let is_withdrawn = match (&self.definition.tenancy, &successor.tenancy) {
            (None, None) => false,
            (Some(old), Some(new)) => new.withdraws_from(old),
            (Some(_), None) | (None, Some(_)) => true,
        };
        let values = match &successor.config {
            Ok(config) => Some(&config.values),
            Err(_) => successor.salvaged.as_ref().map(|salvaged| &salvaged.values),
        };
        let has_secrets = values.cloned().unwrap_or_default().has_secrets_of(&served.config.values);
        if is_withdrawn
            || !has_secrets
            || served.secret_files.is_any_deleted()
            || !has_current_issuers(&served.server.profile, globals)
        {
            return None;
        }
        Some(served.clone())
    }

    /// Whether the definition has been validated anew, and not been assembled since.
    pub fn is_new(&self) -> bool {
        self.assembled_from.is_none()
    }

    pub fn needs_database(&self) -> bool {
        self.definition.config.as_ref().is_ok_and(|config| config.needs_database())
    }

    /// Whether it names its audiences, and so could be naming another server's URL.
    pub fn has_own_audiences(&self) -> bool {
        let Ok(config) = &self.definition.config else { return false };
        matches!(&config.auth, Some(WordOr::Other(auth)) if auth.audiences.is_some())
    }

    pub fn feeds(&self) -> impl Iterator<Item = &Feed> {
        self.plan.iter().flat_map(|plan| plan.feeds())
    }

    /// The specs that the server keeps in memory, or is known to need.
    pub fn specs(&self) -> Vec<SpecSize> {
        if !self.refused_specs.is_empty() && !self.feeds().all(Feed::has_tried) {
            return self.refused_specs.clone();
        }
        let mut specs: Vec<SpecSize> = self.feeds().map(Feed::spec_size).collect();
        if self.problem.is_some() {
            specs.extend(&self.known_tools.specs);
        }
        specs
    }

    /// Lets go of everything that holds a spec.
    pub fn refuse_specs(&mut self, error: ConfigError) {
        self.refused_specs = self.specs();
        self.plan = None;
        self.served = None;
        self.known_tools = Arc::default();
        self.is_pending = false;
        self.fail(error);
    }

    pub fn has_remote_feed(&self) -> bool {
        self.feeds().any(Feed::is_remote)
    }

    pub fn fail(&mut self, error: ConfigError) {
        self.problem = Some(self.definition.origin.describe(&self.definition.id, error).into());
    }

    fn lock<'a>(&self, globals: &'a Globals) -> Option<&'a Lock> {
        if self.has_remote_feed() { globals.lock() } else { None }
    }

    fn versions(&self, globals: &Globals) -> Versions {
        Versions { feeds: self.feeds().map(Feed::version).sum(), lock: self.lock(globals).map(|lock| lock.id) }
    }

    /// Whether [`Tracked::assemble`] has something to build.
    pub fn is_due(&self, globals: &Globals) -> bool {
        self.plan.is_some() && self.assembled_from != Some(self.versions(globals))
    }

    /// Takes on the outcome of assembling a clone, unless the plan has changed since.
    pub fn take_over(&mut self, built: Self, globals: &Globals) {
        let (Some(plan), Some(built_plan)) = (&self.plan, &built.plan) else { return };
        if !Arc::ptr_eq(plan, built_plan) {
            return;
        }
        // The clone's last good state may have been withdrawn meanwhile.
        if built.standing == Standing::RulesOnly {
            self.restrict(globals);
        } else {
            self.served = built.served;
        }
        self.standing = built.standing;
        self.known_tools = built.known_tools;
        self.problem = built.problem;
        self.is_pending = built.is_pending;
        self.assembled_from = built.assembled_from;
    }

    /// Applies the rules of a definition that is not valid, or is still being built.
    pub fn restrict_unless_assembled(&mut self, globals: &Globals) {
        if self.plan.is_none() || self.is_new() {
            self.is_pending = self.plan.is_some();
            self.restrict(globals);
        }
    }

    /// Builds the server again if a feed or the lock has changed.
    pub fn assemble(&mut self, globals: &Globals) {
        let Ok(config) = self.definition.config.clone() else { return };
        let Some(plan) = self.plan.clone() else { return self.restrict(globals) };
        self.is_pending = !plan.feeds().all(Feed::has_tried);
        let lock = self.lock(globals);
        let versions = self.versions(globals);
        if self.assembled_from == Some(versions) {
            return;
        }
        self.assembled_from = Some(versions);
        self.problem = None;
        let feeds: Vec<_> = plan.feeds().map(|feed| (feed, feed.version())).collect();
        match self.with_latest_tools(&plan, &config, lock) {
            Ok(Some(assembled)) => {
                feeds.into_iter().for_each(|(feed, version)| feed.note_served(version));
                self.known_tools = KnownTools::of(config.clone(), &assembled, plan.feeds()).into();
                self.refused_specs.clear();
                self.serve(Served::new(assembled.server.into(), config, plan.secret_files.clone()), Standing::Whole);
            }
            Ok(None) => self.fall_back(&plan, &config, lock, globals),
            Err(error) => {
                self.fail(error);
                self.fall_back(&plan, &config, lock, globals);
            }
        }
        // A feed's own error goes first, as the likely cause of any other.
        if let Some(error) = plan.feed_error() {
            self.fail(error);
        }
    }

    fn with_latest_tools(
        &self,
        plan: &Plan,
        config: &ServerConfig,
        lock: Option<&Lock>,
    ) -> Result<Option<Assembled>, ConfigError> {
        let mut assembled = plan.assemble(|position| self.known_tools.latest(config, position), lock)?;
        if let Some(assembled) = &mut assembled {
            self.known_tools.hand_over(config, &mut assembled.server)?;
        }
        Ok(assembled)
    }

    /// Serves as much of the definition as can be without the latest tools.
    fn fall_back(&mut self, plan: &Plan, config: &Arc<ServerConfig>, lock: Option<&Lock>, globals: &Globals) {
        match self.with_known_tools(plan, config, lock, globals) {
            Some(served) => self.serve(served, Standing::WithKnownTools),
            None => self.restrict(globals),
        }
    }

    fn with_known_tools(
        &self,
        plan: &Plan,
        config: &Arc<ServerConfig>,
        lock: Option<&Lock>,
        globals: &Globals,
    ) -> Option<Served> {
        let known = &self.known_tools;
        let Assembled { mut server, .. } = plan.assemble(|position| known.earlier(config, position), lock).ok()??;
        known.hand_over(config, &mut server).ok()?;
        // A rule may have been dropped only because the new spec no longer has its tool.
        let served = Served::new(server.into(), config.clone(), plan.secret_files.clone());
        served.keeping_rules_of(&known.config, globals).ok()
    }

    /// A last good state that cannot take on the new rules is not served.
    fn restrict(&mut self, globals: &Globals) {
        self.standing = Standing::RulesOnly;
        let edit = match (&self.definition.config, &self.definition.salvaged) {
            _ if self.served.is_none() => return,
            (Ok(config), _) => Edit::Parsed(self.within_bounds(Restrictions::of(config))),
            (Err(_), Some(salvaged)) => Edit::Salvaged(self.within_bounds(Restrictions::clone(salvaged))),
            (Err(_), None) => return,
        };
        self.served = self.served.take().and_then(|served| served.restricted_by(edit, globals));
    }

    /// A tenant must not get rate limits through an invalid definition that a valid one may not have.
    fn within_bounds(&self, mut restrictions: Restrictions) -> Arc<Restrictions> {
        if self.definition.tenancy.is_some() && check_rate_limits(&restrictions.rate_limits).is_err() {
            restrictions.rate_limits.clear();
        }
        restrictions.into()
    }

    /// A server that is built like the one in use does not take its place, so that what that one has cached stays.
    fn serve(&mut self, served: Served, standing: Standing) {
        if !self.server().is_some_and(|old| old.is_built_like(&served.server)) {
            self.served = Some(served);
        }
        self.standing = standing;
    }

    pub fn any_problem(&self) -> Option<&Arc<str>> {
        self.problem.as_ref().or(self.duplicate.as_ref())
    }

    pub fn entry(&self) -> Entry {
        Entry {
            server: self.server().cloned(),
            problem: self.any_problem().cloned(),
            has_outage: self.problem.is_some()
                && self.plan.as_ref().and_then(|plan| plan.feed_error()).is_some_and(|error| error.is_transient),
            is_pending: self.is_pending,
            origin: self.definition.origin.clone(),
        }
    }
}

fn has_current_issuers(profile: &Profile, globals: &Globals) -> bool {
    let Some(guard) = &profile.guard else { return true };
    guard.issuers().all(|(name, issuer)| globals.issuers.get(name).is_some_and(|current| Arc::ptr_eq(current, issuer)))
}
