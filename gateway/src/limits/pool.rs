//! The threads for costly synchronous work, which would hold up every connection of an I/O worker.

use std::hash::BuildHasher;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::oneshot;
use toolgate_core::Caller;
use toolgate_core::budget::{self, OverBudget};
use toolgate_core::failure::{Blame, Classify, Retry};

use super::turns::{Owner, Turns};

/// What a call may spend on an I/O worker: about 0.2 ms.
pub const INLINE_STEPS: usize = 20_000;
/// What a job may spend in the pool: about 3 s.
pub const POOL_STEPS: usize = 300_000_000;

/// Validating a value takes stack for each of its levels. Only the pages that are used take memory.
pub const STACK_BYTES: usize = 64 << 20;
/// More than there are CPUs, so that a short job shares a CPU with long ones and does not wait for their end.
const MIN_THREADS: usize = 8;
/// A job can take half of this besides what its request has reserved, so many CPUs alone give no more threads.
const MEMORY_PER_THREAD: usize = 128 << 20;
/// A thread with nothing to do for this long ends, and gives back its memory.
const IDLE_TIME: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PoolError {
    #[error("This server has too much work waiting")]
    Busy,
    #[error("This request takes more work than the gateway allows for one call. Send fewer or shorter values.")]
    OverBudget,
    #[error("The gateway failed while working on this request")]
    Failed,
}

impl Classify for PoolError {
    fn blame(&self) -> Blame {
        match self {
            Self::OverBudget => Blame::Caller,
            Self::Busy | Self::Failed => Blame::Gateway,
        }
    }

    fn retry(&self) -> Retry {
        match self {
            Self::Busy => Retry::After(Duration::from_secs(1)),
            Self::OverBudget | Self::Failed => Retry::Useless,
        }
    }
}

/// Its threads are started when there is work for them.
pub struct Pool {
    shared: Arc<Shared>,
    hasher: foldhash::quality::RandomState,
}

struct Shared {
    state: Mutex<State>,
    has_work: Condvar,
}

struct State {
    turns: Turns<Job>,
    threads: usize,
}

struct Job {
    cancel_flag: Arc<AtomicBool>,
    work: Box<dyn FnOnce() + Send>,
}

impl Pool {
    /// `memory` is the bound on requests and replies, in bytes.
    pub fn new(memory: usize) -> Self {
        let cpus = std::thread::available_parallelism().map_or(1, |count| count.get());
        let threads = (2 * cpus).min(memory / MEMORY_PER_THREAD).max(MIN_THREADS);
        let state = State { turns: Turns::new(threads), threads: 0 };
        let shared = Shared { state: Mutex::new(state), has_work: Condvar::new() };
        Self { shared: Arc::new(shared), hasher: Default::default() }
    }

    /// Runs `work` in the turn of this server and caller, with a [`budget`] of `steps`. Dropping the future drops a
    /// job that is waiting, and spends the budget of one that is running.
    pub async fn run<T: Send + 'static>(
        &self,
        server: &str,
        caller: Option<&Caller>,
        steps: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, PoolError> {
        let caller = caller.map(Caller::id);
        let owner = Owner { server: self.hasher.hash_one(server), caller: self.hasher.hash_one(caller) };
        let ticket = Ticket { shared: &self.shared, owner, cancel_flag: Arc::default() };
        let (sender, receiver) = oneshot::channel();
        let cancel_flag = ticket.cancel_flag.clone();
        let work = Box::new(move || drop(sender.send(budget::within_or_until(steps, cancel_flag, work))));
        self.shared.submit(owner, Job { cancel_flag: ticket.cancel_flag.clone(), work })?;
        match receiver.await {
            Ok(Ok(result)) => Ok(result),
            Ok(Err(OverBudget)) => Err(PoolError::OverBudget),
            Err(_) => Err(PoolError::Failed),
        }
    }
}

