//! The changes to make to a text, and making them. Every scalar that is kept stays as it was written.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;
use serde_json::Value;

use crate::budget;
use crate::json::{Document, Kind, Node, push_string, push_value, size_of};

/// About what remembering one default takes, besides its text.
const BYTES_PER_DEFAULT: usize = 64;
const STEPS_PER_NODE: usize = 3;

pub(super) struct Changes<'a> {
    document: &'a Document,
    /// One bit for each node, since a value can change in only one way: null and `""` are left out, any other string
    /// loses its quotes, `[]` becomes `{}`, and the rest gains quotes.
    changed: FixedBitSet,
    /// By the address of the object, and the name of the field.
    defaults: BTreeMap<(usize, &'a str), &'a Value>,
    /// The new text is at most this long.
    size: usize,
    max_size: usize,
}

impl<'a> Changes<'a> {
    pub fn new(document: &'a Document, max_size: usize) -> Self {
        let changed = FixedBitSet::with_capacity(document.root().node_count());
        Self { document, changed, defaults: BTreeMap::new(), size: document.text().len(), max_size }
    }

    pub fn root(&self) -> Node<'a> {
        self.document.root()
    }

    /// If `value` is null or `""`, it must be the value of a member. Any other string must hold JSON, and an
    /// array must be empty.
    pub fn change(&mut self, value: Node<'_>) {
        let was_changed = self.changed.put(value.position_in(self.root()));
        if !was_changed && matches!(value.kind(), Kind::Number | Kind::Boolean) {
            self.size += r#""""#.len();
        }
    }

    pub fn add_default(&mut self, object: Node<'_>, name: &'a str, default: &'a Value) {
        if self.size <= self.max_size && self.defaults.insert((object.address(), name), default).is_none() {
            self.size += BYTES_PER_DEFAULT + name.len() + size_of(default);
        }
    }

    /// It is `None` if nothing changes, or if the text would grow too much.
    pub fn apply(self) -> Option<Document> {
        if self.size > self.max_size || (self.changed.is_clear() && self.defaults.is_empty()) {
            return None;
        }
        budget::spend(STEPS_PER_NODE * self.root().node_count()).ok()?;
        let mut out = Vec::with_capacity(self.size + 1);
        self.write(self.root(), &mut out);
        Some(Document::of_checked(out.into()))
    }

    fn is_changed(&self, node: Node<'_>) -> bool {
        self.changed.contains(node.position_in(self.root()))
    }

    fn write(&self, node: Node<'_>, out: &mut Vec<u8>) {
        match node.kind() {
            Kind::Object => self.write_object(node, out),
            Kind::Array if self.is_changed(node) => out.extend_from_slice(b"{}"),
            Kind::Array => {
                out.push(b'[');
                for item in node.items() {
                    self.write(item, out);
                    out.push(b',');
                }
                out.pop_if(|last| *last == b',');
                out.push(b']');
            }
            _ if !self.is_changed(node) => out.extend_from_slice(node.text()),
            Kind::String => out.extend_from_slice(node.as_str().unwrap_or_default().trim_ascii().as_bytes()),
            _ => {
                out.push(b'"');
                out.extend_from_slice(node.text());
                out.push(b'"');
            }
        }
    }

    fn write_object(&self, object: Node<'_>, out: &mut Vec<u8>) {
        out.push(b'{');
        for (key, value) in object.entries() {
            if self.is_changed(value) && (value.is_null() || value.is_str("")) {
                continue;
            }
            out.extend_from_slice(key.text());
            out.push(b':');
            self.write(value, out);
            out.push(b',');
        }
        for ((_, name), default) in self.defaults.range((object.address(), "")..(object.address() + 1, "")) {
            push_string(out, name);
            out.push(b':');
            push_value(out, default);
            out.push(b',');
        }
        out.pop_if(|last| *last == b',');
        out.push(b'}');
    }
}
