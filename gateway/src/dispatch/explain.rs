//! An account of how a call would be decided. Nothing is sent.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use toolgate_core::settings::nearest;
use toolgate_core::{Arguments, Call, Caller, Requester, json};

use super::decide::{Decided, Denial, decide};
use crate::identity::{Check, Rejection};
use crate::policy::{Effect, Hidden, RuleName};
use crate::state::{Origin, Server};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Allow,
    /// Allowed once the person agrees.
    Confirm,
    Deny,
    /// The arguments are not valid.
    Invalid,
    /// The server has no such tool.
    Unknown,
}

#[derive(Serialize)]
pub struct Explanation {
    pub token_checks: Vec<TokenCheck>,
    pub decision: Decision,
    pub reason: String,
    /// The deciding rules, each with its file and line.
    pub rules: Vec<String>,
    pub filled: Vec<Filled>,
    /// With secrets masked.
    pub request: Option<String>,
}

#[derive(Serialize)]
pub struct TokenCheck {
    pub name: &'static str,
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

/// What is to be explained.
pub struct Question<'a> {
    pub server: &'a Server,
    pub admitted: &'a Result<Option<Arc<Caller>>, Rejection>,
    pub tool: &'a str,
    pub max_depth: usize,
}

impl Question<'_> {
    /// Rules get their file and line from `origin`, which takes a second reading of the file.
    pub fn explain(&self, mut arguments: Arguments, origin: Option<&Origin>) -> Explanation {
        let mut explanation = Explanation {
            token_checks: self.token_checks(),
            decision: Decision::Deny,
            reason: String::new(),
            rules: Vec::new(),
            filled: Vec::new(),
            request: None,
        };
        let caller = match self.admitted {
            Ok(caller) => caller.as_deref(),
            Err(rejection) => {
                return Explanation {
                    reason: format!("{}: {}", rejection.check.fault(), rejection.detail),
                    ..explanation
                };
            }
        };
        let id = &self.server.profile.id;
        let place = |rule: RuleName| {
            origin.map_or_else(|| rule.to_string(), |it| format!("{rule} at {}", it.locate(id, &rule.keys())))
        };
        let Decided { source, target, grant, .. } =
            match decide(self.server, caller, self.tool, &mut arguments, self.max_depth, |_, _| Ok(())) {
                Ok(decided) => decided,
                Err(denial) => {
                    explanation.rules.extend(denial.rule().map(place));
                    (explanation.decision, explanation.reason) = self.account_for(denial);
                    return explanation;
                }
            };
        explanation.rules = [grant.allowed_by].into_iter().chain(grant.confirm_by).map(place).collect();
        for (path, claim) in source.curation.filled(target.tool) {
            let inside =
                |value, key: &String| json::items(value).first().unwrap_or(value).get(key).unwrap_or(&Value::Null);
            let value = path.iter().fold(arguments.as_value(), inside).clone();
            explanation.filled.push(Filled { argument: path.join("."), value, claim: claim.map(str::to_owned) });
        }
        let reserved = source.curation.reserved();
        let call = Call {
            server: id,
            name: self.tool,
            tool: target.tool,
            arguments: &arguments,
            caller,
            trace: None,
            reserved,
            requester: Requester::nobody(),
        };
        (explanation.decision, explanation.reason) =
            match (source.handler.preview(call).map(|it| explanation.request = Some(it)), grant.confirm_by) {
                (Err(fault), _) => (Decision::Invalid, fault),
                (Ok(()), Some(_)) => (Decision::Confirm, "The call runs once the person has agreed.".into()),
                (Ok(()), None) => (Decision::Allow, "A rule allows the call, and none denies it.".into()),
            };
        explanation
    }

    fn token_checks(&self) -> Vec<TokenCheck> {
        let rejection = self.admitted.as_ref().err();
        let is_reached =
            |check: &Check| self.server.profile.guard.is_some() && rejection.is_none_or(|it| *check <= it.check);
        let fault = |check| rejection.filter(|it| it.check == check).map(|it| it.detail.clone());
        Check::ALL
            .into_iter()
            .filter(is_reached)
            .map(|check| TokenCheck { name: check.name(), fault: fault(check) })
            .collect()
    }

    fn account_for(&self, denial: Denial) -> (Decision, String) {
        let as_unknown = "The caller is told that there is no such tool.";
        let reason = match denial {
            Denial::UnknownTool => {
                if self.server.held_names().any(|name| name == self.tool) {
                    return (Decision::Unknown, "The tool differs from the lock, and is held back.".into());
                }
                let catalogues = self.server.sources.iter().map(|source| &source.view.catalogue);
                let names: Vec<String> =
                    catalogues.flat_map(|it| it.served().map(|(position, _)| it.name(position))).collect();
                let hint = nearest(self.tool, names.iter().map(String::as_str));
                return (Decision::Unknown, format!("The server has no tool `{}`.{hint}", self.tool));
            }
            Denial::Invalid(message) => return (Decision::Invalid, message),
            Denial::Malformed(error) => return (Decision::Invalid, error.0.message),
            Denial::Unbindable(message) => message,
            Denial::Hidden(Hidden::NeedsScopes(scopes, _)) => {
                format!("The token needs all of these scopes: {}.", scopes.join(" "))
            }
            Denial::Hidden(Hidden::DeniedBy(_)) => format!("A rule denies this caller the tool. {as_unknown}"),
            Denial::Hidden(Hidden::NotGranted) => {
                format!("No `allow` rule grants the tool to a caller with these claims. {as_unknown}")
            }
            Denial::Refused(refusal) => match refusal.error {
                Some(error) => format!("`{}` cannot be evaluated, so the call is refused: {error}", refusal.condition),
                None => format!("`{}` is {}.", refusal.condition, refusal.rule.0 == Effect::Deny),
            },
        };
        (Decision::Deny, reason)
    }
}

impl std::fmt::Display for Decision {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}
