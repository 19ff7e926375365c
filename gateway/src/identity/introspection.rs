//! Asking an issuer about an opaque token (RFC 7662).

use std::sync::Arc;
use std::time::Duration;

use quick_cache::sync::Cache;
use serde_json::{Map, Value};
use tokio::sync::Semaphore;
use tokio::time::Instant;
use toolgate_core::caller::now;
use toolgate_core::crypto::digest;
use toolgate_core::settings::{At, ConfigError, Environment};
use toolgate_upstream::Client;
use toolgate_upstream::credential::OAuthClient;

use super::{Check, Rejection};
use crate::config::IntrospectionConfig;

/// Anyone can make up tokens, and must not be able to flood the issuer through the gateway.
const MOST_AT_ONCE: usize = 64;
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// Concurrent requests with one token share an answer for this long. Good ones then live on as verified tokens.
const SHARED_FOR: Duration = Duration::from_secs(1);

type Answer = Result<(Value, u64), Rejection>;

pub(super) struct Introspection {
    client: OAuthClient,
    kept_for: Duration,
    slots: Semaphore,
    recent: Cache<[u8; 32], (Instant, Answer)>,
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
                secret,
                auth: config.client_auth,
            },
            kept_for: config.cache.0,
            slots: Semaphore::new(MOST_AT_ONCE),
            recent: Cache::new(1024),
        })
    }

    /// The token's claims, and until when the answer may be used.
    pub async fn claims_of(&self, token: &str, issuer: &str) -> Answer {
        let key = digest(&[token.as_bytes()]);
        self.recent.remove_if(&key, |(asked, _)| asked.elapsed() >= SHARED_FOR.min(self.kept_for));
        let ask = async { Ok::<_, std::convert::Infallible>((Instant::now(), self.ask(token, issuer).await)) };
        let Ok((_, answer)) = self.recent.get_or_insert_async(&key, ask).await;
        answer
    }

    async fn ask(&self, token: &str, issuer: &str) -> Answer {
        let unavailable = |why: String| {
            tracing::warn!(issuer, "introspection failed: {why}");
            Check::Provider.fails(format!("introspection failed: {why}"))
        };
        let slot = tokio::time::timeout(LONGEST_WAIT, self.slots.acquire()).await;
        let _slot = slot.map_err(|_| unavailable("too many requests are waiting".into()))?;
        let reply = self.client.post(&[("token", token), ("token_type_hint", "access_token")]).await;
        let reply = reply.map_err(|failure| unavailable(format!("the endpoint {}", failure.detail())))?;
        let answer =
            serde_json::from_slice::<Map<String, Value>>(&reply.body).ok().filter(|_| reply.status.is_success());
        let members =
            answer.ok_or_else(|| unavailable(format!("the endpoint answered {} without a verdict", reply.status)))?;
        // Some servers write null for each member that does not apply.
        let mut claims: Value = members.into_iter().filter(|(_, value)| !value.is_null()).collect();
        if claims["active"] != true {
            return Err(Check::Signature.fails("the issuer says that the token is not active"));
        }
        if claims.get("iss").is_some_and(|stated| stated != issuer) {
            return Err(Check::Issuer.fails(format!("introspection gives `iss` as {}, not {issuer:?}", claims["iss"])));
        }
        let kinds = [&claims["token_type"], &claims["token_use"]]
            .map(|it| it.as_str().unwrap_or_default().to_ascii_lowercase());
        if let Some(kind) = kinds.iter().find(|kind| !["", "bearer", "access", "access_token"].contains(&kind.as_str()))
        {
            return Err(Check::Kind.fails(format!("introspection says that it is of type `{kind}`")));
        }
        claims["iss"] = issuer.into();
        // A token that a client got for itself often has no subject but that client.
        if claims.get("sub").is_none() && claims.get("username").is_none() {
            claims["sub"] = claims["client_id"].clone();
        }
        Ok((claims, now() + self.kept_for.as_secs()))
    }
}
