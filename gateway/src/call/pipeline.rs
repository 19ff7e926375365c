//! The stages of a call, in order: resolve, admit, decide, connect, approve, confirm, run, filter and record.

use std::time::Instant;

use toolgate_core::failure::Classify;
use toolgate_core::handler::Reading;
use toolgate_core::memory::NoRoom;
use toolgate_core::{Arguments, Content, Interruption, Requester, ToolResult};

use super::admit::{admit, count_against_rate_limits, reserve_tree};
use super::app_calls::served_name_for_app;
use super::approve::{Granted, find_or_request};
use super::client::{Answering, Client, ToolCall};
use super::confirm::{Confirmation, ask, confirm, extend_consent};
use super::connect::{Reason, ask_to_connect, is_connected, note_setback};
use super::connect_tool;
use super::context::CallContext;
use super::decide::decide;
use super::disclosure::Disclosure;
use super::error::{CallError, Via};
use super::filter::{self, Filtered, Reply, ToolOutput};
use super::input_required::{MAX_ROUNDS, RequestState, Stage, ask_on_connection, requester_for};
use super::offload::with_arguments;
use super::questions::Answers;
use super::relayed_task::seal_id;
use super::resolve::{Resolved, resolve};
use super::run::{encode, is_costly_to_encode, is_known_read, require_record, run};
use super::search_mode::{self, Route};
use crate::catalogue::trim::Picked;
use crate::policy::Permit;
use crate::telemetry::{CallRecord, Outcome, arguments_for_audit};

/// Makes one call. Dropping the future cancels it, and it is recorded however it ends.
pub async fn call_tool(
    context: &CallContext,
    mut call: ToolCall,
    client: &impl Client,
) -> Filtered<Result<Reply<ToolOutput>, CallError>> {
    let route = search_mode::route(context, &mut call).await;
    if let Ok(Route::Source(Via::Name, _)) = route
        && let Some(served) = served_name_for_app(context, &call.name).await
    {
        call.name = served;
    }
    let mut record = context.record(Some(&call.name));
    record.set_trace(call.trace.take());

    // The filter needs these, however far the call gets.
    let mut listed = None;
    let mut tool = None;
    let mut picked = None;
    let outcome = match route {
        Ok(Route::Source(via, asked_for)) => match resolve(context, &call.name, via, &mut listed).await {
            Ok(resolved) => {
                tool = resolved.tool.shared();
                picked = asked_for;
                record.has_found_tool = true;
                let pending = Pending { context, client, resolved, record: &mut record };
                pending.complete(via, &mut call.arguments, &mut picked).await
            }
            Err(error) => Box::pin(connect_tool::answer_late(context, error)).await,
        },
        Ok(Route::Gateway(own_tool)) => {
            record.has_found_tool = true;
            note_arguments(context, &mut record, &mut call.arguments).await;
            Box::pin(own_tool.answer(context, &call.arguments, client.output_form())).await.map(Reply::Complete)
        }
        Err(error) => Err(error),
    };

    let filtered = filter::tool_call(context, outcome, tool, picked).await;
    note_outcome(&mut record, filtered.get());
    note_arguments(context, &mut record, &mut call.arguments).await;
    filtered
}

/// A call whose tool has been found.
struct Pending<'a, 'r, C> {
    context: &'a CallContext,
    client: &'a C,
    resolved: Resolved<'a>,
    record: &'a mut CallRecord<'r>,
}

impl<C: Client> Pending<'_, '_, C> {
    async fn complete(
        mut self,
        via: Via,
        arguments: &mut Arguments,
        picked: &mut Option<Picked>,
    ) -> Result<Reply<ToolResult>, CallError> {
        let mut slot = admit(self.context)?;
        if self.resolved.tool.view.is_for_connecting {
            let reply = Box::pin(connect_tool::answer(self.context, self.resolved, self.client, arguments)).await?;
            self.record.outcome = Outcome::NotConnected;
            return Ok(reply);
        }
        // The headers of a call through a search tool are those of that tool.
        if via == Via::Name {
            self.client.check_mirrored(self.resolved.tool.tool, arguments)?;
        }
        let decided = decide(self.context, self.resolved, arguments).await?;
        if decided.picked.is_some() {
            *picked = decided.picked;
        }
        self.record.rule = Some(decided.permit.strictest_rule());
        note_arguments(self.context, self.record, arguments).await;
        if self.resolved.source.handler.reading() == Reading::AsTree {
            reserve_tree(self.context, arguments.root().node_count()).await?;
        }

        let mut answers = None;
        for _ in 0..MAX_ROUNDS {
            let questions = match self.confirm_and_run(&decided.permit, arguments, answers.take()).await? {
                Reply::InputRequired(questions) if self.client.answering() == Answering::OnConnection => questions,
                Reply::Complete(mut result) => {
                    result.content.extend(decided.note.map(Content::Note));
                    return Ok(Reply::Complete(result));
                }
                Reply::Task(mut task) => {
                    task.id = seal_id(self.context, self.resolved, &task.id, picked.as_ref());
                    return Ok(Reply::Task(task));
                }
                reply => return Ok(reply),
            };
            // A person may take minutes to answer, and holds no slot meanwhile.
            drop(slot);
            answers = Some(Box::new(Box::pin(ask_on_connection(self.context, self.client, questions)).await?));
            slot = admit(self.context)?;
        }
        Err(CallError::TooManyRounds)
    }

