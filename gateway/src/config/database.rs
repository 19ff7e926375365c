//! Where the database is.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolgate_core::settings::Secret;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DatabaseConfig {
    /// A SQLite file, which is made if it is not there. One machine's processes may share it.
    File(PathBuf),
    /// A `postgres://` URL, for several replicas. It needs `state_keys`.
    PostgresUrl(Secret),
}

impl Default for DatabaseConfig {
    fn default() -> Self {
        Self::File("toolgate.db".into())
    }
}
