//! Checked JSON text with an index, through which it is read in place.
//!
//! A tree of [`Value`]s can take 150 times the size of its text. The index takes at most four times.

use std::sync::OnceLock;

use bytes::Bytes;
use serde_json::Value;

use super::index::Index;
use super::node::Node;
use super::reader::{JsonError, Reader};
use super::text::JsonText;

/// One JSON value. The index of one that was checked elsewhere is built when it is first read.
#[derive(Clone, Debug)]
pub struct Document {
    text: Bytes,
    index: OnceLock<Index>,
}

impl Document {
    /// Checks a caller's text, which is one value and nothing else.
    pub fn parse(input: &Bytes, max_depth: usize) -> Result<Self, JsonError> {
        let mut reader = Reader::new(input, max_depth)?;
        let document = Self::read(&mut reader, input)?;
        reader.finish()?;
        Ok(document)
    }

    /// Checks the next value of `reader`. `input` is the whole text that `reader` reads.
    pub fn read(reader: &mut Reader<'_>, input: &Bytes) -> Result<Self, JsonError> {
        let (tokens, span) = reader.spanned(Reader::tokenize)?;
        let text = input.slice(span);
        Ok(Self { index: Index::new(text.clone(), tokens).into(), text })
    }

    /// `text` must be one well-formed value, without whitespace around it.
    pub(crate) fn of_checked(text: Bytes) -> Self {
        Self { text, index: OnceLock::new() }
    }

    pub fn text(&self) -> &Bytes {
        &self.text
    }

    pub fn root(&self) -> Node<'_> {
        Node::root(self.index())
    }

    /// Whether a number has more digits than a [`Value`] holds.
    pub fn has_rounded_numbers(&self) -> bool {
        self.index().tokens.has_rounded_numbers
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            // Its depth was bounded when it was checked. One that has grown too long is read as null.
            let tokens = Reader::allowing_repeated_keys(&self.text, usize::MAX).and_then(|mut it| it.tokenize());
            Index::new(self.text.clone(), tokens.unwrap_or_default())
        })
    }
}

impl From<&Value> for Document {
    fn from(value: &Value) -> Self {
        Self::of_checked(value.to_string().into())
    }
}

impl From<&JsonText> for Document {
    fn from(json: &JsonText) -> Self {
        Self::of_checked(json.bytes().clone())
    }
}
