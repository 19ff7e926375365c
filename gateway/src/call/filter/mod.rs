//! The one place where what a server has for a client is redacted, trimmed or withheld: tools, instructions, results,
//! errors, notifications, questions, prompts and resources.

mod errors_beside_data;
mod listed;
mod redaction;

use std::sync::Arc;

use fixedbitset::FixedBitSet;
pub use listed::{ListedTools, may_read_app};
pub use redaction::{redacted_arguments, redacted_uri};
use serde_json::{Map, Value};
use toolgate_core::lists::{Item, ListKind};
use toolgate_core::requester::{ClientChannel, refusal};
use toolgate_core::tasks::SourceTask;
use toolgate_core::tool::OutputForm;
use toolgate_core::{BoxFuture, Caller, ToolResult};

use crate::call::context::CallContext;
use crate::call::disclosure::Disclosure;
use crate::call::error::CallError;
use crate::call::instructions::{self, Instructions};
use crate::call::overview::overview;
use crate::call::questions::Questions;
use crate::call::search_tools;
use crate::catalogue::CuratedTool;
use crate::catalogue::trim::Picked;
use crate::limits::INLINE_STEPS;
use crate::policy::Feature;
use crate::redact::Redactor;
use crate::state::Server;

/// Something that may be sent to the client.
pub struct Filtered<T>(T);

impl<T> Filtered<T> {
    pub fn get(&self) -> &T {
        &self.0
    }

    pub fn into_inner(self) -> T {
        self.0
    }
}

/// How a request ends, unless it fails.
pub enum Reply<T> {
    Complete(T),
    /// The client is to send its request again, with answers.
    InputRequired(Questions),
    /// The call goes on at its source.
    Task(Box<SourceTask>),
}

/// A notification, or a request that the client is to answer.
pub struct Message {
    pub method: String,
    pub params: Value,
}

/// The way back to a client while its request is being answered.
pub trait Connection: Send + Sync {
    fn notify(&self, notification: Filtered<Message>) -> BoxFuture<'_, ()>;

    /// Whether [`Connection::ask`] can work, which takes an older client with a session.
    fn can_be_asked(&self) -> bool;

    /// Waits for the client's result. The error is an object with a `code` and a `message`, mostly the client's own.
    fn ask(&self, request: Filtered<Message>) -> BoxFuture<'_, Result<Value, Value>>;
}

/// A tool's result, with what a transport needs to write it.
pub struct ToolOutput {
    pub result: ToolResult,
    pub schema: OutputSchema,
}

/// What a tool's listing has promised of its results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutputSchema {
    Absent,
    Object,
    /// It is that of `{"result": ...}` for clients that need an object.
    Wrapped,
}

impl ToolOutput {
    /// An error as a result, which the model can read.
    pub fn of_error(error: &CallError) -> Self {
        Self::of_refusal(error.to_string())
    }

    /// Why the gateway did not make a call.
    pub fn of_refusal(text: String) -> Self {
        Self { result: ToolResult::error(text), schema: OutputSchema::Absent }
    }
}

/// The tools that are listed to `caller`, source by source. Their definitions were curated at load.
pub fn tools<'a>(server: &'a Server, caller: Option<&Caller>) -> Filtered<impl Iterator<Item = ListedTools<'a>>> {
    Filtered(server.sources.iter().map(move |source| {
        let view = &source.view;
        let tools = match &server.profile.search {
            None => server.visible(view, caller),
            Some(search) if search.pinned.is_some() => &server.visible(view, caller) & view.selected(search.pinned),
            Some(_) => FixedBitSet::new(),
        };
        ListedTools { view, unlinked: listed::unlinked(server, caller, source, &tools), tools }
    }))
}

/// The form in which tools are listed to `caller`. A redacted result need not fit an output schema, so none is promised.
pub fn listed_form(server: &Server, caller: Option<&Caller>, form: OutputForm) -> OutputForm {
    if server.profile.redaction.applies_to(caller) { OutputForm::Unstructured } else { form }
}

/// The caller learns nothing from them of a source of which they see nothing.
pub async fn instructions(context: &CallContext) -> Filtered<Instructions> {
    Filtered(instructions::for_caller(context).await)
}

