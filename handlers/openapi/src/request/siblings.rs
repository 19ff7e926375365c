//! Operations of one path may differ only by a fixed query. No argument may supply that of another.

use std::ops::Range;

use foldhash::HashMap;
use percent_encoding::percent_decode_str;

use super::error::{ArgumentError, ValueError};
use crate::operation::Operation;
use crate::routes::{QueryPair, Routes};

/// The part of a query that one argument wrote.
pub(super) struct QueryPart<'a> {
    pub argument: &'a str,
    pub range: Range<usize>,
}

/// Refuses a query that holds all of another operation's fixed query, unless the operation's own already does.
pub(super) fn check(
    path: &str,
    query: &str,
    parts: &[QueryPart<'_>],
    operation: &Operation,
    routes: &Routes,
) -> Result<(), ArgumentError> {
    let fixed_queries = routes.fixed_queries_at(&operation.method, &percent_decode_str(path).decode_utf8_lossy());
    if fixed_queries.is_empty() {
        return Ok(());
    }
    let given = parts.iter().map(|part| (&query[part.range.clone()], Some(part.argument)));
    // Each pair that is sent, with the argument that it is owed to.
    let mut sent = HashMap::default();
    for (text, argument) in std::iter::once((operation.fixed_query.as_str(), None)).chain(given) {
        for pair in QueryPair::all_in(text) {
            sent.entry(QueryPair { name: pair.name.clone(), value: String::new() }).or_insert(argument);
            sent.entry(pair).or_insert(argument);
        }
    }
    for pairs in fixed_queries {
        if pairs.iter().all(|pair| sent.contains_key(pair))
            && let Some(argument) = pairs.iter().find_map(|pair| *sent.get(pair)?)
        {
            return Err(ValueError::QueryOfOtherOperation.in_argument(argument));
        }
    }
    Ok(())
}
