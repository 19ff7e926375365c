//! `toolgate tools` and `toolgate call`.

use std::process::ExitCode;

use serde_json::{Value, json};
use toolgate_core::json::excerpt;
use toolgate_core::settings::nearest;
use toolgate_core::tool::OutputForm;
use toolgate_core::{Revision, json as json_text};

use super::caller::{CallArguments, Identity, parse_arguments};
use super::inputs::{Loaded, ServerChoice};
use super::{CommandResult, exit_code, printable, say};
use crate::dispatch::Exchange;
use crate::mcp;

pub async fn list(target: ServerChoice, identity: Identity, as_json: bool) -> CommandResult {
    let loaded = target.inputs.load(target.server.clone(), false).await?;
    let (server, _) = loaded.server_to_use(target.server.as_deref())?;
    let caller = if identity.is_given() { Some(identity.caller(&server).await?) } else { None };
    let server = Loaded::for_caller(&server, caller.as_ref().and_then(Option::as_ref)).await?;
    let mut lines = Vec::new();
    for view in server.sources.iter().map(|source| &source.view) {
        let all = || view.served();
        let shown = caller.as_ref().map_or_else(all, |caller| server.profile.policy.visible(view, caller.as_deref()));
        for (position, tool) in view.catalogue.served().filter(|(position, _)| shown.contains(*position)) {
            let endpoint = tool.endpoint.as_ref().map(ToString::to_string).unwrap_or_default();
            lines.push(match as_json {
                true => view.catalogue.definitions([position].into_iter(), OutputForm::Any),
                false => format!("{}\t{endpoint}\t{}", view.catalogue.name(position), excerpt(tool.summary(), 100)),
            });
        }
    }
    match as_json {
        true => say!("{{\"tools\": [\n{}\n]}}", lines.join(",\n")),
        false => lines.iter().for_each(|line| say!("{}", printable(line))),
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn call(call: CallArguments, as_json: bool, agrees: bool) -> CommandResult {
    let loaded = call.target.inputs.load(call.target.server.clone(), true).await?;
    let (server, _) = loaded.server_to_use(call.target.server.as_deref())?;
    let settings = loaded.snapshot.settings.clone();
    let mut arguments = Vec::new();
    parse_arguments(&call.arguments, settings.limits.json_depth)?.write(&mut arguments);
    let (gateway, caller) =
        (crate::cli::serve::gateway(&loaded.input, &loaded.loader, true).await?, call.identity.caller(&server).await?);
    let exchange = Exchange::new(gateway, settings, server, caller);
    let send = async |retry: &str| {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": Revision::MODERN.as_str(),
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
        });
        let (name, arguments) = (json!(call.tool), String::from_utf8_lossy(&arguments));
        let params = format!(r#"{{"name":{name},"arguments":{arguments},"_meta":{meta}{retry}}}"#);
        let request = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#);
        let incoming =
            mcp::parse(&request.into(), exchange.settings.limits.json_depth).map_err(|error| error.0.message)?;
        let answer = exchange.respond(incoming).await;
        let text = String::from_utf8_lossy(&answer.ok_or("there was no answer")?.payload.into_vec()).into_owned();
        let reply: Reply = serde_json::from_str(&text).map_err(|error| error.to_string())?;
        let result = reply.result.ok_or_else(|| reply.error["message"].as_str().unwrap_or_default().to_owned())?;
        let parts: ResultParts = serde_json::from_str(result.get()).map_err(|error| error.to_string())?;
        Ok::<_, String>((result, parts))
    };
    let mut outcome = send("").await;
    if let Some(state) = outcome.as_ref().ok().and_then(|(_, parts)| parts.request_state.clone()).filter(|_| agrees) {
        let consent = json!({"confirm": {"action": "accept", "content": {"confirm": true}}});
        outcome = send(&format!(r#","requestState":{},"inputResponses":{consent}"#, json!(state))).await;
    }
    exchange.gateway.telemetry.send_traces().await;
    exchange.gateway.telemetry.flush();
    let with_hint = |why: String| {
        if why != mcp::RpcError::unknown_tool(&call.tool).0.message {
            return why;
        }
        let server = exchange.server.for_caller(exchange.caller.as_ref());
        let names: Vec<String> = server.names_seen_by(exchange.caller.as_deref()).collect();
        format!("{why}.{}", nearest(&call.tool, names.iter().map(String::as_str)))
    };
    let (result, parts) = outcome.map_err(with_hint)?;
    if parts.result_type == "input_required" {
        let questions =
            json_text::members(&parts.input_requests).filter_map(|(_, it)| it["params"]["message"].as_str());
        return Err(format!(
            "{}\nNothing was sent. To confirm a call, add --yes.",
            questions.collect::<Vec<_>>().join("\n")
        )
        .into());
    }
    match as_json {
        true => say!("{result}"),
        false => parts.content.iter().for_each(|block| say!("{}", printable(&describe(block)))),
    }
    Ok(exit_code(!parts.is_error))
}

#[derive(serde::Deserialize)]
struct Reply {
    result: Option<Box<serde_json::value::RawValue>>,
    #[serde(default)]
    error: Value,
}

#[derive(Default, serde::Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ResultParts {
    result_type: String,
    content: Vec<Value>,
    is_error: bool,
    request_state: Option<String>,
    input_requests: Value,
}

fn describe(block: &Value) -> String {
    let media_type = block["mimeType"].as_str().or(block["resource"]["mimeType"].as_str()).unwrap_or("unknown");
    block["text"].as_str().map_or_else(|| format!("(content of type {media_type}; --json shows it)"), str::to_owned)
}
