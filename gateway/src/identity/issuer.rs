//! The checks of a token that depend only on its issuer, whichever server it is shown to.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;
use toolgate_core::caller::{Proof, now};
use toolgate_core::settings::{At, ConfigError, Environment};
use toolgate_core::{Caller, unique_id};
use toolgate_upstream::Clients;

use super::api_key::API_KEY_ISSUER;
use super::cache::VerifiedToken;
use super::header::Header;
use super::introspection::Introspection;
use super::keys::{Key, Keys};
use super::login::Login;
use super::rejection::{Check, Rejection};
use super::subject::{check_is_not_an_unnamed_users, check_subject};
use super::time::{ago, within};
use super::token_kind::check_is_access_token;
use super::turns::Queue;
use crate::config::IssuerConfig;

/// The issuers of a configuration, by name.
pub type Issuers = IndexMap<String, Arc<Issuer>>;

pub struct Issuer {
    /// No other issuer in the process has this id, not even one with the same configuration.
    id: u64,
    config: IssuerConfig,
    keys: Arc<Keys>,
    introspection: Option<Introspection>,
    login: Option<Login>,
}

/// A JWT that an issuer has signed, and that has not expired. Its kind and audience are not checked yet.
pub struct SignedToken {
    /// The `typ` of its header.
    pub kind: Option<String>,
    pub claims: Value,
    /// The first second since 1970 in which it is no longer valid.
    pub valid_until: u64,
}

/// Why the first attempt to get an issuer's keys failed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct KeysUnavailable(String);

impl Issuer {
    pub fn new(
        config: &IssuerConfig,
        folder: &Path,
        clients: &Clients,
        environment: &dyn Environment,
    ) -> Result<Self, ConfigError> {
        check_url(&config.url).at("url")?;
        config.refuse_idle_settings()?;
        // An issuer with only a key file needs no client, so one is made on demand.
        let client = || clients.get(&config.tls, config.proxy.as_ref(), environment);
        let keys = Keys::new(config, folder, client, environment)?;
        let introspection = match &config.introspection {
            Some(settings) => Some(Introspection::new(settings, client()?, environment).at("introspection")?),
            None => None,
        };
        let login = match &config.login {
            Some(login) => Some(Login::new(login, config, client()?, clients, environment).at("login")?),
            None => None,
        };
        Ok(Self { id: unique_id(), config: config.clone(), keys, introspection, login })
    }

    /// Refreshes the keys for as long as the issuer lives. Otherwise they are fetched only when a token needs them.
    pub fn keep_keys_fresh(&self) {
        self.keys.keep_fresh(self.config.keys_refresh());
    }

    /// Waits for the first attempt to get keys.
    pub async fn first_keys(&self) -> Result<(), KeysUnavailable> {
        match self.keys.first_attempt().await {
            Ok(()) => Ok(()),
            Err(_) if !self.needs_keys() => Ok(()),
            Err(error) => Err(KeysUnavailable(error.to_string())),
        }
    }

    /// Starts with the keys of a predecessor that fetched them from the same place, so that an edit during an outage
    /// loses none.
    pub fn inherit_keys(&self, predecessors: &Issuers) {
        let is_same_source = |other: &&Arc<Self>| {
            let other = &other.config;
            other.url == self.config.url && other.jwks_url == self.config.jwks_url && other.jwks_file.is_none()
        };
        if self.config.jwks_file.is_none()
            && let Some(predecessor) = predecessors.values().filter(is_same_source).find(|other| other.key_count() > 0)
        {
            self.keys.inherit(&predecessor.keys);
        }
    }

    pub fn key_count(&self) -> usize {
        self.keys.count()
    }

    pub fn can_check_tokens(&self) -> bool {
        self.key_count() > 0 || !self.needs_keys()
    }

    /// Whether the latest attempt to get its keys, and the latest introspection, went well.
    pub fn is_up(&self) -> bool {
        let has_failing_keys = self.keys.is_failing() && (self.needs_keys() || self.key_count() > 0);
        !has_failing_keys && !self.introspection.as_ref().is_some_and(Introspection::is_failing)
    }

    /// An issuer with introspection may well publish no keys, unless the configuration says where they are.
    fn needs_keys(&self) -> bool {
        !self.introspects() || self.login.is_some() || self.config.jwks_url.is_some() || self.config.jwks_file.is_some()
    }

    pub fn has_tried_keys(&self) -> bool {
        self.keys.has_tried()
    }

    pub fn config(&self) -> &IssuerConfig {
        &self.config
    }

    pub fn url(&self) -> &str {
        &self.config.url
    }

    pub fn login(&self) -> Option<&Login> {
        self.login.as_ref()
    }

    pub(super) fn id(&self) -> u64 {
        self.id
    }

    pub fn audience_claim(&self) -> &str {
        self.config.audience_claim.as_deref().unwrap_or("aud")
    }

    pub(super) fn introspects(&self) -> bool {
        self.introspection.is_some()
    }

