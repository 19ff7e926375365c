//! What is wrong with a piece of configuration, and under which keys it stands.

use std::fmt;

use crate::json::yaml::EncodingError;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError {
    /// The keys and list positions, outermost first.
    pub path: Vec<String>,
    pub message: String,
    /// Trying again may help, as when a URL could not be reached.
    pub is_transient: bool,
}

impl ConfigError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { path: Vec::new(), message: message.into(), is_transient: false }
    }

    pub fn transient(message: impl Into<String>) -> Self {
        Self { is_transient: true, ..Self::new(message) }
    }

    /// Says that the error is under `key`, which goes in front of the path so far.
    pub fn at(mut self, key: impl ToString) -> Self {
        self.path.insert(0, key.to_string());
        self
    }
}

impl From<String> for ConfigError {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl From<EncodingError> for ConfigError {
    fn from(error: EncodingError) -> Self {
        Self::new(error.to_string())
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, key) in self.path.iter().enumerate() {
            match key.parse::<usize>() {
                Ok(index) => write!(formatter, "[{index}]")?,
                Err(_) if depth == 0 => write!(formatter, "{key}")?,
                Err(_) => write!(formatter, ".{key}")?,
            }
        }
        if !self.path.is_empty() {
            formatter.write_str(": ")?;
        }
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for ConfigError {}

/// [`ConfigError::at`] for results.
pub trait At<T> {
    fn at(self, key: impl ToString) -> Result<T, ConfigError>;
}

impl<T, E: Into<ConfigError>> At<T> for Result<T, E> {
    fn at(self, key: impl ToString) -> Result<T, ConfigError> {
        self.map_err(|error| error.into().at(key))
    }
}
