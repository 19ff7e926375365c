//! Making sure that a binding protects what it was written for, also after a spec has changed.

use std::sync::Arc;

use foldhash::HashMap;
use toolgate_core::settings::{ConfigError, did_you_mean};

use super::curation::Curation;
use super::served::Catalogue;
use super::tool::CuratedTool;

/// The tools of a source, with the curation that says what their bindings are.
#[derive(Clone)]
pub struct CuratedCatalogue {
    pub curation: Arc<Curation>,
    pub catalogue: Arc<Catalogue>,
}

impl CuratedCatalogue {
    /// Refuses a tool that is still served, but without a binding that it had in `before` and that is still wanted.
    pub fn check_keeps_bindings(&self, before: &Self) -> Result<(), ConfigError> {
        if !self.curation.has_bindings() || self.catalogue.id() == before.catalogue.id() {
            return Ok(());
        }
        let earlier_tools = before.catalogue.tool_set().tools();
        for (position, earlier) in self.catalogue.kept_from(&before.catalogue) {
            if let Some(key) = self.lost_binding(position, &before.curation.bindings_of(&earlier_tools[earlier])) {
                let name = self.catalogue.name(position);
                let message = format!(
                    "this would no longer reach the tool `{name}`; bind what has taken its place, \
                     or put the tool's name under `unbound` or `exclude`"
                );
                return Err(ConfigError::new(message).at(key).at("bind"));
            }
        }
        Ok(())
    }

    /// The key of a binding that the tool at `position` `had` and lacks, unless a binding that it has gained gives it
    /// the same claim, or `unbound` names it.
    pub fn lost_binding<'a>(&self, position: usize, had: &HashMap<&'a str, &str>) -> Option<&'a str> {
        if had.is_empty() || self.catalogue.is_unbound_by_name(position) {
            return None;
        }
        let has = self.curation.bindings_of(self.catalogue.tool_set().tools().get(position)?);
        let is_replaced = |claim: &str| has.iter().any(|(key, own)| *own == claim && !had.contains_key(key));
        let lost = had.keys().copied().filter(|key| {
            let Some(binding) = self.curation.bindings.get(*key) else { return false };
            !has.contains_key(key) && !is_replaced(&binding.claim)
        });
        lost.min()
    }
}

impl Catalogue {
    /// The position of each served tool that `before` served too, and its position there.
    pub fn kept_from(&self, before: &Self) -> Vec<(usize, usize)> {
        let by_id: HashMap<&str, usize> =
            before.served().map(|(position, tool)| (tool.id.as_str(), position)).collect();
        let by_route: HashMap<String, usize> =
            before.served().filter_map(|(position, tool)| Some((route(tool)?, position))).collect();
        let earlier = |tool: &CuratedTool| by_id.get(tool.id.as_str()).or_else(|| by_route.get(&route(tool)?)).copied();
        self.served().filter_map(|(position, tool)| Some((position, earlier(tool)?))).collect()
    }
}

/// The method and path without the names of parameters, which stay the same when an operation is renamed.
fn route(tool: &CuratedTool) -> Option<String> {
    let endpoint = tool.endpoint.as_ref()?;
    let literals: Vec<&str> = endpoint.path.split(['{', '}']).step_by(2).collect();
    Some(format!("{} {}", endpoint.method, literals.join("{}")))
}

impl Curation {
    /// Refuses a binding that fills nothing in any served tool: what it was to protect has gone, or been renamed.
    pub fn check_binding_coverage(&self, catalogue: &Catalogue) -> Result<(), ConfigError> {
        for (binding, key) in self.bindings.keys().enumerate() {
            if !catalogue.served().any(|(_, tool)| tool.is_bound_by(binding)) {
                return Err(unused_binding(key, catalogue));
            }
        }
        Ok(())
    }

    /// A warning for each tool that `unbound` names although every binding reaches it. It could lose them unnoticed.
    pub(super) fn needless_waivers(&self, catalogue: &Catalogue) -> Vec<ConfigError> {
        let mut warnings = Vec::new();
        for (position, tool) in catalogue.served() {
            if catalogue.is_unbound_by_name(position) && self.bindings_of(tool).len() == self.bindings.len() {
                let name = catalogue.name(position);
                let message = format!("every binding reaches `{name}`; remove it, or a spec could take them from it");
                warnings.push(ConfigError::new(message).at("names").at("unbound"));
            }
        }
        warnings
    }

    /// The claim of each binding that reaches `tool`, by the binding's key.
    pub fn bindings_of(&self, tool: &CuratedTool) -> HashMap<&str, &str> {
        let reaching = self.bindings.iter().enumerate().filter(|(position, _)| tool.is_bound_by(*position));
        reaching.map(|(_, (key, binding))| (key.as_str(), binding.claim.as_str())).collect()
    }

    /// The key of each binding, with the names of the served tools in which it fills nothing.
    pub fn unreached<'a>(&'a self, catalogue: &'a Catalogue) -> impl Iterator<Item = (&'a str, Vec<String>)> {
        self.bindings.keys().enumerate().map(|(binding, key)| {
            let unreached = catalogue.served().filter(|(_, tool)| !tool.is_bound_by(binding));
            (key.as_str(), unreached.map(|(position, _)| catalogue.name(position)).collect())
        })
    }
}

fn unused_binding(key: &str, catalogue: &Catalogue) -> ConfigError {
    let chosen = || catalogue.served().chain(catalogue.skipped());
    if chosen().next().is_none() {
        return ConfigError::new("this source serves no tools, so nothing is bound; check `include` and `exclude`");
    }
    let parameters = chosen().flat_map(|(_, tool)| &tool.parameters);
    let hint = did_you_mean(key, parameters.map(|parameter| parameter.wire_name.as_str()));
    ConfigError::new(format!("no served tool has this parameter or field.{hint}")).at(key).at("bind")
}
