//! A source's task. All that the gateway knows of it is sealed in its id, so any replica can ask after it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolgate_core::caller::now;
use toolgate_core::crypto::digest;
use toolgate_core::tasks::{SourceTask, TaskReport, TaskRequest};
use toolgate_core::{Arguments, Interruption, ToolResult, TraceContext, rpc_code};

use super::admit::admit;
use super::client::Client;
use super::context::CallContext;
use super::disclosure::Disclosure;
use super::error::{CallError, SourceError, Via};
use super::filter::{self, Reply, ToolOutput};
use super::input_required::{RequestState, Round, Stage, requester_for};
use super::resolve::{Resolved, resolve};
use crate::catalogue::trim::Picked;

/// How long a sealed id opens.
pub const RELAYED_TASK_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);
/// The id must fit in a header. Where the picked fields take more, the result is given as if none were picked.
const MAX_PICKED_BYTES: usize = 2048;

#[derive(Serialize, Deserialize)]
struct SealedTask {
    source: String,
    /// As it is served.
    tool: String,
    id: String,
    picked: Value,
    expires_at: u64,
}

/// A task with its result, its error or its questions. All of it has passed the filter.
pub struct FilteredReport {
    pub task: Box<SourceTask>,
    pub outcome: Option<Result<Reply<ToolOutput>, CallError>>,
}

/// The id by which the caller knows the source's task `id`.
pub(super) fn seal_id(context: &CallContext, resolved: Resolved<'_>, id: &str, picked: Option<&Picked>) -> String {
    let picked = picked.map(|picked| &picked.argument).filter(|paths| paths.to_string().len() <= MAX_PICKED_BYTES);
    let sealed = SealedTask {
        source: resolved.source.choice.source.clone(),
        tool: resolved.tool.name.to_owned(),
        id: id.to_owned(),
        picked: picked.cloned().unwrap_or_default(),
        expires_at: now() + RELAYED_TASK_LIFETIME.as_secs(),
    };
    context.settings.sealer.seal(bound_to(context), &serde_json::to_vec(&sealed).unwrap_or_default())
}

fn open_id(context: &CallContext, id: &str) -> Option<SealedTask> {
    let opened = context.settings.sealer.open(bound_to(context), id)?;
    serde_json::from_slice(&opened.content).ok().filter(|sealed: &SealedTask| sealed.expires_at > now())
}

fn bound_to(context: &CallContext) -> [u8; 32] {
    let (profile, caller) = (&context.server.profile, context.caller());
    digest(&[
        b"relayed task",
        profile.id.as_bytes(),
        profile.owner.as_bytes(),
        caller.map_or(b"", |caller| caller.issuer.as_bytes()),
        caller.map_or(b"", |caller| caller.subject.as_bytes()),
    ])
}

pub enum TaskAnswer {
    /// The task does not exist, has expired, is another caller's, or is of a tool that the caller no longer sees.
    Unknown,
    Acknowledged,
    Report(FilteredReport),
}

/// Sends `request` to the source of the task with the sealed `id`.
pub async fn ask_after_task(
    context: &CallContext,
    client: &impl Client,
    id: &str,
    request: TaskRequest,
    trace: Option<&TraceContext>,
) -> Result<TaskAnswer, CallError> {
    let Some(sealed) = open_id(context, id) else { return Ok(TaskAnswer::Unknown) };
    let mut listed = None;
    let Ok(resolved) = resolve(context, &sealed.tool, Via::Name, &mut listed).await else {
        // A client gives up a task that is unknown, whereas this one may only be out of reach.
        let server = context.server_as_listed().await;
        if server.sources.iter().any(|source| source.choice.source == sealed.source && source.tools.is_none()) {
            let message = "This task's source has not listed its tools just now; ask again later".to_owned();
            return Err(CallError::Source(Box::new(SourceError {
                code: rpc_code::INTERNAL_ERROR,
                message,
                data: None,
            })));
        }
        return Ok(TaskAnswer::Unknown);
    };
    let Some(tasks) = resolved.source.handler.tasks().filter(|_| resolved.source.choice.source == sealed.source) else {
        return Ok(TaskAnswer::Unknown);
    };
    let _slot = admit(context)?;
    let round = Round { responses: Value::Null, resumed: None };
    let mut requester = requester_for(context, client, round, Disclosure::of(context, resolved.tool.tool));
    // Among them is `taskId`, in whatever case, which must be only the one that was sealed.
    requester.params.clear();
    match tasks.ask(&sealed.id, request, &requester, trace).await {
        Ok(None) => Ok(TaskAnswer::Acknowledged),
        Ok(Some(report)) => filter_report(context, resolved, report, &sealed.picked).await,
        Err(Interruption::Protocol { code: rpc_code::INVALID_PARAMS, .. }) => Ok(TaskAnswer::Unknown),
        Err(interruption) => {
            filter_outcome(context, resolved, Err(interruption), None).await.map(|_| TaskAnswer::Unknown)
        }
    }
}

async fn filter_report(
    context: &CallContext,
    resolved: Resolved<'_>,
    report: TaskReport,
    picked: &Value,
) -> Result<TaskAnswer, CallError> {
    let task = Err(Interruption::Task(Box::new(report.task)));
    let Reply::Task(task) = filter_outcome(context, resolved, task, None).await? else {
        return Ok(TaskAnswer::Unknown);
    };
    let outcome = match report.outcome {
        Some(outcome) => Some(filter_outcome(context, resolved, outcome, Picked::parse(picked).ok().flatten()).await),
        None => None,
    };
    Ok(TaskAnswer::Report(FilteredReport { task, outcome }))
}

/// Treats what the source has said as the end of a call of the tool.
async fn filter_outcome(
    context: &CallContext,
    resolved: Resolved<'_>,
    outcome: Result<ToolResult, Interruption>,
    picked: Option<Picked>,
) -> Result<Reply<ToolOutput>, CallError> {
    let outcome = match outcome {
        Ok(result) => Ok(Reply::Complete(result)),
        Err(Interruption::Task(task)) => Ok(Reply::Task(task)),
        Err(interruption) => {
            Disclosure::of(context, resolved.tool.tool).check(&interruption)?;
            let arguments = &mut Arguments::default();
            let mut state = RequestState { context, method: "tasks/get", target: resolved.tool.name, arguments };
            state.pass_on(interruption, Stage::Handling).await.map(Reply::InputRequired)
        }
    };
    filter::tool_call(context, outcome, resolved.tool.shared(), picked).await.into_inner()
}
