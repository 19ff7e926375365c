//! How much of what a source says during a call may reach the client.

use serde_json::{Map, Value};
use toolgate_core::Interruption;

use super::context::CallContext;
use super::error::CallError;
use crate::catalogue::CuratedTool;

#[derive(Clone, Copy, PartialEq)]
pub enum Disclosure {
    Everything,
    /// The server redacts fields, which a question could quote. Nobody can answer one whose words are withheld.
    NoQuestions,
    /// The tool has hidden fields, which any prose could quote.
    NumbersOnly,
}

impl Disclosure {
    pub fn of_server(context: &CallContext) -> Self {
        let hides_fields = context.server.profile.redaction.hides_fields_from(context.caller());
        if hides_fields { Self::NoQuestions } else { Self::Everything }
    }

    pub(super) fn of(context: &CallContext, tool: &CuratedTool) -> Self {
        if tool.hides_fields() { Self::NumbersOnly } else { Self::of_server(context) }
    }

    /// The parameters of a notification or a question as they may be sent, if at all.
    pub(super) fn message(self, method: &str, mut params: Value) -> Option<Value> {
        if self == Self::Everything || (self == Self::NoQuestions && method.starts_with("notifications/")) {
            return Some(params);
        }
        if method != "notifications/progress" {
            return None;
        }
        params.as_object_mut()?.retain(|key, value| match key.as_str() {
            // The client chose it.
            "progressToken" => true,
            "progress" | "total" => value.is_number(),
            _ => false,
        });
        Some(params)
    }

    /// Refuses an interruption whose questions may not be sent.
    pub fn check(self, interruption: &Interruption) -> Result<(), CallError> {
        if self != Self::Everything
            && let Interruption::InputRequired { requests, .. } = interruption
            && !requests.as_object().map_or(requests.is_null(), Map::is_empty)
        {
            return Err(CallError::QuestionWithheld);
        }
        Ok(())
    }
}
