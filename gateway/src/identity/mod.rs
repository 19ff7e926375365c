//! Authentication: whether a token opens a server, and whose it is.

mod cache;
mod claims;
mod header;
mod introspection;
mod issuer;
mod keys;
mod rejection;
pub mod seal;

use std::sync::Arc;

use cache::Verified;
pub use cache::VerifiedTokens;
pub use claims::ClaimTests;
use indexmap::IndexMap;
pub use issuer::Issuer;
pub use rejection::{Check, Rejection};
use serde_json::{Value, json};
use toolgate_core::caller::{Proof, now};
use toolgate_core::settings::{At, ConfigError, nearest};
use toolgate_core::{Caller, json, unique_id};

use crate::config::AuthConfig;

pub const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
/// Twice what the largest real tokens come to.
const LONGEST_TOKEN: usize = 32 * 1024;

pub type Issuers = IndexMap<String, Arc<Issuer>>;

/// What one server asks of every caller.
pub struct Guard {
    id: u64,
    issuers: Vec<Arc<Issuer>>,
    /// Their names in the configuration.
    issuer_names: Vec<String>,
    audiences: Vec<String>,
    /// `None` where `auth.claims` is not stated.
    claims: Option<ClaimTests>,
    scopes: Vec<String>,
}

impl Guard {
    /// `resource` is the server's URL, and `rule_scopes` are those that its `allow` rules name.
    pub fn new(
        config: &AuthConfig,
        issuers: &Issuers,
        resource: &str,
        rule_scopes: Vec<String>,
    ) -> Result<Self, ConfigError> {
        let find = |(position, name): (usize, &String)| {
            let hint = || nearest(name, issuers.keys().map(String::as_str));
            issuers
                .get(name)
                .cloned()
                .ok_or_else(|| format!("no issuer is named `{name}` under `issuers`.{}", hint()))
                .at(position)
        };
        let issuers = config.issuers.iter().enumerate().map(find).collect::<Result<Vec<_>, _>>().at("issuers")?;
        if issuers.is_empty() {
            return Err(ConfigError::new("name at least one issuer").at("issuers"));
        }
        if issuers.iter().filter(|issuer| issuer.introspects()).count() > 1 {
            let why = "only one of a server's issuers can use introspection, or each would be shown the other's tokens";
            return Err(ConfigError::new(why).at("issuers"));
        }
        if issuers.iter().enumerate().any(|(index, it)| issuers[..index].iter().any(|other| other.url() == it.url())) {
            return Err(ConfigError::new("two of these issuers have the same `url`").at("issuers"));
        }
        let audiences = config.audiences.clone().unwrap_or_else(|| vec![resource.to_owned()]);
        if audiences.is_empty() || audiences.iter().any(String::is_empty) {
            return Err(ConfigError::new("name at least one audience, and no empty one").at("audiences"));
        }
        let mut scopes = config.advertised_scopes.clone().unwrap_or(rule_scopes);
        check_scopes(&scopes).at("advertised_scopes")?;
        scopes.retain(|scope| scope != "offline_access");
        Ok(Self {
            id: unique_id(),
            issuers,
            issuer_names: config.issuers.clone(),
            audiences,
            claims: config.claims.as_ref().map(ClaimTests::new).transpose().at("claims")?,
            scopes,
        })
    }

    pub async fn admit(&self, token: &str, cache: &VerifiedTokens) -> Result<Arc<Caller>, Rejection> {
        match self.issuers.iter().find_map(|issuer| Some((issuer, cache.get(issuer, token)?))) {
            // Neither a guard nor a token ever changes.
            Some((_, known)) if known.admitted_by == Some(self.id) => Ok(known.caller),
            Some((issuer, known)) => self.check(issuer, &known.caller).map(|()| known.caller),
            None => Box::pin(self.admit_unknown(token, cache)).await,
        }
    }

    async fn admit_unknown(&self, token: &str, cache: &VerifiedTokens) -> Result<Arc<Caller>, Rejection> {
        if token.len() > LONGEST_TOKEN {
            return Err(Check::Form.fails("the token is longer than 32 KiB"));
        }
        let (issuer, verified) = match jsonwebtoken::dangerous::insecure_decode_claims::<Value>(token) {
            Ok(claims) if claims.is_object() => {
                let issuer = self.issuer_of(&claims)?;
                (issuer, issuer.verify(token, claims).await?)
            }
            _ => {
                let issuer = self.issuers.iter().find(|issuer| issuer.introspects());
                let issuer = issuer
                    .ok_or_else(|| Check::Form.fails("the token is not a JWT, and no issuer has `introspection`"))?;
                (issuer, issuer.introspect(token).await?)
            }
        };
        let verdict = self.check(issuer, &verified.caller).map(|()| verified.caller.clone());
        cache.insert(issuer, token, Verified { admitted_by: verdict.is_ok().then_some(self.id), ..verified });
        verdict
    }

