//! Keeping the tenants that this replica serves equal to those in the database.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::Mutex;

use super::tenant_rows::read_tenants;
use crate::identity::{Directory, TenantChanges};
use crate::load::StoredTenants;
use crate::state::Gateway;
use crate::store::database::{DatabaseError, ServerRef};

const RETRY_PAUSE: Duration = Duration::from_millis(400);
/// A request that began before its tenant was deleted has written what it will by then.
const REMAINS_DELAY: Duration = Duration::from_secs(30);
/// Changes that are read together, before this replica's own get a turn.
const BATCH: usize = 8;

pub struct Follower {
    directory: Arc<Directory>,
    pub(super) served: StoredTenants,
    /// The one tenant that a command serves.
    only: Option<String>,
    /// Held from reading rows until they are served, so that an older row never replaces a newer one.
    turn: Mutex<()>,
}

impl Follower {
    /// It does nothing until the directory follows the database.
    pub fn start(gateway: &Gateway, served: StoredTenants, only: Option<String>) -> Arc<Self> {
        let directory = gateway.snapshot.load().settings.directory.clone();
        let follower = Arc::new(Self { directory, served, only, turn: Mutex::default() });
        tokio::spawn(follower.clone().follow());
        follower
    }

    /// Returns once this replica serves the tenant as the database has it now.
    pub(super) async fn refresh(&self, id: &str) -> Result<(), DatabaseError> {
        let _turn = self.turn.lock().await;
        self.read_and_serve(id).await
    }

    async fn read_and_serve(&self, id: &str) -> Result<(), DatabaseError> {
        match read_tenants(&self.directory, Some(id)).await?.pop() {
            Some(tenant) => self.served.put(tenant).await,
            None => self.served.remove(id.into()).await,
        }
        Ok(())
    }

    async fn follow(self: Arc<Self>) {
        let inbox = self.directory.tenant_inbox();
        loop {
            let changes = inbox.take().await;
            if let Err(error) = self.apply(&changes).await {
                tracing::debug!("changes of tenants were not read: {error}");
                inbox.doubt_all();
                tokio::time::sleep(RETRY_PAUSE).await;
            }
            if !changes.deleted.is_empty() {
                tokio::spawn(delete_remains(self.directory.clone(), changes.deleted));
            }
        }
    }

    async fn apply(&self, changes: &TenantChanges) -> Result<(), DatabaseError> {
        if changes.are_unknown {
            let _turn = self.turn.lock().await;
            self.served.replace_all(read_tenants(&self.directory, self.only.as_deref()).await?).await;
            return Ok(());
        }
        let ids: Vec<&String> =
            changes.ids.iter().filter(|id| self.only.as_ref().is_none_or(|only| only == *id)).collect();
        for batch in ids.chunks(BATCH) {
            let _turn = self.turn.lock().await;
            let reads: Vec<_> = batch.iter().map(|id| self.read_and_serve(id)).collect();
            join_all(reads).await.into_iter().collect::<Result<(), _>>()?;
        }
        Ok(())
    }
}

/// Each replica does this, since each may have served the tenants for a moment after they were deleted.
async fn delete_remains(directory: Arc<Directory>, tenants: Vec<ServerRef>) {
    tokio::time::sleep(REMAINS_DELAY).await;
    for tenant in tenants {
        if let Err(error) = directory.database().delete_remains(&tenant).await {
            tracing::warn!(server = &*tenant.id, "rows that were written as it was deleted may remain: {error}");
        }
    }
}
