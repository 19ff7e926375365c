//! The `fields` of a rule.

use foldhash::HashSet;
use regex_automata::Input;
use regex_automata::meta::Regex;
use regex_automata::nfa::thompson::WhichCaptures;

use super::tokens::{Span, run_end, value_after_key, value_end};

const MAX_NAMES: usize = 256;
const MAX_NAME_BYTES: usize = 128;
const TABLE_BYTES: usize = 256 << 10;
/// How far the path of an argument is followed beyond a name.
const MAX_PATH_BYTES: usize = 256;

pub struct Fields {
    /// In lower case.
    names: HashSet<String>,
    /// Finds the names in any case, and of two at one place the longer.
    finder: Regex,
}

impl Fields {
    pub fn new(names: &[String]) -> Result<Self, String> {
        if names.len() > MAX_NAMES || names.iter().any(|name| !(1..=MAX_NAME_BYTES).contains(&name.len())) {
            return Err(format!("give at most {MAX_NAMES} names, each of 1 to {MAX_NAME_BYTES} bytes"));
        }
        let mut alternatives: Vec<String> = names.iter().map(|name| regex_syntax::escape(name)).collect();
        alternatives.sort_by_key(|name| std::cmp::Reverse(name.len()));
        let config = Regex::config().which_captures(WhichCaptures::Implicit).hybrid_cache_capacity(TABLE_BYTES);
        let finder = Regex::builder().configure(config).build(&format!("(?i){}", alternatives.join("|")));
        let names = names.iter().map(|name| name.to_lowercase()).collect();
        Ok(Self { names, finder: finder.map_err(|error| error.to_string())? })
    }

    pub(super) fn has(&self, key: &str) -> bool {
        // In lower case, a character can take a third of the bytes.
        key.len() <= 3 * MAX_NAME_BYTES && self.names.contains(&key.to_lowercase())
    }

    pub(super) fn find_name(&self, text: &[u8]) -> Option<Span> {
        Some(self.finder.search(&Input::new(text))?.range())
    }

    /// The value in running text that is labelled by the name at `start`: as `"ssn": 1` in JSON that is quoted or cut
    /// short, as `?ssn=1` in a URL, or as `` `body.ssn`: 1 `` in the gateway's word on an argument.
    pub(super) fn labelled_value(&self, text: &[u8], start: usize) -> Option<Span> {
        let before = text[..start].last();
        if !matches!(before, None | Some(b'"' | b'?' | b'&' | b'`' | b'.')) {
            return None;
        }
        let end = start + self.find_name(&text[start..])?.end;
        let json_value = |start| start..value_end(text, start);
        let value = match (before, text.get(end)?) {
            (Some(b'"'), b'"') => json_value(value_after_key(text, end + 1)?),
            (None | Some(b'?' | b'&'), b'=') => end + 1..run_end(text, end + 1, |byte| !b"&#\"<> \r\n".contains(&byte)),
            (Some(b'`' | b'.'), b'`' | b'.' | b'[') => {
                let path_end = end + text[end..].iter().take(MAX_PATH_BYTES).position(|byte| *byte == b'`')?;
                let value = value_after_key(text, path_end + 1)?;
                matches!(text.get(value)?, b'"' | b'-' | b'0'..=b'9').then(|| json_value(value))?
            }
            _ => return None,
        };
        (!value.is_empty()).then_some(value)
    }
}
