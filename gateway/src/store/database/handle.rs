//! The database, opened on first use, and running statements on it within a time limit.

use std::path::Path;
use std::time::Duration;

use sqlx::Any;
use sqlx::any::{AnyArguments, AnyRow};
use tokio::sync::OnceCell;

use super::engine::{Location, Pools, Schema};
use super::error::{DatabaseError, is_unstorable_text};

/// This includes the wait for a connection.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) type Query<'q> = sqlx::query::Query<'q, Any, AnyArguments>;

pub struct Database {
    location: Location,
    pools: OnceCell<Pools>,
}

/// It is rolled back unless it is committed.
pub(super) struct Transaction(sqlx::Transaction<'static, Any>);

impl Database {
    /// This opens nothing yet.
    pub fn new(location: Location) -> Self {
        Self { location, pools: OnceCell::new() }
    }

    /// `None` with PostgreSQL.
    pub fn file(&self) -> Option<&Path> {
        match &self.location {
            Location::File(path) => Some(path),
            Location::Postgres(_) => None,
        }
    }

    /// Opens it now. Unlike a statement, this waits for the migrations.
    pub async fn open(&self) -> Result<(), DatabaseError> {
        self.pools().await.map(drop)
    }

    /// In place of [`Database::open`], for a process that must change nothing. Returns whether there are tables to read.
    pub async fn open_to_read(&self) -> Result<bool, DatabaseError> {
        let (pools, schema) = Box::pin(self.location.open_to_read()).await?;
        // If it is open already, those pools stay.
        let _ = self.pools.set(pools);
        if schema == Schema::Older {
            let cause = "its schema is that of an older toolgate, and this command only reads; `serve` migrates it";
            return Err(DatabaseError::Unusable(cause.to_owned()));
        }
        Ok(schema == Schema::Current)
    }

    /// Whether it could be opened. This changes nothing, and is for a process that does not have it open.
    pub async fn check(&self) -> Result<(), DatabaseError> {
        Box::pin(self.location.check()).await
    }

    async fn pools(&self) -> Result<&Pools, DatabaseError> {
        self.pools.get_or_try_init(|| Box::pin(self.location.open())).await
    }

    /// Returns how many rows it changed.
    pub(super) async fn execute(&self, query: Query<'_>) -> Result<u64, DatabaseError> {
        self.run(async { Ok(query.execute(&self.pools().await?.writers).await?.rows_affected()) }).await
    }

    /// For a query that changes nothing.
    pub(super) async fn fetch_all(&self, query: Query<'_>) -> Result<Vec<AnyRow>, DatabaseError> {
        self.run(async {
            match query.fetch_all(&self.pools().await?.readers).await {
                // No row has such a text, which is also what SQLite answers.
                Err(error) if is_unstorable_text(&error) => Ok(Vec::new()),
                rows => Ok(rows?),
            }
        })
        .await
    }

    /// For a query that changes nothing.
    pub(super) async fn fetch_optional(&self, query: Query<'_>) -> Result<Option<AnyRow>, DatabaseError> {
        Ok(self.fetch_all(query).await?.pop())
    }

    pub(super) async fn begin(&self) -> Result<Transaction, DatabaseError> {
        self.run(async { Ok(Transaction(self.pools().await?.begin().await?)) }).await
    }

    async fn run<T>(&self, work: impl Future<Output = Result<T, DatabaseError>>) -> Result<T, DatabaseError> {
        let outcome = in_time(work).await;
        // The password may have been changed.
        if outcome.is_err()
            && let Some(pools) = self.pools.get()
            && let Ok(options) = self.location.options()
        {
            pools.writers.set_connect_options(options);
        }
        outcome
    }
}

impl Transaction {
    /// Returns how many rows it changed.
    pub async fn execute(&mut self, query: Query<'_>) -> Result<u64, DatabaseError> {
        in_time(async { Ok(query.execute(&mut *self.0).await?.rows_affected()) }).await
    }

    pub async fn fetch_all(&mut self, query: Query<'_>) -> Result<Vec<AnyRow>, DatabaseError> {
        in_time(async { Ok(query.fetch_all(&mut *self.0).await?) }).await
    }

    pub async fn commit(self) -> Result<(), DatabaseError> {
        in_time(async { Ok(self.0.commit().await?) }).await
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T, DatabaseError>>) -> Result<T, DatabaseError> {
    tokio::time::timeout(STATEMENT_TIMEOUT, Box::pin(work)).await.unwrap_or_else(|_| Err(DatabaseError::no_answer()))
}

/// A time as a column holds it.
pub(super) fn time(seconds: u64) -> i64 {
    i64::try_from(seconds).unwrap_or(i64::MAX)
}

/// A column's time or count, which is never negative.
pub(super) fn unsigned(value: i64) -> u64 {
    u64::try_from(value).unwrap_or_default()
}

/// A column's time as RFC 3339 writes it.
pub fn timestamp(seconds: u64) -> String {
    jiff::Timestamp::from_second(time(seconds)).unwrap_or(jiff::Timestamp::MAX).to_string()
}
