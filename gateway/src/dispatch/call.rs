//! `tools/call`: decide, confirm, limit, run, record.

use http::StatusCode;
use toolgate_handlers::{Call, ToolResult};

use super::Exchange;
use super::decide::{Decided, Denial, decide};
use crate::config::Per;
use crate::mcp::{Answer, Request, ResultWriter, Revision, RpcError};
use crate::policy::{Effect, Hidden, Refusal, Target};
use crate::store::{self, Quota};
use crate::telemetry::trace::Trace;
use crate::telemetry::{CallRecord, Outcome};

/// How a call ends when its tool does not run.
pub(super) enum Stop {
    Protocol(Outcome, RpcError),
    /// An error result, which the model can act on.
    Tool(Outcome, String),
    Ask(Box<Answer>),
}

impl Exchange {
    pub(super) async fn call_tool(
        &self,
        request: &mut Request,
        revision: Result<Revision, RpcError>,
    ) -> Result<Answer, RpcError> {
        let name = request.name.take();
        let mut record = self.record(name.as_deref());
        record.trace(self.trace_of(request));
        let revision = revision.inspect_err(|_| record.outcome = Outcome::Invalid)?;
        let (outcome, answer) = match self.run(name.as_deref(), request, revision, &mut record).await {
            Ok(answer) => return Ok(answer),
            Err(Stop::Protocol(outcome, error)) => (outcome, Err(error)),
            Err(Stop::Tool(outcome, text)) => {
                (outcome, Ok(ResultWriter::tool_result(request.id.as_ref(), revision, &ToolResult::error(text), false)))
            }
            Err(Stop::Ask(question)) => (Outcome::AwaitingInput, Ok(*question)),
        };
        record.outcome = outcome;
        answer
    }

    async fn run(
        &self,
        name: Option<&str>,
        request: &mut Request,
        revision: Revision,
        record: &mut CallRecord<'_>,
    ) -> Result<Answer, Stop> {
        let invalid = |why: &str| Stop::Protocol(Outcome::Invalid, RpcError::invalid_params(why));
        let name = name.ok_or_else(|| invalid("`name` must be a string"))?;
        if request.has_malformed_arguments {
            return Err(invalid("`arguments` must be an object"));
        }
        let (profile, caller, limits) = (&self.server.profile, self.caller.as_deref(), &self.settings.limits);
        let decided = decide(&self.server, caller, name, &mut request.arguments, limits.json_depth);
        record.note_arguments(&request.arguments);
        let Decided { source, target, grant } = decided.map_err(|denial| {
            record.rule = denial.rule();
            self.stop_for(denial, name)
        })?;
        record.rule = Some(grant.confirm_by.unwrap_or(grant.allowed_by));
        let confirmation = grant.confirm_by.map(|_| self.confirmation(name, request, revision)).transpose()?;

        let _place = profile.stats.enter(limits.calls_in_flight).ok_or_else(|| {
            let error = RpcError::http(StatusCode::TOO_MANY_REQUESTS, "This server has too many calls in flight");
            Stop::Protocol(Outcome::Overloaded, error.retry_after(1))
        })?;
        // These futures are boxed, so that calls that need neither stay small.
        if !profile.rate_limits.is_empty() {
            Box::pin(self.count_against_limits(target)).await?;
        }
        if let Some(confirmation) = confirmation {
            Box::pin(self.spend(confirmation)).await?;
        }

        record.hand_over();
        let call = Call {
            server: &profile.id,
            name,
            tool: target.tool,
            arguments: &request.arguments,
            caller,
            trace: record.trace.as_ref().map(Trace::context),
            reserved: source.curation.reserved(),
        };
        let result = source.handler.call(call).await;
        record.take_back();
        record.outcome = if result.is_error { Outcome::Error } else { Outcome::Ok };
        record.upstream_status = result.upstream_status;
        Ok(ResultWriter::tool_result(request.id.as_ref(), revision, &result, target.tool.wraps_output()))
    }

    fn trace_of(&self, request: &Request) -> Option<Trace> {
        let header =
            |name: &'static str| self.headers.as_ref()?.get(http::HeaderName::from_static(name))?.to_str().ok();
        let of_body = request
            .meta
            .traceparent
            .as_deref()
            .and_then(|it| Trace::from_caller(it, request.meta.tracestate.as_deref()));
        of_body.or_else(|| Trace::from_caller(header("traceparent")?, header("tracestate")))
    }

    fn stop_for(&self, denial: Denial, name: &str) -> Stop {
        let outcome = denial.outcome();
        match denial {
            Denial::Hidden(Hidden::NeedsScopes(scopes, _)) => {
                let challenge =
                    self.server.profile.challenge(Some(("insufficient_scope", "This tool needs more scopes")), &scopes);
                let error =
                    RpcError::http(StatusCode::FORBIDDEN, format!("This tool needs the scopes: {}", scopes.join(" ")));
                Stop::Protocol(outcome, error.with_challenge(&challenge))
            }
            Denial::UnknownTool | Denial::Hidden(_) => Stop::Protocol(outcome, RpcError::unknown_tool(name)),
            Denial::Invalid(message) | Denial::Unbindable(message) => Stop::Tool(outcome, message),
            Denial::Refused(Refusal { rule, condition, error }) => {
                let verb = if rule.0 == Effect::Deny { "forbids it when" } else { "allows it only when" };
                let error = error.map(|error| format!(" That could not be decided: {error}.")).unwrap_or_default();
                Stop::Tool(
                    outcome,
                    format!("This call is refused, and nothing was sent. A rule {verb} `{condition}`.{error}"),
                )
            }
        }
    }

    async fn count_against_limits(&self, target: Target<'_>) -> Result<(), Stop> {
        let applying = self.server.profile.rate_limits.iter().filter(|limit| target.is_in(limit.tools));
        let quotas: Vec<Quota> = applying
            .map(|limit| match (limit.per, &self.caller) {
                (Per::Caller, Some(caller)) => Quota {
                    key: store::key(&[&limit.quota.key, caller.issuer.as_bytes(), caller.subject.as_bytes()]),
                    ..limit.quota
                },
                _ => limit.quota,
            })
            .collect();
        if quotas.is_empty() {
            return Ok(());
        }
        self.gateway.store.take(&quotas).await.map_err(|wait| {
            let seconds = wait.as_millis().div_ceil(1000).max(1) as u64;
            let error =
                RpcError::http(StatusCode::TOO_MANY_REQUESTS, format!("Over the rate limit; try again in {seconds} s"));
            Stop::Protocol(Outcome::RateLimited, error.retry_after(seconds))
        })
    }
}
