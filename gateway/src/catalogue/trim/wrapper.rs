//! Results whose structured content is `{"result": value}`, and whose text blocks hold the value or one item each.
//!
//! MCP's Python SDK returns every list and string in that way. So that one path fits both, the blocks are put into the
//! same wrapper while they are trimmed, and each path is made to start at the wrapper.

use foldhash::HashSet;
use toolgate_core::crypto::digest;
use toolgate_core::json::{JsonText, Reader};
use toolgate_core::{budget, json};

use super::field_path::FieldPath;
use super::matches::{Match, find_matches};
use super::project::json_in;

pub(super) const WRAPPER_KEY: &str = "result";
const STEPS_PER_ITEM: usize = 16;

type Fingerprint = [u8; 32];

pub(super) struct Wrapper {
    pub value: JsonText,
    /// Whether the wrapper holds `value` as a string.
    is_quoted: bool,
}

impl Wrapper {
    /// Returns `None` if one of `blocks` repeats all of `structured`, since `result` is then a field like any other.
    pub fn of(structured: &JsonText, blocks: impl Iterator<Item = JsonText>) -> Option<Self> {
        let value = unwrap(structured)?;
        let mut lookalikes = blocks.filter(|block| unwrap(block).is_some()).peekable();
        if lookalikes.peek().is_some() {
            let whole = fingerprint(structured);
            if lookalikes.any(|block| fingerprint(&block) == whole) {
                return None;
            }
        }
        let quoted = serde_json::from_slice::<String>(value.bytes()).ok().and_then(|text| json_in(&text));
        Some(Self { is_quoted: quoted.is_some(), value: quoted.unwrap_or(value) })
    }

    /// The structured content that has `value` in place of the original one.
    pub fn with_value(&self, value: &JsonText) -> JsonText {
        if !self.is_quoted {
            return wrap(value);
        }
        let mut quoted = Vec::new();
        json::push_string(&mut quoted, value.as_str());
        wrap(&JsonText::written(quoted))
    }

    /// The fingerprints of the value and of its items.
    pub fn fingerprints(&self) -> HashSet<Fingerprint> {
        let mut all = HashSet::from_iter(fingerprint(&self.value));
        let _ = Reader::of_checked(&self.value).and_then(|mut reader| {
            reader.items(|reader| {
                let ((), span) = reader.spanned(Reader::skip)?;
                if budget::spend(STEPS_PER_ITEM).is_ok() {
                    all.extend(JsonText::check(&self.value.bytes().slice(span)).as_ref().and_then(fingerprint));
                }
                Ok(())
            })
        });
        all
    }
}

/// Makes `paths` start at the wrapper. One that could do so already is left as it is, unless `value` has such a field.
pub(super) fn from_wrapper(paths: &[FieldPath], value: &JsonText) -> Vec<FieldPath> {
    let may_name_wrapper = |path: &FieldPath| path.keys().first().is_some_and(|key| key == WRAPPER_KEY || key == "*");
    let mut matches = vec![Match::Unknown; paths.len()];
    if paths.iter().any(may_name_wrapper) {
        find_matches(value, paths, &mut matches);
    }
    let rooted = |(path, found): (&FieldPath, Match)| {
        if may_name_wrapper(path) && found != Match::Found { path.clone() } else { path.below(WRAPPER_KEY) }
    };
    paths.iter().zip(matches).map(rooted).collect()
}

pub(super) fn inside_wrapper(paths: &[FieldPath]) -> Vec<FieldPath> {
    paths.iter().map(|path| path.below(WRAPPER_KEY)).collect()
}

pub(super) fn wrap(value: &JsonText) -> JsonText {
    JsonText::written(format!(r#"{{"{WRAPPER_KEY}":{}}}"#, value.as_str()).into_bytes())
}

/// The value of `result`, if `json` has no other member.
pub(super) fn unwrap(json: &JsonText) -> Option<JsonText> {
    let first_member = json.as_str().trim_start().strip_prefix('{')?.trim_start();
    let value = first_member.strip_prefix(&format!("\"{WRAPPER_KEY}\""))?.trim_start().strip_prefix(':')?;
    // With further members, what is left is no JSON.
    JsonText::check(&json.bytes().slice_ref(value.trim_end().strip_suffix('}')?.trim().as_bytes()))
}

/// It does not depend on indentation or escapes.
pub(super) fn fingerprint(json: &JsonText) -> Option<Fingerprint> {
    let mut compact = Vec::new();
    let mut reader = serde_json::Deserializer::from_str(json.as_str());
    serde_transcode::transcode(&mut reader, &mut serde_json::Serializer::new(&mut compact)).ok()?;
    Some(digest(&[compact.as_slice()]))
}
