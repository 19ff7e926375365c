//! `McpServer` resources, from a cluster or from manifests.

use std::sync::Arc;

use crate::config::Config;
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

    /// Leaves out the resources that `main` does not grant their server id.
    pub(super) fn definitions(&self, main: &Config) -> impl Iterator<Item = Definition> {
        self.0.iter().flatten().filter_map(move |resource| {
            let tenancy = Tenancy::of(resource, main).ok()?;
            Some(Definition {
                id: resource.name.name.as_str().into(),
                config: resource.config.clone(),
                origin: Origin::Resource(resource.name.clone()),
                tenancy: Some(Arc::new(tenancy)),
            })
        })
    }

    /// The resources that have no server id, each with the reason. `holder_of` tells who has an id.
    pub fn turned_away<'a>(&self, main: &Config, holder_of: impl Fn(&str) -> Option<&'a Origin>) -> Vec<Entry> {
        let mut entries = Vec::new();
        for resource in self.0.iter().flatten() {
            let id = &resource.name.name;
            let origin = Origin::Resource(resource.name.clone());
            if holder_of(id).is_some_and(|holder| holder.namespace() == origin.namespace()) {
                continue;
            }
            let problem = match Tenancy::of(resource, main) {
                Ok(_) => format!("the server id `{id}` is taken"),
                Err(error) => error.to_string(),
            };
            entries.push(Entry { server: None, problem: Some(problem.into()), is_pending: false, origin });
        }
        entries
    }
}
