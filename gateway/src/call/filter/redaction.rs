//! Where a server's `redact` rules are run, and how they meet the ways in which a request can end.

use bytes::Bytes;
use serde_json::{Map, Value};
use toolgate_core::failure::{Blame, Classify};
use toolgate_core::json::{self, JsonText};
use toolgate_core::lists::Item;
use toolgate_core::{Arguments, Content, ToolResult, budget};

use crate::call::context::CallContext;
use crate::call::error::{CallError, Unapproved};
use crate::call::questions::Questions;
use crate::limits::{INLINE_STEPS, PoolError};
use crate::redact::Redactor;
use crate::telemetry::arguments_for_audit;

/// Up to this size, redacting is tried on the I/O worker first.
const MAX_SMALL_BYTES: usize = 32 << 10;
const ARGUMENTS_WITHHELD: &[u8] = br#"{"[redacted]":"These arguments took too much work to redact."}"#;

/// Redacts `subject`, which has about `size` bytes: at once if that is little work, and otherwise in the pool.
async fn redacted<T: Clone + Send + 'static>(
    context: &CallContext,
    redactor: Redactor,
    mut subject: T,
    size: usize,
    redact: impl Fn(&Redactor, &mut T) + Send + 'static,
) -> Result<T, PoolError> {
    if size <= MAX_SMALL_BYTES {
        let mut copy = subject.clone();
        if budget::within(INLINE_STEPS, || redact(&redactor, &mut copy)).is_ok() {
            return Ok(copy);
        }
    }
    let job = move || {
        redact(&redactor, &mut subject);
        subject
    };
    context.run_in_pool(job).await
}

/// `None` if no rule applies to the caller.
pub(super) fn redactor(context: &CallContext) -> Option<Redactor> {
    let profile = &context.server.profile;
    profile.redaction.for_caller(context.caller(), &profile.public_url)
}

/// What ends a request, and can be redacted.
pub(super) trait Complete: Clone + Send + 'static {
    fn size(&self) -> usize;
    fn redact(redactor: &Redactor, complete: &mut Self);
}

impl Complete for ToolResult {
    fn size(&self) -> usize {
        let size_of = |content: &Content| match content {
            Content::Text(text) | Content::Note(text) | Content::UpstreamError { body: text, .. } => text.len(),
            Content::Json(json) | Content::Block(json) => json.bytes().len(),
            Content::Resource(media) | Content::File { media, .. } => media.data.len(),
            Content::Image(_) | Content::Audio(_) | Content::UpstreamHeaders(_) => 0,
        };
        let structured = self.structured.as_ref().map_or(0, |json| json.bytes().len());
        let others: usize = self.others.iter().map(|(key, json)| key.len() + json.bytes().len()).sum();
        structured.max(self.content.iter().map(size_of).sum()) + others
    }

    fn redact(redactor: &Redactor, result: &mut Self) {
        redactor.result(result);
    }
}

/// A prompt, a resource or a completion.
impl Complete for Map<String, Value> {
    fn size(&self) -> usize {
        self.iter().map(|(key, value)| key.len() + json::size_of(value)).sum()
    }

    fn redact(redactor: &Redactor, result: &mut Self) {
        redactor.relayed_result(result);
    }
}

/// What cannot be redacted within the budget is withheld, here and below.
pub(super) async fn complete<T: Complete>(
    context: &CallContext,
    redactor: Redactor,
    result: T,
) -> Result<T, CallError> {
    let size = result.size();
    redacted(context, redactor, result, size, T::redact).await.map_err(|_| CallError::NotTrimmed)
}

pub(super) async fn questions(
    context: &CallContext,
    redactor: Redactor,
    asked: Questions,
) -> Result<Questions, CallError> {
    let size = json::size_of(&asked.requests);
    let requests = redacted(context, redactor, asked.requests, size, Redactor::questions).await;
    Ok(Questions { requests: requests.map_err(|_| CallError::QuestionWithheld)?, state: asked.state })
}

