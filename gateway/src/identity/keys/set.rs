//! The keys that an issuer has now, and keeping them fresh.

use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use serde_json::Value;
use tokio::sync::{Mutex, watch};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use toolgate_core::files::{self, Stamp};
use toolgate_core::settings::{At, ConfigError, Environment};
use toolgate_upstream::Client;

use super::key::Key;
use super::source::{KeySource, read_file};
use crate::config::IssuerConfig;
use crate::identity::header::{self, Header};
use crate::identity::rejection::{Check, Rejection};

const RETRY_AFTER_FAILURE: Duration = Duration::from_secs(5);

pub struct Keys {
    issuer: String,
    source: KeySource,
    /// `None` until they have been had once.
    current: ArcSwapOption<Vec<Arc<Key>>>,
    last_attempt: watch::Sender<Attempt>,
    /// When a token last caused a fetch. It is held during every fetch, so that there is one at a time.
    last_demand: Arc<Mutex<Option<Instant>>>,
    /// The least time between two fetches that tokens cause.
    cooldown: Duration,
    refresher: OnceLock<AbortOnDropHandle<()>>,
}

#[derive(PartialEq)]
enum Attempt {
    NoneYet,
    Succeeded,
    Failed(ConfigError),
}

impl Keys {
    /// Reads a key file, and fetches nothing.
    pub fn new(
        config: &IssuerConfig,
        folder: &Path,
        client: impl Fn() -> Result<Arc<Client>, ConfigError>,
        environment: &dyn Environment,
    ) -> Result<Arc<Self>, ConfigError> {
        let keys = Self {
            issuer: config.url.clone(),
            source: KeySource::new(config, folder, client, environment)?,
            current: ArcSwapOption::empty(),
            last_attempt: watch::Sender::new(Attempt::NoneYet),
            last_demand: Arc::default(),
            cooldown: config.keys_cooldown.0,
            refresher: OnceLock::new(),
        };
        if let KeySource::File(file) = &keys.source {
            keys.record(read_file(file.path())).at("jwks_file")?;
        }
        Ok(Arc::new(keys))
    }

    /// Follows the key file, or fetches the keys every `interval`, for as long as they live. Only the first call counts.
    pub fn keep_fresh(self: &Arc<Self>, interval: Duration) {
        self.refresher.get_or_init(|| {
            let keys = Arc::downgrade(self);
            AbortOnDropHandle::new(match &self.source {
                KeySource::File(file) => tokio::spawn(follow_file(keys, file.clone())),
                KeySource::Url { .. } | KeySource::Discovery { .. } => tokio::spawn(fetch_regularly(keys, interval)),
            })
        });
    }

    /// The two then share the same objects, so a key that either withdraws is withdrawn for both.
    pub fn inherit(&self, predecessor: &Self) {
        self.current.store(predecessor.current.load_full());
    }

    /// How many keys can verify a token.
    pub fn count(&self) -> usize {
        self.current.load().iter().flat_map(|keys| keys.iter()).filter(|key| !key.is_withdrawn()).count()
    }

    pub fn is_failing(&self) -> bool {
        matches!(*self.last_attempt.borrow(), Attempt::Failed(_))
    }

    pub fn has_tried(&self) -> bool {
        *self.last_attempt.borrow() != Attempt::NoneYet
    }

    /// Waits until there has been an attempt to get the keys, and tells how the latest went.
    pub async fn first_attempt(&self) -> Result<(), ConfigError> {
        let _ = self.last_attempt.subscribe().wait_for(|attempt| *attempt != Attempt::NoneYet).await;
        self.last_error().map_or(Ok(()), Err)
    }

    fn last_error(&self) -> Option<ConfigError> {
        match &*self.last_attempt.borrow() {
            Attempt::Failed(error) => Some(error.clone()),
            Attempt::NoneYet | Attempt::Succeeded => None,
        }
    }

    /// The key that signed `token`. An unknown key may be a new one, so it has the keys fetched again.
    pub(in crate::identity) async fn verify(
        self: &Arc<Self>,
        token: &str,
        header: &Header,
    ) -> Result<Arc<Key>, Rejection> {
        let verdict = self.signer_of(token, header);
        if verdict.is_ok() || self.knows_key_of(header) {
            return verdict;
        }
        self.fetch_on_demand(header).await;
        self.signer_of(token, header)
    }

    fn knows_key_of(&self, header: &Header) -> bool {
        let Some(keys) = &*self.current.load() else { return false };
        header.kid.is_some() && keys.iter().any(|key| key.id == header.kid)
    }

