//! The tables of sign-ins, and of those that were ended while their access tokens still last.

use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row, query};
use toolgate_core::Caller;
use toolgate_core::caller::now;

use super::changes::Topic;
use super::error::DatabaseError;
use super::handle::{Database, time, unsigned};
use super::server_ref::ServerRef;

/// Of one person at one server. Past it, the one that is nearest to its expiry gives way.
const MAX_SIGN_INS: i64 = 200;

const COLUMNS: &str = "id, server, owner, issuer, subject, sealed, version, created_at, expires_at";

#[derive(Clone, Debug, PartialEq)]
pub struct SignInRow {
    pub id: String,
    pub server: ServerRef,
    pub issuer: String,
    pub subject: String,
    pub sealed: String,
    /// Rises with each update.
    pub version: i64,
    pub created_at: u64,
    pub expires_at: u64,
}

impl SignInRow {
    fn read(row: &AnyRow) -> Result<Self, sqlx::Error> {
        Ok(Self {
            id: row.try_get("id")?,
            server: ServerRef::of_row(row)?,
            issuer: row.try_get("issuer")?,
            subject: row.try_get("subject")?,
            sealed: row.try_get("sealed")?,
            version: row.try_get("version")?,
            created_at: unsigned(row.try_get("created_at")?),
            expires_at: unsigned(row.try_get("expires_at")?),
        })
    }
}

impl Database {
    pub async fn insert_sign_in(&self, row: &SignInRow) -> Result<(), DatabaseError> {
        // SQLite has no OFFSET without a LIMIT.
        let make_room = query(
            "DELETE FROM sign_ins WHERE id IN (
               SELECT id FROM sign_ins WHERE issuer = $1 AND subject = $2 AND server = $3 AND owner = $4
               ORDER BY expires_at DESC LIMIT $5 OFFSET $5)",
        );
        let make_room = make_room.bind(&*row.issuer).bind(&*row.subject).bind(&*row.server.id).bind(&*row.server.owner);
        let insert = query(
            "INSERT INTO sign_ins (id, server, owner, issuer, subject, sealed, version, created_at, expires_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        );
        let insert = insert.bind(&*row.id).bind(&*row.server.id).bind(&*row.server.owner).bind(&*row.issuer);
        let insert = insert.bind(&*row.subject).bind(&*row.sealed).bind(row.version);
        let mut transaction = self.begin().await?;
        transaction.execute(make_room.bind(MAX_SIGN_INS - 1)).await?;
        transaction.execute(insert.bind(time(row.created_at)).bind(time(row.expires_at))).await?;
        transaction.commit().await
    }

    /// `None` also if it has expired.
    pub async fn sign_in(&self, id: &str) -> Result<Option<SignInRow>, DatabaseError> {
        let select = query(AssertSqlSafe(format!("SELECT {COLUMNS} FROM sign_ins WHERE id = $1 AND expires_at > $2")));
        let row = self.fetch_optional(select.bind(id).bind(time(now()))).await?;
        Ok(row.as_ref().map(SignInRow::read).transpose()?)
    }

    /// Those of one person whose code has been redeemed, the newest first.
    pub async fn sign_ins_of(
        &self,
        person: &Caller,
        skipped: u32,
        limit: u32,
    ) -> Result<Vec<SignInRow>, DatabaseError> {
        let select = query(AssertSqlSafe(format!(
            "SELECT {COLUMNS} FROM sign_ins WHERE issuer = $1 AND subject = $2 AND version > 0 AND expires_at > $3
             ORDER BY created_at DESC, id LIMIT $4 OFFSET $5"
        )));
        let select = select.bind(&*person.issuer).bind(&*person.subject).bind(time(now()));
        let rows = self.fetch_all(select.bind(i64::from(limit)).bind(i64::from(skipped))).await?;
        Ok(rows.iter().map(SignInRow::read).collect::<Result<_, _>>()?)
    }

    /// Stores `sealed` and `expires_at`, unless the row is gone or past `version`. Returns whether it did.
    ///
    /// It may be repeated after an error: a row that has this very update counts as stored.
    pub async fn update_sign_in(&self, row: &SignInRow) -> Result<bool, DatabaseError> {
        let update = query(
            "UPDATE sign_ins SET sealed = $1, expires_at = $2, version = $3 + 1
             WHERE id = $4 AND (version = $3 OR sealed = $1)",
        );
        let update = update.bind(&*row.sealed).bind(time(row.expires_at)).bind(row.version).bind(&*row.id);
        Ok(self.execute(update).await? == 1)
    }

    /// For one that has no access tokens.
    pub async fn delete_sign_in(&self, id: &str) -> Result<(), DatabaseError> {
        self.execute(query("DELETE FROM sign_ins WHERE id = $1").bind(id)).await.map(drop)
    }

    /// Its access tokens are refused until `last_expiry`. A sign-in without a row can be ended too.
    pub async fn end_sign_in(&self, id: &str, last_expiry: u64) -> Result<(), DatabaseError> {
        let insert = query("INSERT INTO ended_sign_ins (id, expires_at) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        let mut transaction = self.begin().await?;
        transaction.execute(query("DELETE FROM sign_ins WHERE id = $1").bind(id)).await?;
        if transaction.execute(insert.bind(id).bind(time(last_expiry))).await? == 1 {
            transaction.announce(Topic::EndedSignIn, id).await?;
        }
        transaction.commit().await
    }

    pub async fn ended_sign_ins(&self) -> Result<Vec<String>, DatabaseError> {
        let select = query("SELECT id FROM ended_sign_ins WHERE expires_at > $1");
        let rows = self.fetch_all(select.bind(time(now()))).await?;
        Ok(rows.iter().map(|row| row.try_get("id")).collect::<Result<_, _>>()?)
    }
}
