//! Following the database, and answering from what is known of it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use toolgate_core::Caller;
use toolgate_core::caller::{Proof, now};

use super::connection::Connection;
use super::connection_cache::{ConnectionCache, Entry};
use super::key_file;
use super::records::Records;
use super::resealing::reseal_all;
use super::tenant_inbox::TenantInbox;
use crate::identity::api_key::ApiKey;
use crate::identity::rejection::{Check, Rejection};
use crate::identity::seal::Sealer;
use crate::store::database::{Change, Changes, ConnectionKey, ConnectionRow, Database, DatabaseError, Leases, Topic};

const POLL_INTERVAL: Duration = Duration::from_millis(400);
/// Made-up keys cause at most one read in this time.
const MIN_READ_INTERVAL: Duration = Duration::from_millis(25);
const SWEEP_INTERVAL: Duration = Duration::from_secs(300);
const KEY_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// The process has one. It opens nothing until it is told to read or to follow.
pub struct Directory {
    database: Arc<Database>,
    leases: Leases,
    records: Records,
    connections: ConnectionCache,
    tenant_inbox: TenantInbox,
    /// The refreshes of connections, which outlive the calls that began them.
    refreshes: TaskTracker,
    keys: Mutex<SealingKeys>,
    sealer: ArcSwap<Sealer>,
    /// Until this is set, callers are checked against nothing.
    is_in_use: AtomicBool,
    /// While this is set, every caller is refused, as any of them might be blocked.
    awaits_first_read: AtomicBool,
    progress: tokio::sync::Mutex<Progress>,
    /// Why the latest read failed.
    failure: Mutex<Option<DatabaseError>>,
    /// Tells that some caller may have been stopped.
    stops: watch::Sender<()>,
    tasks: OnceLock<[AbortOnDropHandle<()>; 2]>,
}

#[derive(Default)]
struct SealingKeys {
    /// Those of `state_keys`.
    configured: Option<Sealer>,
    /// It still opens what it sealed once there are `state_keys`.
    beside_file: Option<Sealer>,
}

#[derive(Default)]
struct Progress {
    revision: Option<i64>,
    /// When the latest read began that has ended.
    read_at: Option<Instant>,
}

impl Directory {
    pub fn new(database: Database) -> Arc<Self> {
        let database = Arc::new(database);
        Arc::new(Self {
            leases: Leases::new(database.clone()),
            database,
            records: Records::default(),
            connections: ConnectionCache::default(),
            tenant_inbox: TenantInbox::default(),
            refreshes: TaskTracker::new(),
            keys: Mutex::default(),
            sealer: ArcSwap::default(),
            is_in_use: false.into(),
            awaits_first_read: false.into(),
            progress: Default::default(),
            failure: Mutex::default(),
            stops: watch::Sender::new(()),
            tasks: OnceLock::new(),
        })
    }

    pub fn database(&self) -> &Arc<Database> {
        &self.database
    }

    /// The subject of whoever made the caller's API key, if they have one and that is known.
    pub fn key_maker(&self, caller: &Caller) -> Option<String> {
        match caller.proof() {
            Proof::Issued(issued) => self.records.key(&issued.id)?.row.created_by.clone(),
            Proof::Bearer(_) | Proof::Asserted => None,
        }
    }

    pub fn tenant_inbox(&self) -> &TenantInbox {
        &self.tenant_inbox
    }

    pub fn leases(&self) -> &Leases {
        &self.leases
    }

    /// Seals what must outlast the process.
    pub fn sealer(&self) -> arc_swap::Guard<Arc<Sealer>> {
        self.sealer.load()
    }

    /// `None` where the configuration has no `state_keys`.
    pub fn use_state_keys(&self, sealer: Option<Sealer>) {
        self.change_keys(|keys| keys.configured = sealer);
    }

    fn change_keys(&self, change: impl FnOnce(&mut SealingKeys)) {
        let mut keys = self.keys.lock();
        change(&mut keys);
        let [first, second] = [&keys.configured, &keys.beside_file].map(|sealer| sealer.clone().unwrap_or_default());
        let before = self.sealer.swap(first.followed_by(&second).into());
        // Other tenants may open now.
        if self.has_been_read() && !before.key_ids().eq(self.sealer().key_ids()) {
            self.tenant_inbox.doubt_all();
        }
    }

    /// Refuses every caller until the database has been read.
    pub fn require(&self) {
        self.awaits_first_read.store(true, Ordering::Relaxed);
        self.is_in_use.store(true, Ordering::Release);
    }

    pub fn is_ready(&self) -> bool {
        !self.awaits_first_read.load(Ordering::Acquire)
    }

    pub fn has_been_read(&self) -> bool {
        self.is_in_use.load(Ordering::Acquire) && self.is_ready()
    }

