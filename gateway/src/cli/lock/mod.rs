//! `toolgate lock` and `toolgate diff`.

mod access;
mod diff;
mod survey;
mod write;

pub use diff::diff;
pub use survey::LockArguments;
pub use write::lock;