/// The definitions of the search tools, with commas between them. `None` unless the server is in search mode.
pub fn search_tools(server: &Server, caller: Option<&Caller>) -> Filtered<Option<String>> {
    Filtered(server.profile.search.as_ref().map(|_| search_tools::listing(&overview(server, caller))))
}

/// How a tool call ends. `tool` is absent where the call did not get as far as a tool of a source.
pub(super) async fn tool_call(
    context: &CallContext,
    mut outcome: Result<Reply<ToolResult>, CallError>,
    tool: Option<&Arc<CuratedTool>>,
    picked: Option<Picked>,
) -> Filtered<Result<Reply<ToolOutput>, CallError>> {
    // A status message is prose, which could quote a hidden field.
    if let Ok(Reply::Task(task)) = &mut outcome
        && tool.is_some_and(|tool| tool.hides_fields())
    {
        task.message = None;
    }
    if let (Ok(Reply::Complete(result)), Some(tool)) = (&mut outcome, tool)
        && errors_beside_data::are_in(result)
    {
        errors_beside_data::filter(result, Disclosure::of(context, tool));
    }
    let redactor = redaction::redactor(context);
    let is_redacted = redactor.is_some();
    // The gateway's own tools give definitions, which are listed as they are too.
    if let Some(redactor) = redactor.filter(|_| tool.is_some() || outcome.is_err()) {
        // Boxed, like trimming, so that a plain call's future stays small.
        outcome = Box::pin(redact(context, redactor, outcome)).await;
    }
    if let Some(tool) = tool.filter(|tool| tool.is_trimmed() || picked.is_some()) {
        outcome = Box::pin(trim(context, outcome, tool.clone(), picked)).await;
    }
    let schema = match tool {
        _ if is_redacted => OutputSchema::Absent,
        Some(tool) if tool.wraps_output() => OutputSchema::Wrapped,
        Some(tool) if tool.output.is_some() => OutputSchema::Object,
        _ => OutputSchema::Absent,
    };
    Filtered(outcome.map(|reply| match reply {
        Reply::Complete(result) => Reply::Complete(ToolOutput { result, schema }),
        Reply::InputRequired(questions) => Reply::InputRequired(questions),
        Reply::Task(task) => Reply::Task(task),
    }))
}

async fn redact<T: redaction::Complete>(
    context: &CallContext,
    redactor: Redactor,
    outcome: Result<Reply<T>, CallError>,
) -> Result<Reply<T>, CallError> {
    match outcome {
        Ok(Reply::Complete(result)) => redaction::complete(context, redactor, result).await.map(Reply::Complete),
        Ok(Reply::InputRequired(asked)) => {
            redaction::questions(context, redactor, asked).await.map(Reply::InputRequired)
        }
        Ok(Reply::Task(mut task)) => {
            if let Some(message) = task.message.take() {
                task.message = redaction::status_message(context, redactor, message).await;
            }
            Ok(Reply::Task(task))
        }
        Err(error) => Err(redaction::error(context, redactor, error).await),
    }
}

/// What cannot be trimmed is withheld, since it may hold fields that the caller must not see.
async fn trim(
    context: &CallContext,
    mut outcome: Result<Reply<ToolResult>, CallError>,
    tool: Arc<CuratedTool>,
    picked: Option<Picked>,
) -> Result<Reply<ToolResult>, CallError> {
    let is_cheap = match &outcome {
        Ok(Reply::Complete(result)) => tool.steps_to_trim(result, picked.as_ref()) <= INLINE_STEPS,
        Err(CallError::Source(_)) => false,
        _ => return outcome,
    };
    let job = move || {
        match &mut outcome {
            Ok(Reply::Complete(result)) => tool.trim(result, picked.as_ref()),
            Err(CallError::Source(error)) => tool.trim_protocol_error(&mut error.message, &mut error.data),
            _ => {}
        }
        outcome
    };
    if is_cheap {
        return job();
    }
    let trimmed = context.run_in_pool(job).await;
    trimmed.unwrap_or(Err(CallError::NotTrimmed))
}

