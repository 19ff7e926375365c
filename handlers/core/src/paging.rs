//! Telling from its name that a response header is about paging.

const NAMES: [&str; 5] = ["x-limit", "cb-after", "cb-before", "search-after", "x-search-after"];
const WORDS: [&str; 19] = [
    "page",
    "pages",
    "pagination",
    "paging",
    "cursor",
    "total",
    "continuation",
    "next",
    "prev",
    "previous",
    "offset",
    "count",
    "more",
    "truncated",
    "incomplete",
    "marker",
    "locator",
    "scroll",
    "numberofrecords",
];
/// A word can also be one of these joined to one of [`SECOND_HALVES`], as in `X-Nomad-NextToken`.
const FIRST_HALVES: [&str; 14] = [
    "total",
    "next",
    "prev",
    "previous",
    "page",
    "last",
    "current",
    "per",
    "continuation",
    "has",
    "is",
    "item",
    "record",
    "result",
];
const SECOND_HALVES: [&str; 17] = [
    "page",
    "count",
    "token",
    "cursor",
    "link",
    "url",
    "marker",
    "offset",
    "record",
    "result",
    "item",
    "element",
    "size",
    "number",
    "more",
    "next",
    "truncated",
];

/// `name` is in lower case.
pub fn is_paging_header(name: &str) -> bool {
    NAMES.contains(&name) || name.split(['-', '_']).any(|word| WORDS.contains(&word) || is_compound(word))
}

fn is_compound(word: &str) -> bool {
    let mut rests = FIRST_HALVES.iter().filter_map(|first| word.strip_prefix(first));
    rests.any(|rest| SECOND_HALVES.iter().any(|second| rest.starts_with(second)))
}
