//! How the tenants in the database reach the supervisor.

use std::sync::Arc;

use serde_json::{Map, Value};
use tokio::sync::oneshot;
use toolgate_core::settings::ConfigError;

use super::events::{Event, Events};
use super::tenant_change::{Candidate, StoredTenant, TenantChange, TenantValues};

/// Changes apply in the order of the calls, and each call returns once this replica serves its change.
#[derive(Clone)]
pub struct StoredTenants(pub(super) Events);

impl StoredTenants {
    /// Secrets are among `values`, as text. The error names the fault, and holds no secret.
    pub async fn check(
        &self,
        id: &str,
        template: &str,
        values: Map<String, Value>,
    ) -> Result<TenantValues, ConfigError> {
        let (reply, verdict) = oneshot::channel();
        self.0.send(Event::CheckTenant(Candidate { id: id.into(), template: template.to_owned(), values }, reply));
        verdict.await.unwrap_or_else(|_| Err(ConfigError::transient("the gateway is stopping")))
    }

    pub async fn put(&self, tenant: StoredTenant) {
        self.apply(TenantChange::Put(tenant)).await;
    }

    pub async fn remove(&self, id: Arc<str>) {
        self.apply(TenantChange::Remove(id)).await;
    }

    pub async fn replace_all(&self, tenants: Vec<StoredTenant>) {
        self.apply(TenantChange::ReplaceAll(tenants)).await;
    }

    async fn apply(&self, change: TenantChange) {
        let (reply, applied) = oneshot::channel();
        self.0.send(Event::ChangeTenants(change, reply));
        // There is no answer once the supervisor has stopped.
        let _ = applied.await;
    }
}
