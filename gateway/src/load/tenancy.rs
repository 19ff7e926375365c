//! What a server may do when its author is a tenant, who is not trusted like the operator.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use serde_json::Value;
use toolgate_core::settings::{
    At, ConfigError, Environment, HttpUrl, KeyReference, Period, Secret, SecretValue, WordOr,
};
use toolgate_upstream::credential::{CredentialSettings, UserToken};
use wildmatch::WildMatch;

use super::attached_spec::AttachedSpec;
use super::resource::{Attachments, READABLE_LABEL, Resource};
use crate::config::{
    AuthConfig, Config, Grant, RateLimitConfig, ServerConfig, SessionsConfig, Setting, SourceConfig, Values, host_forms,
};
use crate::state::Profile;

const MIN_REFRESH_SECONDS: u64 = 5;
const MAX_IDLE_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
/// Redis checks all of a call's limits in one script, during which it serves no other tenant.
const MAX_RATE_LIMITS: usize = 32;
/// A window stays in the store after its server is deleted.
const MAX_WINDOW: Duration = Duration::from_secs(31 * 24 * 3600);
/// A proxy in front of a granted host may choose another host by these.
const ROUTING_HEADERS: [&str; 3] = ["host", "x-forwarded-host", "forwarded"];

/// The keys and values of one Secret or ConfigMap.
type Data = BTreeMap<String, Bytes>;

/// All that a resource may reach.
#[derive(PartialEq)]
pub struct Tenancy {
    pub grant: Grant,
    pub namespace: String,
    secrets: Attachments,
    config_maps: Attachments,
}

impl Tenancy {
    /// Fails if the resource may not have its server id.
    pub fn of(resource: &Resource, main: &Config) -> Result<Self, ConfigError> {
        let namespace = &resource.name.namespace;
        let Some(grant) = main.kubernetes.as_ref().and_then(|kubernetes| kubernetes.grant(namespace)) else {
            let message = format!("the gateway's `kubernetes.namespaces` does not include `{namespace}`");
            return Err(ConfigError::new(message));
        };
        let tenancy = Self {
            grant: grant.clone(),
            namespace: namespace.clone(),
            secrets: resource.secrets.clone(),
            config_maps: resource.config_maps.clone(),
        };
        tenancy.require("servers", &grant.servers, &resource.name.name)?;
        Ok(tenancy)
    }

    /// Whether `main` too would let the namespace have the server with this `config` and `profile`.
    pub fn is_granted_by(&self, main: &Config, config: &ServerConfig, profile: &Profile) -> bool {
        Self::for_server(main, &self.namespace, &profile.id)
            .is_some_and(|other| other.check(config, &profile.url()).is_ok())
    }

    /// Whether `main` lets `namespace` have the server `id` as a tenant of `template`.
    pub fn grants_template(main: &Config, namespace: &str, id: &str, template: &str) -> bool {
        Self::for_server(main, namespace, id).is_some_and(|tenancy| tenancy.require_template(template).is_ok())
    }

    /// It has no secrets. `None` if `main` does not let `namespace` have the server `id`.
    fn for_server(main: &Config, namespace: &str, id: &str) -> Option<Self> {
        let tenancy = Self {
            grant: main.kubernetes.as_ref()?.grant(namespace)?.clone(),
            namespace: namespace.to_owned(),
            secrets: Attachments::new(),
            config_maps: Attachments::new(),
        };
        tenancy.require("servers", &tenancy.grant.servers, id).is_ok().then_some(tenancy)
    }

    fn require_template(&self, name: &str) -> Result<(), ConfigError> {
        self.require("templates", &self.grant.templates, name).at("template")
    }

    /// The resource's `{template, values}`, with the text of each secret in the place of its reference.
    pub fn tenant(&self, template: &str, values: &Values, main: &Config) -> Result<ServerConfig, ConfigError> {
        self.require_template(template)?;
        let declared = main.template(template)?;
        let mut settings = Vec::new();
        for (name, setting) in values.iter() {
            let setting = match setting {
                Setting::Data(reference) if declared.is_secret(name) => {
                    self.secret_text(reference).at(name).at("values")?
                }
                other => other.clone(),
            };
            settings.push((name.into(), setting));
        }
        Ok(ServerConfig::of_tenant(template.to_owned(), settings.into_iter().collect()))
    }

