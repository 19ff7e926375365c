//! Asking an issuer about an opaque token (RFC 7662).

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::StatusCode;
use quick_cache::sync::Cache;
use serde_json::{Map, Value};
use tokio::time::Instant;
use toolgate_core::caller::now;
use toolgate_core::crypto::digest;
use toolgate_core::settings::{At, ConfigError, Environment};
use toolgate_upstream::Client;
use toolgate_upstream::credential::OAuthClient;

use super::rejection::{Check, Rejection};
use super::turns::{Places, Queue};
use crate::config::IntrospectionConfig;

/// How long a request waits for its turn.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(5);
/// Requests with the same token share one answer for this long. An active token is then cached as a verified one.
const SHARED_FOR: Duration = Duration::from_secs(1);
const MAX_SHARED_ANSWERS: usize = 1024;

pub(super) struct Introspection {
    client: OAuthClient,
    /// How long an answer that a token is active may be relied on.
    cache_time: Duration,
    places: Places,
    /// The endpoint gave the latest request no verdict.
    is_failing: AtomicBool,
    /// The latest answers, by the digest of their token.
    shared: Cache<[u8; 32], SharedAnswer>,
}

/// What the issuer says about a token that is active.
#[derive(Clone)]
pub(super) struct ActiveToken {
    pub claims: Value,
    /// When the issuer has to be asked again, in seconds since 1970.
    pub fresh_until: u64,
}

#[derive(Clone)]
struct SharedAnswer {
    asked_at: Instant,
    answer: Result<ActiveToken, Rejection>,
}

impl Introspection {
    pub fn new(
        config: &IntrospectionConfig,
        client: Arc<Client>,
        environment: &dyn Environment,
    ) -> Result<Self, ConfigError> {
        let secret = environment.secret(&config.client_secret).at("client_secret")?;
        Ok(Self {
            client: OAuthClient {
                client,
                url: config.url.clone(),
                id: config.client_id.clone(),
                secret: Some(secret),
                auth: config.client_auth,
            },
            cache_time: config.cache.0,
            places: Places::default(),
            is_failing: false.into(),
            shared: Cache::new(MAX_SHARED_ANSWERS),
        })
    }

    pub fn is_failing(&self) -> bool {
        self.is_failing.load(Ordering::Relaxed)
    }

    /// Asks about `token`, in a single flight with other requests that have it. `issuer` is the issuer's URL.
    pub async fn look_up(&self, token: &str, issuer: &str, queue: &Queue) -> Result<ActiveToken, Rejection> {
        let key = digest(&[token.as_bytes()]);
        let max_age = SHARED_FOR.min(self.cache_time);
        self.shared.remove_if(&key, |shared| shared.asked_at.elapsed() >= max_age);
        // The cache would not keep an error, so a rejection is passed to it as a value.
        let ask = async {
            let asked_at = Instant::now();
            let answer = self.ask(token, issuer, queue).await;
            Ok::<_, Infallible>(SharedAnswer { asked_at, answer })
        };
        let Ok(shared) = self.shared.get_or_insert_async(&key, ask).await;
        shared.answer
    }

    async fn ask(&self, token: &str, issuer: &str, queue: &Queue) -> Result<ActiveToken, Rejection> {
        let Ok(Some(_turn)) = tokio::time::timeout(QUEUE_TIMEOUT, queue.wait(&self.places)).await else {
            return Err(report_unavailable(issuer, "too many requests are waiting"));
        };
        let members = self.request(token, issuer).await?;
        // Some servers write null for each member that does not apply.
        let mut claims: Value = members.into_iter().filter(|(_, value)| !value.is_null()).collect();
        check_answer(&claims, issuer)?;
        claims["iss"] = issuer.into();
        Ok(ActiveToken { claims, fresh_until: now().saturating_add(self.cache_time.as_secs()) })
    }

    /// Returns the members of the endpoint's answer.
    async fn request(&self, token: &str, issuer: &str) -> Result<Map<String, Value>, Rejection> {
        let reply = match self.client.post(&[("token", token), ("token_type_hint", "access_token")]).await {
            Ok(reply) => reply,
            Err(error) => {
                self.is_failing.store(true, Ordering::Relaxed);
                return Err(report_unavailable(issuer, &format!("the endpoint {}", error.detail())));
            }
        };
        let members = if reply.status.is_success() { serde_json::from_slice(&reply.body).ok() } else { None };
        // Some endpoints answer a made-up token with 400, which says nothing about their health.
        self.is_failing.store(members.is_none() && reply.status != StatusCode::BAD_REQUEST, Ordering::Relaxed);
        members.ok_or_else(|| {
            report_unavailable(issuer, &format!("the endpoint answered {} without a verdict", reply.status))
        })
    }
}

/// Logs that the issuer gave no verdict, and returns the rejection that says so.
fn report_unavailable(issuer: &str, reason: &str) -> Rejection {
    let detail = format!("introspection failed: {reason}");
    tracing::warn!(issuer, "{detail}");
    Check::IssuerReachable.fails(detail)
}

/// Accepts only an answer about an active access token of this issuer.
fn check_answer(claims: &Value, issuer: &str) -> Result<(), Rejection> {
    if claims["active"] != true {
        return Err(Check::Signature.fails("the issuer says that the token is not active"));
    }
    if claims.get("iss").is_some_and(|stated| stated != issuer) {
        return Err(Check::Issuer.fails(format!("introspection gives `iss` as {}, not {issuer:?}", claims["iss"])));
    }
    for name in ["token_type", "token_use"] {
        let kind = claims[name].as_str().unwrap_or_default().to_ascii_lowercase();
        if !matches!(kind.as_str(), "" | "bearer" | "bearertoken" | "access" | "access_token") {
            return Err(Check::Kind.fails(format!("introspection says that it is of type `{kind}`")));
        }
    }
    Ok(())
}
