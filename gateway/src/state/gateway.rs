//! What lasts as long as the process.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arc_swap::ArcSwap;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use toolgate_core::memory::MemoryPool;

use super::snapshot::Snapshot;
use crate::catalogue::Listings;
use crate::identity::VerifiedTokens;
use crate::limits::{Pool, capacity};
use crate::notify::Outbox;
use crate::store::Store;
use crate::store::database::RunningTasks;
use crate::telemetry::Telemetry;

pub struct Gateway {
    pub snapshot: ArcSwap<Snapshot>,
    /// Tells of each new snapshot.
    pub published: watch::Sender<()>,
    pub tokens: VerifiedTokens,
    pub listings: Listings,
    pub pool: Pool,
    /// What requests and replies in flight hold.
    pub memory: Arc<MemoryPool>,
    pub store: Arc<Store>,
    pub telemetry: Telemetry,
    pub outbox: Arc<Outbox>,
    /// The calls that have become tasks of MCP.
    pub running_tasks: Arc<RunningTasks>,
    /// Every source has been tried.
    pub has_loaded: AtomicBool,
    pub is_draining: AtomicBool,
    /// Cancelled when a drain stops taking requests.
    pub closing: CancellationToken,
    /// The work that a shutdown waits for.
    pub tasks: TaskTracker,
}

impl Gateway {
    /// For commands that only ask how calls would be decided. It records nothing, and shares nothing with replicas.
    pub fn for_dry_runs(snapshot: Snapshot) -> Arc<Self> {
        Self::new(snapshot, Store::new(None), Telemetry::default(), Arc::default())
    }

    pub fn new(snapshot: Snapshot, store: Store, telemetry: Telemetry, memory: Arc<MemoryPool>) -> Arc<Self> {
        let pool = Pool::new(capacity(&snapshot.settings.limits).bytes);
        let (closing, tasks) = (CancellationToken::new(), TaskTracker::new());
        Arc::new(Self {
            running_tasks: RunningTasks::new(snapshot.settings.directory.database().clone()),
            snapshot: ArcSwap::from_pointee(snapshot),
            published: watch::Sender::new(()),
            tokens: VerifiedTokens::default(),
            listings: Listings::default(),
            memory,
            pool,
            store: store.into(),
            telemetry,
            has_loaded: false.into(),
            is_draining: false.into(),
            outbox: Outbox::new(tasks.clone(), closing.clone()),
            closing,
            tasks,
        })
    }
}
