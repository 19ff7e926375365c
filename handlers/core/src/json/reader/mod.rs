//! A pull reader for JSON that callers send. It refuses what two parsers could read in two ways.

mod tokenize;

use std::borrow::Cow;
use std::ops::Range;

use jiter::{Jiter, JiterError, Peek};

use super::display::excerpt;
use crate::failure::{Blame, Classify, Retry};

/// Room for this many keys is reserved for each object, so that the list of keys seldom grows.
const EXPECTED_KEYS: usize = 16;
/// Positions in a text are kept in 31 bits, and the gateway may add to a text that it has read.
const MAX_TEXT_BYTES: usize = 1 << 30;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum JsonError {
    #[error("not JSON: {0}")]
    Syntax(String),
    #[error("the key {0:?} appears twice in one object")]
    DuplicateKey(String),
    #[error("JSON is nested more than {0} levels deep")]
    TooDeep(usize),
    #[error("JSON is longer than 1 GiB")]
    TooLong,
}

impl From<JiterError> for JsonError {
    fn from(error: JiterError) -> Self {
        Self::Syntax(error.to_string())
    }
}

impl Classify for JsonError {
    fn blame(&self) -> Blame {
        Blame::Caller
    }

    fn retry(&self) -> Retry {
        Retry::Useless
    }
}

/// The type of a JSON value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

/// Each method that reads consumes exactly one value, except [`Reader::kind`], which only looks ahead.
pub struct Reader<'a> {
    text: &'a str,
    parser: Jiter<'a>,
    depth: usize,
    max_depth: usize,
    /// The keys so far of all objects that are open, outermost first, for finding duplicates.
    keys: Vec<KeySpan>,
    /// Those of `keys` that were written with escapes, decoded.
    decoded_keys: String,
    node_count: usize,
    allows_repeated_keys: bool,
}

