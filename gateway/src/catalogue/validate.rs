//! Validating arguments, while forgiving two habits of models: null for an absent argument, and JSON in a string.

use toolgate_core::json::{Document, Node, Rewriter};
use toolgate_core::schema::{MisplacedString, Validator, describe_violations, strings_meant_as_json};
use toolgate_core::tool::Location;
use toolgate_core::{Arguments, budget};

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
        budget::within(steps, || validator.is_valid(arguments.root())) == Ok(true)
    }

    pub fn validate(&self, arguments: &mut Arguments, max_depth: usize) -> Result<(), ArgumentError> {
        drop_nulls(self, arguments);
        validate(self, arguments, max_depth)
    }
}

/// Removes the nulls that stand for an absent parameter. In a required body, null is a value like any other.
fn drop_nulls(tool: &CuratedTool, arguments: &mut Arguments) {
    arguments.retain(|key, value| !value.is_null() || !null_means_absent(tool, key));
}

fn null_means_absent(tool: &CuratedTool, key: Node<'_>) -> bool {
    let name = key.as_str().unwrap_or_default();
    if tool.is_pickable() && name == PICK_ARGUMENT {
        return true;
    }
    tool.parameters.iter().any(|parameter| {
        let keeps_null =
            parameter.location == Location::Argument || (parameter.location == Location::Body && parameter.is_required);
        !keeps_null && name == *parameter.argument
    })
}

/// Checks `arguments` against the input schema. A string that stands where the schema wants JSON is parsed.
fn validate(tool: &CuratedTool, arguments: &mut Arguments, max_depth: usize) -> Result<(), ArgumentError> {
    let validator =
        &tool.input.validator().map_err(|error| ArgumentError::UnusableSchema { reason: error.to_string() })?;
    let mut rounds = 0;
    while !validator.is_valid(arguments.root()) {
        let parsed = if rounds < MAX_PARSING_ROUNDS && !budget::is_spent() {
            parse_strings(validator, arguments, max_depth)
        } else {
            None
        };
        let Some(parsed) = parsed else {
            return Err(ArgumentError::Invalid { violations: describe_violations(validator, arguments.root()) });
        };
        *arguments = Arguments::new(parsed);
        rounds += 1;
    }
    Ok(())
}

/// Replaces each string that was meant as JSON by the JSON that it holds. Returns `None` if there is no such string.
fn parse_strings(validator: &Validator, arguments: &Arguments, max_depth: usize) -> Option<Document> {
    let mut rewriter = Rewriter::new(arguments.document());
    for MisplacedString { node, level } in strings_meant_as_json(validator, arguments.root()) {
        if let Some(json) = Document::in_string(node, max_depth.saturating_sub(level)) {
            rewriter.replace(node, json.text());
        }
    }
    rewriter.finish()
}
