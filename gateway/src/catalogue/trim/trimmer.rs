//! Trimming each kind of content that a result can hold.

use std::sync::LazyLock;

use foldhash::HashSet;
use indexmap::IndexSet;
use memchr::memmem;
use serde_json::Value;
use toolgate_core::json::JsonText;
use toolgate_core::paging::is_paging_header;
use toolgate_core::settings::Size;
use toolgate_core::{Content, ToolResult};

use super::cut::cut;
use super::field_path::FieldPath;
use super::headers::{Body, hide_in_headers};
use super::matches::{Match, find_matches, has_values};
use super::pick::{PICK_ARGUMENT, Picked};
use super::project::{json_in, project};
use super::trimming::Trimming;
use super::wrapper::{Wrapper, fingerprint, from_wrapper, inside_wrapper, unwrap, wrap};

const WITHHELD_NOTE: &str =
    "(Content that is not JSON is withheld, because only some fields of this tool's results may be shown.)";
/// A block that is cut to less than this would say nothing.
const MIN_BLOCK_BYTES: usize = 32;
const MAX_REMARKS: usize = 6;
const MAX_NAMED_PATHS: usize = 10;
const BYTES_CHECKED_PER_STEP: usize = 8;
const PATHS_PER_STEP: usize = 8;
const HEADER_BYTES_PER_STEP: usize = 64;

/// Where errors usually say what went wrong. An error keeps these fields, whatever else is kept.
static ERROR_FIELDS: LazyLock<Vec<FieldPath>> = LazyLock::new(|| {
    ["message", "error.message", "errors.message", "error_description"].into_iter().flat_map(FieldPath::parse).collect()
});

/// How a result was cut to size.
pub struct Cut {
    /// Sentences on what the result lacks.
    pub description: String,
    /// Whether picking fields could make it smaller.
    pub has_fields: bool,
}

/// Trims `result`, and adds notes on content that is withheld and on picks that matched nothing.
pub fn trim_result(trimming: &Trimming, picked: Option<&Picked>, result: &mut ToolResult) -> Option<Cut> {
    let mut trimmer = Trimmer::new(trimming, ResultKind::of(result));
    // The model picked among the fields of a result, and an error has other fields.
    let picked = picked.filter(|_| !result.is_error);
    if trimming.hides_fields() || picked.is_some() {
        trimmer.find_wrapper(result);
    }
    let note_on_picks = picked.and_then(|picked| trimmer.pick(picked.paths(), result));
    trimmer.trim_content(result);
    let others_size: usize = result.others.iter().map(|(key, value)| key.len() + value.bytes().len()).sum();
    if trimming.hides_fields() || others_size > trimming.max_bytes() {
        result.others.clear();
    }
    if trimmer.has_withheld_content {
        result.content.push(Content::Note(WITHHELD_NOTE.to_owned()));
    }
    result.content.extend(trimmer.note_on_nothing_left().into_iter().chain(note_on_picks).map(Content::Note));
    trimmer.describe_cuts(result)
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
    let mut trimmer = Trimmer::new(trimming, ResultKind::UpstreamError);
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
    kind: ResultKind,
    wrapped: Option<Wrapped>,
    /// In a wrapped result, these start at the wrapper.
    picked: Option<Vec<FieldPath>>,
    /// Each remark tells of one thing that was cut.
    remarks: IndexSet<String>,
    /// Whether a block was dropped because it could hold a hidden field.
    has_withheld_content: bool,
    left_of_structured: Left,
    /// What is left of the parts since the structured content.
    left: Left,
    has_fields: bool,
    /// Whether what was cut may be items of a page.
    lacks_items: bool,
}

/// What the operator's fields leave. Of several parts, the greatest counts.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Left {
    #[default]
    NothingToHide,
    Nothing,
    Something,
}

/// How the operator's `keep` applies to a wrapped result. The paths start at the wrapper.
struct Wrapped {
    wrapper: Wrapper,
    keep: Option<Vec<FieldPath>>,
    /// A path that names the wrapper allows nothing of a block that does not repeat what is in the wrapper.
    keep_elsewhere: Option<Vec<FieldPath>>,
    /// The fingerprints of the blocks that repeat it, if that makes a difference.
    repeats: Option<HashSet<[u8; 32]>>,
}