    async fn fetch_on_demand(self: &Arc<Self>, header: &Header) {
        let mut last_demand = self.last_demand.clone().lock_owned().await;
        // The fetch that was waited for may have brought the key.
        if self.knows_key_of(header) || last_demand.is_some_and(|last| last.elapsed() < self.cooldown) {
            return;
        }
        let keys = self.clone();
        // Without a task of its own, a client that hangs up would use up the cooldown's one fetch for nothing.
        let fetch = tokio::spawn(async move {
            keys.refresh().await;
            *last_demand = Some(Instant::now());
        });
        let _ = fetch.await;
    }

    fn signer_of(&self, token: &str, header: &Header) -> Result<Arc<Key>, Rejection> {
        let Some(keys) = self.current.load_full() else {
            let error = self.last_error().map(|error| error.to_string()).unwrap_or_default();
            return Err(Check::IssuerReachable.fails(format!("the issuer's keys could not be fetched: {error}")));
        };
        let stated_algorithm = header::algorithm(&header.alg);
        let mut has_key_with_id = false;
        let mut has_key_for_algorithm = false;
        for key in keys.iter().filter(|key| key.may_have_id(header.kid.as_deref()) && !key.is_withdrawn()) {
            has_key_with_id = true;
            if let Some(algorithm) = stated_algorithm
                && key.is_for(algorithm)
            {
                has_key_for_algorithm = true;
                if key.has_signed(token, algorithm) {
                    return Ok(key.clone());
                }
            }
        }
        let detail = if !has_key_with_id {
            format!("the issuer has no key with the id {:?}", header.kid.as_deref().unwrap_or_default())
        } else if !has_key_for_algorithm {
            format!("the issuer's key is not for {:?}; only asymmetric algorithms are accepted", header.alg)
        } else {
            "the signature is wrong".to_owned()
        };
        Err(Check::Signature.fails(detail))
    }

    async fn refresh_in_turn(&self) {
        let _only_fetch = self.last_demand.lock().await;
        self.refresh().await;
    }

    /// Only the first failure in a row is logged.
    async fn refresh(&self) {
        let document = self.source.get(&self.issuer).await;
        let was_failing = self.last_error().is_some();
        let had_keys = self.count() > 0;
        let Err(error) = self.record(document) else { return };
        let issuer = &self.issuer;
        if had_keys && self.count() == 0 {
            tracing::warn!(issuer, "the issuer's keys are withdrawn, so none of its tokens is accepted: {error}");
        } else if !was_failing {
            tracing::warn!(issuer, "cannot get the issuer's keys; any that were had stay in use: {error}");
        }
    }

    fn record(&self, document: Result<Value, ConfigError>) -> Result<(), ConfigError> {
        let outcome = document.and_then(|document| self.replace(&document));
        self.last_attempt.send_replace(match &outcome {
            Ok(()) => Attempt::Succeeded,
            Err(error) => Attempt::Failed(error.clone()),
        });
        outcome
    }

    /// A set without a usable key is an error, and still withdraws the keys from before.
    fn replace(&self, document: &Value) -> Result<(), ConfigError> {
        let Some(listed) = document["keys"].as_array() else {
            return Err(ConfigError::new("this is not a JWK Set: it has no `keys`"));
        };
        let old = self.current.load_full().unwrap_or_default();
        let mut new = Vec::new();
        for jwk in listed {
            // A key that stays is the same object, because verified tokens refer to it.
            if let Some(kept) = old.iter().find(|key| key.jwk == *jwk && !key.is_withdrawn()) {
                new.push(kept.clone());
            } else if let Some(key) = Key::from_jwk(jwk) {
                new.push(Arc::new(key));
            }
        }
        let new = Arc::new(new);
        self.current.store(Some(new.clone()));
        for key in old.iter() {
            if !new.iter().any(|kept| Arc::ptr_eq(kept, key)) {
                key.withdraw();
            }
        }
        if new.is_empty() {
            return Err(ConfigError::new("the JWK Set is gone, or has no RSA, P-256, P-384 or Ed25519 signing key"));
        }
        Ok(())
    }
}

async fn follow_file(keys: Weak<Keys>, mut file: Stamp) {
    loop {
        files::changed(vec![file.clone()]).await;
        file = Stamp::of(file.path());
        let Some(keys) = keys.upgrade() else { return };
        keys.refresh_in_turn().await;
    }
}

async fn fetch_regularly(keys: Weak<Keys>, interval: Duration) {
    while let Some(keys) = keys.upgrade() {
        keys.refresh_in_turn().await;
        let pause = if keys.last_error().is_some() { interval.min(RETRY_AFTER_FAILURE) } else { interval };
        drop(keys);
        // The jitter only shortens the pause, so that a withdrawn key is noticed within the interval.
        tokio::time::sleep(pause.mul_f64(0.9 + 0.1 * fastrand::f64())).await;
    }
}
