//! Handing the costly part of a call to the pool.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use toolgate_core::{Arguments, budget};

use super::context::CallContext;
use crate::limits::{POOL_STEPS, PoolError};

/// Larger arguments are not worked on by an I/O worker.
const MAX_SMALL_BYTES: usize = 16 << 10;
/// About what a value takes in JSON besides its text.
const BYTES_PER_VALUE: usize = 8;

/// Runs `work` in the turn of this server and caller. It borrows `subject`, which is given back also after an error.
pub async fn in_pool<S: Default + Send + 'static, T: Send + 'static>(
    context: &CallContext,
    subject: &mut S,
    work: impl FnOnce(&mut S) -> T + Send + 'static,
) -> Result<T, PoolError> {
    let kept = Arc::new(Mutex::new(std::mem::take(subject)));
    let lent = kept.clone();
    let job = move || work(&mut lent.lock());
    let outcome = context.gateway.pool.run(&context.server.profile.id, context.caller(), POOL_STEPS, job).await;
    *subject = std::mem::take(&mut *kept.lock());
    outcome
}

pub fn are_small(arguments: &Arguments) -> bool {
    budget::within(MAX_SMALL_BYTES, || count_bytes(arguments.as_value())).is_ok()
}

fn count_bytes(value: &Value) -> Result<(), budget::OverBudget> {
    budget::spend(BYTES_PER_VALUE)?;
    match value {
        Value::String(text) => budget::spend(text.len()),
        Value::Array(items) => items.iter().try_for_each(count_bytes),
        Value::Object(members) => {
            members.iter().try_for_each(|(key, member)| budget::spend(key.len()).and_then(|()| count_bytes(member)))
        }
        _ => Ok(()),
    }
}