    fn secret_text(&self, reference: &Value) -> Result<Setting, ConfigError> {
        let Ok(secret) = serde_json::from_value(reference.clone()) else {
            return Err(ConfigError::new("a secret is not written out; use {secret: {name: NAME, key: KEY}}"));
        };
        Ok(Setting::SecretText(self.secret(&secret)?.expose()))
    }

    /// Whether a server that was built under `earlier` could use a grant or a secret that has been taken away or replaced.
    pub fn withdraws_from(&self, earlier: &Self) -> bool {
        // A Secret that is no longer named is no longer followed, so its deletion would go unnoticed.
        let has_all_secrets = earlier.secrets.iter().all(|(name, data)| self.has_secret(name, data));
        self.grant != earlier.grant || !has_all_secrets
    }

    fn has_secret(&self, name: &str, data: &Data) -> bool {
        self.secrets.get(name).is_some_and(|own| data.iter().all(|(key, value)| own.get(key) == Some(value)))
    }

    /// Redirects and references stay within an origin, so the URLs that are checked here are all that is reached.
    pub fn check(&self, config: &ServerConfig, own_url: &str) -> Result<(), ConfigError> {
        if let Some(sessions) = config.sessions {
            check_sessions(sessions).at("sessions")?;
        }
        // Each task is written to the database that all share.
        if config.task_after.is_some_and(|period| period.0 < Duration::from_secs(1)) {
            return Err(ConfigError::new("in a resource, this is at least 1s").at("task_after"));
        }
        check_rate_limits(&config.rate_limits).at("rate_limits")?;
        if let Some(WordOr::Other(auth)) = &config.auth {
            self.check_auth(auth, own_url).at("auth")?;
        } else if !self.grant.anonymous {
            return Err(ConfigError::new("this namespace is not granted `anonymous` servers").at("auth"));
        }
        // Editors may be set to allow whatever the registry lists.
        if config.registry.is_some() && !self.grant.registry {
            return Err(ConfigError::new("this namespace is not granted `registry`").at("registry"));
        }
        for (position, source) in config.sources.iter().enumerate() {
            self.check_source(source).at(position).at("sources")?;
        }
        for (position, rule) in config.approve.iter().enumerate() {
            let Some(notify) = &rule.notify else { continue };
            for url in [&notify.url].into_iter().chain(notify.proxy.as_ref().map(|proxy| &proxy.url)) {
                self.check_host(url).at("notify").at(position).at("approve")?;
            }
        }
        Ok(())
    }

    fn check_auth(&self, auth: &AuthConfig, own_url: &str) -> Result<(), ConfigError> {
        for issuer in &auth.issuers {
            self.require("issuers", &self.grant.issuers, issuer).at("issuers")?;
        }
        for audience in auth.audiences.iter().flatten().filter(|audience| *audience != own_url) {
            self.require("audiences", &self.grant.audiences, audience).at("audiences")?;
        }
        Ok(())
    }

