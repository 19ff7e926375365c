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
    let unusable = |cause: &str| {
        let advice = if effect == Effect::Write { MAY_HAVE_RUN } else { "" };
        failure(reply, format!("{}. {cause}{advice}", status_line(reply.status)))
    };
    let mut result = if !reply.status.is_success() {
        failure(reply, status_line(reply.status))
    } else if let Some(timeout) = reply.cut_after {
        unusable(&format!("The reply is incomplete: the service had not ended it at the timeout of {timeout}."))
    } else {
        members_of(reply)
            .and_then(|members| of_members(&members, effect))
            .unwrap_or_else(|| unusable("This is no GraphQL reply: it has neither `data` nor `errors`."))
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

fn of_members(members: &IndexMap<String, JsonText>, effect: Effect) -> Option<ToolResult> {
    let data = members.get("data").filter(|data| data.is_object());
    let notes = members.get("errors").map(notes_on).unwrap_or_default();
    if notes.is_empty() {
        return data.cloned().map(ToolResult::json);
    }
    if let Some(data) = data.filter(|data| has_value(data)) {
        let mut result = ToolResult::json(data.clone());
        result.content.extend(notes.into_iter().map(Content::Note));
        return Some(result);
    }
    // A reply has `data`, even if that is null, only once the operation has begun to run.
    let advice = if effect == Effect::Write && members.contains_key("data") { MAY_HAVE_RUN } else { "" };
    let heading = format!("The GraphQL service answered with errors.{advice}");
    let error = Content::UpstreamError { heading, body: members.get("errors")?.as_str().to_owned() };
    Some(ToolResult { content: vec![error], is_error: true, ..ToolResult::default() })
}

/// A field that fails is null, so `{"order": null}` beside errors holds no data.
fn has_value(data: &JsonText) -> bool {
    data.members().is_some_and(|fields| fields.values().any(|field| field.as_str() != "null"))
}

/// It is empty if there are no errors.
fn notes_on(errors: &JsonText) -> Vec<String> {
    let Ok(mut reader) = Reader::of_checked(errors) else { return Vec::new() };
    let mut notes = IndexSet::new();
    let mut count = 0_usize;
    let mut add = |reader: &mut Reader<'_>| {
        let error = reader.raw()?;
        count += 1;
        if count <= MAX_NOTED_ERRORS {
            notes
                .insert(note_on(error).unwrap_or_else(|| "The service reported an error that cannot be shown.".into()));
        }
        Ok(())
    };
    // The text has been checked, so reading it does not fail.
    let _ = match reader.kind() {
        Ok(Kind::Array) => reader.items(add),
        Ok(Kind::Object | Kind::String) => add(&mut reader),
        _ => Ok(()),
    };
    if count > MAX_NOTED_ERRORS {
        notes.insert(format!("The service reported {} more errors.", count - MAX_NOTED_ERRORS));
    }
    notes.into_iter().collect()
}

/// The rest of an error's `extensions` is left out, since no rule on fields reaches into a note.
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

fn note_on(text: &str) -> Option<String> {
    if text.len() > MAX_ERROR_BYTES {
        return None;
    }
    let only_message = |_| serde_json::from_str(text).map(|message| Error { message, ..Error::default() });
    let Error { message, path, extensions } = serde_json::from_str(text).or_else(only_message).ok()?;
    let mut note = "The service reported an error".to_owned();
    let steps: Vec<Cow<'_, str>> = path.iter().flatten().map(json::as_text).collect();
    if !steps.is_empty() {
        note += &format!(" at `{}`", steps.join("."));
    }
    if let Some(Value::String(code)) = extensions.and_then(|extensions| extensions.code) {
        note += &format!(" ({code})");
    }
    note += &format!(": \"{message}\"");
    (note.len() <= MAX_NOTE_BYTES).then_some(note)
}
