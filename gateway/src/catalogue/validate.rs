//! Validating arguments, while forgiving two habits of models: null for an absent argument, and JSON in a string.

use serde_json::Value;
use toolgate_core::json::Reader;
use toolgate_core::schema::{describe_violations, strings_meant_as_json};
use toolgate_core::tool::Location;
use toolgate_core::{Arguments, budget, json};

use super::prepare_error::ArgumentError;
use super::tool::CuratedTool;
use super::trim::PICK_ARGUMENT;

/// JSON in a string may itself hold JSON in a string, so parsing is repeated up to this many times.
const MAX_PARSING_ROUNDS: usize = 3;

impl CuratedTool {
    /// Whether `arguments` are found valid within `steps`. Compiling the schema, repairing arguments and describing
    /// what is wrong with them all take longer, and are left to [`CuratedTool::validate`].
    pub fn accepts_within(&self, steps: usize, arguments: &mut Arguments) -> bool {
        let Some(validator) = self.input.compiled_validator() else { return false };
        drop_nulls(self, arguments);
        budget::within(steps, || validator.is_valid(arguments.as_value())) == Ok(true)
    }

    pub fn validate(&self, arguments: &mut Arguments, max_depth: usize) -> Result<(), ArgumentError> {
        drop_nulls(self, arguments);
        validate(self, arguments, max_depth)
    }
}

/// Removes the nulls that stand for an absent parameter. In a required body, null is a value like any other.
fn drop_nulls(tool: &CuratedTool, arguments: &mut Arguments) {
    if !json::members(arguments.as_value()).any(|(_, value)| value.is_null()) {
        return;
    }
    if tool.is_pickable() {
        drop_if_null(arguments, PICK_ARGUMENT);
    }
    for parameter in &tool.parameters {
        let keeps_null =
            parameter.location == Location::Argument || (parameter.location == Location::Body && parameter.is_required);
        if !keeps_null {
            drop_if_null(arguments, &parameter.argument);
        }
    }
}

fn drop_if_null(arguments: &mut Arguments, name: &str) {
    if arguments.get(name).is_some_and(Value::is_null) {
        arguments.remove(name);
    }
}

/// Checks `arguments` against the input schema. A string that stands where the schema wants JSON is parsed.
fn validate(tool: &CuratedTool, arguments: &mut Arguments, max_depth: usize) -> Result<(), ArgumentError> {
    let validator =
        &tool.input.validator().map_err(|error| ArgumentError::UnusableSchema { reason: error.to_string() })?;
    let mut rounds = 0;
    while !validator.is_valid(arguments.as_value()) {
        let mut has_changed = false;
        if rounds < MAX_PARSING_ROUNDS {
            for pointer in strings_meant_as_json(validator, arguments.as_value()) {
                has_changed |= parse_in_place(arguments, &pointer, max_depth).is_some();
            }
        }
        if !has_changed {
            return Err(ArgumentError::Invalid { violations: describe_violations(validator, arguments.as_value()) });
        }
        rounds += 1;
    }
    Ok(())
}

/// Replaces the string at `pointer` by the JSON that it holds. Returns `None` if that cannot be done exactly.
fn parse_in_place(arguments: &mut Arguments, pointer: &str, max_depth: usize) -> Option<()> {
    let text = arguments.as_value().pointer(pointer)?.as_str()?.to_owned();
    let depth_left = max_depth.saturating_sub(pointer.matches('/').count());
    let tokens = pointer.strip_prefix('/')?;
    let (first_token, inner_pointer) = tokens.split_at(tokens.find('/').unwrap_or(tokens.len()));
    let argument = first_token.replace("~1", "/").replace("~0", "~");
    if inner_pointer.is_empty() {
        return arguments.set_from_text(&argument, text.into(), depth_left).ok();
    }
    let mut reader = Reader::new(text.as_bytes(), depth_left).ok()?;
    let value = reader.value().ok()?;
    reader.finish().ok()?;
    if reader.rounded_numbers() > 0 {
        return None;
    }
    *arguments.edit(&argument).ok()?.pointer_mut(inner_pointer)? = value;
    Some(())
}
