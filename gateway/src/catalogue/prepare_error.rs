//! Why a call's arguments cannot be prepared. The messages are written for the model.

use toolgate_core::arguments::TooManyNodes;
use toolgate_core::failure::{Blame, Classify, Retry};
use toolgate_upstream::ClaimHeaderError;

use super::trim::{InvalidFieldPath, PICK_ARGUMENT};

/// Why a call cannot be made.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PrepareError {
    #[error(transparent)]
    Arguments(#[from] ArgumentError),
    #[error(transparent)]
    Token(#[from] ClaimError),
}

/// Why the arguments that a caller sent are refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ArgumentError {
    #[error("This tool's schema cannot be used: {reason}")]
    UnusableSchema { reason: String },
    #[error("The arguments are not valid, so nothing was sent:\n{violations}")]
    Invalid { violations: String },
    #[error("`{key}` is set by the gateway; leave it out.")]
    SetByGateway { key: String },
    #[error("`{name}` must be an object, because the gateway sets a field inside it.")]
    NotAnObject { name: String },
    #[error("`{key}` must be written `{name}`.")]
    Respelled { key: String, name: String },
    #[error("`{name}` has too many items, in each of which the gateway sets a field; send fewer in one call.")]
    TooManyToFill { name: String },
    #[error("The arguments have {0}.")]
    TooManyNodes(#[from] TooManyNodes),
    #[error("In `{PICK_ARGUMENT}`, {0}.")]
    InvalidPick(InvalidFieldPath),
}

/// Why a bound argument or a header cannot be filled from the caller's token.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ClaimError {
    #[error("This tool needs the claim `{claim}`, which your token lacks.")]
    Missing { claim: String },
    #[error("The claim `{claim}` of your token is not a value that this tool can use.")]
    Unusable { claim: String },
}

impl From<ClaimHeaderError> for ClaimError {
    fn from(error: ClaimHeaderError) -> Self {
        match error {
            ClaimHeaderError::Missing { claim } => Self::Missing { claim },
            ClaimHeaderError::Unusable { claim } => Self::Unusable { claim },
        }
    }
}

impl Classify for PrepareError {
    fn blame(&self) -> Blame {
        match self {
            Self::Arguments(error) => error.blame(),
            Self::Token(_) => Blame::Caller,
        }
    }

    fn retry(&self) -> Retry {
        Retry::Useless
    }
}

impl Classify for ArgumentError {
    fn blame(&self) -> Blame {
        match self {
            Self::UnusableSchema { .. } => Blame::Gateway,
            _ => Blame::Caller,
        }
    }

    fn retry(&self) -> Retry {
        Retry::Useless
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caller_is_blamed_for_all_but_a_schema_that_cannot_be_used() {
        for (unfit, blame) in [
            (PrepareError::from(ArgumentError::UnusableSchema { reason: "a bad pattern".into() }), Blame::Gateway),
            (PrepareError::from(ArgumentError::SetByGateway { key: "tenant".into() }), Blame::Caller),
            (PrepareError::from(ClaimError::Missing { claim: "org".into() }), Blame::Caller),
        ] {
            assert_eq!(unfit.blame(), blame, "{unfit}");
            assert_eq!(unfit.retry(), Retry::Useless, "{unfit}");
        }
    }
}
