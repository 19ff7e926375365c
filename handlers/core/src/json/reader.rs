//! A pull reader for JSON that callers send. It refuses what two parsers could read in two ways.

use std::borrow::Cow;
use std::ops::Range;

use jiter::{Jiter, JiterError, Peek};
use serde_json::{Map, Number, Value};

use super::JsonText;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

/// Every method consumes exactly one value, except [`Reader::kind`].
pub struct Reader<'a> {
    text: &'a str,
    parser: Jiter<'a>,
    depth: usize,
    max_depth: usize,
    /// The keys of the objects that are open.
    keys: Vec<Cow<'a, str>>,
    rounded_numbers: usize,
    /// Objects in a row mostly have one shape, so this is how much room the next is given.
    last_object_size: usize,
    allows_repeats: bool,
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
            allows_repeats: false,
        })
    }

    /// For an upstream's JSON: [`Reader::members`] gives a repeated key each time that it comes.
    pub fn of_checked(json: &'a JsonText) -> Result<Self, JsonError> {
        /// As deep as JSON that has been checked can be.
        const MAX_DEPTH: usize = 256;
        Ok(Self { allows_repeats: true, ..Self::new(json.bytes(), MAX_DEPTH)? })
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

    /// The next value if it is a string. Any other is skipped.
    pub fn string(&mut self) -> Result<Option<Cow<'a, str>>, JsonError> {
        if self.kind()? != Kind::String {
            return self.skip().map(|()| None);
        }
        Ok(Some(reborrow(self.text, self.parser.known_str()?)))
    }

    /// Calls `each` for every member of an object; `each` must consume the member's value.
    pub fn members(&mut self, mut each: impl FnMut(&mut Self, &str) -> Result<(), JsonError>) -> Result<(), JsonError> {
        self.descend()?;
        let (text, first) = (self.text, self.keys.len());
        self.keys.reserve(16);
        let mut next = self.parser.next_object()?.map(|key| reborrow(text, key));
        while let Some(key) = next {
            each(self, &key)?;
            if !self.allows_repeats {
                self.keys.push(key);
            }
            next = self.parser.next_key()?.map(|key| reborrow(text, key));
        }
        let keys = &mut self.keys[first..];
        keys.sort_unstable_by(|a, b| a.len().cmp(&b.len()).then_with(|| a.cmp(b)));
        if let Some(pair) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(duplicate(&pair[0]));
        }
        self.keys.truncate(first);
        self.depth -= 1;
        Ok(())
    }

    /// Calls `each` for every item of an array; `each` must consume the item.
    pub fn items(&mut self, mut each: impl FnMut(&mut Self) -> Result<(), JsonError>) -> Result<(), JsonError> {
        self.descend()?;
        let mut next = self.parser.next_array()?;
        while next.is_some() {
            each(self)?;
            next = self.parser.array_step()?;
        }
        self.depth -= 1;
        Ok(())
    }

    pub fn skip(&mut self) -> Result<(), JsonError> {
        match self.parser.peek()? {
            any if self.allows_repeats => Ok(self.parser.known_skip(any)?),
            Peek::Object => self.members(|reader, _| reader.skip()),
            Peek::Array => self.items(Self::skip),
            scalar => Ok(self.parser.known_skip(scalar)?),
        }
    }

    pub fn value(&mut self) -> Result<Value, JsonError> {
        Ok(match self.parser.peek()? {
            Peek::Null => self.parser.known_null().map(|()| Value::Null)?,
            peek @ (Peek::True | Peek::False) => Value::Bool(self.parser.known_bool(peek)?),
            Peek::String => Value::String(self.parser.known_str()?.to_owned()),
            Peek::Array => {
                let mut items = Vec::new();
                self.items(|reader| reader.value().map(|item| items.push(item)))?;
                Value::Array(items)
            }
            Peek::Object => Value::Object(self.object()?),
            peek => Value::Number(self.number(peek)?),
        })
    }

    /// Like [`Reader::members`], but the map that is being built finds the duplicates.
    fn object(&mut self) -> Result<Map<String, Value>, JsonError> {
        self.descend()?;
        let mut object = Map::with_capacity(std::mem::take(&mut self.last_object_size));
        let mut next = self.parser.known_object()?.map(str::to_owned);
        while let Some(key) = next {
            match object.entry(key) {
                serde_json::map::Entry::Vacant(slot) => slot.insert(self.value()?),
                serde_json::map::Entry::Occupied(taken) => return Err(duplicate(taken.key())),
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
        let number: Number = literal
            .parse()
            .map_err(|_| JsonError::Syntax(format!("the number {} is out of range", super::excerpt(literal, 40))))?;
        if number.is_f64() && number.as_f64().is_some_and(|float| is_rounded(literal, float)) {
            self.rounded_numbers += 1;
        }
        Ok(number)
    }

    fn descend(&mut self) -> Result<(), JsonError> {
        self.depth += 1;
        if self.depth > self.max_depth { Err(JsonError::TooDeep(self.max_depth)) } else { Ok(()) }
    }
}

fn duplicate(key: &str) -> JsonError {
    JsonError::DuplicateKey(super::excerpt(key, 64).into_owned())
}

/// The parser lends strings only until its next step. Those without escapes lie in `text`, and can be borrowed there.
fn reborrow<'a>(text: &'a str, part: &str) -> Cow<'a, str> {
    let start = part.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
    text.get(start..start.saturating_add(part.len())).map_or_else(|| Cow::Owned(part.to_owned()), Cow::Borrowed)
}

/// Whether writing `float` out again would give another number than `literal`.
fn is_rounded(literal: &str, float: f64) -> bool {
    const DIGITS_ALWAYS_KEPT: usize = 15;
    let is_integer = !literal.contains(['.', 'e', 'E']);
    if literal.len() <= DIGITS_ALWAYS_KEPT && float.is_normal() {
        return false;
    }
    let digits = |text: &str| {
        let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
    };
    // An integer too large for 64 bits would come out with an exponent.
    (is_integer && float != 0.0) || digits(literal) != digits(&format!("{float:e}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<(Value, usize), JsonError> {
        let mut reader = Reader::new(text.as_bytes(), 4)?;
        let value = reader.value()?;
        reader.finish().map(|()| (value, reader.rounded_numbers()))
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
            assert_eq!(read(exact).unwrap().1, 0, "{exact}");
        }
        for rounded in ["18446744073709551616", "500.00000000000000001", "1e-999"] {
            assert_eq!(read(rounded).unwrap().1, 1, "{rounded}");
        }
    }
}
