//! Limits on how much a spec may read and grow to.

use toolgate_core::budget;
use toolgate_core::json::weight::{self, NodeLimits};
use toolgate_core::settings::{ConfigError, Size};

use super::error::SpecError;

/// How many times the size limit the tools may come to, in what they are made from and again in their listing.
pub(crate) const MAX_EXPANSION: usize = 2;
/// What a list's entry takes besides its text.
const ENTRY_OVERHEAD_BYTES: usize = 64;
const BYTES_READ_PER_STEP: usize = 8;
const STEPS_PER_PARSED_NODE: usize = 32;

/// What loading one spec has used, and whether it may go on.
pub(crate) struct SpecBudget {
    limit: Size,
    /// How much more may be fetched.
    fetch_bytes_left: usize,
    /// What has been parsed or copied. A shared part counts at each use.
    bytes_used: usize,
    node_limits: NodeLimits,
    /// What is held until the spec is loaded, or for as long as it is served.
    nodes_kept: usize,
    /// The trees that were parsed for the operation or the definition at hand.
    nodes_parsed: usize,
    /// An error that fails the whole spec, and not only the operation that met it.
    fatal_error: Option<ConfigError>,
}

impl SpecBudget {
    pub(super) fn new(limit: Size) -> Self {
        Self {
            limit,
            fetch_bytes_left: limit.0,
            bytes_used: 0,
            node_limits: NodeLimits::new(limit.0),
            nodes_kept: 0,
            nodes_parsed: 0,
            fatal_error: None,
        }
    }

    pub fn node_limits(&self) -> NodeLimits {
        self.node_limits
    }

    pub(super) fn limit(&self) -> Size {
        self.limit
    }

    /// Fails the whole spec, and returns the error for the operation at hand.
    pub(super) fn abort(&mut self, error: ConfigError) -> SpecError {
        let for_operation = SpecError::new(error.message.as_str());
        self.fatal_error.get_or_insert(error);
        for_operation
    }

    pub fn check_not_aborted(&self) -> Result<(), ConfigError> {
        match &self.fatal_error {
            Some(error) => Err(error.clone()),
            None if budget::is_spent() => Err(too_much_work()),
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

    /// Like [`Self::count_use`], for text that becomes an entry of a list that is soon dropped.
    pub fn count_entry(&mut self, text: &str) -> Result<(), SpecError> {
        self.count_use(text.len() + ENTRY_OVERHEAD_BYTES)
    }

    /// Like [`Self::count_entry`], for a list that is kept.
    pub fn keep_entry(&mut self, text: &str) -> Result<(), SpecError> {
        self.count_entry(text)?;
        self.keep(weight::of_bytes(text.len()))
    }

    /// Counts nodes that stay in memory.
    pub fn keep(&mut self, nodes: usize) -> Result<(), SpecError> {
        self.nodes_kept = self.nodes_kept.saturating_add(nodes);
        self.check_nodes(0)
    }

    /// Fails the spec if `nodes` more could not be kept, without counting them.
    pub fn check_nodes(&mut self, nodes: usize) -> Result<(), SpecError> {
        let limit = self.node_limits.source;
        if self.nodes_kept.saturating_add(nodes) <= limit {
            return Ok(());
        }
        // Whatever is still tried fails at once.
        self.nodes_kept = usize::MAX;
        Err(self.abort(ConfigError::new(format!("the spec takes {}", over_nodes(limit)))))
    }

    /// Counts nodes that are about to be built for the part at hand. Too many fail only that part.
    pub fn count_parsed(&mut self, nodes: usize) -> Result<(), SpecError> {
        let limit = self.node_limits.tool;
        if self.nodes_parsed.saturating_add(nodes) > limit {
            return Err(SpecError::new(format!("it is made from {}", over_nodes(limit))));
        }
        self.nodes_parsed += nodes;
        self.spend(nodes * STEPS_PER_PARSED_NODE)
    }

    /// What [`Self::release_to`] takes, once all that is parsed from now on has been dropped.
    pub fn parsed(&self) -> usize {
        self.nodes_parsed
    }

    pub fn release_to(&mut self, parsed: usize) {
        self.nodes_parsed = parsed;
    }

    /// Counts the work of a pass over text.
    pub(super) fn read(&mut self, bytes: usize) -> Result<(), SpecError> {
        self.spend(1 + bytes / BYTES_READ_PER_STEP)
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), SpecError> {
        budget::spend(steps).map_err(|_| self.abort(too_much_work()))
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

pub(crate) fn too_much_work() -> ConfigError {
    ConfigError::new("loading the spec takes more work than `limits.spec_size` allows")
}

fn over_nodes(limit: usize) -> String {
    format!("over {limit} nodes, a limit that follows from `limits.spec_size`")
}

/// How messages name the limit on what a spec grows to.
pub(crate) fn over_expansion(limit: Size) -> String {
    format!("over {MAX_EXPANSION} times `limits.spec_size`, which is {limit}")
}
