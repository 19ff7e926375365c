//! The tasks whose calls run in this process, and the one heartbeat by which other replicas know that it lives.

use std::collections::hash_map::Entry;
use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use sqlx::query;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use toolgate_core::caller::now;
use toolgate_core::crypto::{hex, random};

use super::error::DatabaseError;
use super::handle::{Database, time};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
const LEASE_SECONDS: u64 = 8;
/// A lease also runs out during an outage of the database, so its replica gets this long to renew it.
const GRACE: Duration = Duration::from_secs(3);
/// A burst of tasks queues here, and not ahead of the heartbeat and of sign-ins.
const MAX_WRITERS: usize = 4;
/// For storing that the calls were cut off.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

pub struct RunningTasks {
    database: Arc<Database>,
    /// Names this process, and its lease.
    pub replica: String,
    cancellations: Mutex<HashMap<String, CancellationToken>>,
    /// It runs while there is a task.
    heartbeat: Mutex<Weak<AbortOnDropHandle<()>>>,
    writers: Semaphore,
    tracker: TaskTracker,
    /// Cancelled when the process waits for them no longer.
    pub exiting: CancellationToken,
}

/// One task's entry, which is removed when this is dropped.
pub struct RunningTask {
    tasks: Arc<RunningTasks>,
    id: String,
    pub cancellation: CancellationToken,
    _heartbeat: Arc<AbortOnDropHandle<()>>,
    _tracked: TaskTrackerToken,
}

impl RunningTasks {
    pub fn new(database: Arc<Database>) -> Arc<Self> {
        Arc::new(Self {
            database,
            replica: format!("tasks/{}", hex(&random::<16>())),
            cancellations: Mutex::default(),
            heartbeat: Mutex::default(),
            writers: Semaphore::new(MAX_WRITERS),
            tracker: TaskTracker::new(),
            exiting: CancellationToken::new(),
        })
    }

    /// `None` if the task is running here already.
    pub fn enter(self: &Arc<Self>, id: &str) -> Option<RunningTask> {
        let cancellation = match self.cancellations.lock().entry(id.to_owned()) {
            Entry::Occupied(_) => return None,
            Entry::Vacant(entry) => entry.insert(CancellationToken::new()).clone(),
        };
        let (tasks, id) = (self.clone(), id.to_owned());
        Some(RunningTask { tasks, id, cancellation, _heartbeat: self.heartbeat(), _tracked: self.tracker.token() })
    }

    fn heartbeat(self: &Arc<Self>) -> Arc<AbortOnDropHandle<()>> {
        let mut current = self.heartbeat.lock();
        let start = || Arc::new(AbortOnDropHandle::new(tokio::spawn(self.clone().keep_beating())));
        let heartbeat = current.upgrade().unwrap_or_else(start);
        *current = Arc::downgrade(&heartbeat);
        heartbeat
    }

    async fn keep_beating(self: Arc<Self>) {
        loop {
            if let Err(error) = self.beat().await {
                tracing::debug!("the heartbeat of the running tasks failed: {error}");
            }
            tokio::time::sleep(HEARTBEAT_INTERVAL).await;
        }
    }

    /// Renews the lease, and stops the calls that were cancelled on other replicas.
    async fn beat(&self) -> Result<(), DatabaseError> {
        let renew = query(
            "INSERT INTO leases (id, holder, expires_at) VALUES ($1, $1, $2)
             ON CONFLICT (id) DO UPDATE SET expires_at = $2",
        );
        self.database.execute(renew.bind(&*self.replica).bind(time(now() + LEASE_SECONDS))).await?;
        let cancelled = self.database.cancelled_tasks(&self.replica).await?;
        cancelled.iter().for_each(|id| self.cancel(id));
        // The next beat must not be late, so it may have to take the rest.
        let forget = async {
            for id in &cancelled {
                self.database.forget_cancelled_task(id).await?;
            }
            Ok(())
        };
        tokio::time::timeout(HEARTBEAT_INTERVAL, forget).await.unwrap_or(Ok(()))
    }

    /// Stops the task's call if it runs here.
    pub fn cancel(&self, id: &str) {
        if let Some(cancellation) = self.cancellations.lock().get(id) {
            cancellation.cancel();
        }
    }

    /// It takes a few seconds to say yes.
    pub async fn has_died(&self, replica: &str) -> Result<bool, DatabaseError> {
        let has_lease = || async {
            let select = query("SELECT id FROM leases WHERE id = $1 AND expires_at > $2");
            self.database.fetch_optional(select.bind(replica).bind(time(now()))).await.map(|row| row.is_some())
        };
        let deadline = tokio::time::Instant::now() + GRACE;
        while replica != self.replica && !has_lease().await? {
            if tokio::time::Instant::now() > deadline {
                return Ok(true);
            }
            tokio::time::sleep(HEARTBEAT_INTERVAL / 4).await;
        }
        Ok(false)
    }

    /// Runs statements that change tasks, a few at a time.
    pub async fn in_turn<T>(&self, write: impl Future<Output = T>) -> T {
        let _turn = self.writers.acquire().await;
        write.await
    }

    /// Returns when none is running.
    pub async fn finished(&self) {
        self.tracker.close();
        self.tracker.wait().await;
    }

    /// Ends those that are left, so that they are audited and reported as failed.
    pub async fn cut_off(&self) {
        self.exiting.cancel();
        let _ = tokio::time::timeout(EXIT_TIMEOUT, self.finished()).await;
    }
}

impl Drop for RunningTask {
    fn drop(&mut self) {
        self.tasks.cancellations.lock().remove(&self.id);
    }
}
