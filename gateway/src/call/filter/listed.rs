//! The tools that are listed. A tool's link to its app is only for a caller who may read the app.

use fixedbitset::FixedBitSet;
use serde_json::Value;
use toolgate_core::apps::remove_links;
use toolgate_core::tool::OutputForm;
use toolgate_core::{Caller, Tool};

use crate::policy::{Feature, View};
use crate::state::{ServedSource, Server};

/// The tools of one source that are to be listed.
pub struct ListedTools<'a> {
    pub view: &'a View,
    pub tools: FixedBitSet,
    /// Those that are listed without their links to apps.
    pub unlinked: FixedBitSet,
}

pub fn may_read_app(server: &Server, caller: Option<&Caller>, tool: &Tool) -> bool {
    tool.app_links().all(|uri| server.grants(Feature::Resources, Some(uri), caller))
}

/// The tools among `tools` whose apps `caller` may not read.
pub(super) fn unlinked(
    server: &Server,
    caller: Option<&Caller>,
    source: &ServedSource,
    tools: &FixedBitSet,
) -> FixedBitSet {
    if !source.has_apps() {
        return FixedBitSet::new();
    }
    let listed = source.view.catalogue.tools_at(tools.ones());
    listed.filter(|(_, tool)| !may_read_app(server, caller, tool)).map(|(position, _)| position).collect()
}

impl ListedTools<'_> {
    /// The definitions with commas between them. `None` if no link is dropped, so that the shared ones will do.
    pub fn definitions_with_links_dropped(&self, form: OutputForm) -> Option<String> {
        if self.unlinked.is_clear() {
            return None;
        }
        let definition = |position| {
            let text = self.view.catalogue.definitions(std::iter::once(position), form);
            if !self.unlinked.contains(position) {
                return Some(text);
            }
            let mut definition: Value = serde_json::from_str(&text).ok()?;
            remove_links(&mut definition);
            Some(definition.to_string())
        };
        Some(self.tools.ones().filter_map(definition).collect::<Vec<_>>().join(","))
    }
}
