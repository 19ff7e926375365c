//! Reading a YAML file, and saying where in it a mistake stands.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::Deserialize;
use serde::de::{self, DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Error, Spanned};
use toolgate_core::files;
use toolgate_core::json::yaml;
use toolgate_core::settings::{ConfigError, nearest};

const MOST_BYTES: usize = 256 << 20;

/// Mistakes carry keys and not lines, so moving a server within its file does not count as changing it.
pub struct YamlFile {
    path: PathBuf,
    text: String,
    /// Built for the first mistake.
    outline: OnceLock<Outline>,
}

impl YamlFile {
    pub fn read(path: &Path) -> Result<Self, String> {
        let bytes = files::read(path, MOST_BYTES)?;
        let text = yaml::decode(&bytes).map_err(|why| format!("{}: {why}", path.display()))?;
        Ok(Self::from_text(path, text.into_owned()))
    }

    pub fn from_text(path: &Path, text: String) -> Self {
        Self { path: path.to_owned(), text, outline: OnceLock::new() }
    }

    /// Where the file's relative paths start.
    pub fn folder(&self) -> PathBuf {
        let absolute = std::path::absolute(&self.path).unwrap_or_else(|_| self.path.clone());
        absolute.parent().map(Path::to_owned).unwrap_or_default()
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, String> {
        // An editor that truncates before it writes must not empty the gateway.
        if self.text.lines().all(|line| matches!(line.trim(), "" | "---") || line.trim_start().starts_with('#')) {
            return Err(format!("{}: the file is empty", self.path.display()));
        }
        serde_saphyr::from_str_with_options(&self.text, yaml::options(MOST_BYTES)).map_err(|error| self.blame(&error))
    }

    /// For a file of several documents.
    pub fn parse_each<T: DeserializeOwned>(&self) -> Result<Vec<T>, String> {
        serde_saphyr::from_multiple_with_options(&self.text, yaml::options(MOST_BYTES))
            .map_err(|error| self.blame(&error))
    }

    fn blame(&self, error: &Error) -> String {
        let line = error.locations().map(|both| both.defined_location).or(error.location()).map(|it| it.line());
        format!("{}: {}", self.place(line.filter(|line| *line > 0)), explain(error.original_error()))
    }

    /// `file:line` of the deepest of `keys` that the file has.
    pub fn locate(&self, keys: &[String]) -> String {
        let parse = || serde_saphyr::from_str_with_options(&self.text, yaml::options(MOST_BYTES)).unwrap_or_default();
        let (mut outline, mut line) = (self.outline.get_or_init(parse), None);
        for key in keys {
            let Some((own_line, inner)) = outline.0.get(key) else { break };
            (outline, line) = (inner, Some(*own_line));
        }
        self.place(line)
    }

    pub fn describe(&self, mistake: &ConfigError) -> String {
        format!("{}: {mistake}", self.locate(&mistake.path))
    }

    fn place(&self, line: Option<u64>) -> String {
        format!("{}{}", self.path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())
    }
}

fn explain(error: &Error) -> String {
    let choices = |what: &str, given: &str, valid: &[&'static str]| {
        format!("unknown {what} `{given}`.{} Valid here: {}", nearest(given, valid.iter().copied()), valid.join(", "))
    };
    match error {
        Error::SerdeUnknownField { field, .. } if field == "apiVersion" => {
            "this is a Kubernetes object; give it as --resources, beside the gateway's own --config".into()
        }
        Error::SerdeUnknownField { field, expected, .. } => choices("key", field, expected),
        Error::SerdeUnknownVariant { variant, expected, .. } => choices("value", variant, expected),
        Error::SerdeMissingField { field, .. } => format!("the key `{field}` is missing"),
        other => {
            let text = other.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let message = text.rsplit_once(" at line ").map_or(text.as_str(), |(message, _)| message);
            PLAIN_WORDS.iter().find(|(own, _)| message.contains(own)).map_or(message, |(_, plain)| plain).to_owned()
        }
    }
}

const NEEDS_LIST: &str = "a list belongs here; write it as in [a, b], or begin each item's line with `- `";
const NEEDS_MAPPING: &str = "a mapping belongs here; write it as in {key: value}, or indent `key: value` lines";

/// Parts of the libraries' messages for common mistakes, which speak of Rust's types and name no cure.
const PLAIN_WORDS: [(&str, &str); 12] = [
    ("expected sequence start", NEEDS_LIST),
    ("expected a sequence", NEEDS_LIST),
    ("expected mapping start", NEEDS_MAPPING),
    ("expected struct", NEEDS_MAPPING),
    ("invalid type: unit variant", "this word needs a value of its own; write it as in {word: value}"),
    (
        "invalid socket address",
        "this is not an IP address with a port; write it as in 127.0.0.1:8080 or \"[::1]:8080\"",
    ),
    ("expected string scalar", "plain text belongs here; only secrets can come from the environment or a file"),
    ("invalid u64", "a whole number belongs here, without a sign or a unit"),
    ("expected a nonzero", "this number must be at least 1"),
    ("reference to unknown value", "no anchor has this name; put a pattern that begins with `*` in quotes"),
    ("tabs disallowed", "YAML is indented with spaces; replace the tab"),
    ("did not find expected key", "this line is not indented like the keys beside it, or has a stray character"),
];

/// The line of each key or list position, and what is under it.
#[derive(Default)]
struct Outline(foldhash::HashMap<String, (u64, Outline)>);

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! leaves {
    ($($visit:ident($($kind:ty)?)),*) => {
        $(fn $visit<E: de::Error>(self $(, _: $kind)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    leaves!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Spanned<Self>>()? {
            self.0.insert(self.0.len().to_string(), (item.referenced.line(), item.value));
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Self, A::Error> {
        while let Some((key, inner)) = members.next_entry::<Spanned<String>, Self>()? {
            self.0.insert(key.value, (key.referenced.line(), inner));
        }
        Ok(self)
    }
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
        let error = file(&format!("{SERVER}    allow:\n      - scoeps: [read]\n")).parse::<Config>().unwrap_err();
        assert!(error.starts_with("gate.yaml:6: unknown key `scoeps`. Did you mean `scopes`?"), "{error}");
    }

    #[test]
    fn a_mistake_found_later_gets_its_line() {
        let mistake = ConfigError::new("wrong").at("openapi").at(0).at("sources").at("a").at("servers");
        assert_eq!(file(SERVER).describe(&mistake), "gate.yaml:4: servers.a.sources[0].openapi: wrong");
    }

    #[test]
    fn a_secret_that_is_written_out_is_not_repeated() {
        for written in ["hunter2", "{hunter2: x}", "1234567"] {
            let text = format!("{SERVER}        credential: {{bearer: {written}}}\n");
            let error = file(&text).parse::<Config>().unwrap_err();
            assert!(
                error.contains("{env: NAME}") && !error.contains("hunter2") && !error.contains("1234567"),
                "{error}"
            );
        }
    }

    #[test]
    fn a_restriction_that_was_left_empty_is_refused() {
        for key in ["tools", "scopes", "claims", "when"] {
            let error = file(&format!("{SERVER}    allow:\n      - {key}:\n")).parse::<Config>().unwrap_err();
            assert!(error.contains("has no value"), "{error}");
        }
    }
}
