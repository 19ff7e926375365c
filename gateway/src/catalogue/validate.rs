//! Validating arguments, and deciding how far those of each tool may be read as they were meant.

use http::Method;
use toolgate_core::json::Node;
use toolgate_core::schema::{Conversions, Leniency, describe_invalid_arguments, read_as_meant};
use toolgate_core::tool::Location;
use toolgate_core::{Arguments, budget};

use super::prepare_error::ArgumentError;
use super::tool::CuratedTool;
use super::trim::PICK_ARGUMENT;

pub struct Accepted {
    /// For the result, if a field is not declared.
    pub note: Option<String>,
}

impl CuratedTool {
    /// `None` unless `arguments` are found valid within `steps`. Compiling the schema, converting arguments and
    /// describing what is wrong with them all take longer, and are left to [`CuratedTool::validate`].
    pub fn accept_within(&self, steps: usize, arguments: &mut Arguments) -> Option<Accepted> {
        let validator = self.input.compiled_validator()?;
        if drop_nulls(self, arguments, Progress::NotValidated) == Nulls::SomeKept {
            return None;
        }
        let root = arguments.root();
        let accept = || validator.is_valid(root).then(|| Accepted { note: validator.note_on_undeclared(root) });
        budget::within(steps, accept).ok()?
    }

    /// Converts what the schema rejects as it is. Returns a note for the result if a field is not declared.
    pub fn validate(&self, arguments: &mut Arguments, max_depth: usize) -> Result<Option<String>, ArgumentError> {
        let validator =
            &self.input.validator().map_err(|error| ArgumentError::UnusableSchema { reason: error.to_string() })?;
        let nulls = drop_nulls(self, arguments, Progress::NotValidated);
        if !read_as_meant(validator, arguments, self.conversions(max_depth)) {
            return Err(ArgumentError::Invalid { violations: describe_invalid_arguments(validator, arguments.root()) });
        }
        if nulls == Nulls::SomeKept {
            drop_nulls(self, arguments, Progress::Validated);
        }
        Ok(validator.note_on_undeclared(arguments.root()))
    }

    /// Nothing is left out where that could widen a delete, or ignore "clear this".
    fn conversions(&self, max_depth: usize) -> Conversions {
        let Some(endpoint) = &self.endpoint else { return Conversions::of_function(self.is_read_only(), max_depth) };
        let outside_body = Leniency { omits_empty: self.is_read_only(), omits_null: false, fills_defaults: true };
        // In a patch, a default would overwrite a field that the caller did not mean to touch.
        let is_patch = endpoint.method == Method::PATCH || self.takes_merge_patch;
        let omits_null = endpoint.method == Method::POST && !is_patch;
        let in_body = Leniency { omits_null, fills_defaults: !is_patch, ..outside_body };
        Conversions { outside_body, in_body, max_depth }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    NotValidated,
    Validated,
}

#[derive(Clone, Copy, PartialEq)]
enum Nulls {
    AllDropped,
    /// They are to be dropped only if the schema admits them.
    SomeKept,
}

/// Removes the nulls that stand for an absent parameter. In a required body, null is a value like any other.
fn drop_nulls(tool: &CuratedTool, arguments: &mut Arguments, progress: Progress) -> Nulls {
    if !arguments.root().values().any(Node::is_null) {
        return Nulls::AllDropped;
    }
    // A delete without one of its filters deletes more, so its schema must say that null means none.
    let is_delete = tool.endpoint.as_ref().is_some_and(|endpoint| endpoint.method == Method::DELETE);
    let keeps_optional = is_delete && progress == Progress::NotValidated;
    arguments.retain(|key, value| !value.is_null() || !null_means_absent(tool, key, keeps_optional));
    if keeps_optional { Nulls::SomeKept } else { Nulls::AllDropped }
}

fn null_means_absent(tool: &CuratedTool, key: Node<'_>, keeps_optional: bool) -> bool {
    let name = key.as_str().unwrap_or_default();
    if tool.is_pickable() && name == PICK_ARGUMENT {
        return true;
    }
    let Some(parameter) = tool.parameters.iter().find(|parameter| name == *parameter.argument) else { return false };
    match parameter.location {
        Location::Argument => false,
        Location::Body if parameter.is_required => false,
        _ => parameter.is_required || !keeps_optional || tool.withholds(&name),
    }
}
