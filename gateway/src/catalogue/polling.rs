//! An override's `poll`, ready for use.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

/// A compiled `until`.
pub trait Until: Debug + Send + Sync {
    /// Whether it holds for the body of a reply. This is work for the pool.
    fn holds(&self, body: &Bytes) -> Result<bool, String>;
}

#[derive(Clone, Debug)]
pub struct Polling {
    /// The position of the override that it comes from.
    pub of_override: usize,
    pub every: Duration,
    pub until: Option<Arc<dyn Until>>,
}