/// Where a key stands in the text. Positions past the text's end go on in the decoded keys.
#[derive(Clone, Copy)]
struct KeySpan {
    start: u32,
    length: u32,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8], max_depth: usize) -> Result<Self, JsonError> {
        if bytes.len() > MAX_TEXT_BYTES {
            return Err(JsonError::TooLong);
        }
        let text = simdutf8::basic::from_utf8(bytes).map_err(|_| JsonError::Syntax("the text is not UTF-8".into()))?;
        Ok(Self {
            text,
            parser: Jiter::new(bytes),
            depth: 0,
            max_depth,
            keys: Vec::new(),
            decoded_keys: String::new(),
            node_count: 0,
            allows_repeated_keys: false,
        })
    }

    /// A reader that accepts repeated keys. [`Reader::members`] gives such a key each time that it comes.
    pub(super) fn allowing_repeated_keys(bytes: &'a [u8], max_depth: usize) -> Result<Self, JsonError> {
        Ok(Self { allows_repeated_keys: true, ..Self::new(bytes, max_depth)? })
    }

    /// Checks that nothing follows the value that was read.
    pub fn finish(&mut self) -> Result<(), JsonError> {
        Ok(self.parser.finish()?)
    }

    pub fn kind(&mut self) -> Result<Kind, JsonError> {
        Ok(match self.parser.peek()? {
            Peek::Null => Kind::Null,
            Peek::True | Peek::False => Kind::Boolean,
            Peek::String => Kind::String,
            Peek::Array => Kind::Array,
            Peek::Object => Kind::Object,
            _ => Kind::Number,
        })
    }

    /// How many keys and values have been read so far inside arrays and objects.
    pub fn node_count(&self) -> usize {
        self.node_count
    }

    /// Runs `read`, and tells where the value that it consumed stands in the input.
    pub fn spanned<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, JsonError>,
    ) -> Result<(T, Range<usize>), JsonError> {
        self.parser.peek()?;
        let start = self.parser.current_index();
        let value = read(self)?;
        Ok((value, start..self.parser.current_index()))
    }

    /// Checks the next value and returns its text.
    pub fn raw(&mut self) -> Result<&'a str, JsonError> {
        let ((), span) = self.spanned(Self::skip)?;
        Ok(self.text.get(span).unwrap_or_default())
    }

    /// The next value if it is a string. A value of any other kind is skipped.
    pub fn string(&mut self) -> Result<Option<Cow<'a, str>>, JsonError> {
        if self.kind()? != Kind::String {
            self.skip()?;
            return Ok(None);
        }
        Ok(Some(borrow_from_input(self.text, self.parser.known_str()?)))
    }

    /// Calls `visit` with the key of every member of an object. `visit` must consume the member's value.
    pub fn members(
        &mut self,
        mut visit: impl FnMut(&mut Self, &str) -> Result<(), JsonError>,
    ) -> Result<(), JsonError> {
        self.descend()?;
        let text = self.text;
        let first_key = self.keys.len();
        self.keys.reserve(EXPECTED_KEYS);
        let mut next = self.parser.next_object()?.map(|key| borrow_from_input(text, key));
        while let Some(key) = next {
            self.node_count += 2;
            visit(self, &key)?;
            if !self.allows_repeated_keys {
                self.remember(&key);
            }
            next = self.parser.next_key()?.map(|key| borrow_from_input(text, key));
        }
        self.refuse_duplicates(first_key)?;
        self.keys.truncate(first_key);
        self.depth -= 1;
        Ok(())
    }

    /// Calls `visit` for every item of an array. `visit` must consume the item.
    pub fn items(&mut self, mut visit: impl FnMut(&mut Self) -> Result<(), JsonError>) -> Result<(), JsonError> {
        self.descend()?;
        let mut next = self.parser.next_array()?;
        while next.is_some() {
            self.node_count += 1;
            visit(self)?;
            next = self.parser.array_step()?;
        }
        self.depth -= 1;
        Ok(())
    }

    /// Checks the next value without building it.
    pub fn skip(&mut self) -> Result<(), JsonError> {
        let peek = self.parser.peek()?;
        // The parser's own skipping does not look for repeated keys.
        match peek {
            Peek::Object if !self.allows_repeated_keys => self.members(|reader, _| reader.skip()),
            Peek::Array if !self.allows_repeated_keys => self.items(Self::skip),
            _ => Ok(self.parser.known_skip(peek)?),
        }
    }

    #[inline]
    fn remember(&mut self, key: &str) {
        let mut start = key.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr());
        if start >= self.text.len() {
            start = self.text.len() + self.decoded_keys.len();
            self.decoded_keys.push_str(key);
        }
        self.keys.push(KeySpan { start: start as u32, length: key.len() as u32 });
    }

    /// Sorts the keys of one object, which puts equal ones side by side. Lengths are compared first, as that is cheaper.
    #[inline]
    fn refuse_duplicates(&mut self, first_key: usize) -> Result<(), JsonError> {
        let (text, decoded) = (self.text.as_bytes(), self.decoded_keys.as_bytes());
        let bytes_of = |key: &KeySpan| {
            let start = key.start as usize;
            let rest = if start < text.len() { &text[start..] } else { &decoded[start - text.len()..] };
            &rest[..key.length as usize]
        };
        let compare = |a: &KeySpan, b: &KeySpan| a.length.cmp(&b.length).then_with(|| bytes_of(a).cmp(bytes_of(b)));
        let keys = &mut self.keys[first_key..];
        keys.sort_unstable_by(compare);
        let Some(pair) = keys.windows(2).find(|pair| compare(&pair[0], &pair[1]).is_eq()) else { return Ok(()) };
        Err(JsonError::DuplicateKey(excerpt(&String::from_utf8_lossy(bytes_of(&pair[0])), 64).into_owned()))
    }

    fn descend(&mut self) -> Result<(), JsonError> {
        self.depth += 1;
        if self.depth > self.max_depth {
            return Err(JsonError::TooDeep(self.max_depth));
        }
        Ok(())
    }
}

/// Keeps a string that the parser lends only until its next step.
///
/// A string without escapes is a slice of `input`, and is borrowed from there. Any other is in the parser's own buffer,
/// so its offset falls outside `input` and it is copied.
fn borrow_from_input<'a>(input: &'a str, string: &str) -> Cow<'a, str> {
    let start = string.as_ptr().addr().wrapping_sub(input.as_ptr().addr());
    match input.get(start..start.saturating_add(string.len())) {
        Some(borrowed) => Cow::Borrowed(borrowed),
        None => Cow::Owned(string.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<(), JsonError> {
        let mut reader = Reader::new(text.as_bytes(), 4)?;
        reader.tokenize()?;
        reader.finish()
    }

    #[test]
    fn a_repeated_key_is_refused_whether_read_or_skipped_and_however_spelt() {
        let text = r#"{"x": [{"a": 1, "b": 2, "\u0061": 3}]}"#;
        assert_eq!(read(text), Err(JsonError::DuplicateKey("a".into())));
        assert_eq!(Reader::new(text.as_bytes(), 4).unwrap().skip(), Err(JsonError::DuplicateKey("a".into())));
        assert!(Reader::new(br#"{"a": {"a": 1}, "b": {"a": 2}}"#, 4).unwrap().skip().is_ok());
    }

    #[test]
    fn nesting_stops_at_the_limit() {
        assert!(read("[[[[]]]]").is_ok());
        assert_eq!(read("[[[[{}]]]]"), Err(JsonError::TooDeep(4)));
    }

    #[test]
    fn what_could_not_be_read_later_is_refused() {
        for text in ["[1e400]", r#"["\ud800"]"#, "[NaN]", "[-Infinity]"] {
            assert!(matches!(read(text), Err(JsonError::Syntax(_))), "{text}");
        }
    }
}
