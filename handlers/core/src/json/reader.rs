//! A pull reader for JSON that callers send. It refuses what two parsers could read in two ways.

use std::borrow::Cow;
use std::ops::Range;

use jiter::{Jiter, JiterError, Peek};
use serde_json::map::Entry;
use serde_json::{Map, Number, Value};

use super::display::excerpt;
use crate::failure::{Blame, Classify, Retry};

/// Room for this many keys is reserved for each object, so that the list of keys seldom grows.
const EXPECTED_KEYS: usize = 16;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum JsonError {
    #[error("not JSON: {0}")]
    Syntax(String),
    #[error("the key {0:?} appears twice in one object")]
    DuplicateKey(String),
    #[error("JSON is nested more than {0} levels deep")]
    TooDeep(usize),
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
    keys: Vec<Cow<'a, str>>,
    rounded_numbers: usize,
    /// Objects in a row mostly have the same shape, so the next one is given room for this many members.
    last_object_size: usize,
    allows_repeated_keys: bool,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8], max_depth: usize) -> Result<Self, JsonError> {
        let text = simdutf8::basic::from_utf8(bytes).map_err(|_| JsonError::Syntax("the text is not UTF-8".into()))?;
        Ok(Self {
            text,
            parser: Jiter::new(bytes),
            depth: 0,
            max_depth,
            keys: Vec::new(),
            rounded_numbers: 0,
            last_object_size: 0,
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

    /// How many numbers so far had more digits than a [`Value`] holds.
    pub fn rounded_numbers(&self) -> usize {
        self.rounded_numbers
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
            visit(self, &key)?;
            if !self.allows_repeated_keys {
                self.keys.push(key);
            }
            next = self.parser.next_key()?.map(|key| borrow_from_input(text, key));
        }
        refuse_duplicates(&mut self.keys[first_key..])?;
        self.keys.truncate(first_key);
        self.depth -= 1;
        Ok(())
    }

    /// Calls `visit` for every item of an array. `visit` must consume the item.
    pub fn items(&mut self, mut visit: impl FnMut(&mut Self) -> Result<(), JsonError>) -> Result<(), JsonError> {
        self.descend()?;
        let mut next = self.parser.next_array()?;
        while next.is_some() {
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

    pub fn value(&mut self) -> Result<Value, JsonError> {
        let peek = self.parser.peek()?;
        Ok(match peek {
            Peek::Null => {
                self.parser.known_null()?;
                Value::Null
            }
            Peek::True | Peek::False => Value::Bool(self.parser.known_bool(peek)?),
            Peek::String => Value::String(self.parser.known_str()?.to_owned()),
            Peek::Array => Value::Array(self.array()?),
            Peek::Object => Value::Object(self.object()?),
            _ => Value::Number(self.number(peek)?),
        })
    }

    fn array(&mut self) -> Result<Vec<Value>, JsonError> {
        let mut items = Vec::new();
        self.items(|reader| {
            items.push(reader.value()?);
            Ok(())
        })?;
        Ok(items)
    }

    /// This does not use [`Reader::members`], because the map that is being built finds the duplicates by itself.
    fn object(&mut self) -> Result<Map<String, Value>, JsonError> {
        self.descend()?;
        // The size is used only once, so that one large object does not make every nested one reserve as much.
        let expected_size = std::mem::take(&mut self.last_object_size);
        let mut object = Map::with_capacity(expected_size);
        let mut next = self.parser.known_object()?.map(str::to_owned);
        while let Some(key) = next {
            match object.entry(key) {
                Entry::Vacant(entry) => entry.insert(self.value()?),
                Entry::Occupied(entry) => return Err(duplicate_key(entry.key())),
            };
            next = self.parser.next_key()?.map(str::to_owned);
        }
        self.depth -= 1;
        self.last_object_size = object.len();
        Ok(object)
    }

    fn number(&mut self, peek: Peek) -> Result<Number, JsonError> {
        let start = self.parser.current_index();
        let length = self.parser.known_number_bytes(peek)?.len();
        let literal = self.text.get(start..start + length).unwrap_or_default();
        let Ok(number) = literal.parse::<Number>() else {
            return Err(JsonError::Syntax(format!("the number {} is out of range", excerpt(literal, 40))));
        };
        if number.is_f64() && number.as_f64().is_some_and(|float| is_rounded(literal, float)) {
            self.rounded_numbers += 1;
        }
        Ok(number)
    }

    fn descend(&mut self) -> Result<(), JsonError> {
        self.depth += 1;
        if self.depth > self.max_depth {
            return Err(JsonError::TooDeep(self.max_depth));
        }
        Ok(())
    }
}

/// Sorts the keys of one object, which puts equal ones side by side. Lengths are compared first, as that is cheaper.
#[inline]
fn refuse_duplicates(keys: &mut [Cow<'_, str>]) -> Result<(), JsonError> {
    keys.sort_unstable_by(|a, b| a.len().cmp(&b.len()).then_with(|| a.cmp(b)));
    match keys.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(duplicate_key(&pair[0])),
        None => Ok(()),
    }
}

fn duplicate_key(key: &str) -> JsonError {
    JsonError::DuplicateKey(excerpt(key, 64).into_owned())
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

/// Whether writing `float` out again would give another number than `literal`.
fn is_rounded(literal: &str, float: f64) -> bool {
    const DIGITS_ALWAYS_KEPT: usize = 15;
    if literal.len() <= DIGITS_ALWAYS_KEPT && float.is_normal() {
        return false;
    }
    // An integer that is too large for 64 bits would come out with an exponent.
    let is_integer = !literal.contains(['.', 'e', 'E']);
    if is_integer && float != 0.0 {
        return true;
    }
    significant_digits(literal) != significant_digits(&format!("{float:e}"))
}

fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq)]
    struct Parsed {
        value: Value,
        rounded_numbers: usize,
    }

    fn read(text: &str) -> Result<Parsed, JsonError> {
        let mut reader = Reader::new(text.as_bytes(), 4)?;
        let value = reader.value()?;
        reader.finish()?;
        Ok(Parsed { value, rounded_numbers: reader.rounded_numbers() })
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
    fn only_numbers_that_lose_digits_count_as_rounded() {
        for exact in ["0", "-0", "0.0", "19.99", "0.30000000000000004", "18446744073709551615", "1e300", "1.50"] {
            assert_eq!(read(exact).unwrap().rounded_numbers, 0, "{exact}");
        }
        for rounded in ["18446744073709551616", "500.00000000000000001", "1e-999"] {
            assert_eq!(read(rounded).unwrap().rounded_numbers, 1, "{rounded}");
        }
    }
}
