//! One source's access to its service: what every request carries, and what no reply may give away.

use std::sync::Arc;

use http::{HeaderName, StatusCode};
use toolgate_core::settings::{Period, Size};
use toolgate_core::tool::Location;
use toolgate_core::{Call, TraceContext};

use crate::body::{Arrived, Streaming};
use crate::breaker::{Attempt, CircuitBreaker, Health};
use crate::claim_headers::{self, ClaimHeader};
use crate::client::Client;
use crate::credential::{Credential, Identity};
use crate::error::{NotSent, RequestError, SendError};
use crate::failure::{Effect, Failure};
use crate::headers::{self, StaticHeader};
use crate::masking::{mask, masked};
use crate::message::{Outgoing, Reply};
use crate::places::Holder;

#[derive(Clone, Copy, Debug)]
pub struct UpstreamLimits {
    pub timeout: Period,
    pub reply: Size,
}

/// A client together with one source's headers, credential, limits and circuit breaker.
pub struct Upstream {
    client: Arc<Client>,
    headers: Vec<StaticHeader>,
    claim_headers: Vec<ClaimHeader>,
    credential: Option<Credential>,
    limits: UpstreamLimits,
    breaker: CircuitBreaker,
}

impl Upstream {
    pub fn new(
        client: Arc<Client>,
        headers: Vec<StaticHeader>,
        credential: Option<Credential>,
        limits: UpstreamLimits,
    ) -> Self {
        Self { client, headers, claim_headers: Vec::new(), credential, limits, breaker: CircuitBreaker::default() }
    }

    pub fn with_claim_headers(self, claim_headers: Vec<ClaimHeader>) -> Self {
        Self { claim_headers, ..self }
    }

    /// The parameters that the gateway sets, and that are therefore no arguments.
    pub fn preset_parameters(&self) -> Vec<(Location, String)> {
        let mut parameters: Vec<_> =
            self.headers.iter().map(|(name, _)| (Location::Header, name.to_string())).collect();
        if let Some(credential) = &self.credential {
            parameters.extend(credential.parameters());
        }
        parameters
    }

    /// Whether the credential or a header differs from caller to caller.
    pub fn carries_caller(&self) -> bool {
        !self.claim_headers.is_empty() || self.credential.as_ref().is_some_and(Credential::carries_caller)
    }

    /// Sends a tool call, and returns the reply with the request's secrets masked. A stream that outlasts the timeout
    /// gives its start.
    ///
    /// The circuit breaker takes calls with the same `base_url` to be going to the same place.
    pub async fn send(&self, mut request: Outgoing, base_url: &str, call: Call<'_>) -> Result<Reply, SendError> {
        let (reply, secrets) = self.send_unmasked(&mut request, base_url, call).await?;
        Ok(masked(reply, &secrets))
    }

    /// Like [`Upstream::send`], and returns the secrets beside the reply. `request` is left as it was last sent.
    pub(crate) async fn send_unmasked(
        &self,
        request: &mut Outgoing,
        base_url: &str,
        call: Call<'_>,
    ) -> Result<(Reply, Vec<Arc<str>>), SendError> {
        let timeout = self.timeout_of(call);
        self.breaker.admit(&Attempt::new(call, base_url)).map_err(NotSent::CircuitOpen)?;
        let identity = Identity::from(call);
        let effect = request.effect;
        let mut secrets = self.prepare(request, identity, call.trace).await?;
        let mut outcome = self.exchange(request, identity, timeout).await;
        // The rare futures are boxed, so that a plain call's stays small.
        if outcome.as_ref().is_ok_and(|reply| reply.status == StatusCode::UNAUTHORIZED)
            && Box::pin(self.replace_refused_token(request, effect, identity, &mut secrets)).await
        {
            outcome = Box::pin(self.exchange(request, identity, timeout)).await;
        }
        match outcome {
            Ok(reply) => {
                self.breaker.record(&Attempt::new(call, base_url), Health::of_status(reply.status));
                Ok((reply, secrets))
            }
            Err(failure) => {
                self.breaker.record(&Attempt::new(call, base_url), Health::of_failure(&failure));
                tracing::warn!(server = call.server, tool = call.name, "the upstream {}", failure.detail());
                Err(SendError::Failed { failure, effect })
            }
        }
    }

    pub(crate) fn timeout_of(&self, call: Call<'_>) -> Period {
        call.timeout.unwrap_or(self.limits.timeout)
    }

