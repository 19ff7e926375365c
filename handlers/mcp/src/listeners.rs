//! Who listens for a server's changes, and to which resources. The listeners share this state with the one task that
//! keeps the stream open.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::AbortHandle;

/// The stream stays open for this long after its last listener, for the next one.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Listeners {
    interest: watch::Sender<Interest>,
    /// The latest generation of the interest that listeners need no longer wait for.
    settled: watch::Sender<u64>,
    task: Mutex<Option<AbortHandle>>,
}

#[derive(Default)]
struct Interest {
    listeners: usize,
    /// The number of listeners of each resource.
    uris: BTreeMap<String, usize>,
    /// This grows when the server must be told something new.
    generation: u64,
    has_task: bool,
    /// The stream is open or being opened. If not, the next listener has it opened at once.
    has_stream: bool,
}

/// What a new listener has to do.
#[derive(Default)]
pub(crate) struct NewListener {
    /// The listener misses nothing once this generation is settled.
    pub generation: u64,
    pub must_start_task: bool,
}

/// What the server is to be told.
pub(crate) struct WantedResources {
    pub generation: u64,
    pub uris: BTreeSet<String>,
}

pub(crate) enum InterestChange {
    /// The server must be told something new.
    Changed,
    /// Nobody has listened for a while, and the task must end.
    Ended,
}

impl Listeners {
    pub fn add(&self, uris: &[String]) -> NewListener {
        let mut listener = NewListener::default();
        self.interest.send_modify(|interest| {
            let uris_before = interest.uris.len();
            for uri in uris {
                *interest.uris.entry(uri.clone()).or_default() += 1;
            }
            interest.listeners += 1;
            if interest.uris.len() != uris_before || !interest.has_task || !interest.has_stream {
                interest.generation += 1;
            }
            listener = NewListener { generation: interest.generation, must_start_task: !interest.has_task };
            interest.has_task = true;
        });
        listener
    }

    pub fn remove(&self, uris: &[String]) {
        self.interest.send_modify(|interest| {
            let uris_before = interest.uris.len();
            for uri in uris {
                if let Some(count) = interest.uris.get_mut(uri) {
                    *count -= 1;
                }
            }
            interest.uris.retain(|_, count| *count > 0);
            interest.listeners -= 1;
            if interest.uris.len() != uris_before {
                interest.generation += 1;
            }
        });
    }

    pub fn has_any(&self) -> bool {
        self.interest.borrow().listeners > 0
    }

    pub fn set_task(&self, task: AbortHandle) {
        *self.task.lock() = Some(task);
    }

    /// Closes the stream at once. The next listener starts another task.
    pub fn abort_task(&self) {
        if let Some(task) = self.task.lock().take() {
            task.abort();
            self.interest.send_modify(|interest| interest.has_task = false);
        }
    }

    pub fn wanted(&self) -> WantedResources {
        let interest = self.interest.borrow();
        WantedResources { generation: interest.generation, uris: interest.uris.keys().cloned().collect() }
    }

    pub fn mark_stream_opening(&self) {
        self.interest.send_modify(|interest| interest.has_stream = true);
    }

    pub fn mark_stream_lost(&self) {
        self.interest.send_modify(|interest| interest.has_stream = false);
    }

    /// Releases the listeners that wait for `generation`, because the server has been told of it or cannot be.
    pub fn settle(&self, generation: u64) {
        self.settled.send_modify(|settled| *settled = generation.max(*settled));
    }

    pub async fn wait_until_settled(&self, generation: u64) {
        let _ = self.settled.subscribe().wait_for(|settled| *settled >= generation).await;
    }

    /// Waits until the interest is no longer that of `generation`.
    pub async fn wait_for_change(&self, generation: u64) {
        let _ = self.interest.subscribe().wait_for(|interest| interest.generation != generation).await;
    }

    /// Waits as [`Listeners::wait_for_change`] does, but ends the task once it has been idle for long enough.
    pub async fn wait_for_change_or_end(&self, generation: u64) -> InterestChange {
        let mut interest = self.interest.subscribe();
        while interest.borrow_and_update().generation == generation {
            let is_idle = tokio::time::timeout(IDLE_TIMEOUT, interest.changed()).await.is_err();
            if is_idle && self.end_task_if_unused() {
                return InterestChange::Ended;
            }
        }
        InterestChange::Changed
    }

    /// Returns true if nobody listens. The task must then end, because the next listener starts another.
    pub fn end_task_if_unused(&self) -> bool {
        self.interest.send_if_modified(|interest| {
            interest.has_task = interest.listeners > 0;
            !interest.has_task
        })
    }
}
