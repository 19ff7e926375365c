//! The servers of a snapshot, by id.

use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use rpds::HashTrieMapSync;
use toolgate_core::Caller;

use super::entry::Entry;
use super::origin::Origin;
use super::server::Server;
use crate::telemetry::Stats;

/// A tenant whose server is built when it is first used.
pub trait LazyTenant: Send + Sync {
    fn entry(&self) -> &Entry;

    /// Builds nothing. Until the tenant is built, the server in this is its template's example.
    fn summary(&self) -> &Entry;

    /// `None` if it has never been built.
    fn stats(&self) -> Option<&Stats>;

    /// As [`Profile::is_open_to`](super::Profile::is_open_to), without building it.
    fn is_open_to(&self, person: &Caller) -> bool;
}

/// A copy with one change shares the rest, so it costs the same however many tenants there are.
pub type LazyTenants = HashTrieMapSync<Arc<str>, Arc<dyn LazyTenant>, RandomState>;

#[derive(Clone)]
pub struct Servers {
    loaded: Arc<Loaded>,
    /// One whose id is among `loaded` does not count.
    pub lazy: LazyTenants,
}

/// What is built at load.
struct Loaded {
    servers: HashMap<Arc<str>, Entry>,
    /// The example of each template whose tenants share its tools.
    examples: Vec<(Arc<str>, Entry)>,
    /// The ids from files and resources that have capitals, by their lower case.
    capitalized: HashMap<String, Arc<str>>,
    /// How many lazy tenants do not count.
    hidden: usize,
}

impl Servers {
    pub fn new(mut servers: HashMap<Arc<str>, Entry>, lazy: LazyTenants) -> Self {
        let examples = servers.extract_if(|_, entry| entry.origin.is_example()).collect();
        let mut capitalized = HashMap::default();
        for (id, entry) in &servers {
            if id.contains(char::is_uppercase) && !matches!(entry.origin.home(), Origin::Stored(_)) {
                capitalized.insert(id.to_ascii_lowercase(), id.clone());
            }
        }
        let hidden = servers.keys().filter(|id| lazy.contains_key(*id)).count();
        Self { loaded: Arc::new(Loaded { servers, examples, capitalized, hidden }), lazy }
    }

    /// This builds a lazy tenant, so it is not for a walk over all ids.
    pub fn get(&self, id: &str) -> Option<&Entry> {
        self.loaded.servers.get(id).or_else(|| Some(self.lazy.get(id)?.entry()))
    }

    /// See [`LazyTenant::summary`].
    pub fn summary(&self, id: &str) -> Option<&Entry> {
        self.loaded.servers.get(id).or_else(|| Some(self.lazy.get(id)?.summary()))
    }

    pub fn is_lazy(&self, id: &str) -> bool {
        !self.loaded.servers.contains_key(id) && self.lazy.contains_key(id)
    }

    pub fn example(&self, id: &str) -> Option<&Entry> {
        self.examples().find(|(own, _)| ***own == *id).map(|(_, entry)| entry)
    }

    pub fn len(&self) -> usize {
        self.loaded.servers.len() + self.lazy.size() - self.loaded.hidden
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Each server, with a summary for a lazy tenant.
    pub fn iter(&self) -> impl Iterator<Item = (&Arc<str>, &Entry)> {
        self.built_at_load().chain(self.lazy_tenants().map(|(id, tenant)| (id, tenant.summary())))
    }

    pub fn keys(&self) -> impl Iterator<Item = &Arc<str>> {
        self.iter().map(|(id, _)| id)
    }

    pub fn values(&self) -> impl Iterator<Item = &Entry> {
        self.iter().map(|(_, entry)| entry)
    }

    pub fn built_at_load(&self) -> impl Iterator<Item = (&Arc<str>, &Entry)> {
        self.loaded.servers.iter()
    }

    pub fn examples(&self) -> impl Iterator<Item = (&Arc<str>, &Entry)> {
        self.loaded.examples.iter().map(|(id, entry)| (id, entry))
    }

    /// The examples, and each server but the lazy tenants of which their template's example says all.
    pub fn distinct(&self) -> impl Iterator<Item = (&Arc<str>, &Entry)> {
        let is_shared = |problem| self.examples().any(|(_, example)| example.problem.as_ref() == Some(problem));
        let tenants = self.lazy_tenants().filter(move |(_, tenant)| {
            tenant.stats().is_some() || tenant.summary().problem.as_ref().is_some_and(|problem| !is_shared(problem))
        });
        self.built_at_load().chain(self.examples()).chain(tenants.map(|(id, tenant)| (id, tenant.summary())))
    }

    /// The counters of each server that is loaded, and of each tenant that has been used.
    pub fn stats(&self) -> impl Iterator<Item = (&Arc<str>, &Stats)> {
        let loaded = self.built_at_load().filter_map(|(id, entry)| Some((id, &*entry.server.as_ref()?.profile.stats)));
        loaded.chain(self.lazy_tenants().filter_map(|(id, tenant)| Some((id, tenant.stats()?))))
    }

    /// Each id, with whether `person` could sign in to its server or would not have to.
    pub fn openness<'a>(&'a self, person: &'a Caller) -> impl Iterator<Item = (&'a Arc<str>, bool)> {
        let is_open = |server: &Arc<Server>| server.profile.is_open_to(person);
        let loaded = self.built_at_load().map(move |(id, entry)| (id, entry.server.as_ref().is_some_and(is_open)));
        loaded.chain(self.lazy_tenants().map(|(id, tenant)| (id, tenant.is_open_to(person))))
    }

    /// The id of a file's or a resource's server that is `id`, or differs from it only by case.
    pub fn declared_like(&self, id: &str) -> Option<String> {
        let id = id.to_ascii_lowercase();
        if self.summary(&id).is_some_and(|entry| !matches!(entry.origin.home(), Origin::Stored(_))) {
            return Some(id);
        }
        self.loaded.capitalized.get(&id).map(ToString::to_string)
    }

    fn lazy_tenants(&self) -> impl Iterator<Item = (&Arc<str>, &Arc<dyn LazyTenant>)> {
        self.lazy.iter().filter(|(id, _)| self.loaded.hidden == 0 || !self.loaded.servers.contains_key(*id))
    }
}

impl<'a> IntoIterator for &'a Servers {
    type Item = (&'a Arc<str>, &'a Entry);
    type IntoIter = Box<dyn Iterator<Item = Self::Item> + Send + 'a>;

    fn into_iter(self) -> Self::IntoIter {
        Box::new(self.iter())
    }
}