    /// Admits a caller who is described by claims alone, for trying rules out. Standard claims may be left out.
    pub fn admit_claims(&self, mut claims: Value) -> Result<Arc<Caller>, Rejection> {
        let members = claims.as_object_mut().ok_or_else(|| Check::Form.fails("the claims are not a JSON object"))?;
        members.entry("iss").or_insert(self.issuers.first().map(|issuer| issuer.url()).into());
        members.entry("sub").or_insert("someone".into());
        members.entry("exp").or_insert((now() + 3600).into());
        let issuer = self.issuer_of(&claims)?;
        if claims.get(issuer.audience_claim()).is_none() {
            claims[issuer.audience_claim()] = json!(self.audiences);
        }
        issuer.check_claims(None, &claims)?;
        let caller = Arc::new(Caller::new(claims, Proof::Asserted));
        self.check(issuer, &caller).map(|()| caller)
    }

    fn issuer_of(&self, claims: &Value) -> Result<&Arc<Issuer>, Rejection> {
        let stated = claims["iss"].as_str().unwrap_or_default();
        self.issuers.iter().find(|issuer| issuer.url() == stated).ok_or_else(|| {
            let urls: Vec<&str> = self.issuers.iter().map(|issuer| issuer.url()).collect();
            let hint = slash_hint(urls.iter().copied(), &claims["iss"]);
            Check::Issuer.fails(format!("`iss` is {}, but the server accepts {urls:?}{hint}", claims["iss"]))
        })
    }

    fn check(&self, issuer: &Issuer, caller: &Caller) -> Result<(), Rejection> {
        let named = &caller.claims[issuer.audience_claim()];
        if !json::strings(named).any(|audience| self.audiences.iter().any(|own| is_same_audience(own, audience))) {
            let (claim, accepted) = (issuer.audience_claim(), &self.audiences);
            let hint = slash_hint(accepted.iter().map(String::as_str), named);
            let detail = format!("`{claim}` is {named}, but the server accepts {accepted:?}{hint}");
            return Err(Check::Audience.fails(detail));
        }
        match self.claims.as_ref().and_then(|tests| tests.first_unmet(caller)) {
            Some(unmet) => Err(Check::Claims.fails(unmet)),
            None => Ok(()),
        }
    }

    /// The issuer and audience pairs that this server accepts.
    pub fn accepts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.issuers.iter().flat_map(|issuer| self.audiences.iter().map(|audience| (issuer.url(), audience.as_str())))
    }

    pub fn states_claims(&self) -> bool {
        self.claims.is_some()
    }

    pub fn issuers(&self) -> impl Iterator<Item = (&String, &Arc<Issuer>)> {
        self.issuer_names.iter().zip(&self.issuers)
    }

    pub fn scopes(&self) -> &[String] {
        &self.scopes
    }

    /// The protected resource metadata of RFC 9728.
    pub fn metadata(&self, resource: &str) -> Value {
        let issuers: Vec<&str> = self.issuers.iter().map(|issuer| issuer.url()).collect();
        let mut metadata =
            json!({"resource": resource, "authorization_servers": issuers, "bearer_methods_supported": ["header"]});
        if !self.scopes.is_empty() {
            metadata["scopes_supported"] = json!(self.scopes);
        }
        metadata
    }
}

/// The token in an `Authorization` header, if its scheme is `Bearer`. It is empty where there is no usable one.
pub fn bearer_token(header: &http::HeaderValue) -> Option<&str> {
    let (scheme, rest) = header.as_bytes().split_at_checked("bearer".len())?;
    let is_bearer = scheme.eq_ignore_ascii_case(b"bearer") && rest.first().is_none_or(|next| *next == b' ');
    is_bearer.then(|| str::from_utf8(rest).unwrap_or_default().trim_ascii())
}

/// Points out a difference that is easy to miss.
fn slash_hint<'a>(mut accepted: impl Iterator<Item = &'a str>, stated: &Value) -> &'static str {
    let is_near = |own: &str| json::strings(stated).any(|it| it.trim_end_matches('/') == own.trim_end_matches('/'));
    if accepted.any(is_near) { "; they differ by a trailing slash, and must be exactly equal" } else { "" }
}

/// Exact, except that the scheme and host of a URL may be in either case.
fn is_same_audience(own: &str, named: &str) -> bool {
    let path_start =
        || own.find("://").map(|scheme| own[scheme + 3..].find('/').map_or(own.len(), |host| scheme + 3 + host));
    own == named
        || (own.starts_with("http")
            && own.eq_ignore_ascii_case(named)
            && path_start().is_some_and(|at| own.get(at..) == named.get(at..)))
}

/// Scopes go into a challenge, and no token could hold one with a space in it.
pub fn check_scopes(scopes: &[String]) -> Result<(), String> {
    let is_valid = |scope: &&String| {
        !scope.is_empty() && scope.bytes().all(|it| it.is_ascii_graphic() && it != b'"' && it != b'\\')
    };
    match scopes.iter().find(|scope| !is_valid(scope)) {
        Some(scope) => Err(format!("{scope:?} is not one scope; list each by itself, as in [read, write]")),
        None => Ok(()),
    }
}
