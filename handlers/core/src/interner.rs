//! Sharing what many servers would otherwise each build for themselves.

use std::hash::Hash;
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;

/// A cache that holds each value only as long as somebody else does.
pub struct Interner<K, V>(Mutex<HashMap<K, Weak<V>>>);

impl<K, V> Default for Interner<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V> Interner<K, V> {
    pub fn get_or_make(&self, key: K, make: impl FnOnce() -> V) -> Arc<V> {
        let Ok(value) = self.get_or_try(key, || Ok::<_, std::convert::Infallible>(make()));
        value
    }

    pub fn get_or_try<E>(&self, key: K, make: impl FnOnce() -> Result<V, E>) -> Result<Arc<V>, E> {
        if let Some(value) = self.0.lock().get(&key).and_then(Weak::upgrade) {
            return Ok(value);
        }
        // Made outside the lock. Two threads may both make it, which only costs the sharing.
        let value = Arc::new(make()?);
        let mut entries = self.0.lock();
        if entries.len() == entries.capacity() {
            entries.retain(|_, entry| entry.strong_count() > 0);
            let live = entries.len();
            entries.reserve(live);
        }
        entries.insert(key, Arc::downgrade(&value));
        Ok(value)
    }
}
