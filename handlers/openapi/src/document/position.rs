//! Where a value stands in a spec's files.

use serde_json::Value;

/// Each value that is lowered gets a copy of the pointer above it, so long pointers would multiply.
pub(super) const MAX_POINTER_BYTES: usize = 8192;

/// One of a spec's documents, and a value in it. The default is the root of the spec itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct DocumentPosition {
    /// Documents are numbered in the order in which they were loaded.
    pub document: usize,
    /// A JSON Pointer.
    pub pointer: String,
}

impl DocumentPosition {
    pub fn child(&self, key: &str) -> Self {
        Self {
            document: self.document,
            pointer: format!("{}/{}", self.pointer, key.replace('~', "~0").replace('/', "~1")),
        }
    }

    /// The child, or this position if that pointer would be too long. Either does as the base of references.
    pub fn child_or_self(&self, key: &str) -> Self {
        if self.pointer.len() + key.len() < MAX_POINTER_BYTES { self.child(key) } else { self.clone() }
    }

    /// The pointer's last key, still escaped. It is empty at the root.
    pub fn last_key(&self) -> &str {
        self.pointer.rsplit('/').next().unwrap_or_default()
    }
}

/// A value and its position, which its references are relative to.
#[derive(Clone, Default)]
pub(crate) struct Located {
    pub value: Value,
    pub position: DocumentPosition,
}

impl Located {
    /// Moves a member out. Its value is null if there is none.
    pub fn take(&mut self, key: &str) -> Self {
        let value = self.value.get_mut(key).map(Value::take).unwrap_or_default();
        Self { value, position: self.position.child_or_self(key) }
    }

    pub fn into_items(self) -> Vec<Self> {
        let Value::Array(items) = self.value else { return Vec::new() };
        let mut located = Vec::with_capacity(items.len());
        for (index, value) in items.into_iter().enumerate() {
            located.push(Self { value, position: self.position.child_or_self(&index.to_string()) });
        }
        located
    }

    pub fn into_members(self) -> Vec<(String, Self)> {
        let Value::Object(members) = self.value else { return Vec::new() };
        let mut located = Vec::with_capacity(members.len());
        for (key, value) in members {
            let position = self.position.child_or_self(&key);
            located.push((key, Self { value, position }));
        }
        located
    }
}
