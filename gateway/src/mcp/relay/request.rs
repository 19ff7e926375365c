//! `prompts/get`, `resources/read` and `completion/complete`.

use std::time::Duration;

use serde_json::{Map, Value, json};
use toolgate_core::rpc_code::{INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND, RESOURCE_NOT_FOUND};
use toolgate_core::{Interruption, Requester, Revision};

use super::candidates::{Candidate, candidates};
use super::lists::grants;
use super::record::Record;
use super::uri_template::expand;
use crate::call::{
    Answering, CallError, Client, Disclosure, MAX_ROUNDS, Reply, RequestState, Stage, admit, ask_on_connection,
    count_against_rate_limits, filter, requester_for,
};
use crate::mcp::blocks::as_text_for;
use crate::mcp::client::McpClient;
use crate::mcp::envelope::Request;
use crate::mcp::error::RpcError;
use crate::mcp::exchange::Exchange;
use crate::mcp::render::{self, Answer, CacheScope, ResultWriter};
use crate::policy::Feature;
use crate::telemetry::{self, Outcome};

type Members = Map<String, Value>;

#[derive(Clone, Copy, PartialEq)]
enum Action {
    GetPrompt,
    ReadResource,
    CompletePrompt,
    CompleteResource,
}

impl Action {
    fn feature(self) -> Feature {
        match self {
            Self::GetPrompt | Self::CompletePrompt => Feature::Prompts,
            Self::ReadResource | Self::CompleteResource => Feature::Resources,
        }
    }

    /// Completions are not audited: a client asks for one at each key that is typed.
    fn audited_as(self) -> Option<telemetry::Action> {
        match self {
            Self::GetPrompt => Some(telemetry::Action::PromptGet),
            Self::ReadResource => Some(telemetry::Action::ResourceRead),
            Self::CompletePrompt | Self::CompleteResource => None,
        }
    }
}

struct Relay<'a> {
    exchange: &'a Exchange,
    request: &'a Request,
    action: Action,
    /// The prompt's name, or the resource's URI or template.
    target: &'a str,
}

pub async fn relay(exchange: &Exchange, request: &Request, revision: Revision) -> Result<Answer, RpcError> {
    let method = request.method.as_str();
    let reference = request.param("ref");
    let (action, target) = match method {
        "prompts/get" => (Action::GetPrompt, request.name.clone().into()),
        "resources/read" => (Action::ReadResource, request.param("uri")),
        _ if reference["type"] == "ref/prompt" => (Action::CompletePrompt, reference["name"].clone()),
        _ => (Action::CompleteResource, reference["uri"].clone()),
    };
    let context = &exchange.context;
    let mut record = action.audited_as().map(|action| Record::begin(context, action, target.as_str()));
    let (outcome, answer) = match target.as_str() {
        _ if !grants(context, action.feature(), None) => {
            (Outcome::Forbidden, Err(RpcError::unknown_method(method, revision)))
        }
        None => (Outcome::Invalid, Err(RpcError::invalid_params("The prompt or resource is not named"))),
        Some(_) if request.has_malformed_arguments => (Outcome::Invalid, Err(RpcError::malformed_arguments())),
        Some(target) => Relay { exchange, request, action, target }.run(revision).await,
    };
    if let Some(record) = &mut record {
        record.outcome = outcome;
    }
    answer
}

