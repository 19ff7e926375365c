//! Making results smaller: the fields that the operator allows, those that the model picks, and a size.

mod cut;
mod project;

use std::sync::LazyLock;

use indexmap::IndexSet;
pub(crate) use project::FieldPath;
use project::{json_in, project};
use serde_json::{Value, json};
use toolgate_core::handler::Interruption;
use toolgate_core::json::JsonText;
use toolgate_core::settings::Size;
use toolgate_core::tool::{Location, Parameter};
use toolgate_core::{Arguments, Content, ToolResult, json};

use super::CuratedTool;

/// The argument by which the model picks fields.
pub(crate) const PICK: &str = "_fields";
const WITHHELD: &str =
    "(Content that is not JSON is withheld, because only some fields of this tool's results may be shown.)";
/// In less room than this, a block would say nothing.
const SMALLEST_BLOCK: usize = 32;
const MOST_REMARKS: usize = 6;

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

    fn room(&self) -> usize {
        self.max_size.map_or(usize::MAX, |size| size.0)
    }

    fn allowed(&self, json: &JsonText, is_error: bool) -> Option<JsonText> {
        let with_errors = self.keep.as_ref().filter(|_| is_error).map(|keep| [&keep[..], &OF_ERRORS].concat());
        match self.hides_fields() {
            true => project(json, with_errors.as_deref().or(self.keep.as_deref()), &self.remove),
            false => Some(json.clone()),
        }
    }
}

impl CuratedTool {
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
        let Some(trimming) = self.trimming.as_deref() else { return };
        let mut trimmer = Trimmer::new(trimming, picked, result.is_error);
        let (whole, is_of_api, mut room) =
            (result.structured.take(), result.upstream_status.is_some(), trimming.room());
        result.structured = whole.as_ref().and_then(|json| trimmer.json(json, room));
        let mut is_withheld = false;
        for content in std::mem::take(&mut result.content) {
            if room < SMALLEST_BLOCK && size_of(&content) > room {
                trimmer.remarks.insert("later blocks of content are left out".into());
                continue;
            }
            let trimmed = match content {
                Content::Json(json) if Some(&json) == whole.as_ref() => result.structured.clone().map(Content::Json),
                other => trimmer.content(other, is_of_api, room),
            };
            is_withheld |= trimmed.is_none() && trimming.hides_fields();
            room = room.saturating_sub(trimmed.as_ref().map_or(0, size_of));
            result.content.extend(trimmed);
        }
        let others_size: usize = result.others.iter().map(|(key, value)| key.len() + value.bytes().len()).sum();
        if trimming.hides_fields() || others_size > trimming.room() {
            result.others.clear();
        }
        let cut = trimming.max_size.filter(|_| !trimmer.remarks.is_empty()).map(|size| {
            let remarks: Vec<&str> = trimmer.remarks.iter().take(MOST_REMARKS).map(String::as_str).collect();
            format!("This result was cut to {size}: {}. {}", remarks.join("; "), self.way_to_the_rest(trimming))
        });
        let missed =
            trimmer.has_missed.then(|| format!("No path in `{PICK}` is in this result, so it is not narrowed."));
        let notes = [is_withheld.then(|| WITHHELD.to_owned()), missed, cut];
        result.content.extend(notes.into_iter().flatten().map(Content::Note));
    }

    /// An upstream's protocol error can hold the same data as its results.
    pub fn trim_interruption(&self, interruption: &mut Interruption) {
        let (Some(trimming), Interruption::Protocol { message, data, .. }) = (self.trimming.as_deref(), interruption)
        else {
            return;
        };
        let (mut trimmer, room) = (Trimmer::new(trimming, None, true), trimming.room());
        *message = trimmer.text(message, room).unwrap_or_else(|| WITHHELD.to_owned());
        let trimmed = data.take().filter(|it| it.is_object() || it.is_array() || !trimming.hides_fields());
        let trimmed = trimmed.and_then(|data| trimmer.json(&(&data).into(), room));
        *data = trimmed.and_then(|json| serde_json::from_slice(json.bytes()).ok());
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
        let is_offered = |parameter: &&Parameter| {
            let mut taken = self.fills.iter().map(|fill| &fill.target.steps[..]);
            parameter.location != Location::Path
                && !taken.any(|it| matches!(it, [only] if only.name == parameter.argument))
        };
        let offered = self.parameters.iter().filter(is_offered).map(|parameter| parameter.argument.as_str());
        let paging: Vec<&str> = offered.filter(is_paging).take(6).collect();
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
        Content::UpstreamError { heading, body } => heading.len() + 1 + body.len(),
        Content::Note(_) => 0,
    }
}

