//! The changes of tenants that are yet to be served. They wait here, so that a slow load never holds up a block.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::store::database::ServerRef;

/// Past this many, reading every tenant again is quicker.
const MAX_CHANGES: usize = 10_000;

#[derive(Default)]
pub struct TenantChanges {
    /// Whether any tenant may have changed, whatever `ids` has.
    pub are_unknown: bool,
    pub ids: BTreeSet<String>,
    pub deleted: Vec<ServerRef>,
}

/// It has one reader.
#[derive(Default)]
pub struct TenantInbox {
    changes: Mutex<TenantChanges>,
    arrival: Notify,
}

impl TenantInbox {
    pub fn doubt_all(&self) {
        self.changes.lock().are_unknown = true;
        self.arrival.notify_one();
    }

    pub fn note_change(&self, id: &str) {
        let mut changes = self.changes.lock();
        if changes.ids.len() < MAX_CHANGES {
            changes.ids.insert(id.to_owned());
        } else {
            changes.are_unknown = true;
        }
        self.arrival.notify_one();
    }

    pub(super) fn note_deletion(&self, tenant: ServerRef) {
        self.note_change(&tenant.id);
        let mut changes = self.changes.lock();
        if changes.deleted.len() < MAX_CHANGES {
            changes.deleted.push(tenant);
        }
        self.arrival.notify_one();
    }

    /// Waits for changes, and takes all that there are.
    pub async fn take(&self) -> TenantChanges {
        self.arrival.notified().await;
        std::mem::take(&mut self.changes.lock())
    }
}
