//! The table of calls that wait for a second person's approval, or have had their decision. No query finds a row that
//! has expired.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Row, query};
use toolgate_core::caller::now;

use super::error::DatabaseError;
use super::handle::{Database, Query, time, unsigned};
use super::paging::Page;
use super::server_ref::ServerRef;

/// At one server. Decided rows are not counted: each took a second person's act.
pub const MAX_PENDING_OF_CALLER: u64 = 20;
const MAX_PENDING_OF_SERVER: u64 = 1000;
const MAX_PENDING_BYTES_OF_SERVER: u64 = 64 << 20;
/// All but the arguments, which may be large.
const COLUMNS: &str = "id, server, owner, issuer, subject, state, request, decision, created_at, expires_at";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalState {
    Pending,
    Approved,
    Rejected,
    // It was approved, and its call has been let through.
    Spent,
}

impl ApprovalState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Approved => "approved",
            Self::Rejected => "rejected",
            Self::Spent => "spent",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ApprovalRow {
    pub id: String,
    pub server: ServerRef,
    /// The caller's, as is `subject`.
    pub issuer: String,
    pub subject: String,
    pub state: ApprovalState,
    /// Sealed, as is `decision`.
    pub request: String,
    pub decision: Option<String>,
    pub created_at: u64,
    pub expires_at: u64,
}

#[derive(Debug, PartialEq)]
pub enum Insertion {
    Inserted,
    /// The same call has this row already.
    Exists(Box<ApprovalRow>),
    /// Too much of the caller's or of the server's is pending.
    NoRoom,
}

impl ApprovalRow {
    fn read(row: &AnyRow) -> Result<Self, sqlx::Error> {
        let stored: &str = row.try_get("state")?;
        let states = [ApprovalState::Pending, ApprovalState::Approved, ApprovalState::Rejected, ApprovalState::Spent];
        let state = states.into_iter().find(|state| state.as_str() == stored);
        Ok(Self {
            id: row.try_get("id")?,
            server: ServerRef::of_row(row)?,
            issuer: row.try_get("issuer")?,
            subject: row.try_get("subject")?,
            state: state.ok_or_else(|| sqlx::Error::Decode("an approval has an unknown state".into()))?,
            request: row.try_get("request")?,
            decision: row.try_get("decision")?,
            created_at: unsigned(row.try_get("created_at")?),
            expires_at: unsigned(row.try_get("expires_at")?),
        })
    }

    /// A statement between `head` and `tail` that takes effect only while there is room for this row. It has bound the
    /// server, the owner, the issuer, the subject, the size and the time.
    fn if_there_is_room(&self, head: &str, tail: &str, size: i64) -> Query<'_> {
        let pending = "FROM approvals WHERE server = $1 AND owner = $2 AND state = 'pending' AND expires_at > $6";
        let statement = format!(
            "{head} WHERE (SELECT COUNT(*) {pending} AND issuer = $3 AND subject = $4) < {MAX_PENDING_OF_CALLER}
             AND (SELECT COUNT(*) {pending}) < {MAX_PENDING_OF_SERVER}
             AND (SELECT COALESCE(SUM(size), 0) {pending}) + $5 <= {MAX_PENDING_BYTES_OF_SERVER} {tail}"
        );
        let statement = query(AssertSqlSafe(statement)).bind(&*self.server.id).bind(&*self.server.owner);
        statement.bind(&*self.issuer).bind(&*self.subject).bind(size).bind(time(now()))
    }
}

