//! Writing lines without ever making a worker wait for a disk or a pipe.
//!
//! Workers append to a buffer, and a thread of the sink's own writes it out. A task that must know its line to
//! be written awaits that together with all others that are ready, so that they share one write and two wake-ups.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;
use toolgate_core::settings::ConfigError;

use super::backlog::Backlog;
use super::destination::{Destination, OpenDestination};

const WRITE_INTERVAL: Duration = Duration::from_millis(100);
/// The writer is woken early once this much is pending. It is small enough to stay in the CPU's cache until then.
const BATCH_BYTES: usize = 256 * 1024;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a task waits for its line to be written.
const PATIENCE: Duration = Duration::from_secs(1);

/// The destination has not taken a line in time.
pub struct Late;

#[derive(Clone)]
pub(super) struct Sink {
    shared: Arc<Shared>,
}

/// What the workers and the writer's thread have in common.
#[derive(Default)]
struct Shared {
    /// What the sink is called in messages about it.
    name: &'static str,
    queue: Mutex<Queue>,
    has_work: Condvar,
    has_written: Condvar,
    dropped: AtomicU64,
    late: AtomicU64,
    /// The latest group of waiters gave up.
    is_late: AtomicBool,
}

#[derive(Default)]
struct Queue {
    pending: Vec<u8>,
    /// Large parts of lines, each with where it belongs in `pending`. The writer puts them there.
    insertions: Vec<(usize, Bytes)>,
    inserted_bytes: usize,
    backlog: Backlog,
    /// The group that is being gathered. Each is told when its line is written.
    waiters: Vec<oneshot::Sender<()>>,
    /// One for each group that is complete, oldest first. The writer answers it once all that is pending is written.
    receipts: VecDeque<oneshot::Sender<()>>,
    /// The writer has lines that are no longer pending and not yet written.
    is_writing: bool,
    /// Lines have been dropped since the writer last took any.
    is_dropping: bool,
}

impl Queue {
    fn pending_bytes(&self) -> usize {
        self.pending.len() + self.inserted_bytes
    }
}

impl Sink {
    pub fn start(name: &'static str, destination: Destination) -> Result<Self, ConfigError> {
        let shared = Arc::new(Shared { name, ..Shared::default() });
        let writer = Writer {
            destination: destination.open()?,
            shared: shared.clone(),
            batch: Vec::new(),
            receipts: VecDeque::new(),
            reported_drops: 0,
            is_failing: false,
        };
        std::thread::Builder::new()
            .name(name.into())
            .spawn(move || writer.run())
            .map_err(|error| ConfigError::new(error.to_string()))?;
        Ok(Self { shared })
    }

    /// Queues a line, which must end with a line break. It is dropped, counted and reported if too much is pending,
    /// in all or of its `server`. Returns whether it was queued.
    pub fn write(&self, server: Option<&str>, line: &[u8]) -> bool {
        self.enqueue(server, line.len(), |queue| queue.pending.extend_from_slice(line))
    }

    /// As [`Sink::write`], for a line whose `middle` is too large for a worker to copy.
    pub fn write_around(&self, server: &str, start: &[u8], middle: Bytes, end: &[u8]) -> bool {
        self.enqueue(Some(server), start.len() + middle.len() + end.len(), |queue| {
            queue.pending.extend_from_slice(start);
            queue.inserted_bytes += middle.len();
            queue.insertions.push((queue.pending.len(), middle));
            queue.pending.extend_from_slice(end);
        })
    }

    fn enqueue(&self, server: Option<&str>, length: usize, append: impl FnOnce(&mut Queue)) -> bool {
        let shared = &*self.shared;
        let mut queue = shared.queue.lock();
        let pending_before = queue.pending_bytes();
        if !queue.backlog.admits(server, length, pending_before) {
            shared.dropped.fetch_add(1, Ordering::Relaxed);
            let was_dropping = queue.is_dropping;
            queue.is_dropping = true;
            // The log is a sink too, so nothing may be logged under the lock.
            drop(queue);
            // This is not left to the writer, which may be stuck for good.
            if !was_dropping {
                // A field named `server` would count this line against the share that is used up.
                let name = shared.name;
                tracing::error!(share = server, "the {name} is behind, and new lines are dropped until it catches up");
            }
            return false;
        }
        append(&mut queue);
        if pending_before < BATCH_BYTES && queue.pending_bytes() >= BATCH_BYTES {
            shared.has_work.notify_one();
        }
        true
    }

    /// Ends when the operating system has every line so far. `is_queued` is what writing the line in question returned.
    pub fn written(&self, is_queued: bool) -> impl Future<Output = Result<(), Late>> + use<> {
        let (waiter, written) = oneshot::channel();
        if is_queued {
            let mut queue = self.shared.queue.lock();
            queue.waiters.push(waiter);
            let is_first = queue.waiters.len() == 1;
            drop(queue);
            if is_first {
                tokio::spawn(self.shared.clone().serve_waiters());
            }
        } else {
            self.shared.late.fetch_add(1, Ordering::Relaxed);
        }
        async { written.await.map_err(|_| Late) }
    }

    /// How many waits have ended in [`Late`].
    pub fn late(&self) -> u64 {
        self.shared.late.load(Ordering::Relaxed)
    }

