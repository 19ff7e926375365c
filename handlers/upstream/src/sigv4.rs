//! AWS Signature Version 4, in the `Authorization` header.

use std::fmt;
use std::sync::Arc;

use aws_lc_rs::{digest, hmac};
use http::header::{AUTHORIZATION, HOST};
use http::{HeaderName, HeaderValue};
use jiff::Timestamp;
use percent_encoding::{percent_decode_str, percent_encode};
use toolgate_core::crypto::hex;

use crate::headers::{HeaderValueError, secret_header};
use crate::message::{Outgoing, Sign};
use crate::percent::{COMPONENT, encode_component};
use crate::pool::split_origin;

pub(crate) const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const DATE: HeaderName = HeaderName::from_static("x-amz-date");
const SESSION_TOKEN: HeaderName = HeaderName::from_static("x-amz-security-token");
const BODY_HASH: HeaderName = HeaderName::from_static("x-amz-content-sha256");
/// The headers that signing sets.
pub(crate) const HEADERS: [HeaderName; 4] = [AUTHORIZATION, DATE, SESSION_TOKEN, BODY_HASH];

/// What a signature is good for.
pub(crate) struct Scope {
    pub region: String,
    pub service: String,
}

impl Scope {
    fn is_s3(&self) -> bool {
        matches!(self.service.as_str(), "s3" | "s3-outposts" | "s3-object-lambda" | "s3express")
    }

    fn needs_body_hash(&self) -> bool {
        self.is_s3() || matches!(self.service.as_str(), "aoss" | "glacier")
    }
}

pub(crate) struct AwsKeys<'a> {
    pub id: &'a str,
    pub secret: &'a str,
    pub session_token: Option<&'a str>,
}

impl<'a> AwsKeys<'a> {
    /// The keys as one secret, a line for each, so that they are cached and replaced together.
    pub fn join(&self) -> String {
        [self.id, self.secret, self.session_token.unwrap_or_default()].join("\n")
    }

    pub fn split(joined: &'a str) -> Self {
        let mut lines = joined.splitn(3, '\n');
        let mut next = || lines.next().unwrap_or_default();
        Self { id: next(), secret: next(), session_token: Some(next()).filter(|token| !token.is_empty()) }
    }
}

/// Signs one request, wherever it is redirected.
pub(crate) struct Signer {
    scope: Arc<Scope>,
    key_id: String,
    key: hmac::Key,
    session_token: Option<HeaderValue>,
}

impl fmt::Debug for Signer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Signer")
    }
}

impl Signer {
    pub(crate) fn new(scope: Arc<Scope>, keys: &AwsKeys<'_>) -> Result<Self, HeaderValueError> {
        secret_header(keys.id)?;
        Ok(Self {
            scope,
            key_id: keys.id.to_owned(),
            key: hmac::Key::new(hmac::HMAC_SHA256, ["AWS4", keys.secret].concat().as_bytes()),
            session_token: keys.session_token.map(secret_header).transpose()?,
        })
    }
}

impl Sign for Signer {
    fn sign(&self, request: &mut Outgoing) {
        let time = Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string();
        let body_hash = sha256(&request.body);
        for name in HEADERS {
            request.headers.remove(name);
        }
        set(request, DATE, &time);
        if let Some(token) = &self.session_token {
            request.headers.insert(SESSION_TOKEN, token.clone());
        }
        if self.scope.needs_body_hash() {
            set(request, BODY_HASH, &body_hash);
        }
        let (origin, target) = split_origin(&request.url);
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let path = if self.scope.is_s3() { canonical_s3_path(path) } else { canonical_path(path) };
        let (names, headers) = canonical_headers(request, origin);
        let head = format!("{}\n{path}\n{}\n", request.method, canonical_query(query));
        let canonical = [head.as_bytes(), &headers, b"\n", names.as_bytes(), b"\n", body_hash.as_bytes()].concat();

        let day = time.split('T').next().unwrap_or_default();
        let scope = [day, &self.scope.region, &self.scope.service, "aws4_request"];
        let mut key = self.key.clone();
        for part in scope {
            key = hmac::Key::new(hmac::HMAC_SHA256, hmac::sign(&key, part.as_bytes()).as_ref());
        }
        let scope = scope.join("/");
        let signed = format!("{ALGORITHM}\n{time}\n{scope}\n{}", sha256(&canonical));
        let signature = hex(hmac::sign(&key, signed.as_bytes()).as_ref());
        let value =
            format!("{ALGORITHM} Credential={}/{scope}, SignedHeaders={names}, Signature={signature}", self.key_id);
        set(request, AUTHORIZATION, &value);
    }
}

/// Every part of `value` is known to be fit for a header.
fn set(request: &mut Outgoing, name: HeaderName, value: &str) {
    if let Ok(value) = secret_header(value) {
        request.headers.insert(name, value);
    }
}

fn sha256(bytes: &[u8]) -> String {
    hex(digest::digest(&digest::SHA256, bytes).as_ref())
}

/// Most services normalise the path, and encode it a second time.
fn canonical_path(path: &str) -> String {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(encode_component(segment).to_string()),
        }
    }
    let end = if path.ends_with('/') && !segments.is_empty() { "/" } else { "" };
    format!("/{}{end}", segments.join("/"))
}

/// To S3 the path is an object's name, in which every slash and dot counts.
fn canonical_s3_path(path: &str) -> String {
    path.split('/').map(encode_anew).collect::<Vec<_>>().join("/")
}

fn canonical_query(query: &str) -> String {
    let query = query.replace('+', "%20");
    let mut pairs = Vec::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        pairs.push((encode_anew(name), encode_anew(value)));
    }
    pairs.sort_unstable();
    pairs.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&")
}

fn encode_anew(encoded: &str) -> String {
    percent_encode(&percent_decode_str(encoded).collect::<Vec<u8>>(), COMPONENT).to_string()
}

/// The names of the signed headers, and their lines. Only those that AWS asks for are signed: a proxy may change others.
fn canonical_headers(request: &Outgoing, origin: &str) -> (String, Vec<u8>) {
    let is_signed = |name: &&str| name.starts_with("x-amz-") || matches!(*name, "content-type" | "content-md5");
    let mut names: Vec<&str> = request.headers.keys().map(HeaderName::as_str).filter(is_signed).collect();
    names.push("host");
    names.sort_unstable();
    let mut lines = Vec::new();
    for &name in &names {
        let mut values: Vec<Vec<u8>> = request.headers.get_all(name).iter().map(with_single_spaces).collect();
        if name == HOST && values.is_empty() {
            values.push(origin.split_once("://").map_or(origin, |(_, authority)| authority).into());
        }
        lines.extend([name.as_bytes(), b":", &values.join(&b','), b"\n"].concat());
    }
    (names.join(";"), lines)
}

fn with_single_spaces(value: &HeaderValue) -> Vec<u8> {
    let words: Vec<&[u8]> = value.as_bytes().split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect();
    words.join(&b' ')
}
