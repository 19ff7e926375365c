//! Changing a source's tools without editing the source: overrides, bindings and parameters that the gateway sets.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Catalogue;
use super::draft::Draft;
use super::reserved::{Reserved, same_name};
use crate::schema::Target;
use crate::settings::{At, Mistake, Size, nearest, not_null};
use crate::tool::Location;
use crate::{Tool, ToolSet};

/// Changes to one tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Override {
    /// The tool's name, before the source's prefix.
    pub name: Option<String>,
    pub description: Option<String>,
    pub annotations: Annotations,
    /// Optional arguments that are neither shown nor accepted. `body.a.b` reaches into the body.
    pub hidden: Vec<String>,
    /// Arguments that always have the value given, and are neither shown nor accepted.
    pub fixed: IndexMap<String, Value>,
    /// Takes the place of the source's `output_schema` for this tool.
    pub output_schema: Option<bool>,
    /// Only these fields of a result are shown, as in `items.user.name`. Arrays are passed through; `*` is any key.
    #[serde(deserialize_with = "not_null")]
    pub keep_fields: Option<Vec<String>>,
    /// These fields of a result are never shown, at any depth and in any letter case.
    pub remove_fields: Vec<String>,
    /// Takes the place of the source's `max_result_size` for this tool.
    pub max_result_size: Option<Size>,
}

impl Override {
    /// Whether the tool's results may differ from what its source gave.
    pub fn trims(&self) -> bool {
        self.keep_fields.is_some() || !self.remove_fields.is_empty() || self.max_result_size.is_some()
    }
}

/// Hints for clients, in MCP's own spelling.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub struct Annotations {
    pub title: Option<String>,
    pub read_only_hint: Option<bool>,
    pub destructive_hint: Option<bool>,
    pub idempotent_hint: Option<bool>,
    pub open_world_hint: Option<bool>,
}

/// Where a bound parameter's value comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    /// A claim of the caller's token: its name, or a JSON Pointer.
    pub claim: String,
}

/// An argument that was taken from the model.
#[derive(Clone, Debug)]
pub(crate) struct Fill {
    pub target: Target,
    pub value: FillValue,
}

impl Fill {
    /// Whether this is a field of the object `argument`, and `key` is how that is written in a query.
    pub fn is_written_as(&self, argument: &str, key: &str) -> bool {
        let names: Vec<&str> = self.target.steps.iter().map(|step| step.name.as_str()).collect();
        names.len() > 1
            && names[0] == argument
            && [&names[..], &names[1..]].iter().any(|path| same_name(key, &path.join(".")))
    }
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
    pub fn check_reach(&self, catalogue: &Catalogue) -> Result<(), Mistake> {
        let mut keys = self.bindings.keys().enumerate();
        let Some((_, key)) = keys.find(|(position, _)| !catalogue.served().any(|(_, tool)| is_bound(tool, *position)))
        else {
            return Ok(());
        };
        if catalogue.served().next().is_none() {
            return Err(Mistake::new(
                "this source serves no tools, so nothing is bound; check `include` and `exclude`",
            ));
        }
        let names =
            catalogue.served().flat_map(|(_, tool)| &tool.parameters).map(|parameter| parameter.wire_name.as_str());
        Err(Mistake::new(format!("no served tool has this parameter or field.{}", nearest(key, names)))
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
    pub fn filled(&self, tool: &Tool) -> Vec<(Vec<String>, Option<&str>)> {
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

    pub(super) fn apply(&self, tools: &ToolSet) -> Result<ToolSet, Mistake> {
        let is_preset = |key: &&String| self.preset.iter().any(|(_, name)| name.eq_ignore_ascii_case(key));
        if let Some(key) = self.bindings.keys().find(is_preset) {
            return Err(Mistake::new("`headers` or `credential` sets this too, and would replace it")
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
            return Err(Mistake::new(message).at(key).at("overrides"));
        }
        Ok(tools.revised(curated))
    }

    /// A fixed value is not validated in a call, so it is here.
    pub(super) fn check_fixed_values(&self, original: &ToolSet, curated: &ToolSet) -> Result<(), Mistake> {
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
                return Err(Mistake::new(faults).at(name).at("fixed").at(key).at("overrides"));
            }
        }
        Ok(())
    }
}

fn is_bound(tool: &Tool, binding: usize) -> bool {
    tool.fills.iter().any(|fill| fill.value == FillValue::Bound(binding))
}
