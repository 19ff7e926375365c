//! The error of loading and starting.

use std::fmt::Display;

/// Tells the operator why a configuration cannot be loaded or served. It names the file and line, where there are any.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(String);

impl LoadError {
    pub fn new(message: impl Display) -> Self {
        Self(message.to_string())
    }
}
