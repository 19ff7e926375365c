//! Keeping and removing fields of JSON text in one pass. What stays is copied as it was written.

use bytes::Bytes;
use toolgate_core::json::{JsonError, JsonText, Kind, Reader};
use toolgate_core::{budget, json};

use super::field_path::FieldPath;

/// JSON in a string is read once more for each string around it, so strings that nest deeper are left out.
const MAX_STRING_DEPTH: usize = 3;
pub(super) const STEPS_PER_MEMBER: usize = 5;
pub(super) const KEY_BYTES_PER_STEP: usize = 16;

/// What is left of a path below the current value.
pub(super) type PathTail<'a> = &'a [String];

/// Returns the fields of `json` that `keep` names, without those that `remove` names, or `None` if nothing is left.
///
/// The paths of `keep` start at the top. Those of `remove` apply at any depth, in any letter case and to JSON inside
/// strings, so that an argument which wraps the reply in something, or has it spelt differently, brings no field back.
pub(super) fn project(json: &JsonText, keep: Option<&[FieldPath]>, remove: &[FieldPath]) -> Option<JsonText> {
    let keep: Option<Vec<PathTail<'_>>> = keep.map(|paths| paths.iter().map(FieldPath::keys).collect());
    let mut projector = Projector::new(remove, 0);
    if projector.write_document(json, keep.as_deref(), &[]) { Some(JsonText::written(projector.out)) } else { None }
}

/// The object or array that `text` holds, if that is all that it holds.
pub(super) fn json_in(text: &str) -> Option<JsonText> {
    let text = text.trim_start_matches('\u{feff}').trim_start();
    if !text.starts_with(['{', '[']) {
        return None;
    }
    JsonText::check(&Bytes::copy_from_slice(text.as_bytes()))
}

/// In its methods, `keep` is `None` where all of a value is kept, and `removing` holds the removals that have matched
/// the keys around the value so far. A method that returns a boolean tells whether it wrote anything.
struct Projector<'a> {
    out: Vec<u8>,
    remove: &'a [FieldPath],
    /// How many strings are around the JSON that is being read.
    string_depth: usize,
    has_removed: bool,
}

impl<'a> Projector<'a> {
    fn new(remove: &'a [FieldPath], string_depth: usize) -> Self {
        Self { out: Vec::new(), remove, string_depth, has_removed: false }
    }

    fn write_document(&mut self, json: &JsonText, keep: Option<&[PathTail<'_>]>, removing: &[PathTail<'a>]) -> bool {
        let Ok(mut reader) = Reader::of_checked(json) else { return false };
        self.write_value(&mut reader, keep, removing).unwrap_or(false)
    }

