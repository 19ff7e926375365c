//! The errors of an [`Upstream`](crate::Upstream).

use std::sync::Arc;

use toolgate_core::failure::{Blame, Classify, Retry};

use crate::breaker::CircuitOpen;
use crate::claim_headers::ClaimHeaderError;
use crate::credential::TokenError;
use crate::failure::{Effect, Failure};
use crate::headers::HeaderValueError;

/// Why the gateway did not try to send a request. `Display` is for the operator, and [`NotSent::explain`] for the model.
#[derive(Clone, Debug, thiserror::Error)]
pub enum NotSent {
    #[error("its circuit breaker is open")]
    CircuitOpen(CircuitOpen),
    /// The calls that waited for one token request share its error, which has been logged.
    #[error("the gateway got no credential: {0}")]
    NoCredential(Arc<TokenError>),
    /// A secret cannot stand in a header.
    #[error(transparent)]
    InvalidHeader(#[from] HeaderValueError),
    #[error(transparent)]
    Claim(#[from] ClaimHeaderError),
}

impl NotSent {
    /// The text for the model. `service` says what was to be called.
    pub fn explain(&self, service: &str) -> String {
        match self {
            Self::CircuitOpen(CircuitOpen { calls, .. }) => format!(
                "The {service} keeps failing on {calls}, so {self}. Nothing was sent. Try again in a few seconds."
            ),
            Self::NoCredential(error) => {
                format!("The gateway got no credential for the {service}, so nothing was sent: {error}.")
            }
            Self::InvalidHeader(error) => error.to_string(),
            Self::Claim(error) => format!("Nothing was sent to the {service}: {error}."),
        }
    }
}

impl Classify for NotSent {
    fn blame(&self) -> Blame {
        match self {
            Self::CircuitOpen(_) => Blame::Upstream,
            Self::NoCredential(error) => error.blame(),
            Self::InvalidHeader(_) => Blame::Gateway,
            Self::Claim(_) => Blame::Caller,
        }
    }

    fn retry(&self) -> Retry {
        match self {
            Self::CircuitOpen(open) => Retry::After(open.until_probe),
            Self::NoCredential(error) => error.retry(),
            Self::InvalidHeader(_) | Self::Claim(_) => Retry::Useless,
        }
    }
}

/// Why a tool call got no reply. The text is for the model.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SendError {
    #[error("{}", .0.explain("API"))]
    NotSent(#[from] NotSent),
    #[error("{}", failure.explain("API", *effect))]
    Failed { failure: Failure, effect: Effect },
}

impl Classify for SendError {
    fn blame(&self) -> Blame {
        match self {
            Self::NotSent(error) => error.blame(),
            Self::Failed { failure, .. } => failure.blame(),
        }
    }

    fn retry(&self) -> Retry {
        match self {
            Self::NotSent(error) => error.retry(),
            Self::Failed { failure, .. } => failure.retry(),
        }
    }
}

/// Why any other request got no reply. The text is for the operator, as it may name an address.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RequestError {
    #[error(transparent)]
    NotSent(#[from] NotSent),
    #[error("the server {}", .0.detail())]
    Failed(Failure),
}

impl Classify for RequestError {
    fn blame(&self) -> Blame {
        match self {
            Self::NotSent(error) => error.blame(),
            Self::Failed(failure) => failure.blame(),
        }
    }

    fn retry(&self) -> Retry {
        match self {
            Self::NotSent(error) => error.retry(),
            Self::Failed(failure) => failure.retry(),
        }
    }
}
