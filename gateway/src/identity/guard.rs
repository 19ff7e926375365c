//! What one server asks of every caller: a token or a key that is meant for it, with its claims.

use std::sync::Arc;

use serde_json::{Value, json};
use toolgate_core::caller::{Proof, now};
use toolgate_core::ledger::Tenant;
use toolgate_core::settings::{At, ConfigError};
use toolgate_core::{Caller, json, unique_id};

use super::access_token::{AccessToken, ProviderToken};
use super::api_key::{API_KEY_ISSUER, api_key_id};
use super::audience::is_same_audience;
use super::cache::{VerifiedToken, VerifiedTokens};
use super::chosen_issuers::chosen_issuers;
use super::claims::{ClaimTests, WithheldClaim};
use super::credential_kind::CredentialKind;
use super::directory::Directory;
use super::issuer::{Issuer, Issuers};
use super::login::Login;
use super::prefix;
use super::rejection::{Check, Rejection};
use super::scopes::check_scopes;
use super::time::ago;
use super::turns::Queue;
use super::waiting::Waiting;
use crate::config::AuthConfig;
use crate::store::database::ServerRef;

/// Where a server's protected resource metadata is published.
pub const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
/// This is twice the size of the largest real tokens.
pub const MAX_TOKEN_BYTES: usize = 32 * 1024;
/// How long asserted claims are valid if they state no `exp`.
const DEFAULT_ASSERTED_SECONDS: u64 = 3600;

/// Admits or rejects the callers of one server.
pub struct Guard {
    id: u64,
    tenant: Tenant,
    server: ServerRef,
    directory: Arc<Directory>,
    accepts_api_keys: bool,
    /// Whether a source exchanges the caller's token.
    needs_provider_token: bool,
    issuers: Vec<Arc<Issuer>>,
    /// The names that `issuers` have in the configuration, in the same order.
    issuer_names: Vec<String>,
    audiences: Vec<String>,
    /// This is `None` where `auth.claims` is not stated.
    claims: Option<ClaimTests>,
    /// Those of `advertised_scopes`, or else of the rules.
    scopes: Vec<String>,
    states_scopes: bool,
    /// Where opaque tokens wait that anyone may have made up.
    new_tokens: Queue,
    /// Where those wait that the issuer has vouched for before.
    known_tokens: Queue,
    /// Signed tokens wait only while their issuer's keys are fetched, and unknown API keys while the database is read.
    signed_tokens: Waiting,
}

impl Guard {
    /// `resource` is the server's URL, and `rule_scopes` are the scopes that its `allow` rules name.
    pub fn new(
        config: &AuthConfig,
        issuers: &Issuers,
        directory: Arc<Directory>,
        server: ServerRef,
        resource: &str,
        rule_scopes: Vec<String>,
    ) -> Result<Self, ConfigError> {
        let issuers = chosen_issuers(config, issuers)?;
        let audiences = config.audiences.clone().unwrap_or_else(|| vec![resource.to_owned()]);
        if audiences.is_empty() || audiences.iter().any(String::is_empty) {
            return Err(ConfigError::new("name at least one audience, and no empty one").at("audiences"));
        }

        let mut scopes = config.advertised_scopes.clone().unwrap_or(rule_scopes);
        check_scopes(&scopes).at("advertised_scopes")?;
        scopes.retain(|scope| scope != "offline_access");

        let claims = config.claims.as_ref().map(ClaimTests::new).transpose().at("claims")?;
        Ok(Self {
            id: unique_id(),
            tenant: Tenant::named(resource),
            server,
            directory,
            accepts_api_keys: config.api_keys,
            needs_provider_token: false,
            issuers,
            issuer_names: config.issuers.clone(),
            audiences,
            claims,
            scopes,
            states_scopes: config.advertised_scopes.is_some(),
            new_tokens: Queue::default(),
            known_tokens: Queue::default(),
            signed_tokens: Waiting::default(),
        })
    }

    /// Accepts `alias`, another URL of the server, if it accepts the server's own URL `resource`.
    pub fn accept_alias(&mut self, resource: &str, alias: String) {
        if self.accepts_audience(resource) && !self.accepts_audience(&alias) {
            self.audiences.push(alias);
        }
    }

    /// Requires these claims too.
    pub fn require_claims(&mut self, claims: ClaimTests) {
        self.claims.get_or_insert_default().extend(claims);
    }

