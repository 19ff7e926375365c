//! How a connection begins its handshake, unless the source's revision is pinned.

use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Opening {
    /// With `server/discover`, as nothing is known of the server.
    Probe,
    /// With `initialize`, as the server has given another connection a session.
    Initialize,
    /// With `initialize` and nothing else, for an older client of a modern server.
    LegacyOnly(ClientCapabilities),
}

/// What a server may ask of a client. There are few combinations, so a caller's clients share few sessions.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct ClientCapabilities {
    forms: bool,
    urls: bool,
    sampling: bool,
    sampling_with_tools: bool,
    roots: bool,
}

impl ClientCapabilities {
    /// For a session that clients of any kind use.
    pub fn usual() -> Self {
        Self { forms: true, sampling: true, ..Self::default() }
    }

    pub fn of(declared: &Value) -> Self {
        let has = |pointer| declared.pointer(pointer).is_some_and(Value::is_object);
        Self {
            // A client that names no mode has forms.
            forms: has("/elicitation/form") || (has("/elicitation") && !has("/elicitation/url")),
            urls: has("/elicitation/url"),
            sampling: has("/sampling"),
            sampling_with_tools: has("/sampling/tools"),
            roots: has("/roots"),
        }
    }

    pub fn to_value(self) -> Value {
        let mut declared = json!({});
        match (self.forms, self.urls) {
            (true, true) => declared["elicitation"] = json!({"form": {}, "url": {}}),
            (false, true) => declared["elicitation"] = json!({"url": {}}),
            (true, false) => declared["elicitation"] = json!({}),
            (false, false) => {}
        }
        if self.sampling {
            declared["sampling"] = if self.sampling_with_tools { json!({"tools": {}}) } else { json!({}) };
        }
        if self.roots {
            declared["roots"] = json!({});
        }
        declared
    }
}
