//! A task as a row holds it.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toolgate_core::caller::now;
use toolgate_core::crypto::{digest, hex, random};

use crate::call::{CallContext, MAX_SMALL_BYTES};
use crate::limits::PoolError;
use crate::mcp::error::RpcError;
use crate::store::database::{DatabaseError, TaskRow, TaskState};

const ID_BYTES: usize = 16;
/// From a task's last change.
pub const LIFETIME_SECONDS: u64 = 24 * 3600;
pub const MAX_CONTENT_BYTES: usize = 32 << 20;
/// Questions with their answers are read with every request about their task.
const MAX_QUESTION_BYTES: usize = 1 << 20;
/// Sealing or opening content, and passing it to or from the database, copies it.
const COPIES_OF_CONTENT: usize = 4;

/// A row with its summary opened.
#[derive(Clone)]
pub struct Task {
    pub row: TaskRow,
    pub summary: Summary,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    pub tool: String,
    /// The fingerprint of the token with which the call last ran.
    pub token: Option<String>,
    /// The keys of the `redact` rules under which the call ran.
    pub redacted_by: Vec<String>,
    pub message: Option<String>,
    /// Only while it is waiting.
    pub wait: Option<Wait>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Wait {
    Approval {
        id: String,
        expires_at: u64,
    },
    Answers(OpenQuestions),
    /// The call has become a task at its source too, which is relayed under this task's id.
    Source {
        sealed_id: String,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct OpenQuestions {
    /// The client sees it before each key, since no key may be used twice in a task.
    pub prefix: String,
    /// Those that have no answer yet.
    pub requests: Map<String, Value>,
    pub responses: Map<String, Value>,
    pub state: Option<String>,
}

/// What a task is to become.
pub struct Change {
    pub state: TaskState,
    pub message: Option<String>,
    pub wait: Option<Wait>,
    /// Sealed: the request while it waits, and then its result or error. `None` keeps what is stored.
    pub content: Option<String>,
}

impl Change {
    /// It keeps the content.
    pub fn to(state: TaskState) -> Self {
        Self { state, message: None, wait: None, content: None }
    }

    /// An end that has nothing but a message.
    pub fn ending(state: TaskState, message: &str) -> Self {
        Self { state, message: Some(message.to_owned()), wait: None, content: Some(String::new()) }
    }
}

impl OpenQuestions {
    pub fn is_too_large(&self) -> bool {
        !serde_json::to_vec(self).is_ok_and(|text| text.len() <= MAX_QUESTION_BYTES)
    }
}

/// Whether `id` has the form of the gateway's own.
pub fn is_own_id(id: &str) -> bool {
    id.len() == 2 * ID_BYTES && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Task {
    /// It is yet to be inserted.
    pub fn new(context: &CallContext, tool: String) -> Self {
        let (issuer, subject) = names_of_caller(context);
        let row = TaskRow {
            id: hex(&random::<ID_BYTES>()),
            server: context.server.profile.server_ref(),
            issuer: issuer.to_owned(),
            subject: subject.to_owned(),
            state: TaskState::Running,
            replica: String::new(),
            version: 0,
            summary: String::new(),
            content_size: 0,
            created_at: now(),
            updated_at: 0,
            expires_at: 0,
        };
        let token = token_of(context);
        Self { row, summary: Summary { tool, token, redacted_by: Vec::new(), message: None, wait: None } }
    }

    /// `None` if it has expired, or is of another caller or server.
    pub async fn read(context: &CallContext, id: &str) -> Result<Option<Self>, DatabaseError> {
        let directory = &context.settings.directory;
        // Looking for one must not create a database.
        if directory.is_up().is_none() && directory.database().file().is_some_and(|file| !file.exists()) {
            return Ok(None);
        }
        directory.begin_use().await?;
        let Some(row) = directory.database().task(id).await? else { return Ok(None) };
        if row.server != context.server.profile.server_ref()
            || (&*row.issuer, &*row.subject) != names_of_caller(context)
        {
            return Ok(None);
        }
        let summary = directory.sealer().open_json(bound_to("summary", &row), &row.summary);
        Ok(summary.map(|summary| Self { row, summary }))
    }

    pub fn ran_with_token_of(&self, context: &CallContext) -> bool {
        self.summary.token == token_of(context)
    }

    /// Whether what it holds has passed every `redact` rule that applies to this request.
    pub fn is_redacted_for(&self, context: &CallContext) -> bool {
        let rules = context.server.profile.redaction.keys_for(context.caller());
        rules.iter().all(|rule| self.summary.redacted_by.contains(rule))
    }

    /// The next version, which is yet to be stored.
    pub fn after(&self, context: &CallContext, change: &Change) -> Self {
        let (mut row, mut summary) = (self.row.clone(), self.summary.clone());
        match change.state {
            TaskState::Running => {
                row.replica.clone_from(&context.gateway.running_tasks.replica);
                summary.token = token_of(context);
                summary.redacted_by = context.server.profile.redaction.keys_for(context.caller());
            }
            // That is how its replica finds it.
            TaskState::Cancelled => {}
            TaskState::Waiting | TaskState::Completed | TaskState::Failed => row.replica.clear(),
        }
        summary.message.clone_from(&change.message);
        summary.wait.clone_from(&change.wait);
        row.state = change.state;
        row.version = i64::from_be_bytes(random());
        row.summary = context.settings.directory.sealer().seal_json(bound_to("summary", &row), &summary);
        row.content_size = change.content.as_ref().map_or(row.content_size, String::len);
        row.updated_at = now();
        let needed_until = match change.wait {
            Some(Wait::Approval { expires_at, .. }) => expires_at,
            _ => row.updated_at,
        };
        row.expires_at = row.expires_at.max(needed_until.saturating_add(LIFETIME_SECONDS));
        Self { row, summary }
    }

    /// Stores a new task as `change` leaves it. The database must be in use.
    pub async fn insert(&self, context: &CallContext, change: &Change) -> Result<Self, DatabaseError> {
        let task = self.after(context, change);
        let write = async {
            let content = change.content.as_deref().unwrap_or_default();
            context.settings.directory.database().insert_task(&task.row, content).await?;
            task.make_room(context).await;
            Ok::<_, DatabaseError>(())
        };
        context.gateway.running_tasks.in_turn(write).await?;
        Ok(task)
    }

    /// Stores `next`, which `change` has made of this. Returns `false` if another change came first. It is safe to repeat.
    pub async fn replace(&self, context: &CallContext, next: &Self, change: &Change) -> Result<bool, DatabaseError> {
        let write = async {
            let database = context.settings.directory.database();
            let is_stored = database.update_task(&next.row, self.row.version, change.content.as_deref()).await?;
            next.make_room(context).await;
            Ok(is_stored)
        };
        context.gateway.running_tasks.in_turn(write).await
    }

    /// Returns `false` if another change came first.
    pub async fn change(&self, context: &CallContext, change: &Change) -> Result<bool, DatabaseError> {
        self.replace(context, &self.after(context, change), change).await
    }

    async fn make_room(&self, context: &CallContext) {
        if self.row.state != TaskState::Running
            && let Err(error) = context.settings.directory.database().trim_tasks(&self.row).await
        {
            tracing::debug!("old tasks were not removed: {error}");
        }
    }

    pub async fn seal_content(&self, context: &CallContext, content: Bytes) -> Result<String, RpcError> {
        reserve_copies(context, content.len()).await?;
        let (sealer, bound_to) = (context.settings.directory.sealer().clone(), bound_to("content", &self.row));
        Ok(work_on(context, content.len(), move || sealer.seal(bound_to, &content)).await?)
    }

    /// `None` if it has none, or has changed since it was read.
    pub async fn content(&self, context: &CallContext) -> Result<Option<Bytes>, RpcError> {
        reserve_copies(context, self.row.content_size).await?;
        let directory = &context.settings.directory;
        let Some(sealed) = directory.database().task_content(&self.row).await? else { return Ok(None) };
        let (sealer, bound_to) = (directory.sealer().clone(), bound_to("content", &self.row));
        let opened = work_on(context, sealed.len(), move || sealer.open(bound_to, &sealed)).await?;
        Ok(opened.map(|opened| opened.content.into()))
    }
}

fn names_of_caller(context: &CallContext) -> (&str, &str) {
    context.caller().map_or(("", ""), |caller| (&caller.issuer, &caller.subject))
}

fn token_of(context: &CallContext) -> Option<String> {
    context.caller().map(|caller| hex(&caller.fingerprint()))
}

fn bound_to(part: &str, row: &TaskRow) -> [u8; 32] {
    digest(&["task", part, &row.id, &row.server.id, &row.server.owner, &row.issuer, &row.subject].map(str::as_bytes))
}

async fn reserve_copies(context: &CallContext, bytes: usize) -> Result<(), RpcError> {
    if let Some(reservation) = &context.reservation {
        reservation.grow(bytes.saturating_mul(COPIES_OF_CONTENT)).await?;
    }
    Ok(())
}

/// Runs `work` at once if it is on few `bytes`, and otherwise in the pool.
pub async fn work_on<T: Send + 'static>(
    context: &CallContext,
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, PoolError> {
    if bytes <= MAX_SMALL_BYTES {
        return Ok(work());
    }
    context.run_in_pool(work).await
}
