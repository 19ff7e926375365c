//! Holding back the tools that differ from the lock.

use std::convert::Infallible;
use std::sync::{Arc, LazyLock};

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use quick_cache::sync::Cache;
use toolgate_core::interner::Interner;
use toolgate_core::unique_id;

use super::LockFile;
use super::record::{Digest, Record};
use crate::catalogue::{Catalogue, Content};

/// A lock file as it is needed for serving.
pub struct Lock {
    /// Differs for each reading of the file.
    pub id: u64,
    sources: HashMap<(String, String), Arc<Pinned>>,
    /// For a source that the file does not have.
    nothing: Arc<Pinned>,
}

/// The reviewed tools of one source.
#[derive(Default)]
pub struct Pinned {
    digests: HashMap<String, Digest>,
    held: Interner<Content, FixedBitSet>,
}

/// By the id of a tool set and a position in it, since tenants with different selections have the same tools.
static OF_SERVED: LazyLock<Cache<(u64, usize), Digest>> = LazyLock::new(|| Cache::new(100_000));

impl Lock {
    pub fn new(file: &LockFile) -> Self {
        let (mut shared, mut digests) = (HashMap::<_, Arc<Pinned>>::default(), HashMap::default());
        // Tenants with different selections share their records.
        let mut digest = |record: &Arc<Record>| *digests.entry(Arc::as_ptr(record)).or_insert_with(|| record.digest());
        let sources = file.sources().map(|(id, name, source)| {
            let mut pin = || Pinned {
                digests: source.tools.iter().map(|(name, it)| (name.clone(), digest(it))).collect(),
                ..Pinned::default()
            };
            (
                (id.clone(), name.clone()),
                shared.entry(Arc::as_ptr(&source.tools)).or_insert_with(|| pin().into()).clone(),
            )
        });
        Self { id: unique_id(), sources: sources.collect(), nothing: Arc::default() }
    }

    pub fn pinned(&self, server: &str, source: &str) -> Arc<Pinned> {
        self.sources.get(&(server.to_owned(), source.to_owned())).unwrap_or(&self.nothing).clone()
    }
}

impl Pinned {
    /// The positions of the served tools that are new or changed.
    pub fn held(&self, catalogue: &Catalogue) -> Arc<FixedBitSet> {
        self.held.get_or_make(catalogue.content(), || {
            let mut held = FixedBitSet::with_capacity(catalogue.served_positions().len());
            for (position, tool) in catalogue.served() {
                let work_out = || Ok::<_, Infallible>(Record::of(tool).digest());
                let is_reviewed = |known: &Digest| {
                    OF_SERVED.get_or_insert_with(&(catalogue.tool_set().id(), position), work_out) == Ok(*known)
                };
                held.set(position, !self.digests.get(catalogue.stem(position)).is_some_and(is_reviewed));
            }
            held
        })
    }
}
