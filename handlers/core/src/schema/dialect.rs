//! The drafts of JSON Schema that a self-contained schema may be written in, and its references.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::json;

/// The identifiers of the drafts before 2020-12, each with the part that tells it from the others.
const OLDER: [(Dialect, &str, &str); 4] = [
    (Dialect::Draft4, "draft-04", "http://json-schema.org/draft-04/schema"),
    (Dialect::Draft6, "draft-06", "http://json-schema.org/draft-06/schema"),
    (Dialect::Draft7, "draft-07", "http://json-schema.org/draft-07/schema"),
    (Dialect::Draft2019, "2019-09", "https://json-schema.org/draft/2019-09/schema"),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Dialect {
    Draft4,
    Draft6,
    Draft7,
    Draft2019,
    Draft2020,
}

impl Dialect {
    /// Any draft that is not known is read as 2020-12.
    pub fn of(document: &Value) -> Self {
        let stated = document["$schema"].as_str().unwrap_or_default();
        OLDER.iter().find(|(_, mark, _)| stated.contains(mark)).map_or(Self::Draft2020, |(dialect, ..)| *dialect)
    }

    pub fn identifier(self) -> &'static str {
        let older = OLDER.iter().find(|(dialect, ..)| *dialect == self);
        older.map_or("https://json-schema.org/draft/2020-12/schema", |(.., identifier)| identifier)
    }
}

/// What a reference of the form `#/a/b` leads to.
pub(super) fn at_pointer<'a>(document: &'a Value, reference: &str) -> Option<&'a Value> {
    document.pointer(&percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?)
}

/// The parts of `document` that have a name, each with the reference that gives that name.
pub(super) fn named_parts(document: &Value) -> foldhash::HashMap<String, &Value> {
    let mut named = foldhash::HashMap::default();
    let mut pending = vec![document];
    while let Some(value) = pending.pop() {
        pending.extend(json::items(value).iter().chain(json::members(value).map(|(_, member)| member)));
        for (keyword, prefix) in [("$anchor", "#"), ("$dynamicAnchor", "#"), ("$id", ""), ("id", "")] {
            if let Some(name) = value[keyword].as_str() {
                named.insert(format!("{prefix}{name}"), value);
            }
        }
    }
    named
}
