//! `McpServer` resources, from a cluster or from manifests.

use foldhash::HashMap;
use toolgate_core::settings::ConfigError;

use crate::config::{Config, Restrictions, ServerConfig};
use crate::load::definition::Definition;
use crate::load::resource::Resource;
use crate::load::tenancy::Tenancy;
use crate::state::{Entry, Origin};

/// Oldest first, which settles who has a contested server id. The default is from before the cluster has answered.
#[derive(Default)]
pub struct Resources(Option<Vec<Resource>>);

impl Resources {
    pub fn listed(resources: Vec<Resource>) -> Self {
        Self(Some(resources))
    }

    pub fn is_listed(&self) -> bool {
        self.0.is_some()
    }

    /// Each resource with what it may reach, or with the reason why `main` does not let it be a server.
    fn admitted(&self, main: &Config) -> impl Iterator<Item = (&Resource, Result<Tenancy, ConfigError>)> {
        let mut counts = HashMap::<&str, usize>::default();
        self.0.iter().flatten().map(move |resource| {
            let tenancy = Tenancy::of(resource, main).and_then(|tenancy| {
                let count = counts.entry(&resource.name.namespace).or_default();
                *count += 1;
                let max = tenancy.grant.max_servers;
                if *count > max {
                    let message = format!("this namespace already has the {max} servers that `max_servers` grants it");
                    return Err(ConfigError::new(message));
                }
                Ok(tenancy)
            });
            (resource, tenancy)
        })
    }

    /// Leaves out the resources that are not admitted.
    pub(super) fn definitions(&self, main: &Config) -> impl Iterator<Item = Definition> {
        self.admitted(main).filter_map(|(resource, tenancy)| {
            let tenancy = tenancy.ok()?;
            let definition = Definition {
                id: resource.name.name.as_str().into(),
                config: resource.config.clone(),
                salvaged: resource.salvaged.clone(),
                origin: Origin::Resource(resource.name.clone()),
                tenancy: None,
                filling: None,
            };
            // A template is the operator's, so it is not held to the grant. Only the values are the resource's.
            Some(match resource.config.as_deref() {
                Ok(ServerConfig { template: Some(name), values, .. }) => match tenancy.tenant(name, values, main) {
                    Ok(given) => Definition { config: Ok(given.into()), ..definition },
                    Err(error) => definition.failed(error, Restrictions::total()),
                },
                _ => Definition { tenancy: Some(tenancy.into()), ..definition },
            })
        })
    }

    /// The resources that have no server id, each with the reason. `holder_of` tells who has an id.
    pub fn turned_away<'a>(&self, main: &Config, holder_of: impl Fn(&str) -> Option<&'a Origin>) -> Vec<Entry> {
        let mut entries = Vec::new();
        for (resource, tenancy) in self.admitted(main) {
            let id = &resource.name.name;
            let origin = Origin::Resource(resource.name.clone());
            if holder_of(id).is_some_and(|holder| holder.namespace() == origin.namespace()) {
                continue;
            }
            let problem = match tenancy {
                Ok(_) => format!("the server id `{id}` is taken"),
                Err(error) => error.to_string(),
            };
            entries.push(Entry::refused(origin, &problem));
        }
        entries
    }
}