    /// Has the tokens of those who sign in carry the provider's.
    pub fn require_provider_token(&mut self) {
        self.needs_provider_token = true;
    }

    /// Returns the caller whose token or key this is, if it opens this server.
    pub async fn admit(&self, token: &str, cache: &VerifiedTokens) -> Result<Arc<Caller>, Rejection> {
        if token.len() > MAX_TOKEN_BYTES {
            return Err(Check::Form.fails("the token is longer than 32 KiB"));
        }
        let caller = match CredentialKind::of(token) {
            CredentialKind::IssuersToken => self.admit_issuers_token(token, cache).await?,
            CredentialKind::ApiKey | CredentialKind::ClaimsOfKey => self.admit_key(token, cache).await?,
            CredentialKind::OwnToken => self.admit_own_token(token, cache)?,
        };
        self.directory.check(&caller).map_err(|rejection| rejection.of(&caller))?;
        Ok(caller)
    }

    async fn admit_key(&self, token: &str, cache: &VerifiedTokens) -> Result<Arc<Caller>, Rejection> {
        if !self.accepts_api_keys {
            return Err(Check::Issuer.fails("this is an API key, and the server does not have `api_keys: true`"));
        }
        let id = api_key_id(token).ok_or_else(|| Check::Form.fails("the key is cut short, or too long"))?;
        let key = match self.directory.known_key(id) {
            Some(key) => key,
            None => Box::pin(self.signed_tokens.count(self.directory.find_new_key(id), &cache.waiting)).await?,
        };
        let caller = key.caller(token).ok_or_else(|| Check::Revocation.fails("there is no such key"))?;
        self.check_own(&caller, &key.row.server).map_err(|rejection| rejection.of(&caller))?;
        Ok(caller)
    }

    fn admit_own_token(&self, token: &str, cache: &VerifiedTokens) -> Result<Arc<Caller>, Rejection> {
        self.directory.check_is_ready()?;
        // Under the sealer's id, a token is forgotten when its key is withdrawn.
        let sealer = self.directory.sealer();
        if let Some(verified) = cache.get(sealer.id(), token)
            && verified.admitted_by == Some(self.id)
        {
            return Ok(verified.caller);
        }
        if !token.starts_with(prefix::ACCESS_TOKEN) {
            return Err(Check::Kind.fails("this is a refresh token or a code; send the access token"));
        }
        let opened = AccessToken::open(token, &sealer)
            .ok_or_else(|| Check::Signature.fails("the token was not sealed with one of this gateway's keys"))?;
        if !self.login().is_some_and(|(issuer, _)| opened.claims["iss"] == issuer.url()) {
            let rejection = Check::Issuer.fails(format!("this server has no sign-in with {}", opened.claims["iss"]));
            return Err(rejection.of(&Arc::new(opened.into_caller(token))));
        }
        if self.needs_provider_token && opened.provider_token == ProviderToken::LeftOut && opened.server == self.server
        {
            return Err(Check::Lifetime.fails("the token is from before a source began to exchange tokens"));
        }
        let server = opened.server.clone();
        let caller = Arc::new(opened.into_caller(token));
        self.check_own(&caller, &server).map_err(|rejection| rejection.of(&caller))?;
        let valid_until = caller.expires_at;
        let verified = VerifiedToken { caller: caller.clone(), valid_until, key: None, admitted_by: Some(self.id) };
        cache.insert(self.tenant, sealer.id(), token, verified);
        Ok(caller)
    }

    /// Checks the holder of a key or a token that the gateway issued for `server`.
    fn check_own(&self, caller: &Caller, server: &ServerRef) -> Result<(), Rejection> {
        if caller.expires_at <= now() {
            return Err(Check::Lifetime.fails(format!("it expired {}", ago(caller.expires_at))));
        }
        if *server != self.server {
            return Err(Check::Audience.fails(format!("it is for the server `{}` of {}", server.id, server.owner)));
        }
        self.check_claims(caller)
    }

    /// Whether someone who is signing in would be admitted.
    pub fn check_person(&self, person: &Caller) -> Result<(), Rejection> {
        self.directory.check(person)?;
        self.check_claims(person)
    }