impl Shared {
    fn submit(self: &Arc<Self>, owner: Owner, job: Job) -> Result<(), PoolError> {
        let mut state = self.state.lock();
        if let Err(_job) = state.turns.push(owner, job) {
            drop(state);
            return Err(PoolError::Busy);
        }
        self.find_thread(&mut state);
        if state.threads == 0 { Err(PoolError::Busy) } else { Ok(()) }
    }

    /// Wakes or starts one thread, if a job can start. That thread does the same for the next job.
    fn find_thread(self: &Arc<Self>, state: &mut State) {
        if !state.turns.can_start() {
            return;
        }
        if state.threads > state.turns.running() {
            self.has_work.notify_one();
            return;
        }
        let shared = self.clone();
        match std::thread::Builder::new().name("pool".into()).stack_size(STACK_BYTES).spawn(move || shared.serve()) {
            Ok(_) => state.threads += 1,
            Err(error) => tracing::warn!(%error, "cannot start a thread for costly work"),
        }
    }

    fn serve(self: Arc<Self>) {
        lower_priority();
        let mut state = self.state.lock();
        loop {
            if let Some((owner, job)) = state.turns.start() {
                self.find_thread(&mut state);
                // A panic drops the job's sender, which is how its call learns of it.
                MutexGuard::unlocked(&mut state, || drop(catch_unwind(AssertUnwindSafe(job.work))));
                state.turns.finish(owner);
            } else if self.has_work.wait_for(&mut state, IDLE_TIME).timed_out() && !state.turns.can_start() {
                state.threads -= 1;
                return;
            }
        }
    }
}

/// Lets the I/O workers go first. Only Linux keeps a priority for each thread.
fn lower_priority() {
    #[cfg(target_os = "linux")]
    if let Err(error) = rustix::process::nice(5) {
        tracing::debug!(%error, "cannot lower the priority of a thread");
    }
}

/// Ends a job when nobody waits for it any more.
struct Ticket<'a> {
    shared: &'a Shared,
    owner: Owner,
    cancel_flag: Arc<AtomicBool>,
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.cancel_flag.store(true, Relaxed);
        let is_it = |job: &Job| Arc::ptr_eq(&job.cancel_flag, &self.cancel_flag);
        let job = self.shared.state.lock().turns.remove(self.owner, is_it);
        // What it holds may be large, so it is freed outside the lock.
        drop(job);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn spend_everything() {
        while budget::spend(1).is_ok() {
            std::thread::yield_now();
        }
    }

    #[tokio::test]
    async fn a_job_past_its_budget_has_no_result() {
        let pool = Pool::new(0);
        assert_eq!(pool.run("a", None, 10, || budget::spend(10)).await, Ok(Ok(())));
        assert_eq!(pool.run("a", None, 10, spend_everything).await, Err(PoolError::OverBudget));
    }

    #[tokio::test]
    async fn a_panic_fails_only_its_own_job() {
        let pool = Pool::new(0);
        for _ in 0..2 * MIN_THREADS {
            assert_eq!(pool.run::<()>("a", None, 1, || panic!("a bug")).await, Err(PoolError::Failed));
        }
        assert_eq!(pool.run("a", None, 1, || 7).await, Ok(7));
    }

    #[tokio::test]
    async fn endless_jobs_hold_up_no_other_server_and_end_with_their_futures() {
        let pool = Pool::new(0);
        let (alive, mut ended) = tokio::sync::mpsc::channel::<()>(1);
        let mut endless = Vec::new();
        for alive in vec![alive; 1000] {
            let mut job = Box::pin(pool.run("noisy", None, usize::MAX, move || {
                spend_everything();
                drop(alive);
            }));
            assert!((&mut job).now_or_never().is_none());
            endless.push(job);
        }
        assert_eq!(pool.run("quiet", None, 1, || 7).await, Ok(7));
        drop(endless);
        assert_eq!(ended.recv().await, None);
    }
}
