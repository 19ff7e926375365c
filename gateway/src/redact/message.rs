//! Redacting MCP's own objects: content blocks, notifications, questions, prompts and resources.
//!
//! The members that the protocol defines are not fields, so `fields: [name, type]` breaks none of them.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};
use toolgate_core::budget;
use toolgate_core::json::JsonText;

use super::redactor::{BYTES_WITHHELD, Redactor, TEXT_WITHHELD, Withheld};

pub const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
const BYTES_PER_STEP: usize = 8;

impl Redactor {
    /// The parameters of a notification or a question.
    pub fn message(&self, method: &str, params: &mut Value) {
        let Value::Object(members) = params else { return self.value(params) };
        let prose_key = match method {
            "notifications/message" => "data",
            "notifications/progress" => "message",
            _ => return self.members(members),
        };
        let prose = members.shift_remove(prose_key);
        self.members(members);
        if let Some(mut prose) = prose {
            self.data(&mut prose);
            members.insert(prose_key.to_owned(), prose);
        }
    }

    /// MCP's `inputRequests`. The client answers under the same keys, so they stay.
    pub fn questions(&self, requests: &mut Value) {
        match requests {
            Value::Object(requests) => requests.values_mut().for_each(|request| self.object(request)),
            other => self.value(other),
        }
    }

    /// The result for a prompt, a resource or a completion.
    pub fn relayed_result(&self, result: &mut Map<String, Value>) {
        // Nothing tells which field a suggestion or a description quotes.
        if self.scanner.has_fields() {
            result.shift_remove("description");
            if let Some(completion) = result.get_mut("completion") {
                *completion = json!({"values": []});
            }
        }
        self.members(result);
    }

    /// What a source attaches to an error or a log message. A string there is content.
    pub fn data(&self, data: &mut Value) {
        match data {
            Value::String(text) => self.document_or_note(text),
            other => self.value(other),
        }
    }

    /// An object of the protocol as JSON. It is always written anew, since a repeated key could hide a value from the parser.
    pub fn written_object(&self, json: &mut JsonText) {
        if budget::spend(json.bytes().len() / BYTES_PER_STEP).is_err() {
            return;
        }
        let mut object = serde_json::from_slice(json.bytes()).unwrap_or_else(|_| stand_in(&Map::new(), BYTES_WITHHELD));
        self.members(&mut object);
        *json = JsonText::from(&Value::Object(object));
    }

    /// An object of the protocol, or a list of them.
    fn object(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.object(item)),
            Value::Object(members) => self.members(members),
            other => self.value(other),
        }
    }

    /// The members of such an object. Those that the protocol does not define are data.
    fn members(&self, members: &mut Map<String, Value>) {
        if let Err(sentence) = self.content(members) {
            *members = stand_in(members, sentence);
        }
        let mut data = Map::new();
        members.retain(|key, value| {
            match (key.as_str(), &mut *value) {
                // The client chose the first, and must send the second back.
                ("progressToken" | "elicitationId", _) => {}
                (
                    "progress" | "total" | "size" | "priority" | "maxTokens" | "temperature" | "ttlMs",
                    Value::Number(_),
                ) => {}
                ("type" | "role" | "level" | "mode" | "method" | "cacheScope", Value::String(word))
                    if is_word(word) => {}
                ("hasMore" | "required" | "isError", Value::Bool(_)) => {}
                ("text" | "blob", Value::String(_)) => {}
                ("message" | "url", Value::String(text)) => self.own_text(text),
                (
                    "uri" | "uriTemplate" | "name" | "title" | "description" | "mimeType" | "logger" | "src",
                    Value::String(text),
                ) => self.label(text),
                (
                    "content" | "contents" | "messages" | "resource" | "completion" | "values" | "arguments"
                    | "annotations" | "icons" | "params",
                    Value::Array(_) | Value::Object(_),
                ) => self.object(value),
                // Only the gateway's own form gets here, and it holds no data.
                ("requestedSchema", _) if self.scanner.has_fields() => {}
                ("_meta", Value::Object(meta)) => self.meta(meta),
                _ => {
                    data.insert(key.clone(), value.take());
                    return false;
                }
            }
            true
        });
        self.add_data(members, data);
    }

    /// The id of a subscription is the client's own.
    fn meta(&self, meta: &mut Map<String, Value>) {
        let kept = meta.shift_remove_entry(SUBSCRIPTION_ID);
        let data = std::mem::replace(meta, kept.into_iter().collect());
        self.add_data(meta, data);
    }

    fn add_data(&self, members: &mut Map<String, Value>, data: Map<String, Value>) {
        let mut data = Value::Object(data);
        self.value(&mut data);
        if let Value::Object(data) = data {
            members.extend(data);
        }
    }

    /// The text or the bytes of a block or of a resource.
    fn content(&self, members: &mut Map<String, Value>) -> Result<(), Withheld> {
        if has_binary_data(members) {
            return Err(BYTES_WITHHELD);
        }
        if self.scanner.has_fields() && members.get("type").is_some_and(|kind| kind == "resource_link") {
            return Err(TEXT_WITHHELD);
        }
        if let Some(Value::String(text)) = members.get_mut("text") {
            self.document(text)?;
        }
        let media_type = members.get("mimeType").and_then(Value::as_str).unwrap_or_default().to_owned();
        if let Some(Value::String(blob)) = members.get_mut("blob") {
            budget::spend(blob.len() / BYTES_PER_STEP).map_err(|_| BYTES_WITHHELD)?;
            let bytes = BASE64_STANDARD.decode(&blob).map_err(|_| BYTES_WITHHELD)?;
            if let Some(masked) = self.bytes(&media_type, &bytes)? {
                *blob = BASE64_STANDARD.encode(masked);
            }
        }
        Ok(())
    }
}

fn has_binary_data(members: &Map<String, Value>) -> bool {
    members.get("type").is_some_and(|kind| kind == "image" || kind == "audio")
}

/// A text block for a block, and a text resource for a resource.
fn stand_in(members: &Map<String, Value>, sentence: Withheld) -> Map<String, Value> {
    let kind = match members.get("uri") {
        Some(uri) if !members.contains_key("type") => ("uri".to_owned(), uri.clone()),
        _ => ("type".to_owned(), "text".into()),
    };
    Map::from_iter([kind, ("text".to_owned(), sentence.into())])
}

/// Whether `text` is like the protocol's own words, as `resource_link` and `elicitation/create` are.
fn is_word(text: &str) -> bool {
    text.len() <= 24 && text.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_' || byte == b'/')
}
