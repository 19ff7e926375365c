//! Finding the parts of a JSON document without parsing them.
//!
//! Most of a large spec is responses, examples and webhooks, which no tool needs. So a document stays text, and only
//! the parts that are asked for become trees.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use indexmap::IndexMap;
use serde::Deserializer;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use toolgate_core::json::weight;

use super::budget::SpecBudget;
use super::position::DocumentPosition;

/// Opening each level reads what is below it again, so deep pointers would be slow.
pub(super) const MAX_POINTER_DEPTH: usize = 64;
/// A smaller container is quickly read again.
const MIN_INDEXED_BYTES: usize = 16 << 10;
/// That of `/components/schemas`.
const MAX_INDEXED_DEPTH: usize = 2;

/// The text of each member of an object, or of each item of an array under its index.
pub(super) type RawMembers = IndexMap<String, Bytes>;

#[derive(Clone)]
pub(super) struct RawJson {
    text: Bytes,
    /// The large containers, which all copies share.
    index: Option<Arc<HashMap<String, Arc<RawMembers>>>>,
    /// The containers that pointers have led through, by their own pointer.
    opened: HashMap<String, Arc<RawMembers>>,
}

impl RawJson {
    pub fn new(text: Bytes) -> Self {
        Self { text, index: None, opened: HashMap::default() }
    }

    /// A copy that is cheap to clone, and finds a path or a component without reading the others.
    pub fn indexed(&mut self, budget: &mut SpecBudget) -> Self {
        let is_large_object =
            |text: &Bytes| text.len() >= MIN_INDEXED_BYTES && text.trim_ascii_start().starts_with(b"{");
        let mut index = HashMap::default();
        let mut pending = Vec::from_iter(is_large_object(&self.text).then(|| (DocumentPosition::default(), 0)));
        while let Some((position, depth)) = pending.pop() {
            let members = self.members_at(&position.pointer, budget);
            if budget.keep(members.len() / 2).is_err() || budget.check_not_aborted().is_err() {
                break;
            }
            if depth < MAX_INDEXED_DEPTH {
                let large = members.iter().filter(|(_, text)| is_large_object(text));
                pending.extend(large.map(|(key, _)| (position.child(key), depth + 1)));
            }
            index.insert(position.pointer, members);
        }
        Self { index: Some(index.into()), ..Self::new(self.text.clone()) }
    }

    pub fn text_at(&mut self, pointer: &str, budget: &mut SpecBudget) -> Option<Bytes> {
        let Some((parent, key)) = pointer.rsplit_once('/') else { return Some(self.text.clone()) };
        if parent.matches('/').count() > MAX_POINTER_DEPTH {
            return None;
        }
        self.members_at(parent, budget).get(&key.replace("~1", "/").replace("~0", "~")).cloned()
    }

    /// They are empty if there is no container at `pointer`, or if the spec is over its budget and so has failed.
    pub fn members_at(&mut self, pointer: &str, budget: &mut SpecBudget) -> Arc<RawMembers> {
        if let Some(members) = self.opened.get(pointer).or_else(|| self.index.as_ref()?.get(pointer)) {
            return members.clone();
        }
        let members = split(&self.text_at(pointer, budget).unwrap_or_default(), budget);
        if budget.keep(weight::of_bytes(pointer.len()) + members.len() / 2).is_err() {
            return Arc::default();
        }
        let members = Arc::new(members);
        self.opened.insert(pointer.to_owned(), members.clone());
        members
    }
}

/// A member takes half of a node. If they are more than the budget has room for, the spec fails.
pub(super) fn split(container: &Bytes, budget: &mut SpecBudget) -> RawMembers {
    if budget.read(container.len()).is_err() {
        return RawMembers::new();
    }
    let splitter = Splitter { container, budget };
    serde_json::Deserializer::from_slice(container).deserialize_any(splitter).unwrap_or_default()
}

struct Splitter<'a> {
    container: &'a Bytes,
    budget: &'a mut SpecBudget,
}

impl Splitter<'_> {
    fn add<E: serde::de::Error>(&mut self, members: &mut RawMembers, key: String, raw: &RawValue) -> Result<(), E> {
        self.budget.check_nodes(members.len() / 2).map_err(E::custom)?;
        members.insert(key, self.container.slice_ref(raw.get().as_bytes()));
        Ok(())
    }
}

impl<'de> Visitor<'de> for Splitter<'_> {
    type Value = RawMembers;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object or an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<RawMembers, A::Error> {
        let mut members = RawMembers::new();
        while let Some(raw) = items.next_element()? {
            let index = members.len().to_string();
            self.add(&mut members, index, raw)?;
        }
        Ok(members)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<RawMembers, A::Error> {
        let mut members = RawMembers::new();
        while let Some((key, raw)) = entries.next_entry()? {
            self.add(&mut members, key, raw)?;
        }
        Ok(members)
    }
}
