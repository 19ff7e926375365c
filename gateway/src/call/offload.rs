//! Handing the costly part of a call to the pool.

use std::sync::Arc;

use parking_lot::Mutex;
use toolgate_core::Arguments;

use super::context::CallContext;
use crate::limits::PoolError;

/// Larger arguments are not worked on by an I/O worker.
pub const MAX_SMALL_BYTES: usize = 16 << 10;

/// Runs `work` in the turn of this server and caller. It borrows `subject`, which is given back also after an error.
pub async fn in_pool<S: Default + Send + 'static, T: Send + 'static>(
    context: &CallContext,
    subject: &mut S,
    work: impl FnOnce(&mut S) -> T + Send + 'static,
) -> Result<T, PoolError> {
    let kept = Arc::new(Mutex::new(std::mem::take(subject)));
    let lent = kept.clone();
    let job = move || work(&mut lent.lock());
    let outcome = context.run_in_pool(job).await;
    *subject = std::mem::take(&mut *kept.lock());
    outcome
}

/// Runs `work` at once on small arguments, and in the pool on others.
pub async fn with_arguments<T: Send + 'static>(
    context: &CallContext,
    arguments: &mut Arguments,
    work: impl FnOnce(&Arguments) -> T + Send + 'static,
) -> Result<T, PoolError> {
    if are_small(arguments) {
        return Ok(work(arguments));
    }
    // Boxed, so that a plain call's future stays small.
    Box::pin(in_pool(context, arguments, |arguments| work(arguments))).await
}

pub fn are_small(arguments: &Arguments) -> bool {
    arguments.size() <= MAX_SMALL_BYTES
}
