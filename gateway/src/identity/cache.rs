//! Tokens that have been verified, so that a signature is checked once and not on every request.

use std::sync::Arc;

use quick_cache::sync::Cache;
use quick_cache::{Equivalent, Weighter};
use toolgate_core::Caller;
use toolgate_core::caller::now;

use super::Issuer;
use super::keys::Key;

const CAPACITY_BYTES: u64 = 128 << 20;

#[derive(Clone)]
pub struct Verified {
    pub caller: Arc<Caller>,
    /// In seconds since 1970, exclusive.
    pub good_until: u64,
    pub key: Option<Arc<Key>>,
    /// The guard that it was first shown to, if that admitted it. No other guard takes this as a verdict.
    pub admitted_by: Option<u64>,
}

/// By issuer and token. A changed issuer is a new one, and so starts with nothing.
pub struct VerifiedTokens(Cache<(u64, Box<str>), Verified, ByLength>);

#[derive(Hash)]
struct Lookup<'a>(u64, &'a str);

impl Equivalent<(u64, Box<str>)> for Lookup<'_> {
    fn equivalent(&self, key: &(u64, Box<str>)) -> bool {
        self.0 == key.0 && *self.1 == *key.1
    }
}

#[derive(Clone)]
struct ByLength;

impl Weighter<(u64, Box<str>), Verified> for ByLength {
    /// The token is held twice, and its claims as a tree.
    fn weight(&self, (_, token): &(u64, Box<str>), _: &Verified) -> u64 {
        4 * token.len() as u64 + 1500
    }
}

impl Default for VerifiedTokens {
    fn default() -> Self {
        Self(Cache::with_weighter(30_000, CAPACITY_BYTES, ByLength))
    }
}

impl VerifiedTokens {
    pub(super) fn get(&self, issuer: &Issuer, token: &str) -> Option<Verified> {
        let is_good = |it: &Verified| now() < it.good_until && !it.key.as_ref().is_some_and(|key| key.is_withdrawn());
        self.0.get(&Lookup(issuer.id(), token)).filter(is_good)
    }

    pub(super) fn insert(&self, issuer: &Issuer, token: &str, verified: Verified) {
        self.0.insert((issuer.id(), token.into()), verified);
    }
}