pub(super) async fn message(context: &CallContext, redactor: Redactor, method: &str, params: Value) -> Option<Value> {
    let (method, size) = (method.to_owned(), json::size_of(&params));
    redacted(context, redactor, params, size, move |redactor, params| redactor.message(&method, params)).await.ok()
}

pub(super) async fn status_message(context: &CallContext, redactor: Redactor, message: String) -> Option<String> {
    let size = message.len();
    redacted(context, redactor, message, size, Redactor::document_or_note).await.ok()
}

pub(super) async fn items(context: &CallContext, redactor: Redactor, items: Vec<Item>) -> Vec<Item> {
    let size = items.iter().map(|item| item.definition.bytes().len()).sum();
    let redact = |redactor: &Redactor, items: &mut Vec<Item>| {
        items.iter_mut().for_each(|item| redactor.written_object(&mut item.definition));
    };
    redacted(context, redactor, items, size, redact).await.unwrap_or_default()
}

/// The arguments as one line of JSON, under all of the server's `redact` rules, whoever the caller is. This is the form
/// for whatever is recorded, or sent to a third party.
pub async fn redacted_arguments(context: &CallContext, arguments: &Arguments) -> Bytes {
    let json = arguments_for_audit(arguments);
    let profile = &context.server.profile;
    let Some(redactor) = profile.redaction.for_caller(None, &profile.public_url) else { return json };
    let (size, json) = (json.len(), JsonText::written(json.into()));
    match redacted(context, redactor, json, size, Redactor::json).await {
        Ok(json) => json.bytes().clone(),
        Err(_) => Bytes::from_static(ARGUMENTS_WITHHELD),
    }
}

/// The same for a resource's URI, which holds the arguments of its template. `None` if that is too much work.
pub fn redacted_uri(context: &CallContext, uri: &str) -> Option<String> {
    let (profile, mut uri) = (&context.server.profile, uri.to_owned());
    if let Some(redactor) = profile.redaction.for_caller(None, &profile.public_url) {
        budget::within(INLINE_STEPS, || redactor.label(&mut uri)).ok()?;
    }
    Some(uri)
}

/// Redacts the errors that quote a source, a client or the arguments.
pub(super) async fn error(context: &CallContext, redactor: Redactor, error: CallError) -> CallError {
    let own_text = async |text: String| {
        let size = text.len();
        let masked = redacted(context, redactor.clone(), text, size, Redactor::own_text).await;
        masked.unwrap_or_else(|_| "The reason took too much work to redact, and is withheld.".to_owned())
    };
    match error {
        CallError::Source(error) => {
            let size = error.message.len() + error.data.as_ref().map_or(0, json::size_of);
            let masked = redacted(context, redactor.clone(), error, size, |redactor, error| {
                redactor.document_or_note(&mut error.message);
                error.data.iter_mut().for_each(|data| redactor.data(data));
            });
            masked.await.map_or(CallError::NotTrimmed, CallError::Source)
        }
        CallError::NoSuchTool { name, via, cause } => CallError::NoSuchTool { name: own_text(name).await, via, cause },
        CallError::RefusedArguments(text) => CallError::RefusedArguments(own_text(text).await),
        CallError::Unanswered(message) => {
            let text = message.as_str().map_or_else(|| message.to_string(), str::to_owned);
            CallError::Unanswered(Box::new(own_text(text).await.into()))
        }
        CallError::InvalidArguments(error) if error.blame() == Blame::Caller => {
            CallError::RefusedArguments(own_text(error.to_string()).await)
        }
        CallError::Refused(mut refusal) => {
            if let Some(reason) = refusal.error.as_ref().map(ToString::to_string)
                && own_text(reason.clone()).await != reason
            {
                refusal.error = None;
            }
            CallError::Refused(refusal)
        }
        CallError::Unapproved(Unapproved::Rejected { reason: Some(reason), expires_at }) => {
            Unapproved::Rejected { reason: Some(own_text(reason.into()).await.into()), expires_at }.into()
        }
        other => other,
    }
}
