//! Servers that come from `McpServer` resources, whose authors are not trusted like the operator.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use toolgate_core::crypto::{digest, hex};
use toolgate_core::settings::{At, ConfigError, Environment, HttpUrl, KeyReference, Secret, SecretValue, WordOr};
use toolgate_upstream::credential::CredentialSettings;
use url::Url;
use wildmatch::WildMatch;

use super::tracked::Definition;
use crate::config::{Config, Grant, ServerConfig, SessionsConfig, SourceConfig, SpecReference};
use crate::state::{Origin, ResourceName};

/// Only Secrets and ConfigMaps with this label are read, so that writing a resource does not open all of a namespace's.
pub const READABLE_LABEL: &str = "toolgate.dev/readable=true";
const SHORTEST_REFRESH_SECONDS: u64 = 5;

/// The data of Secrets or of ConfigMaps, by their names.
pub type Attachments = BTreeMap<String, Arc<BTreeMap<String, Bytes>>>;

/// An `McpServer`, with what it refers to in its own namespace.
#[derive(Clone, PartialEq)]
pub struct Resource {
    pub name: Arc<ResourceName>,
    pub config: Result<Arc<ServerConfig>, Arc<str>>,
    pub secrets: Attachments,
    pub config_maps: Attachments,
}

impl Resource {
    /// `None` if it may not have its server id.
    pub(super) fn definition(&self, main: &Config) -> Option<Definition> {
        let (id, origin) = (self.name.name.as_str().into(), Origin::Resource(self.name.clone()));
        Some(Definition { id, config: self.config.clone(), origin, tenancy: Some(Tenancy::of(self, main).ok()?) })
    }
}

/// All that a resource may reach.
#[derive(Clone, PartialEq)]
pub struct Tenancy {
    pub grant: Grant,
    namespace: String,
    secrets: Attachments,
    config_maps: Attachments,
}

impl Tenancy {
    pub fn of(resource: &Resource, main: &Config) -> Result<Self, String> {
        let ResourceName { namespace, name, .. } = &*resource.name;
        let grant = main.kubernetes.as_ref().and_then(|kubernetes| kubernetes.grant(namespace));
        let grant = grant
            .ok_or_else(|| format!("the gateway's `kubernetes.namespaces` does not include `{namespace}`"))?
            .clone();
        let (secrets, config_maps) = (resource.secrets.clone(), resource.config_maps.clone());
        let tenancy = Self { grant, namespace: namespace.clone(), secrets, config_maps };
        tenancy.require("servers", &tenancy.grant.servers, &[name]).map(|()| tenancy)
    }

    pub fn lacks_a_secret_of(&self, earlier: &Self) -> bool {
        let has_all = |name: &String, data: &BTreeMap<String, Bytes>| {
            self.secrets.get(name).is_some_and(|own| data.keys().all(|key| own.contains_key(key)))
        };
        !earlier.secrets.iter().all(|(name, data)| has_all(name, data))
    }

    /// Requires one of `spellings` to match one of `globs`, which stand under `key` in the grant.
    fn require(&self, key: &str, globs: &[String], spellings: &[&str]) -> Result<(), String> {
        let globs: Vec<String> = globs.iter().map(|glob| glob.replace("{namespace}", &self.namespace)).collect();
        let is_granted =
            globs.iter().any(|glob| spellings.iter().any(|spelling| WildMatch::new(glob).matches(spelling)));
        let refusal =
            || format!("`{}` is not among the `{key}` that this namespace is granted: {globs:?}", spellings[0]);
        is_granted.then_some(()).ok_or_else(refusal)
    }

    fn require_host(&self, key: &str, globs: &[String], url: &HttpUrl) -> Result<(), String> {
        let host = url.0.host_str().unwrap_or_default();
        self.require(key, globs, &[&format!("{host}:{}", url.0.port_or_known_default().unwrap_or_default()), host])
    }

    /// Redirects and references stay within an origin, so the URLs that are checked here are all that is reached.
    pub fn check(&self, config: &ServerConfig, own_url: &str) -> Result<(), ConfigError> {
        let (most, longest) = (SessionsConfig::default().max, Duration::from_secs(24 * 3600));
        if config.sessions.is_some_and(|sessions| sessions.max > most || sessions.idle_timeout.0 > longest) {
            return Err(ConfigError::new(format!("a resource has at most {most} sessions, idle for at most 24h"))
                .at("sessions"));
        }
        match &config.auth {
            Some(WordOr::Other(auth)) => {
                auth.issuers
                    .iter()
                    .try_for_each(|name| self.require("issuers", &self.grant.issuers, &[name]))
                    .at("issuers")
                    .at("auth")?;
                let mut others = auth.audiences.iter().flatten().filter(|audience| *audience != own_url);
                others
                    .try_for_each(|it| self.require("audiences", &self.grant.audiences, &[it]))
                    .at("audiences")
                    .at("auth")?;
            }
            _ if self.grant.anonymous => {}
            _ => return Err(ConfigError::new("this namespace is not granted `anonymous` servers").at("auth")),
        }
        config
            .sources
            .iter()
            .enumerate()
            .try_for_each(|(position, source)| self.check_source(source).at(position).at("sources"))
    }

