//! This process's copy of the connections that are in use.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};
use quick_cache::sync::Cache;
use quick_cache::{Equivalent, UnitWeighter};
use tokio::sync::watch;
use toolgate_core::ledger::{Holder, Ledger};
use toolgate_core::unique_id;
use toolgate_upstream::credential::TokenError;

use super::connection::Connection;
use crate::identity::seal::Sealer;
use crate::store::database::{ConnectionKey, Database, DatabaseError, ServerRef};

const CAPACITY_BYTES: usize = 128 << 20;
/// Roughly what an entry takes, with tokens of up to [`SHORT_TOKENS_BYTES`].
const ENTRY_BYTES: usize = 1200;
const SHORT_TOKENS_BYTES: usize = 200;
const ESTIMATED_ENTRIES: usize = 1000;

pub struct ConnectionCache {
    entries: Cache<ConnectionKey, Arc<Entry>>,
    /// Decides which entries give way, so that one server's or caller's many do not push out the others'.
    ledger: Mutex<Ledger<(ConnectionKey, u64)>>,
    /// Numbers the reads and writes as they begin, so that a slow one cannot undo what a later one found.
    clock: AtomicU64,
    /// What was read before this may have changed unannounced.
    missed_changes_at: AtomicU64,
}

/// It is in the cache before its row is read, so that no change of the row goes past it.
pub struct Entry {
    pub key: ConnectionKey,
    /// Held while the row is read or refreshed, so that of this process's calls only one does that.
    pub turn: Arc<tokio::sync::Mutex<()>>,
    id: u64,
    holder: Holder,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    pub connection: Option<Arc<Connection>>,
    /// When the service last answered 401 to the connection's present token.
    pub refused_at: Option<Instant>,
    /// Whether that was after the row was last read, so that there may be a newer token.
    pub needs_reading: bool,
    /// Why the latest read or refresh gave no token.
    pub failure: Option<(Instant, Arc<TokenError>)>,
    /// The scopes that the service last found the connection to lack, and when.
    pub lacking: Option<(Instant, Vec<String>)>,
    /// Tells when the person connects or disconnects. It is made for the first who listens.
    changes: Option<watch::Sender<()>>,
    read_at: u64,
    /// What the ledger counts for long tokens.
    extra_bytes: usize,
}

/// Looks an entry up without copying. It must hash as [`ConnectionKey`] does, so the fields are in the same order.
#[derive(Hash)]
pub struct BorrowedKey<'a> {
    pub server: &'a ServerRef,
    pub source: &'a str,
    pub issuer: &'a str,
    pub subject: &'a str,
}

impl Equivalent<ConnectionKey> for BorrowedKey<'_> {
    fn equivalent(&self, key: &ConnectionKey) -> bool {
        (self.server, self.source, self.issuer, self.subject)
            == (&key.server, &*key.source, &*key.issuer, &*key.subject)
    }
}

impl Entry {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

impl State {
    pub fn has_been_read(&self) -> bool {
        self.read_at > 0
    }

    pub fn changes(&mut self) -> watch::Receiver<()> {
        self.changes.get_or_insert_default().subscribe()
    }
}

impl Default for ConnectionCache {
    fn default() -> Self {
        Self {
            // The cache has room for more than the ledger allows, and so evicts nothing by itself.
            entries: Cache::with_weighter(ESTIMATED_ENTRIES, (4 * CAPACITY_BYTES / ENTRY_BYTES) as u64, UnitWeighter),
            ledger: Mutex::new(Ledger::new(CAPACITY_BYTES)),
            clock: 1.into(),
            missed_changes_at: 0.into(),
        }
    }
}

impl ConnectionCache {
    pub fn get(&self, key: &BorrowedKey<'_>) -> Option<Arc<Entry>> {
        self.entries.get(key)
    }

    /// A new entry counts against the share of `holder`.
    pub fn get_or_add(&self, key: ConnectionKey, holder: Holder) -> Arc<Entry> {
        let mut ledger = self.ledger.lock();
        if let Some(entry) = self.entries.get(&key) {
            return entry;
        }
        let entry = Arc::new(Entry { key, turn: Arc::default(), id: unique_id(), holder, state: Mutex::default() });
        self.entries.insert(entry.key.clone(), entry.clone());
        self.count(&mut ledger, &entry, ENTRY_BYTES + entry.key.subject.len());
        entry
    }

    fn count(&self, ledger: &mut Ledger<(ConnectionKey, u64)>, entry: &Entry, bytes: usize) {
        for (key, id) in ledger.add(entry.holder, (entry.key.clone(), entry.id), bytes, u64::MAX) {
            self.entries.remove_if(&key, |entry| entry.id == id);
        }
    }

