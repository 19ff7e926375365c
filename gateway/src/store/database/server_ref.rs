//! Whose a stored row is.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A server's id with its owner. Another owner of that id inherits nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ServerRef {
    pub id: Arc<str>,
    pub owner: Arc<str>,
}

impl ServerRef {
    /// The id of the console, which no server can have.
    pub const CONSOLE: &str = "/console";
    /// What the sessions of the gateway's own pages are stored under.
    pub const PAGES: &str = "/pages";

    pub fn in_files(id: Arc<str>) -> Self {
        Self { id, owner: "files".into() }
    }

    pub fn in_namespace(id: Arc<str>, namespace: &str) -> Self {
        Self { id, owner: format!("namespace/{namespace}").into() }
    }

    pub(super) fn of_row(row: &sqlx::any::AnyRow) -> Result<Self, sqlx::Error> {
        let text = |column| sqlx::Row::try_get::<&str, _>(row, column).map(Arc::from);
        Ok(Self { id: text("server")?, owner: text("owner")? })
    }
}
