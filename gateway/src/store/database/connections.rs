//! The table of people's connections to their own accounts at third parties.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row, query};
use toolgate_core::caller::now;
use toolgate_core::crypto::{digest, hex};

use super::changes::{Change, Topic};
use super::error::DatabaseError;
use super::handle::{Database, Query, time, unsigned};
use super::paging::Page;
use super::server_ref::ServerRef;

const COLUMNS: &str = "server, owner, source, issuer, subject, sealed, key_id, version, refused_at";

/// Whose a connection is: one person's, for one source of one server.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ConnectionKey {
    pub server: ServerRef,
    pub source: Arc<str>,
    pub issuer: Arc<str>,
    pub subject: Arc<str>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ConnectionRow {
    pub key: ConnectionKey,
    pub sealed: String,
    /// Names the key that sealed it.
    pub key_id: String,
    /// Random, and new with each new content. A count would begin again once a connection is removed and made anew.
    pub version: i64,
    /// Set only by [`Database::note_refused_connection`], and cleared by each new version.
    pub refused_at: Option<u64>,
}

impl ConnectionKey {
    /// The connection that a change of [`Topic::Connection`] is about.
    pub fn named_by(change: &Change) -> Option<Self> {
        serde_json::from_str(&change.id).ok()
    }

    pub fn digest(&self, purpose: &str) -> [u8; 32] {
        let Self { server, source, issuer, subject } = self;
        digest(&[purpose, &server.id, &server.owner, source, issuer, subject].map(str::as_bytes))
    }

    pub fn id(&self) -> String {
        hex(&self.digest("connection id"))
    }
}

impl ConnectionRow {
    fn read(row: &AnyRow) -> Result<Self, sqlx::Error> {
        let text = |column| row.try_get::<&str, _>(column).map(Arc::from);
        Ok(Self {
            key: ConnectionKey {
                server: ServerRef::of_row(row)?,
                source: text("source")?,
                issuer: text("issuer")?,
                subject: text("subject")?,
            },
            sealed: row.try_get("sealed")?,
            key_id: row.try_get("key_id")?,
            version: row.try_get("version")?,
            refused_at: row.try_get::<Option<i64>, _>("refused_at")?.map(unsigned),
        })
    }

    /// Binds the id, `sealed`, `key_id` and `version`.
    fn bound_to<'q>(&self, query: Query<'q>) -> Query<'q> {
        query.bind(self.key.id()).bind(&*self.sealed).bind(&*self.key_id).bind(self.version)
    }
}

impl Database {
    pub async fn connection(&self, key: &ConnectionKey) -> Result<Option<ConnectionRow>, DatabaseError> {
        self.connection_with_id(&key.id()).await
    }

    pub async fn connection_with_id(&self, id: &str) -> Result<Option<ConnectionRow>, DatabaseError> {
        Ok(self
            .connections(query(AssertSqlSafe(format!("SELECT {COLUMNS} FROM connections WHERE id = $1"))).bind(id))
            .await?
            .pop())
    }

    pub async fn connections_where(
        &self,
        server: Option<&str>,
        issuer: Option<&str>,
        subject: Option<&str>,
        page: Page<'_>,
    ) -> Result<Vec<ConnectionRow>, DatabaseError> {
        let filters = [("server", server), ("issuer", issuer), ("subject", subject)];
        self.fetch_page(&format!("SELECT {COLUMNS} FROM connections WHERE"), &filters, page, ConnectionRow::read).await
    }

    pub async fn connections_of(&self, issuer: &str, subject: &str) -> Result<Vec<ConnectionRow>, DatabaseError> {
        let select =
            query(AssertSqlSafe(format!("SELECT {COLUMNS} FROM connections WHERE issuer = $1 AND subject = $2")));
        self.connections(select.bind(issuer).bind(subject)).await
    }

    /// The next `limit` rows after the id `after` that another key than `key_id` has sealed.
    pub async fn connections_under_other_keys(
        &self,
        key_id: &str,
        after: &str,
        limit: i64,
    ) -> Result<Vec<ConnectionRow>, DatabaseError> {
        let select = query(AssertSqlSafe(format!(
            "SELECT {COLUMNS} FROM connections WHERE id > $1 AND key_id <> $2 ORDER BY id LIMIT $3"
        )));
        self.connections(select.bind(after).bind(key_id).bind(limit)).await
    }

    async fn connections(&self, select: Query<'_>) -> Result<Vec<ConnectionRow>, DatabaseError> {
        Ok(self.fetch_all(select).await?.iter().map(ConnectionRow::read).collect::<Result<_, _>>()?)
    }

    /// Takes the place of any connection with the same key.
    pub async fn put_connection(&self, row: &ConnectionRow) -> Result<(), DatabaseError> {
        let upsert = query(
            "INSERT INTO connections (id, sealed, key_id, version, server, owner, source, issuer, subject)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
             ON CONFLICT (id) DO UPDATE SET sealed = $2, key_id = $3, version = $4, refused_at = NULL",
        );
        let ConnectionKey { server, source, issuer, subject } = &row.key;
        let upsert = row.bound_to(upsert).bind(&*server.id).bind(&*server.owner).bind(&**source);
        self.change_connection(&row.key, upsert.bind(&**issuer).bind(&**subject)).await.map(drop)
    }

    /// Stores `row`, unless the one there is gone or no longer has the version `earlier`. Returns whether it did.
    ///
    /// It may be repeated after an error: a row that has this very update counts as stored.
    pub async fn update_connection(&self, row: &ConnectionRow, earlier: i64) -> Result<bool, DatabaseError> {
        let update = query(
            "UPDATE connections SET sealed = $2, key_id = $3, version = $4, refused_at = NULL
             WHERE id = $1 AND version IN ($4, $5)",
        );
        self.change_connection(&row.key, row.bound_to(update).bind(earlier)).await
    }

    /// Only pages show this, so nobody need be told.
    pub async fn note_refused_connection(&self, key: &ConnectionKey, version: i64) -> Result<(), DatabaseError> {
        let update = query("UPDATE connections SET refused_at = $3 WHERE id = $1 AND version = $2");
        self.execute(update.bind(key.id()).bind(version).bind(time(now()))).await.map(drop)
    }

    /// Stores the same content under another key, in each row that still has its version. Nobody need be told.
    pub async fn reseal_connections(&self, rows: &[ConnectionRow]) -> Result<(), DatabaseError> {
        let mut transaction = self.begin().await?;
        for row in rows {
            let update = query("UPDATE connections SET sealed = $2, key_id = $3 WHERE id = $1 AND version = $4");
            transaction.execute(row.bound_to(update)).await?;
        }
        transaction.commit().await
    }

    /// Returns whether the connection was there with this version.
    pub async fn remove_connection(&self, key: &ConnectionKey, version: i64) -> Result<bool, DatabaseError> {
        let delete = query("DELETE FROM connections WHERE id = $1 AND version = $2");
        self.change_connection(key, delete.bind(key.id()).bind(version)).await
    }

    async fn change_connection(&self, key: &ConnectionKey, statement: Query<'_>) -> Result<bool, DatabaseError> {
        self.change(statement, Topic::Connection, &serde_json::json!(key).to_string()).await
    }
}
