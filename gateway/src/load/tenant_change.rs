//! What the supervisor is told of the tenants in the database.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::config::{ServerConfig, Setting};

/// A checked `{template, values}`. The secrets are apart, so that no change of the template can make data of one.
#[derive(Clone, PartialEq)]
pub struct TenantValues {
    pub template: String,
    pub values: Map<String, Value>,
    pub secrets: BTreeMap<String, String>,
}

pub struct StoredTenant {
    pub id: Arc<str>,
    /// Each creation of a tenant has another.
    pub owner: Arc<str>,
    pub values: TenantValues,
}

impl TenantValues {
    pub(super) fn into_config(self) -> ServerConfig {
        let data = self.values.into_iter().map(|(name, value)| (name.into(), Setting::Data(value)));
        let secrets = self.secrets.into_iter().map(|(name, text)| (name.into(), Setting::SecretText(text.into())));
        ServerConfig::of_tenant(self.template, data.chain(secrets).collect())
    }
}

pub enum TenantChange {
    Put(StoredTenant),
    Remove(Arc<str>),
    ReplaceAll(Vec<StoredTenant>),
}

/// A tenant that is about to be stored.
pub struct Candidate {
    pub id: Arc<str>,
    pub template: String,
    pub values: Map<String, Value>,
}
