//! MCP Apps: pages that a client shows for a tool, and which may call their server's tools.

use serde_json::{Value, json};

use crate::Tool;

pub const EXTENSION: &str = "io.modelcontextprotocol/ui";
/// The key of `_meta` that held the link before `ui.resourceUri` did.
const OLDER_LINK_KEY: &str = "ui/resourceUri";

/// The `extensions` of a client that shows apps.
pub fn client_extensions() -> Value {
    json!({EXTENSION: {"mimeTypes": ["text/html;profile=mcp-app"]}})
}

/// Whether the capabilities of a client or a server have the extension.
pub fn is_declared_in(capabilities: &Value) -> bool {
    capabilities["extensions"][EXTENSION].is_object()
}

/// Takes the links out of a tool's definition.
pub fn remove_links(definition: &mut Value) {
    let Some(Value::Object(meta)) = definition.get_mut("_meta") else { return };
    meta.shift_remove(OLDER_LINK_KEY);
    if let Some(Value::Object(ui)) = meta.get_mut("ui") {
        ui.shift_remove("resourceUri");
    }
}

impl Tool {
    /// The URI of its app, once for each key that has it.
    pub fn app_links(&self) -> impl Iterator<Item = &str> {
        let meta = self.meta();
        [&meta["ui"]["resourceUri"], &meta[OLDER_LINK_KEY]].into_iter().filter_map(Value::as_str)
    }

    pub fn is_for_model(&self) -> bool {
        self.is_visible_to("model")
    }

    pub fn is_for_apps(&self) -> bool {
        self.is_visible_to("app")
    }

    fn is_visible_to(&self, user: &str) -> bool {
        self.meta()["ui"]["visibility"].as_array().is_none_or(|users| users.iter().any(|listed| listed == user))
    }

    fn meta(&self) -> &Value {
        self.extra.get("_meta").unwrap_or(&Value::Null)
    }
}
