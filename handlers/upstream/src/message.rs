//! A request to a service, and its reply.

use std::fmt::Debug;
use std::sync::Arc;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde_json::{Map, Value};
use toolgate_core::settings::{HttpUrl, Period};

use crate::failure::Effect;

const DEFAULT_USER_AGENT: HeaderValue = HeaderValue::from_static(concat!("toolgate/", env!("CARGO_PKG_VERSION")));

#[derive(Clone, Debug)]
pub struct Outgoing {
    pub method: Method,
    /// It follows from the method, unless the sender knows better. Only a read is ever sent again.
    pub effect: Effect,
    /// The URL is fully percent-encoded.
    pub url: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The `name=value` in `url` that is a credential. Like a header, it goes along when a redirect is followed.
    pub query_key: Option<Box<str>>,
    /// Signs the request each time that it is sent, since a signature covers the URL and the time.
    pub signer: Option<Arc<dyn Sign>>,
    /// Whether a 303 has been followed, so that the reply is about another resource.
    pub has_seen_other: bool,
}

pub trait Sign: Debug + Send + Sync {
    fn sign(&self, request: &mut Outgoing);
}

#[derive(Debug)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The timeout, if it ended a stream of which `body` is only the start. Only a tool call gets such a reply.
    pub cut_after: Option<Period>,
}

impl Outgoing {
    pub fn new(method: Method, url: impl Into<String>) -> Self {
        let effect = if is_read(&method) { Effect::Read } else { Effect::Write };
        Self {
            method,
            effect,
            url: url.into(),
            headers: HeaderMap::new(),
            body: Bytes::new(),
            query_key: None,
            signer: None,
            has_seen_other: false,
        }
    }

    /// A POST of a form, which asks for JSON in return.
    pub(crate) fn form(url: &HttpUrl, fields: &[(&str, &str)]) -> Self {
        let mut request = Self::new(Method::POST, url.0.as_str());
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
        request.headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
        request.body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish().into();
        request
    }

    /// Appends a credential to the query. `pair` is an encoded `name=value`.
    pub(crate) fn add_query_key(&mut self, pair: Box<str>) {
        let separator = if self.url.contains('?') { '&' } else { '?' };
        self.url.push(separator);
        self.url.push_str(&pair);
        self.query_key = Some(pair);
    }

    /// Adds the headers that every request has.
    pub(crate) fn add_default_headers(&mut self) {
        self.headers.entry(USER_AGENT).or_insert(DEFAULT_USER_AGENT);
        if self.body.is_empty() && matches!(self.method, Method::POST | Method::PUT | Method::PATCH) {
            // Some servers answer 411 without it.
            self.headers.insert(CONTENT_LENGTH, HeaderValue::from_static("0"));
        }
    }

    /// Nothing about the request may change between this and sending it.
    pub(crate) fn sign(&mut self) {
        if let Some(signer) = self.signer.clone() {
            signer.sign(self);
        }
    }

    /// The request as text for a person to read.
    pub(crate) fn render(&self) -> String {
        let mut head = format!("{} {}\n", self.method, self.url);
        for (name, value) in &self.headers {
            head += &format!("{name}: {}\n", String::from_utf8_lossy(value.as_bytes()));
        }
        match str::from_utf8(&self.body) {
            Ok("") => head,
            Ok(body) => format!("{head}\n{body}\n"),
            Err(_) => format!("{head}\n({} bytes)\n", self.body.len()),
        }
    }
}

pub fn is_read(method: &Method) -> bool {
    matches!(method.as_str(), "GET" | "HEAD" | "OPTIONS" | "QUERY")
}

/// The hints of a tool whose request has this method.
pub fn annotations_of(method: &Method) -> Map<String, Value> {
    let is_read_only = is_read(method);
    let is_idempotent = is_read_only || matches!(*method, Method::PUT | Method::DELETE);
    let mut hints = Map::new();
    hints.insert("readOnlyHint".into(), is_read_only.into());
    // Every write counts as destructive: a POST can destroy things too, and its method does not say.
    hints.insert("destructiveHint".into(), (!is_read_only).into());
    hints.insert("idempotentHint".into(), is_idempotent.into());
    hints
}
