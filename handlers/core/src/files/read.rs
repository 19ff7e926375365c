//! Reading a whole file, up to a limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bytesize::ByteSize;

use super::failures;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot read {}: {error}", path.display())]
    Io { path: PathBuf, error: io::Error },
    #[error("{} is over the limit of {}", path.display(), size_text(*max_bytes))]
    TooLarge { path: PathBuf, max_bytes: usize },
}

impl ReadError {
    /// Whether the same file may well be read a moment later.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self, Self::Io { error, .. } if failures::may_pass(error))
    }
}

/// A size as limits are shown: `8 MiB`, and not `8.0 MiB`.
pub(crate) fn size_text(bytes: usize) -> String {
    ByteSize(bytes as u64).display().iec().to_string().replace(".0 ", " ")
}

/// The paths of a folder's entries. After a failure, the folder counts as changed once it can be read.
pub fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    paths.inspect_err(|error| failures::note(folder, error))
}

/// Reads a file of at most `max_bytes`. After a failure, the file counts as changed once it can be read.
pub fn read(path: &Path, max_bytes: usize) -> Result<Vec<u8>, ReadError> {
    let failed = |error| {
        failures::note(path, &error);
        ReadError::Io { path: path.to_owned(), error }
    };
    let too_large = || ReadError::TooLarge { path: path.to_owned(), max_bytes };
    let file = File::open(path).map_err(failed)?;
    let length = file.metadata().map_err(failed)?.len();
    if length > max_bytes as u64 {
        return Err(too_large());
    }
    // A pipe states no length, and a file may grow, so the limit applies to the reading too.
    let mut bytes = Vec::with_capacity(length as usize + 1);
    file.take(max_bytes as u64 + 1).read_to_end(&mut bytes).map_err(failed)?;
    if bytes.len() > max_bytes {
        return Err(too_large());
    }
    Ok(bytes)
}