    /// Whether `person` is of one of the issuers, has the claims, and is not blocked.
    pub fn has_member(&self, person: &Caller) -> bool {
        self.issuer_urls().any(|url| url == person.issuer) && self.check_person(person).is_ok()
    }

    /// Whether `person` is of the issuer with `login`, and has the claims. It is quick, as it gives no reason.
    pub fn would_sign_in(&self, person: &Caller) -> bool {
        self.would_sign_in_under(person, self.claims.as_ref())
    }

    /// The same, with other conditions in the place of `auth.claims`.
    pub fn would_sign_in_under(&self, person: &Caller, claims: Option<&ClaimTests>) -> bool {
        self.login().is_some_and(|(issuer, _)| issuer.url() == person.issuer)
            && claims.is_none_or(|tests| tests.hold(Some(person), WithheldClaim::Fails))
    }

    async fn admit_issuers_token(&self, token: &str, cache: &VerifiedTokens) -> Result<Arc<Caller>, Rejection> {
        for issuer in &self.issuers {
            let Some(verified) = cache.get(issuer.id(), token) else { continue };
            // Neither a guard nor a token ever changes, so this guard's earlier verdict still stands.
            if verified.admitted_by != Some(self.id) {
                self.check_caller(issuer, &verified.caller).map_err(|rejection| rejection.of(&verified.caller))?;
            }
            return Ok(verified.caller);
        }
        // Verifying is rare and its future is large. Boxing it keeps the future of every request small.
        Box::pin(self.verify_and_admit(token, cache)).await
    }

    async fn verify_and_admit(&self, token: &str, cache: &VerifiedTokens) -> Result<Arc<Caller>, Rejection> {
        let (issuer, mut verified) = match jsonwebtoken::dangerous::insecure_decode_claims::<Value>(token) {
            Ok(claims) if claims.is_object() => {
                let issuer = self.issuer_of(&claims)?;
                (issuer, self.signed_tokens.count(issuer.verify(token, claims), &cache.waiting).await?)
            }
            _ => {
                let issuer = self.introspecting_issuer()?;
                let queue = if cache.has_seen(issuer.id(), token) { &self.known_tokens } else { &self.new_tokens };
                (issuer, queue.waiting.count(issuer.introspect(token, queue), &cache.waiting).await?)
            }
        };
        let caller = verified.caller.clone();
        let verdict = self.check_caller(issuer, &caller);
        if verdict.is_ok() {
            verified.admitted_by = Some(self.id);
        }
        // The token is cached even if this server refuses it, because its issuer has vouched for it.
        cache.insert(self.tenant, issuer.id(), token, verified);
        verdict.map_err(|rejection| rejection.of(&caller))?;
        Ok(caller)
    }

    /// Admits a caller who is described by claims alone, for trying rules out. Standard claims may be left out.
    pub fn admit_claims(&self, mut claims: Value) -> Result<Arc<Caller>, Rejection> {
        let Some(members) = claims.as_object_mut() else {
            return Err(Check::Form.fails("the claims are not a JSON object"));
        };
        members.entry("iss").or_insert(self.issuer_urls().next().unwrap_or(API_KEY_ISSUER).into());
        members.entry("sub").or_insert("someone".into());
        members.entry("exp").or_insert((now() + DEFAULT_ASSERTED_SECONDS).into());
        if self.accepts_api_keys && claims["iss"] == API_KEY_ISSUER {
            let caller = Arc::new(Caller::new(claims, Proof::Asserted));
            self.check_own(&caller, &self.server)?;
            self.directory.check(&caller)?;
            return Ok(caller);
        }
        let issuer = self.issuer_of(&claims)?;
        if claims.get(issuer.audience_claim()).is_none() {
            claims[issuer.audience_claim()] = json!(self.audiences);
        }
        if let Some(name) = &issuer.config().subject_claim
            && claims.get(name).is_none()
        {
            claims[name] = claims["sub"].clone();
        }
        issuer.check_claims(None, &mut claims)?;
        let caller = Arc::new(Caller::new(claims, Proof::Asserted));
        self.check_caller(issuer, &caller)?;
        self.directory.check(&caller)?;
        Ok(caller)
    }

    /// What this server's keys and sign-ins are stored under.
    pub fn server(&self) -> &ServerRef {
        &self.server
    }

    pub fn accepts_api_keys(&self) -> bool {
        self.accepts_api_keys
    }

