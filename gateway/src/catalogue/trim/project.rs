//! Keeping and removing fields of JSON text in one pass. What stays is copied as it was written.

use bytes::Bytes;
use toolgate_core::json;
use toolgate_core::json::{JsonError, JsonText, Kind, Reader};

/// JSON in a string is read once more for each string around it, so deeper strings are left out.
const MOST_STRINGS_AROUND: usize = 3;

/// Keys with dots between them. `*` is any key, and an array stands for each of its items.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FieldPath(Vec<String>);

impl FieldPath {
    /// Refuses the syntax of other tools, which would match nothing and so remove nothing.
    pub fn parse(text: &str) -> Result<Self, String> {
        // People write `$.items[*].id` and `.items[].id` for the same.
        let plain = text.replace("[]", "").replace("[*]", "");
        let keys = plain.strip_prefix("$.").unwrap_or(&plain).trim_start_matches('.').split('.');
        let keys: Vec<String> = keys.map(|key| key.trim().to_owned()).collect();
        let is_foreign = |key: &String| key.is_empty() || (key != "*" && key.contains(['*', '[', ',']));
        match text.starts_with('/') || keys.iter().any(is_foreign) {
            true => Err(format!(
                "`{}` is not a path of fields such as `items.user.name`, with whole keys or `*` and no positions",
                json::excerpt(text, 100)
            )),
            false => Ok(Self(keys)),
        }
    }
}

/// `keep` starts at the top. `remove` applies at any depth, in any case and to JSON inside strings, so that an argument
/// which wraps the reply in something, or has it spelt differently, does not bring a field back.
pub(crate) fn project(json: &JsonText, keep: Option<&[FieldPath]>, remove: &[FieldPath]) -> Option<JsonText> {
    let keep: Option<Vec<Rest<'_>>> = keep.map(|paths| paths.iter().map(|path| &path.0[..]).collect());
    let mut projector = Projector::new(remove, 0);
    projector.whole(json, keep.as_deref(), &[]).then(|| JsonText::written(projector.out))
}

/// The object or array that `text` holds, if that is all that it holds.
pub(super) fn json_in(text: &str) -> Option<JsonText> {
    let text = text.trim_start_matches('\u{feff}').trim_start();
    text.starts_with(['{', '[']).then(|| JsonText::check(&Bytes::copy_from_slice(text.as_bytes())))?
}

/// What is left of a path below the current value.
type Rest<'a> = &'a [String];

struct Projector<'a> {
    out: Vec<u8>,
    remove: &'a [FieldPath],
    strings_around: usize,
    has_removed: bool,
}

/// What is left of `path` below `key`. A key with dots, such as `@odata.count`, takes as many steps as it has parts.
fn below<'a>(path: Rest<'a>, key: &str, is_same: fn(&str, &str) -> bool) -> Option<Rest<'a>> {
    match path.split_first()? {
        (first, rest) if first == "*" => Some(rest),
        (first, rest) if !key.bytes().any(|byte| byte == b'.') => is_same(first, key).then_some(rest),
        _ => path
            .iter()
            .zip(key.split('.'))
            .try_fold(path, |rest, (step, part)| rest.get(1..).filter(|_| step == "*" || is_same(step, part))),
    }
}

impl<'a> Projector<'a> {
    fn new(remove: &'a [FieldPath], strings_around: usize) -> Self {
        Self { out: Vec::new(), remove, strings_around, has_removed: false }
    }

    fn whole(&mut self, json: &JsonText, keep: Option<&[Rest<'_>]>, removing: &[Rest<'a>]) -> bool {
        Reader::of_checked(json).and_then(|mut reader| self.value(&mut reader, keep, removing)) == Ok(true)
    }

