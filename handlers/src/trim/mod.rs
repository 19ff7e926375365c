//! Making results smaller: the fields that the operator allows, those that the model picks, and a size.

mod cut;
mod project;

use std::sync::LazyLock;

pub(crate) use project::FieldPath;
use project::project;
use serde_json::{Value, json};

use crate::json::{self, JsonText};
use crate::settings::Size;
use crate::{Arguments, Content, Tool, ToolResult};

/// The argument by which the model picks fields.
pub(crate) const PICK: &str = "_fields";
const WITHHELD: &str =
    "(Content that is not JSON is withheld, because only some fields of this tool's results may be shown.)";

/// Where errors usually say what went wrong. They are shown whatever else is kept.
static OF_ERRORS: LazyLock<Vec<FieldPath>> = LazyLock::new(|| {
    ["message", "error.message", "errors.message", "error_description"]
        .iter()
        .flat_map(|path| FieldPath::parse(path))
        .collect()
});

/// What is done to one tool's results.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Trimming {
    pub keep: Option<Vec<FieldPath>>,
    pub remove: Vec<FieldPath>,
    pub max_size: Option<Size>,
    pub is_pickable: bool,
}

/// The fields that the model picked.
pub struct Picked(Vec<FieldPath>);

pub(crate) fn pick_schema() -> Value {
    let description = "Only these fields of the result, such as `id` or `items.user.name`. Leave it out for all.";
    json!({"type": "array", "items": {"type": "string"}, "maxItems": 100, "description": description})
}

impl Trimming {
    /// Whether the operator keeps something from the model.
    pub fn hides_fields(&self) -> bool {
        self.keep.is_some() || !self.remove.is_empty()
    }

    fn allowed(&self, json: &JsonText, is_error: bool) -> Option<JsonText> {
        let with_errors = self.keep.as_ref().filter(|_| is_error).map(|keep| [&keep[..], &OF_ERRORS].concat());
        if self.hides_fields() {
            project(json, with_errors.as_deref().or(self.keep.as_deref()), &self.remove)
        } else {
            Some(json.clone())
        }
    }
}

impl Tool {
    /// Takes the gateway's own argument out of valid `arguments`.
    pub fn take_picked(&self, arguments: &mut Arguments) -> Result<Option<Picked>, String> {
        let Some(picked) = self.trimming.as_ref().filter(|it| it.is_pickable).and_then(|_| arguments.remove(PICK))
        else {
            return Ok(None);
        };
        let paths = json::strings(&picked)
            .map(FieldPath::parse)
            .collect::<Result<Vec<_>, _>>()
            .map_err(|why| format!("In `{PICK}`, {why}."))?;
        Ok((!paths.is_empty()).then_some(Picked(paths)))
    }

    pub fn trim(&self, result: &mut ToolResult, picked: Option<&Picked>) {
        let Some(trimming) = &self.trimming else { return };
        let mut trimmer = Trimmer {
            trimming,
            picked: picked.filter(|_| !result.is_error),
            is_error: result.is_error,
            remarks: Vec::new(),
        };
        let (whole, is_of_api) = (result.structured.take(), result.upstream_status.is_some());
        result.structured = whole.as_ref().and_then(|json| trimmer.json(json));
        let mut room = trimming.max_size.map_or(usize::MAX, |size| size.0);
        for content in std::mem::take(&mut result.content) {
            let trimmed = match content {
                Content::Json(json) if Some(&json) == whole.as_ref() => result.structured.clone().map(Content::Json),
                other => trimmer.content(other, is_of_api, room),
            };
            let trimmed = trimmed.unwrap_or_else(|| Content::Note(WITHHELD.into()));
            room = room.saturating_sub(size_of(&trimmed));
            let is_repeat = matches!((&trimmed, result.content.last()), (Content::Note(new), Some(Content::Note(old))) if new == old);
            result.content.extend((!is_repeat).then_some(trimmed));
        }
        result.others.retain(|_| !trimming.hides_fields());
        if let Some(size) = trimming.max_size.filter(|_| !trimmer.remarks.is_empty()) {
            let remarks: Vec<String> =
                trimmer.remarks.into_iter().collect::<indexmap::IndexSet<_>>().into_iter().take(6).collect();
            result.content.push(Content::Note(format!(
                "This result was cut to {size}: {}. {}",
                remarks.join("; "),
                self.way_to_the_rest(trimming)
            )));
        }
    }

