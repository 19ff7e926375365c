//! The set of tools that a handler offers.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::about::About;
use super::definition::Tool;
use super::diagnostics::Diagnostics;
use crate::unique_id::unique_id;

/// The tools of one source, in the order in which they are listed.
pub struct ToolSet {
    id: u64,
    tools: Vec<Arc<Tool>>,
    about: About,
    diagnostics: Option<Arc<Diagnostics>>,
    is_for_connecting: bool,
    has_apps: bool,
    is_retired: AtomicBool,
}

impl ToolSet {
    /// Numbers the tools, and gives each of those that share a name a suffix.
    pub fn new(mut tools: Vec<Tool>) -> Self {
        let mut uses = HashMap::<String, usize>::default();
        for tool in &tools {
            *uses.entry(tool.name.clone()).or_default() += 1;
        }
        for (index, tool) in tools.iter_mut().enumerate() {
            tool.index = index;
            if uses[&tool.name] > 1 {
                tool.name += &tool.suffix();
            }
        }
        Self {
            id: unique_id(),
            has_apps: tools.iter().any(|tool| tool.app_links().next().is_some() || !tool.is_for_model()),
            tools: tools.into_iter().map(Arc::new).collect(),
            about: About::default(),
            diagnostics: None,
            is_for_connecting: false,
            is_retired: AtomicBool::new(false),
        }
    }

    /// What stands in for a source's tools until a person has connected. `tool` is the gateway's own: it gives the
    /// link, and sends nothing to the source.
    pub fn for_connecting(tool: Tool) -> Self {
        Self { is_for_connecting: true, ..Self::new(vec![tool]) }
    }

    pub fn is_for_connecting(&self) -> bool {
        self.is_for_connecting
    }

    /// Whether any tool links to an app, or is only for one.
    pub fn has_apps(&self) -> bool {
        self.has_apps
    }

    pub fn with_about(self, about: About) -> Self {
        Self { about, ..self }
    }

    pub fn about(&self) -> &About {
        &self.about
    }

    /// For a handler whose diagnostics differ from one listing to the next.
    pub fn with_diagnostics(self, diagnostics: Diagnostics) -> Self {
        Self { diagnostics: Some(diagnostics.into()), ..self }
    }

    pub fn diagnostics(&self) -> Option<&Arc<Diagnostics>> {
        self.diagnostics.as_ref()
    }

    pub fn empty() -> Arc<Self> {
        static EMPTY: OnceLock<Arc<ToolSet>> = OnceLock::new();
        EMPTY.get_or_init(|| Arc::new(Self::new(Vec::new()))).clone()
    }

    /// A number that differs between any two sets of this process.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Says that its handler will not give this set again, so that what was built from it need not be kept.
    pub fn retire(&self) {
        self.is_retired.store(true, Relaxed);
    }

    pub fn is_retired(&self) -> bool {
        self.is_retired.load(Relaxed)
    }

    pub fn tools(&self) -> &[Arc<Tool>] {
        &self.tools
    }
}
