//! Histograms of how long calls take.

use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

/// These cover all servers together, because a histogram for each of ten thousand would make a scrape enormous.
pub struct Latencies {
    /// The seconds that a call spends in the gateway itself.
    pub gateway: Histogram,
    /// The seconds that a call waits for its upstream.
    pub upstream: Histogram,
}

impl Default for Latencies {
    fn default() -> Self {
        Self {
            gateway: Histogram::new(exponential_buckets(0.000_025, 2.0, 16)),
            upstream: Histogram::new(exponential_buckets(0.001, 2.0, 16)),
        }
    }
}
