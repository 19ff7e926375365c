//! Holding back the tools that differ from the lock.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use serde_json::Value;
use toolgate_handlers::catalogue::{Catalogue, Content};
use toolgate_handlers::identity::{digest, unique_id};
use toolgate_handlers::interner::Interner;

use super::{LockFile, records};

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
    digests: HashMap<String, [u8; 32]>,
    held: Interner<Content, FixedBitSet>,
}

/// The order of keys is no change.
fn digest_of(mut record: Value) -> [u8; 32] {
    record.sort_all_objects();
    digest(&[record.to_string().as_bytes()])
}

impl Lock {
    pub fn new(file: &LockFile) -> Self {
        let mut shared = HashMap::<_, Arc<Pinned>>::default();
        let sources = file.sources().map(|(id, name, source)| {
            let pin = || Pinned {
                digests: source.tools.iter().map(|(name, it)| (name.clone(), digest_of(it.clone()))).collect(),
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
            for (position, name, record) in records(catalogue) {
                held.set(position, self.digests.get(&name).is_none_or(|known| *known != digest_of(record)));
            }
            held
        })
    }
}
