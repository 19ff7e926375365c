//! Fetching the documents of a spec, and finding out whether they have changed.

use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use http::header::{ETAG, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED, LOCATION};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use toolgate_core::crypto::digest;
use toolgate_core::settings::ConfigError;
use toolgate_graphql::introspection;
use toolgate_openapi::display_name;
use toolgate_upstream::{Outgoing, Upstream};
use url::Url;

/// How a spec's URLs are fetched.
pub struct SpecFetcher {
    pub spec_url: Url,
    /// Sends the source's `spec_headers`, which are for the spec's own origin only.
    pub at_origin: Upstream,
    pub elsewhere: Upstream,
    /// With this, `spec_url` is a GraphQL service, and its document is the schema that it gives when asked.
    pub introspection: Option<Upstream>,
    /// Whether it may send a stand-in for a secret that is not set, as the commands that serve nothing do.
    pub may_lack_secret: bool,
    pub refresh: Duration,
    /// Equal only for sources that would get the same answers.
    pub identity: [u8; 32],
}

#[derive(Default)]
pub struct Document {
    pub version: DocumentVersion,
    pub body: Bytes,
}

#[derive(Default)]
pub struct DocumentVersion {
    /// The headers of a request that is answered with 304 while the document is the same.
    conditions: HeaderMap,
    digest: [u8; 32],
}

/// The URLs that a load of the spec asked for.
#[derive(Default)]
pub struct UsedUrls {
    pub fetched: HashMap<Url, DocumentVersion>,
    pub failed: HashMap<Url, ConfigError>,
}

/// Documents that have been fetched for the next load, which need not ask for them again.
pub type Prefetched = HashMap<Url, Document>;

pub enum Polled {
    Unchanged,
    Changed(Prefetched),
}

impl Document {
    async fn new(body: Bytes, conditions: HeaderMap) -> Result<Self, ConfigError> {
        // A spec may have a hundred megabytes, and hashing that would hold up requests.
        let bytes = body.clone();
        let hashed = tokio::task::spawn_blocking(move || digest(&[&bytes])).await;
        let digest = hashed.map_err(|error| ConfigError::new(error.to_string()))?;
        Ok(Self { version: DocumentVersion { conditions, digest }, body })
    }
}

impl SpecFetcher {
    /// Asks again for each of `urls`.
    pub async fn poll(&self, urls: &mut UsedUrls) -> Result<Polled, ConfigError> {
        let mut changed = Prefetched::default();
        for (url, known_error) in &urls.failed {
            match self.get(url).await {
                Ok(document) => {
                    changed.insert(url.clone(), document);
                }
                Err(error) if error == *known_error => {}
                Err(_) => return Ok(Polled::Changed(changed)),
            }
        }
        for (url, version) in &mut urls.fetched {
            let Some(document) = self.get_if_modified(url, &version.conditions).await? else { continue };
            if document.version.digest == version.digest {
                *version = document.version;
            } else {
                changed.insert(url.clone(), document);
            }
        }
        Ok(if changed.is_empty() { Polled::Unchanged } else { Polled::Changed(changed) })
    }

    pub async fn get(&self, url: &Url) -> Result<Document, ConfigError> {
        // Without conditions, 304 is an error, so there is always a document.
        Ok(self.get_if_modified(url, &HeaderMap::new()).await?.unwrap_or_default())
    }

    /// `None` if the server says that nothing has changed.
    async fn get_if_modified(&self, url: &Url, conditions: &HeaderMap) -> Result<Option<Document>, ConfigError> {
        let mut outcome = self.ask(url, conditions).await;
        if let Err(error) = &mut outcome
            && self.may_lack_secret
        {
            error.message += "; if the request needs a secret, it must be set for this command too";
        }
        outcome
    }

    async fn ask(&self, url: &Url, conditions: &HeaderMap) -> Result<Option<Document>, ConfigError> {
        if let Some(upstream) = self.introspection.as_ref().filter(|_| *url == self.spec_url) {
            let schema = introspection::fetch(upstream, url.as_str()).await.map_err(|error| ConfigError {
                message: format!("cannot introspect {}: {}", display_name(url), error.message),
                ..error
            })?;
            return Document::new(schema, HeaderMap::new()).await.map(Some);
        }
        let mut request = Outgoing::new(Method::GET, url.as_str());
        request.headers = conditions.clone();
        let reply = match self.upstream_for(url).fetch(request).await {
            Ok(reply) => reply,
            Err(error) => return Err(ConfigError::transient(format!("cannot fetch {}: {error}", display_name(url)))),
        };
        if reply.status == StatusCode::NOT_MODIFIED && !conditions.is_empty() {
            return Ok(None);
        }
        if !reply.status.is_success() {
            return Err(status_error(url, reply.status, &reply.headers));
        }
        Document::new(reply.body, conditions_from(&reply.headers)).await.map(Some)
    }

    fn upstream_for(&self, url: &Url) -> &Upstream {
        if url.origin() == self.spec_url.origin() || !is_http(&self.spec_url) {
            &self.at_origin
        } else {
            &self.elsewhere
        }
    }
}

pub fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

fn conditions_from(reply_headers: &HeaderMap) -> HeaderMap {
    let mut conditions = HeaderMap::new();
    for (validator, condition) in [(ETAG, IF_NONE_MATCH), (LAST_MODIFIED, IF_MODIFIED_SINCE)] {
        // The value is copied, because a clone would keep the connection's whole buffer alive.
        if let Some(value) = reply_headers.get(validator)
            && let Ok(copy) = HeaderValue::from_bytes(value.as_bytes())
        {
            conditions.insert(condition, copy);
        }
    }
    conditions
}

fn status_error(url: &Url, status: StatusCode, headers: &HeaderMap) -> ConfigError {
    let answered = format!("cannot fetch {}: the server answered {status}", display_name(url));
    if status.is_redirection() {
        let target = headers.get(LOCATION).and_then(|value| url.join(value.to_str().ok()?).ok());
        let target = target.as_ref().map(display_name).unwrap_or_default();
        ConfigError::new(format!(
            "{answered}, to {target}; redirects are followed only within an origin, so name that URL"
        ))
    } else if status == StatusCode::NOT_FOUND || status == StatusCode::GONE {
        ConfigError::new(answered)
    } else {
        ConfigError::transient(answered)
    }
}
