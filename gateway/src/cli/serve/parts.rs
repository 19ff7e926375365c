//! The parts of a gateway that are set up once, and that no reload changes.

use std::path::Path;
use std::sync::Arc;

use toolgate_core::settings::{At, ConfigError, Environment, SecretValue, WordOr};

use crate::config::{AuditConfig, AuditWord};
use crate::load::{Input, LoadError, LocalEnvironment, Secrets, Supervisor};
use crate::state::Gateway;
use crate::store::database::Database;
use crate::store::{Redis, Store};
use crate::telemetry::{Audit, Destination, Latencies, Recent, Telemetry, Tracing, Usage};

/// The URL of Redis, and the PEM authorities to trust for it.
type RedisSettings = (SecretValue, Option<Vec<u8>>);

/// What standard output is for.
#[derive(Clone, Copy)]
pub enum Stdout {
    AuditLog,
    /// The protocol or a command's result, so an audit log that would go there goes to standard error.
    Reserved,
}

/// A gateway with the supervisor's servers so far.
pub async fn gateway(
    input: &Input,
    supervisor: &Supervisor,
    stdout: Stdout,
    temp_folder: &Path,
) -> Result<Arc<Gateway>, LoadError> {
    let describe = |error| input.load_error(error);
    let stdout = match stdout {
        Stdout::AuditLog => Destination::Stdout,
        Stdout::Reserved => Destination::Stderr,
    };
    let audit = audit(input, stdout).map_err(describe)?;
    let directory = supervisor.snapshot().settings.directory.clone();
    let store = store(input, directory.database().clone(), temp_folder).await.map_err(describe)?;
    let tracing = tracing(input, Secrets::Required).map_err(describe)?;
    let usage = Some(Usage::start(directory, input.config.usage.retention.0));
    let mut telemetry = Telemetry { audit, tracing, usage, ..Telemetry::default() };
    if input.config.admin_listen.is_some() {
        telemetry.latencies = Some(Latencies::default());
        telemetry.recent = Some(Recent::default());
    }
    Ok(Gateway::new(supervisor.snapshot(), store, telemetry, supervisor.memory()))
}

/// `stdout` is where a log goes that is meant for standard output.
pub fn audit(input: &Input, stdout: Destination) -> Result<Option<Audit>, ConfigError> {
    let (destination, config) = match &input.config.audit {
        Some(WordOr::Word(AuditWord::None)) => return Ok(None),
        None | Some(WordOr::Word(AuditWord::Stdout)) => (stdout, AuditConfig::default()),
        Some(WordOr::Word(AuditWord::Stderr)) => (Destination::Stderr, AuditConfig::default()),
        Some(WordOr::Other(config)) => {
            let file = config.file.as_ref().map(|file| Destination::File(input.folder().join(file)));
            (file.unwrap_or(stdout), config.clone())
        }
    };
    Ok(Some(Audit::start(destination, config).at("audit")?))
}

async fn store(input: &Input, database: Arc<Database>, temp_folder: &Path) -> Result<Store, ConfigError> {
    Ok(match redis_settings(input, Secrets::Required)? {
        Some((url, authorities)) => Store::new(Some(Redis::start(url, authorities).await.at("store")?)),
        None if database.file().is_none() => Store::with_tickets_in_postgres(database),
        // No other process could open this one's states.
        None if input.config.state_keys.is_empty() => Store::new(None),
        None => Store::with_tickets_in(temp_folder),
    })
}

pub fn tracing(input: &Input, secrets: Secrets) -> Result<Option<Tracing>, ConfigError> {
    let Some(config) = &input.config.tracing else { return Ok(None) };
    let environment = LocalEnvironment::new(input.folder(), secrets);
    Tracing::start(config, &environment).at("tracing")
}

pub fn redis_settings(input: &Input, secrets: Secrets) -> Result<Option<RedisSettings>, ConfigError> {
    let Some(store) = &input.config.store else { return Ok(None) };
    let environment = LocalEnvironment::new(input.folder(), secrets);
    let authorities = match &store.ca_file {
        Some(path) => Some(environment.file(path).at("ca_file").at("store")?),
        None => None,
    };
    let url = environment.secret(&store.redis_url).at("redis_url").at("store")?;
    Ok(Some((url, authorities)))
}
