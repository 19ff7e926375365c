//! The counts that are not in the database yet. A name stays until its hour ends, so counting it again takes only a
//! shared lock, and the bounds on names are bounds on an hour's rows too.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use dashmap::DashMap;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use toolgate_core::Caller;
use toolgate_core::caller::CallerId;

use crate::store::database::{Counts, ServerRef, UsageKey, UsageRow};

/// Stands for the tools and the callers that have no row of their own.
const OTHER: &str = "(other)";
const ANONYMOUS: &str = "(anonymous)";
/// A server has room for this many tools, and as many callers, whatever the others use.
const OWN_NAMES: usize = 32;
/// Of the tools of one server, and of its callers.
const MAX_NAMES: usize = 10_000;
/// What all servers together have beyond their own.
const SHARED_NAMES: usize = 200_000;
const MAX_NAME_BYTES: usize = 512;
/// So many that a new name seldom waits for a pass over all servers.
const SHARDS: usize = 256;

pub struct CountedCall<'a> {
    pub server: &'a str,
    pub owner: &'a str,
    /// `None` unless the server has this tool.
    pub tool: Option<&'a str>,
    pub caller: Option<&'a Caller>,
    pub has_failed: bool,
}

pub struct Tallies {
    /// By server id. There is more than one only in an hour in which the id changes its owner.
    servers: DashMap<Arc<str>, Vec<Tally>, RandomState>,
    shared_names: AtomicUsize,
}

struct Tally {
    server: ServerRef,
    tools: HashMap<Arc<str>, Counter>,
    callers: HashMap<CallerId, (UsageKey, Counter)>,
    other_tools: Counter,
    other_callers: Counter,
    anonymous: Counter,
}

#[derive(Default)]
struct Counter {
    calls: AtomicU64,
    errors: AtomicU64,
}

impl Default for Tallies {
    fn default() -> Self {
        Self { servers: DashMap::with_hasher_and_shard_amount(RandomState::default(), SHARDS), shared_names: 0.into() }
    }
}

impl Tallies {
    pub fn count(&self, call: &CountedCall<'_>) {
        if let Some(tallies) = self.servers.get(call.server)
            && let Some(tally) = tallies.iter().find(|tally| &*tally.server.owner == call.owner)
            && let Some(tool) = self.tool_counter(tally, call.tool)
            && let Some(caller) = self.caller_counter(tally, call.caller)
        {
            tool.add(call);
            caller.add(call);
            return;
        }
        self.count_with_new_names(call);
    }

    #[cold]
    fn count_with_new_names(&self, call: &CountedCall<'_>) {
        let mut entry = self.servers.entry(call.server.into()).or_default();
        let (id, tallies) = entry.pair_mut();
        let position = tallies.iter().position(|tally| &*tally.server.owner == call.owner).unwrap_or_else(|| {
            tallies.reserve_exact(1);
            tallies.push(Tally::new(ServerRef { id: id.clone(), owner: call.owner.into() }));
            tallies.len() - 1
        });
        let Some(tally) = tallies.get_mut(position) else { return };
        let shared_before = tally.shared_names();
        if let (None, Some(name)) = (self.tool_counter(tally, call.tool), call.tool) {
            tally.tools.insert(name.into(), Counter::default());
        }
        if let (None, Some(caller)) = (self.caller_counter(tally, call.caller), call.caller) {
            let key = UsageKey::Caller { issuer: (*caller.issuer).into(), subject: (*caller.subject).into() };
            tally.callers.insert(caller.id(), (key, Counter::default()));
        }
        self.shared_names.fetch_add(tally.shared_names() - shared_before, Relaxed);
        self.tool_counter(tally, call.tool).unwrap_or(&tally.other_tools).add(call);
        self.caller_counter(tally, call.caller).unwrap_or(&tally.other_callers).add(call);
    }

    /// `None` if the tool is to get a counter.
    fn tool_counter<'a>(&self, tally: &'a Tally, tool: Option<&str>) -> Option<&'a Counter> {
        let Some(name) = tool else { return Some(&tally.other_tools) };
        match tally.tools.get(name) {
            None if !self.has_room(tally.tools.len()) || !can_be_stored(name) => Some(&tally.other_tools),
            counter => counter,
        }
    }

    /// `None` if the caller is to get a counter.
    fn caller_counter<'a>(&self, tally: &'a Tally, caller: Option<&Caller>) -> Option<&'a Counter> {
        let Some(caller) = caller else { return Some(&tally.anonymous) };
        if let Some((_, counter)) = tally.callers.get(&caller.id()) {
            return Some(counter);
        }
        // Rows without an issuer are those of `OTHER` and `ANONYMOUS`.
        let has_name = !caller.issuer.is_empty() && can_be_stored(&caller.issuer) && can_be_stored(&caller.subject);
        if has_name && self.has_room(tally.callers.len()) { None } else { Some(&tally.other_callers) }
    }

    /// Whether a server with so many tools, or callers, may have another.
    fn has_room(&self, names: usize) -> bool {
        names < OWN_NAMES || (names < MAX_NAMES && self.shared_names.load(Relaxed) < SHARED_NAMES)
    }

    /// Takes what has been counted since the last time, as rows of `hour`.
    pub fn take(&self, hour: u64) -> Vec<UsageRow> {
        let mut rows = Vec::new();
        for tallies in &self.servers {
            tallies.iter().for_each(|tally| tally.take(hour, &mut rows));
        }
        rows
    }

    /// Like [`Tallies::take`], and forgets the names too.
    pub fn end_hour(&self, hour: u64) -> Vec<UsageRow> {
        let mut rows = Vec::new();
        self.servers.retain(|_, tallies| {
            for tally in tallies {
                tally.take(hour, &mut rows);
                self.shared_names.fetch_sub(tally.shared_names(), Relaxed);
            }
            false
        });
        rows
    }

    pub fn is_empty(&self) -> bool {
        self.servers.is_empty()
    }
}

