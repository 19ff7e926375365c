//! The lock file: each server's tools as they were reviewed.

mod diff;
mod escape;
mod file;
mod locked_tool;
mod pinned;

pub use diff::{Difference, compare, listing_size};
pub use file::{LockFile, LockedSource, LockedSources};
pub use locked_tool::{LockedTool, LockedTools};
pub use pinned::{Lock, Pinned};
