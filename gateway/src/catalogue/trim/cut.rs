//! Making JSON fit a size, such that it stays JSON of the same shape.

use toolgate_core::json;
use toolgate_core::json::JsonText;

/// Each level is read once more, so there is an end to the levels that are looked into.
const DEEPEST: usize = 16;
const MOST_REMARKS: usize = 5;
const SHOWN_PATH: usize = 80;

/// Returns what fits in `budget` bytes, and remarks on what was left out.
pub(super) fn cut(json: &JsonText, budget: usize) -> (JsonText, Vec<String>) {
    let mut cutter = Cutter { out: Vec::with_capacity(budget), remarks: Vec::new() };
    if !cutter.value(json, budget, "", 0) {
        cutter.out.extend_from_slice(b"null");
        cutter.remark("", "is left out".into());
    }
    cutter.remarks.truncate(MOST_REMARKS);
    (JsonText::written(cutter.out), cutter.remarks)
}

struct Cutter {
    out: Vec<u8>,
    remarks: Vec<String>,
}

impl Cutter {
    /// Returns whether anything was written.
    fn value(&mut self, json: &JsonText, budget: usize, path: &str, depth: usize) -> bool {
        let text = json.bytes();
        match text.first() {
            _ if text.len() <= budget => self.out.extend_from_slice(text),
            Some(b'[') if budget >= 2 && depth < DEEPEST => {
                self.array(&json.items().unwrap_or_default(), budget, path, depth)
            }
            Some(b'{') if budget >= 2 && depth < DEEPEST => self.object(json, budget, path, depth),
            Some(b'"') if budget >= 8 => {
                self.string(&serde_json::from_slice::<String>(text).unwrap_or_default(), budget, path)
            }
            _ => return false,
        }
        true
    }

    fn remark(&mut self, path: &str, what: String) {
        let subject =
            if path.is_empty() { "the result".to_owned() } else { format!("`{}`", json::excerpt(path, SHOWN_PATH)) };
        self.remarks.push(format!("{subject} {what}"));
    }

    /// Whole items, since a model would take half an item for a whole one. Only a first that is too large is cut.
    fn array(&mut self, items: &[JsonText], budget: usize, path: &str, depth: usize) {
        let end = self.out.len() + budget - 1;
        self.out.push(b'[');
        let mut kept = 0;
        while let Some(item) = items.get(kept).filter(|item| self.out.len() + item.bytes().len() <= end) {
            self.out.extend(item.bytes().iter().chain(b","));
            kept += 1;
        }
        self.out.pop_if(|last| *last == b',');
        if kept == 0
            && items.first().is_some_and(|first| self.value(first, budget - 2, &format!("{path}[0]"), depth + 1))
        {
            kept = 1;
        }
        self.out.push(b']');
        if kept < items.len() {
            self.remark(path, format!("has only the first {kept} of {} items", items.len()));
        }
    }

    /// Small members, such as totals and cursors, stay whole. The large ones share what is left.
    fn object(&mut self, json: &JsonText, budget: usize, path: &str, depth: usize) {
        let members = json.members().unwrap_or_default();
        let keys: Vec<String> =
            members.keys().map(|key| format!("{}:", serde_json::Value::from(key.as_str()))).collect();
        let sizes: Vec<usize> =
            keys.iter().zip(members.values()).map(|(key, value)| key.len() + value.bytes().len() + 1).collect();
        let mut by_size: Vec<usize> = (0..sizes.len()).collect();
        by_size.sort_by_key(|index| sizes[*index]);
        let (mut shares, mut left) = (vec![0; sizes.len()], budget - 2);
        for (done, index) in by_size.into_iter().enumerate() {
            // With very many members, some whole ones are of more use than the beginnings of all.
            shares[index] = sizes[index].min((left / (sizes.len() - done)).max(left.min(256)));
            left -= shares[index];
        }
        self.out.push(b'{');
        let mut dropped = 0;
        for (((name, value), key), share) in members.iter().zip(&keys).zip(shares) {
            let (before, dot) = (self.out.len(), if path.is_empty() { "" } else { "." });
            let inner = format!("{path}{dot}{}", json::excerpt(name, SHOWN_PATH));
            self.out.extend_from_slice(key.as_bytes());
            if self.value(value, share.saturating_sub(key.len() + 1), &inner, depth + 1) {
                self.out.push(b',');
            } else {
                self.out.truncate(before);
                dropped += 1;
            }
        }
        self.out.pop_if(|last| *last == b',');
        self.out.push(b'}');
        if dropped > 0 {
            self.remark(path, format!("lacks {dropped} of its {} fields", members.len()));
        }
    }

    fn string(&mut self, text: &str, budget: usize, path: &str) {
        let (before, mut length) = (self.out.len(), budget - "\"…\"".len());
        // Escapes make it longer than it is.
        loop {
            json::push_string(&mut self.out, &format!("{}…", &text[..text.floor_char_boundary(length)]));
            let excess = (self.out.len() - before).saturating_sub(budget);
            if excess == 0 {
                return self.remark(path, format!("has only the start of its {} bytes", text.len()));
            }
            self.out.truncate(before);
            length = length.min(text.len()).saturating_sub(excess.div_ceil(6));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn whatever_the_budget_the_result_is_json_within_it() {
        let whole = json!({"items": (0..30).map(|id| json!({"id": id, "text": "é\"\n".repeat(9)})).collect::<Value>(), "log": "x\u{1}".repeat(400), "next": "abc"});
        for budget in 4..whole.to_string().len() {
            let (json, remarks) = cut(&(&whole).into(), budget);
            let value: Value = serde_json::from_str(json.as_str()).unwrap();
            assert!(json.bytes().len() <= budget && !remarks.is_empty(), "{budget}: {value}");
            if budget >= 600 {
                assert_eq!((&value["next"], &value["items"][0]), (&whole["next"], &whole["items"][0]));
            }
        }
    }
}