    /// Verifies a JWT. `claims` have been read from `token`, and are not trusted yet.
    pub(super) async fn verify(&self, token: &str, mut claims: Value) -> Result<VerifiedToken, Rejection> {
        let (header, key) = self.check_signature(token).await?;
        let valid_until = self.check_claims(header.typ.as_deref(), &mut claims)?;
        check_is_not_an_unnamed_users(&claims)?;
        Ok(VerifiedToken { caller: bearer(token, claims), valid_until, key: Some(key), admitted_by: None })
    }

    /// Verifies a JWT that is no access token: an ID token, or an assertion.
    pub async fn verify_signed(&self, token: &str) -> Result<SignedToken, Rejection> {
        let claims: Value = jsonwebtoken::dangerous::insecure_decode_claims(token)
            .map_err(|error| Check::Form.fails(format!("it is not a JWT: {error}")))?;
        if claims["iss"] != self.url() {
            return Err(Check::Issuer.fails(format!("`iss` is {}, not {:?}", claims["iss"], self.url())));
        }
        let (header, _) = self.check_signature(token).await?;
        Ok(SignedToken { kind: header.typ, valid_until: self.check_lifetime(&claims)?, claims })
    }

    async fn check_signature(&self, token: &str) -> Result<(Header, Arc<Key>), Rejection> {
        let header =
            Header::of(token).map_err(|error| Check::Form.fails(format!("its header is unusable: {error}")))?;
        if header.crit.is_some() {
            return Err(Check::Form.fails("its header has critical extensions"));
        }
        let key = self.keys.verify(token, &header).await?;
        Ok((header, key))
    }

    /// Verifies an opaque token by asking the issuer about it.
    pub(super) async fn introspect(&self, token: &str, queue: &Queue) -> Result<VerifiedToken, Rejection> {
        let Some(introspection) = &self.introspection else {
            return Err(Check::Form.fails("the token is not a JWT"));
        };
        let mut active = introspection.look_up(token, self.url(), queue).await?;
        let valid_until = self.check_claims(None, &mut active.claims)?.min(active.fresh_until);
        Ok(VerifiedToken { caller: bearer(token, active.claims), valid_until, key: None, admitted_by: None })
    }

    /// Checks the token's kind, lifetime and subject. Returns when it stops being valid, in seconds since 1970.
    pub(super) fn check_claims(&self, header_type: Option<&str>, claims: &mut Value) -> Result<u64, Rejection> {
        check_is_access_token(&self.config, header_type, claims)?;
        let valid_until = self.check_lifetime(claims)?;
        self.take_subject(claims)?;
        check_subject(claims)?;
        Ok(valid_until)
    }

    /// Puts the value of `subject_claim` in the place of `sub`, so that rules, blocks and the audit log all agree.
    pub fn take_subject(&self, claims: &mut Value) -> Result<(), Rejection> {
        let Some(name) = &self.config.subject_claim else { return Ok(()) };
        let Some(subject) = claims[name].as_str().filter(|text| !text.is_empty()) else {
            return Err(Check::Subject.fails(format!("`{name}`, the issuer's `subject_claim`, is missing or not text")));
        };
        claims["sub"] = subject.into();
        Ok(())
    }

    fn check_lifetime(&self, claims: &Value) -> Result<u64, Rejection> {
        let now = now();
        let leeway = self.config.leeway.0.as_secs();
        let expires = time_claim(claims, "exp")?;
        let valid_until = expires.saturating_add(leeway);
        if now >= valid_until {
            return Err(Check::Lifetime.fails(format!("the token expired {}", ago(expires))));
        }
        if claims.get("nbf").is_some() {
            let not_before = time_claim(claims, "nbf")?;
            if not_before > now.saturating_add(leeway) {
                return Err(Check::Lifetime.fails(format!("the token is valid only {}", within(not_before))));
            }
        }
        Ok(valid_until)
    }
}

fn check_url(url: &str) -> Result<(), ConfigError> {
    if url.is_empty() {
        return Err(ConfigError::new("give the `iss` of the issuer's tokens"));
    }
    if url == API_KEY_ISSUER {
        return Err(ConfigError::new("this is the issuer of the gateway's own API keys"));
    }
    if url.contains("/.well-known/") {
        return Err(ConfigError::new("give the `iss` of the tokens, which is what stands before `/.well-known/`"));
    }
    Ok(())
}

fn bearer(token: &str, claims: Value) -> Arc<Caller> {
    Arc::new(Caller::new(claims, Proof::Bearer(token.to_owned())))
}

/// Reads a time in seconds since 1970, which a JWT may give with a fraction.
fn time_claim(claims: &Value, name: &str) -> Result<u64, Rejection> {
    match claims[name].as_f64() {
        Some(seconds) => Ok(seconds as u64),
        None => Err(Check::Lifetime.fails(format!("`{name}` is missing or not a number"))),
    }
}
