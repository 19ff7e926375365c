//! Letting one task of all replicas do a job, such as using a refresh token that works only once.

use std::sync::Arc;
use std::time::Duration;

use sqlx::query;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};
use toolgate_core::caller::now;
use toolgate_core::crypto::{hex, random};
use toolgate_core::interner::Interner;

use super::error::DatabaseError;
use super::handle::{Database, time};

/// The lease of a replica that died is free again after this long.
const LEASE_SECONDS: u64 = 6;
const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);
/// A lease also runs out during an outage of the database, so its holder gets this long to renew it.
const TAKEOVER_DELAY: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(40);
/// Clients wait 30 s for a refresh.
const MAX_WAIT: Duration = Duration::from_secs(15);

pub struct Leases {
    database: Arc<Database>,
    /// Of this process's tasks that want a lease, only one asks the database.
    queues: Interner<String, Mutex<()>>,
}

pub enum Leased<T> {
    /// Someone else has done the job, with this outcome.
    Needless(T),
    Held(Lease),
}

/// It is renewed until it is dropped.
pub struct Lease {
    _release: DropGuard,
}

impl Leases {
    pub fn new(database: Arc<Database>) -> Self {
        Self { database, queues: Interner::default() }
    }

    /// Waits for the lease `name`, unless `outcome` finds that the job has been done.
    pub async fn take_unless<T, F>(&self, name: String, outcome: impl Fn() -> F) -> Result<Leased<T>, DatabaseError>
    where
        F: Future<Output = Result<Option<T>, DatabaseError>>,
    {
        let waiting = tokio::time::timeout(MAX_WAIT, self.wait(name, outcome));
        waiting.await.unwrap_or_else(|_| Err(DatabaseError::Unavailable("another request keeps a lease".to_owned())))
    }

    async fn wait<T, F>(&self, name: String, outcome: impl Fn() -> F) -> Result<Leased<T>, DatabaseError>
    where
        F: Future<Output = Result<Option<T>, DatabaseError>>,
    {
        let queue = self.queues.get_or_make(name.clone(), Mutex::default);
        let turn = queue.lock_owned().await;
        let holder = hex(&random::<16>());
        let mut refused_at: Option<Instant> = None;
        loop {
            if let Some(outcome) = outcome().await? {
                return Ok(Leased::Needless(outcome));
            }
            if take(&self.database, &name, &holder).await? {
                break;
            }
            if refused_at.get_or_insert_with(Instant::now).elapsed() > TAKEOVER_DELAY {
                let free = query("DELETE FROM leases WHERE id = $1 AND expires_at < $2");
                self.database.execute(free.bind(&*name).bind(time(now()))).await?;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        let released = CancellationToken::new();
        tokio::spawn(hold(self.database.clone(), name, holder, released.clone(), turn));
        let lease = Lease { _release: released.drop_guard() };
        // The last holder may have finished between the two steps above.
        Ok(outcome().await?.map_or(Leased::Held(lease), Leased::Needless))
    }
}

/// Takes the lease if it is free, or renews it. Returns whether `holder` has it.
async fn take(database: &Database, name: &str, holder: &str) -> Result<bool, DatabaseError> {
    let upsert = query(
        "INSERT INTO leases (id, holder, expires_at) VALUES ($1, $2, $3)
         ON CONFLICT (id) DO UPDATE SET expires_at = $3 WHERE leases.holder = $2",
    );
    Ok(database.execute(upsert.bind(name).bind(holder).bind(time(now() + LEASE_SECONDS))).await? == 1)
}

async fn hold(
    database: Arc<Database>,
    name: String,
    holder: String,
    released: CancellationToken,
    _turn: OwnedMutexGuard<()>,
) {
    // If either statement fails, the lease runs out.
    while tokio::time::timeout(RENEWAL_INTERVAL, released.cancelled()).await.is_err() {
        let _ = take(&database, &name, &holder).await;
    }
    let _ = database.execute(query("DELETE FROM leases WHERE id = $1 AND holder = $2").bind(name).bind(holder)).await;
}
