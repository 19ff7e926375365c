//! Sharing each spec between the servers that use it.

use std::any::Any;
use std::sync::Arc;

use tokio::sync::Semaphore;
use toolgate_core::interner::Interner;

use super::feed::Feed;
use super::lowering::Lowering;
use super::spec::SpecFollower;
use super::spec_loader::SpecLocation;

/// Lowering takes memory as well as time, so only this many specs are lowered at once, however many cores there are.
const MAX_PARALLEL_LOWERINGS: usize = 4;
const MAX_LOADS_OF_NAMESPACE: usize = 4;

pub struct SpecCache {
    specs: Interner<SpecKey, SharedSpec>,
    cores: Arc<Semaphore>,
    turns: Interner<String, Semaphore>,
}

#[derive(PartialEq, Eq, Hash)]
struct SpecKey {
    lowering: Lowering,
    fetcher: Option<[u8; 32]>,
    copy: Option<[u8; 32]>,
}

/// One spec. Its feed stops when the last server that uses it is gone.
pub struct SharedSpec {
    follower: Arc<SpecFollower>,
    pub feed: Feed,
}

impl Default for SpecCache {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, |count| count.get().min(MAX_PARALLEL_LOWERINGS));
        Self { specs: Interner::default(), cores: Arc::new(Semaphore::new(cores)), turns: Interner::default() }
    }
}

impl SpecCache {
    pub fn turns_of(&self, namespace: &str) -> Arc<Semaphore> {
        self.turns.get_or_make(namespace.to_owned(), || Semaphore::new(MAX_LOADS_OF_NAMESPACE))
    }

    /// Reads nothing: a spec that no server has yet is loaded by its feed.
    pub fn get(&self, location: SpecLocation) -> Arc<SharedSpec> {
        let key = SpecKey {
            lowering: location.lowering.clone(),
            fetcher: location.fetcher.as_ref().map(|fetcher| fetcher.identity),
            copy: location.copy.as_ref().map(|copy| copy.id),
        };
        self.specs.get_or_make(key, || {
            let follower = Arc::new(SpecFollower::new(location, self.cores.clone()));
            SharedSpec { feed: Feed::new(follower.clone()), follower }
        })
    }
}

impl SharedSpec {
    /// The last one that loaded.
    pub fn latest(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        self.follower.latest()
    }
}
