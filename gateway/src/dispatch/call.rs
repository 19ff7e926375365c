//! `tools/call`: decide, confirm, limit, run, record.

use http::StatusCode;
use toolgate_core::{Call, Requester, ToolResult};

use super::Exchange;
use super::decide::{Decided, Denial, decide};
use super::rounds::{MOST_ROUNDS, Questions, Rounds, Stage};
use super::search::{Fixed, no_such_tool, refuse_write};
use crate::config::Per;
use crate::mcp::{Answer, Request, ResultWriter, Revision, RpcError, mirror};
use crate::policy::{Effect, Hidden, Refusal, ResolvedTool};
use crate::state::Server;
use crate::store;
use crate::store::Quota;
use crate::telemetry::trace::Trace;
use crate::telemetry::{CallRecord, Outcome, Place};

/// How a call ends when there is no result of its tool.
pub(super) enum Stop {
    Protocol(Outcome, RpcError),
    /// An error result, which the model can act on.
    Tool(Outcome, String),
    Ask(Box<Questions>),
}

impl Stop {
    fn invalid(error: RpcError) -> Self {
        Self::Protocol(Outcome::Invalid, error)
    }

    /// For a request that has no error results.
    pub fn into_error(self) -> RpcError {
        match self {
            Self::Protocol(_, error) => error,
            Self::Tool(_, text) => RpcError::internal(text),
            Self::Ask(_) => RpcError::internal("This needs more input"),
        }
    }
}

impl Exchange {
    pub(super) async fn call_tool(
        &self,
        request: &mut Request,
        revision: Result<Revision, RpcError>,
    ) -> Result<Answer, RpcError> {
        let name = request.name.take();
        let fixed = self.server.profile.search.as_ref().and(name.as_deref()).and_then(Fixed::named);
        match (fixed, revision) {
            (Some(fixed), Ok(revision)) if !request.has_malformed_arguments => {
                Box::pin(self.call_fixed(fixed, request, revision)).await
            }
            (_, revision) => self.call_named(name, request, revision).await,
        }
    }

    pub(super) async fn call_named(
        &self,
        name: Option<String>,
        request: &mut Request,
        revision: Result<Revision, RpcError>,
    ) -> Result<Answer, RpcError> {
        let mut record = self.record(name.as_deref());
        record.trace(self.trace_of(request));
        let revision = revision.inspect_err(|_| record.outcome = Outcome::Invalid)?;
        let ended = match name.as_deref() {
            None => Err(Stop::invalid(RpcError::invalid_params("`name` must be a string"))),
            Some(_) if request.has_malformed_arguments => {
                Err(Stop::invalid(RpcError::invalid_params("`arguments` must be an object")))
            }
            Some(name) if self.outlet.is_none() && !self.server.may_stream() => {
                self.run(&self.server, name, request, revision, &mut record).await
            }
            // Boxed, so that a plain call's future stays small.
            Some(name) => Box::pin(self.run_in_rounds(name, request, revision, &mut record)).await,
        };
        let failure =
            |text| Ok(ResultWriter::tool_result(request.id.as_ref(), revision, &ToolResult::error(text), false));
        let (outcome, answer) = match ended {
            Ok(answer) => return Ok(answer),
            Err(Stop::Protocol(outcome @ (Outcome::UnknownTool | Outcome::Forbidden), _)) if request.is_wrapped => {
                (outcome, failure(no_such_tool(name.as_deref().unwrap_or_default())))
            }
            Err(Stop::Protocol(outcome, error)) => (outcome, Err(error)),
            Err(Stop::Tool(outcome, text)) => (outcome, failure(text)),
            Err(Stop::Ask(questions)) => (Outcome::AwaitingInput, Ok(questions.into_result(request, revision))),
        };
        record.outcome = outcome;
        answer
    }

    /// An older client does not know rounds, so the gateway asks it and goes round by itself.
    async fn run_in_rounds(
        &self,
        name: &str,
        request: &mut Request,
        revision: Revision,
        record: &mut CallRecord<'_>,
    ) -> Result<Answer, Stop> {
        let server = match self
            .server
            .find(name)
            .is_some_and(|(source, _)| source.handler.tool_listing() == toolgate_core::handler::ToolListing::Fixed)
        {
            true => self.server.clone(),
            false => self.with_fresh_tools(Some(name)).await,
        };
        if revision.is_modern() {
            return self.run(&server, name, request, revision, record).await;
        }
        let as_sent = request.arguments.clone();
        for _ in 0..MOST_ROUNDS {
            match self.run(&server, name, request, revision, record).await {
                Err(Stop::Ask(questions)) => questions
                    .put_to_client(self, request, revision)
                    .await
                    .map_err(|why| Stop::Tool(Outcome::Unconfirmed, why))?,
                ended => return ended,
            }
            request.arguments = as_sent.clone();
        }
        Err(Stop::Tool(Outcome::Error, "The tool keeps asking for more input.".into()))
    }

