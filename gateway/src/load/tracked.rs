//! One server through its changes: what is wanted, what was built of it, and the last state that was good.

use std::sync::Arc;

use toolgate_core::files::Stamp;
use toolgate_core::settings::{ConfigError, WordOr};

use super::main_file::Main;
use super::plan::Plan;
use super::tenancy::Tenancy;
use crate::catalogue::lock::Lock;
use crate::config::ServerConfig;
use crate::identity::{Guard, Issuer};
use crate::state::{Entry, Origin, Server};
use crate::telemetry::Stats;

#[derive(Clone)]
pub struct Definition {
    pub id: Arc<str>,
    /// The error is a whole message, with its place.
    pub config: Result<Arc<ServerConfig>, Arc<str>>,
    pub origin: Origin,
    /// Set where the author is not the operator.
    pub tenancy: Option<Tenancy>,
}

#[derive(Clone)]
pub struct Tracked {
    pub definition: Definition,
    pub plan: Option<Arc<Plan>>,
    pub stats: Arc<Stats>,
    /// The files that the plan was made from.
    pub stamps: Arc<[Stamp]>,
    /// That of the [`Main`] that the plan was made with.
    pub fingerprint: [u8; 32],
    /// The sum of the specs' versions, and the lock's id, when the plan was last assembled.
    pub assembled: Option<(u64, Option<u64>)>,
    /// Whether one of them had not been tried then.
    pub is_pending: bool,
    pub server: Option<Arc<Server>>,
    pub problem: Option<Arc<str>>,
    /// Says that another file defines the same server, and is ignored.
    pub double: Option<Arc<str>>,
}

impl Tracked {
    /// Whether the plan is still the one that `definition` would give.
    pub fn is_current(&self, definition: &Definition, main: &Main) -> bool {
        self.plan.as_ref().is_some_and(|plan| has_current_issuers(plan.profile.guard.as_ref(), main))
            && self.definition.config == definition.config
            && self.definition.tenancy == definition.tenancy
            && self.fingerprint == main.fingerprint
            && !self.stamps.iter().any(Stamp::has_changed)
    }

    /// The last good state, unless it would go on with an issuer, a grant or a Secret that has been taken away.
    pub fn last_good(&self, successor: &Definition, main: &Main) -> Option<Arc<Server>> {
        let is_withdrawn = match (&self.definition.tenancy, &successor.tenancy) {
            // A Secret that is no longer named is no longer followed, so its deletion would go unnoticed.
            (Some(old), Some(new)) => old.grant != new.grant || new.lacks_a_secret_of(old),
            (old, new) => old.is_some() != new.is_some(),
        };
        let is_trusted = |server: &Arc<Server>| has_current_issuers(server.profile.guard.as_ref(), main);
        self.server.clone().filter(|server| is_trusted(server) && !is_withdrawn)
    }

    /// Whether it names its audiences, and so could be naming another server's URL.
    pub fn has_own_audiences(&self) -> bool {
        let auth = self.definition.config.as_ref().ok().and_then(|config| config.auth.as_ref());
        matches!(auth, Some(WordOr::Other(auth)) if auth.audiences.is_some())
    }

    pub fn has_remote_spec(&self) -> bool {
        self.plan.iter().flat_map(|plan| plan.feeds()).any(|slot| slot.is_remote())
    }

    pub fn fail(&mut self, mistake: ConfigError) {
        self.problem = Some(self.definition.origin.describe(&self.definition.id, mistake).into());
    }

    /// Builds the server again if a spec or the lock has changed.
    pub fn assemble(&mut self, lock: Option<&Lock>) {
        let Some(plan) = self.plan.clone() else { return };
        self.is_pending = plan.feeds().any(|slot| slot.version() == 0);
        let lock = lock.filter(|_| self.has_remote_spec());
        let versions = (plan.feeds().map(|slot| slot.version()).sum(), lock.map(|lock| lock.id));
        if self.assembled.replace(versions) == Some(versions) {
            return;
        }
        self.problem = None;
        let is_new = |new: &Server| !self.server.as_ref().is_some_and(|old| old.is_built_like(new));
        let assembled = plan.assemble(lock).map(|server| server.filter(is_new));
        let assembled = assembled.map(|server| self.server = server.map(Arc::new).or(self.server.take()));
        if let Some(mistake) = plan.feed_error().or(assembled.err()) {
            self.fail(mistake);
        }
    }

    pub fn any_problem(&self) -> Option<&Arc<str>> {
        self.problem.as_ref().or(self.double.as_ref())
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

fn has_current_issuers(guard: Option<&Guard>, main: &Main) -> bool {
    let is_current =
        |(name, issuer): (&String, &Arc<Issuer>)| main.issuers.get(name).is_some_and(|own| Arc::ptr_eq(own, issuer));
    guard.into_iter().flat_map(Guard::issuers).all(is_current)
}
