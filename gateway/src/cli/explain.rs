//! `toolgate explain`.

use super::caller::{CallArguments, NEEDS_CALLER, parse_arguments};
use super::inputs::Loaded;
use super::{CommandResult, exit_code, printable, say, stored};
use crate::call::{self, CallContext, Decision, Explanation, TokenCheck, ToolCall};
use crate::identity::{AdmitError, Check, CredentialKind, Credentials};
use crate::load::Secrets;
use crate::state::Gateway;

pub async fn run(options: CallArguments) -> CommandResult {
    let loaded = options.target.inputs.load(options.target.server.clone(), Secrets::Optional).await?;
    let (server, origin) = loaded.server_to_use(options.target.server.as_deref())?;
    let gateway = Gateway::for_dry_runs(loaded.supervisor.snapshot());
    let mut context = CallContext::new(gateway, loaded.snapshot.settings.clone(), server);
    let credentials = options.identity.credentials_for(&context.server)?;
    let arguments = parse_arguments(&options.arguments, context.settings.limits.json_depth)?;
    stored::read_if_present(&loaded, &credentials).await?;
    let rejection = match context.admit(&credentials).await {
        Ok(()) => None,
        Err(AdmitError::Rejected(rejection)) => Some(rejection),
        Err(AdmitError::NoCredentials) => return Err(NEEDS_CALLER.into()),
    };
    let explanation = match &rejection {
        Some(rejection) => Explanation::of_rejection(rejection),
        None => {
            // An upstream that cannot be listed must not read as one without this tool.
            Loaded::for_caller(&context.server, context.caller.as_ref()).await?;
            call::explain(&context, ToolCall { name: options.tool, arguments, trace: None }).await
        }
    };

    let mut lines =
        describe_token_checks(&call::token_checks(&context, &credentials, rejection.as_ref()), &credentials);
    if let Some(caller) = context.caller() {
        let scopes = caller.scopes.join(" ");
        lines.push(format!("Caller: {} of {}, with the scopes [{scopes}]", caller.subject, caller.issuer));
    }
    lines.push(format!("Decision: {}", explanation.decision));
    lines.extend(explanation.reason.split('\n').map(|line| format!("  {line}")));
    for rule in explanation.located_rules(&context, origin) {
        lines.push(format!("  Rule: {rule}"));
    }
    for filled in &explanation.filled {
        let source = match &filled.claim {
            Some(claim) => format!("from the claim `{claim}`"),
            None => "fixed".to_owned(),
        };
        lines.push(format!("Set by the gateway: {} = {} ({source})", filled.argument, filled.value));
    }
    if let Some(request) = &explanation.request {
        lines.push(format!("Request (not sent)\n{}", request.trim_end()));
    }
    say!("{}", printable(&lines.join("\n")));
    Ok(exit_code(matches!(explanation.decision, Decision::Allow | Decision::Confirm | Decision::Approve)))
}

fn describe_token_checks(checks: &[TokenCheck], credentials: &Credentials) -> Vec<String> {
    if checks.is_empty() {
        return vec!["Token: none, the server is anonymous".to_owned()];
    }
    let has_signature = !matches!(credentials, Credentials::Claims(_));
    let heading = if credentials.kind() == Some(CredentialKind::ApiKey) { "API key" } else { "Token" };
    let mut lines = vec![heading.to_owned()];
    for made in checks {
        let name = made.check.name();
        lines.push(match (&made.fault, made.check) {
            (Some(fault), _) => format!("  FAILED   {name}: {fault}"),
            (None, Check::IssuerReachable | Check::Signature) if !has_signature => format!("  skipped  {name}"),
            (None, _) => format!("  ok       {name}"),
        });
    }
    lines
}
