//! Splitting the key of a path item, once, into literals and variables.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str};

use crate::operation::{Part, Segment};
use crate::request::keeping_escapes;

/// What cannot stand in a URL. The rest is sent as the spec writes it.
const ILLEGAL: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

#[derive(Debug, Default, PartialEq)]
pub(super) struct Template {
    pub path: Vec<Segment>,
    /// Encoded pairs that are always sent.
    pub fixed_query: String,
    /// Pairs such as `q={term}`: the name on the wire, and the parameter's.
    pub query_variables: Vec<(String, String)>,
}

impl Template {
    pub fn parse(key: &str) -> Result<Self, String> {
        let mut template = Self::default();
        let mut segment = Segment::new();
        let mut rest = key.strip_prefix('/').unwrap_or(key);
        loop {
            let end = rest.find(['/', '{', '?', '#']).unwrap_or(rest.len());
            segment.extend((end > 0).then(|| Part::Literal(keeping_escapes(&rest[..end], ILLEGAL))));
            let (mark, after) = (rest[end..].chars().next(), rest.get(end + 1..).unwrap_or_default());
            rest = after;
            if mark == Some('{') {
                let (name, after) = after.split_once('}').ok_or("the path has a `{` that is never closed")?;
                // RFC 6570's `{?a,b}` only lists query parameters.
                segment.extend((!name.starts_with(['?', '&'])).then(|| variable(name)));
                rest = after;
                continue;
            }
            if matches!(&segment[..], [Part::Literal(text)] if matches!(&*percent_decode_str(text).decode_utf8_lossy(), "." | ".."))
            {
                return Err("the path has a `.` or `..` segment".into());
            }
            template.path.push(std::mem::take(&mut segment));
            match mark {
                Some('/') => continue,
                Some('?') => template.read_query(after.split('#').next().unwrap_or_default()),
                _ => {}
            }
            return Ok(template);
        }
    }

    fn read_query(&mut self, query: &str) {
        let mut fixed = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once("={").and_then(|(key, rest)| Some((key, rest.strip_suffix('}')?))) {
                Some((key, name)) => self.query_variables.push((key.to_owned(), name.to_owned())),
                None => fixed.push(keeping_escapes(pair, ILLEGAL)),
            }
        }
        self.fixed_query = fixed.join("&");
    }

    pub fn fixed_names(&self) -> impl Iterator<Item = String> {
        form_urlencoded::parse(self.fixed_query.as_bytes()).map(|(name, _)| name.into_owned())
    }

    pub fn variables(&mut self) -> impl Iterator<Item = (&mut String, &mut bool)> {
        self.path.iter_mut().flatten().filter_map(|part| match part {
            Part::Variable { name, keeps_slashes } => Some((name, keeps_slashes)),
            Part::Literal(_) => None,
        })
    }
}

/// `{+name}`, `{name+}` and `{name*}` are how several frameworks write a value that spans segments.
fn variable(name: &str) -> Part {
    Part::Variable { name: name.to_owned(), keeps_slashes: name.starts_with(['+', '*']) || name.ends_with(['+', '*']) }
}

/// A variable's name without the marks and patterns that frameworks leave in it.
pub(super) fn bare_name(variable: &str) -> &str {
    variable.split([':', '=']).next().unwrap_or_default().trim_matches(['+', '*', ' '])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_splits_into_segments_and_a_query() {
        let template = Template::parse("/café/{id}.json/?beta=true&q={term}#other").unwrap();
        let literal = |text: &str| Part::Literal(text.into());
        assert_eq!(template.path, [vec![literal("caf%C3%A9")], vec![variable("id"), literal(".json")], vec![]]);
        assert_eq!(template.fixed_query, "beta=true");
        assert_eq!(template.query_variables, [("q".to_owned(), "term".to_owned())]);
    }

    #[test]
    fn a_spec_cannot_climb_out_of_the_base_path() {
        for key in ["/../admin", "/a/%2e%2E/b", "/a/{id"] {
            assert!(Template::parse(key).is_err(), "{key}");
        }
    }
}
