//! A tenant as the API shows it.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use super::conditions::etag;
use crate::identity::TenantContent;
use crate::management::tenant_rows::UNREADABLE;
use crate::state::{Origin, Snapshot, server_url};
use crate::store::database::{TenantRow, timestamp};

#[derive(Serialize, JsonSchema)]
pub struct Tenant {
    id: String,
    /// What its MCP clients connect to.
    url: String,
    template: String,
    /// Those that were given, without the secrets.
    values: Map<String, Value>,
    /// The names of the secrets that were given.
    secrets: Vec<String>,
    /// Why this replica does not serve it as it is stored.
    problem: Option<String>,
    /// For `If-Match`. The `ETag` header has it too.
    pub etag: String,
    created_at: String,
    updated_at: String,
}

impl Tenant {
    pub fn of(row: &TenantRow, snapshot: &Snapshot) -> Self {
        let id = &*row.server.id;
        let content = TenantContent::open(row, &snapshot.settings.directory.sealer());
        let problem = match snapshot.servers.summary(id) {
            _ if content.is_none() => Some(UNREADABLE),
            Some(entry) if !matches!(entry.origin.home(), Origin::Stored(_)) => {
                Some("a file has a server with this id, which is served instead")
            }
            Some(entry) => entry.problem.as_deref(),
            None => None,
        };
        let TenantContent { values, secrets } = content.unwrap_or_default();
        Self {
            id: id.to_owned(),
            url: server_url(&snapshot.settings.public_url, id),
            template: row.template.clone(),
            values,
            secrets: secrets.into_keys().collect(),
            problem: problem.map(str::to_owned),
            etag: etag(row),
            created_at: timestamp(row.created_at),
            updated_at: timestamp(row.updated_at),
        }
    }
}