    fn check_source(&self, source: &SourceConfig) -> Result<(), ConfigError> {
        // Every key is spelt out, so that a new one cannot be added without deciding whether it needs a guard.
        let SourceConfig {
            openapi,
            graphql,
            operations,
            schema,
            mcp,
            command,
            module,
            base_url,
            overlays,
            credential,
            headers,
            spec_headers,
            refresh,
            proxy,
            env: _,
            revision: _,
            tls: _,
            name: _,
            prefix: _,
            include: _,
            exclude: _,
            overrides,
            hidden: _,
            naming: _,
            bind: _,
            unbound: _,
            timeout,
            output_schema: _,
            verbatim_schemas: _,
            instructions: _,
            scopes_from_spec: _,
            pick_fields: _,
            max_result_size: _,
        } = source;
        if command.is_some() || module.is_some() {
            return Err(ConfigError::new(
                "a resource cannot run code in the gateway; its sources are `openapi`, `graphql` and `mcp`",
            ));
        }
        let upstream = if let Some(url) = mcp {
            self.check_host(url).at("mcp")?;
            url
        } else if let Some(url) = graphql {
            self.check_host(url).at("graphql")?;
            url
        } else if let Some(url) = base_url {
            self.check_host(url).at("base_url")?;
            url
        } else {
            return Err(ConfigError::new("a resource must say where its API is, with `base_url`"));
        };
        for overlay in overlays {
            self.check_document(overlay).at("overlays")?;
        }
        if let Some(WordOr::Word(spec)) = openapi {
            self.check_document(spec).at("openapi")?;
        }
        for (key, documents) in [("operations", operations), ("schema", schema)] {
            for location in documents.iter().flat_map(|documents| documents.locations()) {
                self.check_document(location).at(key)?;
            }
        }
        if let Some(proxy) = proxy {
            self.check_host(&proxy.url).at("proxy")?;
        }
        if let Some(request) = credential.as_ref().and_then(|credential| credential.token_request()) {
            if let Some(proxy) = &request.proxy {
                self.check_host(&proxy.url).at("credential")?;
            }
            self.check_host(&request.token_url).at("credential")?;
        }
        if let Some(CredentialSettings::UserOAuth(oauth)) = credential.as_deref() {
            let urls = [&oauth.authorize_url, &oauth.token_url, &oauth.revoke_url].into_iter().flatten();
            for url in urls.chain(oauth.proxy.as_ref().map(|proxy| &proxy.url)) {
                self.check_host(url).at("credential")?;
            }
        }
        if let Some(CredentialSettings::AwsSigV4(aws)) = credential.as_deref()
            && let Some(identity) = &aws.web_identity
        {
            for url in identity.sts_url.iter().chain(identity.proxy.as_ref().map(|proxy| &proxy.url)) {
                self.check_host(url).at("credential")?;
            }
            self.check_identity_file(&identity.token_file).at("credential")?;
        }
        self.check_timeout(*timeout)?;
        for entry in overrides.entries() {
            self.check_timeout(entry.changes.timeout).map_err(|error| entry.locate(error))?;
        }
        if let Some(CredentialSettings::UserToken(UserToken { header: Some(name), .. })) = credential.as_deref() {
            check_header_name(name)?;
        }
        for name in headers.keys().chain(spec_headers.keys()) {
            check_header_name(name)?;
        }
        if let Some(CredentialSettings::ApiKey(key)) = credential.as_deref() {
            check_header_name(&key.name)?;
        }
        if let Some(CredentialSettings::SignedIdentity(identity)) = credential.as_deref() {
            self.require_host("signs_for", &self.grant.signs_for, upstream).at("credential")?;
            if identity.audience.is_some() || proxy.is_some() {
                let message = "an identity is signed only for the source's own URL and sent straight there; \
                               remove `audience` and `proxy`";
                return Err(ConfigError::new(message).at("credential"));
            }
        }
        if refresh.is_some_and(|refresh| refresh.0.as_secs() < MIN_REFRESH_SECONDS) {
            let message = format!("a resource refreshes at most every {MIN_REFRESH_SECONDS}s");
            return Err(ConfigError::new(message).at("refresh"));
        }
        Ok(())
    }

    /// A location that is not a URL can only name an attached document, which is checked when it is looked up.
    fn check_document(&self, location: &str) -> Result<(), ConfigError> {
        if !location.contains("://") {
            return Ok(());
        }
        self.check_host(&HttpUrl::try_from(location.to_owned())?)
    }

    fn check_timeout(&self, timeout: Option<Period>) -> Result<(), ConfigError> {
        match (timeout, self.grant.max_timeout) {
            (Some(timeout), Some(max)) if timeout.0 > max.0 => {
                Err(ConfigError::new(format!("this namespace is granted a `max_timeout` of {max}")).at("timeout"))
            }
            _ => Ok(()),
        }
    }

    /// Paths are compared whole, since a glob would also match one with `..` in it.
    fn check_identity_file(&self, path: &Path) -> Result<(), ConfigError> {
        let is_granted = |file: &String| Path::new(&file.replace("{namespace}", &self.namespace)) == path;
        if self.grant.web_identity_files.iter().any(is_granted) {
            return Ok(());
        }
        let path = path.display();
        Err(ConfigError::new(format!("`{path}` is not among the `web_identity_files` that this namespace is granted")))
    }

    pub fn check_host(&self, url: &HttpUrl) -> Result<(), ConfigError> {
        self.require_host("hosts", &self.grant.hosts, url)
    }

    /// A host may be granted with its port or without.
    fn require_host(&self, key: &str, globs: &[String], url: &HttpUrl) -> Result<(), ConfigError> {
        let [host, with_port] = host_forms(url);
        self.require(key, globs, &host).or_else(|_| self.require(key, globs, &with_port))
    }

    /// Requires `value` to match one of `globs`, which stand under `key` in the grant.
    fn require(&self, key: &str, globs: &[String], value: &str) -> Result<(), ConfigError> {
        let globs: Vec<String> = globs.iter().map(|glob| glob.replace("{namespace}", &self.namespace)).collect();
        if globs.iter().any(|glob| WildMatch::new(glob).matches(value)) {
            return Ok(());
        }
        Err(ConfigError::new(format!("`{value}` is not among the `{key}` that this namespace is granted: {globs:?}")))
    }

