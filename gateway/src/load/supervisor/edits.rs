//! Which of a series of refused edits still restrict what is served.

use std::sync::Arc;

/// The restrictions of one edit.
pub enum Edit<T> {
    Parsed(T),
    /// Only some parts of the text parsed.
    Salvaged(T),
}

/// The latest edit that parsed, and the latest after it that did not, which may lack restrictions that are still meant.
#[derive(Clone, PartialEq)]
pub struct Edits<T> {
    parsed: Option<T>,
    salvaged: Option<T>,
}

impl<T> Default for Edits<T> {
    fn default() -> Self {
        Self { parsed: None, salvaged: None }
    }
}

impl<T> Edits<Arc<T>> {
    pub fn is_same(&self, other: &Self) -> bool {
        self.iter().map(Arc::as_ptr).eq(other.iter().map(Arc::as_ptr))
    }
}

impl<T> Edits<T> {
    pub fn add(&mut self, edit: Edit<T>) {
        match edit {
            Edit::Parsed(parsed) => *self = Self { parsed: Some(parsed), salvaged: None },
            Edit::Salvaged(salvaged) => self.salvaged = Some(salvaged),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.parsed.iter().chain(&self.salvaged)
    }
}
