//! Why an MCP server's authorization server cannot be used.

use http::StatusCode;
use toolgate_core::json::excerpt;
use toolgate_upstream::Failure;

use crate::store::database::DatabaseError;

const MAX_QUOTED_BYTES: usize = 200;

/// `Display` is for the operator's log. It names addresses, and so would tell a tenant about the gateway's network.
#[derive(Clone, Debug, thiserror::Error)]
pub enum DiscoveryError {
    #[error("{url} {}", failure.detail())]
    NoReply { url: String, failure: Failure },
    #[error("{url} answered {status}")]
    Failing { url: String, status: StatusCode },
    #[error("finding it took too long")]
    TimedOut,
    /// Any other error is an outage.
    #[error("{0}")]
    Unusable(String),
    #[error("{0}")]
    Database(String),
}

impl From<DatabaseError> for DiscoveryError {
    fn from(error: DatabaseError) -> Self {
        Self::Database(error.to_string())
    }
}

pub(super) fn unusable(message: impl Into<String>) -> DiscoveryError {
    DiscoveryError::Unusable(message.into())
}

/// Text from an upstream, as it may stand in a message.
pub(super) fn quoted(text: &str) -> String {
    format!("{:?}", excerpt(text, MAX_QUOTED_BYTES))
}
