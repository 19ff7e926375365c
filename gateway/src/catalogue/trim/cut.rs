//! Making JSON fit a size, such that it stays JSON of the same shape.

use indexmap::IndexMap;
use serde_json::Value;
use toolgate_core::budget::spend;
use toolgate_core::json;
use toolgate_core::json::{JsonText, Reader};

/// The text is read once more for each level that is looked into, so the levels are limited.
const MAX_DEPTH: usize = 16;
/// Each member that is considered takes memory, so those after this many are left out.
const MAX_MEMBERS: usize = 100_000;
const BYTES_READ_PER_STEP: usize = 2;
const MAX_REMARKS: usize = 5;
const MAX_QUOTED_PATH_BYTES: usize = 80;
const BRACKETS_BYTES: usize = "[]".len();
/// A smaller budget has no room for the start of a string besides its quotes and the ellipsis.
const MIN_STRING_BYTES: usize = 8;
/// With very many members, some whole ones are of more use than the beginnings of all.
const MIN_MEMBER_BUDGET: usize = 256;
/// One byte of a string takes at most this many in JSON.
const MAX_ESCAPE_BYTES: usize = r"\u0000".len();

pub(super) struct Shortened {
    pub json: JsonText,
    /// Each remark tells of one thing that was left out.
    pub remarks: Vec<String>,
    pub lacks_items: bool,
}

/// Returns what fits of `json` in `budget` bytes.
pub(super) fn cut(json: &JsonText, budget: usize) -> Shortened {
    let mut cutter = Cutter { out: Vec::with_capacity(budget), remarks: Vec::new(), lacks_items: false };
    if !cutter.write_value(json, budget, "", 0) {
        cutter.out.extend_from_slice(b"null");
        cutter.remark("", "is left out");
    }
    cutter.remarks.truncate(MAX_REMARKS);
    Shortened { json: JsonText::written(cutter.out), remarks: cutter.remarks, lacks_items: cutter.lacks_items }
}

struct Cutter {
    out: Vec<u8>,
    lacks_items: bool,
    remarks: Vec<String>,
}

impl Cutter {
    /// Returns whether anything was written.
    fn write_value(&mut self, json: &JsonText, budget: usize, path: &str, depth: usize) -> bool {
        let text = json.bytes();
        if text.len() <= budget {
            self.out.extend_from_slice(text);
            return true;
        }
        let can_descend =
            spend(text.len() / BYTES_READ_PER_STEP).is_ok() && budget >= BRACKETS_BYTES && depth < MAX_DEPTH;
        match text.first() {
            Some(b'[') if can_descend => self.write_array(json, budget, path, depth),
            Some(b'{') if can_descend => self.write_object(json, budget, path, depth),
            Some(b'"') if budget >= MIN_STRING_BYTES => self.write_string(json, budget, path),
            _ => return false,
        }
        true
    }

    /// Writes whole items, since a model would take half an item for a whole one. Only a first item that is too large
    /// is cut.
    fn write_array(&mut self, json: &JsonText, budget: usize, path: &str, depth: usize) {
        let end_of_items = self.out.len() + budget - "]".len();
        self.out.push(b'[');
        let (mut kept, mut count) = (0, 0);
        let mut is_first_cut = false;
        let _ = Reader::of_checked(json).and_then(|mut reader| {
            reader.items(|reader| {
                let ((), span) = reader.spanned(Reader::skip)?;
                if kept == count && self.out.len() + span.len() <= end_of_items {
                    self.out.extend_from_slice(&json.bytes()[span]);
                    self.out.push(b',');
                    kept += 1;
                } else if count == 0
                    && let Some(first) = JsonText::check(&json.bytes().slice(span))
                    && self.write_value(&first, budget - BRACKETS_BYTES, &format!("{path}[0]"), depth + 1)
                {
                    is_first_cut = true;
                }
                count += 1;
                Ok(())
            })
        });
        self.close(b']');
        kept += usize::from(is_first_cut);
        if kept < count {
            self.lacks_items = true;
            self.remark(path, &format!("has only the first {kept} of {count} items"));
        }
    }

