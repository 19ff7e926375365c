//! Whether a client takes tasks.

use serde::Deserialize;
use serde::de::IgnoredAny;
pub use toolgate_core::tasks::EXTENSION;

use crate::mcp::envelope::Request;

#[derive(Deserialize)]
struct Capabilities {
    extensions: Extensions,
}

#[derive(Deserialize)]
struct Extensions {
    #[serde(rename = "io.modelcontextprotocol/tasks")]
    tasks: Option<IgnoredAny>,
}

/// For a modern request, which states its client's capabilities.
pub fn is_declared_by(request: &Request) -> bool {
    let Some(text) = &request.meta.capabilities else { return false };
    // The search saves other clients the parsing.
    memchr::memmem::find(text, b"tasks").is_some()
        && serde_json::from_slice(text).is_ok_and(|declared: Capabilities| declared.extensions.tasks.is_some())
}
