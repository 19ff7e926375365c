//! A cache of tool definitions that are already joined into a listing.

use bytes::Bytes;
use fixedbitset::FixedBitSet;
use parking_lot::Mutex;
use quick_cache::UnitWeighter;
use quick_cache::sync::Cache;
use toolgate_core::caller::{Caller, now};
use toolgate_core::ledger::{Holder, Ledger, Tenant};
use toolgate_core::tool::OutputForm;

use super::served::Catalogue;

const CAPACITY_BYTES: usize = 64 << 20;
const ESTIMATED_ENTRIES: usize = 4096;
/// Roughly what an entry takes besides its listing and its set of tools.
const ENTRY_OVERHEAD_BYTES: usize = 384;
/// The listings of a catalogue that is gone would otherwise stay for as long as their server is not the largest.
const LIFETIME_SECONDS: u64 = 3600;

/// The joined definitions of each set of tools that callers have been shown. Servers with one catalogue share them.
pub struct Listings {
    listings: Cache<ListingKey, Bytes>,
    /// Decides which listings give way, so that one server's or caller's many do not push out the others'.
    ledger: Mutex<Ledger<ListingKey>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct ListingKey {
    catalogue: u64,
    form: OutputForm,
    tools: FixedBitSet,
}

impl Default for Listings {
    fn default() -> Self {
        // The cache has room for more than the ledger allows, and so evicts nothing by itself.
        let room = (4 * CAPACITY_BYTES / ENTRY_OVERHEAD_BYTES) as u64;
        let listings = Cache::with_weighter(ESTIMATED_ENTRIES, room, UnitWeighter);
        Self { listings, ledger: Mutex::new(Ledger::new(CAPACITY_BYTES)) }
    }
}

impl Listings {
    /// The definitions of `tools`, with commas between them. A new listing counts against `server` and `caller`.
    pub fn joined(
        &self,
        catalogue: &Catalogue,
        tools: FixedBitSet,
        form: OutputForm,
        server: &str,
        caller: Option<&Caller>,
    ) -> Bytes {
        let key = ListingKey { catalogue: catalogue.id(), form, tools };
        if let Some(listing) = self.listings.get(&key) {
            return listing;
        }
        let listing = Bytes::from(catalogue.definitions(key.tools.ones(), form));
        self.insert(Holder::new(Tenant::named(server), caller), key, listing.clone());
        listing
    }

    fn insert(&self, holder: Holder, key: ListingKey, listing: Bytes) {
        // The set of tools is held twice, at a bit for each tool.
        let weight = listing.len() + key.tools.len() / 4 + ENTRY_OVERHEAD_BYTES;
        let mut ledger = self.ledger.lock();
        if self.listings.contains_key(&key) {
            return;
        }
        self.listings.insert(key.clone(), listing);
        for forgotten in ledger.add(holder, key, weight, now() + LIFETIME_SECONDS) {
            self.listings.remove(&forgotten);
        }
    }
}

#[cfg(test)]
mod tests {
    use toolgate_core::Revision;

    use super::*;

    #[test]
    fn one_servers_listings_do_not_push_out_anothers() {
        let cache = Listings::default();
        let form = Revision::parse(b"2025-06-18").unwrap().output_form();
        let key = |catalogue| ListingKey { catalogue, form, tools: FixedBitSet::new() };
        let listing = Bytes::from(vec![0; 1 << 20]);
        for catalogue in 0..=100 {
            let server = if catalogue == 0 { "quiet" } else { "noisy" };
            cache.insert(Holder::new(Tenant::named(server), None), key(catalogue), listing.clone());
        }
        assert_eq!([0, 1, 100].map(|catalogue| cache.listings.contains_key(&key(catalogue))), [true, false, true]);
    }
}
