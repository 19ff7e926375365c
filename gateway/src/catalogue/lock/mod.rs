//! The lock file: each server's tools as they were reviewed.

mod diff;
mod file;
mod pinned;
mod record;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use diff::{Difference, compare, listing_size};
pub use file::{LockFile, LockedSource};
pub use pinned::{Lock, Pinned};
pub use record::Record;

/// By each tool's name without the source's prefix.
pub type Tools = BTreeMap<String, Arc<Record>>;
