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
    AssertionsOf(Arc<str>),
}

impl Share {
    fn size(&self) -> usize {
        match self {
            Self::Refreshes => 256,
            Self::Callbacks | Self::RefreshesOf(_) | Self::Assertions => 128,
            Self::CallbacksOf(_) | Self::AssertionsOf(_) | Self::RefreshesBy(_) => 64,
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
    /// `shares` are a whole, a part of it, and parts of that. `None` if there is no room.
    ///
    /// A part gets at most half of what the others leave. One with no place yet has a reserve, which a few floods cannot
    /// fill.
    pub fn take(&self, shares: impl Into<Vec<Share>>) -> Option<Place<'_>> {
        let shares = shares.into();
        let mut taken = self.0.lock();
        let count = |share| taken.get(share).copied().unwrap_or(0);
        let (whole, parts) = shares.split_first()?;
        let has_room = match count(parts.first()?) {
            0 => count(whole) < 2 * whole.size(),
            own => count(whole) + own < whole.size(),
        };
        if !has_room || parts.iter().any(|part| count(part) >= part.size()) {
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
    fn floods_of_callbacks_at_many_servers_leave_room_for_another_and_give_their_places_back() {
        let places = Places::default();
        let callback = |server: &str| places.take([Share::Callbacks, Share::CallbacksOf(server.into())]);
        let flood_at = |number: usize| std::iter::from_fn(|| callback(&number.to_string())).collect();
        let floods: Vec<Vec<_>> = (0..20).map(flood_at).collect();
        assert_eq!([floods[0].len(), floods[1].len()], [64, 32]);
        assert!(callback("quiet").is_some());
        drop(floods);
        assert!(places.0.lock().is_empty());
    }
}