    /// The document in a ConfigMap, with the others there.
    pub fn attached_spec(&self, reference: &KeyReference) -> Result<AttachedSpec, ConfigError> {
        let data = self.data("ConfigMap", &self.config_maps, reference)?;
        value_in("ConfigMap", data, reference)?;
        AttachedSpec::new(data, &reference.key)
    }

    fn data<'a>(&self, kind: &str, all: &'a Attachments, wanted: &KeyReference) -> Result<&'a Data, ConfigError> {
        match all.get(&wanted.name) {
            Some(data) => Ok(data),
            None => Err(ConfigError::new(format!(
                "`{}` has no {kind} `{}` with the label {READABLE_LABEL}",
                self.namespace, wanted.name
            ))),
        }
    }
}

impl Environment for Tenancy {
    fn secret(&self, secret: &Secret) -> Result<SecretValue, ConfigError> {
        let Secret::Secret(reference) = secret else {
            return Err(ConfigError::new(
                "a resource cannot name the gateway's files or environment; use {secret: {name: NAME, key: KEY}}",
            ));
        };
        let value = value_in("Secret", self.data("Secret", &self.secrets, reference)?, reference)?;
        SecretValue::fixed(&String::from_utf8_lossy(value), &format!("the key `{}` of the Secret", reference.key))
    }

    fn identity_token(&self, path: &Path) -> Result<SecretValue, ConfigError> {
        self.check_identity_file(path)?;
        SecretValue::from_file(path)
    }

    fn file(&self, _: &Path) -> Result<Vec<u8>, ConfigError> {
        Err(ConfigError::new("a resource cannot name the gateway's files; give `ca`, `cert` and `key` as secrets"))
    }
}

fn value_in<'a>(kind: &str, data: &'a Data, wanted: &KeyReference) -> Result<&'a Bytes, ConfigError> {
    let KeyReference { name, key } = wanted;
    data.get(key).ok_or_else(|| ConfigError::new(format!("the {kind} `{name}` has no key `{key}`")))
}

fn check_sessions(sessions: SessionsConfig) -> Result<(), ConfigError> {
    let max = SessionsConfig::default().max;
    if sessions.max > max || sessions.idle_timeout.0 > MAX_IDLE_TIMEOUT {
        return Err(ConfigError::new(format!("a resource has at most {max} sessions, idle for at most 24h")));
    }
    Ok(())
}

pub fn check_rate_limits(limits: &[RateLimitConfig]) -> Result<(), ConfigError> {
    if limits.len() > MAX_RATE_LIMITS || limits.iter().any(|limit| limit.window.0 > MAX_WINDOW) {
        let message = format!("a resource has at most {MAX_RATE_LIMITS} rate limits, with windows of at most 31 days");
        return Err(ConfigError::new(message));
    }
    Ok(())
}

fn check_header_name(name: &str) -> Result<(), ConfigError> {
    if ROUTING_HEADERS.iter().any(|routing| name.eq_ignore_ascii_case(routing)) {
        return Err(ConfigError::new(format!("a resource cannot set `{name}`, which could lead to another host")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn token_files_and_timeouts_stay_within_the_grant() {
        let grant = json!({"hosts": ["api"], "web_identity_files": ["/run/{namespace}/token"], "max_timeout": "1m"});
        let tenancy = Tenancy {
            grant: serde_json::from_value(grant).unwrap(),
            namespace: "team".into(),
            secrets: Attachments::new(),
            config_maps: Attachments::new(),
        };
        let is_allowed = |file: &str, sts_url: &str, timeout: &str| {
            let identity = json!({"role_arn": "arn:a", "token_file": file, "sts_url": sts_url});
            let source = json!({
                "mcp": "https://api",
                "credential": {"aws_sigv4": {"region": "r", "service": "s", "web_identity": identity}},
                "overrides": {"slow": {"timeout": timeout}},
            });
            tenancy.check_source(&serde_json::from_value(source).unwrap()).is_ok()
        };
        assert!(is_allowed("/run/team/token", "https://api", "1m"));
        assert!(!is_allowed("/run/team/../other/token", "https://api", "1m"));
        assert!(!is_allowed("/run/team/token", "https://other", "1m"));
        assert!(!is_allowed("/run/team/token", "https://api", "61s"));
    }
}
