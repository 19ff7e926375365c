//! One source's way to its service: what every request carries, and what no reply may give away.

use std::sync::Arc;

use http::{HeaderName, HeaderValue, StatusCode};
use indexmap::IndexMap;
use toolgate_core::Call;
use toolgate_core::handler::TraceContext;
use toolgate_core::settings::{At, ConfigError, Environment, Period, Secret, SecretValue, Size, WordOr};
use toolgate_core::tool::Location;

use super::breaker::Breaker;
use super::credential::{Credential, Identity};
use super::secrets::{MASK, mask, mask_headers};
use super::{Client, Failure, Outgoing, Reply, Streaming};

/// A header's value: text, or a secret.
pub type HeaderSetting = WordOr<String, Secret>;

type Headers = Vec<(HeaderName, WordOr<HeaderValue, SecretValue>)>;

#[derive(Clone, Copy, Debug)]
pub struct UpstreamLimits {
    pub timeout: Period,
    pub reply: Size,
}

pub struct Upstream {
    client: Arc<Client>,
    headers: Headers,
    credential: Option<Credential>,
    limits: UpstreamLimits,
    breaker: Breaker,
}

/// Checks the `headers` of a configuration and finds their secrets.
pub fn resolve_headers(
    settings: &IndexMap<String, HeaderSetting>,
    environment: &dyn Environment,
) -> Result<Headers, ConfigError> {
    let resolve = |name: &str, setting: &HeaderSetting| {
        let name = HeaderName::try_from(name).map_err(|_| ConfigError::new("this is not a valid header name"))?;
        if matches!(name.as_str(), "content-length" | "transfer-encoding" | "connection" | "upgrade") {
            return Err(ConfigError::new("the gateway sets this header itself"));
        }
        Ok(match setting {
            WordOr::Word(text) => (name, WordOr::Word(header_value(text)?)),
            WordOr::Other(secret) => {
                let secret = environment.secret(secret)?;
                header_value(&secret.expose())?;
                (name, WordOr::Other(secret))
            }
        })
    };
    settings.iter().map(|(name, setting)| resolve(name, setting).at(name)).collect()
}

pub(super) fn header_value(text: &str) -> Result<HeaderValue, String> {
    HeaderValue::from_bytes(text.as_bytes()).map_err(|_| "a header value cannot hold a line break".to_owned())
}

pub(super) fn secret_header(text: &str) -> Result<HeaderValue, String> {
    let mut value = header_value(text)?;
    value.set_sensitive(true);
    Ok(value)
}

impl Upstream {
    pub fn new(client: Arc<Client>, headers: Headers, credential: Option<Credential>, limits: UpstreamLimits) -> Self {
        Self { client, headers, credential, limits, breaker: Breaker::default() }
    }

    /// The parameters that the gateway sets, and that are therefore no arguments.
    pub fn preset(&self) -> Vec<(Location, String)> {
        let headers = self.headers.iter().map(|(name, _)| (Location::Header, name.to_string()));
        headers.chain(self.credential.as_ref().map(Credential::place)).collect()
    }

    /// Whether the credential differs from caller to caller.
    pub fn carries_caller(&self) -> bool {
        self.credential.as_ref().is_some_and(Credential::carries_caller)
    }

    /// Sends a tool call. The error is written for the model.
    pub async fn send(&self, mut request: Outgoing, call: Call<'_>) -> Result<Reply, String> {
        let (identity, is_read) = (Identity::from(call), request.is_read());
        let secrets = self.prepare(&mut request, identity, call.trace).await?;
        let outcome = self.client.exchange(request, self.limits.reply, self.limits.timeout).await;
        self.note(outcome.as_ref().map(|reply| reply.status), identity);
        let mut reply = outcome.map_err(|failure| {
            tracing::warn!(server = call.server, tool = call.name, "the upstream {}", failure.detail());
            failure.explain("API", is_read)
        })?;
        mask_headers(&mut reply.headers, &secrets);
        Ok(Reply { body: mask(reply.body, &secrets), ..reply })
    }

