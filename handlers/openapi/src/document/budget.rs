//! Limits on how much a spec may read and grow to.

use toolgate_core::settings::{ConfigError, Size};

use super::error::SpecError;

/// How many times the size limit the tools may come to, in what they are made from and again in their listing.
pub(crate) const MAX_EXPANSION: usize = 2;
/// What a list's entry takes besides its text.
const ENTRY_OVERHEAD_BYTES: usize = 64;

/// What loading one spec has used, and whether it may go on.
pub(crate) struct SpecBudget {
    limit: Size,
    /// How much more may be fetched.
    fetch_bytes_left: usize,
    /// What has been parsed or copied. A shared part counts at each use.
    bytes_used: usize,
    /// An error that fails the whole spec, and not only the operation that met it.
    fatal_error: Option<ConfigError>,
}

impl SpecBudget {
    pub(super) fn new(limit: Size) -> Self {
        Self { limit, fetch_bytes_left: limit.0, bytes_used: 0, fatal_error: None }
    }

    pub(super) fn limit(&self) -> Size {
        self.limit
    }

    /// Fails the whole spec, and returns the error for the operation at hand.
    pub(super) fn abort(&mut self, error: ConfigError) -> SpecError {
        let for_operation = SpecError::new(error.message.as_str());
        self.fatal_error = Some(error);
        for_operation
    }

    pub fn check_not_aborted(&self) -> Result<(), ConfigError> {
        match &self.fatal_error {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    pub(super) fn count_fetched(&mut self, bytes: usize) -> Result<(), SpecError> {
        if bytes > self.fetch_bytes_left {
            let message = format!("with its references, the spec is over the limit of {}", self.limit);
            return Err(self.abort(ConfigError::new(message)));
        }
        self.fetch_bytes_left -= bytes;
        Ok(())
    }

    /// Counts bytes that are parsed, or copied from a part that operations share.
    pub fn count_use(&mut self, bytes: usize) -> Result<(), SpecError> {
        self.bytes_used = self.bytes_used.saturating_add(bytes);
        self.check_room(0)
    }

    /// Like [`Self::count_use`], for text that becomes an entry of a list.
    pub fn count_entry(&mut self, text: &str) -> Result<(), SpecError> {
        self.count_use(text.len() + ENTRY_OVERHEAD_BYTES)
    }

    /// Fails if `bytes` more could not be used, without counting them.
    pub(super) fn check_room(&mut self, bytes: usize) -> Result<(), SpecError> {
        if self.bytes_used.saturating_add(bytes) / MAX_EXPANSION <= self.limit.0 {
            return Ok(());
        }
        let message = format!("with shared parts counted at each use, the spec is {}", over_expansion(self.limit));
        Err(self.abort(ConfigError::new(message)))
    }
}

/// How messages name the limit on what a spec grows to.
pub(crate) fn over_expansion(limit: Size) -> String {
    format!("over {MAX_EXPANSION} times `limits.spec_size`, which is {limit}")
}
