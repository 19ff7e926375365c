//! The requests of discovery. None carries a credential, and each is bounded.

use http::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use http::{HeaderValue, Method, StatusCode};
use serde_json::Value;
use toolgate_core::settings::{HttpUrl, Period, Size};
use toolgate_upstream::{Outgoing, Reply};

use super::error::DiscoveryError;
use super::hosts::Hosts;

const TIMEOUT: Period = Period::seconds(5);
const MAX_REPLY: Size = Size(64 << 10);
const MAX_REDIRECTS: usize = 3;
const JSON: HeaderValue = HeaderValue::from_static("application/json");

/// The first of `urls` that has a JSON object. An outage ends the search, or it would decide which document counts.
pub(super) async fn first_document(hosts: &Hosts, urls: &[HttpUrl]) -> Result<Option<Value>, DiscoveryError> {
    for url in urls {
        let reply = get(hosts, url.clone()).await?;
        if reply.status.is_server_error() || reply.status == StatusCode::TOO_MANY_REQUESTS {
            return Err(DiscoveryError::Failing { url: url.0.to_string(), status: reply.status });
        }
        if reply.status.is_success()
            && let Ok(document @ Value::Object(_)) = serde_json::from_slice(&reply.body)
        {
            return Ok(Some(document));
        }
    }
    Ok(None)
}

/// It follows redirects within the origin, which vouches for the document.
async fn get(hosts: &Hosts, mut url: HttpUrl) -> Result<Reply, DiscoveryError> {
    let mut redirects = 0;
    loop {
        let mut request = Outgoing::new(Method::GET, url.0.as_str());
        request.headers.insert(ACCEPT, JSON);
        let reply = send(hosts, &url, request).await?;
        match redirect_within_origin(&url, &reply) {
            Some(next) if redirects < MAX_REDIRECTS => url = next,
            _ => return Ok(reply),
        }
        redirects += 1;
    }
}

fn redirect_within_origin(url: &HttpUrl, reply: &Reply) -> Option<HttpUrl> {
    let location = reply.headers.get(LOCATION).filter(|_| reply.status.is_redirection())?;
    let next = url.0.join(location.to_str().ok()?).ok().filter(|next| next.origin() == url.0.origin())?;
    HttpUrl::try_from(String::from(next)).ok()
}

/// It follows no redirect.
pub(super) async fn post_json(hosts: &Hosts, url: &HttpUrl, body: &Value) -> Result<Reply, DiscoveryError> {
    let mut request = Outgoing::new(Method::POST, url.0.as_str());
    request.headers.insert(ACCEPT, JSON);
    request.headers.insert(CONTENT_TYPE, JSON);
    request.body = body.to_string().into();
    send(hosts, url, request).await
}

async fn send(hosts: &Hosts, url: &HttpUrl, request: Outgoing) -> Result<Reply, DiscoveryError> {
    let sending = hosts.client_for(url)?.send_once(request, MAX_REPLY, TIMEOUT);
    sending.await.map_err(|failure| DiscoveryError::NoReply { url: url.0.to_string(), failure })
}

/// `url`'s origin with another path.
pub(super) fn at_path(url: &HttpUrl, path: &str) -> HttpUrl {
    let mut url = url.0.clone();
    url.set_path(path);
    url.set_query(None);
    url.set_fragment(None);
    HttpUrl(url)
}

/// Empty for the root.
pub(super) fn trimmed_path(url: &HttpUrl) -> &str {
    url.0.path().trim_end_matches('/')
}
