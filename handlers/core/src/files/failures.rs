//! Reads that failed. A file that can be read again counts as changed, so every reader that follows it tries again.
//!
//! A shortage of descriptors or a fault of the disk leaves no trace on the file, and what it said would never apply.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

static UNREAD: LazyLock<Mutex<HashSet<PathBuf>>> = LazyLock::new(Mutex::default);
/// How often each path has become readable again.
static RECOVERIES: LazyLock<Mutex<HashMap<PathBuf, u32>>> = LazyLock::new(Mutex::default);

pub(super) fn note(path: &Path, error: &io::Error) {
    // A file that was missing for just a moment may be back before the poller looks.
    if may_pass(error) || error.kind() == ErrorKind::NotFound {
        UNREAD.lock().insert(path.to_owned());
    }
}

/// Whether the error says nothing about what is at the path.
pub(super) fn may_pass(error: &io::Error) -> bool {
    !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory | ErrorKind::NotADirectory)
}

pub(super) fn recoveries(path: &Path) -> u32 {
    RECOVERIES.lock().get(path).copied().unwrap_or_default()
}

/// Tries each path whose last read failed.
pub(super) fn probe_all() {
    let unread = std::mem::take(&mut *UNREAD.lock());
    for path in unread {
        match probe(&path) {
            Ok(()) => {
                let mut recoveries = RECOVERIES.lock();
                let count = recoveries.entry(path).or_default();
                *count = count.wrapping_add(1);
            }
            Err(error) if may_pass(&error) => note(&path, &error),
            // Its stamp shows when it is back.
            Err(_) => {}
        }
    }
}

fn probe(path: &Path) -> io::Result<()> {
    let metadata = std::fs::metadata(path)?;
    if metadata.is_dir() {
        std::fs::read_dir(path)?;
    } else if metadata.is_file() {
        io::copy(&mut File::open(path)?.take(1), &mut io::sink())?;
    } else {
        // Opening a pipe could block the poller.
        return Err(ErrorKind::NotFound.into());
    }
    Ok(())
}
