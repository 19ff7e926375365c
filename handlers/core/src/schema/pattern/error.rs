//! Why a pattern cannot be compiled.

use crate::budget::OverBudget;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatternError {
    #[error("cannot be compiled")]
    Invalid,
    #[error("is longer than 32 KiB, or compiles to over 1 MiB")]
    TooLarge,
    #[error("takes more work to compile than is left")]
    OverBudget,
}

impl From<OverBudget> for PatternError {
    fn from(_: OverBudget) -> Self {
        Self::OverBudget
    }
}
