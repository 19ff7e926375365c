//! Telling a model which argument is wrong, and what would be right.

use serde_json::Value;

use super::search::{Fault, Problem, brief};
use super::{Schema, Validator};
use crate::json;
use crate::json::excerpt;
use crate::settings::nearest;

const MOST_FAULTS: usize = 8;
const MOST_CHOICES: usize = 40;

pub fn describe_faults(validator: &Validator, value: &Value) -> String {
    let mut lines = indexmap::IndexSet::new();
    for fault in validator.faults(&validator.root(), value) {
        lines.insert(format!("- {}", describe(&fault, value)));
        if lines.len() == MOST_FAULTS {
            break;
        }
    }
    match lines.is_empty() {
        true => "- the value does not fit its schema, and is too large or intricate to say where".to_owned(),
        false => Vec::from_iter(lines).join("\n"),
    }
}

impl Schema {
    /// The first fault of the part of `value` at `pointer`.
    pub fn faults_below(&self, value: &Value, pointer: &str) -> Option<String> {
        let root = self.root();
        let faults = self.validator().ok()?.faults(&root, value);
        faults.iter().find(|fault| fault.pointer.starts_with(pointer)).map(|fault| describe(fault, value))
    }
}

/// JSON Pointers to the strings that stand where no string may, and that look like an object or an array.
pub fn strings_meant_as_json(validator: &Validator, value: &Value) -> Vec<String> {
    if !holds_json_text(value) {
        return Vec::new();
    }
    let root = validator.root();
    let faults = validator.faults(&root, value);
    let is_meant = |fault: &Fault<'_>| {
        matches!(fault.problem, Problem::Type(_)) && fault.value.is_string() && holds_json_text(fault.value)
    };
    let mut pointers: Vec<String> = faults.iter().filter(|it| is_meant(it)).map(|it| it.pointer.clone()).collect();
    pointers.sort_unstable();
    pointers.dedup();
    pointers
}

fn holds_json_text(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.trim_start().starts_with(['{', '[']))
        || json::items(value).iter().chain(json::members(value).map(|(_, member)| member)).any(holds_json_text)
}

fn describe(fault: &Fault<'_>, whole: &Value) -> String {
    let place = place_of(&fault.pointer, whole);
    let inside = |name: &str| format!("`{place}{}{}`", if place.is_empty() { "" } else { "." }, excerpt(name, 64));
    let subject = if place.is_empty() { "the value".to_owned() } else { format!("`{place}`") };
    match &fault.problem {
        Problem::Missing(name) => format!("{} is required", inside(name)),
        Problem::Unknown(name, schema) => {
            let known: Vec<&str> = json::members(&schema["properties"]).map(|(name, _)| name.as_str()).collect();
            let (unknown, hint) = (inside(name), nearest(name, known.iter().copied()));
            match (place.is_empty(), known.is_empty()) {
                (false, _) => format!("{unknown} is not a known field; leave it out.{hint}"),
                (true, true) => format!("{unknown} is not an argument; this tool takes none"),
                (true, false) => {
                    format!("{unknown} is not an argument.{hint} The arguments are: {}", listed(known.iter()))
                }
            }
        }
        Problem::Type(types) => {
            format!("{subject}: {} is not of type \"{}\"", brief(fault.value), types.join("\" or \""))
        }
        Problem::Choice(choices) => format!("{subject} must be one of: {}", listed(choices.iter())),
        Problem::Forbidden => format!("{subject} is not allowed; leave it out"),
        Problem::Ambiguous => format!("{subject} fits several of its variants, but must fit exactly one"),
        Problem::Other(rule) => format!("{subject}: {rule}"),
    }
}

fn listed(choices: impl ExactSizeIterator<Item = impl std::fmt::Display>) -> String {
    let left_out = choices.len().saturating_sub(MOST_CHOICES);
    let mut shown: Vec<String> = choices.take(MOST_CHOICES).map(|choice| choice.to_string()).collect();
    shown.extend((left_out > 0).then(|| format!("and {left_out} more")));
    shown.join(", ")
}

/// `/body/lines/0/sku` as `body.lines[0].sku`.
fn place_of(pointer: &str, mut value: &Value) -> String {
    let mut place = String::new();
    for token in pointer.split('/').skip(1) {
        let key = token.replace("~1", "/").replace("~0", "~");
        match key.parse::<usize>().ok().filter(|_| value.is_array()) {
            Some(index) => (place, value) = (format!("{place}[{index}]"), &value[index]),
            None => {
                let dot = if place.is_empty() { "" } else { "." };
                (place, value) = (format!("{place}{dot}{}", excerpt(&key, 64)), &value[&key]);
            }
        }
    }
    place
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_fault_names_its_place_and_the_cure() {
        let line = json!({"type": "object", "required": ["sku"], "properties": {"count": {"minimum": 1}}});
        let properties = json!({
            "season": {"enum": ["spring", "autumn"]},
            "lines": {"anyOf": [{"type": "null"}, {"type": "array", "items": line}]},
        });
        let schema = Schema::verbatim(&json!({"properties": properties, "additionalProperties": false}));
        let faults = schema.faults_in(&json!({"season": "winter", "lines": [{"count": 0}], "lnes": 1})).unwrap();
        for wanted in [
            "`season` must be one of: \"spring\", \"autumn\"",
            "`lines[0].sku` is required",
            "`lines[0].count`: 0 is less than the minimum of 1",
            "`lnes` is not an argument. Did you mean `lines`?",
        ] {
            assert!(faults.contains(wanted), "{faults}");
        }
    }
}
