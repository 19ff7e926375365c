//! What a build without the `kubernetes` feature says when it is asked to watch a cluster.

use toolgate_core::settings::ConfigError;

/// Fails unless this build can watch a cluster.
pub fn check_build() -> Result<(), ConfigError> {
    if cfg!(feature = "kubernetes") {
        return Ok(());
    }
    Err(ConfigError::new("this build cannot watch resources; use the image, or build with `--features kubernetes`"))
}

/// Stands in for the function that starts watching, and always fails.
#[cfg(not(feature = "kubernetes"))]
pub async fn start(
    _: &crate::config::KubernetesConfig,
    _: &std::sync::Arc<crate::state::Gateway>,
    _: crate::load::Events,
) -> Result<(), ConfigError> {
    check_build()
}
