//! Sharing what many servers would otherwise each build for themselves.

use std::convert::Infallible;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;

/// A cache that holds each value only as long as somebody else does.
pub struct Interner<K, V> {
    entries: Mutex<HashMap<K, Weak<V>>>,
}

impl<K, V> Default for Interner<K, V> {
    fn default() -> Self {
        Self { entries: Mutex::default() }
    }
}

impl<K: Hash + Eq, V> Interner<K, V> {
    /// The value for `key`, which `make` builds if nobody holds one.
    pub fn get_or_make(&self, key: K, make: impl FnOnce() -> V) -> Arc<V> {
        let Ok(value) = self.get_or_try(key, || Ok::<_, Infallible>(make()));
        value
    }

    /// Like [`Interner::get_or_make`], for a `make` that can fail. A failure is not remembered.
    pub fn get_or_try<E>(&self, key: K, make: impl FnOnce() -> Result<V, E>) -> Result<Arc<V>, E> {
        if let Some(value) = self.entries.lock().get(&key).and_then(Weak::upgrade) {
            return Ok(value);
        }
        // The lock is not held while the value is made. If two threads make it at once, each keeps its own copy.
        let value = Arc::new(make()?);
        let mut entries = self.entries.lock();
        if entries.len() == entries.capacity() {
            // Dead entries are dropped when the map is full. Leaving as much room as is in use keeps that rare.
            entries.retain(|_, entry| entry.strong_count() > 0);
            let live = entries.len();
            entries.reserve(live);
        }
        entries.insert(key, Arc::downgrade(&value));
        Ok(value)
    }
}
