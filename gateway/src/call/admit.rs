//! The stages that hold a call to the server's limits.

use toolgate_core::Caller;
use toolgate_core::memory::{NoRoom, Reservation};

use super::context::CallContext;
use super::error::CallError;
use crate::limits::{Slot, capacity, count_call};
use crate::policy::ResolvedTool;
use crate::store::Verdict;

/// What a tree takes for each value or key at most, with the copies that are made of it on the way to a handler.
const BYTES_PER_TREE_NODE: usize = 400;
/// A tree of this size fits in what every request reserves.
const FREE_TREE_NODES: usize = 64;

/// Takes a place for a request whose caller is known, before its body is read.
pub fn reserve(context: &CallContext) -> Result<Reservation, NoRoom> {
    let usage = &context.server.profile.stats.memory;
    let caller = context.caller().map(Caller::id);
    Reservation::take(&context.gateway.memory, usage, caller, capacity(&context.settings.limits))
}

/// Reserves room for a tree that is kept while the request runs. It can take far more than its text has reserved.
pub async fn reserve_tree(context: &CallContext, node_count: usize) -> Result<(), NoRoom> {
    match &context.reservation {
        // Boxed, so that a plain call's future stays small.
        Some(reservation) if node_count > FREE_TREE_NODES => {
            Box::pin(reservation.grow(node_count * BYTES_PER_TREE_NODE)).await
        }
        _ => Ok(()),
    }
}

/// Takes a slot among the server's calls in flight.
pub fn admit(context: &CallContext) -> Result<Slot<'_>, CallError> {
    let slots = &context.server.profile.stats.call_slots;
    slots.take(context.settings.limits.calls_in_flight, context.caller()).ok_or(CallError::TooManyCalls)
}

/// This comes last before a call runs, so that one which is refused or only asks a question uses nothing up.
pub async fn count_against_rate_limits(context: &CallContext, tool: Option<ResolvedTool<'_>>) -> Result<(), CallError> {
    let limits = &context.server.profile.rate_limits;
    if limits.is_empty() {
        return Ok(());
    }
    // Boxed, so that a plain call's future stays small.
    match Box::pin(count_call(limits, tool, context.caller(), &context.gateway.store)).await {
        Verdict::Granted => Ok(()),
        Verdict::Exhausted { retry_after } => Err(CallError::RateLimited { retry_after }),
    }
}
