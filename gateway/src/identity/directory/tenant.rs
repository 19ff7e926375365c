//! The values of one of the management API's tenants, as its row holds them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toolgate_core::crypto::digest;

use crate::identity::seal::Sealer;
use crate::store::database::TenantRow;

/// They are sealed together, so that no change of the row can send a secret to another URL.
///
/// It has no `Debug`, so that the secrets cannot slip into a log.
#[derive(Default, Serialize, Deserialize)]
pub struct TenantContent {
    pub values: Map<String, Value>,
    pub secrets: BTreeMap<String, String>,
}

impl TenantContent {
    /// `None` if none of the keys sealed it.
    pub fn open(row: &TenantRow, sealer: &Sealer) -> Option<Self> {
        sealer.open_json(binding(row), &row.sealed)
    }

    pub fn seal_into(&self, row: &mut TenantRow, sealer: &Sealer) {
        row.sealed = sealer.seal_json(binding(row), self);
        row.key_id = sealer.key_ids().next().unwrap_or_default().to_owned();
    }
}

fn binding(row: &TenantRow) -> [u8; 32] {
    digest(&["tenant", &row.server.id, &row.server.owner, &row.template].map(str::as_bytes))
}
