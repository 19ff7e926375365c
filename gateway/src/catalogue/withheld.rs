//! Finding the keys by which a caller could set an argument that belongs to the gateway, however they are spelt.

use serde_json::Value;
use toolgate_core::json;
use toolgate_core::reserved::{same_name, sets};
use toolgate_core::tool::Location;

use super::fill::Fill;
use super::tool::CuratedTool;

/// A key in `arguments` that would set the target of `fill`.
pub(super) fn find_filled_key<'a>(tool: &CuratedTool, arguments: &'a Value, fill: &Fill) -> Option<&'a str> {
    let path: Vec<&str> = fill.path().collect();
    find_in_arguments(tool, arguments, &path)
}

/// A key in `arguments` that an API could read as the name `bound`.
pub(super) fn find_bound_key<'a>(tool: &CuratedTool, arguments: &'a Value, bound: &str) -> Option<&'a str> {
    let path: Vec<&str> = bound.split('.').collect();
    let path_in_body = path.strip_prefix(&["body"]).unwrap_or(&path);
    let body = &arguments["body"];
    find_in_arguments(tool, arguments, &path)
        .or_else(|| find_nested(body, &[bound]))
        .or_else(|| find_nested(body, path_in_body))
        .or_else(|| find_in_patch(body, path_in_body))
        .or_else(|| find_in_path_parameters(tool, arguments, bound))
}

/// A key in `arguments` that would set what `path` names.
fn find_in_arguments<'a>(tool: &CuratedTool, arguments: &'a Value, path: &[&str]) -> Option<&'a str> {
    let (first, rest) = path.split_first()?;
    for (key, value) in json::members(arguments) {
        if rest.is_empty() {
            if sets_argument(tool, key, first) {
                return Some(key);
            }
        } else if let Some(inner_key) = find_nested(value, rest)
            && sets(key, first)
        {
            return Some(inner_key);
        }
    }
    None
}

/// Whether the top-level `key` would set `name`.
fn sets_argument(tool: &CuratedTool, key: &str, name: &str) -> bool {
    if key == name {
        !tool.declares(key) || tool.withholds(key)
    } else {
        // A declared parameter has a name of its own on the wire, however much it looks like `name`.
        sets(key, name) && !tool.declares(key)
    }
}

/// A key in `value` that would set what `path` names. An array stands for each of its items.
fn find_nested<'a>(value: &'a Value, path: &[&str]) -> Option<&'a str> {
    let (first, rest) = path.split_first()?;
    if let Value::Array(items) = value {
        return items.iter().find_map(|item| find_nested(item, path));
    }
    if rest.is_empty() {
        return json::members(value).map(|(key, _)| key.as_str()).find(|key| sets(key, first));
    }
    let dotted_path = path.join(".");
    json::members(value).find_map(|(key, inner)| {
        if sets(key, &dotted_path) {
            return Some(key.as_str());
        }
        if !sets(key, first) {
            return None;
        }
        // Forms and some JSON APIs take `a.b` or `a[0][b]` as a way into `a`.
        match path_below(key.split(['.', '[', ']']), path) {
            Some([]) => Some(key.as_str()),
            Some(below) => find_nested(inner, below),
            None => find_nested(inner, rest),
        }
    })
}

/// The pointer of a JSON Patch operation that would change what `path` names, or replace something around it.
fn find_in_patch<'a>(body: &'a Value, path: &[&str]) -> Option<&'a str> {
    json::items(body)
        .iter()
        .filter(|operation| operation["op"].is_string() && operation["op"] != "test")
        .flat_map(|operation| [&operation["path"], &operation["from"]])
        .filter_map(Value::as_str)
        .find(|pointer| path_below(pointer.split('/'), path).is_some())
}

/// In the matrix style, the keys of an object in the path become parameters of their own.
fn find_in_path_parameters<'a>(tool: &CuratedTool, arguments: &'a Value, name: &str) -> Option<&'a str> {
    tool.parameters
        .iter()
        .filter(|parameter| parameter.location == Location::Path)
        .find_map(|parameter| find_nested(&arguments[&parameter.argument], &[name]))
}

/// What is left of `path` once `steps` are taken, or `None` if they lead elsewhere. Positions in arrays are skipped.
fn path_below<'a, 'p>(steps: impl Iterator<Item = &'a str>, path: &'p [&'p str]) -> Option<&'p [&'p str]> {
    let mut left = path;
    for step in steps {
        let Some((name, rest)) = left.split_first() else { break };
        if same_name(step, name) {
            left = rest;
        } else if !is_array_position(step) {
            return None;
        }
    }
    Some(left)
}

/// JSON Patch writes the end of an array as `-`, and forms write it as an empty step.
fn is_array_position(step: &str) -> bool {
    step.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-')
}
