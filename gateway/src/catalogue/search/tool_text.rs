//! The words by which a tool can be found.

use serde_json::Value;
use toolgate_core::Tool;
use toolgate_core::json::{self, excerpt};
use toolgate_core::schema::Definitions;
use toolgate_core::tool::Location;

use super::action::Action;
use super::words::{self, words};

const DEPRECATED: &str = "(Deprecated) ";
const MAX_SUMMARY_BYTES: usize = 160;
/// Later paragraphs are mostly about permissions and caveats, which many tools have in common.
const MAX_DESCRIPTION_BYTES: usize = 500;
const MAX_INPUT_TERMS: usize = 200;
const MAX_TERMS_OF_AN_ENUM: usize = 12;
/// No list of words is longer, whatever a spec holds.
const MAX_WORDS: usize = 400;
const COMPOSITIONS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// A label is what names a tool: its summary, its name or its path.
pub(super) const LABELS: usize = 3;

pub(super) struct ToolText {
    pub labels: [Vec<String>; LABELS],
    /// From the description, the tags, and the names and choices of the arguments.
    pub details: Vec<String>,
    /// The initials of the terms in the summary.
    pub initials: Vec<String>,
    pub action: Action,
    pub is_deprecated: bool,
}

impl ToolText {
    pub fn of(tool: &Tool) -> Self {
        let first_line = excerpt(tool.summary(), MAX_SUMMARY_BYTES);
        let summary = first_line.trim_start_matches(DEPRECATED).split(". ").next().unwrap_or_default();
        let path = tool.endpoint.as_ref().map_or("", |endpoint| &endpoint.path);
        let literals: Vec<&str> = path.split('/').filter(|segment| !segment.starts_with('{')).collect();
        let labels = [words(summary).collect(), route_words(&tool.name), route_words(&literals.join(" "))];
        let title: Vec<String> = labels[0].iter().take(1).chain(&labels[1]).cloned().collect();
        Self {
            action: Action::of(tool, &title),
            labels,
            details: details(tool),
            initials: words::initials(summary),
            is_deprecated: first_line.starts_with(DEPRECATED),
        }
    }
}

/// Leaves out `api` and versions such as `v1beta`.
fn route_words(text: &str) -> Vec<String> {
    let is_version = |word: &str| word.strip_prefix('v').is_some_and(|rest| rest.starts_with(char::is_numeric));
    words(text).filter(|word| word != "api" && word != "apis" && !is_version(word)).take(MAX_WORDS).collect()
}

fn details(tool: &Tool) -> Vec<String> {
    let description = excerpt(&tool.description, MAX_DESCRIPTION_BYTES);
    // The targets of links are not words.
    let prose = description.split([' ', '(', ')', '\n']).filter(|word| !word.contains("://"));
    let input = tool.input.root();
    let no_definitions = Definitions::default();
    let terms = input_terms(tool, &input, tool.input.definitions().unwrap_or(&no_definitions));
    prose.chain(tool.tags.iter().map(String::as_str)).chain(terms).flat_map(words).take(MAX_WORDS).collect()
}

/// The names of the arguments and of the body's fields, and the values of their enums. "close an issue" is in no
/// summary, but an update has `state: closed`.
fn input_terms<'a>(tool: &'a Tool, input: &'a Value, definitions: &'a Definitions) -> Vec<&'a str> {
    let mut fields = Vec::new();
    for parameter in tool.parameters.iter().take(MAX_INPUT_TERMS) {
        // The schema lacks an argument that is hidden or bound.
        let Some(schema) = input["properties"].get(&parameter.argument) else { continue };
        if parameter.location == Location::Body {
            let facets = definitions.facets(schema, &COMPOSITIONS).into_iter();
            fields.extend(facets.flat_map(|facet| json::members(&facet["properties"])).take(MAX_INPUT_TERMS));
        } else {
            fields.push((&parameter.argument, schema));
        }
    }
    let mut terms = Vec::new();
    for (name, schema) in fields {
        if terms.len() >= MAX_INPUT_TERMS {
            break;
        }
        terms.push(name.as_str());
        let facets = definitions.facets(schema, &COMPOSITIONS).into_iter();
        terms.extend(facets.flat_map(|facet| json::strings(&facet["enum"])).take(MAX_TERMS_OF_AN_ENUM));
    }
    terms
}
