//! From the rows of tenants to what the supervisor serves.

use crate::identity::{Directory, TenantContent};
use crate::load::{StoredTenant, TenantValues};
use crate::store::database::{DatabaseError, Page, TenantRow};

pub const UNREADABLE: &str = "it was sealed with a key that is not among `state_keys`";
const PAGE_ROWS: u32 = 1000;

/// The tenant `only`, or else all of them. Those that none of the keys opens are left out, and logged.
pub async fn read_tenants(directory: &Directory, only: Option<&str>) -> Result<Vec<StoredTenant>, DatabaseError> {
    let database = directory.database();
    let (mut tenants, mut unreadable) = (Vec::new(), Vec::new());
    let mut add = |row: TenantRow| match TenantContent::open(&row, &directory.sealer()) {
        Some(TenantContent { values, secrets }) => {
            let values = TenantValues { template: row.template, values, secrets };
            tenants.push(StoredTenant { id: row.server.id, owner: row.server.owner, values });
        }
        None => unreadable.push(row.server.id),
    };
    if let Some(id) = only {
        database.tenant(id).await?.into_iter().for_each(&mut add);
    } else {
        let mut after = std::sync::Arc::<str>::default();
        loop {
            let rows = database.tenants(None, Page { after: &after, limit: PAGE_ROWS }).await?;
            let Some(last) = rows.last() else { break };
            after = last.server.id.clone();
            rows.into_iter().for_each(&mut add);
        }
    }
    if let Some(first) = unreadable.first() {
        tracing::error!(tenants = unreadable.len(), "the tenant `{first}` is not served: {UNREADABLE}");
    }
    Ok(tenants)
}
