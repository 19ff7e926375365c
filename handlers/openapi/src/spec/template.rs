//! Splitting the key of a path item, once, into literals and variables.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str};

use super::router_syntax::{self, enclosed};
use super::slashes;
use crate::document::SpecError;
use crate::operation::{PathVariable, Segment, SegmentPart};
use crate::percent::encode_keeping_escapes;

/// These cannot stand in a URL. The rest is sent as the spec writes it.
const ILLEGAL: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

#[derive(Debug, Default, PartialEq)]
pub(super) struct PathTemplate {
    pub path: Vec<Segment>,
    /// Encoded pairs that are always sent.
    pub fixed_query: String,
    pub query_variables: Vec<QueryVariable>,
}

/// A pair such as `q={term}` in a path's key.
#[derive(Debug, PartialEq)]
pub(super) struct QueryVariable {
    /// The name on the wire, here `q`.
    pub key: String,
    /// The name of the parameter, here `term`.
    pub parameter: String,
}

impl PathTemplate {
    /// For a path whose parameters are not known. What looks like a variable at the start of a segment is taken for one.
    pub fn parse(key: &str) -> Result<Self, SpecError> {
        let names: Vec<&str> = router_variables(key, &|_| false).collect();
        Self::with_parameters(key, &|name| names.contains(&name))
    }

    pub fn with_parameters(key: &str, is_declared: &dyn Fn(&str) -> bool) -> Result<Self, SpecError> {
        let key = router_syntax::with_braces(key, is_declared);
        let mut template = Self::default();
        let mut rest = key.strip_prefix('/').unwrap_or(&key);
        loop {
            let (segment, after) = read_segment(rest)?;
            if is_dot_segment(&segment) {
                return Err(SpecError::new("the path has a `.` or `..` segment"));
            }
            template.path.push(segment);
            if let Some(next) = after.strip_prefix('/') {
                rest = next;
                continue;
            }
            if let Some(query) = after.strip_prefix('?') {
                template.read_query(query.split('#').next().unwrap_or_default());
            }
            return Ok(template);
        }
    }

    fn read_query(&mut self, query: &str) {
        let mut fixed = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            if let Some((key, rest)) = pair.split_once("={")
                && let Some(parameter) = rest.strip_suffix('}')
            {
                self.query_variables.push(QueryVariable { key: key.to_owned(), parameter: parameter.to_owned() });
            } else if !pair.starts_with("_overload=") {
                // TypeSpec adds `_overload` only to make a key unique.
                fixed.push(encode_keeping_escapes(pair, ILLEGAL));
            }
        }
        self.fixed_query = fixed.join("&");
    }

    /// The names in the fixed query.
    pub fn fixed_names(&self) -> impl Iterator<Item = String> {
        form_urlencoded::parse(self.fixed_query.as_bytes()).map(|(name, _)| name.into_owned())
    }

    /// Takes a name that stands without a value out of the fixed query.
    pub fn release_bare_name(&mut self, name: &str) {
        self.fixed_query = self.fixed_query.split('&').filter(|pair| *pair != name).collect::<Vec<_>>().join("&");
    }

    pub fn variables_mut(&mut self) -> impl Iterator<Item = &mut PathVariable> {
        self.path.iter_mut().flatten().filter_map(|part| match part {
            SegmentPart::Variable(variable) => Some(variable),
            SegmentPart::Literal(_) => None,
        })
    }
}

/// The segment at the start of `text`, and the rest, which is empty or begins with `/`, `?` or `#`.
fn read_segment(mut text: &str) -> Result<(Segment, &str), SpecError> {
    let mut segment = Segment::new();
    loop {
        let (literal, rest) = text.split_at(text.find(['/', '{', '?', '#']).unwrap_or(text.len()));
        if !literal.is_empty() {
            segment.push(SegmentPart::Literal(encode_keeping_escapes(literal, ILLEGAL)));
        }
        if !rest.starts_with('{') {
            return Ok((segment, rest));
        }
        let Some((name, after)) = enclosed(rest, '{', '}') else {
            return Err(SpecError::new("the path has a `{` that is never closed"));
        };
        // RFC 6570's `{?a,b}` only lists query parameters.
        if !name.starts_with(['?', '&']) {
            segment.push(variable(name));
        }
        text = after;
    }
}

fn is_dot_segment(segment: &Segment) -> bool {
    let [SegmentPart::Literal(text)] = segment.as_slice() else { return false };
    let decoded = percent_decode_str(text).decode_utf8_lossy();
    decoded == "." || decoded == ".."
}

fn variable(text: &str) -> SegmentPart {
    SegmentPart::Variable(slashes::variable(text))
}

/// The names of what looks like a router's variable at the start of a segment of `key`, unless that is optional.
pub(super) fn router_variables<'a>(key: &'a str, is_declared: &dyn Fn(&str) -> bool) -> impl Iterator<Item = &'a str> {
    let slashes = key.match_indices('/').filter(|(at, _)| !key[..*at].ends_with('{'));
    slashes.filter_map(move |(at, _)| router_syntax::variable_at(&key[at + 1..], is_declared)).map(|(name, ..)| name)
}

/// A variable's name without the marks and patterns that frameworks leave in it.
pub(super) fn bare_name(variable: &str) -> &str {
    let name = variable.split([':', '=', '(', '<']).next().unwrap_or_default();
    name.trim_matches(['+', '*', '?', ' ', '{', '}']).trim_start_matches("...").trim_end_matches("...")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_splits_into_segments_and_a_query() {
        let template = PathTemplate::parse("/café/{id}.json/?beta=true&q={term}#other").unwrap();
        let literal = |text: &str| SegmentPart::Literal(text.into());
        assert_eq!(template.path, [vec![literal("caf%C3%A9")], vec![variable("id"), literal(".json")], vec![]]);
        assert_eq!(template.fixed_query, "beta=true");
        assert_eq!(template.query_variables, [QueryVariable { key: "q".into(), parameter: "term".into() }]);
    }

    #[test]
    fn a_spec_cannot_climb_out_of_the_base_path() {
        for key in ["/../admin", "/a/%2e%2E/b", "/a/{id"] {
            assert!(PathTemplate::parse(key).is_err(), "{key}");
        }
    }
}
