//! Why a condition has no answer.

use toolgate_core::arguments::TooManyNodes;
use toolgate_core::budget::OverBudget;
use toolgate_core::failure::{Blame, Classify, Retry};

/// Why a condition could not be evaluated for one call.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ConditionError {
    #[error("an argument is a number with too many digits to compare exactly")]
    RoundedNumber,
    #[error("`{key}` could be taken for `{name}`; write it that way, once")]
    Respelled { key: String, name: String },
    #[error("the issuer left the claim `{claim}` out of the token")]
    WithheldClaim { claim: String },
    /// CEL itself refuses, as when the condition reads a field that the call does not have.
    #[error("{reason}")]
    Evaluation { reason: String },
    #[error(transparent)]
    OverBudget(#[from] OverBudget),
    #[error("the arguments that it reads have {0}")]
    TooManyNodes(#[from] TooManyNodes),
    #[error("the result is not true or false")]
    NotBoolean,
    #[error("the CEL library cannot handle this")]
    LibraryPanic,
}

impl Classify for ConditionError {
    fn blame(&self) -> Blame {
        match self {
            Self::RoundedNumber
            | Self::Respelled { .. }
            | Self::WithheldClaim { .. }
            | Self::Evaluation { .. }
            | Self::TooManyNodes(_)
            | Self::OverBudget(_) => Blame::Caller,
            Self::NotBoolean | Self::LibraryPanic => Blame::Gateway,
        }
    }

    fn retry(&self) -> Retry {
        Retry::Useless
    }
}