    async fn run(
        &self,
        server: &Server,
        name: &str,
        request: &mut Request,
        revision: Revision,
        record: &mut CallRecord<'_>,
    ) -> Result<Answer, Stop> {
        let caller = self.caller.as_deref();
        if request.must_only_read {
            refuse_write(server, caller, name).map_err(|why| Stop::Tool(Outcome::Invalid, why))?;
        }
        let headers = self.headers.as_ref().filter(|_| revision.is_modern() && !request.is_wrapped);
        let check_mirrors = |tool: &_, arguments: &_| {
            headers.map_or(Ok(()), |headers| mirror::check_parameters(tool, arguments, headers))
        };
        let decided =
            decide(server, caller, name, &mut request.arguments, self.settings.limits.json_depth, check_mirrors);
        record.note_arguments(&request.arguments);
        let Decided { source, target, grant, picked } = decided.map_err(|denial| {
            record.rule = denial.rule();
            self.stop_for(denial, name)
        })?;
        record.rule = Some(grant.confirm_by.unwrap_or(grant.allowed_by));

        let (rounds, needs_requester) =
            (Rounds { exchange: self, request, target: name }, source.handler.needs_requester());
        let resumed = (needs_requester || grant.confirm_by.is_some()).then(|| rounds.resume());
        let resumed = resumed.transpose().map_err(|error| Stop::Protocol(Outcome::Unconfirmed, error))?.flatten();
        let confirmation = grant.confirm_by.map(|_| rounds.confirmation(resumed.as_ref(), revision)).transpose()?;
        let _place = self.admit(Some(target)).await?;
        if let Some(confirmation) = confirmation {
            Box::pin(self.spend(confirmation)).await?;
        }
        let mut requester = needs_requester.then(|| Box::new(self.requester(request, revision, &[])));
        requester.iter_mut().for_each(|requester| rounds.hand_back(resumed.as_ref(), requester));

        record.hand_over();
        let call = Call {
            server: &server.profile.id,
            name,
            tool: target.tool,
            arguments: &request.arguments,
            caller,
            trace: record.trace.as_ref().map(Trace::context),
            reserved: source.curation.reserved(),
            requester: requester.as_deref().unwrap_or_else(|| Requester::nobody()),
        };
        let outcome = source.handler.call(call).await;
        record.take_back();
        let mut result = outcome.map_err(|mut interruption| {
            target.tool.trim_interruption(&mut interruption);
            let stage = if grant.confirm_by.is_some() { Stage::HandlingConfirmed } else { Stage::Handling };
            let questions = rounds.pass_on(interruption, stage, revision);
            questions
                .map_or_else(|error| Stop::Protocol(Outcome::Error, error), |questions| Stop::Ask(questions.into()))
        })?;
        target.tool.trim(&mut result, picked.as_ref());
        record.outcome = if result.is_error { Outcome::Error } else { Outcome::Ok };
        record.upstream_status = result.upstream_status;
        Ok(ResultWriter::tool_result(request.id.as_ref(), revision, &result, target.tool.wraps_output()))
    }

    /// Takes a place among the calls in flight, and counts against the rate limits. Without a `target`, those are
    /// the limits that name no tools.
    pub(super) async fn admit(&self, target: Option<ResolvedTool<'_>>) -> Result<Place<'_>, Stop> {
        let profile = &self.server.profile;
        let place = profile.stats.enter(self.settings.limits.calls_in_flight).ok_or_else(|| {
            let error = RpcError::http(StatusCode::TOO_MANY_REQUESTS, "This server has too many calls in flight");
            Stop::Protocol(Outcome::Overloaded, error.retry_after(1))
        })?;
        if !profile.rate_limits.is_empty() {
            Box::pin(self.count_against_limits(target)).await?;
        }
        Ok(place)
    }

    pub(super) fn trace_of(&self, request: &Request) -> Option<Trace> {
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
            Denial::Malformed(error) => Stop::invalid(error),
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

    async fn count_against_limits(&self, target: Option<ResolvedTool<'_>>) -> Result<(), Stop> {
        let applying = self
            .server
            .profile
            .rate_limits
            .iter()
            .filter(|limit| target.map_or(limit.tools.is_none(), |it| it.is_in(limit.tools)));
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
