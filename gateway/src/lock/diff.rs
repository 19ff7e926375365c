//! What has changed between two sets of locked tools.

use std::collections::BTreeSet;

use serde_json::Value;
use toolgate_handlers::json::{self, excerpt};

use super::Tools;

const MOST_DETAILS: usize = 12;
const SHOWN_BYTES: usize = 400;

#[derive(Default)]
pub struct Difference {
    pub added: Vec<String>,
    pub removed: Vec<String>,
    /// Each with a line for each place where it differs.
    pub changed: Vec<(String, Vec<String>)>,
    /// The size of the definitions before and after, without prefixes.
    pub bytes: [usize; 2],
}

impl Difference {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty() && self.changed.is_empty()
    }
}

pub fn compare(before: &Tools, after: &Tools) -> Difference {
    let size = |tools: &Tools| {
        tools.iter().map(|(name, it)| r#""name":"",,"#.len() + name.len() + json::size_of(&it["definition"])).sum()
    };
    let only_in = |these: &Tools, not: &Tools| these.keys().filter(|name| !not.contains_key(*name)).cloned().collect();
    let changed = after.iter().filter_map(|(name, new)| {
        let mut details = Vec::new();
        describe(before.get(name).filter(|old| *old != new)?, new, "", &mut details);
        let more = details.len().saturating_sub(MOST_DETAILS);
        details.splice(details.len() - more.., (more > 0).then(|| format!("and {more} more")));
        Some((name.clone(), details))
    });
    Difference {
        added: only_in(after, before),
        removed: only_in(before, after),
        changed: changed.collect(),
        bytes: [size(before), size(after)],
    }
}

fn describe(old: &Value, new: &Value, path: &str, details: &mut Vec<String>) {
    if let (Value::Object(before), Value::Object(after)) = (old, new) {
        for key in before
            .keys()
            .chain(after.keys())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .filter(|key| before.get(*key) != after.get(*key))
        {
            let inner = if path.is_empty() || path == "definition" { key.clone() } else { format!("{path}.{key}") };
            describe(&old[key], &new[key], &inner, details);
        }
        return;
    }
    let [old, new] = [old, new].map(|value| if value.is_null() { "(absent)".to_owned() } else { value.to_string() });
    // From shortly before the first difference, so that one at the end of a long text is seen.
    let same = old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count();
    let start = old.floor_char_boundary(same.saturating_sub(60));
    let [old, new] = [&old, &new]
        .map(|text| format!("{}{}", if start > 0 { "…" } else { "" }, excerpt(&text[start..], SHOWN_BYTES)));
    details.push(format!("{path}:\n  - {old}\n  + {new}"));
}
