//! The memory that requests and replies in flight may hold, and each server's and caller's fair share of it.

mod pool;
mod reservation;

pub use pool::{Amount, MemoryPool, ServerUsage};
pub use reservation::{NoRoom, Part, Reservation, Share};
