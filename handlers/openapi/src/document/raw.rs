//! Finding the parts of a JSON document without parsing them.
//!
//! Most of a large spec is responses, examples and webhooks, which no tool needs. So a document stays text, and only
//! the parts that are asked for become trees.

use std::rc::Rc;

use bytes::Bytes;
use foldhash::HashMap;
use indexmap::IndexMap;
use serde_json::value::RawValue;

/// Opening each level reads what is below it again, so deep pointers would be slow.
const MAX_POINTER_DEPTH: usize = 64;

/// The text of each member of an object, or of each item of an array under its index.
type RawMembers = IndexMap<String, Bytes>;

pub(super) struct RawJson {
    text: Bytes,
    /// The containers that pointers have led through, by their own pointer.
    opened: HashMap<String, Rc<RawMembers>>,
}

impl RawJson {
    pub fn new(text: Bytes) -> Self {
        Self { text, opened: HashMap::default() }
    }

    pub fn text_at(&mut self, pointer: &str) -> Option<Bytes> {
        let Some((parent, key)) = pointer.rsplit_once('/') else { return Some(self.text.clone()) };
        if parent.matches('/').count() > MAX_POINTER_DEPTH {
            return None;
        }
        self.members_at(parent).get(&key.replace("~1", "/").replace("~0", "~")).cloned()
    }

    /// They are empty if there is no container at `pointer`.
    pub fn members_at(&mut self, pointer: &str) -> Rc<RawMembers> {
        if let Some(members) = self.opened.get(pointer) {
            return members.clone();
        }
        let members = Rc::new(split(&self.text_at(pointer).unwrap_or_default()));
        self.opened.insert(pointer.to_owned(), members.clone());
        members
    }
}

fn split(container: &Bytes) -> RawMembers {
    let slice = |raw: &RawValue| container.slice_ref(raw.get().as_bytes());
    if container.starts_with(b"[") {
        let items: Vec<&RawValue> = serde_json::from_slice(container).unwrap_or_default();
        items.into_iter().enumerate().map(|(index, raw)| (index.to_string(), slice(raw))).collect()
    } else {
        let members: IndexMap<String, &RawValue> = serde_json::from_slice(container).unwrap_or_default();
        members.into_iter().map(|(key, raw)| (key, slice(raw))).collect()
    }
}
