//! JSON that has been checked and is passed on byte for byte.

use bytes::Bytes;
use indexmap::IndexMap;
use serde_json::Value;

use super::{JsonError, Reader};

/// One well-formed JSON value in UTF-8, without whitespace around it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JsonText(Bytes);

impl JsonText {
    /// Checks `bytes` without building a value, so numbers keep every digit.
    pub fn check(bytes: &Bytes) -> Option<Self> {
        let trimmed = bytes.trim_ascii();
        simdutf8::basic::from_utf8(trimmed).ok()?;
        let mut parser = jiter::Jiter::new(trimmed);
        parser.next_skip().and_then(|()| parser.finish()).ok()?;
        Some(Self(bytes.slice_ref(trimmed)))
    }

    /// What this crate has put together from checked parts.
    pub fn written(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }

    pub fn as_str(&self) -> &str {
        simdutf8::basic::from_utf8(&self.0).unwrap_or("null")
    }

    pub fn bytes(&self) -> &Bytes {
        &self.0
    }

    /// An object's members. Of repeated keys, the last counts.
    pub fn members(&self) -> Option<IndexMap<String, Self>> {
        let mut members = IndexMap::new();
        let each =
            |reader: &mut Reader<'_>, key: &str| self.part(reader).map(|it| _ = members.insert(key.to_owned(), it));
        Reader::of_checked(self).and_then(|mut reader| reader.members(each)).ok().map(|()| members)
    }

    /// The members of the one object that `value` is, which are checked as they are found.
    pub fn members_in(value: &Bytes) -> Option<IndexMap<String, Self>> {
        Self(value.clone()).members()
    }

    /// An array's items.
    pub fn items(&self) -> Option<Vec<Self>> {
        let mut items = Vec::new();
        let each = |reader: &mut Reader<'_>| self.part(reader).map(|item| items.push(item));
        Reader::of_checked(self).and_then(|mut reader| reader.items(each)).ok().map(|()| items)
    }

    fn part(&self, reader: &mut Reader<'_>) -> Result<Self, JsonError> {
        Ok(Self(self.0.slice(reader.spanned(Reader::skip)?.1)))
    }

    pub fn is_object(&self) -> bool {
        self.0.starts_with(b"{")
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
