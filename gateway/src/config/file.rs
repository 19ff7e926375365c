//! Reading a YAML file, and saying where in it an error is.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::de::DeserializeOwned;
use serde_json::Value;
use toolgate_core::files;
use toolgate_core::json::{self, yaml};
use toolgate_core::settings::ConfigError;

use super::file_error::{YamlFileError, file_and_line};
use super::outline::Outline;
use super::parser_messages::explain;

const MAX_FILE_BYTES: usize = 256 << 20;

/// The text of a YAML file.
///
/// What is parsed from it holds no line numbers, so moving a server within its file does not count as changing it. An
/// error that is found later carries keys, and this looks up their line.
pub struct YamlFile {
    path: PathBuf,
    text: String,
    /// This is built when a line is first looked up.
    outline: OnceLock<Outline>,
}

impl YamlFile {
    pub fn read(path: &Path) -> Result<Self, YamlFileError> {
        let bytes = files::read(path, MAX_FILE_BYTES)
            .map_err(|error| YamlFileError::Unreadable { message: error.to_string() })?;
        let text = yaml::decode(&bytes).map_err(|error| YamlFileError::without_line(path, error))?;
        Ok(Self::from_text(path, text.into_owned()))
    }

    pub fn from_text(path: &Path, text: String) -> Self {
        Self { path: path.to_owned(), text, outline: OnceLock::new() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn absolute_path(&self) -> PathBuf {
        std::path::absolute(&self.path).unwrap_or_else(|_| self.path.clone())
    }

    /// The folder at which the file's relative paths start.
    pub fn folder(&self) -> PathBuf {
        self.absolute_path().parent().map(Path::to_owned).unwrap_or_default()
    }

    /// Parses a file of one document.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, YamlFileError> {
        // An editor that truncates before it writes must not empty the gateway.
        if self.text.lines().all(is_blank) {
            return Err(YamlFileError::without_line(&self.path, "the file is empty"));
        }
        serde_saphyr::from_str_with_options(&self.text, yaml::options(MAX_FILE_BYTES))
            .map_err(|error| self.parse_error(&error))
    }

    /// Parses a file of any number of documents.
    pub fn parse_each<T: DeserializeOwned>(&self) -> Result<Vec<T>, YamlFileError> {
        serde_saphyr::from_multiple_with_options(&self.text, yaml::options(MAX_FILE_BYTES))
            .map_err(|error| self.parse_error(&error))
    }

    /// Returns `file:line` for the deepest of `keys` that the file has.
    pub fn locate(&self, keys: &[String]) -> String {
        let outline = self.outline.get_or_init(|| {
            serde_saphyr::from_str_with_options(&self.text, yaml::options(MAX_FILE_BYTES)).unwrap_or_default()
        });
        file_and_line(&self.path, outline.line_of(keys))
    }

    /// Puts the file and line before an error that was found in what this file holds.
    pub fn describe(&self, error: &ConfigError) -> String {
        format!("{}: {error}", self.locate(&error.path))
    }

    fn parse_error(&self, error: &serde_saphyr::Error) -> YamlFileError {
        // A wrong value that is used through an alias is reported where it is defined.
        let location = error.locations().map(|locations| locations.defined_location).or(error.location());
        // The parser gives line 0 where it does not know the line.
        let line = location.map(|location| location.line()).filter(|line| *line > 0);
        YamlFileError::Invalid { file: self.path.clone(), line, message: explain(error.original_error()) }
    }
}

/// Prints `value` and reads it with the parser of files, so that it gets the same verdicts as a file.
///
/// A line of that text would mean nothing to its author, so an error names keys instead.
pub fn parse_value<T: DeserializeOwned>(value: &Value) -> Result<T, ConfigError> {
    YamlFile::from_text(Path::new(""), format!("{value:#}")).parse().map_err(|error| match error {
        YamlFileError::Invalid { line: Some(line), message, .. } => at_line(value, line, ConfigError::new(message)),
        YamlFileError::Invalid { message, .. } | YamlFileError::Unreadable { message } => ConfigError::new(message),
    })
}

/// Puts `error` under the keys that lead to a line of `value`, as it is printed with `{:#}`. The first is line 1.
fn at_line(value: &Value, line: u64, error: ConfigError) -> ConfigError {
    let members = json::members(value).map(|(key, member)| (key.clone(), member));
    let items = json::items(value).iter().enumerate().map(|(position, item)| (position.to_string(), item));
    // Line 1 holds only the opening bracket.
    let mut start = 2;
    for (key, child) in members.chain(items) {
        let end = start + format!("{child:#}").lines().count() as u64;
        if (start..end).contains(&line) {
            return at_line(child, line - start + 1, error).at(key);
        }
        start = end;
    }
    error
}

/// Whether a line has no content: it is empty, a comment or the start of a document.
fn is_blank(line: &str) -> bool {
    let line = line.trim();
    line.is_empty() || line == "---" || line.starts_with('#')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    fn file(text: &str) -> YamlFile {
        YamlFile::from_text(Path::new("gate.yaml"), text.to_owned())
    }

    const SERVER: &str = "servers:\n  a:\n    sources:\n      - openapi: a.yaml\n";

    #[test]
    fn an_unknown_key_gets_its_line_and_the_nearest_valid_one() {
        let error =
            file(&format!("{SERVER}    allow:\n      - scoeps: [read]\n")).parse::<Config>().unwrap_err().to_string();
        assert!(error.starts_with("gate.yaml:6: unknown key `scoeps`. Did you mean `scopes`?"), "{error}");
    }

    #[test]
    fn an_error_carries_its_file_line_and_message_apart() {
        let error = file("servers:\n  a: {}\n").parse::<Config>().unwrap_err();
        let YamlFileError::Invalid { file, line, message } = error else { panic!("{error}") };
        assert_eq!(file, Path::new("gate.yaml"));
        assert_eq!(line, Some(2));
        assert_eq!(message, "the key `sources` is missing or empty; list at least one source");
    }

    #[test]
    fn an_error_found_later_gets_its_line() {
        let error = ConfigError::new("wrong").at("openapi").at(0).at("sources").at("a").at("servers");
        assert_eq!(file(SERVER).describe(&error), "gate.yaml:4: servers.a.sources[0].openapi: wrong");
    }

    #[test]
    fn a_secret_that_is_written_out_is_not_repeated() {
        for written in ["hunter2", "{hunter2: x}", "1234567"] {
            let text = format!("{SERVER}        credential: {{bearer: {written}}}\n");
            let error = file(&text).parse::<Config>().unwrap_err().to_string();
            assert!(
                error.contains("{env: NAME}") && !error.contains("hunter2") && !error.contains("1234567"),
                "{error}"
            );
        }
    }

    #[test]
    fn a_restriction_that_was_left_empty_is_refused() {
        for key in ["tools", "scopes", "claims", "when"] {
            let error =
                file(&format!("{SERVER}    allow:\n      - {key}:\n")).parse::<Config>().unwrap_err().to_string();
            assert!(error.contains("has no value"), "{error}");
        }
    }
}