    fn check_source(&self, source: &SourceConfig) -> Result<(), ConfigError> {
        // Spelt out, so that a new key cannot be added without deciding whether it needs a guard.
        let SourceConfig {
            openapi,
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
            tls: _,
            name: _,
            prefix: _,
            include: _,
            exclude: _,
            overrides: _,
            bind: _,
            timeout: _,
            output_schema: _,
            scopes_from_spec: _,
            pick_fields: _,
            max_result_size: _,
        } = source;
        if command.is_some() || module.is_some() {
            return Err(ConfigError::new(
                "a resource cannot run code in the gateway; its sources are `openapi` and `mcp`",
            ));
        }
        let upstream = mcp.as_ref().or(base_url.as_ref());
        let upstream =
            upstream.ok_or_else(|| ConfigError::new("a resource must say where its API is, with `base_url`"))?;
        let reach = |url: &HttpUrl| self.require_host("hosts", &self.grant.hosts, url);
        reach(upstream).at(if mcp.is_some() { "mcp" } else { "base_url" })?;
        let spec_url = if let Some(WordOr::Word(text)) = openapi { Some(("openapi", text)) } else { None };
        for (key, text) in
            overlays.iter().map(|text| ("overlays", text)).chain(spec_url).filter(|(_, text)| text.contains("://"))
        {
            HttpUrl::try_from(text.clone()).and_then(|url| reach(&url)).at(key)?;
        }
        proxy.iter().try_for_each(|proxy| reach(&proxy.url)).at("proxy")?;
        if let Some(request) = credential.as_ref().and_then(|credential| credential.token_request()) {
            request
                .proxy
                .iter()
                .map(|proxy| &proxy.url)
                .chain([&request.token_url])
                .try_for_each(reach)
                .at("credential")?;
        }
        let key_name =
            if let Some(CredentialSettings::ApiKey(key)) = credential.as_deref() { Some(&key.name) } else { None };
        let is_routing =
            |name: &&String| ["host", "x-forwarded-host", "forwarded"].contains(&name.to_ascii_lowercase().as_str());
        if let Some(name) = headers.keys().chain(spec_headers.keys()).chain(key_name).find(is_routing) {
            return Err(ConfigError::new(format!("a resource cannot set `{name}`, which could lead to another host")));
        }
        if let Some(CredentialSettings::SignedIdentity(identity)) = credential.as_deref() {
            self.require_host("signs_for", &self.grant.signs_for, upstream).at("credential")?;
            if identity.audience.is_some() || proxy.is_some() {
                let why = "an identity is signed only for the source's own URL and sent straight there; remove `audience` and `proxy`";
                return Err(ConfigError::new(why).at("credential"));
            }
        }
        match refresh.filter(|refresh| refresh.0.as_secs() < SHORTEST_REFRESH_SECONDS) {
            Some(_) => Err(ConfigError::new(format!("a resource refreshes at most every {SHORTEST_REFRESH_SECONDS}s"))
                .at("refresh")),
            None => Ok(()),
        }
    }

    /// The spec's URL, and each document that it may refer to. The URLs depend only on the content, so tenants
    /// with the same spec share it.
    pub fn documents(&self, reference: &SpecReference) -> Result<(Url, HashMap<Url, Bytes>), String> {
        let inline;
        let (files, key) = match reference {
            SpecReference::Inline(text) => {
                inline = BTreeMap::from([("inline".to_owned(), Bytes::from(text.clone()))]);
                (&inline, "inline")
            }
            SpecReference::ConfigMap(reference) => {
                (self.find("ConfigMap", &self.config_maps, reference)?.0, reference.key.as_str())
            }
        };
        let parts: Vec<&[u8]> = files.iter().flat_map(|(name, content)| [name.as_bytes(), content]).collect();
        let version = hex(&digest(&parts)[..16]);
        let url = |key: &str| Url::parse(&format!("resource://{version}/{key}")).map_err(|error| error.to_string());
        Ok((url(key)?, files.iter().filter_map(|(key, content)| Some((url(key).ok()?, content.clone()))).collect()))
    }

    fn find<'a>(
        &self,
        kind: &str,
        all: &'a Attachments,
        wanted: &KeyReference,
    ) -> Result<(&'a BTreeMap<String, Bytes>, &'a Bytes), String> {
        let (KeyReference { name, key }, namespace) = (wanted, &self.namespace);
        let data = all
            .get(name)
            .ok_or_else(|| format!("`{namespace}` has no {kind} `{name}` with the label {READABLE_LABEL}"))?;
        Ok((data, data.get(key).ok_or_else(|| format!("the {kind} `{name}` has no key `{key}`"))?))
    }
}

impl Environment for Tenancy {
    fn secret(&self, secret: &Secret) -> Result<SecretValue, ConfigError> {
        let Secret::Secret(reference) = secret else {
            return Err(ConfigError::new(
                "a resource cannot name the gateway's files or environment; use {secret: {name: NAME, key: KEY}}",
            ));
        };
        let (_, value) = self.find("Secret", &self.secrets, reference)?;
        SecretValue::fixed(&String::from_utf8_lossy(value), &format!("the key `{}` of the Secret", reference.key))
    }

    fn file(&self, _: &Path) -> Result<Vec<u8>, ConfigError> {
        Err(ConfigError::new("a resource cannot name the gateway's files; give `ca`, `cert` and `key` as secrets"))
    }
}