    fn way_to_the_rest(&self, trimming: &Trimming) -> String {
        if !self.is_read_only() {
            return "Do not repeat the call for the rest, since it may change things; read the rest with another tool."
                .into();
        }
        let is_paging = |name: &&str| {
            ["page", "limit", "offset", "cursor", "top", "skip", "after", "max", "size"]
                .iter()
                .any(|it| name.to_lowercase().contains(it))
        };
        let paging: Vec<&str> =
            self.parameters.iter().map(|parameter| parameter.argument.as_str()).filter(is_paging).take(6).collect();
        let narrower = if paging.is_empty() {
            "with narrower arguments".to_owned()
        } else {
            format!("in smaller pages (`{}`)", paging.join("`, `"))
        };
        let picking = if trimming.is_pickable { format!(", or for fewer fields with `{PICK}`") } else { String::new() };
        format!("To get the rest, ask again {narrower}{picking}.")
    }
}

fn size_of(content: &Content) -> usize {
    match content {
        Content::Text(text) => text.len(),
        Content::Json(json) | Content::Block(json) => json.bytes().len(),
        Content::Image(media) | Content::Audio(media) | Content::Resource(media) => media.data.len().div_ceil(3) * 4,
        Content::Note(_) => 0,
    }
}

struct Trimmer<'a> {
    trimming: &'a Trimming,
    picked: Option<&'a Picked>,
    is_error: bool,
    remarks: Vec<String>,
}

impl Trimmer<'_> {
    fn json(&mut self, json: &JsonText) -> Option<JsonText> {
        self.json_within(json, self.trimming.max_size.map_or(usize::MAX, |size| size.0))
    }

    /// The model picks only among what the operator has left.
    fn json_within(&mut self, json: &JsonText, room: usize) -> Option<JsonText> {
        let allowed = self.trimming.allowed(json, self.is_error)?;
        let picked = self.picked.and_then(|picked| project(&allowed, Some(&picked.0), &[])).unwrap_or(allowed);
        if picked.bytes().len() <= room {
            return Some(picked);
        }
        let (json, remarks) = cut::cut(&picked, room);
        self.remarks.extend(if remarks.is_empty() { vec!["some of it is left out".into()] } else { remarks });
        Some(json)
    }

    /// `None` for what could hold a field that the operator removed.
    fn content(&mut self, content: Content, is_of_api: bool, room: usize) -> Option<Content> {
        let text_of = |block: &JsonText| {
            serde_json::from_str::<Value>(block.as_str()).ok()?.get("text")?.as_str().map(str::to_owned)
        };
        match content {
            Content::Note(_) => Some(content),
            Content::Json(json) => self.json_within(&json, room).map(Content::Json),
            // An API's error is its status, and then its body.
            Content::Text(text) if is_of_api && self.is_error && text.starts_with("HTTP ") => {
                let (status, body) = text.split_once('\n').unwrap_or((&text, ""));
                let body = if body.is_empty() {
                    String::new()
                } else {
                    self.text(body.to_owned(), room).unwrap_or(WITHHELD.into())
                };
                Some(Content::Text(format!("{status}\n{body}")))
            }
            // The gateway's own account of a failure.
            Content::Text(_) if !is_of_api && self.is_error => Some(content),
            Content::Text(text) => self.text(text, room).map(Content::Text),
            other => match if let Content::Block(block) = &other { text_of(block) } else { None } {
                Some(text) => self.text(text, room).map(Content::Text),
                None if self.trimming.hides_fields() => None,
                None if size_of(&other) <= room => Some(other),
                None => {
                    self.remarks.push(format!("content of {} that is not text is left out", Size(size_of(&other))));
                    Some(Content::Note("(Content is left out here.)".into()))
                }
            },
        }
    }

    fn text(&mut self, text: String, room: usize) -> Option<String> {
        let bytes = bytes::Bytes::from(text);
        if let Some(json) = JsonText::check(&bytes).filter(|json| json.bytes().starts_with(b"[") || json.is_object()) {
            return self.json_within(&json, room).map(|json| json.as_str().to_owned());
        }
        let text = String::from_utf8_lossy(&bytes);
        self.remarks
            .extend((text.len() > room).then(|| format!("the text has only the start of its {} bytes", text.len())));
        (!self.trimming.hides_fields()).then(|| text[..text.floor_char_boundary(room)].to_owned())
    }
}
