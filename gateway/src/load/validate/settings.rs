//! The settings that every request is served under.

use std::sync::Arc;

use toolgate_core::settings::{At, ConfigError, HttpUrl, Secret, Size};
use toolgate_upstream::credential::SigningKeys;

use crate::config::{AuthConfig, Config, LOOPBACK_HOSTS, Limits, is_secure};
use crate::identity::seal::Sealer;
use crate::identity::{APPROVALS_PATH, ApproverTokens, Directory, Guard, Issuers};
use crate::load::constants::Constants;
use crate::load::environment::LocalEnvironment;
use crate::load::providers::Input;
use crate::policy::TopLevelRules;
use crate::state::{Branding, Settings};
use crate::store::database::ServerRef;

const MIN_JSON_DEPTH: usize = 4;
const MAX_JSON_DEPTH: usize = 512;
const MIN_MEMORY: Size = Size::mebibytes(1);

pub fn settings(
    input: &Input,
    deleted_keys: &[Secret],
    issuers: &Issuers,
    directory: Arc<Directory>,
    environment: &LocalEnvironment,
    constants: &Constants,
) -> Result<Settings, ConfigError> {
    let config = &*input.config;
    let public_url = public_url(config, constants)?;
    check_sign_in_is_secure(config, &public_url)?;
    let origins = origins(config, &public_url, constants);
    if !(MIN_JSON_DEPTH..=MAX_JSON_DEPTH).contains(&config.limits.json_depth) {
        let message = format!("give a depth from {MIN_JSON_DEPTH} to {MAX_JSON_DEPTH}");
        return Err(ConfigError::new(message).at("json_depth").at("limits"));
    }
    if config.limits.memory.is_some_and(|memory| memory.0 < MIN_MEMORY.0) {
        return Err(ConfigError::new(format!("give at least {MIN_MEMORY}")).at("memory").at("limits"));
    }
    if config.admin_listen.is_some_and(|admin| admin == config.listen && admin.port() != 0) {
        return Err(ConfigError::new("`listen` has this address; give another port").at("admin_listen"));
    }
    refuse_zero_limits(&config.limits).at("limits")?;

    let mut state_keys = secret_texts(&config.state_keys, deleted_keys, environment).at("state_keys")?;
    if state_keys.is_empty() {
        state_keys.push(constants.spare_key.clone());
    }
    let signing_keys = signing_keys(config, deleted_keys, public_url.trimmed(), environment)?;
    let only_host = if constants.address.ip().is_loopback() {
        Some(public_url.0.host_str().unwrap_or_default().to_owned())
    } else {
        None
    };
    let guard = |auth, path| admin_guard(auth, path, config, issuers, &directory, public_url.trimmed());
    let console = config.console.as_ref().map(|it| guard(&it.auth, ServerRef::CONSOLE)).transpose().at("console")?;
    let management =
        config.management.as_ref().map(|it| guard(&it.auth, ServerRef::MANAGEMENT)).transpose().at("management")?;
    let settings = Settings {
        origins,
        only_host,
        limits: config.limits,
        top_level_rules: TopLevelRules::new(&config.deny)?.into(),
        templates: config.templates.clone(),
        main_file: input.yaml().cloned(),
        has_lock: config.lock.is_some(),
        shutdown: config.shutdown,
        sealer: Sealer::new(&state_keys).at("state_keys")?,
        signing_keys: signing_keys.map(Arc::new),
        issuers: issuers.clone(),
        console,
        management,
        approver_tokens: ApproverTokens::new(
            issuers,
            &directory,
            &format!("{}{APPROVALS_PATH}", public_url.trimmed()),
        )?,
        directory,
        has_database: config.opens_database(),
        branding: Branding::new(&config.branding, environment).at("branding")?,
        public_url: public_url.trimmed().to_owned(),
    };
    let takes_console_tokens =
        |guard: &Guard| guard.accepts_audience(&format!("{}{}", settings.public_url, ServerRef::CONSOLE));
    if settings.console.as_ref().is_some_and(|console| settings.has_management_audience(console))
        || settings.management.as_ref().is_some_and(takes_console_tokens)
    {
        let message =
            "the console and the management API cannot share an audience, or a token to look could change things";
        return Err(ConfigError::new(message).at(if settings.management.is_some() { "management" } else { "console" }));
    }
    Ok(settings)
}

fn scheme(constants: &Constants) -> &'static str {
    if constants.is_tls { "https" } else { "http" }
}

