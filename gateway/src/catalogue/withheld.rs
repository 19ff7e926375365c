//! Finding the keys by which a caller could set an argument that belongs to the gateway, however they are spelt.

use std::borrow::Cow;

use toolgate_core::json::{Kind, Node};
use toolgate_core::reserved::{same_name, sets};
use toolgate_core::tool::Location;

use super::fill::Fill;
use super::tool::CuratedTool;

/// A key in `arguments` that would set the target of `fill`.
pub(super) fn find_filled_key<'a>(tool: &CuratedTool, arguments: Node<'a>, fill: &Fill) -> Option<Cow<'a, str>> {
    let path: Vec<&str> = fill.path().collect();
    find_in_arguments(tool, arguments, &path)
}

/// A key in `arguments` that an API could read as the name `bound`.
pub(super) fn find_bound_key<'a>(tool: &CuratedTool, arguments: Node<'a>, bound: &str) -> Option<Cow<'a, str>> {
    let path: Vec<&str> = bound.split('.').collect();
    let path_in_body = path.strip_prefix(&["body"]).unwrap_or(&path);
    let body = arguments.get("body");
    find_in_arguments(tool, arguments, &path)
        .or_else(|| find_nested(body?, &[bound]))
        .or_else(|| find_nested(body?, path_in_body))
        .or_else(|| find_in_patch(body?, path_in_body))
        .or_else(|| find_in_path_parameters(tool, arguments, bound))
}

/// A key in `arguments` that an API could read as `name`, which is at this position in the source's `hidden`.
pub(super) fn find_hidden_key<'a>(
    tool: &CuratedTool,
    arguments: Node<'a>,
    position: usize,
    name: &str,
) -> Option<Cow<'a, str>> {
    if tool.hidden_names_in_body.contains(&position) {
        find_in_arguments(tool, arguments, &[name])
    } else {
        find_bound_key(tool, arguments, name)
    }
}

/// A key in `arguments` that would set what `path` names.
fn find_in_arguments<'a>(tool: &CuratedTool, arguments: Node<'a>, path: &[&str]) -> Option<Cow<'a, str>> {
    let (first, rest) = path.split_first()?;
    for (key, value) in arguments.members() {
        if rest.is_empty() {
            if sets_argument(tool, &key, first) {
                return Some(key);
            }
        } else if let Some(inner_key) = find_nested(value, rest)
            && sets(&key, first)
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
fn find_nested<'a>(value: Node<'a>, path: &[&str]) -> Option<Cow<'a, str>> {
    let (first, rest) = path.split_first()?;
    if value.kind() == Kind::Array {
        return value.items().find_map(|item| find_nested(item, path));
    }
    if rest.is_empty() {
        return value.members().map(|(key, _)| key).find(|key| sets(key, first));
    }
    let dotted_path = path.join(".");
    value.members().find_map(|(key, inner)| {
        if sets(&key, &dotted_path) {
            return Some(key);
        }
        if !sets(&key, first) {
            return None;
        }
        // Forms and some JSON APIs take `a.b` or `a[0][b]` as a way into `a`.
        match path_below(key.split(['.', '[', ']']), path) {
            Some([]) => Some(key),
            Some(below) => find_nested(inner, below),
            None => find_nested(inner, rest),
        }
    })
}

/// The pointer of a JSON Patch operation that would change what `path` names, or replace something around it.
fn find_in_patch<'a>(body: Node<'a>, path: &[&str]) -> Option<Cow<'a, str>> {
    body.items()
        .filter(|operation| operation.get("op").is_some_and(|op| op.kind() == Kind::String && !op.is_str("test")))
        .flat_map(|operation| [operation.get("path"), operation.get("from")])
        .filter_map(|pointer| pointer?.as_str())
        .find(|pointer| path_below(pointer.split('/'), path).is_some())
}

/// In the matrix style, the keys of an object in the path become parameters of their own.
fn find_in_path_parameters<'a>(tool: &CuratedTool, arguments: Node<'a>, name: &str) -> Option<Cow<'a, str>> {
    tool.parameters
        .iter()
        .filter(|parameter| parameter.location == Location::Path)
        .find_map(|parameter| find_nested(arguments.get(&parameter.argument)?, &[name]))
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
