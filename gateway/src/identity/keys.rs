//! An issuer's public keys: fetched, kept fresh, and kept through an outage.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use http::Method;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, DecodingKey};
use serde_json::Value;
use tokio::sync::{Mutex, watch};
use tokio::time::Instant;
use toolgate_core::files::Stamp;
use toolgate_core::json::yaml;
use toolgate_core::settings::{At, ConfigError, Environment, HttpUrl, Period, Size};
use toolgate_core::{files, json};
use toolgate_upstream::credential::Credential;
use toolgate_upstream::{Client, Outgoing, Upstream, UpstreamLimits};

use super::header::{self, Header};
use super::{Check, Rejection};
use crate::config::IssuerConfig;

const LIMITS: UpstreamLimits = UpstreamLimits { timeout: Period::seconds(5), reply: Size::mebibytes(4) };
const FILE_POLL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(5);

pub struct Key {
    id: Option<String>,
    /// The key decides the algorithm. A token only says which of these it used.
    algorithms: Vec<Algorithm>,
    public: DecodingKey,
    jwk: Value,
    is_withdrawn: AtomicBool,
}

impl Key {
    pub fn is_withdrawn(&self) -> bool {
        self.is_withdrawn.load(Ordering::Relaxed)
    }

    /// `None` for a key that is not for asymmetric signatures.
    fn from_jwk(jwk: &Value) -> Option<Self> {
        use Algorithm::{ES256, ES384, EdDSA, PS256, PS384, PS512, RS256, RS384, RS512};
        let mut algorithms = match (jwk["kty"].as_str()?, jwk["crv"].as_str()) {
            ("RSA", _) => vec![RS256, RS384, RS512, PS256, PS384, PS512],
            ("EC", Some("P-256")) => vec![ES256],
            ("EC", Some("P-384")) => vec![ES384],
            ("OKP", Some("Ed25519")) => vec![EdDSA],
            _ => return None,
        };
        if let Some(stated) = jwk["alg"].as_str() {
            algorithms.retain(|algorithm| header::algorithm(stated) == Some(*algorithm));
        }
        let verifies = jwk.get("use").is_none_or(|purpose| purpose == "sig")
            && jwk.get("key_ops").is_none_or(|all| json::strings(all).any(|it| it == "verify"));
        let material: Value =
            ["kty", "crv", "n", "e", "x", "y"].iter().filter_map(|key| Some((*key, jwk.get(*key)?.clone()))).collect();
        let public = DecodingKey::from_jwk(&serde_json::from_value::<Jwk>(material).ok()?).ok()?;
        let id = jwk["kid"].as_str().map(str::to_owned);
        (verifies && !algorithms.is_empty()).then(|| Self {
            id,
            algorithms,
            public,
            jwk: jwk.clone(),
            is_withdrawn: false.into(),
        })
    }
}

enum Origin {
    /// As it was before it was first read.
    File(Stamp),
    Url(Upstream, HttpUrl),
    Discovery(Upstream, HttpUrl),
}

pub(super) struct Keys {
    issuer: String,
    origin: Origin,
    /// `None` until they have been had once.
    current: ArcSwapOption<Vec<Arc<Key>>>,
    /// How the latest attempt went.
    outcome: watch::Sender<Option<Result<(), String>>>,
    /// When a token last caused a fetch. Held during every fetch, so that there is one at a time.
    demanded: Arc<Mutex<Option<Instant>>>,
    cooldown: Duration,
}

