//! A cache of tool definitions that are already joined into a listing.

use bytes::Bytes;
use fixedbitset::FixedBitSet;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};
use toolgate_core::tool::OutputForm;

use super::served::Catalogue;

const CAPACITY_BYTES: u64 = 64 << 20;
const ESTIMATED_ENTRIES: usize = 4096;
/// Roughly what an entry takes besides its listing and its set of tools.
const ENTRY_OVERHEAD_BYTES: usize = 128;

/// The joined definitions of each set of tools that callers have been shown. Servers with one catalogue share them.
pub struct Listings(Cache<ListingKey, Bytes, ByLength>);

#[derive(PartialEq, Eq, Hash)]
struct ListingKey {
    catalogue: u64,
    form: OutputForm,
    tools: FixedBitSet,
}

#[derive(Clone)]
struct ByLength;

impl Weighter<ListingKey, Bytes> for ByLength {
    fn weight(&self, key: &ListingKey, listing: &Bytes) -> u64 {
        (listing.len() + key.tools.len() / 8 + ENTRY_OVERHEAD_BYTES) as u64
    }
}

impl Default for Listings {
    fn default() -> Self {
        // There is one shard, because a listing cannot be larger than its shard.
        let options = OptionsBuilder::new()
            .shards(1)
            .estimated_items_capacity(ESTIMATED_ENTRIES)
            .weight_capacity(CAPACITY_BYTES)
            .build();
        let cache = match options {
            Ok(options) => {
                Cache::with_options(options, ByLength, DefaultHashBuilder::default(), DefaultLifecycle::default())
            }
            Err(_) => Cache::with_weighter(ESTIMATED_ENTRIES, CAPACITY_BYTES, ByLength),
        };
        Self(cache)
    }
}

impl Listings {
    /// The definitions of `tools`, with commas between them.
    pub fn joined(&self, catalogue: &Catalogue, tools: FixedBitSet, form: OutputForm) -> Bytes {
        let key = ListingKey { catalogue: catalogue.id(), form, tools };
        if let Some(listing) = self.0.get(&key) {
            return listing;
        }
        let listing = Bytes::from(catalogue.definitions(key.tools.ones(), form));
        self.0.insert(key, listing.clone());
        listing
    }
}