/// A notification or a question. `None` if the caller may not have it.
pub async fn message(context: &CallContext, method: &str, mut params: Value) -> Option<Filtered<Message>> {
    let grants = |feature, name| context.server.grants(feature, name, context.caller());
    let is_granted = match method {
        "notifications/resources/updated" => grants(Feature::Resources, Some(params["uri"].as_str()?)),
        "notifications/resources/list_changed" => grants(Feature::Resources, None),
        "notifications/prompts/list_changed" => grants(Feature::Prompts, None),
        _ => true,
    };
    if !is_granted {
        return None;
    }
    if let Some(redactor) = redaction::redactor(context) {
        params = Box::pin(redaction::message(context, redactor, method, params)).await?;
    }
    Some(Filtered(Message { method: method.to_owned(), params }))
}

/// The prompts, resources or templates among `items` that the caller is granted.
pub async fn list(context: &CallContext, kind: ListKind, mut items: Vec<Item>) -> Filtered<Vec<Item>> {
    let feature = if kind == ListKind::Prompts { Feature::Prompts } else { Feature::Resources };
    items.retain(|item| grants(context, feature, &item.name));
    if let Some(redactor) = redaction::redactor(context) {
        items = Box::pin(redaction::items(context, redactor, items)).await;
    }
    Filtered(items)
}

/// How a request for a prompt, a resource or a completion ends. `completed_uri` is given where a resource template is
/// being completed, and makes the URI that a suggested value stands for.
pub async fn prompt_or_resource(
    context: &CallContext,
    mut outcome: Result<Reply<Map<String, Value>>, CallError>,
    completed_uri: Option<&(dyn Fn(&Value) -> String + Sync)>,
) -> Filtered<Result<Reply<Map<String, Value>>, CallError>> {
    if let Ok(Reply::Complete(result)) = &mut outcome {
        // Reading a folder gives the resources in it.
        if let Some(Value::Array(contents)) = result.get_mut("contents") {
            contents
                .retain(|content| content["uri"].as_str().is_none_or(|uri| grants(context, Feature::Resources, uri)));
        }
        if let (Some(Value::Object(completion)), Some(completed_uri)) = (result.get_mut("completion"), completed_uri) {
            keep_granted_values(context, completion, completed_uri);
        }
    }
    if let Some(redactor) = redaction::redactor(context) {
        outcome = Box::pin(redact(context, redactor, outcome)).await;
    }
    Filtered(outcome)
}

/// Completing a template gives the names of resources.
fn keep_granted_values(
    context: &CallContext,
    completion: &mut Map<String, Value>,
    completed_uri: &dyn Fn(&Value) -> String,
) {
    let Some(Value::Array(values)) = completion.get_mut("values") else { return };
    let count = values.len();
    values.retain(|value| grants(context, Feature::Resources, &completed_uri(value)));
    // The total would tell how many were kept back.
    if values.len() < count {
        completion.shift_remove("total");
    }
}

fn grants(context: &CallContext, feature: Feature, name: &str) -> bool {
    context.server.grants(feature, Some(name), context.caller())
}

/// A client's connection as a handler gets it, with the filter in between.
pub(super) struct FilteredChannel {
    pub context: CallContext,
    pub connection: Arc<dyn Connection>,
    pub disclosure: Disclosure,
}

impl FilteredChannel {
    async fn filter(&self, method: &str, params: Value) -> Option<Filtered<Message>> {
        message(&self.context, method, self.disclosure.message(method, params)?).await
    }
}

impl ClientChannel for FilteredChannel {
    fn notify<'a>(&'a self, method: &'a str, params: Value) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            if let Some(notification) = self.filter(method, params).await {
                self.connection.notify(notification).await;
            }
        })
    }

    fn can_be_asked(&self) -> bool {
        self.connection.can_be_asked()
    }

    fn ask<'a>(&'a self, method: &'a str, params: Value) -> BoxFuture<'a, Result<Value, Value>> {
        Box::pin(async move {
            match self.filter(method, params).await {
                Some(request) => self.connection.ask(request).await,
                None => Err(refusal("This request is not passed on to the client")),
            }
        })
    }
}
