//! An object's keys may become names of their own in a request. They must not be the names of anything else.

use toolgate_core::Call;
use toolgate_core::reserved::{same_name, sets};

use super::error::ValueError;
use super::style::Pair;
use crate::operation::{Operation, WireParameter};

/// Frameworks take the value under this name as the request's real method.
const METHOD_OVERRIDE: &str = "_method";

/// Checks the keys that a parameter's value is written under.
pub(super) fn check_parameter(
    pairs: &[Pair<'_>],
    parameter: &WireParameter,
    operation: &Operation,
    call: Call<'_>,
) -> Result<(), ValueError> {
    for Pair { key, .. } in pairs.iter().filter(|pair| pair.key != parameter.name) {
        if is_reserved(key, parameter, call)
            || key.eq_ignore_ascii_case(METHOD_OVERRIDE)
            || sets_other_parameter(key, parameter, operation)
            || operation.foreign_names.iter().any(|name| sets(key, name))
        {
            return Err(ValueError::KeyOfOtherParameter(key.to_string()));
        }
    }
    Ok(())
}

/// Checks a key that the field `field_name` of a form or a multipart body is written under.
pub(super) fn check_field(key: &str, field_name: &str, call: Call<'_>) -> Result<(), ValueError> {
    let is_inside_field = key.strip_prefix(field_name).is_some_and(|rest| rest.is_empty() || rest.starts_with('['));
    if key.eq_ignore_ascii_case(METHOD_OVERRIDE) || (!is_inside_field && call.reserved.covers(key)) {
        return Err(ValueError::ReservedField(key.to_owned()));
    }
    Ok(())
}

/// Whether only the gateway may set `key`, and it did not put that key in this parameter itself.
fn is_reserved(key: &str, parameter: &WireParameter, call: Call<'_>) -> bool {
    if !call.reserved.covers(key) {
        return false;
    }
    // `filter[a]` is rightly inside `filter`, also when that is the parameter that was bound.
    if sets(key, &parameter.name) && call.reserved.covers(&parameter.name) {
        return false;
    }
    !call.tool.withheld.iter().any(|path| is_written_as(path, &parameter.argument, key))
}

/// Whether `path` leads to a field of the object `argument`, and `key` is how that is written in a query.
fn is_written_as(path: &[String], argument: &str, key: &str) -> bool {
    let [first, fields @ ..] = path else { return false };
    first == argument && !fields.is_empty() && (same_name(key, &path.join(".")) || same_name(key, &fields.join(".")))
}

fn sets_other_parameter(key: &str, own: &WireParameter, operation: &Operation) -> bool {
    let mut neighbours = operation.parameters.iter().filter(|other| other.location == own.location);
    neighbours.any(|other| !sets(&own.name, &other.name) && sets(key, &other.name))
}
