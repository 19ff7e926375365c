//! Curating one tool.

use std::sync::Arc;

use serde_json::json;
use toolgate_core::reserved::same_name;
use toolgate_core::schema::{Presence, WithheldArgument, withhold};
use toolgate_core::settings::{At, ConfigError, Size, did_you_mean};
use toolgate_core::tool::{Location, Parameter, is_name_character};
use toolgate_core::{Tool, json};

use super::fill::{Fill, FillValue};
use super::tool::CuratedTool;
use super::trim::{FieldPath, PICK_ARGUMENT, Trimming, pick_schema};
use crate::config::{Override, OverrideEntry};

/// A smaller result would have room for nothing but the note that it was cut.
const MIN_RESULT_BYTES: usize = 256;

/// A tool that is being curated. It is copied only when something about it changes.
pub(super) struct ToolDraft<'a> {
    original: &'a Arc<CuratedTool>,
    changed: Option<Tool>,
    fills: Vec<Fill>,
    trimming: Option<Trimming>,
    /// The positions of the overrides that have been applied.
    overrides: Vec<usize>,
    hidden_names_in_body: Vec<usize>,
    /// Whether an override has asked for the output schema.
    wants_output_schema: bool,
}

/// How a name in the configuration is compared with one in a schema.
#[derive(Clone, Copy)]
enum Spelling {
    Exact,
    /// Any spelling matches that an API could take for the same name.
    Loose,
}

impl<'a> ToolDraft<'a> {
    pub fn of(original: &'a Arc<CuratedTool>) -> Self {
        Self {
            original,
            changed: None,
            fills: Vec::new(),
            trimming: None,
            overrides: Vec::new(),
            hidden_names_in_body: Vec::new(),
            wants_output_schema: false,
        }
    }

    pub fn finish(self) -> Arc<CuratedTool> {
        let Some(definition) = self.changed else { return self.original.clone() };
        Arc::new(CuratedTool {
            definition: Arc::new(definition),
            fills: self.fills,
            trimming: self.trimming.map(Arc::new),
            overrides: self.overrides,
            hidden_names_in_body: self.hidden_names_in_body,
        })
    }

    pub fn limit_result_size(&mut self, size: Size) -> Result<(), ConfigError> {
        if size.0 < MIN_RESULT_BYTES {
            return Err(ConfigError::new(format!("give at least {MIN_RESULT_BYTES} bytes")).at("max_result_size"));
        }
        self.edit_trimming().max_size = Some(size);
        Ok(())
    }

    /// Adds the argument by which the model picks fields, unless the tool has its own of that name.
    pub fn offer_picking(&mut self) {
        if self.original.declares(PICK_ARGUMENT) {
            return;
        }
        let mut root = self.original.input.root();
        let Some(keywords) = root.as_object_mut() else { return };
        let Some(properties) = keywords.entry("properties").or_insert(json!({})).as_object_mut() else { return };
        properties.insert(PICK_ARGUMENT.into(), pick_schema());
        self.edit().input = self.original.input.with_root(&root);
        self.edit_trimming().is_pickable = true;
    }

    pub fn rename(&mut self, name: &str) {
        if name != self.original.name {
            name.clone_into(&mut self.edit().name);
        }
    }

