//! Telling a model which argument is wrong, and what would be right.

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use super::Schema;
use crate::json::{self, excerpt};
use crate::settings::nearest;

const MOST_FAULTS: usize = 8;
const MOST_CHOICES: usize = 40;

pub(crate) fn describe_faults(validator: &Validator, value: &Value, schema: &Schema) -> String {
    let mut faults = Vec::new();
    for error in validator.iter_errors(value).take(4 * MOST_FAULTS) {
        describe(&error, value, schema, &mut faults);
    }
    let mut seen = foldhash::HashSet::default();
    faults.retain(|fault| seen.insert(fault.clone()));
    faults.truncate(MOST_FAULTS);
    faults.iter().map(|fault| format!("- {fault}")).collect::<Vec<_>>().join("\n")
}

/// JSON Pointers to the strings that stand where no string may, and that look like an object or an array.
pub(crate) fn strings_meant_as_json(validator: &Validator, value: &Value) -> Vec<String> {
    let mut pointers = Vec::new();
    validator.iter_errors(value).for_each(|error| find_strings(&error, &mut pointers));
    pointers.sort_unstable();
    pointers.dedup();
    pointers
}

fn find_strings(error: &ValidationError<'_>, pointers: &mut Vec<String>) {
    match error.instance().as_str() {
        Some(text) if text.trim_start().starts_with(['{', '[']) && is_wrong_type(error) => {
            pointers.push(error.instance_path().as_str().to_owned());
        }
        Some(_) => {}
        None => closest_variant(error).into_iter().flatten().for_each(|error| find_strings(error, pointers)),
    }
}

fn variants<'a>(error: &'a ValidationError<'_>) -> Option<&'a [Vec<ValidationError<'static>>]> {
    match error.kind() {
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => Some(context),
        _ => None,
    }
}

/// Whether nothing of the value's JSON type would do.
fn is_wrong_type(error: &ValidationError<'_>) -> bool {
    match variants(error) {
        Some(variants) => variants.iter().all(|errors| refuses_type(errors, error)),
        None => matches!(error.kind(), Kind::Type { .. }),
    }
}

fn refuses_type(variant: &[ValidationError<'_>], whole: &ValidationError<'_>) -> bool {
    variant.iter().any(|error| error.instance_path() == whole.instance_path() && is_wrong_type(error))
}

/// The errors of the variant that the value most likely meant to be.
fn closest_variant<'a>(error: &'a ValidationError<'_>) -> Option<&'a Vec<ValidationError<'static>>> {
    let is_other_tag = |error: &&ValidationError<'_>| matches!(error.kind(), Kind::Constant { .. } | Kind::Enum { .. });
    let of_its_type = variants(error)?.iter().filter(|errors| !refuses_type(errors, error));
    of_its_type.min_by_key(|errors| (errors.iter().filter(is_other_tag).count(), errors.len()))
}

fn describe(error: &ValidationError<'_>, whole: &Value, schema: &Schema, faults: &mut Vec<String>) {
    let pointer = error.instance_path().as_str();
    let place = place_of(pointer, whole);
    let inside = |name: &str| format!("`{place}{}{}`", if place.is_empty() { "" } else { "." }, excerpt(name, 64));
    let subject = if place.is_empty() { "the value".to_owned() } else { format!("`{place}`") };
    match error.kind() {
        Kind::Required { property } => {
            faults.push(format!("{} is required", inside(property.as_str().unwrap_or_default())));
        }
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            let known = if pointer.is_empty() { schema.root()["properties"].take() } else { Value::Null };
            let known: Vec<&str> = json::members(&known).map(|(name, _)| name.as_str()).collect();
            for name in unexpected.iter().take(MOST_FAULTS) {
                faults.push(match (pointer.is_empty(), known.is_empty()) {
                    (false, _) => format!("{} is not a known field; leave it out", inside(name)),
                    (true, true) => format!("{} is not an argument; this tool takes none", inside(name)),
                    (true, false) => {
                        let (hint, all) = (nearest(name, known.iter().copied()), listed(known.iter()));
                        format!("{} is not an argument.{hint} The arguments are: {all}", inside(name))
                    }
                });
            }
        }
        Kind::Enum { options } => {
            faults.push(format!("{subject} must be one of: {}", listed(json::items(options).iter())));
        }
        Kind::FalseSchema => faults.push(format!("{subject} is not allowed; leave it out")),
        Kind::OneOfMultipleValid { .. } => {
            faults.push(format!("{subject} fits several of its variants, but must fit exactly one"));
        }
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => match closest_variant(error) {
            Some(errors) => errors.iter().take(MOST_FAULTS).for_each(|error| describe(error, whole, schema, faults)),
            None => {
                let mut reasons = Vec::new();
                context.iter().flat_map(|errors| errors.first()).for_each(|e| describe(e, whole, schema, &mut reasons));
                reasons.dedup();
                faults.push(format!("{subject} fits none of its variants: {}", listed(reasons.iter())));
            }
        },
        _ => {
            let given = match error.instance().as_ref() {
                Value::Object(_) => "the object".to_owned(),
                Value::Array(_) => "the array".to_owned(),
                scalar => excerpt(&scalar.to_string(), 60).into_owned(),
            };
            faults.push(format!("{subject}: {}", excerpt(&error.masked_with(given).to_string(), 400)));
        }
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
