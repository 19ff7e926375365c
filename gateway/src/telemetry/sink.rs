//! Writing lines without ever making a worker wait for a disk or a pipe.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

const INTERVAL: Duration = Duration::from_millis(100);
/// Small enough to stay in the CPU's cache until it is written.
const WRITE_FROM: usize = 256 * 1024;
/// About 250,000 audit records. Past this, lines are dropped, counted and reported.
const MOST_PENDING: usize = 64 << 20;
const LONGEST_FLUSH: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub enum Destination {
    Stdout,
    Stderr,
    File(PathBuf),
}

#[derive(Clone)]
pub(super) struct Sink(Arc<Shared>);

#[derive(Default)]
struct Shared {
    name: &'static str,
    state: Mutex<State>,
    has_work: Condvar,
    has_written: Condvar,
    dropped: AtomicU64,
}

#[derive(Default)]
struct State {
    pending: Vec<u8>,
    /// The writer has lines that are no longer pending and not yet written.
    is_writing: bool,
    /// Lines have been dropped since the writer last took any.
    is_dropping: bool,
}

impl Sink {
    pub fn start(name: &'static str, destination: Destination) -> Result<Self, String> {
        let file = match &destination {
            Destination::File(path) => {
                Some(open(path).map_err(|error| format!("cannot open {}: {error}", path.display()))?)
            }
            _ => None,
        };
        let shared = Arc::new(Shared { name, ..Shared::default() });
        let mut writer = Writer { destination, file, shared: shared.clone(), reported: 0, is_failing: false };
        std::thread::Builder::new().name(name.into()).spawn(move || writer.run()).map_err(|error| error.to_string())?;
        Ok(Self(shared))
    }

    pub fn write(&self, line: &[u8]) {
        let mut state = self.0.state.lock();
        let before = state.pending.len();
        if before > MOST_PENDING {
            self.0.dropped.fetch_add(1, Ordering::Relaxed);
            let is_first = !std::mem::replace(&mut state.is_dropping, true);
            drop(state);
            // Said here, because the writer may be stuck for good.
            if is_first {
                tracing::error!("the {} is not being written, and new lines are dropped until it is", self.0.name);
            }
            return;
        }
        state.pending.extend_from_slice(line);
        if before < WRITE_FROM && state.pending.len() >= WRITE_FROM {
            self.0.has_work.notify_one();
        }
    }

    pub fn dropped(&self) -> u64 {
        self.0.dropped.load(Ordering::Relaxed)
    }

    /// Blocks until all lines so far are written, or until it is clear that they will not be.
    pub fn flush(&self) {
        let mut state = self.0.state.lock();
        self.0.has_work.notify_one();
        let is_unfinished = |state: &mut State| state.is_writing || !state.pending.is_empty();
        if self.0.has_written.wait_while_for(&mut state, is_unfinished, LONGEST_FLUSH).timed_out() {
            let pending = state.pending.iter().filter(|byte| **byte == b'\n').count();
            drop(state);
            let (name, dropped) = (self.0.name, self.dropped());
            tracing::error!(
                pending,
                dropped,
                "the {name} could not be written to its end, and its last lines are lost"
            );
        }
    }
}

struct Writer {
    destination: Destination,
    file: Option<File>,
    shared: Arc<Shared>,
    /// How many drops have been reported.
    reported: u64,
    is_failing: bool,
}

impl Writer {
    fn run(&mut self) {
        let (name, mut batch) = (self.shared.name, Vec::new());
        loop {
            {
                let mut state = self.shared.state.lock();
                state.is_writing = !batch.is_empty();
                self.shared.has_written.notify_all();
                if state.pending.len() < WRITE_FROM || self.is_failing {
                    self.shared.has_work.wait_for(&mut state, INTERVAL);
                }
                // What could not be written is tried again first.
                if batch.is_empty() {
                    batch.shrink_to(4 * WRITE_FROM);
                    std::mem::swap(&mut batch, &mut state.pending);
                    state.is_dropping = false;
                }
                state.is_writing = !batch.is_empty();
            }
            let outcome = self.write_out(&mut batch);
            if let Some(error) = outcome.as_ref().err().filter(|_| !self.is_failing) {
                tracing::error!(%error, "cannot write the {name}; its lines are kept and tried again");
            } else if self.is_failing && outcome.is_ok() {
                tracing::info!("the {name} is written again");
            }
            self.is_failing = outcome.is_err();
            let dropped = self.shared.dropped.load(Ordering::Relaxed) - self.reported;
            if dropped > 0 && !self.is_failing {
                self.reported += dropped;
                tracing::error!(dropped, "the {name} could not keep up, and lost lines");
                let _ = writeln!(batch, r#"{{"time":"{:.3}","dropped":{dropped}}}"#, jiff::Timestamp::now());
            }
        }
    }

    /// Removes from `batch` what it has written.
    fn write_out(&mut self, batch: &mut Vec<u8>) -> io::Result<()> {
        let mut written = 0;
        let mut write_all = || {
            while written < batch.len() {
                match self.write_some(&batch[written..]) {
                    Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                    Ok(count) => written += count,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        };
        let outcome = write_all();
        batch.drain(..written);
        outcome
    }

    fn write_some(&mut self, lines: &[u8]) -> io::Result<usize> {
        match &self.destination {
            Destination::Stdout => io::stdout().write(one_piece(lines)),
            Destination::Stderr => io::stderr().write(one_piece(lines)),
            Destination::File(path) => match self.file.as_mut().filter(|file| is_at(file, path)) {
                Some(file) => file.write(lines),
                None => self.file.insert(open(path)?).write(lines),
            },
        }
    }
}

/// The log and the audit log may share a pipe, where only writes of up to 4 KiB stay in one piece. A longer line goes
/// alone.
fn one_piece(lines: &[u8]) -> &[u8] {
    let is_end = |byte: &u8| *byte == b'\n';
    let end = lines[..lines.len().min(4096)].iter().rposition(is_end).or_else(|| lines.iter().position(is_end));
    end.map_or(lines, |end| &lines[..=end])
}

fn open(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o640);
    options.create(true).append(true).open(path)
}

/// False once the file has been rotated away.
fn is_at(file: &File, path: &Path) -> bool {
    #[cfg(unix)]
    let identity = |metadata: std::fs::Metadata| std::os::unix::fs::MetadataExt::ino(&metadata);
    #[cfg(not(unix))]
    let identity = |metadata: std::fs::Metadata| metadata.created().ok();
    file.metadata().ok().map(identity) == path.metadata().ok().map(identity)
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
