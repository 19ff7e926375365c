//! `toolgate explain`.

use super::caller::{CallArguments, parse_arguments};
use super::{CommandResult, exit_code, printable, say};
use crate::dispatch::{Decision, Question};
use crate::identity::Check;

pub async fn run(call: CallArguments) -> CommandResult {
    let loaded = call.target.inputs.load(call.target.server.clone(), false).await?;
    let (server, origin) = loaded.server_to_use(call.target.server.as_deref())?;
    let max_depth = loaded.snapshot.settings.limits.json_depth;
    let admitted = call.identity.admit(&server).await?;
    let question = Question { server: &server, admitted: &admitted, tool: &call.tool, max_depth };
    let explanation = question.explain(parse_arguments(&call.arguments, max_depth)?, Some(origin));

    let mut lines = vec![
        if explanation.token_checks.is_empty() { "Token: none, the server is anonymous" } else { "Token" }.to_owned(),
    ];
    for check in &explanation.token_checks {
        let is_of_signature = [Check::Provider, Check::Signature].iter().any(|it| it.name() == check.name);
        lines.push(match &check.fault {
            Some(fault) => format!("  FAILED   {}: {fault}", check.name),
            None if is_of_signature && call.identity.is_by_claims() => format!("  skipped  {}", check.name),
            None => format!("  ok       {}", check.name),
        });
    }
    if let Ok(Some(caller)) = &admitted {
        lines.push(format!(
            "Caller: {} of {}, with the scopes [{}]",
            caller.subject,
            caller.issuer,
            caller.scopes.join(" ")
        ));
    }
    lines.push(format!("Decision: {}\n  {}", explanation.decision, explanation.reason.replace('\n', "\n  ")));
    lines.extend(explanation.rules.iter().map(|rule| format!("  Rule: {rule}")));
    for filled in &explanation.filled {
        let from =
            filled.claim.as_ref().map_or_else(|| "fixed".to_owned(), |claim| format!("from the claim `{claim}`"));
        lines.push(format!("Set by the gateway: {} = {} ({from})", filled.argument, filled.value));
    }
    lines.extend(explanation.request.iter().map(|request| format!("Request (not sent)\n{}", request.trim_end())));
    say!("{}", printable(&lines.join("\n")));
    Ok(exit_code(matches!(explanation.decision, Decision::Allow | Decision::Confirm)))
}
