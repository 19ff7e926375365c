//! Sending a request, and the rules for sending it again.

use http::Response;
use toolgate_core::settings::{Period, Size};

use crate::body::{Arrived, ReplyBody, read_reply};
use crate::connection::Connector;
use crate::failure::{Effect, Failure};
use crate::message::{Outgoing, Reply};
use crate::places::{Holder, PLACES, Place};
use crate::pool::{Pool, Reuse, split_origin};
use crate::redirect;

const MAX_REDIRECTS: usize = 5;

/// An HTTP client for one combination of TLS and proxy settings.
pub struct Client(Pool);

impl Client {
    pub(crate) fn new(tls: rustls::ClientConfig, proxy: Option<reqwest::Proxy>) -> Self {
        Self(Pool::new(Connector::new(tls, proxy)))
    }

    /// Sends `request` and reads the reply. A read follows redirects within its origin, and is tried once more when
    /// its connection fails. A write runs at most once.
    pub(crate) async fn exchange(
        &self,
        request: Outgoing,
        holder: Holder<'_>,
        limit: Size,
        timeout: Period,
    ) -> Result<Reply, Failure> {
        self.exchange_keeping(request, holder, limit, timeout, &mut Arrived::default()).await
    }

    /// Like [`Client::exchange`], and after a timeout `arrived` has what was read by then.
    pub(crate) async fn exchange_keeping(
        &self,
        mut request: Outgoing,
        holder: Holder<'_>,
        limit: Size,
        timeout: Period,
        arrived: &mut Arrived,
    ) -> Result<Reply, Failure> {
        let _place = take_place(&request, holder, timeout).await?;
        request.add_default_headers();
        let attempts = self.attempt_until_settled(&mut request, limit, arrived);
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
            // After a failure, the other pooled connections to the service are likely to fail in the same way.
            let reuse = if has_retried { Reuse::Never } else { Reuse::IfIdle };
            let outcome = self.attempt(request, reuse, limit, arrived).await;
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

    /// Sends `request` once, and leaves its reply's body to be read. `timeout` is the one that the caller applies.
    pub(crate) async fn open(
        &self,
        mut request: Outgoing,
        holder: Holder<'_>,
        timeout: Period,
    ) -> Result<Response<ReplyBody>, Failure> {
        let place = take_place(&request, holder, timeout).await?;
        request.add_default_headers();
        let mut response = self.0.send(&request, Reuse::IfIdle).await?;
        response.body_mut().place = Some(place);
        Ok(response)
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
