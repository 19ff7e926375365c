//! Trimming each kind of content that a result can hold.

use std::sync::LazyLock;

use indexmap::IndexSet;
use memchr::memmem;
use serde_json::Value;
use toolgate_core::json::JsonText;
use toolgate_core::settings::Size;
use toolgate_core::{Content, ToolResult};

use super::cut::cut;
use super::field_path::FieldPath;
use super::headers::{Body, hide_in_headers};
use super::pick::{PICK_ARGUMENT, Picked};
use super::project::{json_in, project};
use super::trimming::Trimming;

const WITHHELD_NOTE: &str =
    "(Content that is not JSON is withheld, because only some fields of this tool's results may be shown.)";
/// A block that is cut to less than this would say nothing.
const MIN_BLOCK_BYTES: usize = 32;
const MAX_REMARKS: usize = 6;
const BYTES_CHECKED_PER_STEP: usize = 8;
const PATHS_PER_STEP: usize = 8;
const HEADER_BYTES_PER_STEP: usize = 64;

/// Where errors usually say what went wrong. An error keeps these fields, whatever else is kept.
static ERROR_FIELDS: LazyLock<Vec<FieldPath>> = LazyLock::new(|| {
    ["message", "error.message", "errors.message", "error_description"].into_iter().flat_map(FieldPath::parse).collect()
});

/// Trims `result`, and adds notes on content that is withheld and on picks that matched nothing.
///
/// If the result was cut to size, returns a sentence on what it lacks.
pub fn trim_result(trimming: &Trimming, picked: Option<&Picked>, result: &mut ToolResult) -> Option<String> {
    let mut trimmer = Trimmer::new(trimming, picked, ResultKind::of(result));
    trimmer.trim_content(result);
    let others_size: usize = result.others.iter().map(|(key, value)| key.len() + value.bytes().len()).sum();
    if trimming.hides_fields() || others_size > trimming.max_bytes() {
        result.others.clear();
    }
    if trimmer.has_withheld_content {
        result.content.push(Content::Note(WITHHELD_NOTE.to_owned()));
    }
    if trimmer.has_unmatched_pick {
        let note = format!("No path in `{PICK_ARGUMENT}` is in this result, so it is not narrowed.");
        result.content.push(Content::Note(note));
    }
    trimmer.describe_cuts()
}

/// About what [`trim_result`] would cost. Each key is compared with each path, and each value with the headers.
pub fn steps_to_trim(trimming: &Trimming, picked: Option<&Picked>, result: &ToolResult) -> usize {
    let of_content: usize = result.content.iter().map(|block| content_size(block) + MIN_BLOCK_BYTES).sum();
    let bytes = of_content.max(result.structured.as_ref().map_or(0, |json| json.bytes().len()));
    let kept = trimming.keep.as_ref().map_or(0, Vec::len);
    let paths = kept + trimming.remove.len() + picked.map_or(0, |picked| picked.paths().len());
    if paths == 0 && bytes <= trimming.max_bytes() {
        return bytes / BYTES_CHECKED_PER_STEP;
    }
    let header_bytes = if trimming.hides_fields() { result.content.iter().map(headers_size).sum() } else { 0 };
    bytes.saturating_mul(1 + paths / PATHS_PER_STEP + header_bytes / HEADER_BYTES_PER_STEP)
}

fn headers_size(content: &Content) -> usize {
    let Content::UpstreamHeaders(headers) = content else { return 0 };
    headers.iter().map(|(name, value)| name.len() + value.len()).sum()
}

/// Trims the message and the data of an upstream's JSON-RPC error.
pub fn trim_protocol_error(trimming: &Trimming, message: &mut String, data: &mut Option<Value>) {
    let mut trimmer = Trimmer::new(trimming, None, ResultKind::UpstreamError);
    let budget = trimming.max_bytes();
    *message = trimmer.text_or_note(message, budget);
    let Some(whole) = data.take() else { return };
    // A bare value has no fields, so nothing tells whether it may be shown.
    if trimming.hides_fields() && !whole.is_object() && !whole.is_array() {
        return;
    }
    if let Some(trimmed) = trimmer.json(&JsonText::from(&whole), budget) {
        *data = serde_json::from_slice(trimmed.bytes()).ok();
    }
}

