//! Opening the database of a configuration.

use std::path::PathBuf;

use clap::Args;

use crate::cli::CommandResult;
use crate::cli::inputs::Inputs;
use crate::load::{self, Input, Modules, Secrets};
use crate::store::database::Database;

const NO_DATABASE: &str = "a gateway with this configuration opens no database, so it has no keys and would stop \
                           nobody; add `database`";

#[derive(Args)]
pub struct ConfigFile {
    /// The configuration file.
    #[arg(long, short, value_name = "FILE")]
    config: PathBuf,
}

impl ConfigFile {
    pub(super) fn read(&self) -> CommandResult<Input> {
        Ok(Input::read(&self.config)?)
    }

    pub(super) fn inputs(&self, modules: Modules) -> Inputs {
        Inputs::of_config(self.config.clone(), modules)
    }

    /// The database that a gateway with this configuration follows.
    ///
    /// It needs no spec and no secret but its own, so that a caller can be stopped while other things are broken.
    pub(super) async fn open(&self) -> CommandResult<Database> {
        let input = self.read()?;
        if !opens_database(&input) {
            return Err(NO_DATABASE.into());
        }
        let database = load::database(&input, Secrets::Required).map_err(|error| input.load_error(error))?;
        database.open().await?;
        Ok(database)
    }
}

/// Whether a gateway with this configuration cannot do without the database.
pub(super) fn opens_database(input: &Input) -> bool {
    input.config.opens_database() || load::servers_dir_needs_database(input)
}
