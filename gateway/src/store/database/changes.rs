//! The log by which each process learns what the others have changed.

use serde::{Deserialize, Serialize};
use sqlx::{Row, query};
use toolgate_core::caller::now;

use super::error::DatabaseError;
use super::handle::{Database, Query, Transaction, time};

/// A process that is out of touch for longer reads everything again.
const KEPT_SECONDS: u64 = 3600;
/// Past this many changes, reading everything again is quicker.
const MAX_CHANGES: i64 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    ApiKey,
    Block,
    Connection,
    EndedSignIn,
    Tenant,
    DeletedTenant,
}

/// Says which row to read again.
#[derive(Debug, PartialEq)]
pub struct Change {
    pub topic: Topic,
    pub id: String,
}

#[derive(Debug, PartialEq)]
pub enum Changes {
    These(Vec<Change>),
    /// Anything may have changed.
    Unknown,
}

impl Transaction {
    /// Other announcements wait until this transaction ends, so this should be its last step.
    pub(super) async fn announce(&mut self, topic: Topic, id: &str) -> Result<(), DatabaseError> {
        self.announce_anything().await?;
        let topic = serde_json::json!(topic);
        let insert =
            query("INSERT INTO changes (revision, topic, id, expires_at) SELECT value, $1, $2, $3 FROM revision");
        self.execute(insert.bind(topic.as_str()).bind(id).bind(time(now() + KEPT_SECONDS))).await.map(drop)
    }

    /// A revision that names no change has every process read everything again.
    pub(super) async fn announce_anything(&mut self) -> Result<(), DatabaseError> {
        self.execute(query("UPDATE revision SET value = value + 1")).await.map(drop)
    }
}

impl Database {
    /// Runs `statement`, and announces it if it changed a row. Returns whether it did.
    pub(super) async fn change(&self, statement: Query<'_>, topic: Topic, id: &str) -> Result<bool, DatabaseError> {
        let mut transaction = self.begin().await?;
        if transaction.execute(statement).await? == 0 {
            return Ok(false);
        }
        transaction.announce(topic, id).await?;
        transaction.commit().await?;
        Ok(true)
    }

    /// Returns the present revision, and what has changed after the revision `known`.
    pub async fn changes_since(&self, known: Option<i64>) -> Result<(i64, Changes), DatabaseError> {
        let row = self.fetch_optional(query("SELECT value FROM revision")).await?;
        let present: i64 = row.ok_or(sqlx::Error::RowNotFound)?.try_get(0)?;
        // A restored backup has an earlier revision.
        let Some(known) = known.filter(|known| (0..=MAX_CHANGES).contains(&(present - known))) else {
            return Ok((present, Changes::Unknown));
        };
        if known == present {
            return Ok((present, Changes::These(Vec::new())));
        }
        let select = query("SELECT topic, id FROM changes WHERE revision > $1 AND revision <= $2 ORDER BY revision");
        let rows = self.fetch_all(select.bind(known).bind(present)).await?;
        if i64::try_from(rows.len()) != Ok(present - known) {
            return Ok((present, Changes::Unknown));
        }
        let mut changes = Vec::with_capacity(rows.len());
        for row in rows {
            // During an upgrade, a newer replica may announce topics that this one does not know.
            if let Ok(topic) = serde_json::from_value(row.try_get::<String, _>("topic")?.into()) {
                changes.push(Change { topic, id: row.try_get("id")? });
            }
        }
        Ok((present, Changes::These(changes)))
    }
}
