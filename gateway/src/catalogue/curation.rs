//! Changing a source's tools without editing the source: overrides, bindings and parameters that the gateway sets.

use std::sync::Arc;

use foldhash::HashSet;
use indexmap::IndexMap;
use serde_json::{Value, json};
use toolgate_core::reserved::Reserved;
use toolgate_core::schema::Step;
use toolgate_core::settings::{At, ConfigError, Period, Size, did_you_mean};
use toolgate_core::tool::Location;
use toolgate_core::{Tool, ToolSet};
use toolgate_upstream::ClaimHeader;

use super::curated::CuratedTools;
use super::draft::{ToolDraft, locate, suggest_argument};
use super::fill::FillValue;
use super::names::Prefix;
use super::polling::Polling;
use super::targets::Targets;
use super::tool::CuratedTool;
use crate::config::{Binding, Naming, OverrideEntry, Overrides, has_placeholder};
use crate::identity::connections::Connector;

/// What the configuration changes about the tools of one source.
#[derive(Clone, Debug, Default)]
pub struct Curation {
    pub(super) overrides: Overrides,
    pub(super) bindings: IndexMap<String, Binding>,
    /// The parameters that a credential or a static header sets.
    preset: Vec<(Location, String)>,
    reserved: Reserved,
    /// Whether the tools are only those that one caller is shown. If so, an override may rightly match none.
    pub is_for_one_caller: bool,
    /// Whether it is that of a template's example, whose fixed values may be placeholders.
    pub is_of_example: bool,
    /// Whether the model may pick the fields of a result.
    pub is_pickable: bool,
    pub max_result_size: Option<Size>,
    pub naming: Naming,
    /// The arguments that are hidden in every tool that has them. [`Curation::hide`] adds one.
    pub hidden: Vec<String>,
    pub claim_headers: Vec<ClaimHeader>,
    /// Where each person acts with their own account.
    pub connector: Option<Arc<Connector>>,
    /// Whether the tools have output schemas only because an override asks for those of some.
    pub drops_unwanted_outputs: bool,
    /// One for each override that has `poll`, in their order.
    pub polls: Vec<Polling>,
}

impl Curation {
    pub fn new(overrides: Overrides, bindings: IndexMap<String, Binding>, preset: Vec<(Location, String)>) -> Self {
        let bound = bindings.keys().map(|key| key.strip_prefix("body.").unwrap_or(key));
        let preset_outside_headers =
            preset.iter().filter(|(location, _)| *location != Location::Header).map(|(_, name)| name.as_str());
        let reserved = Reserved(bound.chain(preset_outside_headers).map(str::to_owned).collect());
        Self { overrides, bindings, preset, reserved, ..Self::default() }
    }

    /// Hides an argument in every tool that has it, and keeps the keys of objects from setting it in any tool.
    pub fn hide(&mut self, key: &str) {
        if !key.starts_with("body.") {
            self.reserved.0.push(key.to_owned());
        }
        self.hidden.push(key.to_owned());
    }

    pub fn reserved(&self) -> &Reserved {
        &self.reserved
    }

    pub fn timeout_of(&self, tool: &CuratedTool) -> Option<Period> {
        tool.overrides.iter().rev().find_map(|&position| self.overrides.get(position)?.changes.timeout)
    }