impl Wrapped {
    fn keep_in(&self, json: &JsonText) -> Option<&[FieldPath]> {
        let is_elsewhere = *json != self.wrapper.value
            && self.repeats.as_ref().is_some_and(|repeats| fingerprint(json).is_none_or(|own| !repeats.contains(&own)));
        if is_elsewhere { self.keep_elsewhere.as_deref() } else { self.keep.as_deref() }
    }
}

impl<'a> Trimmer<'a> {
    fn new(trimming: &'a Trimming, kind: ResultKind) -> Self {
        Self {
            trimming,
            kind,
            wrapped: None,
            picked: None,
            remarks: IndexSet::new(),
            has_withheld_content: false,
            left_of_structured: Left::default(),
            left: Left::default(),
            has_fields: false,
            lacks_items: false,
        }
    }

    fn find_wrapper(&mut self, result: &ToolResult) {
        let Some(structured) = &result.structured else { return };
        let Some(wrapper) = Wrapper::of(structured, result.content.iter().filter_map(json_of)) else { return };
        let keep = self.trimming.keep.as_deref().map(|paths| from_wrapper(paths, &wrapper.value));
        let keep_elsewhere = self.trimming.keep.as_deref().map(inside_wrapper);
        let repeats = if keep == keep_elsewhere { None } else { Some(wrapper.fingerprints()) };
        self.wrapped = Some(Wrapped { wrapper, keep, keep_elsewhere, repeats });
    }

    /// Decides for all parts at once whether `written` narrows them, and returns a note on paths that match nothing.
    /// It looks only at what the operator allows, so a hidden field is like an absent one.
    fn pick(&mut self, written: &[FieldPath], result: &ToolResult) -> Option<String> {
        let value = self.wrapped.as_ref().map(|wrapped| &wrapped.wrapper.value).or(result.structured.as_ref());
        let allowed = value.and_then(|value| self.allowed_fields(value));
        let paths = match (&self.wrapped, &allowed) {
            (Some(_), Some(allowed)) => from_wrapper(written, allowed),
            (Some(_), None) => inside_wrapper(written),
            (None, _) => written.to_vec(),
        };
        let blocks = result.content.iter().filter_map(json_of).filter(|json| Some(json) != value);
        let mut matches = vec![Match::Unknown; paths.len()];
        for part in allowed.into_iter().chain(blocks.filter_map(|json| self.allowed_fields(&json))) {
            find_matches(&if self.wrapped.is_some() { wrap(&part) } else { part }, &paths, &mut matches);
            if matches.iter().all(|found| *found == Match::Found) {
                break;
            }
        }
        let missing: Vec<&FieldPath> =
            written.iter().zip(matches).filter(|(_, found)| *found == Match::Missing).map(|(path, _)| path).collect();
        // A wrong guess at the paths would leave nothing, and a write cannot be repeated to try again.
        if missing.len() == written.len() {
            return Some(format!("No path in `{PICK_ARGUMENT}` is in this result, so it is not narrowed."));
        }
        self.picked = Some(paths);
        if missing.is_empty() {
            return None;
        }
        let named: Vec<String> = missing.iter().take(MAX_NAMED_PATHS).map(|path| path.quoted()).collect();
        let more = match missing.len() - named.len() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        Some(format!("These paths in `{PICK_ARGUMENT}` match nothing in this result: {}{more}.", named.join(", ")))
    }