    /// Keeps up with the database for as long as this lives, and removes its expired rows.
    pub fn follow(self: &Arc<Self>) {
        self.tasks.get_or_init(|| {
            let directory = Arc::downgrade(self);
            [tokio::spawn(poll(directory.clone())), tokio::spawn(sweep(directory))].map(AbortOnDropHandle::new)
        });
    }

    /// For a feature that opens the database only when it first needs it. If that fails, it is not followed.
    pub async fn begin_use(self: &Arc<Self>) -> Result<(), DatabaseError> {
        if self.is_up() != Some(true) {
            self.catch_up().await?;
            self.follow();
        }
        Ok(())
    }

    /// Only for `serve`: another command may be trying out keys that the replicas do not have yet.
    pub fn keep_resealed(self: &Arc<Self>) {
        tokio::spawn(reseal(Arc::downgrade(self)));
    }

    /// Whether the latest read went well. `None` where the database is not followed.
    pub fn is_up(&self) -> Option<bool> {
        self.tasks.get().map(|_| self.has_been_read() && self.failure.lock().is_none())
    }

    /// Takes in every change that was made before this call. Those who call together share one read.
    pub async fn catch_up(&self) -> Result<(), DatabaseError> {
        let asked_at = Instant::now();
        let mut progress = self.progress.lock().await;
        if let Some(read_at) = progress.read_at {
            if read_at > asked_at {
                return self.failure.lock().clone().map_or(Ok(()), Err);
            }
            tokio::time::sleep_until(read_at + MIN_READ_INTERVAL).await;
        }
        let read_at = Instant::now();
        let outcome = self.read(progress.revision).await;
        progress.read_at = Some(read_at);
        *self.failure.lock() = outcome.as_ref().err().cloned();
        // What comes back after an outage may be a backup or a standby, whose revisions name other changes.
        progress.revision = outcome.as_ref().ok().copied();
        outcome?;
        self.awaits_first_read.store(false, Ordering::Release);
        self.is_in_use.store(true, Ordering::Release);
        Ok(())
    }

    /// For a command that only looks. Unlike following, this migrates nothing and makes no key file.
    pub async fn read_once(&self) -> Result<(), DatabaseError> {
        self.read_key_if_present()?;
        if self.database.open_to_read().await? {
            self.records.read_all(&self.database).await?;
        }
        self.is_in_use.store(true, Ordering::Release);
        Ok(())
    }

    /// Takes the key that is beside the database's file, if there is one.
    pub fn read_key_if_present(&self) -> Result<(), DatabaseError> {
        if let Some(database) = self.database.file() {
            let key = key_file::read(database)?;
            self.change_keys(|keys| keys.beside_file = key);
        }
        Ok(())
    }

    /// Returns the revision that is now known.
    async fn read(&self, known: Option<i64>) -> Result<i64, DatabaseError> {
        self.database.open().await?;
        self.read_key_file(!self.has_been_read())?;
        let (revision, changes) = self.database.changes_since(known).await?;
        match changes {
            Changes::Unknown => {
                self.connections.doubt_all();
                self.tenant_inbox.doubt_all();
                self.records.read_all(&self.database).await?;
                self.stops.send_replace(());
            }
            Changes::These(changes) => {
                for change in changes {
                    self.apply(change).await?;
                }
            }
        }
        Ok(revision)
    }

    async fn apply(&self, change: Change) -> Result<(), DatabaseError> {
        match change.topic {
            Topic::Connection => {
                if let Some(key) = ConnectionKey::named_by(&change) {
                    self.follow_connection(&key).await?;
                }
            }
            Topic::Tenant => self.tenant_inbox.note_change(&change.id),
            Topic::DeletedTenant => {
                if let Ok(tenant) = serde_json::from_str(&change.id) {
                    self.tenant_inbox.note_deletion(tenant);
                }
            }
            Topic::ApiKey | Topic::Block | Topic::EndedSignIn => {
                if self.records.apply(change, &self.database).await? {
                    self.stops.send_replace(());
                }
            }
        }
        Ok(())
    }

    fn read_key_file(&self, is_first_read: bool) -> Result<(), DatabaseError> {
        let Some(database) = self.database.file() else { return Ok(()) };
        let has_no_key = matches!(*self.keys.lock(), SealingKeys { configured: None, beside_file: None });
        if has_no_key {
            key_file::create(database)?;
        }
        if has_no_key || is_first_read {
            self.read_key_if_present()?;
        }
        Ok(())
    }

    /// Rejects a caller who is blocked, or whose key or sign-in has been revoked.
    pub fn check(&self, caller: &Caller) -> Result<(), Rejection> {
        if !self.is_in_use.load(Ordering::Acquire) {
            return Ok(());
        }
        self.check_is_ready()?;
        self.records.check(caller)
    }

    pub(in crate::identity) fn check_is_ready(&self) -> Result<(), Rejection> {
        if self.is_ready() { Ok(()) } else { Err(Check::IssuerReachable.fails("the database has not been read yet")) }
    }

