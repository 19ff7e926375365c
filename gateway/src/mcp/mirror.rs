//! Telling the eras apart, and checking that a modern request's headers mirror its body.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, StatusCode};
use toolgate_core::json::Kind;
use toolgate_core::{Arguments, Revision, Tool};

use super::envelope::{LogLevel, Method, Request, StatedVersion};
use super::error::RpcError;
use crate::call::HeaderMismatch;

pub const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub const NAME: HeaderName = HeaderName::from_static("mcp-name");

/// The revision that a request's headers name, if it is not the modern one. Without the header it is 2025-03-26.
pub fn legacy_revision(headers: &HeaderMap) -> Option<Revision> {
    let mut values = headers.get_all(VERSION).into_iter();
    let Some(stated) = values.next() else { return Some(Revision::V2025_03_26) };
    if values.next().is_some() {
        return None;
    }
    Revision::parse(stated.as_bytes().trim_ascii()).filter(|revision| !revision.is_modern())
}

/// The revision that `request` is to be answered in. `legacy` is the one that its transport has settled on, and
/// `headers` are absent where the transport has none to mirror.
pub fn revision_of(
    request: &Request,
    legacy: Option<Revision>,
    headers: Option<&HeaderMap>,
) -> Result<Revision, RpcError> {
    if request.meta.version.is_none() {
        if request.method == Method::Initialize {
            return Ok(negotiate(request));
        }
        if let Some(legacy) = legacy
            && request.method != Method::Discover
        {
            return Ok(legacy);
        }
    }
    let (Some(version), Some(_)) = (&request.meta.version, &request.meta.capabilities) else {
        return Err(missing_meta(headers));
    };
    if let Some(headers) = headers {
        expect(headers, &VERSION, version.as_str())?;
    }
    if let StatedVersion::Other(stated) = version {
        return Err(RpcError::unsupported_version(stated));
    }
    if let Some(headers) = headers {
        check_method_and_name(request, headers)?;
    }
    if request.meta.log_level == LogLevel::Unknown {
        return Err(RpcError::invalid_params("`io.modelcontextprotocol/logLevel` is not a log level"));
    }
    Ok(Revision::MODERN)
}

fn missing_meta(headers: Option<&HeaderMap>) -> RpcError {
    let mut message = String::new();
    if let Some(stated) = headers.and_then(|headers| headers.get(VERSION))
        && Revision::parse(stated.as_bytes()).is_none()
    {
        message = format!("The version {stated:?} is not known. ");
    }
    message += "`params._meta` must have io.modelcontextprotocol/protocolVersion and io.modelcontextprotocol/clientCapabilities";
    RpcError::invalid_params(message).with_status(StatusCode::BAD_REQUEST)
}

fn check_method_and_name(request: &Request, headers: &HeaderMap) -> Result<(), HeaderMismatch> {
    expect(headers, &METHOD, request.method.as_str())?;
    let name = match request.method.as_str() {
        "tools/call" | "prompts/get" => request.name.as_deref().map(Cow::from),
        "resources/read" => request.param("uri").as_str().map(|uri| uri.to_owned().into()),
        "tasks/get" | "tasks/update" | "tasks/cancel" => {
            request.param("taskId").as_str().map(|id| id.to_owned().into())
        }
        _ => None,
    };
    match name {
        Some(name) => expect(headers, &NAME, &name),
        None => Ok(()),
    }
}

/// The offered revision if it is one that has `initialize`, else the newest that has.
fn negotiate(request: &Request) -> Revision {
    let offered = Revision::parse(request.param("protocolVersion").as_str().unwrap_or_default().as_bytes());
    offered.filter(|revision| !revision.is_modern()).unwrap_or(Revision::NEWEST_LEGACY)
}

fn expect(headers: &HeaderMap, name: &HeaderName, wanted: &str) -> Result<(), HeaderMismatch> {
    match value_of(headers, name)? {
        Some(value) if value == wanted => Ok(()),
        Some(_) => Err(HeaderMismatch::DiffersFromBody(name.clone())),
        None => Err(HeaderMismatch::Missing(name.clone())),
    }
}

/// Checks the `Mcp-Param-*` headers that `tool` asks for against the arguments as the client sent them.
pub fn check_parameters(tool: &Tool, arguments: &Arguments, headers: &HeaderMap) -> Result<(), HeaderMismatch> {
    for mirrored in tool.mirrored_by_client() {
        let agrees = match (mirrored.value_in(arguments), value_of(headers, &mirrored.header)?) {
            (None, None) => true,
            (Some(value), Some(stated)) => match value.kind() {
                Kind::String => value.is_str(&stated),
                Kind::Number => stated.parse().ok() == value.as_number().and_then(|number| number.as_f64()),
                _ => value.text() == stated.as_bytes(),
            },
            _ => false,
        };
        if !agrees {
            return Err(HeaderMismatch::DiffersFromArguments(mirrored.header.clone()));
        }
    }
    Ok(())
}

/// A mirror header's value, decoded.
fn value_of<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Result<Option<Cow<'a, str>>, HeaderMismatch> {
    let malformed = || HeaderMismatch::Malformed(name.clone());
    let mut values = headers.get_all(name).into_iter();
    let Some(value) = values.next() else { return Ok(None) };
    if values.next().is_some() {
        return Err(malformed());
    }
    let text = value.to_str().map_err(|_| malformed())?.trim();
    if let Some(encoded) = text.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?="))
        && *name != METHOD
        && *name != VERSION
    {
        let bytes = BASE64_STANDARD.decode(encoded).map_err(|_| malformed())?;
        return Ok(Some(String::from_utf8(bytes).map_err(|_| malformed())?.into()));
    }
    Ok(Some(text.into()))
}
