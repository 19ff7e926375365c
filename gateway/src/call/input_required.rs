//! Requests that take several rounds: the sealed state that ties the rounds together, and asking an older client.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use toolgate_core::caller::now;
use toolgate_core::crypto::digest;
use toolgate_core::requester::ClientChannel;
use toolgate_core::{Arguments, Interruption, Requester, json, rpc_code};

use super::client::Client;
use super::context::CallContext;
use super::disclosure::Disclosure;
use super::error::{CallError, InvalidAnswers, SourceError};
use super::filter::FilteredChannel;
use super::offload::with_arguments;
use super::questions::{Answers, Questions};
use crate::limits::PoolError;
use crate::store::{self, Key};

pub(super) const STATE_LIFETIME: Duration = Duration::from_secs(300);
/// How often the gateway asks an older client before it gives up.
pub const MAX_ROUNDS: usize = 10;

/// The flags of a sealed state.
const HAS_HANDLER_STATE: u8 = 1;
const HAS_APPROVAL: u8 = 2;

/// Who asked in the round before. The numbers are part of the sealed state.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// The gateway has asked for a confirmation.
    Confirming = 0,
    /// The handler has asked for something.
    Handling = 1,
    /// The handler has asked for something, in a call that the person confirmed.
    HandlingConfirmed = 2,
    /// The gateway has asked the person to connect their account.
    Connecting = 3,
}

impl Stage {
    fn is_gateways(self) -> bool {
        matches!(self, Self::Confirming | Self::Connecting)
    }
}

/// A round of a request, with the answers that it came with.
pub struct Round {
    pub(super) responses: Value,
    /// `None` in the first round.
    pub(super) resumed: Option<Resumed>,
}

/// A state that came back.
pub struct Resumed {
    pub stage: Stage,
    /// Differs for each state that was handed out.
    pub id: Key,
    pub is_expired: bool,
    /// The id of the approval that was spent on an earlier round.
    pub approval: Option<String>,
    handler_state: Option<String>,
}

/// Seals and opens the state of one request. It opens for no other caller, server, method, target or arguments.
pub struct RequestState<'a> {
    pub context: &'a CallContext,
    pub method: &'a str,
    /// The tool, prompt or resource.
    pub target: &'a str,
    pub arguments: &'a mut Arguments,
}

impl RequestState<'_> {
    /// Checks the answers, and opens the state among them.
    pub async fn resume(&mut self, answers: Answers) -> Result<Round, CallError> {
        let Answers { responses, state } = answers;
        if !(responses.is_object() || responses.is_null()) {
            return Err(InvalidAnswers::NotAnObject.into());
        }
        if state.is_null() {
            return Ok(Round { responses, resumed: None });
        }
        let bound_to = Box::pin(self.bound_to()).await?;
        let resumed =
            state.as_str().and_then(|state| self.open(bound_to, state)).ok_or(InvalidAnswers::ForeignState)?;
        // The gateway's own question is simply asked again.
        if resumed.is_expired && !resumed.stage.is_gateways() {
            return Err(InvalidAnswers::ExpiredState.into());
        }
        Ok(Round { responses, resumed: Some(resumed) })
    }

    /// Turns a handler's interruption into questions or an error. An upstream sees only the gateway, so it is the
    /// gateway that ties the upstream's state to the caller.
    pub async fn pass_on(&mut self, interruption: Interruption, stage: Stage) -> Result<Questions, CallError> {
        self.pass_on_with(interruption, stage, None).await
    }

    /// `approval` is the id of the one that the call has spent, which then covers the next round too.
    pub(super) async fn pass_on_with(
        &mut self,
        interruption: Interruption,
        stage: Stage,
        approval: Option<&str>,
    ) -> Result<Questions, CallError> {
        let has_own_state = stage == Stage::HandlingConfirmed || approval.is_some();
        match interruption {
            Interruption::InputRequired { requests, state: None } if !has_own_state => {
                Ok(Questions { requests, state: None })
            }
            Interruption::InputRequired { requests, state } => {
                Ok(Questions { requests, state: Some(self.seal_with(stage, approval, state.as_deref()).await?) })
            }
            Interruption::Task(_) => {
                let message = "The source answered with a task, which only a tool call can become".to_owned();
                Err(CallError::Source(Box::new(SourceError { code: rpc_code::INTERNAL_ERROR, message, data: None })))
            }
            Interruption::Protocol { code, message, data } => {
                Err(CallError::Source(Box::new(SourceError { code, message, data })))
            }
        }
    }

    pub(super) async fn seal(&mut self, stage: Stage, handler_state: Option<&str>) -> Result<String, PoolError> {
        self.seal_with(stage, None, handler_state).await
    }

    /// The content is the expiry, the stage, the flags, the approval's id and a space, and the handler's state.
    async fn seal_with(
        &mut self,
        stage: Stage,
        approval: Option<&str>,
        handler_state: Option<&str>,
    ) -> Result<String, PoolError> {
        let bound_to = self.bound_to().await?;
        let mut content = (now() + STATE_LIFETIME.as_secs()).to_be_bytes().to_vec();
        content.push(stage as u8);
        content.push(handler_state.map_or(0, |_| HAS_HANDLER_STATE) | approval.map_or(0, |_| HAS_APPROVAL));
        if let Some(id) = approval {
            content.extend(id.bytes().chain([b' ']));
        }
        content.extend_from_slice(handler_state.unwrap_or_default().as_bytes());
        Ok(self.context.settings.sealer.seal(bound_to, &content))
    }

    fn open(&self, bound_to: [u8; 32], state: &str) -> Option<Resumed> {
        let opened = self.context.settings.sealer.open(bound_to, state)?;
        let (expiry, [stage, flags, rest @ ..]) = opened.content.split_first_chunk()? else {
            return None;
        };
        let rest = str::from_utf8(rest).ok()?;
        let (approval, handler_state) = if flags & HAS_APPROVAL == 0 { ("", rest) } else { rest.split_once(' ')? };
        let stages = [Stage::Confirming, Stage::Handling, Stage::HandlingConfirmed, Stage::Connecting];
        Some(Resumed {
            stage: stages.into_iter().find(|known| *known as u8 == *stage)?,
            id: ticket_key(&opened.id),
            is_expired: u64::from_be_bytes(*expiry) <= now(),
            approval: (flags & HAS_APPROVAL != 0).then(|| approval.to_owned()),
            handler_state: (flags & HAS_HANDLER_STATE != 0).then(|| handler_state.to_owned()),
        })
    }

    /// The digest of all that a state is bound to.
    async fn bound_to(&mut self) -> Result<[u8; 32], PoolError> {
        let (server, caller) = (self.context.server.profile.server_ref(), self.context.caller.clone());
        let (method, target) = (self.method.to_owned(), self.target.to_owned());
        let work = move |arguments: &Arguments| {
            digest(&[
                b"request state",
                server.state_name().as_bytes(),
                caller.as_deref().map_or(b"", |caller| caller.issuer.as_bytes()),
                caller.as_deref().map_or(b"", |caller| caller.subject.as_bytes()),
                method.as_bytes(),
                target.as_bytes(),
                &canonical(arguments),
            ])
        };
        with_arguments(self.context, self.arguments, work).await
    }
}

