//! The YAML parser's limits, and how it reads plain scalars.

use serde_saphyr::{Budget, NonFiniteFloatPolicy, Options};

const MAX_DEPTH: usize = 128;

/// Parser settings for a document that may come to `max_bytes` with its aliases expanded.
pub fn options(max_bytes: usize) -> Options {
    let max_events = max_bytes / 4;
    let mut budget = Budget::default();
    budget.max_events = max_events;
    budget.max_nodes = max_events;
    budget.max_aliases = max_events;
    budget.max_anchors = max_events;
    budget.max_merge_keys = max_events;
    budget.max_recorded_anchor_events = max_events / 8;
    budget.max_recorded_anchor_bytes = max_bytes;
    budget.max_total_scalar_bytes = max_bytes;
    budget.max_depth = MAX_DEPTH;
    // Hundreds of uses of one anchor are ordinary.
    budget.enforce_alias_anchor_ratio = false;

    let mut options = Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = max_events / 4;
    options.strict_booleans = true;
    options.leading_zero_numbers_as_strings = true;
    options.allow_numeric_underscores = false;
    options.non_finite_float_policy = NonFiniteFloatPolicy::AsString;
    // A snippet could show a secret that was pasted into the file.
    options.with_snippet = false;
    options
}
