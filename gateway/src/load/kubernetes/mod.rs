//! The `McpServer` custom resource: its definition, watching it, and writing its status.
//!
//! Every replica does all of this by itself, so there is no leader to lose. What a resource may do is `load`'s concern.

mod availability;
#[cfg(feature = "kubernetes")]
mod cluster;
mod crd;
mod last_applied;
pub mod manifests;
#[cfg(feature = "kubernetes")]
mod mirror;
#[cfg(feature = "kubernetes")]
mod object;
mod spec;
#[cfg(feature = "kubernetes")]
mod status;
#[cfg(feature = "kubernetes")]
mod status_writer;
mod structural;
#[cfg(feature = "kubernetes")]
mod watch;

pub use availability::check_build;
#[cfg(not(feature = "kubernetes"))]
pub use availability::start;
#[cfg(feature = "kubernetes")]
pub use cluster::start;
pub use crd::definition;

const GROUP: &str = "toolgate.dev";
const VERSION: &str = "v1alpha1";
const KIND: &str = "McpServer";
const PLURAL: &str = "mcpservers";