struct Trimmer<'a> {
    trimming: &'a Trimming,
    picked: Option<&'a Picked>,
    is_error: bool,
    /// On what was cut.
    remarks: IndexSet<String>,
    /// Whether the model picked only fields that are not there.
    has_missed: bool,
}

impl<'a> Trimmer<'a> {
    fn new(trimming: &'a Trimming, picked: Option<&'a Picked>, is_error: bool) -> Self {
        Self { trimming, picked: picked.filter(|_| !is_error), is_error, remarks: IndexSet::new(), has_missed: false }
    }

    fn json(&mut self, json: &JsonText, room: usize) -> Option<JsonText> {
        // The model picks only among what the operator has left.
        let picked = self.pick(self.trimming.allowed(json, self.is_error)?);
        if picked.bytes().len() <= room {
            return Some(picked);
        }
        // Indentation is the first thing to go.
        let is_spaced = [&b"\n"[..], b"\": "].iter().any(|sign| memchr::memmem::find(picked.bytes(), sign).is_some());
        let (json, remarks) =
            cut::cut(&is_spaced.then(|| project(&picked, None, &[])).flatten().unwrap_or(picked), room);
        self.remarks.extend(remarks);
        Some(json)
    }

    /// A wrong guess at the paths would leave nothing, and a write cannot be repeated to try again.
    fn pick(&mut self, json: JsonText) -> JsonText {
        let Some(picked) = self.picked.and_then(|picked| project(&json, Some(&picked.0), &[])) else { return json };
        let has_fields = |json: &JsonText| json.bytes().contains(&b':');
        let has_missed = has_fields(&json) && !has_fields(&picked);
        self.has_missed |= has_missed;
        if has_missed { json } else { picked }
    }

    /// `None` for what does not fit, or could hold a field that the operator removed.
    fn content(&mut self, content: Content, is_of_api: bool, room: usize) -> Option<Content> {
        match content {
            Content::Note(_) => Some(content),
            Content::Json(json) => self.json(&json, room).map(Content::Json),
            Content::UpstreamError { ref body, .. } if body.is_empty() => Some(content),
            Content::UpstreamError { heading, body } => {
                let body = self.text(&body, room.saturating_sub(heading.len() + 1));
                Some(Content::UpstreamError { heading, body: body.unwrap_or_else(|| WITHHELD.to_owned()) })
            }
            // The gateway's own account of a failure, or that of a module.
            Content::Text(ref text) if !is_of_api && self.is_error && json_in(text).is_none() => {
                Some(Content::Text(self.start_of(text, room)))
            }
            Content::Text(text) => self.text(&text, room).map(Content::Text),
            other => {
                let may_stay = !self.trimming.hides_fields() && size_of(&other) <= room;
                match text_of(&other) {
                    Some(text) => {
                        let trimmed = self.text(&text, room)?;
                        Some(if may_stay && trimmed == text { other } else { Content::Text(trimmed) })
                    }
                    None if may_stay => Some(other),
                    None if self.trimming.hides_fields() => None,
                    None => {
                        self.remarks
                            .insert(format!("content of {} that is not text is left out", Size(size_of(&other))));
                        None
                    }
                }
            }
        }
    }

    fn text(&mut self, text: &str, room: usize) -> Option<String> {
        match json_in(text) {
            Some(json) => self.json(&json, room).map(|json| json.as_str().to_owned()),
            None => (!self.trimming.hides_fields()).then(|| self.start_of(text, room)),
        }
    }

    fn start_of(&mut self, text: &str, room: usize) -> String {
        if text.len() > room {
            self.remarks.insert(format!("the text has only the start of its {} bytes", text.len()));
        }
        text[..text.floor_char_boundary(room)].to_owned()
    }
}

/// The text of another MCP server's text block.
fn text_of(content: &Content) -> Option<String> {
    let Content::Block(block) = content else { return None };
    serde_json::from_slice(block.members()?.get("text")?.bytes()).ok()
}
