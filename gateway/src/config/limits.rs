//! The configuration of sizes and timeouts, those of a shutdown included.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolgate_core::settings::{Period, Size};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Limits {
    /// The memory that all requests and replies in flight may hold. Default: half of the cgroup's limit, else 512MiB.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Size>,
    /// The size of a request's body.
    pub request_body: Size,
    /// How deeply a request's JSON may nest; at most 512.
    pub json_depth: usize,
    /// The time to send a request's head.
    pub request_head_time: Period,
    /// The time to send a request's body.
    pub request_body_time: Period,
    /// How long a connection may be idle, or leave a reply unread.
    pub idle_time: Period,
    /// The size of an upstream's reply, after decompression.
    pub upstream_reply: Size,
    /// The time for an upstream to answer, where its source has no `timeout`.
    pub upstream_time: Period,
    /// Calls in flight for each server, on each replica.
    pub calls_in_flight: usize,
    /// Streams of change notices for each server, on each replica.
    pub open_streams: usize,
    /// The size of a spec, with its references.
    pub spec_size: Size,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: None,
            request_body: Size::mebibytes(8),
            json_depth: 128,
            request_head_time: Period::seconds(10),
            request_body_time: Period::seconds(30),
            // This is longer than the 60 s after which most load balancers close an idle connection themselves.
            idle_time: Period::seconds(75),
            upstream_reply: Size::mebibytes(16),
            upstream_time: Period::seconds(30),
            calls_in_flight: 1024,
            open_streams: 16_384,
            spec_size: Size::mebibytes(128),
        }
    }
}

/// What happens on SIGTERM.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Shutdown {
    /// How long new requests are still taken after `/readyz` has turned false.
    pub delay: Period,
    /// How long calls in flight then have to finish.
    pub timeout: Period,
}

impl Default for Shutdown {
    fn default() -> Self {
        Self { delay: Period::seconds(0), timeout: Period::seconds(45) }
    }
}
