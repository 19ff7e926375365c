//! Secrets: where configuration says they are, and their values.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ConfigError, WordOr};
use crate::files::{self, ReadError, Stamp, Watch};
use crate::interner::Interner;
use crate::json::yaml;

const MAX_FILE_BYTES: usize = 1 << 20;
/// Takes the place of a deleted secret. An empty value could mean "no restriction" to whoever receives it.
const DELETED: &str = "a-secret-that-has-been-deleted";

/// Many servers may name one file, which is then read and polled once.
static SECRET_FILES: LazyLock<Interner<Stamp, SecretFile>> = LazyLock::new(Interner::default);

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
    /// In a template, the tenant's value of this name.
    #[schemars(skip)]
    Value(String),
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
pub struct SecretValue(Storage);

#[derive(Clone)]
enum Storage {
    Fixed(Arc<str>),
    File(Arc<SecretFile>),
}

impl SecretValue {
    /// `origin` names the place that `value` came from, for the error.
    pub fn fixed(value: &str, origin: &str) -> Result<Self, ConfigError> {
        Ok(Self(Storage::Fixed(trimmed(value, origin)?)))
    }

    pub fn from_env(name: &str) -> Result<Self, ConfigError> {
        let origin = format!("the environment variable {name}");
        let value = std::env::var(name).map_err(|_| ConfigError::new(format!("{origin} is not set")))?;
        Self::fixed(&value, &origin)
    }

    /// The value follows the file's changes.
    pub fn from_file(path: &Path) -> Result<Self, ConfigError> {
        if !path.is_file() {
            // A pipe can be read only once, and opening it again could block the poller.
            return Ok(Self(Storage::Fixed(read_secret(path)?)));
        }
        let stamp = Stamp::of(path);
        let file = SECRET_FILES.get_or_try(stamp.clone(), || SecretFile::follow(stamp))?;
        Ok(Self(Storage::File(file)))
    }

    /// Whether the file is gone or holds no secret. A failure to read it that may pass does not count.
    pub fn is_deleted(path: &Path) -> bool {
        // A pipe can be read only once.
        if !path.is_file() {
            return path.is_dir() || matches!(path.try_exists(), Ok(false));
        }
        read_secret(path).is_err_and(|error| !error.is_transient)
    }

    pub fn expose(&self) -> Arc<str> {
        match &self.0 {
            Storage::Fixed(value) => value.clone(),
            Storage::File(file) => file.value.lock().clone(),
        }
    }
}

impl fmt::Debug for SecretValue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("[secret]")
    }
}

/// The content of a file, for as long as it has any.
struct SecretFile {
    value: Arc<Mutex<Arc<str>>>,
    _watch: Watch,
}

impl SecretFile {
    fn follow(stamp: Stamp) -> Result<Self, ConfigError> {
        let value = Arc::new(Mutex::new(read_secret(stamp.path())?));
        let latest = value.clone();
        let watch = Watch::new(vec![stamp.clone()], move || match read_secret(stamp.path()) {
            Ok(fresh) => *latest.lock() = fresh,
            Err(error) if error.is_transient => tracing::warn!(%error, "keeping the secret that was read last"),
            Err(error) => {
                *latest.lock() = DELETED.into();
                tracing::warn!(%error, "the secret is no longer used");
            }
        });
        Ok(Self { value, _watch: watch })
    }
}

impl From<ReadError> for ConfigError {
    fn from(error: ReadError) -> Self {
        Self { is_transient: error.may_pass(), ..Self::new(error.to_string()) }
    }
}

fn read_secret(path: &Path) -> Result<Arc<str>, ConfigError> {
    let bytes = files::read(path, MAX_FILE_BYTES)?;
    trimmed(&yaml::decode(&bytes)?, &path.display().to_string())
}

fn trimmed(value: &str, origin: &str) -> Result<Arc<str>, ConfigError> {
    let value = value.trim();
    if value.is_empty() {
        return Err(ConfigError::new(format!("{origin} is empty")));
    }
    Ok(value.into())
}
