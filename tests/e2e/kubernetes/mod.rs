//! The chart, the image and the `McpServer` resource.

mod chart;
#[cfg(feature = "kubernetes")]
mod cluster;
mod compose;
mod image;
mod manifests;
mod monitoring;
mod programs;
