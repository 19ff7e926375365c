//! Tools together with what the configuration does to their arguments and results.

use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use tokio::sync::OnceCell;
use toolgate_core::interner::Interner;
use toolgate_core::{Tool, ToolSet, unique_id};

use super::Memo;
use super::curation::Fill;
use super::search::Index;
use super::trim::Trimming;

/// By the id of a handler's set, so that all servers with that set share what is derived from it.
static UNCHANGED: LazyLock<Interner<u64, CuratedTools>> = LazyLock::new(Interner::default);

pub struct CuratedTool {
    /// As clients are shown it. It is the handler's own unless the configuration changes it.
    pub(super) definition: Arc<Tool>,
    pub(super) fills: Vec<Fill>,
    pub(super) trimming: Option<Arc<Trimming>>,
}

impl Deref for CuratedTool {
    type Target = Tool;

    fn deref(&self) -> &Tool {
        &self.definition
    }
}

/// All tools of one source, in the handler's order.
pub struct CuratedTools {
    id: u64,
    tools: Vec<Arc<CuratedTool>>,
    index: Arc<OnceCell<Option<Index>>>,
    pub(super) memo: Memo,
    /// The set that this was derived from. Its memo finds this one, and lasts only while somebody holds it.
    _original: Option<Arc<Self>>,
}

impl CuratedTools {
    /// The tools as the handler gave them.
    pub(super) fn unchanged(set: &ToolSet) -> Arc<Self> {
        UNCHANGED.get_or_make(set.id(), || {
            let unchanged = |tool: &Arc<Tool>| {
                Arc::new(CuratedTool { definition: tool.clone(), fills: Vec::new(), trimming: None })
            };
            Self {
                id: set.id(),
                tools: set.tools().iter().map(unchanged).collect(),
                index: Arc::default(),
                memo: Memo::default(),
                _original: None,
            }
        })
    }

    /// This set with changed tools in the same positions. They keep the search index, unless they are worded anew.
    pub(super) fn revised(self: &Arc<Self>, tools: Vec<Arc<CuratedTool>>) -> Self {
        let changed = || tools.iter().zip(&self.tools).filter(|(new, old)| !Arc::ptr_eq(new, old));
        let keeps_names = changed().all(|(new, old)| new.name == old.name);
        let keeps_words = keeps_names
            && changed()
                .all(|(new, old)| new.description == old.description && new.is_read_only() == old.is_read_only());
        Self {
            id: unique_id(),
            index: if keeps_words { self.index.clone() } else { Arc::default() },
            memo: if keeps_names { self.memo.with_same_names() } else { Memo::default() },
            tools,
            _original: Some(self.clone()),
        }
    }

    /// The search index, which is built on first use.
    pub async fn index(&self) -> Option<&Index> {
        let build = async || {
            let tools = self.tools.clone();
            let build = move || Index::build(tools.iter().map(|tool| &*tool.definition));
            let built = tokio::task::spawn_blocking(build).await.ok()?;
            built.inspect_err(|error| tracing::error!("the tools cannot be indexed: {error}")).ok()
        };
        self.index.get_or_init(build).await.as_ref()
    }

    /// Differs between any two sets of this process that have different tools.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn tools(&self) -> &[Arc<CuratedTool>] {
        &self.tools
    }
}
