//! The files and variables that the operator's own configuration may reach.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use toolgate_core::files;
use toolgate_core::files::Stamp;
use toolgate_core::settings::{ConfigError, Environment, Secret, SecretValue};

/// Stands in for a secret that a command does not need.
pub const ABSENT_SECRET: &str = "a-secret-that-is-not-available-here";

pub struct LocalEnvironment {
    folder: PathBuf,
    needs_secrets: bool,
    /// What was read, or could not be. When any of it changes, its reader is built again.
    stamps: RefCell<Vec<Stamp>>,
}

impl LocalEnvironment {
    pub fn new(folder: PathBuf, needs_secrets: bool) -> Self {
        Self { folder, needs_secrets, stamps: RefCell::default() }
    }

    pub fn watch(&self, path: &Path) {
        self.stamps.borrow_mut().push(Stamp::of(&self.folder.join(path)));
    }

    /// A secret that is used up at load, such as a key. `None` if it is absent and not needed.
    pub fn secret_text(&self, secret: &Secret) -> Result<Option<String>, ConfigError> {
        if let Secret::File(path) = secret {
            self.watch(path);
        }
        Ok(Some(self.secret(secret)?.expose().to_string()).filter(|text| text != ABSENT_SECRET))
    }

    pub fn into_stamps(self) -> Vec<Stamp> {
        self.stamps.into_inner()
    }
}

impl Environment for LocalEnvironment {
    fn secret(&self, secret: &Secret) -> Result<SecretValue, ConfigError> {
        let found = match secret {
            Secret::Env(name) => SecretValue::from_env(name),
            // A file that could be read is then followed by the value itself.
            Secret::File(path) => SecretValue::from_file(&self.folder.join(path)).inspect_err(|_| self.watch(path)),
            Secret::Secret(_) => {
                return Err(ConfigError::new("`secret` is for McpServer resources; here, use `env` or `file`"));
            }
        };
        found.or_else(|mistake| if self.needs_secrets { Err(mistake) } else { SecretValue::fixed(ABSENT_SECRET, "") })
    }

    fn file(&self, path: &Path) -> Result<Vec<u8>, ConfigError> {
        self.watch(path);
        Ok(files::read(&self.folder.join(path), 16 << 20)?)
    }
}
