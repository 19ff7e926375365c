//! A result's `structuredContent`. Several clients give a model nothing else, so the gateway's notes go into it too.

use memchr::memmem;
use toolgate_core::ToolResult;
use toolgate_core::json::{JsonText, Reader};
use toolgate_core::result::{NOTES_KEY, SPARE_NOTES_KEY};
use toolgate_core::tool::OutputForm;

use super::payload::Payload;
use crate::call::{OutputSchema, ToolOutput};

/// Of a much longer result, Claude Code shows a model only the start, which in text alone would lack the notes.
const MAX_BYTES_AS_TEXT_ALONE: usize = 32 * 1024;

/// How a result's value is sent.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    /// There is no `structuredContent`.
    Text,
    /// Likewise, although the tool's `outputSchema` promises it. Only an error result may break that promise.
    TextAsError,
    Plain,
    /// As `{"result": ...}`, beside any notes.
    Wrapped,
    /// The value is an object, and gets the notes as one more member with this key.
    WithNotes(&'static str),
}

impl Layout {
    pub fn of(ToolOutput { result, schema }: &ToolOutput, form: OutputForm) -> Self {
        let Some(json) = &result.structured else { return Self::Text };
        if result.is_error || form == OutputForm::Unstructured {
            return Self::Text;
        }
        if form == OutputForm::Object && (*schema == OutputSchema::Wrapped || !json.is_object()) {
            return Self::Wrapped;
        }
        if result.notes().next().is_none() {
            Self::Plain
        } else if json.is_object() && !has_member(json, NOTES_KEY) {
            Self::WithNotes(NOTES_KEY)
        } else if *schema == OutputSchema::Absent && json.bytes().len() <= MAX_BYTES_AS_TEXT_ALONE {
            Self::Text
        } else if *schema == OutputSchema::Absent || !json.is_object() {
            Self::Wrapped
        } else if !has_member(json, SPARE_NOTES_KEY) {
            Self::WithNotes(SPARE_NOTES_KEY)
        } else {
            Self::TextAsError
        }
    }

    pub fn is_structured(self) -> bool {
        !matches!(self, Self::Text | Self::TextAsError)
    }

    /// Notes come first, because clients cut the end off a long result.
    pub fn write(self, payload: &mut Payload, json: &JsonText, result: &ToolResult) {
        match self {
            Self::Text | Self::TextAsError | Self::Plain => payload.shared(json.bytes()),
            Self::Wrapped => {
                payload.raw("{");
                if result.notes().next().is_some() {
                    write_notes(payload, NOTES_KEY, result).raw(",");
                }
                payload.raw(r#""result":"#).shared(json.bytes()).raw("}")
            }
            Self::WithNotes(key) => {
                let after_brace = json.bytes().slice(1..);
                let separator = if after_brace.trim_ascii_start().starts_with(b"}") { "" } else { "," };
                write_notes(payload.raw("{"), key, result).raw(separator).shared(&after_brace)
            }
        };
    }
}

fn write_notes<'a>(payload: &'a mut Payload, key: &str, result: &ToolResult) -> &'a mut Payload {
    payload.string(key).raw(":[");
    for (position, note) in result.notes().enumerate() {
        payload.raw(if position == 0 { "" } else { "," }).string(&note);
    }
    payload.raw("]")
}

/// `name` is made of `_` and lower-case letters. An object whose keys cannot be read may have it.
fn has_member(object: &JsonText, name: &str) -> bool {
    // Nearly every reply has neither the name nor an escape that could spell it, and is then not parsed.
    let spellings = [name, r"\u005", r"\u006", r"\u007"];
    if !spellings.iter().any(|text| memmem::find(object.bytes(), text.as_bytes()).is_some()) {
        return false;
    }
    let Ok(mut reader) = Reader::of_checked(object) else { return true };
    let mut is_found = false;
    let outcome = reader.members(|reader, key| {
        is_found |= key == name;
        reader.skip()
    });
    is_found || outcome.is_err()
}
