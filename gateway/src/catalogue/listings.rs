//! A cache of tool definitions that are already joined into a listing.

use bytes::Bytes;
use fixedbitset::FixedBitSet;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};
use toolgate_core::tool::OutputForm;

use super::Catalogue;

const CAPACITY_BYTES: u64 = 64 << 20;

type Key = (u64, OutputForm, FixedBitSet);

/// The joined definitions of each set of tools that callers have been shown. Servers with one catalogue share them.
pub struct Listings(Cache<Key, Bytes, ByLength>);

#[derive(Clone)]
struct ByLength;

impl Weighter<Key, Bytes> for ByLength {
    fn weight(&self, (.., tools): &Key, listing: &Bytes) -> u64 {
        (listing.len() + tools.len() / 8 + 128) as u64
    }
}

impl Default for Listings {
    fn default() -> Self {
        // One shard, because a listing cannot be larger than its shard.
        let options =
            OptionsBuilder::new().shards(1).estimated_items_capacity(4096).weight_capacity(CAPACITY_BYTES).build();
        Self(match options {
            Ok(options) => {
                Cache::with_options(options, ByLength, DefaultHashBuilder::default(), DefaultLifecycle::default())
            }
            Err(_) => Cache::with_weighter(4096, CAPACITY_BYTES, ByLength),
        })
    }
}

impl Listings {
    /// The definitions of `tools`, with commas between them.
    pub fn joined(&self, catalogue: &Catalogue, tools: FixedBitSet, form: OutputForm) -> Bytes {
        let key = (catalogue.id(), form, tools);
        self.0.get(&key).unwrap_or_else(|| {
            let joined = Bytes::from(catalogue.definitions(key.2.ones(), form));
            self.0.insert(key, joined.clone());
            joined
        })
    }
}
