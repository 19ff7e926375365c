//! What one server asks of every caller: a token from one of its issuers, for its audience, with its claims.

use std::sync::Arc;

use serde_json::{Value, json};
use toolgate_core::caller::{Proof, now};
use toolgate_core::ledger::Tenant;
use toolgate_core::settings::{At, ConfigError, did_you_mean};
use toolgate_core::{Caller, json, unique_id};

use super::audience::is_same_audience;
use super::cache::VerifiedTokens;
use super::claims::ClaimTests;
use super::issuer::{Issuer, Issuers};
use super::rejection::{Check, Rejection};
use super::scopes::check_scopes;
use super::turns::Queue;
use super::waiting::Waiting;
use crate::config::AuthConfig;

/// Where a server's protected resource metadata is published.
pub const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
/// This is twice the size of the largest real tokens.
const MAX_TOKEN_BYTES: usize = 32 * 1024;
/// How long asserted claims are valid if they state no `exp`.
const DEFAULT_ASSERTED_SECONDS: u64 = 3600;

/// Admits or rejects the callers of one server.
pub struct Guard {
    id: u64,
    tenant: Tenant,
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
    /// Signed tokens wait only while their issuer's keys are fetched.
    signed_tokens: Waiting,
}

impl Guard {
    /// `resource` is the server's URL, and `rule_scopes` are the scopes that its `allow` rules name.
    pub fn new(
        config: &AuthConfig,
        issuers: &Issuers,
        resource: &str,
        rule_scopes: Vec<String>,
    ) -> Result<Self, ConfigError> {
        let issuers = find_issuers(&config.issuers, issuers).at("issuers")?;
        check_issuers(&issuers).at("issuers")?;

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

    /// Returns the caller whose token this is, if the token opens this server.
    pub async fn admit(&self, token: &str, cache: &VerifiedTokens) -> Result<Arc<Caller>, Rejection> {
        for issuer in &self.issuers {
            let Some(verified) = cache.get(issuer.id(), token) else { continue };
            // Neither a guard nor a token ever changes, so this guard's earlier verdict still stands.
            if verified.admitted_by != Some(self.id) {
                self.check_caller(issuer, &verified.caller)?;
            }
            return Ok(verified.caller);
        }
        // Verifying is rare and its future is large. Boxing it keeps the future of every request small.
        Box::pin(self.verify_and_admit(token, cache)).await
    }

    async fn verify_and_admit(&self, token: &str, cache: &VerifiedTokens) -> Result<Arc<Caller>, Rejection> {
        if token.len() > MAX_TOKEN_BYTES {
            return Err(Check::Form.fails("the token is longer than 32 KiB"));
        }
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
        verdict?;
        Ok(caller)
    }

    /// Admits a caller who is described by claims alone, for trying rules out. Standard claims may be left out.
    pub fn admit_claims(&self, mut claims: Value) -> Result<Arc<Caller>, Rejection> {
        let Some(members) = claims.as_object_mut() else {
            return Err(Check::Form.fails("the claims are not a JSON object"));
        };
        members.entry("iss").or_insert(self.issuer_urls().next().into());
        members.entry("sub").or_insert("someone".into());
        members.entry("exp").or_insert((now() + DEFAULT_ASSERTED_SECONDS).into());
        let issuer = self.issuer_of(&claims)?;
        if claims.get(issuer.audience_claim()).is_none() {
            claims[issuer.audience_claim()] = json!(self.audiences);
        }
        issuer.check_claims(None, &claims)?;
        let caller = Arc::new(Caller::new(claims, Proof::Asserted));
        self.check_caller(issuer, &caller)?;
        Ok(caller)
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
    pub fn metadata(&self, resource: &str, scopes: &[String]) -> Value {
        let urls: Vec<&str> = self.issuer_urls().collect();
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
        match &self.claims {
            Some(tests) => tests.check(caller),
            None => Ok(()),
        }
    }

    fn accepts_audience(&self, named: &str) -> bool {
        self.audiences.iter().any(|accepted| is_same_audience(accepted, named))
    }
}

fn find_issuers(names: &[String], known: &Issuers) -> Result<Vec<Arc<Issuer>>, ConfigError> {
    let mut issuers = Vec::with_capacity(names.len());
    for (position, name) in names.iter().enumerate() {
        let Some(issuer) = known.get(name) else {
            let hint = did_you_mean(name, known.keys().map(String::as_str));
            return Err(ConfigError::new(format!("no issuer is named `{name}` under `issuers`.{hint}")).at(position));
        };
        issuers.push(issuer.clone());
    }
    Ok(issuers)
}

/// Makes sure that every token leads to one issuer only.
fn check_issuers(issuers: &[Arc<Issuer>]) -> Result<(), ConfigError> {
    if issuers.is_empty() {
        return Err(ConfigError::new("name at least one issuer"));
    }
    if issuers.iter().filter(|issuer| issuer.introspects()).count() > 1 {
        return Err(ConfigError::new(
            "only one of a server's issuers can use introspection, or each would be shown the other's tokens",
        ));
    }
    for (position, issuer) in issuers.iter().enumerate() {
        if issuers[..position].iter().any(|earlier| earlier.url() == issuer.url()) {
            return Err(ConfigError::new("two of these issuers have the same `url`"));
        }
    }
    Ok(())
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
