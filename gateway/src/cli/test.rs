//! `toolgate test`: callers, calls and the decisions that a team expects of its rules.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};
use toolgate_core::settings::{ConfigError, did_you_mean};

use super::inputs::{Inputs, Loaded, ServerChoiceError};
use super::{CommandResult, exit_code, printable, say};
use crate::call::{self, CallContext, Decision, Explanation, ToolCall};
use crate::config::YamlFile;
use crate::identity::{AdmitError, Credentials, Rejection};
use crate::load::{LoadError, Secrets};
use crate::state::{Gateway, Origin, Viewer};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    /// Each caller's claims.
    #[serde(default)]
    pub callers: IndexMap<String, Map<String, Value>>,
    #[serde(default)]
    cases: Vec<Case>,
}

/// Either a call with `tool` and `expect`, or a listing with `sees`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: Option<String>,
    server: Option<String>,
    caller: Option<String>,
    tool: Option<String>,
    #[serde(default)]
    arguments: Map<String, Value>,
    expect: Option<Decision>,
    /// Text that the upstream request must hold.
    sends: Option<String>,
    /// Exactly the tools that the caller is shown.
    sees: Option<BTreeSet<String>>,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    NoServer(ServerChoiceError),
    #[error(transparent)]
    NotListed(LoadError),
    #[error("there are several servers; name one with `server`, such as: {}", .0.join(", "))]
    SeveralServers(Vec<String>),
    #[error("no caller is named `{name}`.{suggestion}")]
    UnknownCaller { name: String, suggestion: String },
    #[error("this server needs a `caller`")]
    NoCaller,
    #[error("a case has either `tool` and `expect`, or `sees`")]
    NeitherCallNorListing,
    #[error("expected {expected}, but got {got}. {reason}")]
    OtherDecision { expected: Decision, got: Decision, reason: String },
    #[error("the request does not hold `{text}`:\n{request}")]
    OtherRequest { text: String, request: String },
    #[error("the caller also sees {more:?}, and does not see {fewer:?}")]
    OtherTools { more: Vec<String>, fewer: Vec<String> },
}

impl Suite {
    pub fn read(path: &Path) -> CommandResult<(Self, YamlFile)> {
        let file = YamlFile::read(path)?;
        Ok((file.parse()?, file))
    }

    fn credentials_of(&self, caller: Option<&str>) -> Result<Credentials, Failure> {
        let Some(name) = caller else { return Ok(Credentials::None) };
        match self.callers.get(name) {
            Some(claims) => Ok(Credentials::Claims(claims.clone().into())),
            None => {
                let suggestion = did_you_mean(name, self.callers.keys().map(String::as_str));
                Err(Failure::UnknownCaller { name: name.to_owned(), suggestion })
            }
        }
    }
}

pub async fn run(inputs: Inputs, path: PathBuf) -> CommandResult {
    let (suite, file) = Suite::read(&path)?;
    if suite.cases.is_empty() {
        return Err(format!("{}: there are no `cases`", path.display()).into());
    }
    let loaded = inputs.load(None, Secrets::Optional).await?;
    let gateway = Gateway::for_dry_runs(loaded.supervisor.snapshot());
    let mut failed = 0;
    for (position, case) in suite.cases.iter().enumerate() {
        if let Err(failure) = check(case, &suite, &loaded, &gateway).await {
            let message = match &case.name {
                Some(name) => format!("{name}: {failure}"),
                None => failure.to_string(),
            };
            say!("FAIL {}", printable(&file.describe(&ConfigError::new(message).at(position).at("cases"))));
            failed += 1;
        }
    }
    say!("{} passed, {failed} failed", suite.cases.len() - failed);
    Ok(exit_code(failed == 0))
}

async fn check(case: &Case, suite: &Suite, loaded: &Loaded, gateway: &Arc<Gateway>) -> Result<(), Failure> {
    let (server, origin) = loaded.server(case.server.as_deref()).map_err(|error| match error {
        ServerChoiceError::Several { ids } => Failure::SeveralServers(ids),
        other => Failure::NoServer(other),
    })?;
    let mut context = CallContext::new(gateway.clone(), loaded.snapshot.settings.clone(), server);
    let admitted: Result<(), Rejection> = match context.admit(&suite.credentials_of(case.caller.as_deref())?).await {
        Ok(()) => Ok(()),
        Err(AdmitError::Rejected(rejection)) => Err(rejection),
        Err(AdmitError::NoCredentials) => return Err(Failure::NoCaller),
    };
    // A case must not pass because an upstream's tools are missing.
    let server = Loaded::for_caller(&context.server, context.caller.as_ref()).await.map_err(Failure::NotListed)?;
    match (&case.tool, case.expect, &case.sees) {
        (Some(tool), Some(expected), None) => {
            let call = ToolCall { name: tool.clone(), arguments: case.arguments.clone().into(), trace: None };
            let explanation = match admitted {
                Ok(()) => call::explain(&context, call).await,
                Err(rejection) => Explanation::of_rejection(&rejection),
            };
            check_decision(&explanation, expected, &context, origin)?;
            check_request(explanation, case.sends.as_deref())
        }
        (None, None, Some(expected)) if case.sends.is_none() && case.arguments.is_empty() => {
            let seen = match admitted {
                Ok(()) => server.names_seen_by(Viewer::Caller(context.caller())).collect(),
                Err(_) => BTreeSet::new(),
            };
            check_tools(&seen, expected)
        }
        _ => Err(Failure::NeitherCallNorListing),
    }
}

fn check_decision(
    explanation: &Explanation,
    expected: Decision,
    context: &CallContext,
    origin: &Origin,
) -> Result<(), Failure> {
    if explanation.decision == expected {
        return Ok(());
    }
    let mut reason = explanation.reason.clone();
    for rule in explanation.located_rules(context, origin) {
        reason += &format!(" ({rule})");
    }
    Err(Failure::OtherDecision { expected, got: explanation.decision, reason })
}

fn check_request(explanation: Explanation, must_hold: Option<&str>) -> Result<(), Failure> {
    let request = explanation.request.unwrap_or_default();
    match must_hold {
        Some(text) if !request.contains(text) => Err(Failure::OtherRequest { text: text.to_owned(), request }),
        _ => Ok(()),
    }
}

fn check_tools(seen: &BTreeSet<String>, expected: &BTreeSet<String>) -> Result<(), Failure> {
    if seen == expected {
        return Ok(());
    }
    Err(Failure::OtherTools {
        more: seen.difference(expected).cloned().collect(),
        fewer: expected.difference(seen).cloned().collect(),
    })
}
