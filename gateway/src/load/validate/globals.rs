//! What the main file sets for all servers: issuers, settings and the lock.

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexSet;
use toolgate_core::crypto::digest;
use toolgate_core::files::Stamp;
use toolgate_core::settings::{At, ConfigError, Secret, SecretValue};

use super::database::database;
use super::settings::settings;
use crate::catalogue::lock::{Lock, LockFile};
use crate::config::{Config, IssuerConfig};
use crate::identity::{API_KEY_ISSUER, Directory, Issuer, Issuers};
use crate::load::constants::{Constants, LockUse};
use crate::load::environment::LocalEnvironment;
use crate::load::providers::Input;
use crate::load::templates::{can_wait, check_templates};
use crate::state::Settings;

/// A configuration with its global parts built.
#[derive(Clone)]
pub struct Globals {
    pub input: Input,
    /// Where the main file's relative paths start.
    pub folder: PathBuf,
    pub settings: Arc<Settings>,
    pub public_url: Arc<str>,
    /// New ones fetch no keys until the supervisor starts them.
    pub issuers: Issuers,
    /// Covers all of this that servers are built from, besides their issuers.
    pub fingerprint: [u8; 32],
    /// The ids of the main file's servers, without the tenants that are built on first use.
    pub built_at_load: Arc<IndexSet<String>>,
    /// The keys that the configuration still names, and that are left out because their files are gone.
    deleted_keys: Vec<Secret>,
    /// The files that each issuer was built from, by its name.
    issuer_files: HashMap<String, Vec<Stamp>>,
    lock: Option<StampedLock>,
}

#[derive(Clone)]
struct StampedLock {
    lock: Arc<Lock>,
    stamp: Stamp,
}

#[derive(Clone)]
struct BuiltIssuer {
    issuer: Arc<Issuer>,
    files: Vec<Stamp>,
}

impl Globals {
    /// Adds to `files` each file that the outcome depends on, whether it is good or bad.
    ///
    /// Issuers that have not changed since `previous` carry on, with their keys and their verified tokens.
    pub fn validate(
        input: &Input,
        previous: Option<&Self>,
        constants: &Constants,
        files: &mut Vec<Stamp>,
    ) -> Result<Self, ConfigError> {
        let folder = input.folder();
        let mut issuers = Issuers::new();
        let mut issuer_files = HashMap::default();
        for (name, config) in &input.config.issuers {
            if name == API_KEY_ISSUER {
                return Err(ConfigError::new("this name stands for the gateway's own API keys").at(name).at("issuers"));
            }
            let built = match previous.and_then(|previous| previous.unchanged_issuer(name, config)) {
                Some(unchanged) => unchanged,
                None => {
                    let built = BuiltIssuer::new(config, input, constants, files).at(name).at("issuers")?;
                    if let Some(previous) = previous {
                        built.issuer.inherit_keys(&previous.issuers);
                    }
                    built
                }
            };
            files.extend_from_slice(&built.files);
            issuers.insert(name.clone(), built.issuer);
            issuer_files.insert(name.clone(), built.files);
        }

        let environment = LocalEnvironment::new(folder.clone(), constants.secrets);
        let deleted_keys = previous.map(|previous| deleted_keys(&input.config, previous, files)).unwrap_or_default();
        let database = database(input, constants.secrets)?;
        // The database is chosen at start.
        let directory =
            previous.map_or_else(|| Directory::new(database), |previous| previous.settings.directory.clone());
        let settings = settings(input, &deleted_keys, &issuers, directory, &environment, constants);
        files.extend(environment.into_files());
        let mut settings = settings?;
        if let Some(previous) = previous.filter(|previous| previous.input.config.deny == input.config.deny) {
            // The servers then keep what they have resolved and cached.
            settings.top_level_rules = previous.settings.top_level_rules.clone();
        }

        let mut lock = None;
        if let Some(path) = &input.config.lock
            && constants.lock == LockUse::Enforced
        {
            let stamp = Stamp::of(&folder.join(path));
            files.push(stamp.clone());
            lock = Some(StampedLock::read(stamp, previous.and_then(|previous| previous.lock.as_ref()))?);
        }

        check_templates(&input.config)?;
        let servers = input.config.servers.iter();
        let built_at_load = servers.filter(|(id, server)| !can_wait(id, server, &input.config, constants.secrets));
        Ok(Self {
            input: input.clone(),
            built_at_load: Arc::new(built_at_load.map(|(id, _)| id.clone()).collect()),
            folder,
            public_url: settings.public_url.as_str().into(),
            fingerprint: fingerprint(&settings),
            settings: settings.into(),
            issuers,
            deleted_keys,
            issuer_files,
            lock,
        })
    }

