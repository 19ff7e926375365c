//! What `check` says of the database.

use std::path::Path;

use toolgate_core::settings::ConfigError;

use super::database::opens_database;
use crate::identity::Directory;
use crate::load::Input;
use crate::store::database::DatabaseError;

/// An error is what a gateway could not start with. The warning is of what it would wait for, or do without.
pub async fn check_database(input: &Input, directory: &Directory) -> Result<Option<ConfigError>, ConfigError> {
    let is_needed = opens_database(input);
    let is_left_over = input.stamp().is_some() && directory.database().file().is_some_and(Path::exists);
    if !is_needed && !is_left_over {
        return Ok(None);
    }
    let outcome = directory.database().check().await.and_then(|()| directory.read_key_if_present());
    let Err(error) = outcome else { return Ok(None) };
    let problem = ConfigError::new(error.to_string()).at("database");
    if is_needed && matches!(error, DatabaseError::Unusable(_)) { Err(problem) } else { Ok(Some(problem)) }
}