    /// One round. Without `answers`, it has those that the client's request came with.
    async fn confirm_and_run(
        &mut self,
        permit: &Permit,
        arguments: &mut Arguments,
        answers: Option<Box<Answers>>,
    ) -> Result<Reply<ToolResult>, CallError> {
        let Self { context, client, resolved, .. } = *self;
        let mut request = RequestState { context, method: "tools/call", target: resolved.tool.name, arguments };
        let connector = resolved.source.curation.connector.as_deref();
        if let (Some(connector), Some(caller)) = (connector, context.caller())
            && !is_connected(connector, caller, client, &mut request).await?
        {
            let questions =
                Box::pin(ask_to_connect(Reason::NotConnected, connector, caller, client, &mut request)).await?;
            self.record.outcome = Outcome::NotConnected;
            return Ok(Reply::InputRequired(questions));
        }
        let needs_confirmation = permit.confirm_by.is_some();
        let needs_approval = !permit.approve_by.is_empty();
        let needs_requester = resolved.source.handler.needs_requester();

        let mut answer = None;
        let mut requester = None;
        let mut approval: Option<Box<Granted>> = None;
        if needs_confirmation || needs_approval || needs_requester {
            let round = request.resume(answers.map_or_else(|| client.answers(), |answers| *answers)).await?;
            // No approver is troubled for a client that cannot confirm, and no user confirms a call that must wait.
            let confirmation = if needs_confirmation { Some(confirm(&round, &client.capabilities())?) } else { None };
            if needs_approval {
                let finding = Box::pin(find_or_request(&mut request, &permit.approve_by, round.resumed.as_ref()));
                approval = Some(Box::new(finding.await?));
            }
            match confirmation {
                Some(Confirmation::ToBeAsked) => return Box::pin(ask(&mut request)).await.map(Reply::InputRequired),
                Some(Confirmation::Answered(given)) => answer = Some(given),
                None => {}
            }
            if needs_requester {
                // Boxed, like the rare futures here, so that a plain call's future stays small.
                requester =
                    Some(Box::new(requester_for(context, client, round, Disclosure::of(context, resolved.tool.tool))));
            }
        }
        // A call that is declined takes nothing from a limit.
        if let Some(declined) = answer.take_if(|answer| !answer.is_accepted) {
            return Err(Box::pin(declined.decline(context)).await);
        }
        // Memory and the limits come first, so that a call which they refuse uses up no confirmation or approval.
        let mut encoded = None;
        if is_costly_to_encode(resolved, request.arguments) {
            encoded = Some(Box::pin(encode(context, resolved, request.arguments)).await?);
        }
        count_against_rate_limits(context, Some(resolved.tool)).await?;
        // The `started` line names the approver too.
        self.record.approved_by = approval.as_ref().map(|approval| approval.approver.clone().into());
        require_record(resolved, self.record).await?;
        if let Some(answer) = answer
            && let Some(questions) = Box::pin(answer.spend(&mut request)).await?
        {
            return Ok(Reply::InputRequired(questions));
        }
        if let Some(approval) = &approval {
            Box::pin(approval.spend(context)).await.inspect_err(|_| self.record.approved_by = None)?;
        }

        let requester = requester.as_deref().unwrap_or_else(|| Requester::nobody());
        let sent_with = connector.map(|connector| (connector, Instant::now()));
        let questions = match run(context, resolved, request.arguments, encoded, requester, self.record).await {
            // A read whose reply found no room can be sent again. A write's own error says that it may have run.
            Ok(result) if result.is_error && is_known_read(resolved.tool.tool) && context.found_no_room() => {
                return Err(NoRoom.into());
            }
            Ok(mut result) => {
                if let Some((connector, sent_at)) = sent_with.filter(|_| result.is_error) {
                    note_setback(context, connector, sent_at, &mut result);
                }
                return Ok(Reply::Complete(result));
            }
            Err(Interruption::Task(task)) => return Ok(Reply::Task(task)),
            Err(interruption) => {
                Disclosure::of(context, resolved.tool.tool).check(&interruption)?;
                let stage = if needs_confirmation { Stage::HandlingConfirmed } else { Stage::Handling };
                let approval = approval.as_ref().map(|approval| &*approval.id);
                Box::pin(request.pass_on_with(interruption, stage, approval)).await?
            }
        };
        if needs_confirmation {
            Box::pin(extend_consent(context, &questions)).await;
        }
        Ok(Reply::InputRequired(questions))
    }
}

/// Only the first time counts, since the arguments do not change once they are decided on.
async fn note_arguments(context: &CallContext, record: &mut CallRecord<'_>, arguments: &mut Arguments) {
    if !record.lacks_arguments() {
        return;
    }
    if context.server.profile.redaction.applies_to(None) {
        record.arguments = Some(Box::pin(filter::redacted_arguments(context, arguments)).await);
    } else {
        let copy = with_arguments(context, arguments, arguments_for_audit).await;
        // A full pool must not keep them out of the audit log.
        record.arguments = Some(copy.unwrap_or_else(|_| arguments_for_audit(arguments)));
    }
}

fn note_outcome(record: &mut CallRecord<'_>, outcome: &Result<Reply<ToolOutput>, CallError>) {
    match outcome {
        Ok(Reply::Complete(ToolOutput { result, .. })) => {
            record.outcome = if result.is_error { Outcome::Error } else { Outcome::Ok };
            record.upstream_status = result.upstream_status;
        }
        Ok(Reply::Task(_)) => record.outcome = Outcome::Ok,
        Ok(Reply::InputRequired(_)) if record.outcome == Outcome::NotConnected => {}
        Ok(Reply::InputRequired(_)) => record.outcome = Outcome::AwaitingInput,
        Err(error) => {
            record.outcome = error.outcome();
            record.has_error_result = error.is_for_model();
            record.rule = error.rule().or(record.rule);
            let outcome = record.outcome.as_str();
            tracing::debug!(outcome, blame = ?error.blame(), retry = ?error.retry(), "a call has no result");
        }
    }
}
