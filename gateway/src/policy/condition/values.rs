//! Converting JSON to CEL's values, which borrow its strings.

use std::collections::HashMap;

use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelNull, CelString, CelUInt};
use cel::common::value::Val;
use serde_json::{Number, Value};
use toolgate_core::budget;

const STEPS_PER_VALUE: usize = 10;

/// Converts `value` without the members that none of `paths` leads to.
pub(super) fn parts_to_cel<'a>(value: &'a Value, paths: &[&[String]]) -> Box<dyn Val + 'a> {
    let Value::Object(members) = value else { return to_cel(value) };
    // A path that ends here leads to all of the value.
    if paths.iter().any(|path| path.is_empty()) {
        return to_cel(value);
    }
    to_cel_map(members.iter().filter_map(|(key, member)| {
        budget::spend(1 + paths.len()).ok()?;
        let below: Vec<_> = paths.iter().filter_map(|path| path.strip_prefix(std::slice::from_ref(key))).collect();
        if below.is_empty() { None } else { Some((key, parts_to_cel(member, &below))) }
    }))
}

fn to_cel(value: &Value) -> Box<dyn Val + '_> {
    if budget::spend(STEPS_PER_VALUE).is_err() {
        return Box::new(CelNull);
    }
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(flag) => Box::new(CelBool::from(*flag)),
        Value::Number(number) => number_to_cel(number),
        Value::String(text) => Box::new(CelString::from(text.as_str())),
        Value::Array(items) => Box::new(CelList::from(items.iter().map(to_cel).collect::<Vec<_>>())),
        Value::Object(members) => to_cel_map(members.iter().map(|(key, member)| (key, to_cel(member)))),
    }
}

/// Whole numbers become `int`, which is what literals are. The library's own conversion makes them `uint`.
fn number_to_cel(number: &Number) -> Box<dyn Val + '_> {
    if let Some(whole) = number.as_i64() {
        Box::new(CelInt::from(whole))
    } else if let Some(large) = number.as_u64() {
        Box::new(CelUInt::from(large))
    } else {
        Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN)))
    }
}

fn to_cel_map<'a>(members: impl Iterator<Item = (&'a String, Box<dyn Val + 'a>)>) -> Box<dyn Val + 'a> {
    Box::new(CelMap::from(members.map(|(key, value)| (key.as_str().into(), value)).collect::<HashMap<_, _>>()))
}