    /// Where two of `entries` set the same thing, the later one counts. What they hide or remove adds up.
    pub fn apply_overrides(&mut self, entries: &[OverrideEntry<'_>], served_name: &str) -> Result<(), ConfigError> {
        for &entry in entries {
            self.overrides.push(entry.position);
            self.apply_override(entry).map_err(|error| locate(entry, served_name, error))?;
        }
        self.derive_hints(entries);
        // Hiding comes last, because an argument that any entry fixes keeps its value.
        for &entry in entries {
            for (position, key) in entry.changes.hidden.iter().enumerate() {
                self.hide(key).at(position).at("hidden").map_err(|error| locate(entry, served_name, error))?;
            }
        }
        // The spec describes the reply that starts a job, and not the job's result.
        let is_polled = entries.iter().any(|entry| entry.changes.poll.is_some());
        if is_polled {
            self.edit().output = None;
        }
        let Some(&entry) = entries.iter().rfind(|entry| entry.changes.output_schema.is_some()) else { return Ok(()) };
        if entry.changes.output_schema == Some(false) {
            self.edit().output = None;
        } else if is_polled {
            let error = ConfigError::new("with `poll`, a result would not fit the schema").at("output_schema");
            return Err(locate(entry, served_name, error));
        } else if self.trimming.is_some() {
            let error = ConfigError::new("a trimmed result would not fit the schema").at("output_schema");
            return Err(locate(entry, served_name, error));
        } else {
            self.wants_output_schema = true;
        }
        Ok(())
    }

    /// Where `entries` change whether the tool only reads, the hints that they do not state follow.
    fn derive_hints(&mut self, entries: &[OverrideEntry<'_>]) {
        let is_read_only = self.current().is_read_only();
        if is_read_only == self.original.is_read_only() {
            return;
        }
        let tool = self.edit();
        tool.stated_annotations = Some(Box::new(tool.annotations.clone()));
        if entries.iter().all(|entry| entry.changes.annotations.destructive_hint.is_none()) {
            tool.annotations.insert("destructiveHint".into(), (!is_read_only).into());
        }
        if entries.iter().all(|entry| entry.changes.annotations.idempotent_hint.is_none()) {
            tool.annotations.insert("idempotentHint".into(), is_read_only.into());
        }
    }

    pub fn drop_unwanted_output(&mut self) {
        if !self.wants_output_schema && self.current().output.is_some() {
            self.edit().output = None;
        }
    }

    fn apply_override(&mut self, entry: OverrideEntry<'_>) -> Result<(), ConfigError> {
        self.override_definition(entry.changes)?;
        self.override_results(entry.changes)?;
        for (position, key) in entry.changes.fixed.keys().enumerate() {
            self.fix(key, FillValue::Fixed { of_override: entry.position, position }).at(key).at("fixed")?;
        }
        Ok(())
    }

    fn override_definition(&mut self, changes: &Override) -> Result<(), ConfigError> {
        let tool = self.edit();
        if let Some(name) = &changes.name {
            if name.is_empty() || !name.chars().all(is_name_character) {
                return Err(ConfigError::new("a tool's name is made of letters, digits, `_` and `-`").at("name"));
            }
            tool.name.clone_from(name);
        }
        if let Some(description) = &changes.description {
            tool.description.clone_from(description);
        }
        let hints = json!(changes.annotations);
        let stated = json::members(&hints).filter(|(_, hint)| !hint.is_null());
        tool.annotations.extend(stated.map(|(key, hint)| (key.clone(), hint.clone())));
        Ok(())
    }

    fn override_results(&mut self, changes: &Override) -> Result<(), ConfigError> {
        if let Some(paths) = &changes.keep_fields {
            self.edit_trimming().keep = Some(parse_field_paths(paths).at("keep_fields")?);
        }
        if !changes.remove_fields.is_empty() {
            self.edit_trimming().remove.extend(parse_field_paths(&changes.remove_fields).at("remove_fields")?);
        }
        if let Some(size) = changes.max_result_size {
            self.limit_result_size(size)?;
        }
        Ok(())
    }

    fn fix(&mut self, key: &str, value: FillValue) -> Result<(), ConfigError> {
        let path = path_of(self.original, key);
        let mut is_found = false;
        for earlier in self.fills.iter_mut().filter(|fill| fill.path().eq(path.iter().copied())) {
            earlier.value = value;
            is_found = true;
        }
        if !is_found && self.withhold(&path, Spelling::Exact, value)?.is_empty() {
            return Err(no_such_argument(self.original, key));
        }
        Ok(())
    }

    fn hide(&mut self, key: &str) -> Result<(), ConfigError> {
        let path = path_of(self.original, key);
        let targets = self.withhold(&path, Spelling::Exact, FillValue::LeftOut)?;
        if targets.is_empty() && !self.is_withheld(&path) {
            return Err(no_such_argument(self.original, key));
        }
        if targets.iter().any(|target| target.is_required) {
            return Err(ConfigError::new(format!(
                "`{key}` is required, so it cannot be hidden; give it a value under `fixed`"
            )));
        }
        Ok(())
    }

    /// Applies `key`, which is at this position in the source's `hidden`. Returns whether the tool has it.
    pub fn hide_if_present(&mut self, position: usize, key: &str) -> Result<bool, ConfigError> {
        let mut paths = vec![path_of(self.original, key)];
        // One name may stand in several places, and a spec need not spell a header alike in all its operations.
        for parameter in &self.original.parameters {
            let is_header = parameter.location == Location::Header;
            if parameter.wire_name == key || (is_header && parameter.wire_name.eq_ignore_ascii_case(key)) {
                paths.push(vec![&parameter.argument]);
            }
        }
        let mut is_present = false;
        for path in paths {
            self.withhold(&path, Spelling::Exact, FillValue::Hidden { position })?;
            is_present |= self.fills.iter().any(|fill| fill.path().eq(path.iter().copied()));
        }
        if self.body_declares(key) {
            // A draft without edits would be dropped for the original.
            self.edit();
            self.hidden_names_in_body.push(position);
        }
        Ok(is_present)
    }

    fn body_declares(&self, name: &str) -> bool {
        let input = &self.current().input;
        self.original.declares("body")
            && withhold(&mut input.root(), input.definitions(), &["body", name], same_name)
                .is_ok_and(|fields| !fields.is_empty())
    }

    /// Whether what `path` names, or something around it, has been taken out already.
    fn is_withheld(&self, path: &[&str]) -> bool {
        self.fills.iter().any(|fill| path.starts_with(&fill.path().collect::<Vec<_>>()))
    }

    /// Withholds everything that an API could read as `key`, which is the key of the binding at this position.
    pub fn bind(&mut self, binding: usize, key: &str) -> Result<(), ConfigError> {
        let value = FillValue::Bound { binding };
        for parameter in &self.original.parameters {
            let argument = parameter.argument.as_str();
            let field = key.strip_prefix(&parameter.wire_name).and_then(|rest| rest.strip_prefix('.'));
            if let Some(field) = field {
                let mut path = vec![argument];
                path.extend(field.split('.'));
                self.withhold(&path, Spelling::Loose, value)?;
            } else if parameter.location != Location::Body && same_name(&parameter.wire_name, key) {
                self.withhold(&[argument], Spelling::Exact, value)?;
            } else if argument == "body" || matches!(parameter.location, Location::Query | Location::Cookie) {
                // Many frameworks merge the body's fields with the parameters, and the fields of an object in a query
                // or a cookie are sent as parameters of their own.
                self.withhold(&[argument, key], Spelling::Loose, value)?;
            }
        }
        Ok(())
    }

    /// Withholds the parameters that a credential or a static header sets.
    pub fn drop_preset(&mut self, preset: &[(Location, String)]) -> Result<(), ConfigError> {
        for parameter in &self.original.parameters {
            if is_preset(parameter, preset) {
                self.withhold(&[&parameter.argument], Spelling::Exact, FillValue::LeftOut)?;
            }
        }
        Ok(())
    }

    /// Withholds each header that an API could take for `name`, as one behind CGI takes `X_Org` for `X-Org`.
    pub fn drop_header(&mut self, name: &str) -> Result<(), ConfigError> {
        for parameter in &self.original.parameters {
            if parameter.location == Location::Header && same_name(&parameter.wire_name, name) {
                self.withhold(&[&parameter.argument], Spelling::Exact, FillValue::LeftOut)?;
            }
        }
        Ok(())
    }

    /// Takes the properties that `path` leads to out of the input schema, and returns them.
    fn withhold(
        &mut self,
        path: &[&str],
        spelling: Spelling,
        value: FillValue,
    ) -> Result<Vec<WithheldArgument>, ConfigError> {
        let is_same: fn(&str, &str) -> bool = match spelling {
            Spelling::Exact => |left, right| left == right,
            Spelling::Loose => same_name,
        };
        let input = &self.current().input;
        let mut root = input.root();
        let targets = withhold(&mut root, input.definitions(), path, is_same)
            .map_err(|error| ConfigError::new(error.to_string()))?;
        if targets.is_empty() {
            return Ok(targets);
        }
        let tool = self.edit();
        tool.input = tool.input.with_root(&root);
        for target in &targets {
            let fill = Fill { target: target.clone(), value };
            self.edit().withheld.push(fill.path().map(str::to_owned).collect());
            self.fills.push(fill);
        }
        Ok(targets)
    }

    fn current(&self) -> &Tool {
        self.changed.as_ref().unwrap_or(&self.original.definition)
    }

    fn edit(&mut self) -> &mut Tool {
        self.changed.get_or_insert_with(|| self.original.revised())
    }

    /// A trimmed result no longer fits the output schema, so this also removes the schema.
    fn edit_trimming(&mut self) -> &mut Trimming {
        self.edit().output = None;
        self.trimming.get_or_insert_default()
    }
}

/// Says that `error` is under `entry`. An entry of a list may be about many tools, so the message then names one.
pub(super) fn locate(entry: OverrideEntry<'_>, served_name: &str, mut error: ConfigError) -> ConfigError {
    if entry.key.is_none() {
        error.message = format!("`{served_name}`: {}", error.message);
    }
    entry.locate(error)
}

/// The path of what `key` names: an argument, a parameter by its name on the wire, or a field by a path with dots.
fn path_of<'a>(tool: &'a Tool, key: &'a str) -> Vec<&'a str> {
    let by_argument = tool.parameters.iter().find(|parameter| parameter.argument == key);
    match by_argument.or_else(|| tool.parameters.iter().find(|parameter| parameter.wire_name == key)) {
        Some(parameter) => vec![&parameter.argument],
        None => key.split('.').collect(),
    }
}

fn no_such_argument(tool: &Tool, key: &str) -> ConfigError {
    ConfigError::new(format!("the tool has no argument `{key}`.{}", suggest_argument(key, &[tool])))
}

/// What may have been meant by `key`, which is no argument of `tools`.
pub(super) fn suggest_argument(key: &str, tools: &[&Tool]) -> String {
    let in_body: Vec<String> = ["body"].into_iter().chain(key.split('.')).map(str::to_owned).collect();
    if tools.iter().any(|tool| matches!(tool.input.presence(&in_body), Presence::Declared)) {
        return format!(" Did you mean `body.{key}`?");
    }
    did_you_mean(key, tools.iter().flat_map(|tool| &tool.parameters).map(|parameter| parameter.argument.as_str()))
}

fn is_preset(parameter: &Parameter, preset: &[(Location, String)]) -> bool {
    preset
        .iter()
        .any(|(location, name)| *location == parameter.location && name.eq_ignore_ascii_case(&parameter.wire_name))
}

fn parse_field_paths(paths: &[String]) -> Result<Vec<FieldPath>, ConfigError> {
    let mut parsed = Vec::new();
    for (position, path) in paths.iter().enumerate() {
        parsed.extend(FieldPath::parse_group(path).at(position)?);
    }
    Ok(parsed)
}
