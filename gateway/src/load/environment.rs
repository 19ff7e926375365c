//! The files and variables that the operator's own configuration may reach.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolgate_core::files::{self, Stamp};
use toolgate_core::settings::{ConfigError, Environment, Secret, SecretValue};

use super::secret_files::SecretFiles;
use crate::config::{Setting, Values};
use crate::state::Origin;

/// Stands in for a secret that a command does not need.
pub const ABSENT_SECRET: &str = "a-secret-that-is-not-available-here";
const MAX_FILE_BYTES: usize = 16 << 20;

/// Whether the secrets that a configuration names must be there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Secrets {
    Required,
    /// For a command that calls nothing. A missing secret becomes [`ABSENT_SECRET`], and no keys are fetched ahead.
    Optional,
}

pub struct LocalEnvironment {
    folder: PathBuf,
    secrets: Secrets,
    /// The files that were read, or could not be. When one of them changes, its reader is built again.
    files: RefCell<Vec<Stamp>>,
    secret_files: Arc<SecretFiles>,
}

impl LocalEnvironment {
    /// Relative paths start at `folder`.
    pub fn new(folder: PathBuf, secrets: Secrets) -> Self {
        Self { folder, secrets, files: RefCell::default(), secret_files: Arc::default() }
    }

    fn depend_on(&self, path: &Path) {
        self.files.borrow_mut().push(Stamp::of(&self.folder.join(path)));
    }

    /// A secret that is used up at load, such as a key. `None` if it is absent and not required.
    pub(super) fn secret_text(&self, secret: &Secret) -> Result<Option<String>, ConfigError> {
        if let Secret::File(path) = secret {
            self.depend_on(path);
        }
        let text = self.secret(secret)?.expose();
        if &*text == ABSENT_SECRET {
            return Ok(None);
        }
        Ok(Some(text.to_string()))
    }

    /// Those that have been read, and those that will be.
    pub(super) fn secret_files(&self) -> Arc<SecretFiles> {
        self.secret_files.clone()
    }

    pub(super) fn into_files(self) -> Vec<Stamp> {
        self.files.into_inner()
    }

    /// The value follows a file that could be read, so only a missing one has its reader built again.
    fn secret_in_file(&self, path: &Path) -> Result<SecretValue, ConfigError> {
        let stamp = Stamp::of(&self.folder.join(path));
        self.secret_files.add(stamp.path());
        let value = SecretValue::from_file(stamp.path());
        if value.is_err() {
            self.files.borrow_mut().push(stamp);
        }
        value
    }
}

/// The operator's environment, and the secrets among a tenant's values.
pub(super) struct TenantEnvironment<'a> {
    pub local: &'a LocalEnvironment,
    pub values: &'a Values,
    pub home: &'a Origin,
}

impl Environment for TenantEnvironment<'_> {
    fn secret(&self, secret: &Secret) -> Result<SecretValue, ConfigError> {
        let Secret::Value(name) = secret else { return self.local.secret(secret) };
        match (self.values.get(name), self.home) {
            (Some(Setting::SecretText(text)), _) => SecretValue::fixed(text, &format!("the value `{name}`")),
            (Some(Setting::SecretAt(Secret::File(path))), Origin::OwnFile(file)) => {
                self.local.secret(&Secret::File(file.folder().join(path)))
            }
            (Some(Setting::SecretAt(place)), _) => self.local.secret(place),
            (Some(Setting::Data(_)) | None, _) => self.local.secret(secret),
        }
    }

    fn file(&self, path: &Path) -> Result<Vec<u8>, ConfigError> {
        self.local.file(path)
    }
}

impl Environment for LocalEnvironment {
    fn secret(&self, secret: &Secret) -> Result<SecretValue, ConfigError> {
        let found = match secret {
            Secret::Env(name) => SecretValue::from_env(name),
            Secret::File(path) => self.secret_in_file(path),
            Secret::Value(_) => return Err(ConfigError::new("this names no secret among a template's `values`")),
            Secret::Secret(_) => {
                return Err(ConfigError::new("`secret` is for McpServer resources; here, use `env` or `file`"));
            }
        };
        if found.is_err() && self.secrets == Secrets::Optional {
            return SecretValue::fixed(ABSENT_SECRET, "");
        }
        found
    }

    fn file(&self, path: &Path) -> Result<Vec<u8>, ConfigError> {
        self.depend_on(path);
        self.secret_files.add(&self.folder.join(path));
        Ok(files::read(&self.folder.join(path), MAX_FILE_BYTES)?)
    }
}