impl Keys {
    pub fn new(
        config: &IssuerConfig,
        folder: &Path,
        client: impl Fn() -> Result<Arc<Client>, ConfigError>,
        environment: &dyn Environment,
    ) -> Result<Arc<Self>, ConfigError> {
        let upstream = || {
            let token =
                config.keys_token.as_ref().map(|token| environment.secret(token)).transpose().at("keys_token")?;
            Ok::<_, ConfigError>(Upstream::new(client()?, Vec::new(), token.map(Credential::bearer), LIMITS))
        };
        let origin = match (&config.jwks_file, &config.jwks_url) {
            (Some(_), Some(_)) => return Err(ConfigError::new("give either `jwks_file` or `jwks_url`")),
            (Some(file), None) => Origin::File(Stamp::of(&folder.join(file))),
            (None, Some(url)) => Origin::Url(upstream()?, url.clone()),
            (None, None) => Origin::Discovery(upstream()?, HttpUrl::try_from(config.url.clone()).at("url")?),
        };
        let keys = Arc::new(Self {
            issuer: config.url.clone(),
            origin,
            current: ArcSwapOption::empty(),
            outcome: watch::Sender::new(None),
            demanded: Arc::default(),
            cooldown: config.keys_cooldown.0,
        });
        if let Origin::File(file) = &keys.origin {
            keys.record(read_file(file.path())).at("jwks_file")?;
        }
        Ok(keys)
    }

    pub fn keep_fresh(self: &Arc<Self>, interval: Duration) {
        let file = if let Origin::File(file) = &self.origin { Some(file.clone()) } else { None };
        tokio::spawn(keep_fresh(Arc::downgrade(self), file, interval.max(FILE_POLL)));
    }

    pub fn has_tried(&self) -> bool {
        self.outcome.borrow().is_some()
    }

    pub async fn first_attempt(&self) -> Result<(), String> {
        self.outcome.subscribe().wait_for(Option::is_some).await.ok().and_then(|it| it.clone()).unwrap_or(Ok(()))
    }

    /// The key that signed `token`.
    pub async fn verify(self: &Arc<Self>, token: &str, header: &Header) -> Result<Arc<Key>, Rejection> {
        let is_known = || {
            self.current
                .load()
                .iter()
                .flat_map(|all| all.iter())
                .any(|key| header.kid.is_some() && key.id == header.kid)
        };
        match self.signer_of(token, header) {
            Err(_) if !is_known() => {}
            verdict => return verdict,
        }
        let mut demanded = self.demanded.clone().lock_owned().await;
        // The fetch that was waited for may have brought it.
        if !is_known() && demanded.is_none_or(|last| last.elapsed() >= self.cooldown) {
            let keys = self.clone();
            // A task of its own, or a client that hangs up would use up the interval's one fetch for nothing.
            let fetch = tokio::spawn(async move {
                let _ = keys.refresh().await;
                *demanded = Some(Instant::now());
            });
            let _ = fetch.await;
        } else {
            drop(demanded);
        }
        self.signer_of(token, header)
    }

    fn signer_of(&self, token: &str, header: &Header) -> Result<Arc<Key>, Rejection> {
        let Some(keys) = self.current.load_full() else {
            let why = self.outcome.borrow().clone().and_then(Result::err).unwrap_or_default();
            return Err(Check::Provider.fails(format!("the issuer's keys could not be had: {why}")));
        };
        let (message, signature) = token.rsplit_once('.').unwrap_or_default();
        let named = || keys.iter().filter(|key| header.kid.is_none() || key.id.is_none() || key.id == header.kid);
        let stated = header::algorithm(&header.alg);
        let fitting = || named().filter_map(|key| Some((key, stated.filter(|it| key.algorithms.contains(it))?)));
        let signed = |(key, algorithm): &(&Arc<Key>, Algorithm)| {
            jsonwebtoken::crypto::verify(signature, message.as_bytes(), &key.public, *algorithm).unwrap_or(false)
        };
        fitting().find(signed).map(|(key, _)| key.clone()).ok_or_else(|| {
            Check::Signature.fails(match (named().next(), fitting().next()) {
                (None, _) => {
                    format!("the issuer has no key with the id {:?}", header.kid.as_deref().unwrap_or_default())
                }
                (_, None) => {
                    format!("the issuer's key is not for {:?}; only asymmetric algorithms are accepted", header.alg)
                }
                _ => "the signature is wrong".to_owned(),
            })
        })
    }

    async fn refresh(&self) -> Result<(), String> {
        let document = match &self.origin {
            Origin::File(file) => read_file(file.path()),
            Origin::Url(upstream, url) => get_json(upstream, url.0.as_str()).await,
            Origin::Discovery(upstream, url) => discover(upstream, url, &self.issuer).await,
        };
        let was_failing = matches!(*self.outcome.borrow(), Some(Err(_)));
        self.record(document).inspect_err(|why| {
            if !was_failing {
                tracing::warn!(
                    issuer = self.issuer,
                    "cannot get the issuer's keys; any that were had stay in use: {why}"
                );
            }
        })
    }

