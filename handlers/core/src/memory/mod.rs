//! The memory that requests and replies in flight may hold, and each server's and caller's fair share of it.

mod blocking;
mod pool;
mod reservation;

pub use blocking::run_blocking;
pub use pool::{Amount, MemoryPool, ServerUsage};
pub use reservation::{NoRoom, Part, Reservation, Share};

/// A reply is held as it came, perhaps again when masked or trimmed, and again as the text of a result.
pub const COPIES_OF_A_REPLY: usize = 3;
