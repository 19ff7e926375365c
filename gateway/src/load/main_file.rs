//! The configuration's own file, and what it sets for all servers.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolgate_core::crypto::{digest, hex, random};
use toolgate_core::files::Stamp;
use toolgate_core::settings::{At, ConfigError, HttpUrl, Secret, WordOr};
use toolgate_upstream::Clients;
use toolgate_upstream::credential::SigningKeys;

use super::environment::LocalEnvironment;
use crate::catalogue::lock::{Lock, LockFile};
use crate::config::{Anonymous, Config, ServerConfig, SourceConfig, YamlFile};
use crate::identity::seal::Sealer;
use crate::identity::{Guard, Issuer, Issuers};
use crate::state::{Origin, Settings};

const DEEPEST_JSON: usize = 512;

/// A configuration as it was read.
#[derive(Clone)]
pub struct Input {
    pub config: Arc<Config>,
    /// `None` for one that the command line gave.
    pub file: Option<(Arc<YamlFile>, Stamp)>,
}

impl Input {
    pub fn read(path: &Path) -> Result<Self, String> {
        let stamp = Stamp::of(path);
        let file = YamlFile::read(path)?;
        Ok(Self { config: Arc::new(file.parse()?), file: Some((Arc::new(file), stamp)) })
    }

    /// One anonymous server, `default`.
    pub fn of_spec(openapi: &str, base_url: Option<HttpUrl>, mut config: Config) -> Self {
        let source =
            SourceConfig { openapi: Some(WordOr::Word(openapi.to_owned())), base_url, ..SourceConfig::default() };
        let server = ServerConfig {
            auth: Some(WordOr::Word(Anonymous::Anonymous)),
            sources: [source].into(),
            ..Default::default()
        };
        config.servers.insert("default".into(), server.into());
        Self { config: config.into(), file: None }
    }

    pub fn folder(&self) -> PathBuf {
        self.file.as_ref().map_or_else(|| std::env::current_dir().unwrap_or_default(), |(file, _)| file.folder())
    }

    pub fn origin(&self) -> Origin {
        self.file.as_ref().map_or(Origin::CommandLine, |(file, _)| Origin::Main(file.clone()))
    }

    pub fn describe(&self, mistake: &ConfigError) -> String {
        self.file.as_ref().map_or_else(|| mistake.to_string(), |(file, _)| file.describe(mistake))
    }
}

/// What stays the same for as long as the process runs.
pub struct Constants {
    /// Where the gateway really listens.
    pub address: SocketAddr,
    pub is_tls: bool,
    pub needs_secrets: bool,
    pub clients: Clients,
    pub modules: Modules,
    /// Every client has a session, as over stdio.
    pub has_sessions: bool,
    /// For the commands that compare tools with the lock.
    pub ignores_lock: bool,
    /// Seals state where `state_keys` has none.
    pub spare_key: String,
}

/// What the program that embeds the gateway has registered, by name.
pub type Modules = indexmap::IndexMap<String, Arc<dyn toolgate_core::Handler>>;

impl Constants {
    pub fn new(config: &Config, needs_secrets: bool) -> Self {
        Self {
            address: config.listen,
            is_tls: config.tls.is_some(),
            needs_secrets,
            clients: Clients::default(),
            modules: Modules::new(),
            has_sessions: false,
            ignores_lock: false,
            spare_key: hex(&random::<32>()),
        }
    }
}

/// A configuration with its global parts built.
#[derive(Clone)]
pub struct Main {
    pub input: Input,
    pub settings: Arc<Settings>,
    pub public_url: Arc<str>,
    pub issuers: Issuers,
    pub lock: Option<(Arc<Lock>, Stamp)>,
    /// Covers all of this that servers are built from, besides their issuers.
    pub fingerprint: [u8; 32],
    /// The other files that it was built from: those of each issuer under its name, and the rest under none.
    stamps: Vec<(Option<String>, Stamp)>,
}

