//! All curated tools of one source, and what is derived from them once for all servers.

use std::sync::{Arc, LazyLock, OnceLock};

use toolgate_core::crypto::digest;
use toolgate_core::interner::Interner;
use toolgate_core::settings::ConfigError;
use toolgate_core::{ToolSet, unique_id};

use super::fields::{FieldCache, FieldHolders};
use super::names::{NameRoom, Names};
use super::search::SearchIndex;
use super::tool::CuratedTool;
use super::topics::Topics;

/// The key is the id of a handler's set, so that all servers with that set share what is derived from it.
static UNCHANGED: LazyLock<Interner<u64, CuratedTools>> = LazyLock::new(Interner::default);

/// All tools of one source, in the handler's order.
pub struct CuratedTools {
    id: u64,
    tools: Vec<Arc<CuratedTool>>,
    index: Arc<OnceLock<SearchIndex>>,
    /// Those of revisions that only withhold arguments, by a digest of which. A withheld one must not be found.
    narrower_indexes: Interner<[u8; 32], OnceLock<SearchIndex>>,
    topics: Arc<OnceLock<Topics>>,
    names: Arc<Interner<NameRoom, Names>>,
    fields: FieldCache,
    /// The sets that were derived from this one, by the key of their curation.
    revisions: Interner<String, CuratedTools>,
    /// Other servers find this set in the `revisions` of its original, so the original is kept alive.
    original: Option<Arc<Self>>,
}

impl CuratedTools {
    /// The tools as the handler gave them.
    pub(super) fn unchanged(set: &ToolSet) -> Arc<Self> {
        UNCHANGED.get_or_make(set.id(), || Self {
            id: set.id(),
            tools: set.tools().iter().map(|tool| Arc::new(CuratedTool::unchanged(tool.clone()))).collect(),
            index: Arc::default(),
            narrower_indexes: Interner::default(),
            names: Arc::default(),
            topics: Arc::default(),
            revisions: Interner::default(),
            fields: FieldCache::default(),
            original: None,
        })
    }

    /// The set that is derived from this one under `key`. Unless a server has it already, `revise` gives its tools,
    /// each in the position of the tool that it replaces.
    pub(super) fn revision(
        self: &Arc<Self>,
        key: String,
        revise: impl FnOnce() -> Result<Vec<Arc<CuratedTool>>, ConfigError>,
    ) -> Result<Arc<Self>, ConfigError> {
        self.revisions.get_or_try(key, || Ok(self.with_tools(revise()?)))
    }

    /// The new set shares the names and the search index, unless the changes affect them.
    fn with_tools(self: &Arc<Self>, tools: Vec<Arc<CuratedTool>>) -> Self {
        let mut keeps_names = true;
        let mut keeps_wording = true;
        for (new, old) in tools.iter().zip(&self.tools) {
            if !Arc::ptr_eq(new, old) {
                keeps_names &= new.name == old.name;
                keeps_wording &= new.description == old.description && new.is_read_only() == old.is_read_only();
            }
        }
        let index = if keeps_names && keeps_wording { self.index_without_withheld(&tools) } else { Arc::default() };
        Self {
            id: unique_id(),
            tools,
            index,
            narrower_indexes: Interner::default(),
            names: if keeps_names { self.names.clone() } else { Arc::default() },
            topics: if keeps_names { self.topics.clone() } else { Arc::default() },
            revisions: Interner::default(),
            fields: FieldCache::default(),
            original: Some(self.clone()),
        }
    }

    fn index_without_withheld(&self, tools: &[Arc<CuratedTool>]) -> Arc<OnceLock<SearchIndex>> {
        if tools.iter().all(|tool| tool.withheld.is_empty()) {
            return self.index.clone();
        }
        let withheld = Vec::from_iter(tools.iter().map(|tool| &tool.withheld));
        self.narrower_indexes.get_or_make(digest(&[format!("{withheld:?}").as_bytes()]), OnceLock::new)
    }

    pub(super) fn names(&self, room: NameRoom) -> Result<Arc<Names>, ConfigError> {
        self.names.get_or_try(room, || Names::new(&self.tools, room))
    }

    /// The tools that have the field at `path` as the source gave them, and so even if the gateway fills it.
    pub fn holders_of(&self, path: &[String]) -> Arc<FieldHolders> {
        let original = self.original();
        original.fields.holders(&original.tools, path)
    }

    /// Whether both were derived from the same tools of a handler.
    pub fn has_origin_of(&self, other: &Self) -> bool {
        self.original().id == other.original().id
    }

    pub(super) fn original(&self) -> &Self {
        self.original.as_deref().unwrap_or(self)
    }

    /// The search index, which is built on first use. That takes too long for an I/O worker.
    pub fn index(&self) -> &SearchIndex {
        self.index.get_or_init(|| SearchIndex::build(self.tools.iter().map(|tool| &*tool.definition)))
    }

    pub fn topics(&self) -> &Topics {
        self.topics.get_or_init(|| Topics::new(&self.tools))
    }

    /// Differs between any two sets of this process that have different tools.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn tools(&self) -> &[Arc<CuratedTool>] {
        &self.tools
    }
}
