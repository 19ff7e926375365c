//! One value of a [`Document`](super::Document). The wrong shape counts as empty.

use std::borrow::Cow;
use std::ops::Range;

use bytes::Bytes;
use serde_json::{Map, Number, Value};

use super::index::{Index, Token};
use super::number;
use super::reader::Kind;
use super::write::{push_string, push_value};

/// An escape such as `\u0061` takes this many bytes for one.
const MAX_ESCAPE_BYTES: usize = 6;

/// A value, or the key of a member, which is read like a string.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    /// Of the whole document.
    index: &'a Index,
    /// Its own token, and then those of all that it holds.
    tokens: &'a [Token],
}

/// One step from a container to a value in it.
pub enum PathStep<'a> {
    Key(Cow<'a, str>),
    Index(usize),
}

impl<'a> Node<'a> {
    pub(super) fn root(index: &'a Index) -> Self {
        Self { index, tokens: &index.tokens.all }
    }

    #[inline]
    pub fn kind(self) -> Kind {
        match self.first_byte() {
            b'{' => Kind::Object,
            b'[' => Kind::Array,
            b'"' => Kind::String,
            b't' | b'f' => Kind::Boolean,
            b'n' => Kind::Null,
            _ => Kind::Number,
        }
    }

    pub fn is_null(self) -> bool {
        self.first_byte() == b'n'
    }

    pub fn as_bool(self) -> Option<bool> {
        if self.kind() == Kind::Boolean { Some(self.first_byte() == b't') } else { None }
    }

    /// A number that is out of range, which only an upstream can have written, becomes the nearest that is not.
    #[inline]
    pub fn as_number(self) -> Option<Number> {
        if self.kind() != Kind::Number {
            return None;
        }
        let nearest = || Number::from_f64(if self.first_byte() == b'-' { f64::MIN } else { f64::MAX });
        number::parse(self.scalar_text()).or_else(nearest)
    }

