//! How much a server's callers may do: at once, and over time.

mod concurrency;
mod pool;
mod rate;
mod turns;

pub use concurrency::{Slot, Slots};
pub use pool::{INLINE_STEPS, POOL_STEPS, Pool, PoolError, STACK_BYTES};
pub use rate::{RateLimit, count_call};