    /// Whether `state` can be used without reading its row again.
    pub fn is_current(&self, state: &State) -> bool {
        !state.needs_reading && state.read_at > self.missed_changes_at.load(Ordering::Relaxed)
    }

    /// Brings `entry` up to date, and returns what its row holds.
    pub async fn read(
        &self,
        entry: &Entry,
        database: &Database,
        sealer: &Sealer,
    ) -> Result<Option<Arc<Connection>>, DatabaseError> {
        let read_at = self.tick();
        let row = database.connection(&entry.key).await?;
        let connection = row.as_ref().and_then(|row| Connection::open(row, sealer)).map(Arc::new);
        if row.is_some() && connection.is_none() {
            let (server, subject) = (&*entry.key.server.id, &*entry.key.subject);
            tracing::warn!(server, subject, "a connection was sealed with a key that is not among `state_keys`");
        }
        self.keep(entry, read_at, connection.clone());
        Ok(connection)
    }

    /// `read_at` is the [`ConnectionCache::tick`] from before the row was read or written.
    pub fn keep(&self, entry: &Entry, read_at: u64, connection: Option<Arc<Connection>>) {
        let bytes = connection.as_ref().map_or(0, |connection| {
            connection.access_token.len() + connection.refresh_token.as_ref().map_or(0, String::len)
        });
        let mut state = entry.state();
        if read_at < state.read_at {
            return;
        }
        if state.connection.as_ref().map(|known| known.version) != connection.as_ref().map(|found| found.version) {
            (state.refused_at, state.failure) = (None, None);
        }
        if state.connection.as_ref().map(|known| known.id) != connection.as_ref().map(|found| found.id) {
            state.lacking = None;
            if let Some(changes) = &state.changes {
                changes.send_replace(());
            }
        }
        (state.connection, state.read_at, state.needs_reading) = (connection, read_at, false);
        let growth = bytes.saturating_sub(SHORT_TOKENS_BYTES + state.extra_bytes);
        state.extra_bytes += growth;
        drop(state);
        if growth > 0 {
            self.count(&mut self.ledger.lock(), entry, growth);
        }
    }

    pub fn tick(&self) -> u64 {
        self.clock.fetch_add(1, Ordering::Relaxed)
    }

    /// Reads a row that has changed, if it is in use here. Waiting for its next use would lose it in an outage.
    pub async fn follow(&self, key: &ConnectionKey, database: &Database, sealer: &Sealer) -> Result<(), DatabaseError> {
        match self.entries.peek(key) {
            Some(entry) => self.read(&entry, database, sealer).await.map(drop),
            None => Ok(()),
        }
    }

    /// Has each entry read again before its next use.
    pub(super) fn doubt_all(&self) {
        self.missed_changes_at.store(self.tick(), Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use toolgate_core::ledger::Tenant;

    use super::*;
    use crate::identity::directory::connection::Origins;

    fn entry(cache: &ConnectionCache, server: &str, subject: usize) -> Arc<Entry> {
        let (source, issuer, subject) = ("git".into(), "corp".into(), subject.to_string().into());
        let key = ConnectionKey { server: ServerRef::in_files(server.into()), source, issuer, subject };
        cache.get_or_add(key, Holder::new(Tenant::named(server), None))
    }

    fn connection(token_bytes: usize) -> Option<Arc<Connection>> {
        let origins = Origins { api: String::new(), token: None, revoke: None, proxies: Vec::new(), client: None };
        Some(Connection::pasted(&"x".repeat(token_bytes), origins, 0).into())
    }

    #[test]
    fn one_servers_connections_do_not_push_out_anothers() {
        let cache = ConnectionCache::default();
        entry(&cache, "quiet", 0);
        let long = connection(1 << 20);
        for subject in 0..200 {
            cache.keep(&entry(&cache, "noisy", subject), cache.tick(), long.clone());
        }
        let has = |(server, subject): (&str, &str)| {
            let server = &ServerRef::in_files(server.into());
            cache.get(&BorrowedKey { server, source: "git", issuer: "corp", subject }).is_some()
        };
        assert_eq!([("quiet", "0"), ("noisy", "0"), ("noisy", "199")].map(has), [true, false, true]);
    }

    #[test]
    fn a_slow_read_does_not_bring_back_a_removed_connection() {
        let cache = ConnectionCache::default();
        let entry = entry(&cache, "a", 0);
        let slow = cache.tick();
        cache.keep(&entry, cache.tick(), None);
        cache.keep(&entry, slow, connection(10));
        assert!(entry.state().connection.is_none());
    }
}
