//! What the outcome of one call says about the upstream.

use http::StatusCode;
use toolgate_core::failure::{Blame, Classify};

use crate::failure::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Healthy,
    /// The upstream is failing, or only this call makes it fail.
    Failing,
    /// The upstream cannot be connected to, which nothing in a call can cause.
    Unreachable,
    /// The upstream has not been tried.
    Unknown,
}

impl Health {
    pub fn of_status(status: StatusCode) -> Self {
        match status {
            // A 500 is left out: it usually says that the arguments met a bug, and comes at once.
            StatusCode::BAD_GATEWAY | StatusCode::SERVICE_UNAVAILABLE | StatusCode::GATEWAY_TIMEOUT => Self::Failing,
            _ => Self::Healthy,
        }
    }

    pub fn of_failure(failure: &Failure) -> Self {
        match failure {
            Failure::Unreachable(_) => Self::Unreachable,
            _ if failure.blame() != Blame::Upstream => Self::Unknown,
            _ if failure.is_outage() => Self::Failing,
            // The reply is of no use, but the upstream did send one.
            _ => Self::Healthy,
        }
    }
}