    /// Sends a request once, and leaves its reply to be read and timed. The outer error says why nothing was sent.
    pub async fn open(
        &self,
        mut request: Outgoing,
        identity: Identity<'_>,
        trace: Option<&TraceContext>,
    ) -> Result<Result<Streaming, Failure>, String> {
        let secrets = self.prepare(&mut request, identity, trace).await?;
        let outcome = self.client.open(request).await;
        self.note(outcome.as_ref().map(Streaming::status), identity);
        Ok(outcome.map(|reply| reply.hiding(secrets)))
    }

    async fn prepare(
        &self,
        request: &mut Outgoing,
        identity: Identity<'_>,
        trace: Option<&TraceContext>,
    ) -> Result<Vec<Arc<str>>, String> {
        self.breaker.admit()?;
        add_trace(request, trace);
        self.authorize(request, identity).await
    }

    fn note(&self, outcome: Result<StatusCode, &Failure>, identity: Identity<'_>) {
        self.breaker.record(outcome, identity.server);
        if let (Some(credential), Ok(StatusCode::UNAUTHORIZED)) = (&self.credential, outcome) {
            credential.forget(identity);
        }
    }

    /// Sends a request of the gateway's own, such as for a spec or for keys.
    pub async fn fetch(&self, mut request: Outgoing) -> Result<Reply, String> {
        self.authorize(&mut request, Identity::default()).await?;
        let reply = self.client.exchange(request, self.limits.reply, self.limits.timeout).await;
        reply.map_err(|failure| format!("the server {}", failure.detail()))
    }

    /// Adds the static headers and the credential, and returns the secrets among them.
    async fn authorize(&self, request: &mut Outgoing, identity: Identity<'_>) -> Result<Vec<Arc<str>>, String> {
        let mut secrets = Vec::new();
        self.add_headers(request, &mut secrets)?;
        if let Some(credential) = &self.credential {
            // Boxed, or the future of every call would have room for a token request.
            let secret = match credential.at_hand(identity) {
                Some(secret) => secret,
                None => Box::pin(credential.obtain(identity)).await?,
            };
            credential.attach(request, &secret)?;
            secrets.extend(credential.password().into_iter().chain([secret]));
        }
        Ok(secrets)
    }

    fn add_headers(&self, request: &mut Outgoing, secrets: &mut Vec<Arc<str>>) -> Result<(), String> {
        for (name, value) in &self.headers {
            let value = match value {
                WordOr::Word(value) => value.clone(),
                WordOr::Other(secret) => {
                    let secret = secret.expose();
                    let value = secret_header(&secret)?;
                    secrets.push(secret);
                    value
                }
            };
            request.headers.insert(name, value);
        }
        Ok(())
    }

    /// The request as it would be sent, with its secrets masked.
    pub fn describe(&self, mut request: Outgoing, call: Call<'_>) -> Result<String, String> {
        add_trace(&mut request, call.trace);
        for (name, value) in &self.headers {
            let shown = if let WordOr::Word(value) = value { value.clone() } else { HeaderValue::from_static(MASK) };
            request.headers.insert(name, shown);
        }
        if let Some(credential) = &self.credential {
            credential.attach(&mut request, MASK)?;
        }
        super::client::complete(&mut request);
        let mut text = format!("{} {}\n", request.method, request.url);
        for (name, value) in &request.headers {
            text += &format!("{name}: {}\n", String::from_utf8_lossy(value.as_bytes()));
        }
        Ok(match std::str::from_utf8(&request.body) {
            Ok("") => text,
            Ok(body) => format!("{text}\n{body}\n"),
            Err(_) => format!("{text}\n({} bytes)\n", request.body.len()),
        })
    }
}

fn add_trace(request: &mut Outgoing, trace: Option<&TraceContext>) {
    if let Some(trace) = trace {
        request.headers.insert(HeaderName::from_static("traceparent"), trace.parent.clone());
        if let Some(state) = &trace.state {
            request.headers.insert(HeaderName::from_static("tracestate"), state.clone());
        }
    }
}
