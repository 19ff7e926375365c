//! How much each server, tool and caller is used: counted in memory, and added to the database in batches.

mod tallies;
mod writer;

pub(super) use tallies::CountedCall;
pub use writer::Usage;
