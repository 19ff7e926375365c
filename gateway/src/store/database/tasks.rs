//! The table of calls that their clients no longer wait for. No query finds a row that has expired.

use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row, query};
use toolgate_core::caller::now;

use super::error::DatabaseError;
use super::handle::{Database, Query, time, unsigned};
use super::server_ref::ServerRef;

/// Of the tasks that are not running. The others are bounded as calls in flight are.
#[derive(Clone, Copy)]
pub(super) struct Bound {
    pub count: i64,
    pub bytes: i64,
}

const BOUND_OF_CALLER: Bound = Bound { count: 2000, bytes: 128 << 20 };
const BOUND_OF_SERVER: Bound = Bound { count: 20_000, bytes: 512 << 20 };
/// All but the content, which may be large.
const COLUMNS: &str =
    "id, server, owner, issuer, subject, state, replica, version, size, created_at, updated_at, expires_at, summary";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskState {
    Running,
    /// For an approval or for answers. No replica holds anything of it.
    Waiting,
    Completed,
    Failed,
    Cancelled,
}

impl TaskState {
    const ALL: [Self; 5] = [Self::Running, Self::Waiting, Self::Completed, Self::Failed, Self::Cancelled];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct TaskRow {
    pub id: String,
    pub server: ServerRef,
    /// The caller's, as is `subject`. Both are empty on an anonymous server.
    pub issuer: String,
    pub subject: String,
    pub state: TaskState,
    /// Empty where no replica has its call.
    pub replica: String,
    /// Random, and new with each change.
    pub version: i64,
    /// Sealed.
    pub summary: String,
    /// The bytes of the sealed content.
    pub content_size: usize,
    pub created_at: u64,
    pub updated_at: u64,
    pub expires_at: u64,
}

impl TaskRow {
    fn read(row: &AnyRow) -> Result<Self, sqlx::Error> {
        let stored: &str = row.try_get("state")?;
        let state = TaskState::ALL.into_iter().find(|state| state.as_str() == stored);
        let summary: String = row.try_get("summary")?;
        let size = usize::try_from(row.try_get::<i64, _>("size")?).unwrap_or_default();
        Ok(Self {
            id: row.try_get("id")?,
            server: ServerRef::of_row(row)?,
            issuer: row.try_get("issuer")?,
            subject: row.try_get("subject")?,
            state: state.ok_or_else(|| sqlx::Error::Decode("a task has an unknown state".into()))?,
            replica: row.try_get("replica")?,
            version: row.try_get("version")?,
            content_size: size.saturating_sub(summary.len()),
            summary,
            created_at: unsigned(row.try_get("created_at")?),
            updated_at: unsigned(row.try_get("updated_at")?),
            expires_at: unsigned(row.try_get("expires_at")?),
        })
    }

    /// Binds the id, `state`, `replica`, `version`, `summary`, `size`, `updated_at` and `expires_at`.
    fn bound_to<'q>(&self, query: Query<'q>) -> Query<'q> {
        let size = i64::try_from(self.summary.len() + self.content_size).unwrap_or(i64::MAX);
        let query = query.bind(&*self.id).bind(self.state.as_str()).bind(&*self.replica).bind(self.version);
        query.bind(&*self.summary).bind(size).bind(time(self.updated_at)).bind(time(self.expires_at))
    }
}

