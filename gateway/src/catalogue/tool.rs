//! One tool, together with what the configuration does to its arguments and results.

use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;
use toolgate_core::arguments::TooManyNodes;
use toolgate_core::tool::Location;
use toolgate_core::{Arguments, Content, Tool, ToolResult};

use super::fill::{Fill, FillValue};
use super::prepare_error::ArgumentError;
use super::search::split_words;
use super::trim::{self, Cut, PICK_ARGUMENT, Picked, Trimming};

/// An argument whose name holds one of these probably chooses a page of the result.
const PAGING_WORDS: [&str; 12] =
    ["page", "limit", "offset", "cursor", "top", "skip", "after", "max", "size", "pagesize", "perpage", "maxresults"];
const MAX_SUGGESTED_ARGUMENTS: usize = 6;

pub struct CuratedTool {
    /// The tool as clients see it. It is the handler's own unless the configuration changes it.
    pub(super) definition: Arc<Tool>,
    pub(super) fills: Vec<Fill>,
    pub(super) trimming: Option<Arc<Trimming>>,
    /// The positions of the overrides that apply to it.
    pub(super) overrides: Vec<usize>,
    /// The positions in the source's `hidden` of the names that the body declares as fields of its own.
    pub(super) hidden_names_in_body: Vec<usize>,
}

impl Deref for CuratedTool {
    type Target = Tool;

    fn deref(&self) -> &Tool {
        &self.definition
    }
}

impl CuratedTool {
    /// The tool as the handler gave it.
    pub(super) fn unchanged(definition: Arc<Tool>) -> Self {
        Self { definition, fills: Vec::new(), trimming: None, overrides: Vec::new(), hidden_names_in_body: Vec::new() }
    }

    /// Whether the source declares an argument of this name, even if the gateway fills it.
    pub fn declares(&self, argument: &str) -> bool {
        self.parameters.iter().any(|parameter| parameter.argument == argument)
    }

    /// Whether all of `argument` was taken from the model.
    pub(super) fn withholds(&self, argument: &str) -> bool {
        self.fills.iter().any(|fill| fill.replaces(argument))
    }

    /// Whether any binding fills anything in the tool.
    pub(super) fn is_bound(&self) -> bool {
        self.fills.iter().any(|fill| matches!(fill.value, FillValue::Bound { .. }))
    }

    /// Whether the binding at this position fills anything in the tool.
    pub(super) fn is_bound_by(&self, binding: usize) -> bool {
        self.fills.iter().any(|fill| fill.value == FillValue::Bound { binding })
    }

    /// Whether the model may pick the fields of a result.
    pub fn is_pickable(&self) -> bool {
        self.trimming.as_ref().is_some_and(|trimming| trimming.is_pickable)
    }

    /// Takes the argument that picks fields out of valid `arguments`. It is the gateway's own, and is not sent on.
    pub fn take_picked(&self, arguments: &mut Arguments) -> Result<Option<Picked>, ArgumentError> {
        if !self.is_pickable() {
            return Ok(None);
        }
        let Some(paths) = arguments.node(PICK_ARGUMENT) else { return Ok(None) };
        TooManyNodes::check(paths.node_count())?;
        let paths = paths.to_value();
        arguments.retain(|key, _| !key.is_str(PICK_ARGUMENT));
        Picked::parse(&paths).map_err(ArgumentError::InvalidPick)
    }

    pub fn is_trimmed(&self) -> bool {
        self.trimming.is_some()
    }

    pub fn hides_fields(&self) -> bool {
        self.trimming.as_ref().is_some_and(|trimming| trimming.hides_fields())
    }

    /// What tells which fields in the output schema of `original` the model may see, unless it may see all.
    pub fn shown_of_schema(&self, original: &Tool) -> Option<Trimming> {
        let trimming = self.trimming.as_ref().filter(|trimming| trimming.hides_fields())?;
        Some(trimming.for_schema_of(original))
    }

    /// In search mode, the model may pick fields also of a tool that has no trimming of its own.
    fn trimming_for(&self, picked: Option<&Picked>) -> Option<&Trimming> {
        static NONE: Trimming = Trimming { keep: None, remove: Vec::new(), max_size: None, is_pickable: false };
        self.trimming.as_deref().or(picked.map(|_| &NONE))
    }

    /// About what [`CuratedTool::trim`] would cost.
    pub fn steps_to_trim(&self, result: &ToolResult, picked: Option<&Picked>) -> usize {
        self.trimming_for(picked).map_or(0, |trimming| trim::steps_to_trim(trimming, picked, result))
    }

    /// Removes fields from `result` and cuts it to size, with notes that tell the model so.
    pub fn trim(&self, result: &mut ToolResult, picked: Option<&Picked>) {
        let Some(trimming) = self.trimming_for(picked) else { return };
        if let Some(cut) = trim::trim_result(trimming, picked, result) {
            result.content.push(Content::Note(format!("{} {}", cut.description, self.how_to_get_the_rest(&cut))));
        }
    }

    /// An upstream's protocol error can hold the same data as its results, so it is trimmed as they are.
    pub fn trim_protocol_error(&self, message: &mut String, data: &mut Option<Value>) {
        if let Some(trimming) = &self.trimming {
            trim::trim_protocol_error(trimming, message, data);
        }
    }

    /// Advice for a model whose result was cut.
    fn how_to_get_the_rest(&self, cut: &Cut) -> String {
        if !self.is_read_only() {
            return "Do not repeat the call for the rest, since it may change things; read the rest with another tool."
                .into();
        }
        let paging = self.paging_arguments();
        let narrower = if paging.is_empty() {
            "with narrower arguments".to_owned()
        } else {
            format!("in smaller pages (`{}`)", paging.join("`, `"))
        };
        if self.is_pickable() && cut.has_fields {
            format!("To get the rest, ask again {narrower}, or for fewer fields with `{PICK_ARGUMENT}`.")
        } else {
            format!("To get the rest, ask again {narrower}.")
        }
    }

    /// The arguments that the model may set and that seem to choose a page.
    fn paging_arguments(&self) -> Vec<&str> {
        self.parameters
            .iter()
            .filter(|parameter| parameter.location != Location::Path && !self.withholds(&parameter.argument))
            .map(|parameter| parameter.argument.as_str())
            .filter(|argument| is_about_paging(argument))
            .take(MAX_SUGGESTED_ARGUMENTS)
            .collect()
    }
}

fn is_about_paging(argument: &str) -> bool {
    split_words(argument).any(|word| PAGING_WORDS.contains(&word.as_str()))
}