impl Main {
    /// Issuers that have not changed since `previous` carry on, with their keys and their verified tokens.
    pub fn build(
        input: Input,
        previous: Option<&Self>,
        constants: &Constants,
    ) -> Result<Self, (ConfigError, Vec<Stamp>)> {
        let mut stamps = Vec::new();
        let environment = LocalEnvironment::new(input.folder(), constants.needs_secrets);
        let built = issuers(&input, previous, constants, &mut stamps).and_then(|issuers| {
            let settings = settings(&input.config, &issuers, &environment, constants)?;
            Ok((settings, issuers, lock(&input, previous, constants, &mut stamps)?))
        });
        stamps.extend(environment.into_stamps().into_iter().map(|stamp| (None, stamp)));
        let (settings, issuers, lock) =
            built.map_err(|mistake| (mistake, stamps.iter().map(|(_, stamp)| stamp.clone()).collect()))?;
        let keys = settings.signing_keys.as_ref().map_or("", |keys| keys.published());
        let limits = (settings.limits.upstream_reply, settings.limits.upstream_time, settings.limits.spec_size);
        let fingerprint = digest(&[settings.public_url.as_bytes(), keys.as_bytes(), format!("{limits:?}").as_bytes()]);
        Ok(Self {
            input,
            public_url: settings.public_url.as_str().into(),
            settings: settings.into(),
            issuers,
            lock,
            fingerprint,
            stamps,
        })
    }

    pub fn stamps(&self) -> Vec<Stamp> {
        self.stamps.iter().map(|(_, stamp)| stamp.clone()).collect()
    }
}

fn issuers(
    input: &Input,
    previous: Option<&Main>,
    constants: &Constants,
    stamps: &mut Vec<(Option<String>, Stamp)>,
) -> Result<Issuers, ConfigError> {
    let mut issuers = Issuers::new();
    for (name, config) in &input.config.issuers {
        let own_stamps =
            || previous.into_iter().flat_map(|main| &main.stamps).filter(|(owner, _)| owner.as_ref() == Some(name));
        let unchanged = previous.and_then(|main| main.issuers.get(name)).filter(|issuer| issuer.config() == config);
        if let Some(issuer) = unchanged.filter(|_| !own_stamps().any(|(_, stamp)| stamp.has_changed())) {
            stamps.extend(own_stamps().cloned());
            issuers.insert(name.clone(), issuer.clone());
            continue;
        }
        let environment = LocalEnvironment::new(input.folder(), constants.needs_secrets);
        let issuer = Issuer::new(config, &input.folder(), &constants.clients, &environment);
        config.jwks_file.iter().filter(|_| issuer.is_err()).for_each(|path| environment.watch(path));
        stamps.extend(environment.into_stamps().into_iter().map(|stamp| (Some(name.clone()), stamp)));
        let issuer = issuer.at(name).at("issuers")?;
        if constants.needs_secrets {
            issuer.keep_keys_fresh();
        }
        issuers.insert(name.clone(), issuer.into());
    }
    Ok(issuers)
}

fn lock(
    input: &Input,
    previous: Option<&Main>,
    constants: &Constants,
    stamps: &mut Vec<(Option<String>, Stamp)>,
) -> Result<Option<(Arc<Lock>, Stamp)>, ConfigError> {
    let Some(path) = input.config.lock.as_ref().filter(|_| !constants.ignores_lock) else { return Ok(None) };
    let stamp = Stamp::of(&input.folder().join(path));
    stamps.push((None, stamp.clone()));
    match previous.and_then(|main| main.lock.as_ref()) {
        Some((lock, read)) if read.path() == stamp.path() && !read.has_changed() => Ok(Some((lock.clone(), stamp))),
        _ => Ok(Some((Lock::new(&LockFile::read(stamp.path()).at("lock")?).into(), stamp))),
    }
}

fn console_guard(config: &Config, issuers: &Issuers, public_url: &str) -> Result<Option<Guard>, ConfigError> {
    let Some(console) = &config.console else { return Ok(None) };
    if config.admin_listen.is_none() {
        return Err(ConfigError::new("the console is served at `admin_listen`, which is not set"));
    }
    let guard = Guard::new(&console.auth, issuers, &format!("{public_url}/console"), Vec::new()).at("auth")?;
    // Another audience may be that of the tenants' own tokens.
    let is_open_to_tenants =
        console.auth.audiences.is_some() && console.auth.claims.as_ref().is_some_and(|it| it.is_empty());
    match guard.states_claims() && !is_open_to_tenants {
        true => Ok(Some(guard)),
        false => {
            Err(ConfigError::new("the console shows every tenant, so say with `claims` who may use it").at("auth"))
        }
    }
}