#[derive(Clone, Copy, PartialEq)]
enum ResultKind {
    Success,
    /// The upstream replied with an error, whose text may hold its data.
    UpstreamError,
    /// The gateway or a module reports a failure in its own words.
    LocalError,
}

impl ResultKind {
    fn of(result: &ToolResult) -> Self {
        if !result.is_error {
            Self::Success
        } else if result.upstream_status.is_some() {
            Self::UpstreamError
        } else {
            Self::LocalError
        }
    }
}

/// Trims the parts of one result. Each `budget` is the number of bytes that a part may take.
struct Trimmer<'a> {
    trimming: &'a Trimming,
    picked: Option<&'a Picked>,
    kind: ResultKind,
    /// Each remark tells of one thing that was cut.
    remarks: IndexSet<String>,
    /// Whether a block was dropped because it could hold a hidden field.
    has_withheld_content: bool,
    /// Whether the model picked only fields that are not there.
    has_unmatched_pick: bool,
}

impl<'a> Trimmer<'a> {
    fn new(trimming: &'a Trimming, picked: Option<&'a Picked>, kind: ResultKind) -> Self {
        Self {
            trimming,
            picked,
            kind,
            remarks: IndexSet::new(),
            has_withheld_content: false,
            has_unmatched_pick: false,
        }
    }

    /// The structured content has a budget of its own, and the blocks share another.
    fn trim_content(&mut self, result: &mut ToolResult) {
        let mut budget = self.trimming.max_bytes();
        let untrimmed = result.structured.take();
        let has_body = result.content.iter().any(|block| content_size(block) > 0);
        if let Some(json) = &untrimmed {
            result.structured = self.json(json, budget);
        }
        for block in std::mem::take(&mut result.content) {
            if budget < MIN_BLOCK_BYTES && content_size(&block) > budget {
                self.remarks.insert("later blocks of content are left out".into());
                continue;
            }
            let trimmed = match block {
                // This block repeats the structured content, which is trimmed already.
                Content::Json(json) if Some(&json) == untrimmed.as_ref() => {
                    result.structured.clone().map(Content::Json)
                }
                Content::UpstreamHeaders(mut headers) if self.trimming.hides_fields() => {
                    self.trim_headers(&mut headers, untrimmed.as_ref(), has_body);
                    Some(Content::UpstreamHeaders(headers))
                }
                other => self.block(other, budget),
            };
            if let Some(trimmed) = trimmed {
                budget = budget.saturating_sub(content_size(&trimmed));
                result.content.push(trimmed);
            } else if self.trimming.hides_fields() {
                self.has_withheld_content = true;
            }
        }
    }

    fn trim_headers(&self, headers: &mut [(String, String)], json: Option<&JsonText>, has_body: bool) {
        let allowed = json.and_then(|json| self.allowed_fields(json));
        let body = match (json, &allowed) {
            (Some(whole), Some(allowed)) => Body::Json { whole, allowed },
            (None, _) if !has_body => Body::Empty,
            _ => Body::Other,
        };
        hide_in_headers(headers, &self.trimming.remove, body);
    }

    fn describe_cuts(&self) -> Option<String> {
        let size = self.trimming.max_size?;
        if self.remarks.is_empty() {
            return None;
        }
        let remarks: Vec<&str> = self.remarks.iter().take(MAX_REMARKS).map(String::as_str).collect();
        Some(format!("This result was cut to {size}: {}.", remarks.join("; ")))
    }

    /// Returns `None` for a block that does not fit, or that could hold a hidden field.
    fn block(&mut self, block: Content, budget: usize) -> Option<Content> {
        match block {
            Content::Note(_) | Content::UpstreamHeaders(_) => Some(block),
            Content::Json(json) => self.json(&json, budget).map(Content::Json),
            Content::UpstreamError { ref body, .. } if body.is_empty() => Some(block),
            Content::UpstreamError { heading, body } => {
                let body = self.text_or_note(&body, budget.saturating_sub(heading.len() + 1));
                Some(Content::UpstreamError { heading, body })
            }
            Content::Text(text) if self.kind == ResultKind::LocalError && json_in(&text).is_none() => {
                Some(Content::Text(self.truncate(&text, budget)))
            }
            Content::Text(text) => self.text(&text, budget).map(Content::Text),
            other => self.opaque_block(other, budget),
        }
    }

