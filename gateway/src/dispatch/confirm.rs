//! Asking the person before a call runs, by a multi round-trip request.

use std::time::Duration;

use serde_json::{Value, json};
use toolgate_handlers::Arguments;
use toolgate_handlers::caller::now;

use super::Exchange;
use super::call::Stop;
use crate::mcp::{Request, ResultWriter, Revision, RpcError};
use crate::store::{self, Key, Unavailable};
use crate::telemetry::Outcome;

const LIFETIME: Duration = Duration::from_secs(300);
/// Replicas' clocks differ, so a state is remembered as spent for longer than it is good.
const SPENT_FOR: Duration = Duration::from_secs(420);
const QUESTION_KEY: &str = "confirm";
const LONGEST_SHOWN_TEXT: usize = 2000;

/// The person's answer to exactly this call.
pub(super) struct Confirmation {
    state: Key,
    is_accepted: bool,
}

impl Exchange {
    /// The answer that `request` carries, or else the question.
    pub(super) fn confirmation(&self, name: &str, request: &Request, revision: Revision) -> Result<Confirmation, Stop> {
        if !revision.is_modern() {
            let text =
                "This tool runs only after the user confirms, and this client cannot be asked. Nothing was sent.";
            return Err(Stop::Tool(Outcome::Unconfirmed, text.into()));
        }
        let capabilities = request.meta.capabilities.as_ref().and_then(|text| serde_json::from_slice(text).ok());
        if !can_fill_forms(&capabilities.unwrap_or_default()) {
            return Err(Stop::Protocol(Outcome::Unconfirmed, RpcError::missing_capability("elicitation")));
        }
        let (issuer, subject) = self.caller.as_ref().map_or(("", ""), |caller| (&caller.issuer, &caller.subject));
        let arguments = canonical(&request.arguments);
        let bound_to = ["confirmation", &self.server.profile.id, issuer, subject, name].map(str::as_bytes);
        let bound_to = [&bound_to[..], &[&arguments[..]]].concat();
        let ask = || {
            let state = self.settings.sealer.seal(&bound_to, &(now() + LIFETIME.as_secs()).to_be_bytes());
            let question = json!({"method": "elicitation/create", "params": self.question(name, &request.arguments)});
            let result = ResultWriter::new(request.id.as_ref(), revision)
                .with("inputRequests", &json!({QUESTION_KEY: question}));
            Stop::Ask(result.with("requestState", &state.into()).input_required().into())
        };
        let invalid = |why: &str| Stop::Protocol(Outcome::Unconfirmed, RpcError::invalid_params(why));
        let state = match request.param("requestState") {
            Value::Null => return Err(ask()),
            state => self.settings.sealer.open(&bound_to, state.as_str().unwrap_or_default()),
        };
        let state = state.ok_or_else(|| invalid("`requestState` is not valid for this caller, tool and arguments"))?;
        let is_expired = state.content.first_chunk().is_none_or(|expiry| u64::from_be_bytes(*expiry) <= now());
        let responses = request.param("inputResponses");
        if !(responses.is_object() || responses.is_null()) {
            return Err(invalid("`inputResponses` must be an object"));
        }
        match verdict(&responses[QUESTION_KEY]).map_err(invalid)?.filter(|_| !is_expired) {
            Some(is_accepted) => Ok(Confirmation { state: store::key(&[b"spent", &state.id]), is_accepted }),
            None => Err(ask()),
        }
    }

    /// A refusal spends the state too, so that it cannot be turned into consent afterwards.
    pub(super) async fn spend(&self, confirmation: Confirmation) -> Result<(), Stop> {
        let spent = self.gateway.store.spend(confirmation.state, SPENT_FOR).await;
        let (outcome, text) = match (confirmation.is_accepted, spent) {
            (true, Ok(true)) => return Ok(()),
            (false, _) => (Outcome::Declined, "The user declined this call. Nothing was sent."),
            (true, Ok(false)) => {
                (Outcome::Unconfirmed, "This confirmation has been used already. Nothing was sent this time.")
            }
            (true, Err(Unavailable)) => {
                (Outcome::Unconfirmed, "Confirmations cannot be checked just now. Nothing was sent; try again later.")
            }
        };
        Err(Stop::Tool(outcome, text.into()))
    }

    fn question(&self, name: &str, arguments: &Arguments) -> Value {
        let mut shown = arguments.as_value().clone();
        shorten(&mut shown);
        let text = if arguments.has_rounded_numbers() {
            String::from_utf8_lossy(&canonical(arguments)).into_owned()
        } else {
            format!("{shown:#}")
        };
        let field = json!({"type": "boolean", "title": format!("Run {name}")});
        json!({
            "mode": "form",
            "message": format!("Run the tool {name} on {} with these arguments?\n{}", self.server.profile.id, made_visible(&text)),
            "requestedSchema": {"type": "object", "properties": {QUESTION_KEY: field}, "required": [QUESTION_KEY]},
        })
    }
}

/// An empty `elicitation` means forms alone.
fn can_fill_forms(capabilities: &Value) -> bool {
    capabilities["elicitation"]
        .as_object()
        .is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
}

/// Whether the person agreed; `None` if that is not said.
fn verdict(response: &Value) -> Result<Option<bool>, &'static str> {
    match response["action"].as_str() {
        _ if response.is_null() => Ok(None),
        Some("accept") => Ok(response["content"][QUESTION_KEY].as_bool()),
        Some("decline" | "cancel") => Ok(Some(false)),
        _ => Err("An answer's `action` is accept, decline or cancel"),
    }
}

/// The same for equal arguments, in whatever order a client writes their keys.
fn canonical(arguments: &Arguments) -> Vec<u8> {
    let mut text = Vec::new();
    if arguments.has_rounded_numbers() {
        arguments.write(&mut text);
    } else {
        let mut sorted = arguments.as_value().clone();
        sorted.sort_all_objects();
        toolgate_handlers::json::push_value(&mut text, &sorted);
    }
    text
}

/// Cuts long text, such as a file, and says so. No field is left out.
fn shorten(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > LONGEST_SHOWN_TEXT => {
            let kept = text.floor_char_boundary(LONGEST_SHOWN_TEXT);
            *text = format!("{}… ({} more bytes)", &text[..kept], text.len() - kept);
        }
        Value::Array(items) => items.iter_mut().for_each(shorten),
        Value::Object(members) => members.values_mut().for_each(shorten),
        _ => {}
    }
}

/// Escapes the characters that would hide or reorder what the person reads.
fn made_visible(text: &str) -> String {
    let is_invisible = |it: char| matches!(it, '\u{7f}'..='\u{9f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}');
    text.chars().map(|it| if is_invisible(it) { it.escape_unicode().to_string() } else { it.to_string() }).collect()
}
