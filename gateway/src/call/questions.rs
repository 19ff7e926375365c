//! Questions for a client, and its answers.

use serde_json::Value;

/// What a client must answer before its request can go on.
pub struct Questions {
    /// MCP's `inputRequests`.
    pub requests: Value,
    /// Sealed, and to be sent back with the answers.
    pub state: Option<String>,
}

/// As the client sent them, so not checked yet. Both are null in the first round.
#[derive(Clone, Default)]
pub struct Answers {
    /// MCP's `inputResponses`.
    pub responses: Value,
    pub state: Value,
}

/// Whether a client with these capabilities may be sent this request.
pub fn accepts_request(capabilities: &Value, method: &str, params: &Value) -> bool {
    let elicitation = &capabilities["elicitation"];
    let sampling = &capabilities["sampling"];
    match method {
        "elicitation/create" if params["mode"] == "url" => elicitation.get("url").is_some(),
        // An empty `elicitation` means forms alone.
        "elicitation/create" => {
            elicitation.as_object().is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
        }
        "sampling/createMessage" if params.get("tools").is_some() => sampling.get("tools").is_some(),
        "sampling/createMessage" => sampling.is_object(),
        "roots/list" => capabilities["roots"].is_object(),
        _ => false,
    }
}