    fn record(&self, document: Result<Value, String>) -> Result<(), String> {
        let outcome = document.and_then(|document| self.replace(&document));
        self.outcome.send_replace(Some(outcome.clone()));
        outcome
    }

    fn replace(&self, document: &Value) -> Result<(), String> {
        let listed = document["keys"].as_array().ok_or("this is not a JWK Set: it has no `keys`")?;
        let old = self.current.load_full().unwrap_or_default();
        let keep_or_read =
            |jwk: &Value| old.iter().find(|key| key.jwk == *jwk).cloned().or_else(|| Key::from_jwk(jwk).map(Arc::new));
        let new: Vec<Arc<Key>> = listed.iter().filter_map(keep_or_read).collect();
        let has_any = !new.is_empty();
        let withdrawn: Vec<_> = old.iter().filter(|key| !new.iter().any(|kept| Arc::ptr_eq(kept, key))).collect();
        self.current.store(Some(Arc::new(new)));
        withdrawn.iter().for_each(|key| key.is_withdrawn.store(true, Ordering::Relaxed));
        has_any.then_some(()).ok_or_else(|| "the JWK Set has no RSA, P-256, P-384 or Ed25519 signing key".to_owned())
    }
}

async fn keep_fresh(keys: Weak<Keys>, mut file: Option<Stamp>, interval: Duration) {
    while let Some(keys) = keys.upgrade() {
        let is_due = file.as_ref().is_none_or(Stamp::has_changed);
        let mut has_failed = false;
        if is_due {
            file = file.map(|stamp| Stamp::of(stamp.path()));
            let _only_fetch = keys.demanded.lock().await;
            has_failed = keys.refresh().await.is_err();
        }
        drop(keys);
        let pause = if has_failed { interval.min(RETRY) } else { interval };
        tokio::time::sleep(if file.is_some() { FILE_POLL } else { pause.mul_f64(0.9 + 0.1 * fastrand::f64()) }).await;
    }
}

fn read_file(path: &Path) -> Result<Value, String> {
    let bytes = files::read(path, LIMITS.reply.0)?;
    serde_json::from_str(&yaml::decode(&bytes)?).map_err(|error| format!("{} is not JSON: {error}", path.display()))
}

async fn get_json(upstream: &Upstream, url: &str) -> Result<Value, String> {
    let reply = upstream.fetch(Outgoing::new(Method::GET, url)).await.map_err(|why| format!("{url}: {why}"))?;
    let document = serde_json::from_slice(&reply.body).ok().filter(|_| reply.status.is_success());
    document.ok_or_else(|| format!("{url} answered {} without JSON to use", reply.status))
}

/// OpenID Connect Discovery first, then RFC 8414.
async fn discover(upstream: &Upstream, url: &HttpUrl, issuer: &str) -> Result<Value, String> {
    let metadata = match get_json(upstream, &format!("{}/.well-known/openid-configuration", url.trimmed())).await {
        Ok(metadata) => metadata,
        Err(why) => {
            let (origin, path) = (url.0.origin().ascii_serialization(), url.0.path().trim_end_matches('/'));
            get_json(upstream, &format!("{origin}/.well-known/oauth-authorization-server{path}"))
                .await
                .map_err(|_| why)?
        }
    };
    if metadata["issuer"] != issuer {
        return Err(format!("discovery gives the issuer as {}; set `url` to exactly that", metadata["issuer"]));
    }
    let keys_url = metadata["jwks_uri"].as_str().and_then(|text| HttpUrl::try_from(text.to_owned()).ok());
    let keys_url = keys_url.filter(|keys| keys.0.scheme() == "https" || url.0.scheme() == "http");
    get_json(upstream, keys_url.ok_or("discovery gives no `jwks_uri` as secure as the issuer's URL")?.0.as_str()).await
}
