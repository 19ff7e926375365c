//! Sending a request, and the rules for sending it again.

use http::Response;
use toolgate_core::settings::{Period, Size};

use crate::body::{Arrived, read_reply};
use crate::connection::Connector;
use crate::failure::{Effect, Failure};
use crate::message::{Outgoing, Reply};
use crate::places::{Holder, PLACES, Place};
use crate::pool::{Pool, PooledBody, Reuse, split_origin};
use crate::reach::Reach;
use crate::redirect;

const MAX_REDIRECTS: usize = 5;
const MAX_REDIRECT_BODY: Size = Size(8 << 10);

/// An HTTP client for one combination of TLS and proxy settings.
pub struct Client(Pool);

impl Client {
    pub(crate) fn new(tls: rustls::ClientConfig, proxy: Option<reqwest::Proxy>, reach: Reach) -> Self {
        Self(Pool::new(Connector::new(tls, proxy, reach)))
    }

    /// Sends a request of the gateway's own once, and follows no redirect.
    pub async fn send_once(&self, mut request: Outgoing, limit: Size, timeout: Period) -> Result<Reply, Failure> {
        let _place = take_place(&request, Holder::Gateway, timeout).await?;
        request.add_default_headers();
        let mut arrived = Arrived::default();
        let attempt = self.attempt(&request, Reuse::IfIdle, limit, &mut arrived);
        tokio::time::timeout(timeout.0, attempt).await.unwrap_or(Err(Failure::TimedOut(timeout)))
    }

    /// Sends `request` and reads the reply. A read follows redirects within its origin, and is tried once more when
    /// its connection fails. A write runs at most once.
    pub(crate) async fn exchange(
        &self,
        mut request: Outgoing,
        holder: Holder<'_>,
        limit: Size,
        timeout: Period,
    ) -> Result<Reply, Failure> {
        self.exchange_keeping(&mut request, holder, limit, timeout, &mut Arrived::default()).await
    }

    /// Like [`Client::exchange`], and after a timeout `arrived` has what was read by then.
    pub(crate) async fn exchange_keeping(
        &self,
        request: &mut Outgoing,
        holder: Holder<'_>,
        limit: Size,
        timeout: Period,
        arrived: &mut Arrived,
    ) -> Result<Reply, Failure> {
        let _place = take_place(request, holder, timeout).await?;
        request.add_default_headers();
        let attempts = self.attempt_until_settled(request, limit, arrived);
        tokio::time::timeout(timeout.0, attempts).await.unwrap_or(Err(Failure::TimedOut(timeout)))
    }

    async fn attempt_until_settled(
        &self,
        request: &mut Outgoing,
        limit: Size,
        arrived: &mut Arrived,
    ) -> Result<Reply, Failure> {
        let mut has_retried = false;
        let mut redirects = 0;
        loop {
            request.sign();
            // After a failure, the other pooled connections to the service are likely to fail in the same way.
            let reuse = if has_retried { Reuse::Never } else { Reuse::IfIdle };
            let outcome = self.attempt(request, reuse, limit, arrived).await;
            if request.effect == Effect::Write {
                return outcome;
            }
            match outcome {
                Err(failure) if failure.is_outage() && !has_retried => has_retried = true,
                Err(failure) => return Err(failure),
                Ok(reply) if redirects == MAX_REDIRECTS => return Ok(reply),
                Ok(reply) => {
                    let Some(destination) = redirect::destination(request, reply.status, &reply.headers) else {
                        return Ok(reply);
                    };
                    redirect::follow(request, destination, reply.status);
                    redirects += 1;
                }
            }
        }
    }

    async fn attempt(
        &self,
        request: &Outgoing,
        reuse: Reuse,
        limit: Size,
        arrived: &mut Arrived,
    ) -> Result<Reply, Failure> {
        let response = self.0.send(request, reuse).await?;
        read_reply(response, limit, arrived).await
    }

    /// Sends `request`, and leaves its reply's body to be read. `timeout` is the one that the caller applies. A 307 or
    /// 308 says that the request has not run, and is followed within its origin.
    pub(crate) async fn open(
        &self,
        request: &mut Outgoing,
        holder: Holder<'_>,
        timeout: Period,
    ) -> Result<Response<PooledBody>, Failure> {
        let place = take_place(request, holder, timeout).await?;
        request.add_default_headers();
        let mut redirects = 0;
        loop {
            request.sign();
            let mut response = self.0.send(request, Reuse::IfIdle).await?;
            let status = response.status();
            if matches!(status.as_u16(), 307 | 308)
                && redirects < MAX_REDIRECTS
                && let Some(destination) = redirect::destination(request, status, response.headers())
            {
                // Reading the body frees the connection for the next request.
                let drain = async { read_reply(response, MAX_REDIRECT_BODY, &mut Arrived::default()).await };
                let _ = Box::pin(drain).await;
                redirect::follow(request, destination, status);
                redirects += 1;
                continue;
            }
            response.body_mut().place = Some(place);
            return Ok(response);
        }
    }
}

async fn take_place(request: &Outgoing, holder: Holder<'_>, timeout: Period) -> Result<Place, Failure> {
    if let Some(place) = PLACES.take_spare() {
        return Ok(place);
    }
    let (origin, _) = split_origin(&request.url);
    // This future is boxed, or that of every call would have room for its timers.
    Box::pin(PLACES.take_shared(holder, origin, timeout.0)).await
}
