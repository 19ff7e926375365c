//! Making sure that a binding protects what it was written for, also after a spec has changed.

use toolgate_core::settings::{ConfigError, did_you_mean};

use super::curation::Curation;
use super::served::Catalogue;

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

    /// The key of each binding, with the names of the served tools in which it fills nothing.
    pub fn unreached<'a>(&'a self, catalogue: &'a Catalogue) -> impl Iterator<Item = (&'a str, Vec<String>)> {
        self.bindings.keys().enumerate().map(|(binding, key)| {
            let unreached = catalogue.served().filter(|(_, tool)| !tool.is_bound_by(binding));
            (key.as_str(), unreached.map(|(position, _)| catalogue.name(position)).collect())
        })
    }
}

fn unused_binding(key: &str, catalogue: &Catalogue) -> ConfigError {
    if catalogue.served().next().is_none() {
        return ConfigError::new("this source serves no tools, so nothing is bound; check `include` and `exclude`");
    }
    let parameters = catalogue.served().flat_map(|(_, tool)| &tool.parameters);
    let hint = did_you_mean(key, parameters.map(|parameter| parameter.wire_name.as_str()));
    ConfigError::new(format!("no served tool has this parameter or field.{hint}")).at(key).at("bind")
}
