//! Bounds on the requests that wait for another host, so that neither strangers nor one tenant can take them all.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use toolgate_core::caller::CallerId;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Share {
    /// Callbacks, whose code anyone may have made up.
    Callbacks,
    CallbacksOf(Arc<str>),
    Refreshes,
    RefreshesOf(Arc<str>),
    RefreshesBy(CallerId),
    Documents,
    DocumentsFrom(String),
    Assertions,
}

impl Share {
    fn size(&self) -> usize {
        match self {
            Self::Refreshes => 256,
            Self::Callbacks | Self::RefreshesOf(_) | Self::Assertions => 128,
            Self::CallbacksOf(_) | Self::RefreshesBy(_) => 64,
            Self::Documents => 32,
            Self::DocumentsFrom(_) => 8,
        }
    }
}

#[derive(Default)]
pub(super) struct Places(Mutex<HashMap<Share, usize>>);

/// It is free again when this is dropped.
pub(super) struct Place<'a> {
    places: &'a Places,
    shares: Vec<Share>,
}

impl Places {
    /// `None` if any of `shares` is used up.
    pub fn take(&self, shares: impl Into<Vec<Share>>) -> Option<Place<'_>> {
        let shares = shares.into();
        let mut taken = self.0.lock();
        if shares.iter().any(|share| taken.get(share).is_some_and(|count| *count >= share.size())) {
            return None;
        }
        for share in &shares {
            *taken.entry(share.clone()).or_default() += 1;
        }
        Some(Place { places: self, shares })
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut taken = self.places.0.lock();
        for share in self.shares.drain(..) {
            if let Some(count @ 2..) = taken.remove(&share) {
                taken.insert(share, count - 1);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_callbacks_at_one_server_leaves_room_for_another_and_gives_its_places_back() {
        let places = Places::default();
        let callback = |server: &str| places.take([Share::Callbacks, Share::CallbacksOf(server.into())]);
        let flood: Vec<_> = std::iter::from_fn(|| callback("noisy")).collect();
        assert_eq!(flood.len(), 64);
        assert!(callback("quiet").is_some());
        drop(flood);
        assert!(places.0.lock().is_empty());
    }
}
