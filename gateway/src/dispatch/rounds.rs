//! Requests that take several round trips: the state that ties them together, and asking an older client directly.

use std::time::Duration;

use serde_json::{Map, Value};
use toolgate_core::caller::now;
use toolgate_core::requester::ClientChannel;
use toolgate_core::{Arguments, Interruption, Requester, json};

use super::Exchange;
use crate::mcp::{Answer, Request, ResultWriter, Revision, RpcError};
use crate::store;
use crate::store::Key;

pub(super) const LIFETIME: Duration = Duration::from_secs(300);
pub(super) const MOST_ROUNDS: usize = 10;

/// What a client must answer before its request can go on.
pub(super) struct Questions {
    pub requests: Value,
    /// Sealed.
    pub state: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// The gateway has asked for a confirmation.
    Confirming,
    /// The handler has asked for something.
    Handling,
    /// The handler has asked for something, in a call that the person confirmed.
    HandlingConfirmed,
}

/// A state that came back.
pub(super) struct Resumed {
    pub stage: Stage,
    /// Differs for each state that was handed out.
    pub id: Key,
    pub is_expired: bool,
    handler_state: Option<String>,
}

/// One request through all of its rounds. Its states open for no other caller, server, target or arguments.
pub(super) struct Rounds<'a> {
    pub exchange: &'a Exchange,
    pub request: &'a Request,
    /// The tool, prompt or resource.
    pub target: &'a str,
}

impl Rounds<'_> {
    fn bound<T>(&self, with: impl FnOnce(&[&[u8]]) -> T) -> T {
        let Exchange { caller, server, .. } = self.exchange;
        let (issuer, subject) = caller.as_ref().map_or(("", ""), |caller| (&caller.issuer, &caller.subject));
        let names = ["request state", &server.profile.id, issuer, subject, self.request.method.as_str(), self.target];
        with(&[&names.map(str::as_bytes)[..], &[&canonical(&self.request.arguments)]].concat())
    }

    pub fn seal(&self, stage: Stage, handler_state: Option<&str>) -> String {
        let head = [stage as u8, handler_state.is_some().into()];
        let content =
            [&(now() + LIFETIME.as_secs()).to_be_bytes()[..], &head, handler_state.unwrap_or_default().as_bytes()]
                .concat();
        self.bound(|bound_to| self.exchange.settings.sealer.seal(bound_to, &content))
    }

    /// `None` in the first round.
    pub fn resume(&self) -> Result<Option<Resumed>, RpcError> {
        let responses = self.request.param("inputResponses");
        if !(responses.is_object() || responses.is_null()) {
            return Err(RpcError::invalid_params("`inputResponses` must be an object"));
        }
        let state = self.request.param("requestState");
        let open = |state: Value| {
            let opened = self.bound(|bound_to| self.exchange.settings.sealer.open(bound_to, state.as_str()?))?;
            let (expiry, [stage, has_state, handler_state @ ..]) = opened.content.split_first_chunk()? else {
                return None;
            };
            Some(Resumed {
                stage: *[Stage::Confirming, Stage::Handling, Stage::HandlingConfirmed].get(usize::from(*stage))?,
                id: store::key(&[b"spent", &opened.id]),
                is_expired: u64::from_be_bytes(*expiry) <= now(),
                handler_state: (*has_state == 1).then(|| String::from_utf8_lossy(handler_state).into_owned()),
            })
        };
        let invalid = || RpcError::invalid_params("`requestState` is not valid for this caller, request and arguments");
        match (!state.is_null()).then(|| open(state).ok_or_else(invalid)).transpose()? {
            Some(resumed) if resumed.is_expired && resumed.stage != Stage::Confirming => {
                Err(RpcError::invalid_params("`requestState` has expired; send the request afresh"))
            }
            resumed => Ok(resumed),
        }
    }

    /// Gives the handler its own state back, with the answers to its own questions.
    pub fn hand_back(&self, resumed: Option<&Resumed>, requester: &mut Requester) {
        let responses = Some(self.request.param("inputResponses")).filter(|it| !it.is_null());
        let responses = responses.filter(|_| resumed.is_none_or(|resumed| resumed.stage != Stage::Confirming));
        let state = resumed.and_then(|resumed| resumed.handler_state.clone()).map(Value::from);
        let given = [("inputResponses", responses), ("requestState", state)];
        requester.params.extend(given.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
    }

    /// An upstream sees only the gateway, so it is the gateway that ties the upstream's state to the caller.
    pub fn pass_on(&self, interruption: Interruption, stage: Stage, revision: Revision) -> Result<Questions, RpcError> {
        match interruption {
            Interruption::InputRequired { requests, state } => {
                let is_needed = state.is_some() || stage == Stage::HandlingConfirmed;
                Ok(Questions { requests, state: is_needed.then(|| self.seal(stage, state.as_deref())) })
            }
            Interruption::Protocol { code, message, data } => Err(RpcError::relayed(code, message, data, revision)),
        }
    }
}

impl Questions {
    /// For a modern client, which answers by sending its request again.
    pub fn into_result(self, request: &Request, revision: Revision) -> Answer {
        let given = [("inputRequests", self.requests), ("requestState", self.state.into())];
        let present = given.iter().filter(|(_, value)| !value.is_null());
        present
            .fold(ResultWriter::new(request.id.as_ref(), revision), |result, (key, value)| result.with(key, value))
            .input_required()
    }

    /// Asks an older client through its session, and makes `request` the retry that a modern client would send.
    pub async fn put_to_client(
        self,
        exchange: &Exchange,
        request: &mut Request,
        revision: Revision,
    ) -> Result<(), String> {
        let (client, mut responses) = (exchange.client(revision).filter(ClientChannel::can_be_asked), Map::new());
        for (key, question) in json::members(&self.requests) {
            let client = client
                .as_ref()
                .ok_or("This needs an answer from the client, which cannot be asked without a session.")?;
            let answer = client.ask(question["method"].as_str().unwrap_or_default(), question["params"].clone()).await;
            let refused =
                |error: Value| format!("This needs an answer from the client, which gave none: {}", error["message"]);
            responses.insert(key.clone(), answer.map_err(refused)?);
        }
        request.set_param("inputResponses", &responses.into());
        request.set_param("requestState", &self.state.into());
        Ok(())
    }
}

/// The same for equal arguments, in whatever order a client writes their keys.
pub(super) fn canonical(arguments: &Arguments) -> Vec<u8> {
    let mut text = Vec::new();
    if arguments.has_rounded_numbers() {
        arguments.write(&mut text);
    } else {
        let mut sorted = arguments.as_value().clone();
        sorted.sort_all_objects();
        json::push_value(&mut text, &sorted);
    }
    text
}
