//! The checked settings of `login`.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use toolgate_core::settings::{At, ConfigError, Environment, SecretValue};
use toolgate_core::{Caller, unique_id};
use toolgate_upstream::{Client, Clients};
use url::{Host, Url};

use super::provider::Provider;
use crate::config::{IssuerConfig, LoginConfig};
use crate::identity::claims::{ClaimTests, WithheldClaim};
use crate::identity::scopes::check_scopes;

const MAX_REFRESH_GRACE: Duration = Duration::from_secs(600);
/// A browser would run these, or read from them.
const UNSAFE_SCHEMES: [&str; 6] = ["javascript", "vbscript", "data", "blob", "file", "about"];

pub struct Login {
    id: u64,
    pub provider: Provider,
    pub redirect_uris: Vec<String>,
    /// By id.
    pub clients: IndexMap<String, ListedClient>,
    pub refresh_grace: Duration,
    grants: Vec<ScopeGrant>,
    metadata_hosts: Vec<Host>,
    /// It has the issuer's `tls` and `proxy`.
    issuer_client: Arc<Client>,
    public_client: Arc<Client>,
}

pub struct ListedClient {
    pub name: String,
    pub secret: Option<SecretValue>,
    pub redirect_uris: Vec<String>,
    pub server: Option<String>,
}

struct ScopeGrant {
    scopes: Vec<String>,
    claims: ClaimTests,
}

impl Login {
    pub(in crate::identity) fn new(
        config: &LoginConfig,
        issuer: &IssuerConfig,
        issuer_client: Arc<Client>,
        clients: &Clients,
        environment: &dyn Environment,
    ) -> Result<Self, ConfigError> {
        check_redirect_uris(&config.redirect_uris).at("redirect_uris")?;
        if config.refresh_grace.0 > MAX_REFRESH_GRACE {
            return Err(ConfigError::new("give at most 10m").at("refresh_grace"));
        }
        Ok(Self {
            id: unique_id(),
            provider: Provider::new(config, &issuer.url, issuer_client.clone(), environment)?,
            redirect_uris: config.redirect_uris.clone(),
            clients: listed_clients(config, environment).at("clients")?,
            refresh_grace: config.refresh_grace.0,
            grants: grants(config).at("grants")?,
            metadata_hosts: hosts(&config.metadata_hosts).at("metadata_hosts")?,
            issuer_client,
            public_client: clients.for_public_hosts(environment)?,
        })
    }

    /// No other settings in the process have this id.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The scopes that `grants` gives to `person`.
    pub fn granted_to<'a>(&'a self, person: &'a Caller) -> impl Iterator<Item = &'a String> {
        let grants = self.grants.iter().filter(|grant| grant.claims.hold(Some(person), WithheldClaim::Fails));
        grants.flat_map(|grant| &grant.scopes)
    }

    /// Every scope that a sign-in could have.
    pub fn possible_scopes(&self) -> impl Iterator<Item = &String> {
        self.provider.scopes().iter().chain(self.grants.iter().flat_map(|grant| &grant.scopes))
    }

    /// What may fetch the client ID metadata document at `url`. `None` if nothing may.
    pub fn document_client(&self, url: &Url) -> Option<&Client> {
        if self.metadata_hosts.contains(&url.host()?.to_owned()) {
            Some(&self.issuer_client)
        } else if url.scheme() == "https" {
            Some(&self.public_client)
        } else {
            None
        }
    }
}

fn grants(config: &LoginConfig) -> Result<Vec<ScopeGrant>, ConfigError> {
    let mut grants = Vec::with_capacity(config.grants.len());
    for (position, grant) in config.grants.iter().enumerate() {
        if grant.scopes.is_empty() {
            return Err(ConfigError::new("list at least one scope").at("scopes").at(position));
        }
        check_scopes(&grant.scopes).at("scopes").at(position)?;
        let claims = ClaimTests::new(&grant.claims).at("claims").at(position)?;
        grants.push(ScopeGrant { scopes: grant.scopes.clone(), claims });
    }
    Ok(grants)
}

fn listed_clients(
    config: &LoginConfig,
    environment: &dyn Environment,
) -> Result<IndexMap<String, ListedClient>, ConfigError> {
    let mut clients = IndexMap::new();
    for (position, client) in config.clients.iter().enumerate() {
        if client.client_id.is_empty() || clients.contains_key(&client.client_id) {
            return Err(ConfigError::new("give an id that no other client has").at("client_id").at(position));
        }
        check_redirect_uris(&client.redirect_uris).at("redirect_uris").at(position)?;
        let secret = client.client_secret.as_ref().map(|secret| environment.secret(secret));
        let listed = ListedClient {
            name: client.name.clone().unwrap_or_else(|| client.client_id.clone()),
            secret: secret.transpose().at("client_secret").at(position)?,
            redirect_uris: client.redirect_uris.clone(),
            server: client.server.clone(),
        };
        clients.insert(client.client_id.clone(), listed);
    }
    Ok(clients)
}

fn check_redirect_uris(uris: &[String]) -> Result<(), ConfigError> {
    for (position, uri) in uris.iter().enumerate() {
        let is_plain = uri.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'*');
        let is_usable = |url: &Url| is_plain && url.fragment().is_none() && !UNSAFE_SCHEMES.contains(&url.scheme());
        let Some(url) = Url::parse(uri).ok().filter(is_usable) else {
            let message = "give a client's whole URI, in ASCII, without a wildcard or a fragment";
            return Err(ConfigError::new(message).at(position));
        };
        if url.scheme() == "http" && !matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            return Err(ConfigError::new("a code would cross the network in clear; use `https://`").at(position));
        }
    }
    Ok(())
}

fn hosts(names: &[String]) -> Result<Vec<Host>, ConfigError> {
    let mut hosts = Vec::with_capacity(names.len());
    for (position, name) in names.iter().enumerate() {
        match Host::parse(name) {
            Ok(host) if !name.contains('*') => hosts.push(host),
            _ => return Err(ConfigError::new("give one host, without a scheme, a port or a wildcard").at(position)),
        }
    }
    Ok(hosts)
}
