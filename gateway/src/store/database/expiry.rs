//! Removing rows that have expired.

use sqlx::{AssertSqlSafe, query};

use super::error::DatabaseError;
use super::handle::{Database, time};

/// Each table that has `expires_at`, with its primary key.
const TABLES: &[(&str, &str)] = &[
    ("changes", "revision"),
    ("api_keys", "id"),
    ("sign_ins", "id"),
    ("ended_sign_ins", "id"),
    ("spent", "id"),
    ("leases", "id"),
    ("tickets", "id"),
    ("tasks", "id"),
    ("approvals", "id"),
    ("usage_writers", "id"),
    ("specs", "id"),
];
/// Small, so that other writers get their turn.
const BATCH: u64 = 1000;

impl Database {
    /// Removes what expired before `cutoff`.
    pub async fn remove_expired(&self, cutoff: u64) -> Result<(), DatabaseError> {
        for (table, key) in TABLES {
            // PostgreSQL checks the outer condition again on a row that was renewed meanwhile.
            let delete = format!(
                "DELETE FROM {table} WHERE expires_at < $1
                 AND {key} IN (SELECT {key} FROM {table} WHERE expires_at < $1 LIMIT {BATCH})"
            );
            while self.execute(query(AssertSqlSafe(delete.as_str())).bind(time(cutoff))).await? == BATCH {}
        }
        Ok(())
    }
}
