//! Reading the keys, the blocks and the ended sign-ins, for a command that is given a caller.

use toolgate_core::settings::{At, ConfigError, Environment};

use crate::cli::inputs::Loaded;
use crate::cli::{CommandResult, printable};
use crate::identity::{CredentialKind, Credentials, Directory};
use crate::load::{self, Input, LocalEnvironment, Secrets};

/// Reads the database if there is one, and makes none. Without it, only the gateway's own keys and tokens are an error.
pub async fn read_if_present(loaded: &Loaded, credentials: &Credentials) -> CommandResult<()> {
    let (input, settings) = (&loaded.input, &loaded.snapshot.settings);
    let Some(kind) = credentials.kind() else { return Ok(()) };
    if kind == CredentialKind::OwnToken {
        check_state_keys(input).map_err(|error| format!("this token cannot be opened: {}", input.describe(&error)))?;
    }
    let is_own = matches!(kind, CredentialKind::ApiKey | CredentialKind::OwnToken);
    if let Some(file) = settings.directory.database().file()
        && !file.exists()
    {
        if is_own && settings.has_database {
            return Err(format!("this caller cannot be checked: there is no database at {}", file.display()).into());
        }
        return Ok(());
    }
    match read(input, &settings.directory).await {
        Ok(()) => {}
        Err(cause) if is_own => return Err(format!("this caller cannot be checked: {cause}").into()),
        Err(cause) => eprintln!("warning: blocks are not checked: {}", printable(&cause)),
    }
    Ok(())
}

/// Loading waits only briefly for a database that is followed, and a command has no later chance.
pub async fn wait_for_first_read(directory: &Directory) -> CommandResult<()> {
    if directory.is_up().is_some() && !directory.has_been_read() {
        directory.catch_up().await?;
    }
    Ok(())
}

async fn read(input: &Input, directory: &Directory) -> Result<(), String> {
    // The configuration was loaded without insisting on its secrets.
    load::database(input, Secrets::Required).map_err(|error| input.describe(&error))?;
    directory.read_once().await.map_err(|error| error.to_string())
}

fn check_state_keys(input: &Input) -> Result<(), ConfigError> {
    let environment = LocalEnvironment::new(input.folder(), Secrets::Required);
    for (position, key) in input.config.state_keys.iter().enumerate() {
        environment.secret(key).at(position).at("state_keys")?;
    }
    Ok(())
}
