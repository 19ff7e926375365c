//! How much a server's callers may do: at once, and over time.

mod concurrency;
mod pool;
mod process;
mod rate;
mod turns;

pub use concurrency::{Slot, Slots, max_for_one_caller};
pub use pool::{INLINE_STEPS, POOL_STEPS, Pool, PoolError, STACK_BYTES};
pub use process::{capacity, max_connections, memory_warning};
pub use rate::{RateLimit, count_call};