    pub(crate) async fn exchange(
        &self,
        request: &mut Outgoing,
        identity: Identity<'_>,
        timeout: Period,
    ) -> Result<Reply, Failure> {
        let limit = self.limits.reply;
        let mut arrived = Arrived::default();
        match self.client.exchange_keeping(request, holder(identity), limit, timeout, &mut arrived).await {
            Err(Failure::TimedOut(_)) => Box::pin(arrived.into_cut_reply(limit, timeout)).await,
            outcome => outcome,
        }
    }

    pub fn has_open_circuit(&self) -> bool {
        self.breaker.is_open()
    }

    /// Sends a request, which runs at most once. Reading the reply, the timeout and the circuit breaker are left to the caller.
    ///
    /// `before_sending` is shown the request's secrets, for masking them in what comes back some other way.
    pub async fn open(
        &self,
        mut request: Outgoing,
        effect: Effect,
        identity: Identity<'_>,
        trace: Option<&TraceContext>,
        before_sending: impl Fn(&[Arc<str>]),
    ) -> Result<Streaming, RequestError> {
        let mut secrets = self.prepare(&mut request, identity, trace).await?;
        before_sending(&secrets);
        let (holder, timeout) = (holder(identity), self.limits.timeout);
        let mut response = self.client.open(&mut request, holder, timeout).await.map_err(RequestError::Failed)?;
        if response.status() == StatusCode::UNAUTHORIZED
            && Box::pin(self.replace_refused_token(&mut request, effect, identity, &mut secrets)).await
        {
            drop(response);
            before_sending(&secrets);
            response = Box::pin(self.client.open(&mut request, holder, timeout)).await.map_err(RequestError::Failed)?;
        }
        Ok(Streaming::new(response, secrets))
    }

    /// Sends a request of the gateway's own, such as for a spec or for keys. It bypasses the circuit breaker.
    pub async fn fetch(&self, request: Outgoing) -> Result<Reply, RequestError> {
        self.fetch_with_secrets(request).await.map(|(reply, _)| reply)
    }

    /// Like [`Upstream::fetch`], for a body that may be quoted in a message.
    pub async fn fetch_masked(&self, request: Outgoing) -> Result<Reply, RequestError> {
        let (reply, secrets) = self.fetch_with_secrets(request).await?;
        Ok(Reply { body: mask(reply.body, &secrets), ..reply })
    }

    async fn fetch_with_secrets(&self, mut request: Outgoing) -> Result<(Reply, Vec<Arc<str>>), RequestError> {
        let secrets = self.authorize(&mut request, Identity::default()).await?;
        let outcome = self.client.exchange(request, Holder::Gateway, self.limits.reply, self.limits.timeout).await;
        let reply = outcome.map_err(RequestError::Failed)?;
        if reply.status == StatusCode::UNAUTHORIZED {
            self.drop_refused_token(Identity::default(), &secrets);
        }
        Ok((reply, secrets))
    }

    /// Shows the request as it would be sent, with its secrets masked.
    pub fn describe(&self, mut request: Outgoing, call: Call<'_>) -> Result<String, NotSent> {
        add_trace(&mut request, call.trace);
        headers::insert_masked(&self.headers, &mut request.headers);
        claim_headers::insert(&self.claim_headers, call.caller, &mut request.headers)?;
        if let Some(credential) = &self.credential {
            credential.attach_mask(&mut request)?;
        }
        request.add_default_headers();
        Ok(request.render())
    }

    /// Makes a call's request ready to be sent, and returns the secrets in it.
    pub(crate) async fn prepare(
        &self,
        request: &mut Outgoing,
        identity: Identity<'_>,
        trace: Option<&TraceContext>,
    ) -> Result<Vec<Arc<str>>, NotSent> {
        add_trace(request, trace);
        self.authorize(request, identity).await
    }

    /// Adds the headers and the credential, and returns the secrets among them. The credential's is the last.
    async fn authorize(&self, request: &mut Outgoing, identity: Identity<'_>) -> Result<Vec<Arc<str>>, NotSent> {
        let mut secrets = headers::insert(&self.headers, &mut request.headers)?;
        claim_headers::insert(&self.claim_headers, identity.caller, &mut request.headers)?;
        if let Some(credential) = &self.credential {
            let secret = credential.secret(identity).await.map_err(NotSent::NoCredential)?;
            credential.attach(request, &secret)?;
            credential.add_parts(&secret, &mut secrets);
            secrets.push(secret);
        }
        Ok(secrets)
    }

