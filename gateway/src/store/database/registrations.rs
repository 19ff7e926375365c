//! The table of the clients that the gateway is at the authorization servers of MCP sources.

use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row, query};

use super::error::DatabaseError;
use super::handle::Database;
use super::server_ref::ServerRef;

const COLUMNS: &str = "id, sealed, key_id";

#[derive(Clone, Debug, PartialEq)]
pub struct RegistrationRow {
    pub id: String,
    pub sealed: String,
    /// Names the key that sealed it.
    pub key_id: String,
}

impl RegistrationRow {
    fn read(row: &AnyRow) -> Result<Self, sqlx::Error> {
        Ok(Self { id: row.try_get("id")?, sealed: row.try_get("sealed")?, key_id: row.try_get("key_id")? })
    }
}

impl Database {
    pub async fn registration(&self, id: &str) -> Result<Option<RegistrationRow>, DatabaseError> {
        let row = self
            .fetch_optional(query(AssertSqlSafe(format!("SELECT {COLUMNS} FROM registrations WHERE id = $1"))).bind(id))
            .await?;
        Ok(row.as_ref().map(RegistrationRow::read).transpose()?)
    }

    pub async fn registrations_under_other_keys(&self, key_id: &str) -> Result<Vec<RegistrationRow>, DatabaseError> {
        let rows = self
            .fetch_all(
                query(AssertSqlSafe(format!("SELECT {COLUMNS} FROM registrations WHERE key_id <> $1"))).bind(key_id),
            )
            .await?;
        Ok(rows.iter().map(RegistrationRow::read).collect::<Result<_, _>>()?)
    }

    /// Takes the place of any with the same id.
    pub async fn put_registration(&self, server: &ServerRef, row: &RegistrationRow) -> Result<(), DatabaseError> {
        let upsert = query(
            "INSERT INTO registrations (id, sealed, key_id, server, owner) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (id) DO UPDATE SET sealed = $2, key_id = $3",
        );
        let upsert = upsert.bind(&*row.id).bind(&*row.sealed).bind(&*row.key_id);
        self.execute(upsert.bind(&*server.id).bind(&*server.owner)).await.map(drop)
    }

    /// Does nothing if the row is no longer `old`.
    pub async fn reseal_registration(&self, old: &RegistrationRow, new: &RegistrationRow) -> Result<(), DatabaseError> {
        let update = query("UPDATE registrations SET sealed = $2, key_id = $3 WHERE id = $1 AND sealed = $4");
        self.execute(update.bind(&*old.id).bind(&*new.sealed).bind(&*new.key_id).bind(&*old.sealed)).await.map(drop)
    }

    pub async fn remove_registration(&self, id: &str) -> Result<(), DatabaseError> {
        self.execute(query("DELETE FROM registrations WHERE id = $1").bind(id)).await.map(drop)
    }
}
