//! The table of how many calls each tool and each caller of a server had in each hour.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row, query};
use toolgate_core::Caller;
use toolgate_core::caller::now;

use super::error::DatabaseError;
use super::handle::{Database, Transaction, time, unsigned};
use super::server_ref::ServerRef;

pub const HOUR: u64 = 3600;
pub const DAY: u64 = 24 * HOUR;
/// A batch is one statement.
pub const MAX_BATCH_ROWS: usize = 200;
/// A batch that is repeated after an outage longer than this may count twice.
const WRITER_KEPT_SECONDS: u64 = 30 * DAY;
const REMOVED_AT_ONCE: u64 = 1000;
const COLUMNS: usize = 8;
const KEY: &str = "server, owner, kind, hour, issuer, name";
const SUMS: &str = "CAST(SUM(calls) AS BIGINT) AS all_calls, CAST(SUM(errors) AS BIGINT) AS all_errors";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub calls: u64,
    /// Those of the calls that did not succeed.
    pub errors: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum UsageKey {
    Tool(Arc<str>),
    Caller { issuer: Arc<str>, subject: Arc<str> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct UsageRow {
    pub server: ServerRef,
    pub hour: u64,
    pub key: UsageKey,
    pub counts: Counts,
}

/// What the calls are summed by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Grouping {
    #[default]
    Tool,
    Caller,
    Server,
    Hour,
    Day,
}

pub struct UsageQuery<'a> {
    /// `None` for all of them.
    pub server: Option<&'a ServerRef>,
    pub by: Grouping,
    /// The hours that begin in this time count.
    pub time: Range<u64>,
    pub skipped: u32,
    pub limit: u32,
}

/// What the rows of one sum have in common.
#[derive(Debug, PartialEq)]
pub enum Group {
    Tool(String),
    Caller {
        issuer: String,
        subject: String,
    },
    Server(ServerRef),
    /// When the hour or the day began.
    Period(u64),
}

impl UsageRow {
    /// The columns of [`KEY`].
    fn primary_key(&self) -> (&str, &str, &str, u64, &str, &str) {
        let (kind, issuer, name) = match &self.key {
            UsageKey::Tool(name) => ("tool", "", name),
            UsageKey::Caller { issuer, subject } => ("caller", &**issuer, subject),
        };
        (&self.server.id, &self.server.owner, kind, self.hour, issuer, name)
    }
}

impl Database {
    /// Adds up to [`MAX_BATCH_ROWS`] distinct rows to those that are there. A `writer` numbers its batches in order,
    /// and one that has been added before changes nothing.
    pub async fn add_usage(&self, writer: &str, batch: u64, rows: &[UsageRow]) -> Result<(), DatabaseError> {
        let mut transaction = self.begin().await?;
        let advance = query(
            "INSERT INTO usage_writers (id, batch, expires_at) VALUES ($1, $2, $3)
             ON CONFLICT (id) DO UPDATE SET batch = $2, expires_at = $3 WHERE usage_writers.batch < $2",
        );
        let advance = advance.bind(writer).bind(time(batch)).bind(time(now() + WRITER_KEPT_SECONDS));
        if transaction.execute(advance).await? == 0 {
            return Ok(());
        }
        let mut rows = without_deleted_tenants(rows, &mut transaction).await?;
        // Replicas that lock rows in the same order cannot deadlock.
        rows.sort_by_key(|row| row.primary_key());
        if !rows.is_empty() {
            let mut upsert = query(AssertSqlSafe(format!(
                "INSERT INTO usage ({KEY}, calls, errors) VALUES {} ON CONFLICT ({KEY})
                 DO UPDATE SET calls = usage.calls + excluded.calls, errors = usage.errors + excluded.errors",
                placeholders(rows.len(), COLUMNS)
            )));
            for row in rows {
                let (server, owner, kind, hour, issuer, name) = row.primary_key();
                upsert = upsert.bind(server).bind(owner).bind(kind).bind(time(hour)).bind(issuer).bind(name);
                upsert = upsert.bind(time(row.counts.calls)).bind(time(row.counts.errors));
            }
            transaction.execute(upsert).await?;
        }
        transaction.commit().await
    }

