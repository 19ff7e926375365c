//! How much a server's callers may do: at once, and over time.

mod concurrency;
mod rate;

pub use concurrency::{Slot, Slots};
pub use rate::{RateLimit, count_call};
