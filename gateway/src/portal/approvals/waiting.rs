//! The pending requests that a person may decide, or has made.

use std::sync::Arc;

use toolgate_core::Caller;

use super::review::{Review, ReviewError, Role, served};
use crate::call::approve::Approval;
use crate::limits::POOL_STEPS;
use crate::state::{Gateway, Snapshot};
use crate::store::database::{ApprovalRow, ServerRef};

const MAX_SERVERS: usize = 50;
/// How many rows are read for one list. The person's servers share them evenly.
const MAX_ROWS: usize = 2000;
const MAX_LISTED: usize = 100;

/// Each list has the oldest first.
#[derive(Default)]
pub struct Waiting {
    pub to_decide: Vec<Approval>,
    pub own: Vec<Approval>,
    /// Whether a bound may have left some out.
    pub is_partial: bool,
}

impl Waiting {
    /// Of the server `only`, or else of all.
    pub async fn of(
        gateway: &Gateway,
        snapshot: &Arc<Snapshot>,
        person: &Arc<Caller>,
        only: Option<&str>,
    ) -> Result<Self, ReviewError> {
        let directory = &snapshot.settings.directory;
        if !directory.has_been_read() {
            return Ok(Self::default());
        }
        let mut servers = directory.database().servers_with_pending_approvals().await?;
        // This comes first, since `with_member` may build a tenant.
        servers.retain(|server| only.is_none_or(|id| id == &*server.id));
        if !servers.is_empty() {
            let work = {
                let (snapshot, person) = (snapshot.clone(), person.clone());
                move || with_member(servers, &snapshot, &person)
            };
            let found = gateway.pool.run(ServerRef::PAGES, Some(person), POOL_STEPS, work).await;
            servers = found.map_err(|_| ReviewError::Busy)?;
        }
        if servers.is_empty() {
            return Ok(Self::default());
        }
        let mut is_partial = servers.len() > MAX_SERVERS;
        servers.truncate(MAX_SERVERS);
        let share = MAX_ROWS / servers.len();
        let mut rows = Vec::new();
        for server in &servers {
            let pending = directory.database().pending_approvals(server, share as u32).await?;
            is_partial |= pending.len() == share;
            rows.extend(pending);
        }
        let work = {
            let (snapshot, person) = (snapshot.clone(), person.clone());
            move || Self { is_partial, ..Self::default() }.with(rows, &snapshot, &person)
        };
        gateway.pool.run(ServerRef::PAGES, Some(person), POOL_STEPS, work).await.map_err(|_| ReviewError::Busy)
    }

    fn with(mut self, mut rows: Vec<ApprovalRow>, snapshot: &Snapshot, person: &Caller) -> Self {
        rows.sort_by_key(|row| row.created_at);
        let sealer = snapshot.settings.directory.sealer();
        for row in rows {
            let Ok(review) = Review::open(snapshot, Approval::open(row, &sealer), person) else { continue };
            let list = if review.role == Role::Approver { &mut self.to_decide } else { &mut self.own };
            if list.len() < MAX_LISTED {
                list.push(review.approval);
            } else {
                self.is_partial = true;
            }
        }
        self
    }
}

/// Stops after one more than are listed.
fn with_member(servers: Vec<ServerRef>, snapshot: &Snapshot, person: &Caller) -> Vec<ServerRef> {
    let has_member = |server: &ServerRef| {
        let guard = served(snapshot, server).and_then(|profile| profile.guard.as_ref());
        guard.is_some_and(|guard| guard.has_member(person))
    };
    servers.into_iter().filter(has_member).take(MAX_SERVERS + 1).collect()
}
