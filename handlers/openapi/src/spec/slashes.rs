//! Which path variables keep the slashes in their values, and what segments such a value has.

use serde_json::Value;
use toolgate_core::json::weight;
use toolgate_core::schema::pattern::{PathPiece, path_shape};

use super::state::LoweringState;
use crate::document::{Located, SpecError, is_true};
use crate::operation::PathVariable;

const AZURE_MARK: &str = "x-ms-skip-url-encoding";
const MARKS: [&str; 2] = ["x-multi-segment", AZURE_MARK];
/// The constraints by which routers let a variable take the rest of a path.
const CATCH_ALLS: [&str; 7] = ["path", "*", "**", ".*", ".+", ".*?", ".+?"];

/// The variable that a path writes as `{text}`.
pub(super) fn variable(text: &str) -> PathVariable {
    let (name, constraint) = text.split_at(text.find([':', '=', '(']).unwrap_or(text.len()));
    let shape = constraint.strip_prefix('=').map(google_shape).unwrap_or_default();
    let constraint = constraint.trim_matches([':', '(', ')', ' ']);
    // `{+name}`, `{name+}`, `{name*}` and `{name...}` are how several frameworks write a value that spans segments.
    let is_marked = name.starts_with(['+', '*'])
        || name.ends_with(['+', '*'])
        || name.starts_with("...")
        || name.ends_with("...")
        || CATCH_ALLS.contains(&constraint);
    PathVariable {
        name: text.to_owned(),
        spans_segments: is_marked || !shape.is_empty(),
        may_begin_with_slash: false,
        shape,
    }
}

/// Reads the `projects/*` of Google's `{name=projects/*}`. It is empty for a single segment.
fn google_shape(template: &str) -> Vec<PathPiece> {
    let mut shape = Vec::new();
    for piece in template.split('/') {
        shape.push(match piece {
            "**" => return [shape, vec![PathPiece::Many]].concat(),
            "*" => PathPiece::One,
            literal => PathPiece::Literal(literal.to_owned()),
        });
    }
    if shape.len() > 1 { shape } else { Vec::new() }
}

/// Adds to `variable` what the parameter that fills it says.
pub(super) fn apply_parameter(
    state: &mut LoweringState<'_>,
    variable: &mut PathVariable,
    parameter: &mut Located,
) -> Result<(), SpecError> {
    variable.spans_segments |= MARKS.iter().any(|mark| is_true(&parameter.value[mark]));
    variable.may_begin_with_slash = is_true(&parameter.value[AZURE_MARK]);
    if !variable.shape.is_empty() {
        return Ok(());
    }
    let constraint = variable_pattern(&variable.name);
    let Some(pattern) = pattern_of(state, parameter).or(constraint).filter(|pattern| may_describe_a_path(pattern))
    else {
        return Ok(());
    };
    let pattern = anchored(&pattern);
    let Some(shape) = path_shape(&pattern) else { return Ok(()) };
    // No segment may be empty, so such a value can only be sent encoded.
    if shape.iter().skip(1).any(|piece| *piece == PathPiece::Literal(String::new())) {
        return Ok(());
    }
    state.documents.budget.keep(2 * (shape.len() + weight::of_bytes(pattern.len())))?;
    variable.spans_segments = true;
    variable.shape = shape;
    let schema =
        if parameter.value["schema"].is_object() { &mut parameter.value["schema"] } else { &mut parameter.value };
    if let Some(stated) = schema.get_mut("pattern") {
        *stated = pattern.into();
    }
    Ok(())
}

/// The pattern in a variable such as `{repo:[^/]+/[^/]+}`.
fn variable_pattern(text: &str) -> Option<String> {
    Some(text.split_once(':')?.1.trim().to_owned())
}

fn pattern_of(state: &mut LoweringState<'_>, parameter: &Located) -> Option<String> {
    let text = |schema: &Value| schema["pattern"].as_str().map(str::to_owned);
    let schema = parameter.value.get("schema").unwrap_or(&parameter.value);
    let referring = schema["allOf"].get(0).unwrap_or(schema);
    if schema.get("pattern").is_some() || referring.get("$ref").is_none() {
        return text(schema).or_else(|| text(referring));
    }
    let reference = Located { value: referring.clone(), position: parameter.position.clone() };
    text(&state.documents.follow(reference).ok()?.value)
}

/// A URL or an ARN is one value that APIs want encoded, and in `/^a$/` the slashes are JavaScript's quotes.
fn may_describe_a_path(pattern: &str) -> bool {
    let is_quoted = pattern.starts_with("/^") || pattern.contains("$/");
    pattern.contains('/') && !is_quoted && !["arn:", "://", r":\/\/"].iter().any(|mark| pattern.contains(mark))
}

/// grpc-gateway writes `projects/[^/]+` for the whole value. Left open, it would admit the names of other resources.
fn anchored(pattern: &str) -> String {
    let is_meant_as_part =
        pattern.starts_with(['^', '/']) || pattern.starts_with(r"\/") || pattern.ends_with(['$', '/']);
    if is_meant_as_part { pattern.to_owned() } else { format!("^(?:{pattern})$") }
}
