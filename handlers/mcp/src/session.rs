//! What a handshake settles, and how that changes the meaning of the server's errors.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderValue, StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;
use toolgate_core::backoff::Backoff;
use toolgate_core::tool::About;
use toolgate_core::{Revision, apps, rpc_code};

use crate::channel::SseChannel;
use crate::error::McpError;

const PROBE_BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(600));
/// Many servers say with one of these, under a 400, that they do not know a session.
const UNKNOWN_SESSION_CODES: [i64; 4] =
    [rpc_code::SERVER_ERROR, rpc_code::SESSION_NOT_FOUND, rpc_code::UNSUPPORTED_VERSION, rpc_code::INVALID_REQUEST];
/// A modern server refuses a request that it understood with one of these, under a 400 or a 404.
const MODERN_REFUSAL_CODES: [i64; 4] =
    [rpc_code::HEADER_MISMATCH, rpc_code::MISSING_CAPABILITY, rpc_code::METHOD_NOT_FOUND, rpc_code::INVALID_PARAMS];

/// What connects a request to an earlier handshake.
#[derive(Clone, Default)]
pub(crate) struct SessionState {
    pub revision: Option<Revision>,
    /// The `Mcp-Session-Id` of a legacy server over HTTP.
    pub id: Option<HeaderValue>,
    /// This is set for a server that has only HTTP+SSE.
    pub sse: Option<Arc<SseChannel>>,
    /// This tells a child process, or an HTTP+SSE stream, from those before and after it.
    pub generation: Option<u64>,
}

impl SessionState {
    pub fn is_modern(&self) -> bool {
        self.revision.is_some_and(Revision::is_modern)
    }

    pub fn has_id(&self) -> bool {
        self.id.is_some()
    }

    /// Whether a server over HTTP has opened a session, by either transport.
    pub fn is_http_session(&self) -> bool {
        self.has_id() || self.sse.is_some()
    }
}

/// The outcome of a handshake.
pub(crate) struct Handshake {
    pub session: SessionState,
    /// The server's capabilities.
    pub capabilities: Value,
    pub about: About,
    /// This is set if the probe failed in a way that may pass, so that the server could be modern after all.
    pub next_probe: Option<NextProbe>,
}

/// When to probe again. The wait doubles, as some legacy servers always fail the probe in that way.
pub(crate) struct NextProbe(Mutex<(Instant, Backoff)>);

impl NextProbe {
    pub fn new() -> Self {
        let mut backoff = PROBE_BACKOFF;
        Self(Mutex::new((Instant::now() + backoff.next_delay(), backoff)))
    }

    /// Returns true to one caller each time that a probe is due.
    pub fn take_turn(&self) -> bool {
        let (due_at, backoff) = &mut *self.0.lock();
        let is_due = *due_at <= Instant::now();
        if is_due {
            *due_at = Instant::now() + backoff.next_delay();
        }
        is_due
    }
}

impl Handshake {
    /// `pointer` is a JSON Pointer into the capabilities.
    pub fn declares(&self, pointer: &str) -> bool {
        self.capabilities.pointer(pointer).is_some_and(|value| *value != false)
    }

    /// Whether requests are written in the same way after both handshakes.
    pub fn has_same_protocol_as(&self, other: &Self) -> bool {
        let protocol = |session: &SessionState| (session.revision, session.has_id(), session.sse.is_some());
        protocol(&self.session) == protocol(&other.session)
    }

    /// Tells a server that has lost its session from one that refuses the request. What is left as an HTTP status
    /// could be a refusal too, or a change of revision.
    pub fn interpret(&self, error: McpError) -> McpError {
        let McpError::Http { status, error } = error else { return error };
        let has_session = self.session.is_http_session();
        match (status, error) {
            (StatusCode::NOT_FOUND, _) | (StatusCode::BAD_REQUEST, None) if has_session => McpError::SessionLost,
            (StatusCode::BAD_REQUEST, Some(error)) if has_session => {
                if has_code_in(&error, &UNKNOWN_SESSION_CODES) {
                    McpError::SessionLost
                } else {
                    McpError::Rpc(error)
                }
            }
            (StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND, Some(error))
                if self.session.is_modern() && has_code_in(&error, &MODERN_REFUSAL_CODES) =>
            {
                McpError::Rpc(error)
            }
            (status, error) => McpError::Http { status, error },
        }
    }

    /// Replaces a code that a legacy server was free to choose, and that now means something in the protocol.
    pub fn replace_reserved_code(&self, error: McpError) -> McpError {
        let is_reserved = error.rpc_code().is_some_and(is_newly_reserved);
        match error {
            McpError::Rpc(mut error) if is_reserved && !self.session.is_modern() => {
                error["code"] = rpc_code::INTERNAL_ERROR.into();
                McpError::Rpc(error)
            }
            other => other,
        }
    }
}

pub(crate) fn about(result: &Value) -> About {
    let info = result.get("serverInfo").unwrap_or(&result["_meta"]["io.modelcontextprotocol/serverInfo"]);
    About::new(info.get("title").unwrap_or(&info["name"]), &result["instructions"])
}

/// The capabilities in `result` that the gateway acts on. Each connection keeps them, so their size is not the server's
/// to choose.
pub(crate) fn known_capabilities(result: &Value) -> Value {
    let mut known = json!({});
    for name in ["prompts", "resources", "completions"] {
        known[name] = match result["capabilities"].get(name) {
            None => continue,
            Some(Value::Bool(false)) => false.into(),
            Some(declared) => json!({"subscribe": declared.get("subscribe").is_some_and(|value| *value != false)}),
        };
    }
    if apps::is_declared_in(&result["capabilities"]) {
        known["extensions"] = json!({apps::EXTENSION: {}});
    }
    known
}

fn has_code_in(error: &Value, codes: &[i64]) -> bool {
    error["code"].as_i64().is_some_and(|code| codes.contains(&code))
}

/// Of the reserved codes, 2025-11-25 has only the one that asks for a URL to be opened.
fn is_newly_reserved(code: i64) -> bool {
    rpc_code::RESERVED_BY_MCP.contains(&code) && code != rpc_code::URL_ELICITATION_REQUIRED
}
