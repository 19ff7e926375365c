//! Putting a request together from its path, query, headers, cookies and body.

use http::header::{ACCEPT, CONTENT_TYPE, COOKIE};
use http::{HeaderValue, Method};
use serde_json::Value;
use toolgate_core::Call;
use toolgate_upstream::Outgoing;

use super::error::{ArgumentError, ValueError};
use super::escape::Escape;
use super::siblings::{self, QueryPart};
use super::value::StyledValue;
use super::{body, form, keys, path, style};
use crate::operation::{Encoding, Operation, Style, Styling, WireLocation, WireParameter};
use crate::routes::Routes;

/// With this much room after the base URL, most URLs take one allocation.
const TYPICAL_PATH_AND_QUERY_BYTES: usize = 96;

pub(crate) fn build(
    operation: &Operation,
    routes: &Routes,
    base_url: &str,
    call: Call<'_>,
) -> Result<Outgoing, ArgumentError> {
    let mut url = String::with_capacity(base_url.len() + TYPICAL_PATH_AND_QUERY_BYTES);
    url.push_str(base_url);
    path::write(&mut url, operation, routes, call)?;
    let mut request = Outgoing::new(operation.method.clone(), url);
    request.headers.insert(ACCEPT, operation.accept.clone());

    let mut query = operation.fixed_query.clone();
    let mut query_parts = Vec::new();
    let mut cookies = String::new();
    for parameter in operation.parameters.iter().filter(|parameter| parameter.location != WireLocation::Path) {
        let Some(given) = StyledValue::of(parameter, call.arguments)? else { continue };
        let blame = |error: ValueError| error.in_argument(&parameter.argument);
        if operation.method == Method::DELETE && loses_filter(parameter, &given.value, call) {
            return Err(blame(ValueError::EmptyInDelete));
        }
        match &parameter.location {
            WireLocation::Header(name) => {
                let value = header_of(parameter, &given).map_err(blame)?;
                request.headers.insert(name, value);
            }
            WireLocation::Cookie => write_cookies(&mut cookies, parameter, &given, operation, call).map_err(blame)?,
            _ => {
                let start = query.len();
                write_query(&mut query, parameter, &given, operation, call).map_err(blame)?;
                if routes.has_fixed_queries() {
                    query_parts.push(QueryPart { argument: &parameter.argument, range: start..query.len() });
                }
            }
        }
    }
    if !query_parts.is_empty() {
        siblings::check(&request.url[base_url.len()..], &query, &query_parts, operation, routes)?;
    }
    if !query.is_empty() {
        request.url.extend(["?", &query]);
    }
    if !cookies.is_empty() {
        request.headers.insert(COOKIE, header_value(&cookies).map_err(ArgumentError::Unnamed)?);
    }
    if let Some(encoding) = &operation.body
        && let Some(body) = body::encode(encoding, call)?
    {
        request.headers.insert(CONTENT_TYPE, body.content_type);
        request.body = body.bytes;
    }
    Ok(request)
}

/// Whether the caller gave something that no style writes. A delete without one of its filters deletes more.
fn loses_filter(parameter: &WireParameter, value: &Value, call: Call<'_>) -> bool {
    let is_empty_query = parameter.location == WireLocation::QueryString && *value == "";
    let is_set_by_gateway =
        || call.tool.withheld.iter().any(|path| matches!(&path[..], [only] if *only == parameter.argument));
    (is_empty_query || has_unwritten_part(value)) && !is_set_by_gateway()
}

fn has_unwritten_part(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty() || items.iter().any(has_unwritten_part),
        Value::Object(members) => members.is_empty() || members.values().any(has_unwritten_part),
        _ => false,
    }
}

fn header_of(parameter: &WireParameter, given: &StyledValue) -> Result<HeaderValue, ValueError> {
    header_value(&style::expand(&parameter.name, &given.value, given.styling, Escape::Nothing)?)
}

fn write_cookies(
    cookies: &mut String,
    parameter: &WireParameter,
    given: &StyledValue,
    operation: &Operation,
    call: Call<'_>,
) -> Result<(), ValueError> {
    let escape = if given.styling.style == Style::Cookie { Escape::Cookie } else { Escape::Everything };
    let pairs = style::pairs(&parameter.name, &given.value, given.styling, escape)?;
    keys::check_parameter(&pairs, parameter, operation, call)?;
    style::join(cookies, &pairs, "; ", escape)?;
    // The header is checked after each cookie, so that an error can name the argument that caused it.
    header_value(cookies)?;
    Ok(())
}

fn write_query(
    query: &mut String,
    parameter: &WireParameter,
    given: &StyledValue,
    operation: &Operation,
    call: Call<'_>,
) -> Result<(), ValueError> {
    let pairs = if let Encoding::Form(fields) = &parameter.encoding {
        form::pairs(&given.value, fields, call)?
    } else if parameter.location == WireLocation::QueryString {
        return write_query_string(query, given);
    } else {
        style::pairs(&parameter.name, &given.value, given.styling, Escape::in_query(given.styling, call))?
    };
    keys::check_parameter(&pairs, parameter, operation, call)?;
    style::join(query, &pairs, "&", Escape::Everything)
}

/// Writes a value that is the query string itself, and so has no name.
fn write_query_string(query: &mut String, given: &StyledValue) -> Result<(), ValueError> {
    let text = style::expand("", &given.value, Styling::of(Style::Simple(',')), Escape::Everything)?;
    if !query.is_empty() {
        query.push('&');
    }
    query.push_str(&text);
    Ok(())
}

fn header_value(text: &str) -> Result<HeaderValue, ValueError> {
    HeaderValue::from_bytes(text.as_bytes()).map_err(|_| ValueError::ControlCharacterInHeader)
}