    /// How many lines have been dropped in all.
    pub fn dropped(&self) -> u64 {
        self.shared.dropped.load(Ordering::Relaxed)
    }

    /// Blocks until all lines so far are written, or until it is clear that they will not be.
    pub fn flush(&self) {
        let shared = &*self.shared;
        let mut queue = shared.queue.lock();
        shared.has_work.notify_one();
        let is_unfinished = |queue: &mut Queue| queue.is_writing || !queue.pending.is_empty();
        if !shared.has_written.wait_while_for(&mut queue, is_unfinished, FLUSH_TIMEOUT).timed_out() {
            return;
        }
        let pending = memchr::memchr_iter(b'\n', &queue.pending).count();
        drop(queue);
        let name = shared.name;
        let dropped = self.dropped();
        tracing::error!(pending, dropped, "the {name} could not be written to its end, and its last lines are lost");
    }
}

impl Shared {
    /// Has the lines of one group written. The writer wakes only this task, since each wake-up from outside the runtime
    /// is a system call.
    async fn serve_waiters(self: Arc<Self>) {
        // Every task that is ready gets to join the group.
        tokio::task::yield_now().await;
        let (receipt, written) = oneshot::channel();
        let waiters = {
            let mut queue = self.queue.lock();
            // These would pile up behind a writer that is stuck.
            while queue.receipts.front().is_some_and(oneshot::Sender::is_closed) {
                queue.receipts.pop_front();
            }
            queue.receipts.push_back(receipt);
            std::mem::take(&mut queue.waiters)
        };
        self.has_work.notify_one();
        let is_late = !matches!(tokio::time::timeout(PATIENCE, written).await, Ok(Ok(())));
        let was_late = self.is_late.swap(is_late, Ordering::Relaxed);
        if is_late {
            self.late.fetch_add(waiters.len() as u64, Ordering::Relaxed);
            if !was_late {
                tracing::error!("the {} has not taken the line of a write within a second", self.name);
            }
            return;
        }
        for waiter in waiters {
            let _ = waiter.send(());
        }
    }
}

fn with_insertions(lines: &[u8], insertions: Vec<(usize, Bytes)>) -> Vec<u8> {
    let mut whole = Vec::with_capacity(lines.len() + insertions.iter().map(|(_, part)| part.len()).sum::<usize>());
    let mut copied = 0;
    for (position, part) in insertions {
        whole.extend_from_slice(&lines[copied..position]);
        whole.extend_from_slice(&part);
        copied = position;
    }
    whole.extend_from_slice(&lines[copied..]);
    whole
}

struct Writer {
    destination: OpenDestination,
    shared: Arc<Shared>,
    /// The lines that have been taken from the queue and are not yet written.
    batch: Vec<u8>,
    /// Those that wait for the batch.
    receipts: VecDeque<oneshot::Sender<()>>,
    reported_drops: u64,
    /// The latest write failed.
    is_failing: bool,
}

impl Writer {
    fn run(mut self) {
        loop {
            self.wait_for_batch();
            self.write_batch();
            if !self.is_failing {
                for receipt in self.receipts.drain(..) {
                    let _ = receipt.send(());
                }
                self.report_drops();
            }
        }
    }

    fn wait_for_batch(&mut self) {
        let mut queue = self.shared.queue.lock();
        queue.is_writing = !self.batch.is_empty();
        self.shared.has_written.notify_all();
        if (queue.pending_bytes() < BATCH_BYTES && queue.receipts.is_empty()) || self.is_failing {
            self.shared.has_work.wait_for(&mut queue, WRITE_INTERVAL);
        }
        let mut insertions = Vec::new();
        // What could not be written is tried again before anything new is taken.
        if self.batch.is_empty() {
            // The two buffers take turns, and neither keeps the memory of a backlog.
            self.batch.shrink_to(4 * BATCH_BYTES);
            std::mem::swap(&mut self.batch, &mut queue.pending);
            insertions = std::mem::take(&mut queue.insertions);
            self.receipts.append(&mut queue.receipts);
            queue.inserted_bytes = 0;
            queue.backlog.clear();
            queue.is_dropping = false;
        }
        queue.is_writing = !self.batch.is_empty();
        drop(queue);
        if !insertions.is_empty() {
            self.batch = with_insertions(&self.batch, insertions);
        }
    }

    /// Logs only the start and the end of an outage.
    fn write_batch(&mut self) {
        let name = self.shared.name;
        let outcome = self.destination.drain(&mut self.batch);
        match &outcome {
            Err(error) if !self.is_failing => {
                tracing::error!(%error, "cannot write the {name}; its lines are kept and tried again");
            }
            Ok(()) if self.is_failing => tracing::info!("the {name} is written again"),
            _ => {}
        }
        self.is_failing = outcome.is_err();
    }

    /// Says how many lines were lost since the last report, both in the log and in a line among the others.
    fn report_drops(&mut self) {
        let dropped = self.shared.dropped.load(Ordering::Relaxed) - self.reported_drops;
        if dropped == 0 {
            return;
        }
        self.reported_drops += dropped;
        tracing::error!(dropped, "the {} could not keep up, and lost lines", self.shared.name);
        // Writing to a `Vec` cannot fail.
        let _ = writeln!(self.batch, r#"{{"time":"{:.3}","dropped":{dropped}}}"#, jiff::Timestamp::now());
    }
}