/// PostgreSQL bounds the keys of an index, and has no NUL in a text.
fn can_be_stored(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES && !name.contains('\0')
}

impl Tally {
    fn new(server: ServerRef) -> Self {
        Self {
            server,
            tools: HashMap::default(),
            callers: HashMap::default(),
            other_tools: Counter::default(),
            other_callers: Counter::default(),
            anonymous: Counter::default(),
        }
    }

    fn shared_names(&self) -> usize {
        self.tools.len().saturating_sub(OWN_NAMES) + self.callers.len().saturating_sub(OWN_NAMES)
    }

    fn take(&self, hour: u64, rows: &mut Vec<UsageRow>) {
        let mut take = |counter: &Counter, key: &dyn Fn() -> UsageKey| {
            let counts = counter.take();
            if counts != Counts::default() {
                rows.push(UsageRow { server: self.server.clone(), hour, key: key(), counts });
            }
        };
        for (name, counter) in &self.tools {
            take(counter, &|| UsageKey::Tool(name.clone()));
        }
        for (key, counter) in self.callers.values() {
            take(counter, &|| key.clone());
        }
        take(&self.other_tools, &|| UsageKey::Tool(OTHER.into()));
        take(&self.other_callers, &|| UsageKey::Caller { issuer: "".into(), subject: OTHER.into() });
        take(&self.anonymous, &|| UsageKey::Caller { issuer: "".into(), subject: ANONYMOUS.into() });
    }
}

impl Counter {
    fn add(&self, call: &CountedCall<'_>) {
        self.calls.fetch_add(1, Relaxed);
        if call.has_failed {
            self.errors.fetch_add(1, Relaxed);
        }
    }

    fn take(&self) -> Counts {
        let errors = self.errors.swap(0, Relaxed);
        Counts { calls: self.calls.swap(0, Relaxed), errors }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use toolgate_core::caller::Proof;

    use super::*;

    fn call_as(tallies: &Tallies, server: &str, subject: &str) {
        let caller = Caller::new(json!({"iss": "corp", "sub": subject}), Proof::Asserted);
        tallies.count(&CountedCall {
            server,
            owner: "files",
            tool: Some("get"),
            caller: Some(&caller),
            has_failed: false,
        });
    }

    fn calls_by_caller(rows: &[UsageRow], server: &str) -> HashMap<String, u64> {
        let of_caller = |row: &UsageRow| match &row.key {
            UsageKey::Caller { subject, .. } => Some((subject.to_string(), row.counts.calls)),
            UsageKey::Tool(_) => None,
        };
        rows.iter().filter(|row| &*row.server.id == server).filter_map(of_caller).collect()
    }

    #[test]
    fn a_flood_of_callers_is_folded_and_leaves_other_servers_their_share() {
        let tallies = Tallies::default();
        (0..MAX_NAMES + 5).for_each(|number| call_as(&tallies, "flooded", &number.to_string()));
        tallies.shared_names.fetch_add(SHARED_NAMES, Relaxed);
        (0..OWN_NAMES + 2).for_each(|number| call_as(&tallies, "quiet", &number.to_string()));
        call_as(&tallies, "odd", "a\0b");

        let rows = tallies.end_hour(0);
        let (flooded, quiet) = (calls_by_caller(&rows, "flooded"), calls_by_caller(&rows, "quiet"));
        assert_eq!((flooded.len(), flooded[OTHER]), (MAX_NAMES + 1, 5));
        assert_eq!((quiet.len(), quiet[OTHER]), (OWN_NAMES + 1, 2));
        assert_eq!(calls_by_caller(&rows, "odd")[OTHER], 1);
        assert!(tallies.is_empty());
        assert_eq!(tallies.shared_names.load(Relaxed), SHARED_NAMES);
    }

    #[test]
    fn no_call_is_lost_while_counts_are_taken() {
        let tallies = Tallies::default();
        let mut rows = Vec::new();
        std::thread::scope(|scope| {
            let threads = [(); 2].map(|()| scope.spawn(|| (0..5000).for_each(|_| call_as(&tallies, "a", "ann"))));
            while !threads.iter().all(|thread| thread.is_finished()) {
                rows.extend(tallies.take(0));
                rows.extend(tallies.end_hour(0));
            }
        });
        rows.extend(tallies.take(0));
        // Each call is in a row of its tool and in one of its caller.
        assert_eq!(rows.iter().map(|row| row.counts.calls).sum::<u64>(), 2 * 10_000);
    }
}
