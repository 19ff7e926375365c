//! What a handshake settles, and how that changes the meaning of the server's errors.

use http::{HeaderValue, StatusCode};
use serde_json::Value;
use toolgate_core::tool::About;
use toolgate_core::{Revision, rpc_code};

use crate::error::McpError;

/// Many servers say with one of these, under a 400, that they do not know a session.
const UNKNOWN_SESSION_CODES: [i64; 4] =
    [rpc_code::SERVER_ERROR, rpc_code::SESSION_NOT_FOUND, rpc_code::UNSUPPORTED_VERSION, rpc_code::INVALID_REQUEST];
/// A modern server refuses a request that it understood with one of these, under a 400 or a 404.
const MODERN_REFUSAL_CODES: [i64; 4] =
    [rpc_code::HEADER_MISMATCH, rpc_code::MISSING_CAPABILITY, rpc_code::METHOD_NOT_FOUND, rpc_code::INVALID_PARAMS];

/// What connects a request to an earlier handshake.
#[derive(Clone, Debug, Default)]
pub(crate) struct SessionState {
    pub revision: Option<Revision>,
    /// The `Mcp-Session-Id` of a legacy server over HTTP.
    pub id: Option<HeaderValue>,
    /// This tells a child process from those that were started before and after it.
    pub process_generation: Option<u64>,
}

impl SessionState {
    pub fn is_modern(&self) -> bool {
        self.revision.is_some_and(Revision::is_modern)
    }

    pub fn has_id(&self) -> bool {
        self.id.is_some()
    }
}

/// The outcome of a handshake.
pub(crate) struct Handshake {
    pub session: SessionState,
    /// The server's capabilities.
    pub capabilities: Value,
    pub about: About,
}

impl Handshake {
    /// Whether requests are written in the same way after both handshakes.
    pub fn has_same_protocol_as(&self, other: &Self) -> bool {
        self.session.revision == other.session.revision && self.session.has_id() == other.session.has_id()
    }

    /// Tells a server that has lost its session from one that refuses the request. What is left as an HTTP status
    /// could be a refusal too, or a change of revision.
    pub fn interpret(&self, error: McpError) -> McpError {
        let McpError::Http { status, error } = error else { return error };
        let has_session = self.session.has_id();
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

fn has_code_in(error: &Value, codes: &[i64]) -> bool {
    error["code"].as_i64().is_some_and(|code| codes.contains(&code))
}

/// Of the reserved codes, 2025-11-25 has only the one that asks for a URL to be opened.
fn is_newly_reserved(code: i64) -> bool {
    rpc_code::RESERVED_BY_MCP.contains(&code) && code != rpc_code::URL_ELICITATION_REQUIRED
}
