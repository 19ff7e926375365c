//! The threads of the process: those of the runtime, and the supervisor's.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::oneshot;

use crate::limits::STACK_BYTES;
use crate::load::{Events, LoadError, Supervisor};
use crate::state::Gateway;

const RELEASE_INTERVAL: Duration = Duration::from_secs(10);

/// By default there is one worker for each CPU.
pub fn runtime(workers: Option<usize>) -> Result<Runtime, LoadError> {
    let workers = workers.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, |count| count.get()));
    // With one worker there is nobody to share work with, and a runtime that does not try is faster.
    let mut builder = if workers == 1 { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    builder.worker_threads(workers).thread_stack_size(STACK_BYTES).enable_all();
    let runtime = builder.build().map_err(LoadError::new)?;
    runtime.spawn(release_free_memory());
    Ok(runtime)
}

/// The allocator gives memory back only while it is in use, so an idle process would keep all that a burst took.
async fn release_free_memory() {
    loop {
        tokio::time::sleep(RELEASE_INTERVAL).await;
        mimalloc::collect(true);
    }
}

/// Runs `work`, which may block, without holding up the runtime.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, LoadError> + Send + 'static,
) -> Result<T, LoadError> {
    tokio::task::spawn_blocking(work).await.map_err(LoadError::new)?
}

/// Loads the servers, and keeps them current on a thread of their own.
pub async fn start_loading(mut supervisor: Supervisor, gateway: &Arc<Gateway>) -> Result<Events, LoadError> {
    let events = supervisor.events();
    let runtime = Handle::current();
    let gateway = gateway.clone();
    let (report, started) = oneshot::channel();
    let thread = std::thread::Builder::new().name("loader".into()).stack_size(STACK_BYTES);
    let spawned = thread.spawn(move || {
        let _runtime = runtime.enter();
        let outcome = supervisor.start(&gateway);
        let has_started = outcome.is_ok();
        let is_awaited = report.send(outcome).is_ok();
        if has_started && is_awaited {
            supervisor.watch(&gateway);
        }
    });
    spawned.map_err(LoadError::new)?;
    match started.await {
        Ok(Ok(())) => Ok(events),
        Ok(Err(error)) => Err(error),
        Err(_) => Err(LoadError::new("loading failed")),
    }
}