    /// Trims media, or a block that another MCP server wrote. Only the text of such a block can be kept in part.
    fn opaque_block(&mut self, block: Content, budget: usize) -> Option<Content> {
        let size = content_size(&block);
        let may_stay_whole = !self.trimming.hides_fields() && size <= budget;
        if let Some(text) = text_of(&block) {
            let trimmed = self.text(&text, budget)?;
            return if may_stay_whole && trimmed == text { Some(block) } else { Some(Content::Text(trimmed)) };
        }
        if may_stay_whole {
            return Some(block);
        }
        if !self.trimming.hides_fields() {
            self.remarks.insert(format!("content of {} that is not text is left out", Size(size)));
        }
        None
    }

    /// Returns `None` for text that could hold a hidden field.
    fn text(&mut self, text: &str, budget: usize) -> Option<String> {
        if let Some(json) = json_in(text) {
            return Some(self.json(&json, budget)?.as_str().to_owned());
        }
        if self.trimming.hides_fields() {
            return None;
        }
        Some(self.truncate(text, budget))
    }

    fn text_or_note(&mut self, text: &str, budget: usize) -> String {
        self.text(text, budget).unwrap_or_else(|| WITHHELD_NOTE.to_owned())
    }

    fn truncate(&mut self, text: &str, budget: usize) -> String {
        if text.len() > budget {
            self.remarks.insert(format!("the text has only the start of its {} bytes", text.len()));
        }
        text[..text.floor_char_boundary(budget)].to_owned()
    }

    fn json(&mut self, json: &JsonText, budget: usize) -> Option<JsonText> {
        // The model picks only among the fields that the operator allows.
        let allowed = self.allowed_fields(json)?;
        let picked = self.picked_fields(allowed);
        if picked.bytes().len() <= budget {
            return Some(picked);
        }
        // Indentation is the first thing to go.
        let shortened = cut(&without_indentation(picked), budget);
        self.remarks.extend(shortened.remarks);
        Some(shortened.json)
    }

    fn allowed_fields(&self, json: &JsonText) -> Option<JsonText> {
        if !self.trimming.hides_fields() {
            return Some(json.clone());
        }
        let Trimming { keep, remove, .. } = self.trimming;
        if let Some(keep) = keep
            && self.kind != ResultKind::Success
        {
            let with_error_fields = [keep.as_slice(), &ERROR_FIELDS].concat();
            return project(json, Some(&with_error_fields), remove);
        }
        project(json, keep.as_deref(), remove)
    }

    fn picked_fields(&mut self, json: JsonText) -> JsonText {
        let Some(picked) = self.picked else { return json };
        // The model picked among the fields of a result, and an error has other fields.
        if self.kind != ResultKind::Success {
            return json;
        }
        let Some(narrowed) = project(&json, Some(picked.paths()), &[]) else { return json };
        // A wrong guess at the paths would leave nothing, and a write cannot be repeated to try again.
        if has_fields(&json) && !has_fields(&narrowed) {
            self.has_unmatched_pick = true;
            return json;
        }
        narrowed
    }
}

fn has_fields(json: &JsonText) -> bool {
    json.bytes().contains(&b':')
}

fn without_indentation(json: JsonText) -> JsonText {
    let is_indented = memmem::find(json.bytes(), b"\n").is_some() || memmem::find(json.bytes(), b"\": ").is_some();
    if !is_indented {
        return json;
    }
    // A projection that keeps everything writes compact JSON.
    project(&json, None, &[]).unwrap_or(json)
}

/// The bytes that `content` counts for. Media is sent as base64, and the gateway's notes are not counted.
fn content_size(content: &Content) -> usize {
    match content {
        Content::Text(text) => text.len(),
        Content::Json(json) | Content::Block(json) => json.bytes().len(),
        Content::Image(media) | Content::Audio(media) | Content::Resource(media) | Content::File { media, .. } => {
            media.data.len().div_ceil(3) * 4
        }
        Content::UpstreamError { heading, body } => heading.len() + 1 + body.len(),
        Content::Note(_) | Content::UpstreamHeaders(_) => 0,
    }
}

/// The text of another MCP server's text block.
fn text_of(content: &Content) -> Option<String> {
    let Content::Block(block) = content else { return None };
    serde_json::from_slice(block.members()?.get("text")?.bytes()).ok()
}
