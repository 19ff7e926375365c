//! Evaluating an overlay's JSONPath within the spec's budget.
//!
//! The library cannot be interrupted, and each union or descendant segment multiplies what it collects. So the most
//! that a path could visit is worked out from its text, and paid for first.

use std::ptr;

use foldhash::HashSet;
use serde_json::Value;
use serde_json_path::JsonPath;
use toolgate_core::{budget, json};

use crate::document::{DocumentPosition, SpecError};

/// The library keeps a reference for each visit.
const MAX_VISITS: usize = 1 << 24;
/// A filter is evaluated at each visit, in time that follows its length.
const PATH_BYTES_PER_STEP: usize = 16;
/// `match` and `search` compile their pattern each time.
const STEPS_PER_REGEX: usize = 256;
/// The parser recurses, and tries a nested filter in several ways.
const MAX_NESTING: usize = 8;

pub(super) struct Target {
    path: JsonPath,
    /// The path without the content of its strings.
    syntax: String,
}

impl Target {
    pub fn parse(text: &str) -> Result<Self, SpecError> {
        let syntax = without_strings(text);
        if nesting(&syntax) > MAX_NESTING {
            return Err(SpecError::new(format!("it has brackets over {MAX_NESTING} levels deep")));
        }
        let path =
            JsonPath::parse(text).map_err(|error| SpecError::new(format!("not an RFC 9535 JSONPath: {error}")))?;
        Ok(Self { path, syntax })
    }

    /// What it selects in `document`, which has at most `nodes` values.
    pub fn values<'a>(&self, document: &'a Value, nodes: usize) -> Result<Vec<&'a Value>, SpecError> {
        if !is_singular(&self.syntax) {
            let visits = self.most_visits(document, nodes);
            let regexes = self.syntax.matches("match(").count() + self.syntax.matches("search(").count();
            let steps = 2 + self.syntax.len() / PATH_BYTES_PER_STEP + regexes * STEPS_PER_REGEX;
            if visits > MAX_VISITS || budget::spend(visits.saturating_mul(steps)).is_err() {
                return Err(SpecError::new("it could take too much work on a spec of this size"));
            }
        }
        Ok(self.path.query(document).all())
    }

    /// A JSON Pointer to each value that it selects.
    pub fn pointers(&self, document: &Value, nodes: usize) -> Result<Vec<String>, SpecError> {
        if is_singular(&self.syntax) {
            return Ok(self.path.query_located(document).locations().map(|found| found.to_json_pointer()).collect());
        }
        let mut wanted = HashSet::default();
        for value in self.values(document, nodes)? {
            wanted.insert(ptr::from_ref(value));
        }
        let mut pointers = Vec::new();
        locate(document, &mut Vec::new(), &mut wanted, &mut pointers);
        Ok(pointers)
    }

    fn most_visits(&self, document: &Value, nodes: usize) -> usize {
        let mut visits = nodes;
        let mut selectors = Vec::new();
        for character in self.syntax.chars() {
            match character {
                '[' | '(' => selectors.push(1),
                ',' => selectors.last_mut().into_iter().for_each(|count| *count += 1),
                ']' => visits = visits.saturating_mul(selectors.pop().unwrap_or(1)),
                ')' => drop(selectors.pop()),
                _ => {}
            }
        }
        // Below a second descendant segment, a value is visited once for each of its ancestors.
        let descents = self.syntax.matches("..").count();
        if descents > 1 {
            let depth = value_depth(document);
            visits = (1..descents).fold(visits, |visits, _| visits.saturating_mul(depth));
        }
        // A filter that starts again at the root may visit everything for each value.
        let restarts = self.syntax.split('$').skip(2).filter(|rest| !is_singular(rest)).count();
        (0..restarts).fold(visits, |visits, _| visits.saturating_mul(nodes))
    }
}

fn is_singular(syntax: &str) -> bool {
    !syntax.contains(['*', '?', ':', ',']) && !syntax.contains("..")
}

fn without_strings(path: &str) -> String {
    let mut syntax = String::new();
    let mut quote = None;
    let mut characters = path.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None, '\'' | '"') => quote = Some(character),
            (None, _) => syntax.push(character),
            (Some(_), '\\') => drop(characters.next()),
            (Some(opening), _) if opening == character => quote = None,
            (Some(_), _) => {}
        }
    }
    syntax
}

fn nesting(syntax: &str) -> usize {
    let (mut depth, mut deepest) = (0_usize, 0);
    for character in syntax.chars() {
        match character {
            '[' | '(' => depth += 1,
            ']' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

#[derive(Clone, Copy)]
enum Key<'a> {
    Name(&'a str),
    Index(usize),
}

/// Moves each of `wanted` that is in `value` to `pointers`. `keys` lead to `value`.
fn locate<'a>(
    value: &'a Value,
    keys: &mut Vec<Key<'a>>,
    wanted: &mut HashSet<*const Value>,
    pointers: &mut Vec<String>,
) {
    if wanted.remove(&ptr::from_ref(value)) {
        let position = keys.iter().fold(DocumentPosition::default(), |position, key| match key {
            Key::Name(name) => position.child(name),
            Key::Index(index) => position.child(&index.to_string()),
        });
        pointers.push(position.pointer);
    }
    let items = json::items(value).iter().enumerate().map(|(index, item)| (Key::Index(index), item));
    for (key, child) in items.chain(json::members(value).map(|(name, member)| (Key::Name(name), member))) {
        if wanted.is_empty() {
            return;
        }
        keys.push(key);
        locate(child, keys, wanted, pointers);
        keys.pop();
    }
}

pub(super) fn value_depth(value: &Value) -> usize {
    let children = json::items(value).iter().chain(json::members(value).map(|(_, member)| member));
    children.map(|child| 1 + value_depth(child)).max().unwrap_or(0)
}
