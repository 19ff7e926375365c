//! Changing a source's tools without editing the source: overrides, bindings and parameters that the gateway sets.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Value, json};
use toolgate_core::reserved::Reserved;
use toolgate_core::schema::Step;
use toolgate_core::settings::{At, ConfigError, Size, did_you_mean};
use toolgate_core::tool::Location;
use toolgate_core::{Tool, ToolSet};

use super::curated::CuratedTools;
use super::draft::ToolDraft;
use super::fill::FillValue;
use super::tool::CuratedTool;
use crate::config::{Binding, Override};

/// What the configuration changes about the tools of one source.
#[derive(Clone, Debug, Default)]
pub struct Curation {
    pub(super) overrides: IndexMap<String, Override>,
    pub(super) bindings: IndexMap<String, Binding>,
    /// The parameters that a credential or a static header sets.
    preset: Vec<(Location, String)>,
    reserved: Reserved,
    /// Whether the tools are only those that one caller is shown. If so, an override may rightly match none.
    pub is_for_one_caller: bool,
    /// Whether the model may pick the fields of a result.
    pub is_pickable: bool,
    pub max_result_size: Option<Size>,
}

impl Curation {
    pub fn new(
        overrides: IndexMap<String, Override>,
        bindings: IndexMap<String, Binding>,
        preset: Vec<(Location, String)>,
    ) -> Self {
        let bound = bindings.keys().map(|key| key.strip_prefix("body.").unwrap_or(key));
        let preset_outside_headers =
            preset.iter().filter(|(location, _)| *location != Location::Header).map(|(_, name)| name.as_str());
        let reserved = Reserved(bound.chain(preset_outside_headers).map(str::to_owned).collect());
        Self { overrides, bindings, preset, reserved, ..Self::default() }
    }

    pub fn reserved(&self) -> &Reserved {
        &self.reserved
    }

    /// The keys of the overrides that keep an argument or a field of a result from the model.
    pub fn restricting_overrides(&self) -> impl Iterator<Item = &str> {
        let restricts = |changes: &Override| {
            changes.keep_fields.is_some()
                || !changes.remove_fields.is_empty()
                || !changes.hidden.is_empty()
                || !changes.fixed.is_empty()
        };
        self.overrides.iter().filter(move |(_, changes)| restricts(changes)).map(|(key, _)| key.as_str())
    }

    pub fn has_bindings(&self) -> bool {
        !self.bindings.is_empty()
    }

    /// The path of each argument of `tool` that is filled in, with the claim that fills it. A fixed value has no claim.
    pub fn filled(&self, tool: &CuratedTool) -> Vec<(Vec<String>, Option<&str>)> {
        let mut filled = Vec::new();
        for fill in &tool.fills {
            let claim = match fill.value {
                FillValue::Bound { binding } => self.bound_claim(binding),
                FillValue::Fixed { .. } => None,
                FillValue::LeftOut => continue,
            };
            filled.push((fill.path().map(str::to_owned).collect(), claim));
        }
        filled
    }

    /// The claim that the binding at this position names.
    pub(super) fn bound_claim(&self, binding: usize) -> Option<&str> {
        let (_, binding) = self.bindings.get_index(binding)?;
        Some(&binding.claim)
    }

    /// The curated tools, which are shared with every server that curates `tools` in the same way.
    pub(super) fn apply(&self, tools: &ToolSet) -> Result<Arc<CuratedTools>, ConfigError> {
        let original = CuratedTools::unchanged(tools);
        if self.changes_nothing() {
            return Ok(original);
        }
        let curated = original.revision(self.sharing_key(), || self.curate_all(original.tools()))?;
        self.check_fixed_values(&original, &curated)?;
        Ok(curated)
    }

    fn changes_nothing(&self) -> bool {
        self.overrides.is_empty()
            && self.bindings.is_empty()
            && self.preset.is_empty()
            && !self.is_pickable
            && self.max_result_size.is_none()
    }

    /// All that the curated tools depend on. Fixed values and claims are left out, since a call looks them up.
    fn sharing_key(&self) -> String {
        let mut overrides = self.overrides.clone();
        for value in overrides.values_mut().flat_map(|changes| changes.fixed.values_mut()) {
            *value = Value::Null;
        }
        let bound: Vec<&String> = self.bindings.keys().collect();
        let max_result_bytes = self.max_result_size.map(|size| size.0);
        json!([overrides, bound, self.preset, self.is_pickable, max_result_bytes]).to_string()
    }

