//! What is wrong with a part of a spec.

use std::fmt::Display;

use thiserror::Error;
use toolgate_core::settings::ConfigError;

/// How much of a path, a reference or a pattern is quoted in a message.
pub(crate) const MAX_QUOTED_BYTES: usize = 200;

/// Why a part of a spec cannot be used. It is only ever shown to the operator, so it needs no variants.
#[derive(Clone, Debug, Error)]
#[error("{message}")]
pub(crate) struct SpecError {
    message: String,
}

impl SpecError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into() }
    }

    /// Says what the error is about, as in "the parameter `id`: it has no name".
    pub fn about(self, subject: impl Display) -> Self {
        Self::new(format!("{subject}: {self}"))
    }
}

impl From<SpecError> for ConfigError {
    fn from(error: SpecError) -> Self {
        Self::new(error.message)
    }
}
