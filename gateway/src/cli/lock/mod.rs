//! `toolgate lock` and `toolgate diff`.

mod access;
mod diff;
mod survey;

pub use diff::diff;
pub use survey::{LockArguments, lock};
