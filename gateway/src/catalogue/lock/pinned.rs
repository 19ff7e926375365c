//! Holding back the tools that differ from the lock.

use std::convert::Infallible;
use std::sync::{Arc, LazyLock};

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use quick_cache::sync::Cache;
use toolgate_core::interner::Interner;
use toolgate_core::tool::SourceDigest;
use toolgate_core::{Tool, unique_id};

use super::file::LockFile;
use super::locked_tool::{LockedTool, LockedTools, ToolDigest};
use crate::catalogue::served::{Catalogue, ContentKey};

const MAX_CACHED_DIGESTS: usize = 100_000;

/// The digests of served tools. They are cached one by one, since tenants with different selections share tools.
static SERVED_DIGESTS: LazyLock<Cache<ServedToolKey, ToolDigest>> = LazyLock::new(|| Cache::new(MAX_CACHED_DIGESTS));

#[derive(Clone, PartialEq, Eq, Hash)]
struct ServedToolKey {
    tool_set: u64,
    position: usize,
}

/// A lock file in the form that serving needs.
pub struct Lock {
    /// Differs for each reading of the file.
    pub id: u64,
    /// The key is the server's id and the source's name.
    sources: HashMap<(String, String), Arc<Pinned>>,
    /// A source that the file does not have gets this, which holds back every tool.
    empty: Arc<Pinned>,
}

/// The reviewed tools of one source.
#[derive(Default)]
pub struct Pinned {
    reviewed: HashMap<String, Arc<Reviewed>>,
    held: Interner<ContentKey, FixedBitSet>,
}

/// A tool is served if either of these is the same as when it was reviewed.
struct Reviewed {
    record: ToolDigest,
    source: Option<String>,
}

impl Reviewed {
    fn of(tool: &LockedTool) -> Self {
        Self { record: tool.digest(), source: tool.source_digest() }
    }

    fn covers(&self, key: &ServedToolKey, tool: &Tool) -> bool {
        let has_same_source = self.source.is_some() && self.source == tool.source_digest.map(SourceDigest::to_hex);
        // A file of version 1 has the schemas in the form that was listed then.
        let is_as_first_released =
            || self.source.is_none() && self.record == LockedTool::of(&tool.as_first_released()).digest();
        has_same_source || self.record == served_digest(key, tool) || is_as_first_released()
    }
}

impl Lock {
    pub fn new(file: &LockFile) -> Self {
        // Tenants share whole sets of tools or single records, and each of those is worked on once.
        let mut known_sets = HashMap::<*const LockedTools, Arc<Pinned>>::default();
        let mut known_digests = HashMap::default();
        let mut sources = HashMap::default();
        for (id, locked_sources) in &file.servers {
            for (name, source) in locked_sources {
                let pinned = known_sets
                    .entry(Arc::as_ptr(&source.tools))
                    .or_insert_with(|| Arc::new(Pinned::new(&source.tools, &mut known_digests)));
                sources.insert((id.clone(), name.clone()), pinned.clone());
            }
        }
        Self { id: unique_id(), sources, empty: Arc::default() }
    }

    pub fn pinned(&self, server: &str, source: &str) -> Arc<Pinned> {
        self.sources.get(&(server.to_owned(), source.to_owned())).unwrap_or(&self.empty).clone()
    }
}

impl Pinned {
    fn new(tools: &LockedTools, known_digests: &mut HashMap<*const LockedTool, Arc<Reviewed>>) -> Self {
        let mut pinned = Self::default();
        pinned.reviewed.reserve(tools.len());
        for (name, tool) in tools {
            let reviewed = known_digests.entry(Arc::as_ptr(tool)).or_insert_with(|| Reviewed::of(tool).into());
            pinned.reviewed.insert(name.clone(), reviewed.clone());
        }
        pinned
    }

    /// The positions of the served tools that are new or changed.
    pub fn held(&self, catalogue: &Catalogue) -> Arc<FixedBitSet> {
        self.held.get_or_make(catalogue.content_key(), || self.find_unreviewed(catalogue))
    }

    fn find_unreviewed(&self, catalogue: &Catalogue) -> FixedBitSet {
        let mut unreviewed = FixedBitSet::with_capacity(catalogue.served_positions().len());
        for (position, tool) in catalogue.served() {
            let key = ServedToolKey { tool_set: catalogue.tool_set().id(), position };
            let reviewed = self.reviewed.get(catalogue.unprefixed_name(position));
            let reviewed = reviewed.or_else(|| self.reviewed.get(catalogue.unadjusted_unprefixed_name(position)));
            if !reviewed.is_some_and(|reviewed| reviewed.covers(&key, tool)) {
                unreviewed.insert(position);
            }
        }
        unreviewed
    }
}

fn served_digest(key: &ServedToolKey, tool: &Tool) -> ToolDigest {
    let Ok(digest) = SERVED_DIGESTS.get_or_insert_with(key, || Ok::<_, Infallible>(LockedTool::of(tool).digest()));
    digest
}
