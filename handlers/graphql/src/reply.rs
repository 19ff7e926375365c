//! Turning a GraphQL reply into a result. Its status is 200 whether or not the operation worked.

use std::borrow::Cow;

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde_json::Value;
use toolgate_core::json::{self, JsonText, Kind, Reader};
use toolgate_core::{Content, ToolResult};
use toolgate_upstream::content::{content_of, failure, status_line};
use toolgate_upstream::reply_headers::{self, WantedHeaders};
use toolgate_upstream::{Effect, Reply};

const MAX_NOTED_ERRORS: usize = 10;
/// A longer note is not cut, since `redact` would no longer know a value that lost its end.
const MAX_NOTE_BYTES: usize = 2 << 10;
/// An error is parsed only up to this size. Most of a large one is a stack trace.
const MAX_ERROR_BYTES: usize = 64 << 10;
const MAY_HAVE_RUN: &str = " The mutation may have taken effect, so check before sending it again.";

pub(crate) fn to_result(reply: &Reply, effect: Effect) -> ToolResult {
    let members = members_of(reply);
    let advice = if effect == Effect::Write { MAY_HAVE_RUN } else { "" };
    let after_running =
        |cause: &str| with_null_data(failure(reply, format!("{}. {cause}{advice}", status_line(reply.status))));
    let mut result = if !reply.status.is_success() {
        if members.is_some_and(|members| members.contains_key("data")) {
            after_running("The operation has failed.")
        } else {
            failure(reply, status_line(reply.status))
        }
    } else if let Some(timeout) = reply.cut_after {
        after_running(&format!("The reply is incomplete: the service had not ended it at the timeout of {timeout}."))
    } else {
        members
            .and_then(|members| of_members(&members, advice))
            .unwrap_or_else(|| after_running("This is no GraphQL reply: it has neither `data` nor `errors`."))
    };
    let headers = reply_headers::shown(reply, WantedHeaders { etag: false, content_metadata: false, declared: &[] });
    if !headers.is_empty() {
        result.content.push(Content::UpstreamHeaders(headers));
    }
    result.upstream_status = Some(reply.status.as_u16());
    result
}

fn members_of(reply: &Reply) -> Option<IndexMap<String, JsonText>> {
    // Only a reply that is not plain UTF-8 is read twice.
    JsonText::members_in(&reply.body).or_else(|| match content_of(reply)? {
        Content::Json(json) => json.members(),
        _ => None,
    })
}

fn of_members(members: &IndexMap<String, JsonText>, advice: &str) -> Option<ToolResult> {
    let data = members.get("data").filter(|data| data.is_object());
    let errors = members.get("errors").map(read_errors).unwrap_or_default();
    if errors.is_empty() {
        return data.cloned().map(ToolResult::json);
    }
    if let Some(data) = data.filter(|data| has_value(data)) {
        let mut result = ToolResult::json(data.clone());
        result.content.extend(errors);
        return Some(result);
    }
    let body = members.get("errors")?.as_str().to_owned();
    let failure = |advice: &str| {
        let heading = format!("The GraphQL service answered with errors.{advice}");
        ToolResult { content: vec![Content::UpstreamError { heading, body }], is_error: true, ..ToolResult::default() }
    };
    // A reply has `data`, even if that is null, only once the operation has begun to run.
    Some(if members.contains_key("data") { with_null_data(failure(advice)) } else { failure("") })
}

/// An error that comes with data may quote any field, so the gateway withholds its text where some are hidden.
fn with_null_data(failure: ToolResult) -> ToolResult {
    ToolResult { structured: Some(JsonText::from(&Value::Null)), ..failure }
}

/// A field that fails is null, so `{"order": null}` beside errors holds no data.
fn has_value(data: &JsonText) -> bool {
    let is_value = |(name, field): (&String, &JsonText)| name != "__typename" && field.as_str() != "null";
    data.members().is_some_and(|fields| fields.iter().any(is_value))
}

/// It is empty if there are no errors.
fn read_errors(errors: &JsonText) -> Vec<Content> {
    let Ok(mut reader) = Reader::of_checked(errors) else { return Vec::new() };
    let mut texts = IndexSet::new();
    let mut count = 0_usize;
    let mut add = |reader: &mut Reader<'_>| {
        let error = reader.raw()?;
        count += 1;
        if count <= MAX_NOTED_ERRORS {
            texts.insert(text_of(error));
        }
        Ok(())
    };
    // The text has been checked, so reading it does not fail.
    let _ = match reader.kind() {
        Ok(Kind::Array) => reader.items(add),
        Ok(Kind::Object | Kind::String) => add(&mut reader),
        _ => Ok(()),
    };
    let mut blocks = Vec::new();
    for text in texts {
        blocks.push(match text {
            Some(body) => Content::UpstreamError { heading: "The service reported an error".into(), body },
            None => Content::Note("The service reported an error that cannot be shown.".into()),
        });
    }
    if count > MAX_NOTED_ERRORS {
        blocks.push(Content::Note(format!("The service reported {} more errors.", count - MAX_NOTED_ERRORS)));
    }
    blocks
}

/// The rest of an error's `extensions` is left out, since it is mostly a stack trace.
#[derive(Default, Deserialize)]
struct Error {
    message: String,
    path: Option<Vec<Value>>,
    extensions: Option<Extensions>,
}

#[derive(Deserialize)]
struct Extensions {
    code: Option<Value>,
}

fn text_of(text: &str) -> Option<String> {
    if text.len() > MAX_ERROR_BYTES {
        return None;
    }
    let only_message = |_| serde_json::from_str(text).map(|message| Error { message, ..Error::default() });
    let Error { message, path, extensions } = serde_json::from_str(text).or_else(only_message).ok()?;
    let mut note = format!("\"{message}\"");
    let steps: Vec<Cow<'_, str>> = path.iter().flatten().map(json::as_text).collect();
    if !steps.is_empty() {
        note += &format!(" at `{}`", steps.join("."));
    }
    if let Some(Value::String(code)) = extensions.and_then(|extensions| extensions.code) {
        note += &format!(" ({code})");
    }
    (note.len() <= MAX_NOTE_BYTES).then_some(note)
}
