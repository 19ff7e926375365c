//! The key that is kept beside a SQLite file, for a configuration without `state_keys`.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use toolgate_core::crypto::{hex, random};

use crate::identity::seal::Sealer;
use crate::store::database::DatabaseError;

pub(super) fn read(database: &Path) -> Result<Option<Sealer>, DatabaseError> {
    let path = path_beside(database);
    match std::fs::read_to_string(&path) {
        Ok(text) => Sealer::new(&[text.trim()]).map(Some).map_err(|error| unusable(&path, error.message)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(unusable(&path, error)),
    }
}

/// Leaves alone a key that is there.
pub(super) fn create(database: &Path) -> Result<(), DatabaseError> {
    let path = path_beside(database);
    if path.exists() {
        return Ok(());
    }
    match write_new(&path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(unusable(&path, error)),
        _ => Ok(()),
    }
}

/// The file appears whole, and of processes that start together one wins. A temporary file has mode 0600.
fn write_new(path: &Path) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
    writeln!(file, "{}", hex(&random::<32>()))?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path).map(drop).map_err(|error| error.error)
}

fn path_beside(database: &Path) -> PathBuf {
    database.with_added_extension("key")
}

fn unusable(path: &Path, cause: impl std::fmt::Display) -> DatabaseError {
    DatabaseError::Unusable(format!("its key, {}: {cause}", path.display()))
}
