//! Telling whether a file has changed, without reading it.

use std::fs::Metadata;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use super::failures;

/// What a path led to when it was looked at. Symbolic links are followed, so swapping one is a change.
///
/// Clones share their memory, because the reader of a file and the poller each keep its stamp.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stamp(Arc<Observation>);

#[derive(Debug, PartialEq, Eq, Hash)]
struct Observation {
    path: Box<Path>,
    /// `None` if there was no such file.
    state: Option<FileState>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct FileState {
    length: u64,
    modified: Option<SystemTime>,
    inode: Inode,
    /// How often the file has become readable after a failed read.
    recoveries: u32,
}

/// Shows a replacement that keeps the length and the time of modification.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
struct Inode {
    number: u64,
    changed_seconds: i64,
    changed_nanoseconds: i64,
}

impl Stamp {
    /// Take the stamp before reading the file: a write in between then shows as a change.
    pub fn of(path: &Path) -> Self {
        Self(Arc::new(Observation { path: path.into(), state: FileState::of(path) }))
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Whether the path led to one and the same file both times, so that any change was written in place.
    pub fn is_same_file(&self, other: &Self) -> bool {
        match (&self.0.state, &other.0.state) {
            (Some(own), Some(other)) => own.inode.number == other.inode.number,
            _ => false,
        }
    }

    pub fn has_changed(&self) -> bool {
        FileState::of(&self.0.path) != self.0.state
    }
}

impl FileState {
    fn of(path: &Path) -> Option<Self> {
        let metadata = std::fs::metadata(path).ok()?;
        Some(Self {
            length: metadata.len(),
            modified: metadata.modified().ok(),
            inode: Inode::of(&metadata),
            recoveries: failures::recoveries(path),
        })
    }
}

impl Inode {
    #[cfg(unix)]
    fn of(metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self { number: metadata.ino(), changed_seconds: metadata.ctime(), changed_nanoseconds: metadata.ctime_nsec() }
    }

    #[cfg(not(unix))]
    fn of(_: &Metadata) -> Self {
        Self::default()
    }
}