    fn write_value(
        &mut self,
        reader: &mut Reader<'_>,
        keep: Option<&[PathTail<'_>]>,
        removing: &[PathTail<'a>],
    ) -> Result<bool, JsonError> {
        match reader.kind()? {
            Kind::Object => {
                self.out.push(b'{');
                reader.members(|reader, key| self.write_member(reader, key, keep, removing))?;
                self.close(b'}');
            }
            Kind::Array => {
                self.out.push(b'[');
                reader.items(|reader| self.write_item(reader, keep, removing))?;
                self.close(b']');
            }
            Kind::String if keep.is_none() && !self.remove.is_empty() => {
                return Ok(self.write_string(reader.raw()?, removing));
            }
            kind if kind == Kind::Null || keep.is_none() => self.out.extend_from_slice(reader.raw()?.as_bytes()),
            _ => {
                // Only fields inside this value were to be kept, and it has none.
                reader.skip()?;
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn write_item(
        &mut self,
        reader: &mut Reader<'_>,
        keep: Option<&[PathTail<'_>]>,
        removing: &[PathTail<'a>],
    ) -> Result<(), JsonError> {
        if self.write_value(reader, keep, removing)? {
            self.out.push(b',');
        }
        Ok(())
    }

    fn write_member(
        &mut self,
        reader: &mut Reader<'_>,
        key: &str,
        keep: Option<&[PathTail<'_>]>,
        removing: &[PathTail<'a>],
    ) -> Result<(), JsonError> {
        let paths = keep.map_or(0, <[_]>::len) + removing.len() + self.remove.len();
        if budget::spend((STEPS_PER_MEMBER + paths) * (1 + key.len() / KEY_BYTES_PER_STEP)).is_err() {
            return reader.skip();
        }
        let removing = self.removals_below(key, removing);
        let keep: Option<Vec<PathTail<'_>>> =
            keep.map(|paths| paths.iter().filter_map(|path| tail_below(path, key, str::eq)).collect());
        if any_ends_here(&removing) || keep.as_ref().is_some_and(Vec::is_empty) {
            self.has_removed = true;
            return reader.skip();
        }
        // A path that ends at this member keeps all of it.
        let keep = keep.as_deref().filter(|paths| !any_ends_here(paths));
        let start = self.out.len();
        json::push_string(&mut self.out, key);
        self.out.push(b':');
        if self.write_value(reader, keep, &removing)? {
            self.out.push(b',');
        } else {
            self.out.truncate(start);
        }
        Ok(())
    }

    /// Looks inside the string, because many MCP servers give their JSON as `{"result": "<the JSON as a string>"}`.
    fn write_string(&mut self, raw: &str, removing: &[PathTail<'a>]) -> bool {
        if let Some(json) = json_in_literal(raw) {
            let mut inner = Self::new(self.remove, self.string_depth + 1);
            if self.string_depth == MAX_STRING_DEPTH || !inner.write_document(&json, None, removing) {
                self.has_removed = true;
                return false;
            }
            if inner.has_removed {
                self.has_removed = true;
                json::push_string(&mut self.out, &String::from_utf8_lossy(&inner.out));
                return true;
            }
        }
        self.out.extend_from_slice(raw.as_bytes());
        true
    }

    /// The removals that go on below `key`, and those that begin at it.
    fn removals_below(&self, key: &str, removing: &[PathTail<'a>]) -> Vec<PathTail<'a>> {
        if self.remove.is_empty() {
            return Vec::new();
        }
        let is_same = str::eq_ignore_ascii_case;
        let mut tails: Vec<PathTail<'a>> = removing.iter().filter_map(|path| tail_below(path, key, is_same)).collect();
        // A removal may begin at any part of a flattened key: `email` is in `user.email`.
        let mut key_suffix = key;
        loop {
            tails.extend(self.remove.iter().filter_map(|path| tail_below(path.keys(), key_suffix, is_same)));
            let Some((_, shorter)) = key_suffix.split_once('.') else { break };
            key_suffix = shorter;
        }
        // One tail can be reached in several ways, and its copies would multiply at each level.
        tails.sort_unstable_by_key(|tail| (tail.as_ptr(), tail.len()));
        tails.dedup_by(|left, right| std::ptr::eq(*left, *right));
        tails
    }

    fn close(&mut self, bracket: u8) {
        self.out.pop_if(|last| *last == b',');
        self.out.push(bracket);
    }
}

fn any_ends_here(tails: &[PathTail<'_>]) -> bool {
    tails.iter().any(|tail| tail.is_empty())
}

/// The JSON inside a string literal. A literal without escapes has no quoted keys inside, and so no fields to remove.
fn json_in_literal(raw: &str) -> Option<JsonText> {
    if !raw.contains('\\') {
        return None;
    }
    json_in(&serde_json::from_str::<String>(raw).ok()?)
}

/// What is left of `path` below `key`, or `None` if the path leads elsewhere.
pub(super) fn tail_below<'a>(path: PathTail<'a>, key: &str, is_same: fn(&str, &str) -> bool) -> Option<PathTail<'a>> {
    let (first, rest) = path.split_first()?;
    if first == "*" {
        return Some(rest);
    }
    if !key.bytes().any(|byte| byte == b'.') {
        return if is_same(first, key) { Some(rest) } else { None };
    }
    // A key with dots, such as `@odata.count`, takes as many steps as it has parts.
    let mut tail = path;
    for part in key.split('.') {
        let Some((step, rest)) = tail.split_first() else { break };
        if step != "*" && !is_same(step, part) {
            return None;
        }
        tail = rest;
    }
    Some(tail)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(texts: &[&str]) -> Vec<FieldPath> {
        texts.iter().map(|text| FieldPath::parse(text).unwrap()).collect()
    }

    fn projected(keep: Option<&[&str]>, remove: &[&str]) -> String {
        let text = r#"{"items": [{"id": 12345678901234567890123, "user": {"name": "a", "Email": "e"}, "note": "n"}, 7], "total": 1.50}"#;
        let json = JsonText::check(&text.into()).unwrap();
        project(&json, keep.map(paths).as_deref(), &paths(remove)).unwrap().as_str().to_owned()
    }

    #[test]
    fn fields_are_kept_from_the_top_and_removed_at_any_depth() {
        assert_eq!(
            projected(Some(&["items[].id", "total"]), &[]),
            r#"{"items":[{"id":12345678901234567890123}],"total":1.50}"#
        );
        assert_eq!(projected(Some(&["*.user"]), &["user.email"]), r#"{"items":[{"user":{"name":"a"}}]}"#);
        assert_eq!(projected(None, &["id", "user", "items.note"]), r#"{"items":[{},7],"total":1.50}"#);
    }
}
