//! An account of how a call would be decided. It runs the stages that can refuse a call for what it is, takes nothing
//! from any limit, and stops before the call would run.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolgate_core::settings::did_you_mean;
use toolgate_core::tool::OutputForm;
use toolgate_core::{Arguments, json};

use super::client::ToolCall;
use super::context::CallContext;
use super::decide::{Decided, decide};
use super::error::{Absence, CallError};
use super::offload::in_pool;
use super::resolve::{Resolved, resolve};
use super::run::preview;
use super::search_mode::{self, Route};
use crate::identity::{Check, Credentials, Rejection};
use crate::policy::{Effect, Permit, RuleName, Shortfall};
use crate::state::{Origin, Server, Viewer};

const TOLD_AS_UNKNOWN: &str = "The caller is told that there is no such tool.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Allow,
    /// Allowed once the person agrees.
    Confirm,
    /// Allowed once a second person approves.
    Approve,
    Deny,
    /// The arguments are not valid.
    Invalid,
    /// The server has no such tool.
    Unknown,
}

impl fmt::Display for Decision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Allow => "allow",
            Self::Confirm => "confirm",
            Self::Approve => "approve",
            Self::Deny => "deny",
            Self::Invalid => "invalid",
            Self::Unknown => "unknown",
        })
    }
}

pub struct Explanation {
    pub decision: Decision,
    pub reason: String,
    deciding_rules: Vec<RuleName>,
    pub filled: Vec<Filled>,
    /// What would be sent, with secrets masked.
    pub request: Option<String>,
}

pub struct TokenCheck {
    pub check: Check,
    pub fault: Option<String>,
}

/// An argument that the gateway sets.
#[derive(Serialize)]
pub struct Filled {
    pub argument: String,
    pub value: Value,
    /// `None` for a fixed value.
    pub claim: Option<String>,
}

/// For a caller whom the server has admitted.
pub async fn explain(context: &CallContext, mut call: ToolCall) -> Explanation {
    let mut explanation = Explanation::new(Decision::Allow, "A rule allows the call, and none denies it.".into());
    if let Err(error) = try_stages(context, &mut call, &mut explanation).await {
        explanation.deciding_rules.extend(error.rule());
        explanation.decision = decision_for(&error);
        explanation.reason = reason_for(&error, &*context.server_as_listed().await);
        if let Some(shortfall) = shortfall(context, &mut call, &error).await {
            explanation.add_shortfall(shortfall);
        }
    }
    explanation
}

/// What the caller lacks, if `error` is that nothing allows the call.
async fn shortfall(context: &CallContext, call: &mut ToolCall, error: &CallError) -> Option<Shortfall> {
    let are_arguments_valid = match error {
        CallError::NoSuchTool { cause: Absence::NotGranted, .. } | CallError::NeedsScopes { .. } => false,
        CallError::Refused(refusal) if refusal.rule.effect == Effect::Allow => true,
        _ => return None,
    };
    let (server, caller, name) = (context.server_as_listed().await, context.caller.clone(), call.name.clone());
    let job = move |arguments: &mut Arguments| {
        let (_, tool) = server.find(&name)?;
        Some(server.profile.policy.shortfall(tool, caller.as_deref(), are_arguments_valid.then_some(&*arguments)))
    };
    in_pool(context, &mut call.arguments, job).await.ok()?
}

async fn try_stages(
    context: &CallContext,
    call: &mut ToolCall,
    explanation: &mut Explanation,
) -> Result<(), CallError> {
    let via = match search_mode::route(context, call).await? {
        Route::Source(via, _) => via,
        Route::Gateway(own_tool) => {
            own_tool.answer(context, &call.arguments, OutputForm::Any).await?;
            explanation.reason = "The gateway answers this itself, from the tools that the caller sees.".into();
            return Ok(());
        }
    };
    let mut listed = None;
    let resolved = resolve(context, &call.name, via, &mut listed).await?;
    let Decided { permit, note, .. } = decide(context, resolved, &mut call.arguments).await?;
    explanation.deciding_rules.push(permit.allowed_by);
    if let Some(rule) = permit.confirm_by {
        explanation.deciding_rules.push(rule);
        explanation.decision = Decision::Confirm;
        explanation.reason = "The call runs once the person has agreed.".into();
    }
    if !permit.approve_by.is_empty() {
        explanation.deciding_rules.extend(permit.approve_by.iter().map(|rule| rule.name));
        explanation.decision = Decision::Approve;
        explanation.reason = describe_approval(&permit);
    }
    if let (Some(connector), Some(caller)) = (&resolved.source.curation.connector, context.caller()) {
        connector.check_is_person(caller).map_err(|error| CallError::NoUserToken(error.into()))?;
        let host = connector.host();
        explanation.reason += &format!(" It goes to the person's own account at {host}, once they have connected it.");
    }
    if let Some(note) = note {
        explanation.reason += &format!(" The result will say: {note}");
    }
    explanation.filled = filled(resolved, &call.arguments);
    explanation.request = Some(preview(context, resolved, &call.arguments)?);
    Ok(())
}

