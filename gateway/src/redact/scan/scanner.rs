//! Masking JSON and text. Each method gives `None` for what it leaves as it is, which is then not copied.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use memchr::memchr;
use serde::de::IgnoredAny;
use toolgate_core::budget;

use super::encodings;
use super::json::Suspects;
use super::matcher::{Matcher, STEPS_PER_MATCH};
use super::tokens::{Edits, MASK, Span, string_end, value_after_key, value_end};

const QUOTED_MASK: &str = "\"[redacted]\"";
/// A string with JSON inside more strings than this is masked whole.
const MAX_STRING_DEPTH: usize = 8;
/// A URL in the query of a URL is encoded twice, and JSON around that adds its own escapes.
const MAX_DECODINGS: usize = 3;
const PARSED_BYTES_PER_STEP: usize = 8;

#[derive(Clone, Default)]
pub struct Scanner {
    matchers: Vec<Matcher>,
}

impl Scanner {
    pub fn new(matchers: Vec<Matcher>) -> Self {
        Self { matchers }
    }

    pub fn has_fields(&self) -> bool {
        self.matchers.iter().any(|matcher| matches!(matcher, Matcher::Fields(_)))
    }

    pub fn has_field(&self, key: &str) -> bool {
        self.matchers.iter().any(|matcher| matches!(matcher, Matcher::Fields(fields) if fields.has(key)))
    }

    /// `json` is well-formed, and so is the result.
    pub fn json(&self, json: &str) -> Option<String> {
        self.json_at(json, 0)
    }

    /// Text of any kind. If it is JSON, it stays JSON.
    pub fn text(&self, text: &str) -> Option<String> {
        self.text_at(text, 0)
    }

    /// Like [`Scanner::text`], but fails where fields are to be found, and the text is neither JSON nor lines of it.
    pub fn document(&self, text: &str) -> Result<Option<String>, NotJson> {
        if is_json(text) {
            return Ok(self.json(text));
        }
        let mut lines = text.lines().filter(|line| !line.trim().is_empty());
        if lines.all(is_json) {
            return Ok(self.json(text));
        }
        if self.has_fields() { Err(NotJson) } else { Ok(self.prose(text)) }
    }

    fn text_at(&self, text: &str, depth: usize) -> Option<String> {
        if !is_json(text) {
            self.prose(text)
        } else if depth < MAX_STRING_DEPTH {
            self.json_at(text, depth + 1)
        } else {
            Some(MASK.to_owned())
        }
    }

    fn json_at(&self, json: &str, depth: usize) -> Option<String> {
        let mut edits = Edits::of(json);
        let mut keys = None;
        let mut suspects = Suspects::new(json.as_bytes(), &self.matchers);
        while let Some(span) = suspects.next() {
            let token = json.get(span.clone()).unwrap_or_default();
            if !token.starts_with('"') {
                if token.starts_with(|first: char| first == '-' || first.is_ascii_digit())
                    && self.prose(token).is_some()
                {
                    edits.replace(span, QUOTED_MASK);
                }
                continue;
            }
            let text = unquote(token);
            let value = value_after_key(json.as_bytes(), span.end);
            if let Some(mut masked) = self.text_at(&text, depth) {
                if value.is_some() {
                    masked = keys.get_or_insert_with(|| MaskedKeys::of(json)).distinct(&text, masked);
                }
                edits.replace(span, &serde_json::Value::String(masked).to_string());
            }
            if let Some(start) = value
                && self.has_field(&text)
            {
                let end = value_end(json.as_bytes(), start);
                budget::spend(STEPS_PER_MATCH + (end - start) / PARSED_BYTES_PER_STEP).ok()?;
                edits.replace(start..end, QUOTED_MASK);
                suspects.skip_to(end);
            }
        }
        edits.finish()
    }

    fn prose(&self, text: &str) -> Option<String> {
        let mut spans = self.find_all(text.as_bytes(), MAX_DECODINGS);
        spans.sort_unstable_by_key(|span| span.start);
        let mut edits = Edits::of(text);
        for span in spans {
            edits.replace(span, MASK);
        }
        edits.finish()
    }

    fn find_all(&self, text: &[u8], decodings: usize) -> Vec<Span> {
        let mut spans = Vec::new();
        if decodings > 0
            && let Some(decoded) = encodings::decode(text)
            && budget::spend(text.len() / PARSED_BYTES_PER_STEP).is_ok()
        {
            spans = self.find_all(&decoded, decodings - 1);
            encodings::locate(text, &mut spans);
        }
        for matcher in &self.matchers {
            matcher.find_all(text, &mut spans);
        }
        spans
    }
}

pub struct NotJson;

/// Whether `text` is an object or an array.
fn is_json(text: &str) -> bool {
    let text = text.trim_start_matches('\u{feff}').trim_ascii_start();
    text.starts_with(['{', '['])
        && budget::spend(text.len() / PARSED_BYTES_PER_STEP).is_ok()
        && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// A string with half of a surrogate pair keeps its escapes, which are then read through as those in any text are.
fn unquote(string: &str) -> Cow<'_, str> {
    let inside = string.get(1..string.len() - 1).unwrap_or_default();
    if !inside.contains('\\') || budget::spend(string.len() / PARSED_BYTES_PER_STEP).is_err() {
        return inside.into();
    }
    serde_json::from_str(string).map_or(inside.into(), Cow::Owned)
}

/// Keeps keys apart that masking would make the same, by numbering them throughout one document.
struct MaskedKeys {
    taken: HashSet<String>,
    by_original: HashMap<String, String>,
}

impl MaskedKeys {
    /// The document may have masks of its own.
    fn of(json: &str) -> Self {
        let mut taken = HashSet::default();
        let mut at = 0;
        while let Some(offset) = memchr(b'"', &json.as_bytes()[at..])
            && budget::spend(2).is_ok()
        {
            let start = at + offset;
            at = string_end(json.as_bytes(), start);
            if value_after_key(json.as_bytes(), at).is_some() {
                taken.extend(Some(unquote(&json[start..at])).filter(|key| key.contains(MASK)).map(String::from));
            }
        }
        Self { taken, by_original: HashMap::default() }
    }

    fn distinct(&mut self, original: &str, masked: String) -> String {
        if let Some(known) = self.by_original.get(original) {
            return known.clone();
        }
        let mut key = masked.clone();
        let mut number = self.taken.len();
        while !self.taken.insert(key.clone()) && budget::spend(STEPS_PER_MATCH).is_ok() {
            number += 1;
            key = format!("{masked} {number}");
        }
        self.by_original.insert(original.to_owned(), key.clone());
        key
    }
}
