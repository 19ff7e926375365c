//! Copying a document's text with changes. All the rest stays as it was written.

use std::ops::Range;

use super::document::Document;
use super::node::Node;
use super::write::push_string;

/// With this much room beyond the old text, most changes take one allocation.
const TYPICAL_GROWTH: usize = 128;

/// Changes must be made in the order of the text, and each `json` must be one well-formed value.
pub struct Rewriter<'a> {
    text: &'a [u8],
    /// How much of `text` has been dealt with.
    done: usize,
    out: Vec<u8>,
}

impl<'a> Rewriter<'a> {
    pub fn new(document: &'a Document) -> Self {
        Self { text: document.text(), done: 0, out: Vec::new() }
    }

    pub fn replace(&mut self, node: Node<'a>, json: &[u8]) {
        self.leave_out(node.span());
        self.out.extend_from_slice(json);
    }

    /// Adds a last member to `object`, which must have none of that name.
    pub fn add_member(&mut self, object: Node<'a>, name: &str, json: &[u8]) {
        let closing_brace = object.span().end.saturating_sub(1);
        self.leave_out(closing_brace..closing_brace);
        if object.entries().next().is_some() {
            self.out.push(b',');
        }
        push_string(&mut self.out, name);
        self.out.push(b':');
        self.out.extend_from_slice(json);
    }

    /// How many bytes longer the changes so far have made the text.
    pub fn growth(&self) -> usize {
        self.out.len().saturating_sub(self.done)
    }

    /// It is `None` if nothing was changed.
    pub fn finish(mut self) -> Option<Document> {
        if self.out.is_empty() {
            return None;
        }
        self.leave_out(self.text.len()..self.text.len());
        Some(Document::of_checked(self.out.into()))
    }

    /// Copies the text up to `span`, and passes over that.
    fn leave_out(&mut self, span: Range<usize>) {
        if self.out.is_empty() {
            self.out.reserve(self.text.len() - span.len() + TYPICAL_GROWTH);
        }
        self.out.extend_from_slice(self.text.get(self.done..span.start).unwrap_or_default());
        self.done = span.end;
    }
}
