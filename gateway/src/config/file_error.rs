//! Why a YAML file could not be used.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use toolgate_core::settings::ConfigError;

#[derive(Clone, Debug, thiserror::Error)]
pub enum YamlFileError {
    /// The file could not be read. The message names it in the middle of a sentence.
    #[error("{message}")]
    Unreadable { message: String },
    /// The file was read, and what it holds is wrong. Lines count from 1.
    #[error("{}: {message}", file_and_line(.file, *.line))]
    Invalid { file: PathBuf, line: Option<u64>, message: String },
}

impl YamlFileError {
    /// Makes an error in the content of `file` for which no line is known.
    pub fn without_line(file: &Path, message: impl Display) -> Self {
        Self::Invalid { file: file.to_owned(), line: None, message: message.to_string() }
    }
}

impl From<YamlFileError> for ConfigError {
    fn from(error: YamlFileError) -> Self {
        Self::new(error.to_string())
    }
}

/// Writes `file:line`, or the file alone where the line is not known.
pub(super) fn file_and_line(file: &Path, line: Option<u64>) -> String {
    match line {
        Some(line) => format!("{}:{line}", file.display()),
        None => file.display().to_string(),
    }
}