impl Database {
    pub async fn insert_task(&self, row: &TaskRow, content: &str) -> Result<(), DatabaseError> {
        let insert = query(
            "INSERT INTO tasks (id, state, replica, version, summary, size, updated_at, expires_at, content, server,
               owner, issuer, subject, created_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)",
        );
        let insert = row.bound_to(insert).bind(content).bind(&*row.server.id).bind(&*row.server.owner);
        self.execute(insert.bind(&*row.issuer).bind(&*row.subject).bind(time(row.created_at))).await.map(drop)
    }

    /// Of those who replace the version `earlier`, one gets `true`, and gets it again if they repeat this. Without
    /// `content`, the row keeps its own.
    pub async fn update_task(&self, row: &TaskRow, earlier: i64, content: Option<&str>) -> Result<bool, DatabaseError> {
        let update = query(
            "UPDATE tasks SET state = $2, replica = $3, version = $4, summary = $5, size = $6, updated_at = $7,
               expires_at = $8, content = COALESCE($9, content)
             WHERE id = $1 AND version IN ($10, $4)",
        );
        Ok(self.execute(row.bound_to(update).bind(content).bind(earlier)).await? == 1)
    }

    pub async fn delete_task(&self, id: &str) -> Result<(), DatabaseError> {
        self.execute(query("DELETE FROM tasks WHERE id = $1").bind(id)).await.map(drop)
    }

    pub async fn task(&self, id: &str) -> Result<Option<TaskRow>, DatabaseError> {
        let select = query(AssertSqlSafe(format!("SELECT {COLUMNS} FROM tasks WHERE id = $1 AND expires_at > $2")));
        let row = self.fetch_optional(select.bind(id).bind(time(now()))).await?;
        Ok(row.as_ref().map(TaskRow::read).transpose()?)
    }

    /// It is sealed. `None` if the row has changed since it was read.
    pub async fn task_content(&self, row: &TaskRow) -> Result<Option<String>, DatabaseError> {
        let select = query("SELECT content FROM tasks WHERE id = $1 AND version = $2");
        let row = self.fetch_optional(select.bind(&*row.id).bind(row.version)).await?;
        Ok(row.map(|row| row.try_get("content")).transpose()?)
    }

    /// The ids of the tasks that were cancelled while `replica` ran them, until it has forgotten each.
    pub(super) async fn cancelled_tasks(&self, replica: &str) -> Result<Vec<String>, DatabaseError> {
        let select = query("SELECT id FROM tasks WHERE replica = $1 AND state = 'cancelled'");
        let rows = self.fetch_all(select.bind(replica)).await?;
        Ok(rows.iter().map(|row| row.try_get("id")).collect::<Result<_, _>>()?)
    }

    pub(super) async fn forget_cancelled_task(&self, id: &str) -> Result<(), DatabaseError> {
        self.execute(query("UPDATE tasks SET replica = '' WHERE id = $1").bind(id)).await.map(drop)
    }

    /// Removes the oldest tasks where the caller or the server of `newest` has too many.
    pub async fn trim_tasks(&self, newest: &TaskRow) -> Result<(), DatabaseError> {
        if !newest.subject.is_empty() {
            self.trim_tasks_to(BOUND_OF_CALLER, newest, Some((&newest.issuer, &newest.subject))).await?;
        }
        self.trim_tasks_to(BOUND_OF_SERVER, newest, None).await
    }

    /// `caller` is an issuer and a subject.
    pub(super) async fn trim_tasks_to(
        &self,
        bound: Bound,
        newest: &TaskRow,
        caller: Option<(&str, &str)>,
    ) -> Result<(), DatabaseError> {
        let of_caller = if caller.is_some() { "AND issuer = $3 AND subject = $4" } else { "" };
        let kept = format!("FROM tasks WHERE server = $1 AND owner = $2 {of_caller} AND state <> 'running'");
        let statement = |text: String| {
            let statement = query(AssertSqlSafe(text)).bind(&*newest.server.id).bind(&*newest.server.owner);
            match caller {
                Some((issuer, subject)) => statement.bind(issuer).bind(subject),
                None => statement,
            }
        };
        let Bound { count, bytes } = bound;
        let over = format!("SELECT COUNT(*) {kept} HAVING COUNT(*) > {count} OR SUM(size) > {bytes}");
        if self.fetch_optional(statement(over)).await?.is_none() {
            return Ok(());
        }
        // A tenth more goes, so that the next task need not sort them all again.
        let (count, bytes) = (count - count / 10, bytes - bytes / 10);
        let delete = format!(
            "DELETE FROM tasks WHERE state <> 'running' AND id IN (
               SELECT id FROM (
                 SELECT id, ROW_NUMBER() OVER latest AS place, SUM(size) OVER latest AS total {kept}
                 WINDOW latest AS (ORDER BY updated_at DESC, id)
               ) AS ranked WHERE place > {count} OR total > {bytes})"
        );
        self.execute(statement(delete)).await.map(drop)
    }
}
