//! Whose a stored row is.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toolgate_core::crypto::{hex, random};

const TENANT_PREFIX: &str = "tenant/";

/// A server's id with its owner. Another owner of that id inherits nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ServerRef {
    pub id: Arc<str>,
    pub owner: Arc<str>,
}

impl ServerRef {
    /// The id of the console, which no server can have.
    pub const CONSOLE: &str = "/console";
    /// The id of the management API.
    pub const MANAGEMENT: &str = "/management";
    /// What the sessions of the gateway's own pages are stored under.
    pub const PAGES: &str = "/pages";

    pub fn in_files(id: Arc<str>) -> Self {
        Self { id, owner: "files".into() }
    }

    pub fn in_namespace(id: Arc<str>, namespace: &str) -> Self {
        Self { id, owner: format!("namespace/{namespace}").into() }
    }

    pub fn of_new_tenant(id: &str) -> Self {
        Self { id: id.into(), owner: format!("{TENANT_PREFIX}{}", hex(&random::<12>())).into() }
    }

    pub(super) fn is_tenant(&self) -> bool {
        self.owner.starts_with(TENANT_PREFIX)
    }

    /// What its rate limits, sessions and request states are kept under. A tenant's owner is its alone.
    pub fn state_name(&self) -> &Arc<str> {
        if self.is_tenant() { &self.owner } else { &self.id }
    }

    /// What people are told that `id` is, if it is the console's or the management API's.
    pub fn name_of_admin_path(id: &str) -> Option<&'static str> {
        match id {
            Self::CONSOLE => Some("the console"),
            Self::MANAGEMENT => Some("the management API"),
            _ => None,
        }
    }

    pub(super) fn of_row(row: &sqlx::any::AnyRow) -> Result<Self, sqlx::Error> {
        let text = |column| sqlx::Row::try_get::<&str, _>(row, column).map(Arc::from);
        Ok(Self { id: text("server")?, owner: text("owner")? })
    }
}
