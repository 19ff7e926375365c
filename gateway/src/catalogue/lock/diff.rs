//! What has changed between two sets of locked tools.

use std::collections::BTreeSet;

use serde_json::Value;
use toolgate_core::json::excerpt;

use super::Tools;
use super::file::with_escapes;

const MOST_DETAILS: usize = 50;
const SHOWN_BYTES: usize = 4000;
/// How much is shown on either side of what differs in a value.
const CONTEXT_BYTES: usize = 60;

#[derive(Default)]
pub struct Difference {
    pub added: Vec<String>,
    pub removed: Vec<String>,
    /// Each with a line for each place where it differs.
    pub changed: Vec<(String, Vec<String>)>,
}

impl Difference {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty() && self.changed.is_empty()
    }
}

/// The size of the definitions, without prefixes.
pub fn listing_size(tools: &Tools) -> usize {
    tools.iter().map(|(name, record)| r#""name":"",,"#.len() + name.len() + record.definition_size()).sum()
}

pub fn compare(before: &Tools, after: &Tools) -> Difference {
    let only_in = |these: &Tools, not: &Tools| these.keys().filter(|name| !not.contains_key(*name)).cloned().collect();
    let changed = after.iter().filter_map(|(name, new)| {
        let mut details = Vec::new();
        describe([Some(&before.get(name).filter(|old| *old != new)?.tree()), Some(&new.tree())], "", &mut details);
        let more = details.len().saturating_sub(MOST_DETAILS);
        details.splice(details.len() - more.., (more > 0).then(|| format!("and {more} more")));
        Some((name.clone(), details))
    });
    Difference { added: only_in(after, before), removed: only_in(before, after), changed: changed.collect() }
}

fn describe(sides: [Option<&Value>; 2], path: &str, details: &mut Vec<String>) {
    if let [Some(Value::Object(before)), Some(Value::Object(after))] = sides {
        for key in before
            .keys()
            .chain(after.keys())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .filter(|key| before.get(*key) != after.get(*key))
        {
            let inner = if path.is_empty() || path == "definition" { key.clone() } else { format!("{path}.{key}") };
            describe([before.get(key), after.get(key)], &inner, details);
        }
        return;
    }
    let [old, new] = sides.map(|value| value.map_or_else(|| "(absent)".to_owned(), Value::to_string));
    let is_same = |(a, b): &(u8, u8)| a == b;
    let head = old.bytes().zip(new.bytes()).take_while(is_same).count();
    let tail = old.bytes().skip(head).rev().zip(new.bytes().skip(head).rev()).take_while(is_same).count();
    let [old, new] = [&old, &new].map(|text| {
        let start = text.floor_char_boundary(head.saturating_sub(CONTEXT_BYTES));
        let end = text.floor_char_boundary(text.len() - tail + CONTEXT_BYTES);
        let [before, after] = [start > 0, end < text.len()].map(|is_cut| if is_cut { "…" } else { "" });
        format!("{before}{}{after}", excerpt(&text[start..end], SHOWN_BYTES))
    });
    details.push(with_escapes(&format!("{path}:\n  - {old}\n  + {new}")));
}
