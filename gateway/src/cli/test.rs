//! `toolgate test`: callers, calls and the decisions that a team expects of its rules.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};
use toolgate_core::Caller;
use toolgate_core::settings::{ConfigError, nearest};

use super::inputs::{Inputs, Loaded};
use super::{CommandResult, exit_code, printable, say};
use crate::config::YamlFile;
use crate::dispatch::{Decision, Question};
use crate::identity::Rejection;
use crate::state::Server;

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

impl Suite {
    pub fn read(path: &Path) -> Result<(Self, YamlFile), String> {
        let file = YamlFile::read(path)?;
        Ok((file.parse()?, file))
    }
}

pub fn admit(server: &Server, claims: &Map<String, Value>) -> Result<Option<Arc<Caller>>, Rejection> {
    server.profile.guard.as_ref().map(|guard| guard.admit_claims(claims.clone().into())).transpose()
}

pub async fn run(inputs: Inputs, path: PathBuf) -> CommandResult {
    let (suite, file) = Suite::read(&path)?;
    if suite.cases.is_empty() {
        return Err(format!("{}: there are no `cases`", path.display()).into());
    }
    let loaded = inputs.load(None, false).await?;
    let mut failed = 0;
    for (position, case) in suite.cases.iter().enumerate() {
        if let Err(why) = check(case, &suite, &loaded) {
            let name = case.name.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
            say!("FAIL {}", printable(&file.describe(&ConfigError::new(name + &why).at(position).at("cases"))));
            failed += 1;
        }
    }
    say!("{} passed, {failed} failed", suite.cases.len() - failed);
    Ok(exit_code(failed == 0))
}

fn check(case: &Case, suite: &Suite, loaded: &Loaded) -> Result<(), String> {
    let (server, origin) = loaded.server(case.server.as_deref()).map_err(|why| why.replace("--server", "`server`"))?;
    let admitted = match &case.caller {
        Some(name) => {
            let hint =
                || format!("no caller is named `{name}`.{}", nearest(name, suite.callers.keys().map(String::as_str)));
            admit(&server, suite.callers.get(name).ok_or_else(hint)?)
        }
        None if server.profile.guard.is_some() => return Err("this server needs a `caller`".into()),
        None => Ok(None),
    };
    match (&case.tool, case.expect, &case.sees) {
        (Some(tool), Some(expected), None) => {
            let question = Question {
                server: &server,
                admitted: &admitted,
                tool,
                max_depth: loaded.snapshot.settings.limits.json_depth,
            };
            let explain = |origin| question.explain(case.arguments.clone().into(), origin);
            let explanation = explain(None);
            if explanation.decision != expected {
                let rules: String = explain(Some(origin)).rules.iter().map(|rule| format!(" ({rule})")).collect();
                return Err(format!(
                    "expected {expected}, but got {}. {}{rules}",
                    explanation.decision, explanation.reason
                ));
            }
            let request = explanation.request.unwrap_or_default();
            match case.sends.as_ref().filter(|text| !request.contains(*text)) {
                Some(text) => Err(format!("the request does not hold `{text}`:\n{request}")),
                None => Ok(()),
            }
        }
        (None, None, Some(expected)) if case.sends.is_none() && case.arguments.is_empty() => {
            let seen = admitted
                .map(|caller| server.names_seen_by(caller.as_deref()).collect())
                .unwrap_or_else(|_| BTreeSet::new());
            let (more, fewer): (Vec<_>, Vec<_>) =
                (seen.difference(expected).collect(), expected.difference(&seen).collect());
            (seen == *expected)
                .then_some(())
                .ok_or_else(|| format!("the caller also sees {more:?}, and does not see {fewer:?}"))
        }
        _ => Err("a case has either `tool` and `expect`, or `sees`".into()),
    }
}
