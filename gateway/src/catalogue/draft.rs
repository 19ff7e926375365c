//! Curating one tool.

use std::sync::Arc;

use serde_json::json;
use toolgate_core::Tool;
use toolgate_core::reserved::same_name;
use toolgate_core::schema::{WithheldArgument, withhold};
use toolgate_core::settings::{At, ConfigError, Size, nearest};
use toolgate_core::tool::{Location, is_name_character};

use super::CuratedTool;
use super::curation::{Fill, FillValue};
use crate::catalogue::trim::{FieldPath, PICK, Trimming, pick_schema};
use crate::config::Override;

/// Less would leave no room for anything but the note that a result was cut.
const SMALLEST_RESULT: usize = 256;

/// A tool that is copied only when something about it changes.
pub(super) struct Draft<'a> {
    original: &'a Arc<CuratedTool>,
    changed: Option<Tool>,
    fills: Vec<Fill>,
    trimming: Option<Trimming>,
    /// Whether an override has asked for the output schema.
    wants_output: bool,
}

impl<'a> Draft<'a> {
    pub fn of(original: &'a Arc<CuratedTool>) -> Self {
        Self { original, changed: None, fills: Vec::new(), trimming: None, wants_output: false }
    }

    fn current(&self) -> &Tool {
        self.changed.as_ref().unwrap_or(&self.original.definition)
    }

    fn edit(&mut self) -> &mut Tool {
        self.changed.get_or_insert_with(|| self.original.revised())
    }

    pub fn finish(self) -> Arc<CuratedTool> {
        let Some(definition) = self.changed else { return self.original.clone() };
        Arc::new(CuratedTool {
            definition: definition.into(),
            fills: self.fills,
            trimming: self.trimming.map(Arc::new),
        })
    }

    /// A trimmed result no longer fits the output schema, so the tool has none.
    fn trimming(&mut self) -> &mut Trimming {
        self.edit().output = None;
        self.trimming.get_or_insert_default()
    }

    pub fn trim_as_source(&mut self, is_pickable: bool, max_size: Option<Size>) -> Result<(), ConfigError> {
        if let Some(size) = max_size {
            self.trimming().max_size = Some(checked(size)?);
        }
        if is_pickable && self.original.parameters.iter().all(|parameter| parameter.argument != PICK) {
            let mut root = self.original.input.root();
            let Some(members) = root.as_object_mut() else { return Ok(()) };
            let Some(properties) = members.entry("properties").or_insert(json!({})).as_object_mut() else {
                return Ok(());
            };
            properties.insert(PICK.into(), pick_schema());
            self.edit().input = self.original.input.with_root(&root);
            self.trimming().is_pickable = true;
        }
        Ok(())
    }

    pub fn apply_override(&mut self, of_override: usize, changes: &Override) -> Result<(), ConfigError> {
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
        let stated = toolgate_core::json::members(&hints).filter(|(_, hint)| !hint.is_null());
        tool.annotations.extend(stated.map(|(key, hint)| (key.clone(), hint.clone())));
        if changes.output_schema == Some(false) {
            tool.output = None;
        }
        if let Some(paths) = &changes.keep_fields {
            self.trimming().keep = Some(field_paths(paths).at("keep_fields")?);
        }
        if !changes.remove_fields.is_empty() {
            self.trimming().remove.extend(field_paths(&changes.remove_fields).at("remove_fields")?);
        }
        if let Some(size) = changes.max_result_size {
            self.trimming().max_size = Some(checked(size)?);
        }
        self.wants_output |= changes.output_schema == Some(true);
        if self.wants_output && self.trimming.is_some() {
            return Err(ConfigError::new("a trimmed result would not fit the schema").at("output_schema"));
        }
        for (position, key) in changes.hidden.iter().enumerate() {
            if self.take_argument(key, FillValue::LeftOut).at(position).at("hidden")? {
                let message = format!("`{key}` is required, so it cannot be hidden; give it a value under `fixed`");
                return Err(ConfigError::new(message).at(position).at("hidden"));
            }
        }
        for (position, key) in changes.fixed.keys().enumerate() {
            self.take_argument(key, FillValue::Fixed { of_override, position }).at(key).at("fixed")?;
        }
        Ok(())
    }

    /// Takes out what an override names, and tells whether it was required.
    fn take_argument(&mut self, key: &str, value: FillValue) -> Result<bool, String> {
        let parameters = &self.original.parameters;
        let named = parameters.iter().find(|parameter| parameter.argument == key);
        let named = named.or_else(|| parameters.iter().find(|parameter| parameter.wire_name == key));
        let path = named.map_or_else(|| key.split('.').collect(), |parameter| vec![parameter.argument.as_str()]);
        let taken = self.take(&path, |a, b| a == b, value)?;
        if taken.is_empty() {
            let hint = nearest(key, parameters.iter().map(|parameter| parameter.argument.as_str()));
            return Err(format!("the tool has no argument `{key}`.{hint}"));
        }
        Ok(taken.iter().any(|target| target.is_required))
    }

    pub fn bind(&mut self, position: usize, key: &str) -> Result<(), String> {
        let value = FillValue::Bound(position);
        for parameter in &self.original.parameters {
            let argument = parameter.argument.as_str();
            let inside = key.strip_prefix(&parameter.wire_name).and_then(|rest| rest.strip_prefix('.'));
            if let Some(rest) = inside {
                self.take(&[argument].into_iter().chain(rest.split('.')).collect::<Vec<_>>(), same_name, value)?;
            } else if parameter.location != Location::Body && same_name(&parameter.wire_name, key) {
                self.take(&[argument], |a, b| a == b, value)?;
            } else if argument == "body" || matches!(parameter.location, Location::Query | Location::Cookie) {
                // Many frameworks merge the body's fields with the parameters, and an object's fields become some.
                self.take(&[argument, key], same_name, value)?;
            }
        }
        Ok(())
    }

    pub fn drop_preset(&mut self, preset: &[(Location, String)]) -> Result<(), String> {
        for parameter in &self.original.parameters {
            let is_it = |(location, name): &(Location, String)| {
                *location == parameter.location && name.eq_ignore_ascii_case(&parameter.wire_name)
            };
            if preset.iter().any(is_it) {
                self.take(&[&parameter.argument], |a, b| a == b, FillValue::LeftOut)?;
            }
        }
        Ok(())
    }

    fn take(
        &mut self,
        path: &[&str],
        same: fn(&str, &str) -> bool,
        value: FillValue,
    ) -> Result<Vec<WithheldArgument>, String> {
        let input = &self.current().input;
        let mut root = input.root();
        let targets = withhold(&mut root, input.definitions(), path, same)?;
        if !targets.is_empty() {
            let tool = self.edit();
            tool.input = tool.input.with_root(&root);
            tool.withheld
                .extend(targets.iter().map(|target| target.steps.iter().map(|step| step.name.clone()).collect()));
            self.fills.extend(targets.iter().map(|target| Fill { target: target.clone(), value }));
        }
        Ok(targets)
    }
}

fn checked(size: Size) -> Result<Size, ConfigError> {
    Some(size)
        .filter(|size| size.0 >= SMALLEST_RESULT)
        .ok_or_else(|| ConfigError::new(format!("give at least {SMALLEST_RESULT} bytes")).at("max_result_size"))
}

fn field_paths(paths: &[String]) -> Result<Vec<FieldPath>, ConfigError> {
    paths.iter().enumerate().map(|(position, path)| FieldPath::parse(path).at(position)).collect()
}