    /// Returns once `caller` is blocked, or their key or sign-in is revoked. That never happens to an anonymous one.
    pub async fn stopped(&self, caller: Option<&Caller>) -> Rejection {
        let Some(caller) = caller else { return std::future::pending().await };
        let mut stops = self.stops.subscribe();
        loop {
            if let Err(rejection) = self.check(caller) {
                return rejection;
            }
            // This cannot fail while `self` has the sender.
            let _ = stops.changed().await;
        }
    }

    pub(in crate::identity) fn known_key(&self, id: &str) -> Option<Arc<ApiKey>> {
        self.records.key(id)
    }

    /// Looks for a key that may have been made a moment ago.
    pub(in crate::identity) async fn find_new_key(&self, id: &str) -> Result<Arc<ApiKey>, Rejection> {
        let failure = self.failure.lock().clone();
        let outcome = match failure {
            Some(error) => Err(error),
            None if self.tasks.get().is_some() => self.catch_up().await,
            None => Ok(()),
        };
        outcome.map_err(|error| Check::IssuerReachable.fails(error.to_string()))?;
        self.records.key(id).ok_or_else(|| Check::Revocation.fails("there is no such key; it may have been revoked"))
    }

    pub(in crate::identity) fn connections(&self) -> &ConnectionCache {
        &self.connections
    }

    pub(in crate::identity) async fn read_connection(
        &self,
        entry: &Entry,
    ) -> Result<Option<Arc<Connection>>, DatabaseError> {
        self.connections.read(entry, &self.database, &self.sealer.load_full()).await
    }

    pub(in crate::identity) async fn follow_connection(&self, key: &ConnectionKey) -> Result<(), DatabaseError> {
        self.connections.follow(key, &self.database, &self.sealer.load_full()).await
    }

    /// `None` if none of the keys opens it.
    pub fn connected_at(&self, row: &ConnectionRow) -> Option<u64> {
        Some(Connection::open(row, &self.sealer())?.created_at)
    }

    /// Returns what it removed.
    pub async fn remove_connection(&self, key: &ConnectionKey) -> Result<Option<ConnectionRow>, DatabaseError> {
        // If a refresh comes between, its tokens are the ones to revoke.
        let row = loop {
            let Some(row) = self.database.connection(key).await? else { return Ok(None) };
            if self.database.remove_connection(key, row.version).await? {
                break row;
            }
        };
        tracing::info!(
            server = &*key.server.id,
            source = &*key.source,
            subject = &*key.subject,
            "a person disconnected"
        );
        // If this fails, the announcement still comes.
        let _ = self.follow_connection(key).await;
        Ok(Some(row))
    }

    pub(in crate::identity) fn refreshes(&self) -> &TaskTracker {
        &self.refreshes
    }

    /// Waits until each refresh of a connection has been stored. An exit before that could lose the connection.
    pub async fn finish_refreshes(&self) {
        self.refreshes.close();
        self.refreshes.wait().await;
    }

    /// Its refresh token stops working at once, and its access tokens as each replica learns of it.
    pub async fn end_sign_in(&self, id: &str) -> Result<(), DatabaseError> {
        let last_expiry = self.records.end_sign_in(id.to_owned());
        self.database.end_sign_in(id, last_expiry).await
    }
}

async fn poll(directory: Weak<Directory>) {
    let mut was_up = true;
    while let Some(directory) = directory.upgrade() {
        let outcome = directory.catch_up().await;
        drop(directory);
        match &outcome {
            Err(error) if was_up => tracing::error!("{error}; known keys and blocks stand, and nobody can sign in"),
            Ok(()) if !was_up => tracing::info!("the database answers again"),
            _ => {}
        }
        was_up = outcome.is_ok();
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

async fn sweep(directory: Weak<Directory>) {
    while let Some(directory) = directory.upgrade() {
        directory.records.forget_expired();
        if let Err(error) = directory.database.remove_expired(now()).await {
            tracing::debug!("expired rows were not removed: {error}");
        }
        drop(directory);
        tokio::time::sleep(SWEEP_INTERVAL).await;
    }
}

/// Reseals the connections and the tenants at start, and whenever the keys have changed.
async fn reseal(directory: Weak<Directory>) {
    let mut done_for: Vec<String> = Vec::new();
    while let Some(directory) = directory.upgrade() {
        let (sealer, database, is_up) = (directory.sealer.load_full(), directory.database.clone(), directory.is_up());
        drop(directory);
        if is_up == Some(true) && !sealer.key_ids().eq(&done_for) {
            match reseal_all(&database, &sealer).await {
                Ok(()) => done_for = sealer.key_ids().map(str::to_owned).collect(),
                Err(error) => tracing::debug!("connections and tenants were not resealed: {error}"),
            }
        }
        tokio::time::sleep(KEY_CHECK_INTERVAL).await;
    }
}
