//! Secrets: where configuration says they are, and their values.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ConfigError, WordOr};
use crate::files;
use crate::files::Stamp;

/// Where a secret is kept.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(remote = "Self", rename_all = "snake_case", deny_unknown_fields)]
pub enum Secret {
    /// An environment variable.
    Env(String),
    /// A file, read again when it changes.
    File(PathBuf),
    /// A Kubernetes Secret in the namespace of the `McpServer` resource.
    Secret(KeyReference),
}

/// One key of a Kubernetes Secret or ConfigMap.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyReference {
    pub name: String,
    pub key: String,
}

impl Serialize for Secret {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Secret {
    /// The derived error for a secret that is written out would repeat it.
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(transparent)]
        struct Reference(#[serde(with = "Secret")] Secret);
        match WordOr::<serde::de::IgnoredAny, Reference>::deserialize(deserializer) {
            Ok(WordOr::Other(Reference(secret))) => Ok(secret),
            _ => Err(serde::de::Error::custom("a secret is not written out; use {env: NAME} or {file: PATH}")),
        }
    }
}

/// A secret's value, without the white space around it.
#[derive(Clone)]
pub struct SecretValue(Source);

#[derive(Clone)]
enum Source {
    Fixed(Arc<str>),
    File(Arc<Mutex<SecretFile>>),
}

struct SecretFile {
    value: Arc<str>,
    stamp: Stamp,
    checked: Instant,
}

const FILE_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const MOST_BYTES: usize = 1 << 20;

impl SecretValue {
    /// `origin` names the place that `value` came from, for the error.
    pub fn fixed(value: &str, origin: &str) -> Result<Self, ConfigError> {
        Ok(Self(Source::Fixed(trimmed(value, origin)?)))
    }

    pub fn from_env(name: &str) -> Result<Self, ConfigError> {
        let origin = format!("the environment variable {name}");
        Self::fixed(&std::env::var(name).map_err(|_| format!("{origin} is not set"))?, &origin)
    }

    pub fn from_file(path: &Path) -> Result<Self, ConfigError> {
        Ok(Self(Source::File(Arc::new(Mutex::new(SecretFile::read(path)?)))))
    }

    pub fn expose(&self) -> Arc<str> {
        match &self.0 {
            Source::Fixed(value) => value.clone(),
            Source::File(file) => file.lock().current(),
        }
    }
}

impl fmt::Debug for SecretValue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("[secret]")
    }
}

impl SecretFile {
    fn read(path: &Path) -> Result<Self, String> {
        let stamp = Stamp::of(path);
        let bytes = files::read(path, MOST_BYTES)?;
        let value = trimmed(&crate::json::yaml::decode(&bytes)?, &path.display().to_string())?;
        Ok(Self { value, stamp, checked: Instant::now() })
    }

    fn current(&mut self) -> Arc<str> {
        if self.checked.elapsed() >= FILE_CHECK_INTERVAL {
            self.checked = Instant::now();
            if self.stamp.has_changed() {
                match Self::read(self.stamp.path()) {
                    Ok(fresh) => *self = fresh,
                    Err(error) => {
                        self.stamp = Stamp::of(self.stamp.path());
                        tracing::warn!(%error, "keeping the secret that was read last");
                    }
                }
            }
        }
        self.value.clone()
    }
}

fn trimmed(value: &str, origin: &str) -> Result<Arc<str>, String> {
    Some(value.trim()).filter(|value| !value.is_empty()).map(Arc::from).ok_or_else(|| format!("{origin} is empty"))
}
