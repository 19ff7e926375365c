//! Sharing a bounded cache fairly: when it is full, whoever holds the most gives way.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use crate::caller::{Caller, now};
use crate::crypto::digest;

const SWEEP_SECONDS: u64 = 30;

/// A server, as far as shares are concerned. It stays the same through reloads, and on all replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tenant(u64);

impl Tenant {
    pub fn named(name: &str) -> Self {
        Self(short_digest(&[name.as_bytes()]))
    }

    pub fn to_bytes(self) -> [u8; 8] {
        self.0.to_be_bytes()
    }
}

/// One caller of one server. The callers of an anonymous server are not told apart.
#[derive(Clone, Copy)]
pub struct Holder {
    server: u64,
    caller: u64,
}

impl Holder {
    pub fn new(Tenant(server): Tenant, caller: Option<&Caller>) -> Self {
        let caller = caller.map_or(0, |caller| short_digest(&[caller.issuer.as_bytes(), caller.subject.as_bytes()]));
        Self { server, caller }
    }

    pub fn tenant(self) -> Tenant {
        Tenant(self.server)
    }

    pub fn caller_bytes(self) -> [u8; 8] {
        self.caller.to_be_bytes()
    }
}

fn short_digest(parts: &[&[u8]]) -> u64 {
    digest(parts).first_chunk().copied().map_or(0, u64::from_be_bytes)
}

/// Says who holds what in a cache, and what the cache must forget. It is not asked on a lookup.
pub struct Ledger<K> {
    capacity: usize,
    weight: usize,
    /// By server, caller and age.
    entries: BTreeMap<(u64, u64, u64), Entry<K>>,
    added: u64,
    servers: Ranking,
    /// Each server is a group.
    callers: Ranking,
    next_sweep: u64,
}

struct Entry<K> {
    key: K,
    weight: usize,
    expires: u64,
}

/// All servers are ranked in one group.
const SERVERS: u64 = 0;

impl<K> Ledger<K> {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            weight: 0,
            entries: BTreeMap::new(),
            added: 0,
            servers: Ranking::default(),
            callers: Ranking::default(),
            next_sweep: 0,
        }
    }

    /// Notes an entry that is of use until `expires`, in seconds since 1970, and returns the keys to forget. Those are
    /// the expired ones, and then the oldest of the largest caller of the largest server.
    pub fn add(&mut self, holder: Holder, key: K, weight: usize, expires: u64) -> Vec<K> {
        let mut forgotten = self.sweep_if_due();
        self.added += 1;
        self.entries.insert((holder.server, holder.caller, self.added), Entry { key, weight, expires });
        self.account(holder, |held| held + weight);
        while self.weight > self.capacity {
            let Some(key) = self.evict() else { break };
            forgotten.push(key);
        }
        forgotten
    }

    fn evict(&mut self) -> Option<K> {
        let server = self.servers.heaviest(SERVERS)?;
        let caller = self.callers.heaviest(server)?;
        let (&oldest, _) = self.entries.range((server, caller, 0)..).next()?;
        self.remove(oldest)
    }

    fn sweep_if_due(&mut self) -> Vec<K> {
        let now = now();
        if now < self.next_sweep {
            return Vec::new();
        }
        self.next_sweep = now + SWEEP_SECONDS;
        let expired = self.entries.iter().filter(|(_, entry)| entry.expires <= now);
        let places: Vec<_> = expired.map(|(place, _)| *place).collect();
        places.into_iter().filter_map(|place| self.remove(place)).collect()
    }

    fn remove(&mut self, place: (u64, u64, u64)) -> Option<K> {
        let entry = self.entries.remove(&place)?;
        let (server, caller, _) = place;
        self.account(Holder { server, caller }, |held| held - entry.weight);
        Some(entry.key)
    }

    fn account(&mut self, holder: Holder, change: impl Fn(usize) -> usize) {
        self.weight = change(self.weight);
        self.servers.change(SERVERS, holder.server, &change);
        self.callers.change(holder.server, holder.caller, &change);
    }
}

/// The members of groups, in the order of their weight.
#[derive(Default)]
struct Ranking {
    weights: HashMap<(u64, u64), usize>,
    order: BTreeSet<(u64, usize, u64)>,
}

impl Ranking {
    fn change(&mut self, group: u64, member: u64, change: impl Fn(usize) -> usize) {
        let before = self.weights.remove(&(group, member)).unwrap_or(0);
        self.order.remove(&(group, before, member));
        let after = change(before);
        if after > 0 {
            self.weights.insert((group, member), after);
            self.order.insert((group, after, member));
        }
    }

    fn heaviest(&self, group: u64) -> Option<u64> {
        let (_, _, member) = self.order.range((group, 0, 0)..=(group, usize::MAX, u64::MAX)).next_back()?;
        Some(*member)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEVER: u64 = u64::MAX;

    #[test]
    fn a_flood_evicts_only_its_own_oldest_entries() {
        let mut ledger = Ledger::new(10);
        ledger.add(Holder { server: 1, caller: 1 }, -1, 1, NEVER);
        ledger.add(Holder { server: 2, caller: 1 }, -2, 1, NEVER);
        let flood = (0..100).flat_map(|key| ledger.add(Holder { server: 2, caller: 2 }, key, 1, NEVER));
        assert_eq!(Vec::from_iter(flood), Vec::from_iter(0..92));
    }

    #[test]
    fn many_callers_give_a_server_no_larger_share() {
        let mut ledger = Ledger::new(10);
        ledger.add(Holder { server: 1, caller: 1 }, 0, 4, NEVER);
        let evicted =
            Vec::from_iter((1..=100).flat_map(|key| ledger.add(Holder { server: 2, caller: key }, key, 1, NEVER)));
        assert_eq!(evicted.len(), 94);
        assert!(!evicted.contains(&0));
    }

    #[test]
    fn expired_entries_go_although_there_is_room() {
        let mut ledger = Ledger::new(10);
        ledger.add(Holder { server: 1, caller: 1 }, "expired", 1, now());
        ledger.next_sweep = 0;
        assert_eq!(ledger.add(Holder { server: 2, caller: 1 }, "fresh", 1, NEVER), ["expired"]);
    }
}
