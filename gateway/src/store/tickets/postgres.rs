//! Keeping tickets in PostgreSQL. Each replica bounds those that it has issued.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use toolgate_core::caller::now;
use toolgate_core::crypto::hex;
use toolgate_core::ledger::{Holder, Tenant};

use super::records::{Records, TicketState};
use crate::store::database::{Database, DatabaseError};
use crate::store::key::Key;
use crate::store::redis::Unavailable;

pub struct PostgresRecords(pub Arc<Database>);

#[async_trait]
impl Records for PostgresRecords {
    async fn insert(&self, _: Holder, key: Key, lifetime: Duration, forgotten: Vec<Key>) -> Result<(), Unavailable> {
        if !forgotten.is_empty() {
            let ids: Vec<String> = forgotten.iter().map(|key| hex(key)).collect();
            self.0.delete_tickets(&ids).await.map_err(unavailable)?;
        }
        self.0.insert_ticket(&hex(&key), now() + lifetime.as_secs()).await.map_err(unavailable)
    }

    async fn spend(&self, _: Tenant, key: Key) -> Result<TicketState, Unavailable> {
        let id = hex(&key);
        if self.0.spend_ticket(&id).await.map_err(unavailable)? {
            return Ok(TicketState::Unspent);
        }
        let is_spent = self.0.is_ticket_spent(&id).await.map_err(unavailable)?;
        Ok(if is_spent { TicketState::Spent } else { TicketState::Unknown })
    }
}

fn unavailable(error: DatabaseError) -> Unavailable {
    // The directory logs an outage once.
    tracing::debug!("a ticket failed: {error}");
    Unavailable
}
