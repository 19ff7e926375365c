//! A request for approval as JSON, for an approver's program, an operator or a webhook.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use toolgate_core::Caller;

use super::record::{Approval, RequestedRule, Ruling, approval_link};
use crate::store::database::{ApprovalState, timestamp};

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    id: String,
    /// The page on which it is decided.
    url: String,
    state: ApprovalState,
    server: String,
    tool: String,
    caller: Identity,
    /// Those that the call matched.
    rules: Vec<Rule>,
    created_at: String,
    expires_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<Decision>,
    /// As they will be sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Map<String, Value>>")]
    arguments: Option<Box<RawValue>>,
}

#[derive(Serialize, JsonSchema)]
struct Identity {
    issuer: String,
    subject: String,
    client_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Rule {
    name: String,
    when: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Decision {
    by: Identity,
    reason: Option<String>,
    at: String,
}

impl Summary {
    pub fn of(approval: &Approval, public_url: &str) -> Self {
        let Approval { row, request, ruling } = approval;
        let rule = |rule: &RequestedRule| Rule { name: rule.name.clone(), when: rule.when.clone() };
        let decision = |ruling: &Ruling| Decision {
            by: identity(&ruling.approver()),
            reason: ruling.reason.clone(),
            at: timestamp(ruling.decided_at),
        };
        Self {
            id: row.id.clone(),
            url: approval_link(public_url, &row.id),
            state: row.state,
            server: row.server.id.to_string(),
            tool: request.tool.clone(),
            caller: identity(&approval.caller()),
            rules: request.rules.iter().map(rule).collect(),
            created_at: timestamp(row.created_at),
            expires_at: timestamp(row.expires_at),
            decision: ruling.as_ref().map(decision),
            arguments: None,
        }
    }

    /// The text is kept as it is, so numbers stay exact.
    pub fn with_arguments(self, json: &[u8]) -> Self {
        Self { arguments: serde_json::from_slice(json).ok(), ..self }
    }
}

fn identity(person: &Caller) -> Identity {
    let client_id = person.client_id().map(str::to_owned);
    Identity { issuer: person.issuer.clone(), subject: person.subject.clone(), client_id }
}