fn public_url(config: &Config, constants: &Constants) -> Result<HttpUrl, ConfigError> {
    let Some(url) = &config.public_url else {
        if !constants.address.ip().is_loopback() {
            let message = "this is not loopback, so say with `public_url` which URL clients use";
            return Err(ConfigError::new(message).at("listen"));
        }
        return HttpUrl::try_from(format!("{}://{}", scheme(constants), constants.address)).at("public_url");
    };
    if url.0.query().is_some() || url.0.fragment().is_some() {
        return Err(ConfigError::new("it has no query and no fragment").at("public_url"));
    }
    if url.trimmed().rsplit_once("/server/").is_some_and(|(_, id)| config.servers.contains_key(id)) {
        let message = "this is one server's URL; give what stands before `/server/`";
        return Err(ConfigError::new(message).at("public_url"));
    }
    Ok(url.clone())
}

fn check_sign_in_is_secure(config: &Config, public_url: &HttpUrl) -> Result<(), ConfigError> {
    if !is_secure(public_url) && config.issuers.values().any(|issuer| issuer.login.is_some()) {
        return Err(ConfigError::new("an issuer has `login`, so this must be `https://` or loopback").at("public_url"));
    }
    Ok(())
}

/// The browser origins that may call.
fn origins(config: &Config, public_url: &HttpUrl, constants: &Constants) -> Vec<String> {
    let mut origins: Vec<String> = config.allowed_origins.iter().map(|origin| origin.0.clone()).collect();
    origins.push(public_url.0.origin().ascii_serialization());
    if constants.address.ip().is_loopback() {
        for host in LOOPBACK_HOSTS {
            origins.push(format!("{}://{host}:{}", scheme(constants), constants.address.port()));
        }
    }
    origins
}

fn refuse_zero_limits(limits: &Limits) -> Result<(), ConfigError> {
    let zero_by_key = [
        ("calls_in_flight", limits.calls_in_flight == 0),
        ("request_head_time", limits.request_head_time.0.is_zero()),
        ("request_body_time", limits.request_body_time.0.is_zero()),
        ("idle_time", limits.idle_time.0.is_zero()),
        ("upstream_time", limits.upstream_time.0.is_zero()),
    ];
    for (key, is_zero) in zero_by_key {
        if is_zero {
            return Err(ConfigError::new("a limit of zero would let nothing through").at(key));
        }
    }
    Ok(())
}

/// Leaves out the secrets that are `deleted`, or absent and not required.
fn secret_texts(
    secrets: &[Secret],
    deleted: &[Secret],
    environment: &LocalEnvironment,
) -> Result<Vec<String>, ConfigError> {
    let mut texts = Vec::new();
    for (position, secret) in secrets.iter().enumerate().filter(|(_, secret)| !deleted.contains(secret)) {
        if let Some(text) = environment.secret_text(secret).at(position)? {
            texts.push(text);
        }
    }
    Ok(texts)
}

fn signing_keys(
    config: &Config,
    deleted_keys: &[Secret],
    public_url: &str,
    environment: &LocalEnvironment,
) -> Result<Option<SigningKeys>, ConfigError> {
    let pems = secret_texts(&config.signing_keys, deleted_keys, environment).at("signing_keys")?;
    if pems.is_empty() && !config.signing_keys.is_empty() {
        // The sources that sign must still be accepted, by a command without the secrets or after their deletion.
        return Ok(Some(SigningKeys::ephemeral(public_url)?));
    }
    SigningKeys::new(public_url, &pems).at("signing_keys")
}

/// `path` is that of the console or of the management API.
fn admin_guard(
    auth: &AuthConfig,
    path: &str,
    config: &Config,
    issuers: &Issuers,
    directory: &Arc<Directory>,
    public_url: &str,
) -> Result<Guard, ConfigError> {
    let name = ServerRef::name_of_admin_path(path).unwrap_or_default();
    if config.admin_listen.is_none() {
        return Err(ConfigError::new(format!("{name} is served at `admin_listen`, which is not set")));
    }
    if auth.advertised_scopes.is_some() {
        let error = ConfigError::new(format!("this has no effect, because {name} tells no client what to ask for"));
        return Err(error.at("advertised_scopes").at("auth"));
    }
    if auth.api_keys {
        return Err(ConfigError::new(format!("a key is for one server, and never for {name}"))
            .at("api_keys")
            .at("auth"));
    }
    let (target, resource) = (ServerRef::in_files(path.into()), format!("{public_url}{path}"));
    let guard = Guard::new(auth, issuers, directory.clone(), target, &resource, Vec::new()).at("auth")?;
    // Another audience may be that of the tenants' own tokens, and anyone can sign in.
    let is_reachable = auth.audiences.is_some() || guard.login().is_some();
    let is_open_to_tenants = is_reachable && auth.claims.as_ref().is_some_and(|claims| claims.is_empty());
    if !guard.states_claims() || is_open_to_tenants {
        return Err(
            ConfigError::new(format!("{name} shows every tenant, so say with `claims` who may use it")).at("auth")
        );
    }
    Ok(guard)
}