    /// Why these are not quite what the main file says.
    pub fn problem(&self) -> Option<String> {
        let Some(Secret::File(path)) = self.deleted_keys.first() else { return None };
        Some(format!("the key in {} has been deleted, and is no longer used", self.folder.join(path).display()))
    }

    pub fn lock(&self) -> Option<&Lock> {
        self.lock.as_ref().map(|stamped| &*stamped.lock)
    }

    fn unchanged_issuer(&self, name: &str, config: &IssuerConfig) -> Option<BuiltIssuer> {
        let issuer = self.issuers.get(name)?;
        let files = self.issuer_files.get(name)?;
        if issuer.config() != config || files.iter().any(Stamp::has_changed) {
            return None;
        }
        Some(BuiltIssuer { issuer: issuer.clone(), files: files.clone() })
    }
}

impl BuiltIssuer {
    /// On failure, adds the files that may be to blame to `files_to_blame`.
    fn new(
        config: &IssuerConfig,
        input: &Input,
        constants: &Constants,
        files_to_blame: &mut Vec<Stamp>,
    ) -> Result<Self, ConfigError> {
        let folder = input.folder();
        // An issuer follows its own key file, so that file matters here only if the issuer cannot be built.
        let key_file = config.jwks_file.as_ref().map(|path| Stamp::of(&folder.join(path)));
        let environment = LocalEnvironment::new(folder.clone(), constants.secrets);
        match Issuer::new(config, &folder, &constants.caches.clients, &environment) {
            Ok(issuer) => Ok(Self { issuer: issuer.into(), files: environment.into_files() }),
            Err(error) => {
                files_to_blame.extend(environment.into_files());
                files_to_blame.extend(key_file);
                Err(error)
            }
        }
    }
}

impl StampedLock {
    fn read(stamp: Stamp, previous: Option<&Self>) -> Result<Self, ConfigError> {
        if let Some(previous) = previous
            && previous.stamp == stamp
        {
            return Ok(previous.clone());
        }
        let file = LockFile::read(stamp.path()).at("lock")?;
        Ok(Self { lock: Lock::new(&file).into(), stamp })
    }
}

/// The `state_keys` and `signing_keys` that were there before and are gone. Refusing the file would keep them in use.
fn deleted_keys(config: &Config, previous: &Globals, files: &mut Vec<Stamp>) -> Vec<Secret> {
    let before = &previous.input.config;
    let mut deleted = Vec::new();
    for key in config.state_keys.iter().chain(&config.signing_keys) {
        if let Secret::File(path) = key
            && (before.state_keys.contains(key) || before.signing_keys.contains(key))
        {
            let stamp = Stamp::of(&previous.folder.join(path));
            if SecretValue::is_deleted(stamp.path()) {
                files.push(stamp);
                deleted.push(key.clone());
            }
        }
    }
    deleted
}

fn fingerprint(settings: &Settings) -> [u8; 32] {
    let signing_keys = settings.signing_keys.as_ref().map_or("", |keys| keys.published());
    let limits = &settings.limits;
    let limits =
        format!("{:?} {:?} {:?} {:?}", limits.memory, limits.upstream_reply, limits.upstream_time, limits.spec_size);
    let features = [settings.has_lock.into(), settings.has_database.into()];
    let reserved = format!("{:?}", Vec::from_iter(settings.management.iter().flat_map(|guard| guard.accepts())));
    digest(&[
        settings.public_url.as_bytes(),
        signing_keys.as_bytes(),
        limits.as_bytes(),
        reserved.as_bytes(),
        &features,
    ])
}
