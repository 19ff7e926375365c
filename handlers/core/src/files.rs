//! Noticing that a file has changed.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// What a path led to when it was looked at. Symbolic links are followed, so swapping one is a change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    path: PathBuf,
    state: Option<State>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct State {
    length: u64,
    modified: Option<SystemTime>,
    identity: (u64, i64, i64),
}

impl Stamp {
    /// Take the stamp before reading the file: a write in between then shows as a change.
    pub fn of(path: &Path) -> Self {
        Self { path: path.to_owned(), state: state_of(path) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn has_changed(&self) -> bool {
        state_of(&self.path) != self.state
    }
}

fn state_of(path: &Path) -> Option<State> {
    let metadata = std::fs::metadata(path).ok()?;
    #[cfg(unix)]
    let identity = {
        use std::os::unix::fs::MetadataExt;
        (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
    };
    #[cfg(not(unix))]
    let identity = (0, 0, 0);
    Some(State { length: metadata.len(), modified: metadata.modified().ok(), identity })
}

/// Reads a file of at most `most_bytes`. The error names the file.
pub fn read(path: &Path, most_bytes: usize) -> Result<Vec<u8>, String> {
    use std::io::Read;
    let failed = |error: std::io::Error| format!("cannot read {}: {error}", path.display());
    let too_large = || format!("{} is over the limit of {}", path.display(), crate::settings::Size(most_bytes));
    let file = std::fs::File::open(path).map_err(failed)?;
    let length = file.metadata().map_err(failed)?.len();
    if length > most_bytes as u64 {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(length as usize + 1);
    file.take(most_bytes as u64 + 1).read_to_end(&mut bytes).map_err(failed)?;
    if bytes.len() > most_bytes { Err(too_large()) } else { Ok(bytes) }
}
