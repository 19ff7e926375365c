//! What every operation has at hand.

use std::sync::Arc;

use toolgate_core::Caller;

use super::follower::Follower;
use crate::identity::Directory;
use crate::pages::Request;
use crate::state::{Gateway, Snapshot};
use crate::store::database::Database;
use crate::telemetry::Event;

pub struct Context {
    pub gateway: Arc<Gateway>,
    pub snapshot: Arc<Snapshot>,
    pub follower: Arc<Follower>,
    /// Whose token the request has.
    pub operator: Arc<Caller>,
    pub request: Request,
}

impl Context {
    pub fn directory(&self) -> &Directory {
        &self.snapshot.settings.directory
    }

    pub fn database(&self) -> &Database {
        self.directory().database()
    }

    pub fn audit(&self, event: Event<'_>) {
        self.gateway.telemetry.audit_event(event.by(&*self.operator).during(&self.request));
    }

    /// Has this replica act on a change before it is acknowledged. If that fails, the announcement still comes.
    pub async fn catch_up(&self) {
        let _ = self.directory().catch_up().await;
    }
}
