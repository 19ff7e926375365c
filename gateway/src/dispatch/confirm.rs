//! Asking the person before a call runs, by a multi round-trip request.

use std::time::Duration;

use serde_json::{Value, json};
use toolgate_core::Arguments;
use toolgate_core::json::is_invisible;

use super::Exchange;
use super::call::Stop;
use super::peer::takes;
use super::rounds::{LIFETIME, Questions, Resumed, Rounds, Stage, canonical};
use crate::mcp::{Revision, RpcError};
use crate::store::{Key, Unavailable};
use crate::telemetry::Outcome;

/// Replicas' clocks differ, so a state is remembered as spent for longer than it is good.
const SPENT_FOR: Duration = LIFETIME.saturating_add(Duration::from_secs(120));
const METHOD: &str = "elicitation/create";
const QUESTION_KEY: &str = "confirm";
const LONGEST_SHOWN_TEXT: usize = 2000;

/// The person's answer to exactly this call.
pub(super) struct Confirmation {
    state: Key,
    is_accepted: bool,
}

impl Rounds<'_> {
    /// The answer that the request carries, or else the question.
    pub fn confirmation(&self, resumed: Option<&Resumed>, revision: Revision) -> Result<Confirmation, Stop> {
        let Self { exchange, request, target } = self;
        match (takes(&exchange.capabilities(request, revision), METHOD, &Value::Null), revision.is_modern()) {
            (true, _) => {}
            (false, true) => {
                return Err(Stop::Protocol(Outcome::Unconfirmed, RpcError::missing_capability("elicitation")));
            }
            (false, false) => {
                let text =
                    "This tool runs only after the user confirms, and this client cannot be asked. Nothing was sent.";
                return Err(Stop::Tool(Outcome::Unconfirmed, text.into()));
            }
        }
        let verdict = match resumed.filter(|resumed| !resumed.is_expired).map(|resumed| resumed.stage) {
            Some(Stage::Confirming) => verdict(&request.param("inputResponses")[QUESTION_KEY])
                .map_err(|why| Stop::Protocol(Outcome::Unconfirmed, RpcError::invalid_params(why)))?,
            Some(Stage::HandlingConfirmed) => Some(true),
            Some(Stage::Handling) | None => None,
        };
        verdict.zip(resumed).map(|(is_accepted, resumed)| Confirmation { state: resumed.id, is_accepted }).ok_or_else(
            || {
                let question = json!({"method": METHOD, "params": exchange.question(target, &request.arguments)});
                Stop::Ask(
                    Questions {
                        requests: json!({QUESTION_KEY: question}),
                        state: Some(self.seal(Stage::Confirming, None)),
                    }
                    .into(),
                )
            },
        )
    }
}

impl Exchange {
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

/// Whether the person agreed; `None` if that is not said.
fn verdict(response: &Value) -> Result<Option<bool>, &'static str> {
    match response["action"].as_str() {
        _ if response.is_null() => Ok(None),
        Some("accept") => Ok(response["content"][QUESTION_KEY].as_bool()),
        Some("decline" | "cancel") => Ok(Some(false)),
        _ => Err("An answer's `action` is accept, decline or cancel"),
    }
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
    text.chars().map(|it| if is_invisible(it) { it.escape_unicode().to_string() } else { it.to_string() }).collect()
}
