//! Lets the validator library read a [`Document`] in place, and charges all that it reads to the budget.
//!
//! Once the budget is spent, arrays, objects and strings read as empty, so that validation ends at once. Its verdict
//! then means nothing, and whoever set the budget discards it.

use std::borrow::Cow;
use std::ops::ControlFlow;

use jsonschema::JsonType;
use jsonschema::json::{self as library, NodeIdentity};
use serde_json::{Map, Number, Value};

use super::equality::{are_distinct, equals_value};
use crate::budget;
use crate::json::{Children, Document, Entries, Kind, Node, excerpt};

/// How many bytes of a string or a number are read in one step.
const BYTES_PER_STEP: usize = 16;
/// How many members or items are passed over in one step.
const SKIPS_PER_STEP: usize = 2;
const MAX_QUOTED_BYTES: usize = 256;
/// Behind a shared or recursive reference, the library remembers its verdict on each container that took it some work,
/// at up to 100 bytes each. That cannot be turned off, so it is priced such that a call's budget buys about 60 MB.
const STEPS_PER_VERDICT: usize = 500;
/// The library's verdicts on smaller containers are seldom remembered, and those in a shorter text are few.
const MIN_REMEMBERED_NODES: usize = 16;
const MIN_PRICED_TEXT_BYTES: usize = 16 << 10;

pub struct InPlace;

impl library::Json for InPlace {
    type Node<'a> = Node<'a>;
    type PreparedKey = String;
    type StringBuffer = ();

    // A lookup is itself a pass over the members, so one pass for all properties is never the worse choice.
    const KEYS_PER_LOOKUP: usize = 1 << 10;
    const MEMBERS_PER_PROPERTY: usize = 1 << 10;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }

    fn with_string_node<T>((): &mut (), string: &str, read: impl FnOnce(Node<'_>) -> T) -> T {
        read(Document::from(&Value::from(string)).root())
    }
}

#[inline]
fn can_spend(steps: usize) -> bool {
    budget::spend(steps).is_ok()
}

#[inline]
fn can_read(scalar: Node<'_>) -> bool {
    can_spend(1 + scalar.scalar_text().len() / BYTES_PER_STEP)
}

#[inline]
fn read_string(string: Node<'_>) -> Cow<'_, str> {
    if can_read(string) { string.as_str().unwrap_or_default() } else { "".into() }
}

/// Counts the members or the items of a container.
#[inline]
fn count(children: impl Iterator) -> usize {
    if budget::is_spent() {
        return 0;
    }
    let count = children.count();
    if can_spend(count / SKIPS_PER_STEP) { count } else { 0 }
}

impl<'a> library::Node<'a, InPlace> for Node<'a> {
    type Object = Object<'a>;
    type Array = Array<'a>;
    type Number = Number;

    #[inline]
    fn as_object(&self) -> Option<Object<'a>> {
        if self.json_type() == JsonType::Object { Some(Object(*self)) } else { None }
    }

    #[inline]
    fn as_array(&self) -> Option<Array<'a>> {
        if self.json_type() == JsonType::Array { Some(Array(*self)) } else { None }
    }

    #[inline]
    fn as_string(&self) -> Option<Cow<'a, str>> {
        if self.json_type() == JsonType::String { Some(read_string(*self)) } else { None }
    }

    #[inline]
    fn as_number(&self) -> Option<Number> {
        if self.is_number() && can_read(*self) { Node::as_number(*self) } else { None }
    }

    fn as_boolean(&self) -> Option<bool> {
        if self.json_type() == JsonType::Boolean { self.as_bool() } else { None }
    }

    fn is_null(&self) -> bool {
        self.json_type() == JsonType::Null
    }

    #[inline]
    fn is_number(&self) -> bool {
        self.json_type() == JsonType::Number
    }

    #[inline]
    fn json_type(&self) -> JsonType {
        // The true type is told in any case, and the next read of the content notices a spent budget.
        let _ = budget::spend(1);
        match self.kind() {
            Kind::Null => JsonType::Null,
            Kind::Boolean => JsonType::Boolean,
            Kind::Number => JsonType::Number,
            Kind::String => JsonType::String,
            Kind::Array => JsonType::Array,
            Kind::Object => JsonType::Object,
        }
    }

    fn equals_value(&self, expected: &Value) -> bool {
        equals_value(*self, expected)
    }

    /// The library asks for this only to put it in an error, where the start of a scalar is all that is used.
    fn to_value(&self) -> Cow<'a, Value> {
        Cow::Owned(match self.kind() {
            Kind::Array => Value::Array(Vec::new()),
            Kind::Object => Value::Object(Map::new()),
            Kind::String => excerpt(&read_string(*self), MAX_QUOTED_BYTES).into(),
            _ => Node::to_value(*self),
        })
    }

    #[inline]
    fn identity(&self) -> Option<NodeIdentity> {
        Some(NodeIdentity::new(self.address()))
    }

    #[inline]
    fn container_identity(&self) -> Option<NodeIdentity> {
        if self.node_count() >= MIN_REMEMBERED_NODES && self.document_size() > MIN_PRICED_TEXT_BYTES {
            // As in `json_type`, the next read notices a spent budget.
            let _ = budget::spend(STEPS_PER_VERDICT);
        }
        if matches!(self.kind(), Kind::Array | Kind::Object) { self.identity() } else { None }
    }
}

pub struct Object<'a>(Node<'a>);

impl<'a> library::Object<'a, InPlace> for Object<'a> {
    type Node = Node<'a>;
    type MemberName = Cow<'a, str>;
    type MembersIter = Members<'a>;

    #[inline]
    fn len(&self) -> usize {
        count(self.0.entries())
    }

    #[inline]
    fn is_empty(&self) -> bool {
        self.0.node_count() == 1
    }

    #[inline]
    fn get(&self, name: &String) -> Option<Node<'a>> {
        let mut entries = self.0.entries().take_while(|_| can_spend(1));
        entries.find(|(key, _)| key.is_str(name)).map(|(_, value)| value)
    }

    #[inline]
    fn members(&self) -> Members<'a> {
        Members(self.0.entries())
    }

    fn try_for_each_name_node<B>(&self, (): &mut (), visit: impl FnMut(Node<'_>) -> ControlFlow<B>) -> ControlFlow<B> {
        self.0.entries().map(|(key, _)| key).take_while(|_| can_spend(1)).try_for_each(visit)
    }
}

pub struct Members<'a>(Entries<'a>);

impl<'a> Iterator for Members<'a> {
    type Item = (Cow<'a, str>, Node<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (key, value) = self.0.next()?;
        if can_read(key) { Some((key.as_str()?, value)) } else { None }
    }
}

pub struct Array<'a>(Node<'a>);

impl<'a> library::Array<'a, InPlace> for Array<'a> {
    type Node = Node<'a>;
    type ElementsIter = Items<'a>;

    #[inline]
    fn len(&self) -> usize {
        count(self.0.items())
    }

    #[inline]
    fn elements(&self) -> Items<'a> {
        Items(self.0.items())
    }

    fn is_unique(&self) -> bool {
        are_distinct(self.0)
    }
}

pub struct Items<'a>(Children<'a>);

impl<'a> Iterator for Items<'a> {
    type Item = Node<'a>;

    #[inline]
    fn next(&mut self) -> Option<Node<'a>> {
        if can_spend(1) { self.0.next() } else { None }
    }
}
