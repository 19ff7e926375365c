//! Sending a request, and the rules for sending it again.

use http::Response;
use toolgate_core::settings::{ConfigError, Period, Size};

use crate::body::{ReplyBody, read_reply};
use crate::failure::{Effect, Failure};
use crate::message::{Outgoing, Reply};
use crate::pool::{Pool, Reuse};
use crate::proxy::ProxyClient;
use crate::redirect;

const MAX_REDIRECTS: usize = 5;

/// An HTTP client for one combination of TLS and proxy settings.
pub struct Client(Backend);

enum Backend {
    Direct(Pool),
    Proxied(ProxyClient),
}

impl Client {
    pub(crate) fn new(tls: rustls::ClientConfig, proxy: Option<reqwest::Proxy>) -> Result<Self, ConfigError> {
        let backend = match proxy {
            Some(proxy) => Backend::Proxied(ProxyClient::new(tls, proxy)?),
            None => Backend::Direct(Pool::new(tls)),
        };
        Ok(Self(backend))
    }

    /// Sends `request` and reads the reply. A read follows redirects within its origin, and is tried once more when
    /// its connection fails. A write is sent at most once.
    pub(crate) async fn exchange(&self, mut request: Outgoing, limit: Size, timeout: Period) -> Result<Reply, Failure> {
        request.add_default_headers();
        let attempts = self.attempt_until_settled(&mut request, limit);
        tokio::time::timeout(timeout.0, attempts).await.unwrap_or(Err(Failure::TimedOut(timeout)))
    }

    async fn attempt_until_settled(&self, request: &mut Outgoing, limit: Size) -> Result<Reply, Failure> {
        let mut has_retried = false;
        let mut redirects = 0;
        loop {
            // After a failure, the other pooled connections to the service are likely to fail in the same way.
            let reuse = if has_retried { Reuse::Never } else { Reuse::IfIdle };
            let outcome = self.attempt(request, reuse, limit).await;
            if request.effect() == Effect::Write {
                return outcome;
            }
            match outcome {
                Err(failure) if failure.is_outage() && !has_retried => has_retried = true,
                Err(failure) => return Err(failure),
                Ok(reply) if redirects == MAX_REDIRECTS => return Ok(reply),
                Ok(reply) => {
                    let Some(destination) = redirect::destination(request, &reply) else { return Ok(reply) };
                    redirect::follow(request, destination, reply.status);
                    redirects += 1;
                }
            }
        }
    }

    async fn attempt(&self, request: &Outgoing, reuse: Reuse, limit: Size) -> Result<Reply, Failure> {
        let response = self.send(request, reuse).await?;
        read_reply(response, limit).await
    }

    /// Sends `request` once, and leaves its reply's body to be read.
    pub(crate) async fn open(&self, mut request: Outgoing) -> Result<Response<ReplyBody>, Failure> {
        request.add_default_headers();
        self.send(&request, Reuse::IfIdle).await
    }

    async fn send(&self, request: &Outgoing, reuse: Reuse) -> Result<Response<ReplyBody>, Failure> {
        match &self.0 {
            Backend::Direct(pool) => Ok(pool.send(request, reuse).await?.map(ReplyBody::Left)),
            // This future is boxed, or that of every direct call would have room for it.
            Backend::Proxied(client) => Ok(Box::pin(client.send(request.clone())).await?.map(ReplyBody::Right)),
        }
    }
}
