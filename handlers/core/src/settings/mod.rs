//! The kinds of value that configuration is made of.

mod either;
mod error;
mod secret;
mod units;

use std::path::Path;

pub use either::WordOr;
pub use error::{At, ConfigError, nearest};
pub use secret::{KeyReference, Secret, SecretValue};
pub use units::{HttpUrl, Period, Size};

/// What a piece of configuration may reach outside itself. The gateway's own files may reach more than a tenant's.
pub trait Environment {
    fn secret(&self, secret: &Secret) -> Result<SecretValue, ConfigError>;

    /// Reads a file that the configuration names. When the file changes, its reader is built again.
    fn file(&self, path: &Path) -> Result<Vec<u8>, ConfigError>;
}

/// For an optional key that restricts something. Left empty by mistake, it would restrict nothing.
pub fn not_null<'de, D: serde::Deserializer<'de>, T: serde::Deserialize<'de>>(input: D) -> Result<Option<T>, D::Error> {
    let given = <Option<T> as serde::Deserialize>::deserialize(input)?;
    given.map(Some).ok_or_else(|| serde::de::Error::custom("this key has no value; give it one, or remove it"))
}
