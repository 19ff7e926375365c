//! The table of tickets, which only PostgreSQL uses: one machine's processes keep theirs in a folder.

use sqlx::{AssertSqlSafe, query};
use toolgate_core::caller::now;

use super::error::DatabaseError;
use super::handle::{Database, time};

/// A failover or a restored backup may undo a spending, so a ticket counts only until the server is started again.
const HISTORY: &str = "CAST(EXTRACT(EPOCH FROM pg_postmaster_start_time()) AS TEXT)";

impl Database {
    pub(in crate::store) async fn insert_ticket(&self, id: &str, expires_at: u64) -> Result<(), DatabaseError> {
        let insert = format!("INSERT INTO tickets (id, history, is_spent, expires_at) VALUES ($1, {HISTORY}, 0, $2)");
        self.execute(query(AssertSqlSafe(insert)).bind(id).bind(time(expires_at))).await.map(drop)
    }

    /// No id has a comma.
    pub(in crate::store) async fn delete_tickets(&self, ids: &[String]) -> Result<(), DatabaseError> {
        let delete = query("DELETE FROM tickets WHERE id = ANY(string_to_array($1, ','))");
        self.execute(delete.bind(ids.join(","))).await.map(drop)
    }

    /// Returns `true` to only one of all who try.
    pub(in crate::store) async fn spend_ticket(&self, id: &str) -> Result<bool, DatabaseError> {
        let update = format!(
            "UPDATE tickets SET is_spent = 1 WHERE id = $1 AND is_spent = 0 AND history = {HISTORY} AND expires_at > $2"
        );
        Ok(self.execute(query(AssertSqlSafe(update)).bind(id).bind(time(now()))).await? == 1)
    }

    pub(in crate::store) async fn is_ticket_spent(&self, id: &str) -> Result<bool, DatabaseError> {
        let select = query("SELECT id FROM tickets WHERE id = $1 AND is_spent = 1");
        Ok(self.fetch_optional(select.bind(id)).await?.is_some())
    }
}
