//! The secrets and files that configuration can name.

use std::path::Path;

use super::error::ConfigError;
use super::secret::{Secret, SecretValue};

/// What a piece of configuration may reach outside itself. The gateway's own files may reach more than a tenant's.
pub trait Environment {
    fn secret(&self, secret: &Secret) -> Result<SecretValue, ConfigError>;

    /// The token in a file by which the gateway proves who it is to a cloud.
    fn identity_token(&self, path: &Path) -> Result<SecretValue, ConfigError> {
        self.secret(&Secret::File(path.to_owned()))
    }

    /// Reads a file that the configuration names. When the file changes, its reader is built again.
    fn file(&self, path: &Path) -> Result<Vec<u8>, ConfigError>;
}