    /// Periods come in order, and other groups with the busiest first.
    pub async fn usage(&self, wanted: &UsageQuery<'_>) -> Result<Vec<(Group, Counts)>, DatabaseError> {
        let (kind, columns, groups, order) = match wanted.by {
            Grouping::Tool => ("tool", "name", "1", "all_calls DESC, 1"),
            Grouping::Caller => ("caller", "issuer, name", "1, 2", "all_calls DESC, 1, 2"),
            Grouping::Server => ("tool", "server, owner", "1, 2", "all_calls DESC, 1, 2"),
            Grouping::Hour => ("tool", "hour", "1", "1"),
            Grouping::Day => ("tool", "hour - hour % 86400", "1", "1"),
        };
        let of_server = if wanted.server.is_some() { "AND server = $5 AND owner = $6" } else { "" };
        let select = query(AssertSqlSafe(format!(
            "SELECT {columns}, {SUMS} FROM usage WHERE kind = '{kind}' AND hour >= $1 AND hour < $2 {of_server}
             GROUP BY {groups} ORDER BY {order} LIMIT $3 OFFSET $4"
        )));
        let select = select.bind(time(wanted.time.start)).bind(time(wanted.time.end));
        let mut select = select.bind(i64::from(wanted.limit)).bind(i64::from(wanted.skipped));
        if let Some(server) = wanted.server {
            select = select.bind(&*server.id).bind(&*server.owner);
        }
        let read = |row: &AnyRow| -> Result<_, sqlx::Error> {
            let group = match wanted.by {
                Grouping::Tool => Group::Tool(row.try_get(0)?),
                Grouping::Caller => Group::Caller { issuer: row.try_get(0)?, subject: row.try_get(1)? },
                Grouping::Server => Group::Server(ServerRef::of_row(row)?),
                Grouping::Hour | Grouping::Day => Group::Period(unsigned(row.try_get(0)?)),
            };
            Ok((group, sums(row)?))
        };
        Ok(self.fetch_all(select).await?.iter().map(read).collect::<Result<_, _>>()?)
    }

    /// The servers that `caller` has used most, in the hours that began at `since` or later.
    pub async fn usage_of(
        &self,
        caller: &Caller,
        since: u64,
        limit: u32,
    ) -> Result<Vec<(ServerRef, Counts)>, DatabaseError> {
        let select = query(AssertSqlSafe(format!(
            "SELECT server, owner, {SUMS} FROM usage WHERE kind = 'caller' AND name = $1 AND issuer = $2 AND hour >= $3
             GROUP BY 1, 2 ORDER BY all_calls DESC, 1, 2 LIMIT $4"
        )));
        let select = select.bind(&*caller.subject).bind(&*caller.issuer).bind(time(since)).bind(i64::from(limit));
        let read = |row: &AnyRow| Ok::<_, sqlx::Error>((ServerRef::of_row(row)?, sums(row)?));
        Ok(self.fetch_all(select).await?.iter().map(read).collect::<Result<_, _>>()?)
    }

    /// Removes the hours that began before `cutoff`.
    pub async fn remove_usage_before(&self, cutoff: u64) -> Result<(), DatabaseError> {
        let delete = format!(
            "DELETE FROM usage WHERE ({KEY}) IN (SELECT {KEY} FROM usage WHERE hour < $1 LIMIT {REMOVED_AT_ONCE})"
        );
        while self.execute(query(AssertSqlSafe(delete.as_str())).bind(time(cutoff))).await? == REMOVED_AT_ONCE {}
        Ok(())
    }
}

fn sums(row: &AnyRow) -> Result<Counts, sqlx::Error> {
    Ok(Counts { calls: unsigned(row.try_get("all_calls")?), errors: unsigned(row.try_get("all_errors")?) })
}

/// An outage may have held a batch back until long after its tenant was deleted.
async fn without_deleted_tenants<'a>(
    rows: &'a [UsageRow],
    transaction: &mut Transaction,
) -> Result<Vec<&'a UsageRow>, DatabaseError> {
    let ids: HashSet<&str> = rows.iter().filter(|row| row.server.is_tenant()).map(|row| &*row.server.id).collect();
    let mut tenants = HashSet::default();
    if !ids.is_empty() {
        let select = format!("SELECT id AS server, owner FROM tenants WHERE id IN {}", placeholders(1, ids.len()));
        let select = ids.into_iter().fold(query(AssertSqlSafe(select)), |select, id| select.bind(id));
        tenants = transaction.fetch_all(select).await?.iter().map(ServerRef::of_row).collect::<Result<_, _>>()?;
    }
    Ok(rows.iter().filter(|row| !row.server.is_tenant() || tenants.contains(&row.server)).collect())
}

fn placeholders(rows: usize, columns: usize) -> String {
    let of_row = |row| {
        let numbers: Vec<String> = (1..=columns).map(|column| format!("${}", row * columns + column)).collect();
        format!("({})", numbers.join(", "))
    };
    (0..rows).map(of_row).collect::<Vec<_>>().join(", ")
}
