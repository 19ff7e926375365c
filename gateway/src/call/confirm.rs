//! The stage that asks the person before a call runs, where a `confirm` rule says so.

use std::time::Duration;

use serde_json::{Value, json};
use toolgate_core::Arguments;
use toolgate_core::json::is_invisible;

use super::context::CallContext;
use super::error::{CallError, InvalidAnswers};
use super::input_required::{RequestState, Round, STATE_LIFETIME, Stage, canonical};
use super::questions::{Answers, Questions, accepts_request};
use crate::store::{Key, Quota, Unavailable, Verdict};

/// Replicas' clocks differ, so a state is remembered as spent for longer than it is valid.
const SPENT_FOR: Duration = STATE_LIFETIME.saturating_add(Duration::from_secs(120));
const METHOD: &str = "elicitation/create";
const QUESTION_KEY: &str = "confirm";
const MAX_SHOWN_TEXT: usize = 2000;

pub enum Confirmation {
    ToBeAsked(Questions),
    Answered(Answer),
}

/// The person's answer to exactly this call.
pub struct Answer {
    state_id: Key,
    is_accepted: bool,
}

/// The answer that this round carries, or else the question.
pub fn confirm(request: &RequestState<'_>, round: &Round, capabilities: &Value) -> Result<Confirmation, CallError> {
    if !accepts_request(capabilities, METHOD, &Value::Null) {
        return Err(CallError::CannotConfirm);
    }
    if let Some(resumed) = &round.resumed
        && !resumed.is_expired
    {
        let verdict = match resumed.stage {
            Stage::Confirming => read_verdict(&round.responses[QUESTION_KEY])?,
            Stage::HandlingConfirmed => Some(true),
            Stage::Handling => None,
        };
        if let Some(is_accepted) = verdict {
            return Ok(Confirmation::Answered(Answer { state_id: resumed.id, is_accepted }));
        }
    }
    Ok(Confirmation::ToBeAsked(Questions {
        requests: json!({QUESTION_KEY: {"method": METHOD, "params": question(request)}}),
        state: Some(request.seal(Stage::Confirming, None)),
    }))
}

impl Answer {
    /// Lets the call run once. A refusal spends the state too, so that it cannot be turned into consent afterwards.
    pub async fn spend(self, context: &CallContext) -> Result<(), CallError> {
        let once = Quota { key: self.state_id, uses: 1, window: SPENT_FOR };
        let spent = context.gateway.store.counters.take(&[once]).await;
        if !self.is_accepted {
            return Err(CallError::Declined);
        }
        match spent {
            Ok(Verdict::Granted) => Ok(()),
            Ok(Verdict::Exhausted { .. }) => Err(CallError::ConfirmationUsed),
            Err(Unavailable) => Err(CallError::ConfirmationStoreDown),
        }
    }
}

/// The answers of a person who agrees to the confirmation that came with `state`.
pub fn consent(state: String) -> Answers {
    Answers {
        responses: json!({QUESTION_KEY: {"action": "accept", "content": {QUESTION_KEY: true}}}),
        state: state.into(),
    }
}

/// Whether the person agreed. `None` if the response does not say.
fn read_verdict(response: &Value) -> Result<Option<bool>, InvalidAnswers> {
    if response.is_null() {
        return Ok(None);
    }
    match response["action"].as_str() {
        Some("accept") => Ok(response["content"][QUESTION_KEY].as_bool()),
        Some("decline" | "cancel") => Ok(Some(false)),
        _ => Err(InvalidAnswers::UnknownAction),
    }
}

fn question(request: &RequestState<'_>) -> Value {
    let tool = request.target;
    let server = &request.context.server.profile.id;
    let arguments = escape_invisible(&shown(request.arguments));
    let field = json!({"type": "boolean", "title": format!("Run {tool}")});
    json!({
        "mode": "form",
        "message": format!("Run the tool {tool} on {server} with these arguments?\n{arguments}"),
        "requestedSchema": {"type": "object", "properties": {QUESTION_KEY: field}, "required": [QUESTION_KEY]},
    })
}

fn shown(arguments: &Arguments) -> String {
    // The person must see every digit that will be sent.
    if arguments.has_rounded_numbers() {
        return String::from_utf8_lossy(&canonical(arguments)).into_owned();
    }
    let mut value = arguments.as_value().clone();
    shorten(&mut value);
    format!("{value:#}")
}

/// Cuts long text, such as a file, and says so. No field is left out.
fn shorten(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > MAX_SHOWN_TEXT => {
            let kept = text.floor_char_boundary(MAX_SHOWN_TEXT);
            *text = format!("{}… ({} more bytes)", &text[..kept], text.len() - kept);
        }
        Value::Array(items) => items.iter_mut().for_each(shorten),
        Value::Object(members) => members.values_mut().for_each(shorten),
        _ => {}
    }
}

/// Escapes the characters that would hide or reorder what the person reads.
fn escape_invisible(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_invisible(character) {
            escaped.extend(character.escape_unicode());
        } else {
            escaped.push(character);
        }
    }
    escaped
}
