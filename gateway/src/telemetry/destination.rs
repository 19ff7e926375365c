//! Where lines are written: a standard stream, or a file that may be rotated.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use toolgate_core::settings::ConfigError;

/// A write to a pipe stays in one piece only up to this size.
const MAX_ATOMIC_WRITE: usize = 4096;

#[derive(Clone, Debug)]
pub enum Destination {
    Stdout,
    Stderr,
    File(PathBuf),
}

/// A destination that is ready to be written to.
pub(super) enum OpenDestination {
    Stdout,
    Stderr,
    File { path: PathBuf, file: File },
}

impl Destination {
    pub(super) fn open(self) -> Result<OpenDestination, ConfigError> {
        match self {
            Self::Stdout => Ok(OpenDestination::Stdout),
            Self::Stderr => Ok(OpenDestination::Stderr),
            Self::File(path) => match open_to_append(&path) {
                Ok(mut file) => {
                    // A process that was killed within a write must not spoil the next line too.
                    if ends_within_line(&path).unwrap_or(false) {
                        let _ = file.write_all(b"\n");
                    }
                    Ok(OpenDestination::File { path, file })
                }
                Err(error) => Err(ConfigError::new(format!("cannot open {}: {error}", path.display()))),
            },
        }
    }
}

impl OpenDestination {
    /// Writes all of `lines`, and removes from them what it has written. After an error, the rest is still there.
    pub fn drain(&mut self, lines: &mut Vec<u8>) -> io::Result<()> {
        let mut written = 0;
        let outcome = loop {
            if written == lines.len() {
                break Ok(());
            }
            match self.write_some(&lines[written..]) {
                Ok(0) => break Err(io::ErrorKind::WriteZero.into()),
                Ok(count) => written += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => break Err(error),
            }
        };
        lines.drain(..written);
        outcome
    }

    fn write_some(&mut self, lines: &[u8]) -> io::Result<usize> {
        match self {
            Self::Stdout => io::stdout().write(one_piece(lines)),
            Self::Stderr => io::stderr().write(one_piece(lines)),
            Self::File { path, file } => {
                if is_rotated(file, path) {
                    *file = open_to_append(path)?;
                }
                file.write(lines)
            }
        }
    }
}

/// Returns as many whole lines as a pipe takes in one piece, or the first line alone if it is longer than that.
///
/// The log and the audit log may share a pipe, and their lines must not get mixed.
fn one_piece(lines: &[u8]) -> &[u8] {
    let fitting = &lines[..lines.len().min(MAX_ATOMIC_WRITE)];
    match memchr::memrchr(b'\n', fitting).or_else(|| memchr::memchr(b'\n', lines)) {
        Some(end) => &lines[..=end],
        None => lines,
    }
}

fn open_to_append(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o640);
    options.create(true).append(true).open(path)
}

fn ends_within_line(path: &Path) -> io::Result<bool> {
    if !path.is_file() {
        return Ok(false);
    }
    let (mut file, mut last) = (File::open(path)?, [0]);
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last)?;
    Ok(last != *b"\n")
}

/// Whether `path` no longer leads to the open file.
fn is_rotated(file: &File, path: &Path) -> bool {
    file.metadata().ok().map(file_identity) != path.metadata().ok().map(file_identity)
}

#[cfg(unix)]
fn file_identity(metadata: Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::ino(&metadata)
}

#[cfg(not(unix))]
fn file_identity(metadata: Metadata) -> Option<std::time::SystemTime> {
    metadata.created().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_piece_is_whole_lines_within_4_kib_or_one_longer_line() {
        for (lengths, piece) in [(&[10, 20][..], 30), (&[2048, 2048, 10], 4096), (&[10, 4090], 10), (&[5000, 10], 5000)]
        {
            let lines: String = lengths.iter().map(|length| "x".repeat(length - 1) + "\n").collect();
            assert_eq!(one_piece(lines.as_bytes()).len(), piece, "{lengths:?}");
        }
    }
}
