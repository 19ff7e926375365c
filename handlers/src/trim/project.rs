//! Keeping and removing fields of JSON text in one pass. What stays is copied as it was written.

use crate::json::{self, JsonError, JsonText, Kind, Reader};

/// As deep as JSON that has been checked can be.
const MAX_DEPTH: usize = 256;

/// Keys with dots between them. `*` is any key, and an array stands for each of its items.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FieldPath(Vec<String>);

impl FieldPath {
    pub fn parse(text: &str) -> Result<Self, String> {
        // People write `items[].id` and `items[*].id` for the same.
        let keys: Vec<String> =
            text.replace("[]", "").replace("[*]", "").trim_start_matches('.').split('.').map(str::to_owned).collect();
        match keys.iter().any(String::is_empty) {
            true => Err(format!("`{}` is not a path of fields such as `user.name`", json::excerpt(text, 100))),
            false => Ok(Self(keys)),
        }
    }
}

/// `keep` starts at the top. `remove` applies at any depth and in any case, so that an argument which wraps the reply
/// in something, or has it spelt differently, does not bring a field back.
pub(crate) fn project(json: &JsonText, keep: Option<&[FieldPath]>, remove: &[FieldPath]) -> Option<JsonText> {
    let mut reader = Reader::new(json.bytes(), MAX_DEPTH).ok()?;
    let mut projector = Projector { out: Vec::with_capacity(json.bytes().len().min(4096)), remove };
    let keep: Option<Vec<Rest<'_>>> = keep.map(|paths| paths.iter().map(|path| &path.0[..]).collect());
    projector.value(&mut reader, keep.as_deref(), &[]).ok()?.then(|| JsonText::written(projector.out))
}

/// What is left of a path below the current value.
type Rest<'a> = &'a [String];

struct Projector<'a> {
    out: Vec<u8>,
    remove: &'a [FieldPath],
}

fn below<'a>(paths: impl Iterator<Item = Rest<'a>>, is_key: impl Fn(&str) -> bool) -> Vec<Rest<'a>> {
    paths
        .filter_map(|path| path.split_first().filter(|(first, _)| *first == "*" || is_key(first)))
        .map(|(_, rest)| rest)
        .collect()
}

impl<'a> Projector<'a> {
    /// Returns whether anything was written. `keep` is `None` where all of the value is kept.
    fn value(
        &mut self,
        reader: &mut Reader<'_>,
        keep: Option<&[Rest<'_>]>,
        removing: &[Rest<'a>],
    ) -> Result<bool, JsonError> {
        match reader.kind()? {
            Kind::Object if keep.is_some() || !self.remove.is_empty() => {
                self.out.push(b'{');
                reader.members(|reader, key| self.member(reader, key, keep, removing))?;
                self.close(b'}');
            }
            Kind::Array if keep.is_some() || !self.remove.is_empty() => {
                self.out.push(b'[');
                reader.items(|reader| {
                    self.value(reader, keep, removing).map(|wrote| self.out.extend(wrote.then_some(b',')))
                })?;
                self.close(b']');
            }
            kind if kind == Kind::Null || keep.is_none() => self.out.extend_from_slice(reader.raw()?.as_bytes()),
            // Only fields inside it were to be kept, and it has none.
            _ => return reader.skip().map(|()| false),
        }
        Ok(true)
    }

    fn member(
        &mut self,
        reader: &mut Reader<'_>,
        key: &str,
        keep: Option<&[Rest<'_>]>,
        removing: &[Rest<'a>],
    ) -> Result<(), JsonError> {
        let starting = self.remove.iter().map(|path| &path.0[..]);
        let removing = below(removing.iter().copied().chain(starting), |own| own.eq_ignore_ascii_case(key));
        let keep = keep.map(|paths| below(paths.iter().copied(), |own| own == key));
        if removing.iter().any(|rest| rest.is_empty()) || keep.as_ref().is_some_and(Vec::is_empty) {
            return reader.skip();
        }
        let before = self.out.len();
        json::push_string(&mut self.out, key);
        self.out.push(b':');
        match self.value(
            reader,
            keep.as_deref().filter(|paths| paths.iter().all(|rest| !rest.is_empty())),
            &removing,
        )? {
            true => self.out.push(b','),
            false => self.out.truncate(before),
        }
        Ok(())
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
}