    pub fn needs_provider_token(&self) -> bool {
        self.needs_provider_token
    }

    /// The issuer with which people sign in to this server.
    pub fn login(&self) -> Option<(&Arc<Issuer>, &Login)> {
        self.issuers.iter().find_map(|issuer| Some((issuer, issuer.login()?)))
    }

    pub fn has_issuers(&self) -> bool {
        !self.issuers.is_empty()
    }

    /// The issuer and audience pairs that this server accepts.
    pub fn accepts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.issuer_urls().flat_map(|url| self.audiences.iter().map(move |audience| (url, audience.as_str())))
    }

    /// Whether the configuration states `auth.claims`, even if it is empty.
    pub fn states_claims(&self) -> bool {
        self.claims.is_some()
    }

    /// The server's issuers, each with its name in the configuration.
    pub fn issuers(&self) -> impl Iterator<Item = (&String, &Arc<Issuer>)> {
        self.issuer_names.iter().zip(&self.issuers)
    }

    /// Whether the configuration states `advertised_scopes`.
    pub fn states_scopes(&self) -> bool {
        self.states_scopes
    }

    /// The scopes of `advertised_scopes`, or else of the rules.
    pub fn scopes(&self) -> &[String] {
        &self.scopes
    }

    /// The protected resource metadata of RFC 9728.
    pub fn metadata(&self, public_url: &str, resource: &str, scopes: &[String]) -> Value {
        // Some clients read only the first.
        let urls: Vec<&str> = self.login().map(|_| public_url).into_iter().chain(self.issuer_urls()).collect();
        let mut metadata =
            json!({"resource": resource, "authorization_servers": urls, "bearer_methods_supported": ["header"]});
        if !scopes.is_empty() {
            metadata["scopes_supported"] = json!(scopes);
        }
        metadata
    }

    fn issuer_urls(&self) -> impl Iterator<Item = &str> {
        self.issuers.iter().map(|issuer| issuer.url())
    }

    /// Finds the issuer that `iss` names among those of this server.
    fn issuer_of(&self, claims: &Value) -> Result<&Arc<Issuer>, Rejection> {
        let stated = &claims["iss"];
        let stated_url = stated.as_str().unwrap_or_default();
        if let Some(issuer) = self.issuers.iter().find(|issuer| issuer.url() == stated_url) {
            return Ok(issuer);
        }
        let accepted: Vec<&str> = self.issuer_urls().collect();
        Err(Check::Issuer.fails(describe_mismatch("iss", stated, &accepted)))
    }

    fn introspecting_issuer(&self) -> Result<&Arc<Issuer>, Rejection> {
        let issuer = self.issuers.iter().find(|issuer| issuer.introspects());
        issuer.ok_or_else(|| Check::Form.fails("the token is not a JWT, and no issuer has `introspection`"))
    }

    /// Makes the checks that differ between the servers of one issuer: the audience and `auth.claims`.
    fn check_caller(&self, issuer: &Issuer, caller: &Caller) -> Result<(), Rejection> {
        let claim = issuer.audience_claim();
        let named = &caller.claims[claim];
        if !json::strings(named).any(|audience| self.accepts_audience(audience)) {
            let accepted: Vec<&str> = self.audiences.iter().map(String::as_str).collect();
            return Err(Check::Audience.fails(describe_mismatch(claim, named, &accepted)));
        }
        self.check_claims(caller)
    }

    fn check_claims(&self, caller: &Caller) -> Result<(), Rejection> {
        match &self.claims {
            Some(tests) => tests.check(caller),
            None => Ok(()),
        }
    }

    pub fn accepts_audience(&self, named: &str) -> bool {
        self.audiences.iter().any(|accepted| is_same_audience(accepted, named))
    }
}

/// Says that a claim has none of the accepted values. It points out a trailing slash, which is easy to miss.
fn describe_mismatch(claim: &str, stated: &Value, accepted: &[&str]) -> String {
    let mut detail = format!("`{claim}` is {stated}, but the server accepts {accepted:?}");
    let differs_by_slash = json::strings(stated)
        .any(|value| accepted.iter().any(|own| own.trim_end_matches('/') == value.trim_end_matches('/')));
    if differs_by_slash {
        detail.push_str("; they differ by a trailing slash, and must be exactly equal");
    }
    detail
}
