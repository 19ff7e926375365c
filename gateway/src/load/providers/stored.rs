//! The tenants in the database.

use std::sync::Arc;

use foldhash::HashMap;

use crate::config::{Config, ServerConfig};
use crate::load::definition::Definition;
use crate::load::tenant_change::StoredTenant;
use crate::state::Origin;

/// By id.
pub type Stored = HashMap<Arc<str>, StoredRecord>;

#[derive(PartialEq)]
pub struct StoredRecord {
    pub owner: Arc<str>,
    pub given: Arc<ServerConfig>,
}

impl StoredRecord {
    pub fn of(tenant: StoredTenant) -> (Arc<str>, Self) {
        (tenant.id, Self { owner: tenant.owner, given: tenant.values.into_config().into() })
    }

    pub fn is_built_at_load(&self, main: &Config) -> bool {
        let template = self.given.template.as_ref().and_then(|name| main.templates.get(name));
        template.is_some_and(|template| !template.shares_tools())
    }

    pub fn definition(&self, id: &Arc<str>) -> Definition {
        Definition::new(id.clone(), self.given.clone(), Origin::Stored(self.owner.clone()))
    }
}
