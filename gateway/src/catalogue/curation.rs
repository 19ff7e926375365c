//! Changing a source's tools without editing the source: overrides, bindings and parameters that the gateway sets.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Value, json};
use toolgate_core::reserved::Reserved;
use toolgate_core::schema::WithheldArgument;
use toolgate_core::settings::{At, ConfigError, Size, nearest};
use toolgate_core::tool::Location;

use super::draft::Draft;
use super::{Catalogue, CuratedTool, CuratedTools};
use crate::config::{Binding, Override};

/// An argument that was taken from the model.
#[derive(Clone, Debug)]
pub(crate) struct Fill {
    pub target: WithheldArgument,
    pub value: FillValue,
}

/// Values are named by position in the [`Curation`], so that servers that differ only in them share their tools.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FillValue {
    Bound(usize),
    Fixed { of_override: usize, position: usize },
    LeftOut,
}

#[derive(Clone, Debug, Default)]
pub struct Curation {
    pub(super) overrides: IndexMap<String, Override>,
    pub(super) bindings: IndexMap<String, Binding>,
    /// Parameters that a credential or a static header sets.
    preset: Vec<(Location, String)>,
    reserved: Reserved,
    /// The tools are only those that one caller is shown, so an override may rightly match none.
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
        let not_headers = preset.iter().filter(|(location, _)| *location != Location::Header);
        let reserved = bound.chain(not_headers.map(|(_, name)| name.as_str())).map(str::to_owned);
        Self { reserved: Reserved(reserved.collect()), overrides, bindings, preset, ..Self::default() }
    }

    pub fn reserved(&self) -> &Reserved {
        &self.reserved
    }

    pub fn has_bindings(&self) -> bool {
        !self.bindings.is_empty()
    }

    /// Refuses a binding that fills nothing in any served tool: what it was to protect has gone, or been renamed.
    pub fn check_reach(&self, catalogue: &Catalogue) -> Result<(), ConfigError> {
        let mut keys = self.bindings.keys().enumerate();
        let Some((_, key)) = keys.find(|(position, _)| !catalogue.served().any(|(_, tool)| is_bound(tool, *position)))
        else {
            return Ok(());
        };
        if catalogue.served().next().is_none() {
            return Err(ConfigError::new(
                "this source serves no tools, so nothing is bound; check `include` and `exclude`",
            ));
        }
        let names =
            catalogue.served().flat_map(|(_, tool)| &tool.parameters).map(|parameter| parameter.wire_name.as_str());
        Err(ConfigError::new(format!("no served tool has this parameter or field.{}", nearest(key, names)))
            .at(key)
            .at("bind"))
    }

    /// Each binding, with the names of the served tools in which it fills nothing.
    pub fn unreached<'a>(&'a self, catalogue: &'a Catalogue) -> impl Iterator<Item = (&'a str, Vec<String>)> {
        self.bindings.keys().enumerate().map(|(binding, key)| {
            let unreached = catalogue.served().filter(|(_, tool)| !is_bound(tool, binding));
            (key.as_str(), unreached.map(|(position, _)| catalogue.name(position)).collect())
        })
    }

    /// Each argument of `tool` that is filled in, with the claim that fills it; `None` for a fixed value.
    pub fn filled(&self, tool: &CuratedTool) -> Vec<(Vec<String>, Option<&str>)> {
        let describe = |fill: &Fill| {
            let path = fill.target.steps.iter().map(|step| step.name.clone()).collect();
            match fill.value {
                FillValue::Bound(position) => {
                    Some((path, self.bindings.get_index(position).map(|(_, it)| it.claim.as_str())))
                }
                FillValue::Fixed { .. } => Some((path, None)),
                FillValue::LeftOut => None,
            }
        };
        tool.fills.iter().filter_map(describe).collect()
    }

    /// All that [`Curation::apply`] depends on; `None` if it would change nothing.
    pub(super) fn shape(&self) -> Option<String> {
        let trims = self.is_pickable || self.max_result_size.is_some();
        if self.overrides.is_empty() && self.bindings.is_empty() && self.preset.is_empty() && !trims {
            return None;
        }
        let mut overrides = self.overrides.clone();
        overrides.values_mut().flat_map(|changes| changes.fixed.values_mut()).for_each(|value| *value = Value::Null);
        Some(
            json!([
                overrides,
                self.bindings.keys().collect::<Vec<_>>(),
                self.preset,
                self.is_pickable,
                self.max_result_size.map(|size| size.0)
            ])
            .to_string(),
        )
    }

    pub(super) fn apply(&self, tools: &Arc<CuratedTools>) -> Result<CuratedTools, ConfigError> {
        let is_preset = |key: &&String| self.preset.iter().any(|(_, name)| name.eq_ignore_ascii_case(key));
        if let Some(key) = self.bindings.keys().find(is_preset) {
            return Err(ConfigError::new("`headers` or `credential` sets this too, and would replace it")
                .at(key)
                .at("bind"));
        }
        let mut used = vec![false; self.overrides.len()];
        let mut curated = Vec::with_capacity(tools.tools().len());
        for tool in tools.tools() {
            let mut draft = Draft::of(tool);
            draft.trim_as_source(self.is_pickable, self.max_result_size)?;
            for key in [Some(tool.id.clone()), tool.endpoint.as_ref().map(ToString::to_string)].into_iter().flatten() {
                if let Some((position, _, changes)) = self.overrides.get_full(&key) {
                    used[position] = true;
                    draft.apply_override(position, changes).at(&key).at("overrides")?;
                }
            }
            for (position, key) in self.bindings.keys().enumerate() {
                draft.bind(position, key).map_err(|error| format!("`{}`: {error}", tool.id)).at(key).at("bind")?;
            }
            draft.drop_preset(&self.preset)?;
            curated.push(draft.finish());
        }
        if let Some((key, _)) = self.overrides.keys().zip(used).find(|(_, used)| !used && !self.is_for_one_caller) {
            let hint = nearest(key, tools.tools().iter().map(|tool| tool.id.as_str()));
            let message = format!("no tool has this operationId, or this method and path (as in `GET /orders`).{hint}");
            return Err(ConfigError::new(message).at(key).at("overrides"));
        }
        Ok(tools.revised(curated))
    }

    /// A fixed value is not validated in a call, so it is here.
    pub(super) fn check_fixed_values(
        &self,
        original: &CuratedTools,
        curated: &CuratedTools,
    ) -> Result<(), ConfigError> {
        if self.overrides.values().all(|changes| changes.fixed.is_empty()) {
            return Ok(());
        }
        for (tool, fill) in curated.tools().iter().flat_map(|tool| tool.fills.iter().map(move |fill| (tool, fill))) {
            let FillValue::Fixed { of_override, position } = fill.value else { continue };
            let Some((key, changes)) = self.overrides.get_index(of_override) else { continue };
            let Some((name, value)) = changes.fixed.get_index(position) else { continue };
            let Some(input) = original.tools().get(tool.index).map(|tool| &tool.input) else { continue };
            let (mut sample, mut pointer) = (value.clone(), String::new());
            for (depth, step) in fill.target.steps.iter().rev().enumerate() {
                let in_array = step.is_array && depth > 0;
                sample = json!({&step.name: if in_array { json!([sample]) } else { sample }});
                let token = step.name.replace('~', "~0").replace('/', "~1");
                pointer = format!("/{token}{}{pointer}", if in_array { "/0" } else { "" });
            }
            if let Some(faults) = input.faults_below(&sample, &pointer) {
                return Err(ConfigError::new(faults).at(name).at("fixed").at(key).at("overrides"));
            }
        }
        Ok(())
    }
}

fn is_bound(tool: &CuratedTool, binding: usize) -> bool {
    tool.fills.iter().any(|fill| fill.value == FillValue::Bound(binding))
}