    pub fn polling_of(&self, tool: &CuratedTool) -> Option<&Polling> {
        self.polls.iter().rfind(|polling| tool.overrides.contains(&polling.of_override))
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
                FillValue::Hidden { .. } | FillValue::LeftOut => continue,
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
    pub(super) fn apply(&self, tools: &ToolSet, prefix: &Prefix) -> Result<Arc<CuratedTools>, ConfigError> {
        let original = CuratedTools::unchanged(tools);
        if self.changes_nothing() {
            return Ok(original);
        }
        let curated = original.revision(self.sharing_key(prefix), || self.curate_all(original.tools(), prefix))?;
        self.check_fixed_values(&original, &curated, prefix)?;
        Ok(curated)
    }

    fn changes_nothing(&self) -> bool {
        self.overrides.is_empty()
            && self.bindings.is_empty()
            && self.preset.is_empty()
            && self.claim_headers.is_empty()
            && self.hidden.is_empty()
            && self.naming == Naming::OperationId
            && !self.is_pickable
            && self.max_result_size.is_none()
    }

    /// All that the curated tools depend on. Fixed values and claims are left out, since a call looks them up.
    fn sharing_key(&self, prefix: &Prefix) -> String {
        let mut overrides = Vec::new();
        for entry in self.overrides.entries() {
            let mut changes = entry.changes.clone();
            changes.fixed.values_mut().for_each(|value| *value = Value::Null);
            overrides.push((entry.key, changes));
        }
        let reads_names = self.overrides.selectors().any(|(_, selector)| selector.names.is_some());
        let prefix = if reads_names { Some((&prefix.unadjusted, prefix.room)) } else { None };
        let bound: Vec<&String> = self.bindings.keys().collect();
        let headers: Vec<&str> = self.claim_headers.iter().map(ClaimHeader::name).collect();
        let arguments = json!([bound, self.preset, headers, self.hidden]);
        let results = json!([self.is_pickable, self.max_result_size.map(|size| size.0), self.drops_unwanted_outputs]);
        json!([overrides, prefix, self.naming, arguments, results, self.is_for_one_caller]).to_string()
    }

    fn curate_all(&self, tools: &[Arc<CuratedTool>], prefix: &Prefix) -> Result<Vec<Arc<CuratedTool>>, ConfigError> {
        self.check_bindings_are_not_preset()?;
        let targets = Targets::new(tools, self.naming, prefix);
        let overrides = targets.overrides_of_each(&self.overrides);
        let mut is_hidden_used = vec![false; self.hidden.len()];
        let mut curated = Vec::with_capacity(tools.len());
        for ((tool, name), overrides) in tools.iter().zip(&targets.names).zip(&overrides) {
            curated.push(self.curate(tool, name, prefix, overrides, &mut is_hidden_used)?);
        }
        if self.is_for_one_caller {
            return Ok(curated);
        }
        let used: HashSet<usize> = overrides.iter().flatten().map(|entry| entry.position).collect();
        for entry in self.overrides.entries().filter(|entry| !used.contains(&entry.position)) {
            if let Some(key) = entry.key {
                let hint = suggest_key(key, &curated, prefix);
                let message =
                    format!("no tool has this operationId, or this method and path (as in `GET /orders`).{hint}");
                return Err(entry.locate(ConfigError::new(message)));
            }
        }
        if let Some(position) = is_hidden_used.iter().position(|is_used| !is_used) {
            let key = &self.hidden[position];
            let hint = suggest_argument(key, &Vec::from_iter(tools.iter().map(|tool| &*tool.definition)));
            return Err(ConfigError::new(format!("no tool has the argument `{key}`.{hint}")).at(position).at("hidden"));
        }
        Ok(curated)
    }

    /// Curates one tool, and marks the entries of the source's `hidden` that it has in `is_hidden_used`.
    fn curate(
        &self,
        tool: &Arc<CuratedTool>,
        name: &str,
        prefix: &Prefix,
        overrides: &[OverrideEntry<'_>],
        is_hidden_used: &mut [bool],
    ) -> Result<Arc<CuratedTool>, ConfigError> {
        let mut draft = ToolDraft::of(tool);
        draft.rename(name);
        if let Some(size) = self.max_result_size {
            draft.limit_result_size(size)?;
        }
        if self.is_pickable {
            draft.offer_picking();
        }
        if !overrides.is_empty() {
            let new_name = overrides.iter().rev().find_map(|entry| entry.changes.name.as_deref());
            let [served_name, _] = prefix.whole_names(new_name.unwrap_or(name), tool);
            draft.apply_overrides(overrides, &served_name)?;
        }
        if self.drops_unwanted_outputs {
            draft.drop_unwanted_output();
        }
        for (position, key) in self.bindings.keys().enumerate() {
            if let Err(error) = draft.bind(position, key) {
                return Err(ConfigError::new(format!("`{}`: {error}", tool.id)).at(key).at("bind"));
            }
        }
        draft.drop_preset(&self.preset)?;
        for header in &self.claim_headers {
            draft.drop_header(header.name())?;
        }
        for (position, key) in self.hidden.iter().enumerate() {
            is_hidden_used[position] |= draft.hide_if_present(position, key).at(position).at("hidden")?;
        }
        Ok(draft.finish())
    }

    fn check_bindings_are_not_preset(&self) -> Result<(), ConfigError> {
        for key in self.bindings.keys() {
            if self.preset.iter().any(|(_, name)| name.eq_ignore_ascii_case(key))
                || self.claim_headers.iter().any(|header| header.name().eq_ignore_ascii_case(key))
            {
                let message = "`headers` or `credential` sets this too, and would replace it";
                return Err(ConfigError::new(message).at(key).at("bind"));
            }
        }
        Ok(())
    }

    /// A call does not validate fixed values, so they are validated here, against the original schemas.
    fn check_fixed_values(
        &self,
        original: &CuratedTools,
        curated: &CuratedTools,
        prefix: &Prefix,
    ) -> Result<(), ConfigError> {
        if self.overrides.entries().all(|entry| entry.changes.fixed.is_empty()) {
            return Ok(());
        }
        for tool in curated.tools() {
            let Some(original) = original.tools().get(tool.index) else { continue };
            for fill in &tool.fills {
                let FillValue::Fixed { of_override, position } = fill.value else { continue };
                let Some(entry) = self.overrides.get(of_override) else { continue };
                let Some((name, value)) = entry.changes.fixed.get_index(position) else { continue };
                if self.is_of_example && has_placeholder(value) {
                    continue;
                }
                let checked = check_value(original, &fill.target.steps, value).at(name).at("fixed");
                checked.map_err(|error| locate(entry, &prefix.whole_names(&tool.name, tool)[0], error))?;
            }
        }
        Ok(())
    }
}

/// What may have been meant by `key` in a map of overrides. It is often the name under which a tool is served.
fn suggest_key(key: &str, curated: &[Arc<CuratedTool>], prefix: &Prefix) -> String {
    let has_name =
        |tool: &Tool| tool.name == key || prefix.whole_names(&tool.name, tool).iter().any(|name| name == key);
    match curated.iter().find(|tool| has_name(tool)) {
        Some(tool) => format!(" The tool of this name has the operationId `{}`.", tool.id),
        None => did_you_mean(key, curated.iter().map(|tool| tool.id.as_str())),
    }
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