/// The key under which the store knows the state with this id.
pub(super) fn ticket_key(state_id: &[u8]) -> Key {
    store::key(&[b"spent", state_id])
}

/// The client as a handler sees it in this round: with the handler's own state, and the answers to its own questions.
pub fn requester_for(context: &CallContext, client: &impl Client, round: Round, disclosure: Disclosure) -> Requester {
    let mut requester = client.requester();
    requester.caller = context.caller.clone();
    requester.capabilities = client.capabilities();
    if let Some(channel) = channel_to(context, client, disclosure) {
        requester.peer = Some(Arc::new(channel));
    }
    let answers_the_gateway = round.resumed.as_ref().is_some_and(|resumed| resumed.stage.is_gateways());
    if !round.responses.is_null() && !answers_the_gateway {
        requester.params.insert("inputResponses".into(), round.responses);
    }
    if let Some(state) = round.resumed.and_then(|resumed| resumed.handler_state) {
        requester.params.insert("requestState".into(), state.into());
    }
    requester
}

/// Asks an older client each question in turn, and returns what a modern client would send in its next request.
pub async fn ask_on_connection(
    context: &CallContext,
    client: &impl Client,
    questions: Questions,
) -> Result<Answers, CallError> {
    // A source's questions have been checked by now.
    let channel = channel_to(context, client, Disclosure::Everything).filter(FilteredChannel::can_be_asked);
    let mut responses = Map::new();
    for (key, question) in json::members(&questions.requests) {
        let channel = channel.as_ref().ok_or(CallError::CannotAsk)?;
        let method = question["method"].as_str().unwrap_or_default();
        let response = channel.ask(method, question["params"].clone()).await;
        let response = response.map_err(|error| CallError::Unanswered(error["message"].clone().into()))?;
        responses.insert(key.clone(), response);
    }
    Ok(Answers { responses: responses.into(), state: questions.state.into() })
}

pub(super) fn channel_to(
    context: &CallContext,
    client: &impl Client,
    disclosure: Disclosure,
) -> Option<FilteredChannel> {
    Some(FilteredChannel { connection: client.connection()?, context: context.clone(), disclosure })
}

/// The same for equal arguments, in whatever order a client writes their keys.
pub(super) fn canonical(arguments: &Arguments) -> Vec<u8> {
    let mut text = Vec::with_capacity(arguments.size());
    arguments.root().push_canonical(&mut text);
    text
}