    /// The structured content has a budget of its own, and the blocks share another.
    fn trim_content(&mut self, result: &mut ToolResult) {
        let mut budget = self.trimming.max_bytes();
        let untrimmed = result.structured.take();
        let has_body = result.content.iter().any(|block| content_size(block) > 0);
        if let Some(json) = &untrimmed {
            result.structured = self.structured(json, budget);
        }
        self.left_of_structured = std::mem::take(&mut self.left);
        for block in std::mem::take(&mut result.content) {
            if budget < MIN_BLOCK_BYTES && content_size(&block) > budget {
                self.remarks.insert("later blocks of content are left out".into());
                self.lacks_items = true;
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
        let last_keys = || self.trimming.remove.iter().filter_map(|path| path.keys().last());
        hide_in_headers(headers, &|name| last_keys().any(|key| key.eq_ignore_ascii_case(name)), body);
    }

    fn note_on_nothing_left(&self) -> Option<String> {
        let part = match (self.left_of_structured, self.left) {
            (Left::Nothing, Left::Something) => "this result's structured content",
            (Left::Something, Left::Nothing) => "this result's text",
            (Left::Nothing, _) | (_, Left::Nothing) => "this result",
            _ => return None,
        };
        Some(format!("Only some fields of this tool's results may be shown, and they leave nothing of {part}."))
    }

    fn describe_cuts(&self, result: &ToolResult) -> Option<Cut> {
        let size = self.trimming.max_size?;
        if self.remarks.is_empty() {
            return None;
        }
        let remarks: Vec<&str> = self.remarks.iter().take(MAX_REMARKS).map(String::as_str).collect();
        let mut description = format!("This result was cut to {size}: {}.", remarks.join("; "));
        let is_success = self.kind == ResultKind::Success;
        if is_success && (self.lacks_items || result.content.iter().any(has_paging_header)) {
            description.push_str(" Any link or cursor to the next page skips what was left out.");
        }
        Some(Cut { description, has_fields: is_success && self.has_fields })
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

    fn structured(&mut self, json: &JsonText, budget: usize) -> Option<JsonText> {
        let Some(value) = self.wrapped.as_ref().map(|wrapped| wrapped.wrapper.value.clone()) else {
            return self.json(json, budget);
        };
        // The text block that this repeats is withheld too.
        let is_prose = value.bytes().starts_with(b"\"");
        if is_prose && self.trimming.keep.is_none() && self.trimming.hides_fields() {
            self.has_withheld_content = true;
            return Some(JsonText::written(b"{}".to_vec()));
        }
        let whole = match self.shown_fields(&value) {
            Some(shown) => self.wrapped.as_ref()?.wrapper.with_value(&shown),
            None => JsonText::written(b"{}".to_vec()),
        };
        Some(self.fit(whole, budget))
    }

    fn json(&mut self, json: &JsonText, budget: usize) -> Option<JsonText> {
        let shown = self.shown_fields(json)?;
        Some(self.fit(shown, budget))
    }

    fn fit(&mut self, json: JsonText, budget: usize) -> JsonText {
        if json.bytes().len() <= budget {
            return json;
        }
        // Indentation is the first thing to go.
        let shortened = cut(&without_indentation(json), budget);
        self.remarks.extend(shortened.remarks);
        self.lacks_items |= shortened.lacks_items;
        shortened.json
    }

    /// The model picks only among the fields that the operator allows.
    fn shown_fields(&mut self, json: &JsonText) -> Option<JsonText> {
        let allowed = self.allowed_fields(json);
        if self.trimming.hides_fields() && self.left != Left::Something {
            if allowed.as_ref().is_some_and(has_values) {
                self.left = Left::Something;
            } else if has_values(json) {
                self.left = Left::Nothing;
            }
        }
        let allowed = allowed?;
        self.has_fields = self.has_fields || has_fields(&allowed);
        let Some(picked) = &self.picked else { return Some(allowed) };
        Some(self.project(&allowed, Some(picked), &[]).unwrap_or(allowed))
    }

    fn allowed_fields(&self, json: &JsonText) -> Option<JsonText> {
        if !self.trimming.hides_fields() {
            return Some(json.clone());
        }
        let Trimming { keep, remove, .. } = self.trimming;
        let keep = self.wrapped.as_ref().map_or(keep.as_deref(), |wrapped| wrapped.keep_in(json));
        if let Some(keep) = keep
            && self.kind != ResultKind::Success
        {
            let error_fields =
                if self.wrapped.is_some() { inside_wrapper(&ERROR_FIELDS) } else { ERROR_FIELDS.clone() };
            return self.project(json, Some(&[keep, &error_fields].concat()), remove);
        }
        self.project(json, keep, remove)
    }

    fn project(&self, json: &JsonText, keep: Option<&[FieldPath]>, remove: &[FieldPath]) -> Option<JsonText> {
        if self.wrapped.is_some() { unwrap(&project(&wrap(json), keep, remove)?) } else { project(json, keep, remove) }
    }
}

/// The first object of a result is enough to tell, since a list of numbers or strings has none.
fn has_fields(json: &JsonText) -> bool {
    json.bytes().iter().find(|byte| **byte != b'[' && !byte.is_ascii_whitespace()) == Some(&b'{')
}

fn has_paging_header(content: &Content) -> bool {
    let Content::UpstreamHeaders(headers) = content else { return false };
    headers.iter().any(|(name, _)| name == "link" || is_paging_header(name))
}

/// The JSON that a block holds.
fn json_of(content: &Content) -> Option<JsonText> {
    match content {
        Content::Json(json) => Some(json.clone()),
        Content::Text(text) => json_in(text),
        other => json_in(&text_of(other)?),
    }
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
