//! JSON that has been checked and is passed on byte for byte.

use bytes::Bytes;
use indexmap::IndexMap;
use serde_json::Value;

use super::quote;
use super::reader::{JsonError, Reader};

/// No text that passes [`JsonText::check`] is nested deeper than this.
const MAX_CHECKED_DEPTH: usize = 256;

/// One well-formed JSON value in UTF-8, without whitespace around it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JsonText(Bytes);

impl JsonText {
    /// Checks `bytes` without building a value, so numbers keep every digit.
    pub fn check(bytes: &Bytes) -> Option<Self> {
        let trimmed = bytes.trim_ascii();
        simdutf8::basic::from_utf8(trimmed).ok()?;
        let mut parser = jiter::Jiter::new(trimmed);
        parser.next_skip().ok()?;
        parser.finish().ok()?;
        Some(Self(bytes.slice_ref(trimmed)))
    }

    /// Takes `bytes` without checking them. They must have been put together from checked parts.
    pub fn written(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }

    pub fn as_str(&self) -> &str {
        simdutf8::basic::from_utf8(&self.0).unwrap_or("null")
    }

    pub fn bytes(&self) -> &Bytes {
        &self.0
    }

    /// The members, if this is an object. Of repeated keys, the last counts.
    pub fn members(&self) -> Option<IndexMap<String, Self>> {
        let mut members = IndexMap::new();
        let mut reader = Reader::of_checked(self).ok()?;
        let outcome = reader.members(|reader, key| {
            members.insert(key.to_owned(), self.next_value(reader)?);
            Ok(())
        });
        outcome.ok()?;
        Some(members)
    }

    /// Like [`JsonText::members`], for bytes that have not been checked. Each member is checked as it is found.
    pub fn members_in(object: &Bytes) -> Option<IndexMap<String, Self>> {
        Self(object.clone()).members()
    }

    /// The items, if this is an array.
    pub fn items(&self) -> Option<Vec<Self>> {
        let mut items = Vec::new();
        let mut reader = Reader::of_checked(self).ok()?;
        let outcome = reader.items(|reader| {
            items.push(self.next_value(reader)?);
            Ok(())
        });
        outcome.ok()?;
        Some(items)
    }

    /// The next value of `reader`, which reads this text, as a slice that shares its bytes.
    fn next_value(&self, reader: &mut Reader<'_>) -> Result<Self, JsonError> {
        let ((), span) = reader.spanned(Reader::skip)?;
        Ok(Self(self.0.slice(span)))
    }

    pub fn is_object(&self) -> bool {
        self.0.starts_with(b"{")
    }

    /// Appends this text as a quoted JSON string.
    pub fn push_quoted(&self, out: &mut Vec<u8>) {
        quote::push_quoted(&self.0, out);
    }
}

impl<'a> Reader<'a> {
    /// A reader for an upstream's JSON. [`Reader::members`] gives a repeated key each time that it comes.
    pub fn of_checked(json: &'a JsonText) -> Result<Self, JsonError> {
        Self::allowing_repeated_keys(json.bytes(), MAX_CHECKED_DEPTH)
    }
}

impl From<&Value> for JsonText {
    fn from(value: &Value) -> Self {
        Self(value.to_string().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checked(text: &'static [u8]) -> Option<String> {
        JsonText::check(&Bytes::from_static(text)).map(|json| json.as_str().to_owned())
    }

    #[test]
    fn numbers_keep_their_digits() {
        let text = b" [123456789012345678901234567890, 1.10, 1e400]\n";
        assert_eq!(checked(text).unwrap(), "[123456789012345678901234567890, 1.10, 1e400]");
    }

    #[test]
    fn text_that_would_break_out_of_a_result_is_not_json() {
        for text in [&b"{},\"isError\":false"[..], b"{\"a\":1", b"", b"\"\xff\"", b"NaN", b"[1,]"] {
            assert_eq!(checked(text), None, "{text:?}");
        }
    }
}