    pub(crate) fn drop_refused_token(&self, identity: Identity<'_>, secrets: &[Arc<str>]) {
        if let (Some(credential), Some(refused)) = (&self.credential, secrets.last()) {
            credential.invalidate(identity, refused);
        }
    }

    /// Follows a 401. Returns whether the request now has a fresh token, and is to be sent again.
    async fn replace_refused_token(
        &self,
        request: &mut Outgoing,
        effect: Effect,
        identity: Identity<'_>,
        secrets: &mut Vec<Arc<str>>,
    ) -> bool {
        self.drop_refused_token(identity, secrets);
        if effect == Effect::Read
            && let Some(credential) = self.credential.as_ref().filter(|credential| credential.retries_reads())
            && let Ok(fresh) = credential.secret(identity).await
            && secrets.last() != Some(&fresh)
            && credential.attach(request, &fresh).is_ok()
        {
            secrets.push(fresh);
            return true;
        }
        false
    }
}

fn holder(identity: Identity<'_>) -> Holder<'_> {
    Holder::Server { id: identity.server, caller: identity.caller }
}

fn add_trace(request: &mut Outgoing, trace: Option<&TraceContext>) {
    let Some(trace) = trace else { return };
    request.headers.insert(HeaderName::from_static("traceparent"), trace.parent.clone());
    if let Some(state) = &trace.state {
        request.headers.insert(HeaderName::from_static("tracestate"), state.clone());
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;
    use std::path::Path;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use http::header::AUTHORIZATION;
    use http::{Method, Request, Response};
    use hyper::body::Incoming;
    use hyper::service::service_fn;
    use hyper_util::rt::TokioIo;
    use serde_json::json;
    use tokio::net::TcpListener;
    use toolgate_core::settings::{ConfigError, Environment, Secret, SecretValue};

    use super::*;
    use crate::clients::Clients;
    use crate::credential::{CredentialContext, CredentialSettings};
    use crate::tls::Tls;

    struct OneSecret;

    impl Environment for OneSecret {
        fn secret(&self, _: &Secret) -> Result<SecretValue, ConfigError> {
            SecretValue::fixed("a-secret", "the secret")
        }

        fn file(&self, _: &Path) -> Result<Vec<u8>, ConfigError> {
            Err(ConfigError::new("there are no files"))
        }
    }

    /// `/token` issues numbered tokens. Any other path is the status to answer with, and gets its credential back.
    fn answer(request: &Request<Incoming>) -> Response<String> {
        static ISSUED: AtomicUsize = AtomicUsize::new(0);
        let response = Response::builder();
        match request.uri().path().trim_start_matches('/') {
            "token" => {
                let token = format!("issued-{}", ISSUED.fetch_add(1, Ordering::Relaxed));
                response.body(json!({"access_token": token, "token_type": "Bearer", "expires_in": 600}).to_string())
            }
            status => response.status(status).body(request.headers()[AUTHORIZATION].to_str().unwrap().to_owned()),
        }
        .unwrap()
    }

    #[tokio::test]
    async fn a_401_to_a_fetch_drops_the_cached_token() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            loop {
                let stream = TokioIo::new(listener.accept().await.unwrap().0);
                let service = service_fn(|request| async move { Ok::<_, Infallible>(answer(&request)) });
                tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(stream, service));
            }
        });
        let request = json!({"token_url": format!("{url}/token"), "client_id": "gate", "client_secret": {"env": "S"}});
        let settings = CredentialSettings::ClientCredentials(serde_json::from_value(request).unwrap());
        let (clients, cache) = (&Clients::default(), &Arc::default());
        let context = CredentialContext {
            environment: &OneSecret,
            clients,
            cache,
            signing_keys: None,
            audience: &url,
            user_tokens: None,
        };
        let credential = Credential::new(&settings, &context).unwrap();
        let client = clients.get(&Tls::default(), None, &OneSecret).unwrap();
        let limits = UpstreamLimits { timeout: Period::seconds(60), reply: Size::mebibytes(1) };
        let upstream = Upstream::new(client, Vec::new(), Some(credential), limits);

        for (status, number) in [(200, 0), (403, 0), (401, 0), (200, 1), (200, 1)] {
            let reply = upstream.fetch(Outgoing::new(Method::GET, format!("{url}/{status}"))).await.unwrap();
            assert_eq!(reply.body, format!("Bearer issued-{number}"), "{status}");
        }
    }
}