    fn write_object(&mut self, json: &JsonText, budget: usize, path: &str, depth: usize) {
        let (members, unread) = first_members(json);
        let labels: Vec<String> = members.keys().map(|key| format!("{}:", Value::from(key.as_str()))).collect();
        let sizes: Vec<usize> =
            labels.iter().zip(members.values()).map(|(label, value)| label.len() + value.bytes().len() + 1).collect();
        let shares = share_budget(&sizes, budget - BRACKETS_BYTES);
        self.out.push(b'{');
        let mut dropped = unread;
        for (position, (key, value)) in members.iter().enumerate() {
            let label = &labels[position];
            let value_budget = shares[position].saturating_sub(label.len() + ",".len());
            let start = self.out.len();
            self.out.extend_from_slice(label.as_bytes());
            if self.write_value(value, value_budget, &member_path(path, key), depth + 1) {
                self.out.push(b',');
            } else {
                self.out.truncate(start);
                dropped += 1;
            }
        }
        self.close(b'}');
        if dropped > 0 {
            self.remark(path, &format!("lacks {dropped} of its {} fields", members.len() + unread));
        }
    }

    fn write_string(&mut self, json: &JsonText, budget: usize, path: &str) {
        let text: String = serde_json::from_slice(json.bytes()).unwrap_or_default();
        let start = self.out.len();
        let mut length = budget - "\"…\"".len();
        // Escapes make the JSON longer than the text, so less of the text is tried until it fits.
        loop {
            json::push_string(&mut self.out, &format!("{}…", &text[..text.floor_char_boundary(length)]));
            let excess = (self.out.len() - start).saturating_sub(budget);
            if excess == 0 {
                break;
            }
            self.out.truncate(start);
            length = length.min(text.len()).saturating_sub(excess.div_ceil(MAX_ESCAPE_BYTES));
        }
        self.remark(path, &format!("has only the start of its {} bytes", text.len()));
    }

    fn close(&mut self, bracket: u8) {
        self.out.pop_if(|last| *last == b',');
        self.out.push(bracket);
    }

    fn remark(&mut self, path: &str, predicate: &str) {
        let remark = if path.is_empty() {
            format!("the result {predicate}")
        } else {
            format!("`{}` {predicate}", json::excerpt(path, MAX_QUOTED_PATH_BYTES))
        };
        self.remarks.push(remark);
    }
}

/// The first members of `object`, and how many more it has. Of repeated keys, the last counts.
fn first_members(object: &JsonText) -> (IndexMap<String, JsonText>, usize) {
    let mut members = IndexMap::new();
    let mut unread = 0;
    let _ = Reader::of_checked(object).and_then(|mut reader| {
        reader.members(|reader, key| {
            let ((), span) = reader.spanned(Reader::skip)?;
            if members.len() < MAX_MEMBERS
                && let Some(value) = JsonText::check(&object.bytes().slice(span))
            {
                members.insert(key.to_owned(), value);
            } else {
                unread += 1;
            }
            Ok(())
        })
    });
    (members, unread)
}

/// Divides `budget` among members of these `sizes`. Small members, such as totals and cursors, stay whole, and the
/// large ones share what is left.
fn share_budget(sizes: &[usize], budget: usize) -> Vec<usize> {
    let mut smallest_first: Vec<usize> = (0..sizes.len()).collect();
    smallest_first.sort_by_key(|member| sizes[*member]);
    let mut shares = vec![0; sizes.len()];
    let mut left = budget;
    for (done, member) in smallest_first.into_iter().enumerate() {
        let equal_share = left / (sizes.len() - done);
        let offered = equal_share.max(left.min(MIN_MEMBER_BUDGET));
        shares[member] = sizes[member].min(offered);
        left -= shares[member];
    }
    shares
}

fn member_path(parent: &str, key: &str) -> String {
    let key = json::excerpt(key, MAX_QUOTED_PATH_BYTES);
    if parent.is_empty() { key.into_owned() } else { format!("{parent}.{key}") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn whatever_the_budget_the_result_is_json_within_it() {
        let whole = json!({"items": (0..30).map(|id| json!({"id": id, "text": "é\"\n".repeat(9)})).collect::<Value>(), "log": "x\u{1}".repeat(400), "next": "abc"});
        for budget in 4..whole.to_string().len() {
            let Shortened { json, remarks, .. } = cut(&(&whole).into(), budget);
            let value: Value = serde_json::from_str(json.as_str()).unwrap();
            assert!(json.bytes().len() <= budget && !remarks.is_empty(), "{budget}: {value}");
            if budget >= 600 {
                assert_eq!((&value["next"], &value["items"][0]), (&whole["next"], &whole["items"][0]));
            }
        }
    }
}
