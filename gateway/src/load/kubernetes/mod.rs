//! The `McpServer` custom resource: its definition, watching it, and writing its status.
//!
//! Every replica does all of this by itself, so there is no leader to lose. What a resource may do is `load`'s concern.

#[cfg(feature = "kubernetes")]
mod cluster;
mod crd;
pub mod manifests;
#[cfg(feature = "kubernetes")]
mod object;
mod spec;
#[cfg(feature = "kubernetes")]
mod status;

#[cfg(feature = "kubernetes")]
pub use cluster::start;
pub use crd::definition;

const GROUP: &str = "toolgate.dev";
const VERSION: &str = "v1alpha1";
const KIND: &str = "McpServer";
const PLURAL: &str = "mcpservers";

/// Whether this build can watch a cluster.
pub fn check_build() -> Result<(), String> {
    let cure = "this build cannot watch resources; use the image, or build with `--features kubernetes`";
    cfg!(feature = "kubernetes").then_some(()).ok_or_else(|| cure.into())
}

#[cfg(not(feature = "kubernetes"))]
pub async fn start(
    _: &crate::config::KubernetesConfig,
    _: &std::sync::Arc<crate::state::Gateway>,
    _: crate::load::Events,
) -> Result<(), String> {
    check_build()
}
