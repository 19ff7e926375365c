//! One source's access to its service: what every request carries, and what no reply may give away.

use std::sync::Arc;

use http::{HeaderName, Response, StatusCode};
use toolgate_core::settings::{Period, Size};
use toolgate_core::tool::Location;
use toolgate_core::{Call, TraceContext};

use crate::body::Streaming;
use crate::breaker::CircuitBreaker;
use crate::client::Client;
use crate::credential::{Credential, Identity};
use crate::error::{NotSent, RequestError, SendError};
use crate::failure::Failure;
use crate::headers::{self, StaticHeader};
use crate::masking::{MASK, mask, mask_headers};
use crate::message::{Outgoing, Reply};

#[derive(Clone, Copy, Debug)]
pub struct UpstreamLimits {
    pub timeout: Period,
    pub reply: Size,
}

/// A client together with one source's headers, credential, limits and circuit breaker.
pub struct Upstream {
    client: Arc<Client>,
    headers: Vec<StaticHeader>,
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
        Self { client, headers, credential, limits, breaker: CircuitBreaker::default() }
    }

    /// The parameters that the gateway sets, and that are therefore no arguments.
    pub fn preset_parameters(&self) -> Vec<(Location, String)> {
        let mut parameters: Vec<_> =
            self.headers.iter().map(|(name, _)| (Location::Header, name.to_string())).collect();
        if let Some(credential) = &self.credential {
            parameters.push(credential.parameter());
        }
        parameters
    }

    /// Whether the credential differs from caller to caller.
    pub fn carries_caller(&self) -> bool {
        self.credential.as_ref().is_some_and(Credential::carries_caller)
    }

    /// Sends a tool call, and returns the reply with the request's secrets masked.
    pub async fn send(&self, mut request: Outgoing, call: Call<'_>) -> Result<Reply, SendError> {
        let identity = Identity::from(call);
        let effect = request.effect();
        let secrets = self.prepare(&mut request, identity, call.trace).await?;
        let outcome = self.client.exchange(request, self.limits.reply, self.limits.timeout).await;
        self.record(outcome.as_ref().map(|reply| reply.status), identity);
        match outcome {
            Ok(mut reply) => {
                mask_headers(&mut reply.headers, &secrets);
                Ok(Reply { body: mask(reply.body, &secrets), ..reply })
            }
            Err(failure) => {
                tracing::warn!(server = call.server, tool = call.name, "the upstream {}", failure.detail());
                Err(SendError::Failed { failure, effect })
            }
        }
    }

    /// Sends a request once. Reading the reply, and applying a timeout, are left to the caller.
    pub async fn open(
        &self,
        mut request: Outgoing,
        identity: Identity<'_>,
        trace: Option<&TraceContext>,
    ) -> Result<Streaming, RequestError> {
        let secrets = self.prepare(&mut request, identity, trace).await?;
        let outcome = self.client.open(request).await;
        self.record(outcome.as_ref().map(Response::status), identity);
        let response = outcome.map_err(RequestError::Failed)?;
        Ok(Streaming::new(response, secrets))
    }

    /// Sends a request of the gateway's own, such as for a spec or for keys. It bypasses the circuit breaker.
    pub async fn fetch(&self, mut request: Outgoing) -> Result<Reply, RequestError> {
        self.authorize(&mut request, Identity::default()).await?;
        self.client.exchange(request, self.limits.reply, self.limits.timeout).await.map_err(RequestError::Failed)
    }

    /// Shows the request as it would be sent, with its secrets masked.
    pub fn describe(&self, mut request: Outgoing, call: Call<'_>) -> Result<String, NotSent> {
        add_trace(&mut request, call.trace);
        headers::insert_masked(&self.headers, &mut request.headers);
        if let Some(credential) = &self.credential {
            credential.attach(&mut request, MASK)?;
        }
        request.add_default_headers();
        Ok(request.render())
    }

    /// Makes a call's request ready to be sent if the circuit breaker admits it, and returns the secrets in it.
    async fn prepare(
        &self,
        request: &mut Outgoing,
        identity: Identity<'_>,
        trace: Option<&TraceContext>,
    ) -> Result<Vec<Arc<str>>, NotSent> {
        self.breaker.admit()?;
        add_trace(request, trace);
        self.authorize(request, identity).await
    }

    /// Adds the static headers and the credential, and returns the secrets among them.
    async fn authorize(&self, request: &mut Outgoing, identity: Identity<'_>) -> Result<Vec<Arc<str>>, NotSent> {
        let mut secrets = headers::insert(&self.headers, &mut request.headers)?;
        if let Some(credential) = &self.credential {
            let secret = credential.secret(identity).await.map_err(NotSent::NoCredential)?;
            credential.attach(request, &secret)?;
            if let Some(password) = credential.password() {
                secrets.push(password);
            }
            secrets.push(secret);
        }
        Ok(secrets)
    }

    /// Tells the circuit breaker of an outcome, and drops a token that the service refused.
    fn record(&self, outcome: Result<StatusCode, &Failure>, identity: Identity<'_>) {
        self.breaker.record(outcome, identity.server);
        if let Ok(StatusCode::UNAUTHORIZED) = outcome
            && let Some(credential) = &self.credential
        {
            credential.invalidate(identity);
        }
    }
}

fn add_trace(request: &mut Outgoing, trace: Option<&TraceContext>) {
    let Some(trace) = trace else { return };
    request.headers.insert(HeaderName::from_static("traceparent"), trace.parent.clone());
    if let Some(state) = &trace.state {
        request.headers.insert(HeaderName::from_static("tracestate"), state.clone());
    }
}