    #[inline]
    pub fn as_str(self) -> Option<Cow<'a, str>> {
        let token = self.tokens.first().filter(|_| self.first_byte() == b'"')?;
        if token.is_marked() {
            return Some(self.unescaped().into());
        }
        self.index.text().get(token.start() + 1..token.start() + token.extent() - 1).map(Cow::Borrowed)
    }

    #[cold]
    fn unescaped(self) -> String {
        serde_json::from_slice(self.scalar_text()).unwrap_or_default()
    }

    /// Whether this is the string `wanted`.
    #[inline]
    pub fn is_str(self, wanted: &str) -> bool {
        let [b'"', inside @ .., _] = self.scalar_text() else { return false };
        if !self.is_marked() {
            return inside == wanted.as_bytes();
        }
        inside.len() <= wanted.len() * MAX_ESCAPE_BYTES && self.as_str().is_some_and(|own| own == wanted)
    }

    #[inline]
    pub fn items(self) -> Children<'a> {
        self.children_if(b'[')
    }

    /// Each key with its value.
    #[inline]
    pub fn entries(self) -> Entries<'a> {
        Entries(self.children_if(b'{'))
    }

    pub fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        self.entries().map(|(key, value)| (key.as_str().unwrap_or_default(), value))
    }

    /// The items of an array, or the values of an object's members.
    pub fn values(self) -> impl Iterator<Item = Self> {
        self.items().chain(self.entries().map(|(_, value)| value))
    }

    /// The members in the order of their keys.
    pub fn sorted_entries(self) -> impl Iterator<Item = (Self, Self)> {
        // Each key is decoded once, and all share a buffer, because an object may have a million.
        let mut keys = String::new();
        let mut order: Vec<(Range<u32>, u32)> = Vec::with_capacity(self.entries().count());
        let mut position = 1;
        for (key, value) in self.members() {
            order.push((keys.len() as u32..(keys.len() + key.len()) as u32, position));
            keys.push_str(&key);
            position += 1 + value.node_count() as u32;
        }
        order.sort_unstable_by_key(|(key, _)| &keys.as_bytes()[key.start as usize..key.end as usize]);
        order.into_iter().filter_map(move |(_, position)| Entries(self.children_from(position as usize)).next())
    }

    /// A member of an object. This looks at each key in turn, so it is not for use on every key of a caller's.
    #[inline]
    pub fn get(self, name: &str) -> Option<Self> {
        self.entries().find(|(key, _)| key.is_str(name)).map(|(_, value)| value)
    }

    /// How many values and keys it is made of.
    #[inline]
    pub fn node_count(self) -> usize {
        self.tokens.len()
    }

    /// The length of the whole text that it is part of.
    pub(crate) fn document_size(self) -> usize {
        self.whole_text().len()
    }

    /// Tells this node from every other that exists at the same time. Within a document, it grows with the position.
    #[inline]
    pub fn address(self) -> usize {
        self.tokens.as_ptr().addr()
    }

    /// How many values and keys come before it in `outer`, which must contain it.
    #[inline]
    pub(crate) fn position_in(self, outer: Self) -> usize {
        self.address().saturating_sub(outer.address()) / size_of::<Token>()
    }

    /// Whether `other` is this node, or is anywhere inside it.
    pub fn contains(self, other: Self) -> bool {
        self.tokens.as_ptr_range().contains(&other.tokens.as_ptr())
    }

    /// The steps that lead from here to `inner`.
    pub fn path_to(self, inner: Self) -> Vec<PathStep<'a>> {
        let mut path = Vec::new();
        let mut node = self;
        while node.address() != inner.address() {
            if let Some((index, item)) = node.items().enumerate().find(|(_, item)| item.contains(inner)) {
                path.push(PathStep::Index(index));
                node = item;
            } else if let Some((key, value)) = node.entries().find(|(_, value)| value.contains(inner)) {
                path.push(PathStep::Key(key.as_str().unwrap_or_default()));
                node = value;
            } else {
                break;
            }
        }
        path
    }

    /// Whether it is or holds a number with more digits than a [`Value`] keeps.
    pub fn has_rounded_numbers(self) -> bool {
        self.tokens.iter().any(|token| token.is_marked() && self.whole_text().get(token.start()) != Some(&b'"'))
    }

    /// The JSON as it was written.
    pub fn text(self) -> &'a [u8] {
        self.whole_text().get(self.span()).unwrap_or_default()
    }

    /// Like [`Node::text`], as a slice that shares the document's bytes.
    pub fn shared_text(self) -> Bytes {
        self.index.bytes().slice_ref(self.text())
    }

    /// Builds a tree, which takes up to 200 bytes for each of [`Node::node_count`].
    pub fn to_value(self) -> Value {
        match self.kind() {
            Kind::Null => Value::Null,
            Kind::Boolean => self.as_bool().into(),
            Kind::Number => self.as_number().into(),
            Kind::String => self.as_str().into(),
            Kind::Array => {
                let mut items = Vec::with_capacity(self.items().count());
                items.extend(self.items().map(Self::to_value));
                Value::Array(items)
            }
            Kind::Object => {
                let mut members = Map::with_capacity(self.entries().count());
                for (key, value) in self.members() {
                    members.insert(key.into_owned(), value.to_value());
                }
                Value::Object(members)
            }
        }
    }

    /// Appends JSON that is the same for equal values, however their keys are ordered and their strings escaped.
    pub fn push_canonical(self, out: &mut Vec<u8>) {
        match self.kind() {
            Kind::Array => {
                out.push(b'[');
                for item in self.items() {
                    item.push_canonical(out);
                    out.push(b',');
                }
                out.pop_if(|last| *last == b',');
                out.push(b']');
            }
            Kind::Object => {
                out.push(b'{');
                for (key, value) in self.sorted_entries() {
                    key.push_canonical(out);
                    out.push(b':');
                    value.push_canonical(out);
                    out.push(b',');
                }
                out.pop_if(|last| *last == b',');
                out.push(b'}');
            }
            Kind::String if self.is_marked() => push_string(out, &self.as_str().unwrap_or_default()),
            Kind::Number if !self.is_marked() => push_value(out, &self.to_value()),
            _ => out.extend_from_slice(self.scalar_text()),
        }
    }

    /// Where it stands in the document.
    pub(super) fn span(self) -> Range<usize> {
        let Some(token) = self.tokens.first() else { return 0..0 };
        if !token.is_container() {
            return token.start()..token.start() + token.extent();
        }
        // Only whitespace stands between the last value and the closing bracket.
        let after_last = self.children_from(1).last().map_or(token.start() + 1, |last| last.span().end);
        let rest = self.whole_text().get(after_last..).unwrap_or_default();
        token.start()..self.whole_text().len() - rest.trim_ascii_start().len() + 1
    }

    /// The text of a scalar. It is empty for an array or an object.
    #[inline]
    pub(crate) fn scalar_text(self) -> &'a [u8] {
        match self.tokens {
            [token] if !token.is_container() => {
                self.whole_text().get(token.start()..token.start() + token.extent()).unwrap_or_default()
            }
            _ => &[],
        }
    }

    #[inline]
    fn whole_text(self) -> &'a [u8] {
        self.index.text().as_bytes()
    }

    #[inline]
    fn first_byte(self) -> u8 {
        self.tokens.first().and_then(|token| self.whole_text().get(token.start())).copied().unwrap_or(b'n')
    }

    #[inline]
    fn is_marked(self) -> bool {
        self.tokens.first().is_some_and(|token| token.is_marked())
    }

    #[inline]
    fn children_if(self, bracket: u8) -> Children<'a> {
        self.children_from(if self.first_byte() == bracket { 1 } else { self.tokens.len() })
    }

    #[inline]
    fn children_from(self, position: usize) -> Children<'a> {
        Children { index: self.index, rest: self.tokens.get(position..).unwrap_or_default() }
    }
}

/// The nodes directly inside a container.
pub struct Children<'a> {
    index: &'a Index,
    rest: &'a [Token],
}

impl<'a> Iterator for Children<'a> {
    type Item = Node<'a>;

    #[inline]
    fn next(&mut self) -> Option<Node<'a>> {
        let token = self.rest.first()?;
        let count = if token.is_container() { token.extent() } else { 1 };
        let (tokens, rest) = self.rest.split_at_checked(count)?;
        self.rest = rest;
        Some(Node { index: self.index, tokens })
    }
}

/// The keys of an object, each with its value.
pub struct Entries<'a>(Children<'a>);

impl<'a> Iterator for Entries<'a> {
    type Item = (Node<'a>, Node<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        Some((self.0.next()?, self.0.next()?))
    }
}
