//! One receiver of notifications, and one attempt to reach it.

use std::sync::Arc;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, StatusCode};
use toolgate_core::caller::now;
use toolgate_core::settings::{ConfigError, Period, SecretValue, Size};
use toolgate_upstream::{Client, Outgoing};

use super::signature::SigningKey;
use crate::config::NotifyConfig;

const TIMEOUT: Period = Period::seconds(15);
const MAX_REPLY: Size = Size(64 << 10);

pub struct Webhook {
    pub config: NotifyConfig,
    client: Arc<Client>,
    /// It is parsed for each attempt, since its file may change.
    secret: Option<SecretValue>,
}

/// Why an attempt failed. It holds no URL, which is often a secret itself.
pub(super) enum Undelivered {
    ForNow(String),
    ForGood(String),
}

impl Webhook {
    pub fn new(config: NotifyConfig, client: Arc<Client>, secret: Option<SecretValue>) -> Self {
        Self { config, client, secret }
    }

    pub fn check_secret(secret: &str) -> Result<(), ConfigError> {
        SigningKey::parse(secret).map(drop).map_err(|error| ConfigError::new(error.to_string()))
    }

    pub(super) async fn post(&self, id: &str, body: &Bytes) -> Result<(), Undelivered> {
        let reply = self.client.send_once(self.request(id, body)?, MAX_REPLY, TIMEOUT).await;
        let status = reply.map_err(|failure| Undelivered::ForNow(format!("the receiver {failure}")))?.status;
        let cause = format!("the receiver answered HTTP {}", status.as_u16());
        match status {
            _ if status.is_success() => Ok(()),
            StatusCode::GONE => Err(Undelivered::ForGood(cause)),
            _ => Err(Undelivered::ForNow(cause)),
        }
    }

    fn request(&self, id: &str, body: &Bytes) -> Result<Outgoing, Undelivered> {
        let timestamp = now();
        let mut headers = vec![("webhook-id", id.to_owned()), ("webhook-timestamp", timestamp.to_string())];
        if let Some(secret) = &self.secret {
            let key = SigningKey::parse(&secret.expose()).map_err(|error| Undelivered::ForNow(error.to_string()))?;
            headers.push(("webhook-signature", key.sign(id, timestamp, body)));
        }
        let mut request = Outgoing::new(Method::POST, self.config.url.0.as_str());
        request.body = body.clone();
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        for (name, value) in headers {
            let value = HeaderValue::try_from(value).map_err(|error| Undelivered::ForGood(error.to_string()))?;
            request.headers.insert(name, value);
        }
        Ok(request)
    }
}
