//! Putting the YAML parser's errors into words that tell an operator what to change.

use serde_saphyr::{Error, UserMessageFormatter};
use toolgate_core::settings::did_you_mean;

const NEEDS_LIST: &str = "a list belongs here; write it as in [a, b], or begin each item's line with `- `";
const NEEDS_MAPPING: &str = "a mapping belongs here; write it as in {key: value}, or indent `key: value` lines";

/// The libraries' messages for common errors speak of Rust's types and name no cure. Each pair here is a part of such a
/// message, and what is said in its place.
const REWORDINGS: [(&str, &str); 12] = [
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

/// Says what is wrong, but not where.
pub(super) fn explain(error: &Error) -> String {
    match error {
        Error::SerdeUnknownField { field, .. } if field == "apiVersion" => {
            "this is a Kubernetes object; give it as --resources, beside the gateway's own --config".into()
        }
        Error::SerdeUnknownField { field, expected, .. } => format!("unknown key {}", with_choices(field, expected)),
        Error::SerdeUnknownVariant { variant, expected, .. } => {
            format!("unknown value {}", with_choices(variant, expected))
        }
        Error::SerdeMissingField { field, .. } => format!("the key `{field}` is missing"),
        other => reword(other),
    }
}

fn with_choices(given: &str, valid: &[&str]) -> String {
    let hint = did_you_mean(given, valid.iter().copied());
    format!("`{given}`.{hint} Valid here: {}", valid.join(", "))
}

/// The parser tells these errors apart only in its text, which also ends with their position.
fn reword(error: &Error) -> String {
    let text = error.render_with_formatter(&UserMessageFormatter);
    let message = text.rsplit_once(" at line ").map_or(text.as_str(), |(message, _)| message);
    for (part, plain) in REWORDINGS {
        if message.contains(part) {
            return plain.to_owned();
        }
    }
    message.to_owned()
}
