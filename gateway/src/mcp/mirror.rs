//! Telling the eras apart, and checking that a modern request's headers mirror its body.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, StatusCode};
use serde_json::Value;
use toolgate_core::{Revision, Tool};

use super::{Method, Request, RpcError};

pub const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub const NAME: HeaderName = HeaderName::from_static("mcp-name");

/// The revision that a request's headers name, if it is not the modern one. Without the header it is 2025-03-26.
pub fn legacy_revision(headers: &HeaderMap) -> Option<Revision> {
    let mut all = headers.get_all(VERSION).into_iter();
    match all.next() {
        Some(_) if all.next().is_some() => None,
        Some(stated) => Revision::parse(stated.as_bytes().trim_ascii()).filter(|revision| !revision.is_modern()),
        None => Some(Revision::V2025_03_26),
    }
}

/// The revision that `request` is to be answered in. `legacy` is the one that its transport has settled on, and
/// `headers` are absent where the transport has none to mirror.
pub fn revision_of(
    request: &Request,
    legacy: Option<Revision>,
    headers: Option<&HeaderMap>,
) -> Result<Revision, RpcError> {
    match (&request.meta.version, &request.method, legacy) {
        (None, Method::Initialize, _) => return Ok(negotiate(request)),
        (None, method, Some(legacy)) if *method != Method::Discover => return Ok(legacy),
        _ => {}
    }
    let (Some(version), Some(_)) = (&request.meta.version, &request.meta.capabilities) else {
        let keys = "io.modelcontextprotocol/protocolVersion and io.modelcontextprotocol/clientCapabilities";
        let stated =
            headers.and_then(|headers| headers.get(VERSION)).filter(|it| Revision::parse(it.as_bytes()).is_none());
        let unknown = stated.map(|stated| format!("The version {stated:?} is not known. ")).unwrap_or_default();
        return Err(RpcError::invalid_params(format!("{unknown}`params._meta` must have {keys}"))
            .with_status(StatusCode::BAD_REQUEST));
    };
    if let Some(headers) = headers {
        expect(headers, &VERSION, version.as_ref().map_or_else(String::as_str, |revision| revision.as_str()))?;
    }
    let revision = version.clone().map_err(|stated| RpcError::unsupported_version(&stated))?;
    if let Some(headers) = headers {
        expect(headers, &METHOD, request.method.as_str())?;
        let name = match request.method.as_str() {
            "tools/call" | "prompts/get" => request.name.as_deref().map(Cow::from),
            "resources/read" => request.param("uri").as_str().map(|uri| uri.to_owned().into()),
            _ => None,
        };
        name.map_or(Ok(()), |name| expect(headers, &NAME, &name))?;
    }
    match request.meta.log_rank {
        Some(None) => Err(RpcError::invalid_params("`io.modelcontextprotocol/logLevel` is not a log level")),
        _ => Ok(revision),
    }
}

/// The offered revision if it is one that has `initialize`, else the newest that has.
fn negotiate(request: &Request) -> Revision {
    let offered = Revision::parse(request.param("protocolVersion").as_str().unwrap_or_default().as_bytes());
    offered.filter(|revision| !revision.is_modern()).unwrap_or(Revision::NEWEST_LEGACY)
}

fn expect(headers: &HeaderMap, name: &HeaderName, wanted: &str) -> Result<(), RpcError> {
    match value_of(headers, name)? {
        Some(value) if value == wanted => Ok(()),
        Some(_) => Err(RpcError::header_mismatch(format!("The {name} header does not match the body"))),
        None => Err(RpcError::header_mismatch(format!("The {name} header is missing"))),
    }
}

/// Checks the `Mcp-Param-*` headers that `tool` asks for against the arguments as the client sent them.
pub fn check_parameters(tool: &Tool, arguments: &Value, headers: &HeaderMap) -> Result<(), RpcError> {
    for mirrored in tool.mirrored_by_client() {
        let agrees = match (mirrored.value_in(arguments), value_of(headers, &mirrored.header)?) {
            (None, None) => true,
            (Some(Value::String(text)), Some(stated)) => *text == stated,
            (Some(Value::Number(number)), Some(stated)) => stated.parse().ok() == number.as_f64(),
            (Some(other), Some(stated)) => other.to_string().as_str() == stated,
            _ => false,
        };
        if !agrees {
            return Err(RpcError::header_mismatch(format!(
                "The {} header does not match the arguments",
                mirrored.header
            )));
        }
    }
    Ok(())
}

/// A mirror header's value, decoded.
fn value_of<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Result<Option<Cow<'a, str>>, RpcError> {
    let mut values = headers.get_all(name).into_iter();
    let Some(value) = values.next() else { return Ok(None) };
    let malformed = || RpcError::header_mismatch(format!("The {name} header is repeated or malformed"));
    let text = value.to_str().ok().filter(|_| values.next().is_none()).ok_or_else(malformed)?.trim();
    match text
        .strip_prefix("=?base64?")
        .and_then(|rest| rest.strip_suffix("?="))
        .filter(|_| *name != METHOD && *name != VERSION)
    {
        Some(encoded) => {
            let decoded = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            decoded.map(|text| Some(text.into())).ok_or_else(malformed)
        }
        None => Ok(Some(text.into())),
    }
}