impl Relay<'_> {
    async fn run(&self, revision: Revision) -> (Outcome, Result<Answer, RpcError>) {
        // What is not granted is answered like what is not there.
        let Some(reply) = self.go_through_rounds(revision).await.transpose() else {
            let is_granted = grants(&self.exchange.context, self.action.feature(), Some(self.target));
            return (if is_granted { Outcome::Invalid } else { Outcome::Forbidden }, Err(self.not_found(revision)));
        };
        let outcome = match &reply {
            Ok(Reply::Complete(_) | Reply::Task(_)) => Outcome::Ok,
            Ok(Reply::InputRequired(_)) => Outcome::AwaitingInput,
            Err(error) => error.outcome(),
        };
        (outcome, self.answer(reply, revision).await)
    }

    /// `None` if there is no source to ask.
    async fn go_through_rounds(&self, revision: Revision) -> Result<Option<Reply<Members>>, CallError> {
        let context = &self.exchange.context;
        let _slot = admit(context)?;
        count_against_rate_limits(context, None).await?;
        let feature = self.action.feature();
        let candidates = if grants(context, feature, Some(self.target)) {
            candidates(context, feature, self.target).await
        } else {
            Vec::new()
        };
        let method = self.request.method.as_str();
        let arguments = &mut self.request.arguments.clone();
        let mut state = RequestState { context, method, target: self.target, arguments };
        let client = McpClient::new(self.exchange, self.request, revision);
        let disclosure = Disclosure::of_server(context);
        let mut answers = client.answers();
        for _ in 0..MAX_ROUNDS {
            let requester = requester_for(context, &client, state.resume(answers).await?, disclosure);
            let questions = match self.ask_in_turn(&candidates, requester).await {
                None => return Ok(None),
                Some(Ok(result)) => return Ok(Some(Reply::Complete(result))),
                Some(Err(interruption)) => {
                    disclosure.check(&interruption)?;
                    state.pass_on(interruption, Stage::Handling).await?
                }
            };
            if client.answering() == Answering::ByRetry {
                return Ok(Some(Reply::InputRequired(questions)));
            }
            answers = ask_on_connection(context, &client, questions).await?;
        }
        Err(CallError::TooManyRounds)
    }

    /// A source that does not have what is asked for, or is down, leaves it to the next.
    async fn ask_in_turn(
        &self,
        candidates: &[Candidate<'_>],
        mut requester: Requester,
    ) -> Option<Result<Members, Interruption>> {
        // Among several sources, the state says which one asked, so that no other is shown the answers.
        let has_several = self.exchange.context.server.prompts_and_resources().count() > 1;
        let asking_source = if has_several { take_asking_source(&mut requester.params) } else { None };
        let trace = self.exchange.trace_of(self.request);
        let trace = trace.as_ref().map(|trace| trace.context());
        let mut failure = None;
        for candidate in candidates {
            if asking_source.is_some_and(|position| position != candidate.position) {
                continue;
            }
            let params = self.params_for(candidate);
            match candidate.source.request(self.request.method.as_str(), &params, &requester, trace).await {
                // That one is down says more than that another does not have it.
                Err(error @ Interruption::Protocol { code: INTERNAL_ERROR, .. }) => failure = Some(error),
                Err(error @ Interruption::Protocol { code, .. }) if means_not_found(code) => {
                    failure.get_or_insert(error);
                }
                Err(Interruption::InputRequired { requests, state }) if has_several => {
                    let state = Some(json!([candidate.position, state]).to_string());
                    return Some(Err(Interruption::InputRequired { requests, state }));
                }
                outcome => return Some(outcome),
            }
        }
        failure.map(Err)
    }

    fn params_for(&self, candidate: &Candidate<'_>) -> Members {
        let name = candidate.name;
        let params = match self.action {
            Action::GetPrompt => json!({"name": name, "arguments": self.request.arguments.as_value()}),
            Action::ReadResource => json!({"uri": name}),
            Action::CompletePrompt => json!({"ref": {"type": "ref/prompt", "name": name}}),
            Action::CompleteResource => json!({"ref": {"type": "ref/resource", "uri": name}}),
        };
        params.as_object().cloned().unwrap_or_default()
    }

    async fn answer(&self, outcome: Result<Reply<Members>, CallError>, revision: Revision) -> Result<Answer, RpcError> {
        let context = &self.exchange.context;
        let argument = self.request.param("argument");
        let known = self.request.param("context");
        let completed_uri = |suggestion: &Value| {
            expand(self.target, |name| {
                if argument["name"] == name { suggestion.as_str() } else { known["arguments"][name].as_str() }
            })
        };
        let filtered = match self.action.feature() {
            Feature::Prompts => filter::prompt_or_resource(context, outcome, None).await,
            Feature::Resources => filter::prompt_or_resource(context, outcome, Some(&completed_uri)).await,
        };
        match filtered.into_inner() {
            Ok(Reply::Complete(result)) => Ok(self.write_result(result, revision)),
            Ok(Reply::InputRequired(questions)) => {
                Ok(render::input_required(self.request.id.as_ref(), revision, questions))
            }
            Ok(Reply::Task(_)) => Err(RpcError::internal("Only a tool call can become a task")),
            Err(CallError::Source(error)) if self.action == Action::ReadResource && means_not_found(error.code) => {
                Err(self.not_found(revision))
            }
            Err(CallError::TooManyRounds) => Err(RpcError::internal("The upstream keeps asking for more input")),
            Err(error) => Err(RpcError::of_call(error, context, revision)),
        }
    }

    fn not_found(&self, revision: Revision) -> RpcError {
        match self.action {
            Action::ReadResource => RpcError::resource_not_found(self.target, revision),
            _ => RpcError::invalid_params("There is no such prompt or resource"),
        }
    }

    fn write_result(&self, mut members: Members, revision: Revision) -> Answer {
        let ttl = Duration::from_millis(members.shift_remove("ttlMs").and_then(|ttl| ttl.as_u64()).unwrap_or_default());
        let scope = match members.shift_remove("cacheScope") {
            Some(scope) if scope == "public" => CacheScope::of_caller(self.exchange.context.caller()),
            _ => CacheScope::Private,
        };
        if let Some(Value::Array(messages)) = members.get_mut("messages") {
            for message in messages {
                if let Some(text) = as_text_for(&message["content"], revision) {
                    message["content"] = json!({"type": "text", "text": text});
                }
            }
        }
        let mut result = ResultWriter::new(self.request.id.as_ref(), revision);
        for (key, value) in &members {
            result.relayed_member(key, &value.into());
        }
        if self.action == Action::ReadResource {
            result = result.cacheable_for(ttl, scope);
        }
        result.complete()
    }
}

/// Servers differ in how they say it.
fn means_not_found(code: i64) -> bool {
    matches!(code, RESOURCE_NOT_FOUND | INVALID_PARAMS | METHOD_NOT_FOUND)
}

/// The position of the source that asked, leaving its own state in `params`. Answers that nobody asked for are removed.
fn take_asking_source(params: &mut Members) -> Option<usize> {
    let state = params.shift_remove("requestState").unwrap_or_default();
    let Ok((position, state)) = serde_json::from_str::<(usize, Option<String>)>(state.as_str().unwrap_or_default())
    else {
        params.shift_remove("inputResponses");
        return None;
    };
    if let Some(state) = state {
        params.insert("requestState".into(), state.into());
    }
    Some(position)
}