    /// Returns whether anything was written. `keep` is `None` where all of the value is kept.
    fn value(
        &mut self,
        reader: &mut Reader<'_>,
        keep: Option<&[Rest<'_>]>,
        removing: &[Rest<'a>],
    ) -> Result<bool, JsonError> {
        match reader.kind()? {
            Kind::Object => {
                self.out.push(b'{');
                reader.members(|reader, key| self.member(reader, key, keep, removing))?;
                self.close(b'}');
            }
            Kind::Array => {
                self.out.push(b'[');
                reader.items(|reader| {
                    self.value(reader, keep, removing).map(|wrote| self.out.extend(wrote.then_some(b',')))
                })?;
                self.close(b']');
            }
            Kind::String if keep.is_none() && !self.remove.is_empty() => {
                return Ok(self.string(reader.raw()?, removing));
            }
            kind if kind == Kind::Null || keep.is_none() => self.out.extend_from_slice(reader.raw()?.as_bytes()),
            // Only fields inside it were to be kept, and it has none.
            _ => return reader.skip().map(|()| false),
        }
        Ok(true)
    }

    /// Many MCP servers give their JSON as `{"result": "<the JSON as a string>"}`.
    fn string(&mut self, raw: &str, removing: &[Rest<'a>]) -> bool {
        let text = raw.contains('\\').then(|| serde_json::from_str::<String>(raw).ok()).flatten();
        if let Some(json) = text.as_deref().and_then(json_in) {
            let mut inner = Self::new(self.remove, self.strings_around + 1);
            if self.strings_around == MOST_STRINGS_AROUND || !inner.whole(&json, None, removing) {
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

    fn member(
        &mut self,
        reader: &mut Reader<'_>,
        key: &str,
        keep: Option<&[Rest<'_>]>,
        removing: &[Rest<'a>],
    ) -> Result<(), JsonError> {
        let removing = self.removing_below(key, removing);
        let keep: Option<Vec<Rest<'_>>> =
            keep.map(|paths| paths.iter().filter_map(|path| below(path, key, |a, b| a == b)).collect());
        if removing.iter().any(|rest| rest.is_empty()) || keep.as_ref().is_some_and(Vec::is_empty) {
            self.has_removed = true;
            return reader.skip();
        }
        let before = self.out.len();
        json::push_string(&mut self.out, key);
        self.out.push(b':');
        let keep = keep.as_deref().filter(|paths| paths.iter().all(|rest| !rest.is_empty()));
        match self.value(reader, keep, &removing)? {
            true => self.out.push(b','),
            false => self.out.truncate(before),
        }
        Ok(())
    }

    /// A removal may begin at any part of a flattened key: `email` is in `user.email`.
    fn removing_below(&self, key: &str, removing: &[Rest<'a>]) -> Vec<Rest<'a>> {
        if self.remove.is_empty() {
            return Vec::new();
        }
        let is_same = str::eq_ignore_ascii_case;
        let mut rests: Vec<Rest<'a>> = removing.iter().filter_map(|path| below(path, key, is_same)).collect();
        for tail in std::iter::successors(Some(key), |tail| Some(tail.split_once('.')?.1)) {
            rests.extend(self.remove.iter().filter_map(|path| below(&path.0, tail, is_same)));
        }
        rests.sort_unstable_by_key(|rest| (rest.as_ptr(), rest.len()));
        rests.dedup_by(|a, b| std::ptr::eq(*a, *b));
        rests
    }

    fn close(&mut self, bracket: u8) {
        self.out.pop_if(|last| *last == b',');
        self.out.push(bracket);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn projected(keep: Option<&[&str]>, remove: &[&str]) -> String {
        let json = r#"{"items": [{"id": 12345678901234567890123, "user": {"name": "a", "Email": "e"}, "note": "n"}, 7], "total": 1.50}"#;
        let paths = |texts: &[&str]| texts.iter().map(|text| FieldPath::parse(text).unwrap()).collect::<Vec<_>>();
        project(&JsonText::check(&json.into()).unwrap(), keep.map(paths).as_deref(), &paths(remove))
            .unwrap()
            .as_str()
            .to_owned()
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

    #[test]
    fn syntax_that_would_match_nothing_is_refused() {
        for text in ["", "a..b", "**.email", "*_url", "items[0].id", "/user/email", "id,name"] {
            assert!(FieldPath::parse(text).is_err(), "{text}");
        }
        assert_eq!(FieldPath::parse("$.items[*].id"), FieldPath::parse("items.id"));
    }
}
