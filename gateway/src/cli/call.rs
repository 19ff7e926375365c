//! `toolgate call`.

use std::sync::Arc;

use clap::Args;
use serde_json::{Value, json};
use toolgate_core::json;
use toolgate_core::result::{upstream_error_text, upstream_headers_text};
use toolgate_core::settings::did_you_mean;
use toolgate_core::tool::OutputForm;
use toolgate_core::{Content, Requester, ToolResult};

use super::caller::{CallArguments, parse_arguments};
use super::serve::{self, Stdout};
use super::{CommandResult, exit_code, printable, say, stored};
use crate::call::{
    self, Answering, Answers, CallContext, CallError, Client, Connection, Questions, Reply, ToolCall, ToolOutput,
};
use crate::load::{DatabaseUse, Secrets};
use crate::mcp::tool_result_text;
use crate::state::Viewer;

#[derive(Args)]
pub struct CallCommand {
    #[command(flatten)]
    pub call: CallArguments,
    /// Print the whole result as JSON.
    #[arg(long)]
    json: bool,
    /// Agree to the call if a `confirm` rule asks.
    #[arg(long)]
    yes: bool,
}

pub async fn run(CallCommand { call: mut options, json: as_json, yes: agrees }: CallCommand) -> CommandResult {
    options.target.inputs.database = DatabaseUse::Followed;
    let loaded = options.target.inputs.load(options.target.server.clone(), Secrets::Required).await?;
    let (server, _) = loaded.server_to_use(options.target.server.as_deref())?;
    let settings = loaded.snapshot.settings.clone();
    let arguments = parse_arguments(&options.arguments, settings.limits.json_depth)?;
    let gateway = serve::gateway(&loaded.input, &loaded.supervisor, Stdout::Reserved, &std::env::temp_dir()).await?;
    if server.profile.guard.is_some() {
        stored::wait_for_first_read(&settings.directory).await?;
    }
    let caller = options.identity.caller(&server).await?;
    let context = CallContext { caller, ..CallContext::new(gateway, settings, server) };

    let call_with = async |answers| {
        let call = ToolCall { name: options.tool.clone(), arguments: arguments.clone(), trace: None };
        call::call_tool(&context, call, &Terminal { answers }).await.into_inner()
    };
    let mut outcome = call_with(Answers::default()).await;
    if agrees && let Ok(Reply::InputRequired(Questions { state: Some(state), .. })) = &outcome {
        outcome = call_with(call::consent(state.clone())).await;
    }
    context.settings.directory.finish_refreshes().await;
    context.gateway.telemetry.send_remaining().await;
    context.gateway.telemetry.flush();

    let output = match outcome {
        Ok(Reply::Complete(output)) => output,
        Ok(Reply::Task(_)) => return Err("the source answered with a task, which was not asked for".to_owned().into()),
        Ok(Reply::InputRequired(questions)) => return Err(describe_questions(&questions).into()),
        Err(error) if error.is_for_model() => ToolOutput::of_error(&error),
        Err(error) => return Err(describe_error(&error, &context).await.into()),
    };
    if as_json {
        say!("{}", tool_result_text(&output));
    } else {
        print_content(&output.result);
    }
    Ok(exit_code(!output.result.is_error))
}

/// The person at the terminal, who can agree to a call by running the command again with `--yes`.
struct Terminal {
    answers: Answers,
}

impl Client for Terminal {
    fn output_form(&self) -> OutputForm {
        OutputForm::Any
    }

    fn capabilities(&self) -> Value {
        json!({"elicitation": {}})
    }

    fn answering(&self) -> Answering {
        Answering::ByRetry
    }

    fn answers(&self) -> Answers {
        self.answers.clone()
    }

    fn requester(&self) -> Requester {
        Requester::default()
    }

    fn connection(&self) -> Option<Arc<dyn Connection>> {
        None
    }
}

fn describe_questions(questions: &Questions) -> String {
    let requests = json::members(&questions.requests);
    let messages: Vec<&str> = requests.filter_map(|(_, request)| request["params"]["message"].as_str()).collect();
    format!("{}\nNothing was sent. To confirm a call, add --yes.", messages.join("\n"))
}

async fn describe_error(error: &CallError, context: &CallContext) -> String {
    let CallError::NoSuchTool { name, .. } = error else { return error.to_string() };
    let names: Vec<String> = context.server_as_listed().await.names_seen_by(Viewer::Caller(context.caller())).collect();
    format!("{error}.{}", did_you_mean(name, names.iter().map(String::as_str)))
}

fn print_content(result: &ToolResult) {
    if let Some(json) = &result.structured
        && !result.has_text()
    {
        say!("{}", printable(json.as_str()));
    }
    for content in &result.content {
        let text = match content {
            Content::Text(text) | Content::Note(text) => text.clone(),
            Content::UpstreamError { heading, body } => upstream_error_text(heading, body),
            Content::UpstreamHeaders(headers) => upstream_headers_text(headers),
            Content::Json(json) => json.as_str().to_owned(),
            Content::Image(media) | Content::Audio(media) | Content::Resource(media) => not_text(&media.media_type),
            Content::File { name, media } => format!("{name} {}", not_text(&media.media_type)),
            Content::Block(block) => describe_block(&serde_json::from_str(block.as_str()).unwrap_or_default()),
        };
        say!("{}", printable(&text));
    }
}

fn describe_block(block: &Value) -> String {
    match block["text"].as_str() {
        Some(text) => text.to_owned(),
        None => not_text(block["mimeType"].as_str().or(block["resource"]["mimeType"].as_str()).unwrap_or("unknown")),
    }
}

fn not_text(media_type: &str) -> String {
    format!("(content of type {media_type}; --json shows it)")
}
