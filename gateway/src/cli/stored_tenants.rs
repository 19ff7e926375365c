//! Reading the management API's tenants, for a command that loads servers.

use crate::cli::printable;
use crate::identity::Directory;
use crate::identity::seal::Sealer;
use crate::load::{self, Input, Secrets, StoredTenant, Supervisor};
use crate::management::read_tenants;

/// Gives `supervisor` the tenant `only`, or else all of them. It makes no database, and migrates none.
pub async fn add_stored_tenants(supervisor: &mut Supervisor, input: &Input, only: Option<&str>) {
    let config = &input.config;
    if config.templates.is_empty() || only.is_some_and(|id| config.servers.contains_key(id)) || !config.opens_database()
    {
        return;
    }
    let state_keys = (!config.state_keys.is_empty()).then(|| supervisor.snapshot().settings.sealer.clone());
    match read(input, state_keys, only).await {
        Ok(tenants) => supervisor.set_stored_tenants(tenants),
        Err(cause) => eprintln!("warning: the tenants in the database are left out: {}", printable(&cause)),
    }
}

/// It has a directory of its own, since the command may go on to write through the supervisor's.
async fn read(input: &Input, state_keys: Option<Sealer>, only: Option<&str>) -> Result<Vec<StoredTenant>, String> {
    let directory = Directory::new(load::database(input, Secrets::Required).map_err(|error| input.describe(&error))?);
    directory.use_state_keys(state_keys);
    let database = directory.database();
    let reading = async {
        if database.file().is_some_and(|file| !file.exists()) || !database.open_to_read().await? {
            return Ok(Vec::new());
        }
        directory.read_key_if_present()?;
        read_tenants(&directory, only).await
    };
    reading.await.map_err(|error| error.to_string())
}