    fn curate_all(&self, tools: &[Arc<CuratedTool>]) -> Result<Vec<Arc<CuratedTool>>, ConfigError> {
        self.check_bindings_are_not_preset()?;
        let mut is_override_used = vec![false; self.overrides.len()];
        let mut curated = Vec::with_capacity(tools.len());
        for tool in tools {
            curated.push(self.curate(tool, &mut is_override_used)?);
        }
        for (key, is_used) in self.overrides.keys().zip(is_override_used) {
            if !is_used && !self.is_for_one_caller {
                let hint = did_you_mean(key, tools.iter().map(|tool| tool.id.as_str()));
                let message =
                    format!("no tool has this operationId, or this method and path (as in `GET /orders`).{hint}");
                return Err(ConfigError::new(message).at(key).at("overrides"));
            }
        }
        Ok(curated)
    }

    /// Curates one tool, and marks the overrides that apply to it in `is_override_used`.
    fn curate(&self, tool: &Arc<CuratedTool>, is_override_used: &mut [bool]) -> Result<Arc<CuratedTool>, ConfigError> {
        let mut draft = ToolDraft::of(tool);
        if let Some(size) = self.max_result_size {
            draft.limit_result_size(size)?;
        }
        if self.is_pickable {
            draft.offer_picking();
        }
        for key in override_keys(tool) {
            if let Some((position, _, changes)) = self.overrides.get_full(&key) {
                is_override_used[position] = true;
                draft.apply_override(position, changes).at(&key).at("overrides")?;
            }
        }
        for (position, key) in self.bindings.keys().enumerate() {
            if let Err(error) = draft.bind(position, key) {
                return Err(ConfigError::new(format!("`{}`: {error}", tool.id)).at(key).at("bind"));
            }
        }
        draft.drop_preset(&self.preset)?;
        Ok(draft.finish())
    }

    fn check_bindings_are_not_preset(&self) -> Result<(), ConfigError> {
        for key in self.bindings.keys() {
            if self.preset.iter().any(|(_, name)| name.eq_ignore_ascii_case(key)) {
                let message = "`headers` or `credential` sets this too, and would replace it";
                return Err(ConfigError::new(message).at(key).at("bind"));
            }
        }
        Ok(())
    }

    /// A call does not validate fixed values, so they are validated here, against the original schemas.
    fn check_fixed_values(&self, original: &CuratedTools, curated: &CuratedTools) -> Result<(), ConfigError> {
        if self.overrides.values().all(|changes| changes.fixed.is_empty()) {
            return Ok(());
        }
        for tool in curated.tools() {
            let Some(original) = original.tools().get(tool.index) else { continue };
            for fill in &tool.fills {
                let FillValue::Fixed { of_override, position } = fill.value else { continue };
                let Some((key, changes)) = self.overrides.get_index(of_override) else { continue };
                let Some((name, value)) = changes.fixed.get_index(position) else { continue };
                check_value(original, &fill.target.steps, value).at(name).at("fixed").at(key).at("overrides")?;
            }
        }
        Ok(())
    }
}

/// An override names a tool by its id, or by its method and path.
pub(super) fn override_keys(tool: &Tool) -> Vec<String> {
    let mut keys = vec![tool.id.clone()];
    if let Some(endpoint) = &tool.endpoint {
        keys.push(endpoint.to_string());
    }
    keys
}

/// Validates arguments that hold only `value`, at `steps`, and ignores what is wrong anywhere else in them.
fn check_value(tool: &Tool, steps: &[Step], value: &Value) -> Result<(), ConfigError> {
    let mut sample = value.clone();
    let mut pointer = String::new();
    for (levels_up, step) in steps.iter().rev().enumerate() {
        // If the last step is an array, the value is the array itself and not one of its items.
        if step.is_array && levels_up > 0 {
            sample = json!([sample]);
            pointer = format!("/0{pointer}");
        }
        sample = json!({&step.name: sample});
        pointer = format!("/{}{pointer}", step.name.replace('~', "~0").replace('/', "~1"));
    }
    match tool.input.first_violation_below(&sample, &pointer) {
        Some(violations) => Err(ConfigError::new(violations)),
        None => Ok(()),
    }
}