impl Database {
    /// Stores a pending request for the call with the digest `call`. Of those who try for one call, one succeeds.
    pub async fn insert_approval(
        &self,
        row: &ApprovalRow,
        call: &str,
        sealed_arguments: &str,
    ) -> Result<Insertion, DatabaseError> {
        let size = i64::try_from(row.request.len() + sealed_arguments.len()).unwrap_or(i64::MAX);
        // A caller who keeps asking past the bound only reads, and so holds up no writer.
        if self.fetch_optional(row.if_there_is_room("SELECT 1", "", size)).await?.is_some() {
            let head = "INSERT INTO approvals (server, owner, issuer, subject, size, id, call_digest, state, request,
                          arguments, created_at, expires_at)
                        SELECT $1, $2, $3, $4, $5, $7, $8, 'pending', $9, $10, $11, $12";
            let insert = row
                .if_there_is_room(head, "ON CONFLICT DO NOTHING", size)
                .bind(&*row.id)
                .bind(call)
                .bind(&*row.request);
            let insert = insert.bind(sealed_arguments).bind(time(row.created_at)).bind(time(row.expires_at));
            let remove_expired = query("DELETE FROM approvals WHERE call_digest = $1 AND expires_at <= $2");
            let mut transaction = self.begin().await?;
            // Locking this row makes replicas count and insert in turn.
            transaction.execute(query("UPDATE revision SET value = value")).await?;
            transaction.execute(remove_expired.bind(call).bind(time(now()))).await?;
            if transaction.execute(insert).await? == 1 {
                transaction.commit().await?;
                return Ok(Insertion::Inserted);
            }
        }
        Ok(self.approval_of_call(call).await?.map_or(Insertion::NoRoom, |row| Insertion::Exists(row.into())))
    }

    pub async fn approval(&self, id: &str) -> Result<Option<ApprovalRow>, DatabaseError> {
        self.approval_by("id", id).await
    }

    /// The row of the call with this digest, unless it is spent.
    pub async fn approval_of_call(&self, call: &str) -> Result<Option<ApprovalRow>, DatabaseError> {
        self.approval_by("call_digest", call).await
    }

    async fn approval_by(&self, column: &'static str, value: &str) -> Result<Option<ApprovalRow>, DatabaseError> {
        let select = format!("SELECT {COLUMNS} FROM approvals WHERE {column} = $1 AND expires_at > $2");
        let row = self.fetch_optional(query(AssertSqlSafe(select)).bind(value).bind(time(now()))).await?;
        Ok(row.as_ref().map(ApprovalRow::read).transpose()?)
    }

    pub async fn approvals_where(
        &self,
        server: Option<&str>,
        state: Option<ApprovalState>,
        page: Page<'_>,
    ) -> Result<Vec<ApprovalRow>, DatabaseError> {
        let select = format!("SELECT {COLUMNS} FROM approvals WHERE expires_at > $3 AND");
        let filters = [("server", server), ("state", state.map(ApprovalState::as_str))];
        self.fetch_page(&select, &filters, page, ApprovalRow::read).await
    }

    /// They are sealed.
    pub async fn approval_arguments(&self, id: &str) -> Result<Option<String>, DatabaseError> {
        let select = query("SELECT arguments FROM approvals WHERE id = $1 AND expires_at > $2");
        let row = self.fetch_optional(select.bind(id).bind(time(now()))).await?;
        Ok(row.map(|row| row.try_get("arguments")).transpose()?)
    }

    pub async fn servers_with_pending_approvals(&self) -> Result<Vec<ServerRef>, DatabaseError> {
        let select = query(
            "SELECT DISTINCT server, owner FROM approvals WHERE state = 'pending' AND expires_at > $1
             ORDER BY server, owner",
        );
        let rows = self.fetch_all(select.bind(time(now()))).await?;
        Ok(rows.iter().map(ServerRef::of_row).collect::<Result<_, _>>()?)
    }

    /// The oldest first.
    pub async fn pending_approvals(&self, server: &ServerRef, limit: u32) -> Result<Vec<ApprovalRow>, DatabaseError> {
        let select = query(AssertSqlSafe(format!(
            "SELECT {COLUMNS} FROM approvals WHERE server = $1 AND owner = $2 AND state = 'pending' AND expires_at > $3
             ORDER BY created_at, id LIMIT $4"
        )));
        let select = select.bind(&*server.id).bind(&*server.owner).bind(time(now()));
        let rows = self.fetch_all(select.bind(i64::from(limit))).await?;
        Ok(rows.iter().map(ApprovalRow::read).collect::<Result<_, _>>()?)
    }

    /// Moves a pending row to `state`. Returns `true` to only one of all who try.
    pub async fn decide_approval(
        &self,
        id: &str,
        state: ApprovalState,
        sealed_decision: &str,
    ) -> Result<bool, DatabaseError> {
        let update = query(
            "UPDATE approvals SET state = $1, decision = $2 WHERE id = $3 AND state = 'pending' AND expires_at > $4",
        );
        Ok(self.execute(update.bind(state.as_str()).bind(sealed_decision).bind(id).bind(time(now()))).await? == 1)
    }

    /// Returns `true` to only one of all who try, and only for a row that is approved.
    pub async fn spend_approval(&self, id: &str) -> Result<bool, DatabaseError> {
        let update = query(
            "UPDATE approvals SET state = 'spent', call_digest = NULL
             WHERE id = $1 AND state = 'approved' AND expires_at > $2",
        );
        Ok(self.execute(update.bind(id).bind(time(now()))).await? == 1)
    }

    /// Removes the row, unless its state has changed since it was read. Returns whether it did.
    pub async fn withdraw_approval(&self, row: &ApprovalRow) -> Result<bool, DatabaseError> {
        let delete = query("DELETE FROM approvals WHERE id = $1 AND state = $2");
        Ok(self.execute(delete.bind(&*row.id).bind(row.state.as_str())).await? == 1)
    }
}
