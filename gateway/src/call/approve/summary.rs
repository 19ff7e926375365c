//! A request for approval as JSON, for an approver's program or a webhook.

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use toolgate_core::Caller;

use super::record::{Approval, Ruling, approval_link};

#[derive(Serialize)]
pub struct Summary<'a> {
    id: &'a str,
    url: String,
    state: &'static str,
    server: &'a str,
    tool: &'a str,
    caller: Value,
    rules: Vec<Value>,
    created_at: String,
    expires_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<&'a RawValue>,
}

impl<'a> Summary<'a> {
    pub fn of(approval: &'a Approval, public_url: &str) -> Self {
        let Approval { row, request, ruling } = approval;
        let decision = |ruling: &Ruling| json!({"by": identity(&ruling.approver()), "reason": ruling.reason, "at": timestamp(ruling.decided_at)});
        Self {
            id: &row.id,
            url: approval_link(public_url, &row.id),
            state: row.state.as_str(),
            server: &row.server.id,
            tool: &request.tool,
            caller: identity(&approval.caller()),
            rules: request.rules.iter().map(|rule| json!({"name": rule.name, "when": rule.when})).collect(),
            created_at: timestamp(row.created_at),
            expires_at: timestamp(row.expires_at),
            decision: ruling.as_ref().map(decision),
            arguments: None,
        }
    }

    /// The text is kept as it is, so numbers stay exact.
    pub fn with_arguments(self, json: &'a [u8]) -> Self {
        Self { arguments: serde_json::from_slice(json).ok(), ..self }
    }
}

fn identity(person: &Caller) -> Value {
    json!({"issuer": person.issuer, "subject": person.subject, "client_id": person.client_id()})
}

pub(super) fn timestamp(seconds: u64) -> String {
    jiff::Timestamp::from_second(seconds.cast_signed()).unwrap_or_default().to_string()
}
