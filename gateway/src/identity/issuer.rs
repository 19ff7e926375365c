//! What is checked of a token for its issuer's sake, whichever server it is shown to.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use toolgate_core::caller::{Proof, now};
use toolgate_core::settings::{At, ConfigError, Environment};
use toolgate_core::{Caller, unique_id};
use toolgate_upstream::Clients;

use super::cache::Verified;
use super::header::Header;
use super::introspection::Introspection;
use super::keys::Keys;
use super::{Check, Rejection};
use crate::config::IssuerConfig;

pub struct Issuer {
    id: u64,
    config: IssuerConfig,
    keys: Arc<Keys>,
    introspection: Option<Introspection>,
}

impl Issuer {
    pub fn new(
        config: &IssuerConfig,
        folder: &Path,
        clients: &Clients,
        environment: &dyn Environment,
    ) -> Result<Self, ConfigError> {
        if config.url.is_empty() {
            return Err(ConfigError::new("give the `iss` of the issuer's tokens").at("url"));
        }
        if config.url.contains("/.well-known/") {
            return Err(
                ConfigError::new("give the `iss` of the tokens, which is what stands before `/.well-known/`").at("url")
            );
        }
        let client = || clients.get(&config.tls, config.proxy.as_ref(), environment);
        let introspection = config
            .introspection
            .as_ref()
            .map(|own| Introspection::new(own, client()?, environment).at("introspection"));
        Ok(Self {
            id: unique_id(),
            keys: Keys::new(config, folder, client, environment)?,
            introspection: introspection.transpose()?,
            config: config.clone(),
        })
    }

    /// For as long as the issuer lives. Without this, keys are fetched only when a token needs them.
    pub fn keep_keys_fresh(&self) {
        self.keys.keep_fresh(self.config.keys_refresh.0);
    }

    pub(super) fn id(&self) -> u64 {
        self.id
    }

    pub fn config(&self) -> &IssuerConfig {
        &self.config
    }

    pub fn url(&self) -> &str {
        &self.config.url
    }

    pub(super) fn audience_claim(&self) -> &str {
        self.config.audience_claim.as_deref().unwrap_or("aud")
    }

    pub(super) fn introspects(&self) -> bool {
        self.introspection.is_some()
    }

    /// Waits for the first attempt to get keys. An issuer with introspection may well have none.
    pub async fn first_keys(&self) -> Result<(), String> {
        self.keys.first_attempt().await.or_else(|why| if self.introspects() { Ok(()) } else { Err(why) })
    }

    pub fn has_tried_keys(&self) -> bool {
        self.keys.has_tried()
    }

    /// `claims` are those of `token`, not yet trusted.
    pub(super) async fn verify(&self, token: &str, claims: Value) -> Result<Verified, Rejection> {
        let header = Header::of(token).map_err(|why| Check::Form.fails(format!("its header is unusable: {why}")))?;
        if header.crit.is_some() {
            return Err(Check::Form.fails("its header has critical extensions"));
        }
        let key = self.keys.verify(token, &header).await?;
        let good_until = self.check_claims(header.typ.as_deref(), &claims)?;
        Ok(Verified {
            caller: Arc::new(Caller::new(claims, Proof::Bearer(token.to_owned()))),
            good_until,
            key: Some(key),
            admitted_by: None,
        })
    }

    pub(super) async fn introspect(&self, token: &str) -> Result<Verified, Rejection> {
        let introspection = self.introspection.as_ref().ok_or_else(|| Check::Form.fails("the token is not a JWT"))?;
        let (claims, fresh_until) = introspection.claims_of(token, self.url()).await?;
        let good_until = self.check_claims(None, &claims)?.min(fresh_until);
        Ok(Verified {
            caller: Arc::new(Caller::new(claims, Proof::Bearer(token.to_owned()))),
            good_until,
            key: None,
            admitted_by: None,
        })
    }

    /// Returns when the token stops being good.
    pub(super) fn check_claims(&self, header_type: Option<&str>, claims: &Value) -> Result<u64, Rejection> {
        if let Some(sign) = sign_of_other_kind(header_type, claims) {
            return Err(Check::Kind.fails(sign));
        }
        let (now, leeway) = (now(), self.config.leeway.0.as_secs());
        let seconds = |name: &str| {
            let stated = claims[name].as_f64().map(|seconds| seconds as u64);
            stated.ok_or_else(|| Check::Lifetime.fails(format!("`{name}` is missing or not a number")))
        };
        let good_until = seconds("exp")?.saturating_add(leeway);
        if now >= good_until {
            return Err(Check::Lifetime.fails(format!("the token expired {} s ago", now - seconds("exp")?)));
        }
        if claims.get("nbf").is_some() && seconds("nbf")? > now + leeway {
            return Err(Check::Lifetime.fails(format!("the token is valid only in {} s", seconds("nbf")? - now)));
        }
        match claims["sub"].as_str() {
            Some(subject) if !subject.is_empty() => Ok(good_until),
            _ => Err(Check::Subject.fails("`sub` is missing or not text")),
        }
    }
}

/// What shows that a token is not a bearer access token, if anything does.
fn sign_of_other_kind(header_type: Option<&str>, claims: &Value) -> Option<String> {
    let as_id_token = |sign: String| format!("{sign}, so this is an ID token or another kind; send the access token");
    if claims.get("cnf").is_some() {
        return Some("it has `cnf`, so it is bound to a key, and the gateway cannot check the proof".into());
    }
    let header_type = header_type.unwrap_or_default().to_ascii_lowercase();
    match header_type.trim_start_matches("application/") {
        "at+jwt" => return None,
        other if other.ends_with("+jwt") || other.contains("id_token") => {
            return Some(as_id_token(format!("its type is `{other}`")));
        }
        _ => {}
    }
    // Cognito says it in `token_use`, and Keycloak in `typ`.
    let is_not_access = |name: &&str| match (*name, claims[*name].as_str().map(str::to_ascii_lowercase)) {
        ("token_use", Some(stated)) => !stated.starts_with("access"),
        (_, stated) => matches!(stated.as_deref(), Some("id" | "refresh" | "offline" | "logout")),
    };
    let has_scopes = ["scope", "scp"].iter().any(|name| claims.get(*name).is_some());
    let is_of_id_tokens = |name: &&str| claims.get(*name).is_some() && (name.ends_with("_hash") || !has_scopes);
    let stated =
        ["token_use", "typ"].into_iter().find(is_not_access).map(|name| format!("`{name}` is {}", claims[name]));
    let implied = || {
        ["at_hash", "c_hash", "nonce", "events"]
            .into_iter()
            .find(is_of_id_tokens)
            .map(|name| format!("it has `{name}`"))
    };
    stated.or_else(implied).map(as_id_token)
}
