//! Where a value stands in a spec's files.

use serde_json::Value;

/// Each value that is lowered gets a copy of the pointer above it.
pub(super) const LONGEST_POINTER: usize = 8192;

/// A value's address.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub document: usize,
    /// A JSON Pointer.
    pub pointer: String,
}

impl Place {
    pub fn child(&self, key: &str) -> Self {
        Self {
            document: self.document,
            pointer: format!("{}/{}", self.pointer, key.replace('~', "~0").replace('/', "~1")),
        }
    }

    /// The child, or this place if that pointer would be too long. Either does as the base of references.
    pub fn towards(&self, key: &str) -> Self {
        if self.pointer.len() + key.len() < LONGEST_POINTER { self.child(key) } else { self.clone() }
    }
}

/// A value, and where it stands, which its references are relative to.
#[derive(Clone, Default)]
pub(crate) struct Located {
    pub value: Value,
    pub place: Place,
}

impl Located {
    /// Moves a member out.
    pub fn take(&mut self, key: &str) -> Self {
        Self { value: self.value.get_mut(key).map(Value::take).unwrap_or_default(), place: self.place.towards(key) }
    }

    pub fn into_items(mut self) -> Vec<Self> {
        let items = self.value.as_array_mut().map(std::mem::take).unwrap_or_default().into_iter().enumerate();
        items.map(|(index, value)| Self { value, place: self.place.towards(&index.to_string()) }).collect()
    }

    pub fn into_members(mut self) -> Vec<(String, Self)> {
        let members = self.value.as_object_mut().map(std::mem::take).unwrap_or_default().into_iter();
        members.map(|(key, value)| (key.clone(), Self { value, place: self.place.towards(&key) })).collect()
    }
}