fn settings(
    config: &Config,
    issuers: &Issuers,
    environment: &LocalEnvironment,
    constants: &Constants,
) -> Result<Settings, ConfigError> {
    let Constants { address, .. } = constants;
    let (scheme, is_loopback) = (if constants.is_tls { "https" } else { "http" }, address.ip().is_loopback());
    let public_url = match &config.public_url {
        Some(url) if url.0.query().is_some() || url.0.fragment().is_some() => {
            Err("it has no query and no fragment".to_owned())
        }
        Some(url) if config.servers.keys().any(|id| url.trimmed().ends_with(&format!("/server/{id}"))) => {
            Err("this is one server's URL; give what stands before `/server/`".to_owned())
        }
        Some(url) => Ok(url.clone()),
        None if is_loopback => HttpUrl::try_from(format!("{scheme}://{address}")),
        None => {
            return Err(
                ConfigError::new("this is not loopback, so say with `public_url` which URL clients use").at("listen")
            );
        }
    };
    let public_url = public_url.at("public_url")?;
    if let Some(position) =
        config.allowed_origins.iter().position(|it| it.trimmed() != it.0.origin().ascii_serialization())
    {
        return Err(ConfigError::new("an origin is only a scheme, a host and a port")
            .at(position)
            .at("allowed_origins"));
    }
    let mut origins: Vec<String> =
        config.allowed_origins.iter().chain([&public_url]).map(|it| it.0.origin().ascii_serialization()).collect();
    origins.extend(
        ["localhost", "127.0.0.1", "[::1]"]
            .iter()
            .filter(|_| is_loopback)
            .map(|host| format!("{scheme}://{host}:{}", address.port())),
    );
    if !(4..=DEEPEST_JSON).contains(&config.limits.json_depth) {
        return Err(ConfigError::new(format!("give a depth from 4 to {DEEPEST_JSON}")).at("json_depth").at("limits"));
    }
    if config.admin_listen.is_some_and(|admin| admin == config.listen && admin.port() != 0) {
        return Err(ConfigError::new("`listen` has this address; give another port").at("admin_listen"));
    }
    let limits = &config.limits;
    let zero = [
        ("calls_in_flight", limits.calls_in_flight == 0),
        ("request_head_time", limits.request_head_time.0.is_zero()),
        ("request_body_time", limits.request_body_time.0.is_zero()),
        ("idle_time", limits.idle_time.0.is_zero()),
        ("upstream_time", limits.upstream_time.0.is_zero()),
    ];
    if let Some((key, _)) = zero.iter().find(|(_, is_zero)| *is_zero) {
        return Err(ConfigError::new("a limit of zero would let nothing through").at(key).at("limits"));
    }
    let read = |secrets: &[Secret]| {
        let texts = secrets.iter().enumerate().map(|(position, secret)| environment.secret_text(secret).at(position));
        texts.filter_map(Result::transpose).collect::<Result<Vec<String>, ConfigError>>()
    };
    let mut state_keys = read(&config.state_keys).at("state_keys")?;
    state_keys.extend(state_keys.is_empty().then(|| constants.spare_key.clone()));
    let signing_keys = match read(&config.signing_keys).at("signing_keys")? {
        absent if absent.is_empty() && !config.signing_keys.is_empty() => {
            Some(SigningKeys::throwaway(public_url.trimmed())?)
        }
        pems => SigningKeys::new(public_url.trimmed(), &pems).at("signing_keys")?,
    };
    Ok(Settings {
        origins,
        only_host: is_loopback.then(|| public_url.0.host_str().unwrap_or_default().to_owned()),
        limits: config.limits,
        shutdown: config.shutdown,
        sealer: Sealer::new(&state_keys).at("state_keys")?,
        signing_keys: signing_keys.map(Arc::new),
        console: console_guard(config, issuers, public_url.trimmed()).at("console")?,
        public_url: public_url.trimmed().to_owned(),
    })
}
