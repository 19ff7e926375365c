//! Where the configuration says that the database is.

use toolgate_core::settings::{At, ConfigError, Environment};

use crate::config::DatabaseConfig;
use crate::load::definition::Definition;
use crate::load::environment::{LocalEnvironment, Secrets};
use crate::load::providers::{Input, ServersDir};
use crate::store::database::{Database, Location};

/// This opens nothing.
pub fn database(input: &Input, secrets: Secrets) -> Result<Database, ConfigError> {
    let location = match input.config.database.clone().unwrap_or_default() {
        DatabaseConfig::File(path) => Location::File(input.folder().join(path)),
        DatabaseConfig::PostgresUrl(_) if input.config.state_keys.is_empty() => {
            return Err(ConfigError::new("PostgreSQL needs `state_keys`, which seal the tokens in it").at("database"));
        }
        DatabaseConfig::PostgresUrl(url) => {
            let environment = LocalEnvironment::new(input.folder(), secrets);
            Location::Postgres(environment.secret(&url).at("postgres_url").at("database")?)
        }
    };
    Ok(Database::new(location))
}

/// Whether a server in `servers_dir` has the database opened.
pub fn servers_dir_needs_database(input: &Input) -> bool {
    let needs_it = |definition: Definition| definition.config.is_ok_and(|config| config.needs_database());
    ServersDir::default().read_again(input).is_ok_and(|folder| folder.definitions().any(needs_it))
}
