//! JSON as CEL's values, which borrow its text.

use std::collections::HashMap;

use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelNull, CelString, CelUInt};
use cel::common::value::Val;
use serde_json::Value;

/// `value` without the members that none of `paths` leads to.
pub(super) fn parts_to_cel<'a>(value: &'a Value, paths: &[&[String]]) -> Box<dyn Val + 'a> {
    let Some(members) = value.as_object().filter(|_| paths.iter().all(|path| !path.is_empty())) else {
        return to_cel(value);
    };
    map(members.iter().filter_map(|(key, member)| {
        let below: Vec<_> = paths.iter().filter_map(|path| path.strip_prefix(std::slice::from_ref(key))).collect();
        (!below.is_empty()).then(|| (key, parts_to_cel(member, &below)))
    }))
}

/// Whole numbers become `int`, which is what literals are; the library's own conversion makes them `uint`.
fn to_cel(value: &Value) -> Box<dyn Val + '_> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(flag) => Box::new(CelBool::from(*flag)),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(whole), _) => Box::new(CelInt::from(whole)),
            (_, Some(large)) => Box::new(CelUInt::from(large)),
            _ => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Value::String(text) => Box::new(CelString::from(text.as_str())),
        Value::Array(items) => Box::new(CelList::from(items.iter().map(to_cel).collect::<Vec<_>>())),
        Value::Object(members) => map(members.iter().map(|(key, member)| (key, to_cel(member)))),
    }
}

fn map<'a>(members: impl Iterator<Item = (&'a String, Box<dyn Val + 'a>)>) -> Box<dyn Val + 'a> {
    Box::new(CelMap::from(members.map(|(key, value)| (key.as_str().into(), value)).collect::<HashMap<_, _>>()))
}