fn describe_approval(permit: &Permit) -> String {
    let claims = permit.approve_by.iter().map(|rule| &rule.config.by.claims).filter(|claims| !claims.is_empty());
    let claims: Vec<String> = claims.map(|claims| serde_json::json!(claims).to_string()).collect();
    let with_claims =
        if claims.is_empty() { String::new() } else { format!(" with the claims {}", claims.join(" and ")) };
    let confirmed = if permit.confirm_by.is_some() { ", and the caller has then confirmed it" } else { "" };
    format!("The call runs once a second person{with_claims} has approved it{confirmed}.")
}

impl Explanation {
    fn new(decision: Decision, reason: String) -> Self {
        Self { decision, reason, deciding_rules: Vec::new(), filled: Vec::new(), request: None }
    }

    fn add_shortfall(&mut self, Shortfall { of_rules, of_spec }: Shortfall) {
        // A rule that holds is not to blame for what the spec demands.
        if !of_rules.is_empty() || of_spec.is_some() {
            self.deciding_rules = of_rules.iter().map(|(rule, _)| *rule).collect();
        }
        for (rule, fault) in of_rules {
            self.reason += &format!("\n`{rule}`: {fault}.");
        }
        if let Some(fault) = of_spec {
            self.reason += &format!("\nThe spec demands scopes for this tool, by `scopes_from_spec`: {fault}.");
        }
    }

    /// For a caller whom the server does not admit.
    pub fn of_rejection(rejection: &Rejection) -> Self {
        Self::new(Decision::Deny, rejection.to_string())
    }

    /// The deciding rules, each with its file and line. This reads the whole file again.
    pub fn located_rules(&self, context: &CallContext, origin: &Origin) -> Vec<String> {
        let locate = |rule| context.settings.locate_rule(rule, &context.server.profile.id, origin);
        self.deciding_rules.iter().map(|rule| format!("{rule} at {}", locate(*rule))).collect()
    }
}

/// The checks that were made of `credentials`, in order. An anonymous server makes none.
pub fn token_checks(
    context: &CallContext,
    credentials: &Credentials,
    rejection: Option<&Rejection>,
) -> Vec<TokenCheck> {
    let (Some(_), Some(kind)) = (&context.server.profile.guard, credentials.kind()) else { return Vec::new() };
    let mut passed = kind.checks().to_vec();
    if let Some(rejection) = rejection {
        passed.truncate(passed.iter().position(|check| *check == rejection.check).unwrap_or(0));
    }
    if !context.settings.directory.has_been_read() {
        passed.retain(|check| *check != Check::Block);
    }
    let failed =
        rejection.map(|rejection| TokenCheck { check: rejection.check, fault: Some(rejection.detail.clone()) });
    passed.into_iter().map(|check| TokenCheck { check, fault: None }).chain(failed).collect()
}

fn filled(resolved: Resolved<'_>, arguments: &Arguments) -> Vec<Filled> {
    let mut all = Vec::new();
    for (path, claim) in resolved.source.curation.filled(resolved.tool.tool) {
        let mut node = Some(arguments.root());
        for key in &path {
            // Every item of an array gets the same value.
            node = node.and_then(|node| node.items().next().unwrap_or(node).get(key));
        }
        let value = node.map(json::Node::to_value).unwrap_or_default();
        all.push(Filled { argument: path.join("."), value, claim: claim.map(str::to_owned) });
    }
    all
}

fn decision_for(error: &CallError) -> Decision {
    match error {
        CallError::NoSuchTool { cause: Absence::Unknown, .. } => Decision::Unknown,
        CallError::InvalidArguments(_) | CallError::RefusedArguments(_) | CallError::NotReadOnly { .. } => {
            Decision::Invalid
        }
        _ => Decision::Deny,
    }
}

/// The operator is told what the caller is not.
fn reason_for(error: &CallError, server: &Server) -> String {
    match error {
        CallError::NoSuchTool { name, cause: Absence::Unknown, .. } => {
            if server.held_names().any(|held| held == *name) {
                return format!("The tool is held back. {TOLD_AS_UNKNOWN}");
            }
            if server.find(name).is_some() {
                return format!("The caller does not see the tool. {TOLD_AS_UNKNOWN}");
            }
            let names: Vec<String> = server.names_seen_by(Viewer::Operator).collect();
            format!("The server has no tool `{name}`.{}", did_you_mean(name, names.iter().map(String::as_str)))
        }
        CallError::NoSuchTool { cause: Absence::DeniedBy(_), .. } => {
            format!("A rule denies this caller the tool. {TOLD_AS_UNKNOWN}")
        }
        CallError::NoSuchTool { cause: Absence::NotGranted, .. } => {
            format!("No `allow` rule grants the tool to a caller with these claims. {TOLD_AS_UNKNOWN}")
        }
        CallError::NeedsScopes { scopes, .. } => format!("The token needs all of these scopes: {}.", scopes.join(" ")),
        CallError::Refused(refusal) if refusal.rule.effect == Effect::Allow => {
            "No `allow` rule holds for this call.".into()
        }
        CallError::Refused(refusal) => format!("{}.", refusal.describe_condition()),
        other => other.to_string(),
    }
}
