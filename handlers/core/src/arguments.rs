//! The arguments of one call.

use std::sync::OnceLock;

use bytes::Bytes;
use serde_json::{Map, Value};

use crate::failure::{Blame, Classify, Retry};
use crate::json::{Document, JsonError, Kind, Node, Reader};

/// No tree is built of more values and keys than this.
pub const MAX_TREE_NODES: usize = 250_000;

/// A JSON object, kept as the text that the caller wrote and read in place.
///
/// So its memory follows its size whatever its shape, it is sent on without being serialized again, and it keeps
/// numbers that a [`Value`] would round.
#[derive(Clone, Debug)]
pub struct Arguments {
    document: Document,
    tree: OnceLock<Box<Value>>,
}

/// An argument would have to be written anew from its value, in which a number has been rounded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{argument}` holds a number with more digits than can be passed on exactly here; shorten it")]
pub struct TooManyDigits {
    pub argument: String,
}

impl Classify for TooManyDigits {
    fn blame(&self) -> Blame {
        Blame::Caller
    }

    fn retry(&self) -> Retry {
        Retry::Useless
    }
}

/// A tree is needed of arguments that have more than [`MAX_TREE_NODES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("more than {MAX_TREE_NODES} values and keys, which is too many here; send fewer in one call")]
pub struct TooManyNodes;

impl TooManyNodes {
    pub fn check(node_count: usize) -> Result<(), Self> {
        if node_count > MAX_TREE_NODES { Err(Self) } else { Ok(()) }
    }
}

impl Classify for TooManyNodes {
    fn blame(&self) -> Blame {
        Blame::Caller
    }

    fn retry(&self) -> Retry {
        Retry::Useless
    }
}

impl Default for Arguments {
    fn default() -> Self {
        Self::new(Document::of_checked(Bytes::from_static(b"{}")))
    }
}

impl From<Map<String, Value>> for Arguments {
    fn from(values: Map<String, Value>) -> Self {
        Self::new(Document::from(&Value::Object(values)))
    }
}

impl Arguments {
    /// `document` must be an object.
    pub fn new(document: Document) -> Self {
        Self { document, tree: OnceLock::new() }
    }

    /// Reads a text that is one JSON object and nothing else.
    pub fn parse(input: &Bytes, max_depth: usize) -> Result<Self, JsonError> {
        let document = Document::parse(input, max_depth)?;
        if !document.text().starts_with(b"{") {
            return Err(JsonError::Syntax("expected an object".into()));
        }
        Ok(Self::new(document))
    }

    /// Reads the next value of `reader`, which must be an object. `input` is the whole text that `reader` reads.
    pub fn read(reader: &mut Reader<'_>, input: &Bytes) -> Result<Self, JsonError> {
        Ok(Self::new(Document::read(reader, input)?))
    }

    pub fn document(&self) -> &Document {
        &self.document
    }

    /// The length of their text.
    pub fn size(&self) -> usize {
        self.document.text().len()
    }

    /// All arguments, to be read in place.
    pub fn root(&self) -> Node<'_> {
        self.document.root()
    }

    /// One argument, to be read in place.
    pub fn node(&self, name: &str) -> Option<Node<'_>> {
        self.root().get(name)
    }

    /// All arguments as a tree, which is built on first use. See [`Handler::reading`](crate::Handler::reading).
    pub fn as_value(&self) -> &Value {
        self.tree.get_or_init(|| Box::new(self.root().to_value()))
    }

    /// One member of [`Arguments::as_value`].
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.as_value().get(name)
    }

    /// One argument as the JSON text that the caller wrote.
    pub fn text(&self, name: &str) -> Option<Bytes> {
        Some(self.node(name)?.shared_text())
    }

    /// The arguments that the object `name` holds.
    pub fn nested(&self, name: &str) -> Option<Self> {
        let object = self.node(name).filter(|node| node.kind() == Kind::Object)?;
        Some(Self::new(Document::of_checked(object.shared_text())))
    }

    /// Appends all arguments as one JSON object, with every digit that the caller wrote.
    pub fn write(&self, out: &mut Vec<u8>) {
        self.write_those(out, |_, _| true);
    }

    /// Whether a number has more digits than a [`Value`] holds.
    pub fn has_rounded_numbers(&self) -> bool {
        self.document.has_rounded_numbers()
    }

    /// Keeps only the arguments whose key and value `keeps` accepts.
    pub fn retain(&mut self, keeps: impl Fn(Node<'_>, Node<'_>) -> bool) {
        if self.root().entries().all(|(key, value)| keeps(key, value)) {
            return;
        }
        let mut text = Vec::new();
        self.write_those(&mut text, keeps);
        *self = Self::new(Document::of_checked(text.into()));
    }

    fn write_those(&self, out: &mut Vec<u8>, keeps: impl Fn(Node<'_>, Node<'_>) -> bool) {
        // What follows the arguments in a message is short, and must not make a large buffer double.
        out.reserve(self.size() + self.size() / 16);
        out.push(b'{');
        for (key, value) in self.root().entries().filter(|(key, value)| keeps(*key, *value)) {
            for piece in [key.text(), b":", value.text(), b","] {
                out.extend_from_slice(piece);
            }
        }
        out.pop_if(|last| *last == b',');
        out.push(b'}');
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::Rewriter;

    #[test]
    fn long_numbers_are_written_as_they_came_also_beside_a_change() {
        let text = r#"{"a":123456789012345678901234567890,"b":"x","body":{"n":0.1234567890123456789012 }}"#;
        let arguments = Arguments::parse(&text.into(), 8).unwrap();
        let mut rewriter = Rewriter::new(arguments.document());
        rewriter.replace(arguments.node("b").unwrap(), b"\"y\"");
        rewriter.add_member(arguments.node("body").unwrap(), "t", b"1");
        let mut out = Vec::new();
        Arguments::new(rewriter.finish().unwrap()).write(&mut out);
        assert_eq!(String::from_utf8(out).unwrap(), text.replace('x', "y").replace(" }", r#" ,"t":1}"#));
    }
}
