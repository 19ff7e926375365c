//! Why a request to an MCP server has no result.

use http::StatusCode;
use serde_json::Value;
use toolgate_core::failure::{Blame, Classify, Retry};
use toolgate_core::json::excerpt;
use toolgate_core::{Interruption, Revision, rpc_code};
use toolgate_upstream::credential::TokenError;
use toolgate_upstream::{Effect, Failure, Health, NotSent, RequestError};

/// What the model is told has failed.
pub(crate) const SERVICE: &str = "MCP server";

/// `Display` is for the operator, and continues "the MCP server ...". [`McpError::explain`] is for the model.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum McpError {
    #[error("was not called: {0}")]
    NotSent(NotSent),
    #[error("{}", .0.detail())]
    Transport(#[from] Failure),
    /// An HTTP status other than success, with the JSON-RPC error that came under it, if any.
    #[error("answered HTTP {}", status.as_u16())]
    Http { status: StatusCode, error: Option<Value> },
    /// A JSON-RPC error.
    #[error("answered with the error {}", excerpt(&.0.to_string(), 300))]
    Rpc(Value),
    /// The request was not sent, as the handshake before it failed. That may be so for its caller alone.
    #[error("could not be reached: in the handshake, it {0}")]
    Handshake(Box<McpError>),
    /// The session or process that the request was for has gone, and the request was not run.
    #[error("keeps ending its session")]
    SessionLost,
    /// A tool ran in a legacy session, and ended with what that era cannot carry.
    #[error("stopped the call, perhaps to ask something")]
    Stopped,
    #[error("does not speak {}, the source's `revision`", .0.as_str())]
    LacksRevision(Revision),
    #[error("sent {0}")]
    Malformed(&'static str),
    #[error("sent a message with over {0} JSON values")]
    TooManyNodes(usize),
    #[error("sent a list for which the gateway's cache of lists has no room")]
    NoRoomForList,
}

impl From<RequestError> for McpError {
    fn from(error: RequestError) -> Self {
        match error {
            RequestError::NotSent(error) => Self::NotSent(error),
            RequestError::Failed(failure) => Self::Transport(failure),
        }
    }
}

impl Classify for McpError {
    fn blame(&self) -> Blame {
        match self {
            Self::NotSent(error) => error.blame(),
            Self::Transport(failure) => failure.blame(),
            Self::NoRoomForList => Blame::Gateway,
            Self::Handshake(_) | Self::LacksRevision(_) | Self::Stopped => Blame::Upstream,
            Self::Rpc(_) => match self.rpc_code() {
                Some(rpc_code::INVALID_PARAMS | rpc_code::MISSING_CAPABILITY) => Blame::Caller,
                // These are about the gateway's request, and the client could do nothing about them.
                Some(
                    rpc_code::PARSE_ERROR
                    | rpc_code::INVALID_REQUEST
                    | rpc_code::HEADER_MISMATCH
                    | rpc_code::UNSUPPORTED_VERSION
                    | rpc_code::URL_ELICITATION_REQUIRED,
                ) => Blame::Gateway,
                _ => Blame::Upstream,
            },
            Self::Http { .. } | Self::SessionLost | Self::Malformed(_) | Self::TooManyNodes(_) => Blame::Upstream,
        }
    }

    fn retry(&self) -> Retry {
        match self {
            Self::NotSent(error) => error.retry(),
            Self::Transport(failure) => failure.retry(),
            Self::Http { status, .. } => match status.as_u16() {
                408 | 429 => Retry::Safe,
                500.. => Retry::Unsafe,
                _ => Retry::Useless,
            },
            Self::Rpc(_) => match self.rpc_code() {
                // The server checks the headers before it runs a tool, and a new listing may give the right ones.
                Some(rpc_code::HEADER_MISMATCH) => Retry::Safe,
                Some(
                    rpc_code::PARSE_ERROR
                    | rpc_code::INVALID_REQUEST
                    | rpc_code::METHOD_NOT_FOUND
                    | rpc_code::INVALID_PARAMS
                    | rpc_code::MISSING_CAPABILITY
                    | rpc_code::UNSUPPORTED_VERSION,
                ) => Retry::Useless,
                _ => Retry::Unsafe,
            },
            Self::Handshake(_) | Self::SessionLost | Self::NoRoomForList => Retry::Safe,
            Self::LacksRevision(_) => Retry::Useless,
            Self::Malformed(_) | Self::TooManyNodes(_) | Self::Stopped => Retry::Unsafe,
        }
    }
}

impl McpError {
    /// The code, if this is a JSON-RPC error.
    pub fn rpc_code(&self) -> Option<i64> {
        match self {
            Self::Rpc(error) => error["code"].as_i64(),
            _ => None,
        }
    }

    /// What this says about the server, for the circuit breaker.
    pub fn health(&self) -> Health {
        match self {
            Self::NotSent(_) => Health::Unknown,
            Self::Transport(failure) => Health::of_failure(failure),
            Self::Http { status, .. } => Health::of_status(*status),
            Self::Handshake(error) => error.health(),
            Self::SessionLost | Self::LacksRevision(_) => Health::Failing,
            Self::Rpc(_) | Self::Malformed(_) | Self::TooManyNodes(_) | Self::NoRoomForList | Self::Stopped => {
                Health::Healthy
            }
        }
    }

    /// Whether the server has understood enough to say no, and would say so again. Being denied access, or a server
    /// that fails, says nothing about what it speaks.
    pub fn is_rejection(&self) -> bool {
        match self {
            Self::Rpc(_) => self.rpc_code() != Some(rpc_code::INTERNAL_ERROR),
            Self::Http { status, .. } => !matches!(status.as_u16(), 401 | 403 | 408 | 429 | 500 | 502..),
            Self::Malformed(_) | Self::TooManyNodes(_) | Self::LacksRevision(_) => true,
            Self::Handshake(error) => error.is_rejection(),
            Self::NotSent(_) | Self::Transport(_) | Self::SessionLost | Self::NoRoomForList | Self::Stopped => false,
        }
    }

    /// Whether the caller's own token was not accepted, or there was none to send.
    pub fn refuses_account(&self) -> bool {
        match self {
            Self::Http { status, .. } => matches!(*status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN),
            Self::NotSent(NotSent::NoCredential(error)) => matches!(**error, TokenError::NotConnected),
            Self::Handshake(error) => error.refuses_account(),
            _ => false,
        }
    }

    /// Whether the server has, or may have, lost the session or changed its revision.
    pub fn calls_for_handshake(&self) -> bool {
        match self {
            Self::SessionLost => true,
            Self::Http { status, .. } => matches!(status.as_u16(), 400 | 404 | 405),
            _ => false,
        }
    }

    /// The server's JSON-RPC error, if it is one to pass on to the client.
    pub fn to_protocol_error(&self) -> Option<Interruption> {
        let Self::Rpc(error) = self else { return None };
        if self.blame() == Blame::Gateway {
            return None;
        }
        Some(Interruption::Protocol {
            code: error["code"].as_i64()?,
            message: error["message"].as_str()?.to_owned(),
            data: error.get("data").cloned(),
        })
    }

    /// The text for the model. It names no address, and passes no authentication challenge on.
    pub fn explain(&self, effect: Effect) -> String {
        match self {
            Self::NotSent(error) => error.explain(SERVICE),
            Self::Transport(failure) => failure.explain(SERVICE, effect),
            // Trying again later would not help.
            Self::Handshake(error) if error.refuses_account() => match &**error {
                Self::NotSent(error) => error.explain(SERVICE),
                error => format!("The MCP server {error}, and so does not accept the credential. Nothing was sent."),
            },
            Self::Handshake(error) => Failure::Unreachable(error.to_string()).explain(SERVICE, effect),
            Self::Stopped => {
                format!("The MCP server {self}. It may have taken effect. Check that, and if it has not, call again.")
            }
            // The error's message and data are left out, as they have not been through the tool's trimming.
            Self::Rpc(_) => format!("The MCP server answered with the error {}.", self.rpc_code().unwrap_or_default()),
            Self::Http { .. }
            | Self::SessionLost
            | Self::LacksRevision(_)
            | Self::Malformed(_)
            | Self::TooManyNodes(_)
            | Self::NoRoomForList => {
                if effect == Effect::Write && self.retry() == Retry::Unsafe {
                    format!("The MCP server {self}. The outcome is unknown, so check before calling again.")
                } else {
                    format!("The MCP server {self}.")
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_write_that_may_have_run_has_an_unknown_outcome() {
        let is_unknown = |error: &McpError, effect| error.explain(effect).contains("outcome is unknown");
        let http = |status| McpError::Http { status, error: None };
        for error in [http(StatusCode::BAD_GATEWAY), McpError::Malformed("nonsense")] {
            assert!(is_unknown(&error, Effect::Write), "{error}");
            assert!(!is_unknown(&error, Effect::Read), "{error}");
        }
        for error in [http(StatusCode::FORBIDDEN), http(StatusCode::TOO_MANY_REQUESTS), McpError::SessionLost] {
            assert!(!is_unknown(&error, Effect::Write), "{error}");
        }
    }

    #[test]
    fn a_server_that_refuses_one_handshake_is_not_unreachable_for_everyone() {
        let refusal = McpError::Http { status: StatusCode::TOO_MANY_REQUESTS, error: None };
        let error = McpError::Handshake(refusal.into());
        assert_eq!(error.health(), Health::Healthy);
        assert!(error.explain(Effect::Write).contains("Nothing was sent"));
    }

    #[test]
    fn an_error_about_the_gateways_own_request_is_not_passed_on() {
        let passed_on = |code: i64| McpError::Rpc(json!({"code": code, "message": "no"})).to_protocol_error();
        assert!(passed_on(rpc_code::INVALID_PARAMS).is_some());
        assert!(passed_on(rpc_code::INTERNAL_ERROR).is_some());
        assert!(passed_on(rpc_code::HEADER_MISMATCH).is_none());
    }
}
