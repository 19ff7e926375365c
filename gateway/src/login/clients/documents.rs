//! Client ID metadata documents: a client's id is the URL of its description.

use std::time::{Duration, Instant};

use http::header::{ACCEPT, CACHE_CONTROL};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use quick_cache::sync::Cache;
use serde_json::Value;
use toolgate_core::json;
use toolgate_core::settings::{Period, Size};
use toolgate_upstream::Outgoing;
use url::Url;

use super::client::{Client, Standing, plain_name};
use super::well_known;
use crate::identity::login::Login;
use crate::login::error::{ErrorCode, OAuthError};
use crate::login::places::{Places, Share};

const MAX_URL_BYTES: usize = 512;
const MAX_DOCUMENT: Size = Size(16 << 10);
const TIMEOUT: Period = Period::seconds(5);
const CAPACITY: usize = 512;
const MAX_FRESH_FOR: Duration = Duration::from_secs(600);
/// For how long the last good copy stands in while its host is down.
const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);

/// The documents that have been fetched, by their URL and the id of the `login` that allowed it.
pub struct Documents(Cache<(String, u64), Fetched>);

#[derive(Clone)]
struct Fetched {
    client: Client,
    at: Instant,
    fresh_for: Duration,
}

enum Fetch {
    /// The host's word is that there is no such client.
    Refused(String),
    Failed(String),
}

impl Default for Documents {
    fn default() -> Self {
        Self(Cache::new(CAPACITY))
    }
}

impl Documents {
    /// The client whose id is `url`.
    pub(in crate::login) async fn get(
        &self,
        url: &Url,
        redirect_uri: Option<&str>,
        login: &Login,
        places: &Places,
    ) -> Result<Client, OAuthError> {
        let host = url.host_str().unwrap_or_default();
        if let Some((name, redirect_uris)) = well_known::document(url.as_str()) {
            let standing = Standing::PublishedAt(host.to_owned());
            let client = Client { id: url.to_string(), name: name.to_owned(), standing, redirect_uris };
            // Otherwise the real document may have gained a URI.
            if redirect_uri.is_none_or(|uri| client.has_redirect_uri(uri)) {
                return Ok(client);
            }
        }
        let key = (url.to_string(), login.id());
        let kept = self.0.get(&key).filter(|kept| kept.at.elapsed() < KEPT_FOR);
        if let Some(fresh) = kept.as_ref().filter(|kept| kept.at.elapsed() < kept.fresh_for) {
            return Ok(fresh.client.clone());
        }
        let Some(_place) = places.take([Share::Documents, Share::DocumentsFrom(host.to_owned())]) else {
            return kept.map(|kept| kept.client).ok_or_else(OAuthError::busy);
        };
        let unusable =
            |cause: &str| ErrorCode::InvalidClient.because(format!("The application's description at {url} {cause}"));
        match fetch(url, login).await {
            Ok(fetched) => {
                self.0.insert(key, fetched.clone());
                Ok(fetched.client)
            }
            Err(Fetch::Refused(cause)) => {
                self.0.remove(&key);
                Err(unusable(&cause))
            }
            Err(Fetch::Failed(detail)) => {
                // The cause would tell a stranger about the network around the gateway.
                tracing::info!(%url, "a client's metadata document was not fetched: {detail}");
                kept.map(|kept| kept.client).ok_or_else(|| unusable("could not be fetched; the gateway's log says why"))
            }
        }
    }
}

/// The URL that `client_id` is, if it has the form that the draft asks for, and is already as a parser would write it.
pub(super) fn url_of(client_id: &str) -> Option<Url> {
    let url = Url::parse(client_id).ok().filter(|url| url.as_str() == client_id && client_id.len() <= MAX_URL_BYTES)?;
    let is_plain = url.fragment().is_none() && url.username().is_empty() && url.password().is_none();
    (matches!(url.scheme(), "https" | "http") && is_plain && url.path() != "/").then_some(url)
}

async fn fetch(url: &Url, login: &Login) -> Result<Fetched, Fetch> {
    let client = login.document_client(url).ok_or_else(|| Fetch::Refused("is not served over HTTPS".to_owned()))?;
    let mut request = Outgoing::new(Method::GET, url.as_str());
    request.headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
    let reply = client.send_once(request, MAX_DOCUMENT, TIMEOUT).await;
    let reply = reply.map_err(|failure| Fetch::Failed(format!("its host {}", failure.detail())))?;
    match reply.status {
        StatusCode::OK => {
            let client = read(url, &reply.body).map_err(|cause| Fetch::Refused(cause.to_owned()))?;
            Ok(Fetched { client, at: Instant::now(), fresh_for: fresh_for(&reply.headers) })
        }
        status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
            Err(Fetch::Failed(format!("its host answered {status}")))
        }
        status => Err(Fetch::Refused(format!("is not there: its host answered {status}"))),
    }
}

/// A host may ask for its document to be fetched again sooner, so that a redirect URI can be withdrawn at once.
fn fresh_for(headers: &HeaderMap) -> Duration {
    let values = headers.get_all(CACHE_CONTROL).into_iter().filter_map(|value| value.to_str().ok());
    let limits = values.flat_map(|value| value.split(',')).filter_map(|directive| {
        match directive.trim().to_ascii_lowercase().as_str() {
            "no-cache" | "no-store" => Some(0),
            other => other.strip_prefix("max-age=")?.parse().ok(),
        }
    });
    limits.map(Duration::from_secs).fold(MAX_FRESH_FOR, Duration::min)
}

pub(super) fn read(url: &Url, body: &[u8]) -> Result<Client, &'static str> {
    let document: Value = serde_json::from_slice(body).map_err(|_| "is not JSON")?;
    if document["client_id"] != url.as_str() {
        return Err("does not have that URL as its `client_id`");
    }
    // Taking a client for public that says that it is not would let anyone pose as it.
    let stated = ["token_endpoint_auth_method", "token_endpoint_auth_methods_supported"].map(|name| &document[name]);
    let is_public = stated.iter().all(|methods| methods.is_null())
        || stated.into_iter().flat_map(json::strings).any(|method| method == "none");
    if !document["client_secret"].is_null() || !is_public {
        return Err("does not offer the authentication method `none`");
    }
    Ok(Client {
        id: url.to_string(),
        name: plain_name(document["client_name"].as_str()),
        standing: Standing::PublishedAt(url.host_str().unwrap_or_default().to_owned()),
        redirect_uris: json::strings(&document["redirect_uris"]).map(str::to_owned).collect(),
    })
}
