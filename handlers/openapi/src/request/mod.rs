//! From an operation and its arguments to exactly one request.

mod body;
mod path;
#[cfg(test)]
mod properties;
mod routes;
mod style;

use http::HeaderValue;
use http::header::{ACCEPT, CONTENT_TYPE, COOKIE};
pub(super) use routes::Routes;
use serde_json::Value;
pub(super) use style::keeping_escapes;
use style::{Escape, Pair};
use toolgate_core::arguments::too_many_digits;
use toolgate_core::json::excerpt;
use toolgate_core::reserved::{same_name, sets};
use toolgate_core::{Arguments, Call};
use toolgate_upstream::Outgoing;

use super::operation::{Encoding, Operation, Parameter, Place, Style, Styling};

/// Frameworks take this as the request's real method.
const METHOD_OVERRIDE: &str = "_method";

/// The error names the argument at fault.
pub(super) fn build(
    operation: &Operation,
    routes: &Routes,
    base_url: &str,
    call: Call<'_>,
) -> Result<Outgoing, String> {
    let mut url = String::with_capacity(base_url.len() + 96);
    url.push_str(base_url);
    path::write(&mut url, operation, routes, call)?;
    let mut request = Outgoing::new(operation.method.clone(), url);
    request.headers.insert(ACCEPT, operation.accept.clone());

    let (mut query, mut cookies) = (operation.fixed_query.clone(), String::new());
    for parameter in operation.parameters.iter().filter(|parameter| parameter.place != Place::Path) {
        let Some(given) = Given::of(parameter, call.arguments)? else { continue };
        let blame = |fault: String| format!("`{}` {fault}", parameter.argument);
        match &parameter.place {
            Place::Header(name) => {
                let text =
                    style::expand(&parameter.name, &given.value, given.styling, Escape::Nothing).map_err(blame)?;
                request.headers.insert(name, header_value(&text).map_err(blame)?);
            }
            Place::Cookie => {
                let escape = if given.styling.style == Style::Cookie { Escape::Cookie } else { Escape::Everything };
                let pairs = style::pairs(&parameter.name, &given.value, given.styling, escape).map_err(blame)?;
                check_keys(&pairs, parameter, operation, call).map_err(blame)?;
                style::join(&mut cookies, &pairs, "; ", escape).map_err(blame)?;
                header_value(&cookies).map_err(blame)?;
            }
            _ => write_query(&mut query, parameter, &given, operation, call).map_err(blame)?,
        }
    }
    if !query.is_empty() {
        request.url.extend(["?", &query]);
    }
    if !cookies.is_empty() {
        request.headers.insert(COOKIE, header_value(&cookies)?);
    }
    if let Some((content_type, bytes)) = operation.body.as_ref().map(|it| body::encode(it, call)).transpose()?.flatten()
    {
        request.headers.insert(CONTENT_TYPE, content_type);
        request.body = bytes;
    }
    Ok(request)
}

/// A parameter's value, ready to be written in a style.
struct Given<'a> {
    value: std::borrow::Cow<'a, Value>,
    styling: Styling,
}

impl<'a> Given<'a> {
    fn of(parameter: &Parameter, arguments: &'a Arguments) -> Result<Option<Self>, String> {
        use std::borrow::Cow::{Borrowed, Owned};
        let name = &parameter.argument;
        let Some(value) = arguments.get(name).filter(|value| !value.is_null()) else { return Ok(None) };
        let as_written = || String::from_utf8_lossy(&arguments.text(name).unwrap_or_default()).into_owned();
        let plain = Styling::of(if parameter.place == Place::Query || parameter.place == Place::Cookie {
            Style::Form(',')
        } else {
            Style::Simple(',')
        });
        let (value, styling) = match (&parameter.encoding, arguments.is_rounded(name)) {
            (Encoding::Json, false) => (Owned(value.to_string().into()), plain),
            (Encoding::Json, true) => (Owned(as_written().into()), plain),
            (Encoding::Styled(styling), true) if value.is_number() => (Owned(as_written().into()), *styling),
            (_, true) => return Err(too_many_digits(name)),
            (Encoding::Styled(styling), false) => (Borrowed(value), *styling),
            (Encoding::Form(_), false) => (Borrowed(value), plain),
        };
        Ok(Some(Self { value, styling }))
    }
}

fn write_query(
    query: &mut String,
    parameter: &Parameter,
    given: &Given<'_>,
    operation: &Operation,
    call: Call<'_>,
) -> Result<(), String> {
    let pairs = match &parameter.encoding {
        Encoding::Form(fields) => body::form_pairs(&given.value, fields, call)?,
        _ if parameter.place == Place::QueryString => {
            let text = style::expand("", &given.value, Styling::of(Style::Simple(',')), Escape::Everything)?;
            query.extend([if query.is_empty() { "" } else { "&" }, &text]);
            return Ok(());
        }
        _ => style::pairs(&parameter.name, &given.value, given.styling, Escape::in_query(given.styling, call))?,
    };
    check_keys(&pairs, parameter, operation, call)?;
    style::join(query, &pairs, "&", Escape::Everything)
}

/// An object's keys may become names of their own. They must not be those of anything else.
fn check_keys(pairs: &[Pair<'_>], parameter: &Parameter, operation: &Operation, call: Call<'_>) -> Result<(), String> {
    for Pair { key, .. } in pairs.iter().filter(|pair| pair.key != parameter.name) {
        // `filter[a]` is rightly inside `filter`, also when that is the parameter that was bound.
        let is_inside_own = sets(key, &parameter.name) && call.reserved.covers(&parameter.name);
        let is_others = |other: &Parameter| {
            other.place == parameter.place && !sets(&parameter.name, &other.name) && sets(key, &other.name)
        };
        if (call.reserved.covers(key)
            && !is_inside_own
            && !call.tool.withheld.iter().any(|path| is_written_as(path, &parameter.argument, key)))
            || key.eq_ignore_ascii_case(METHOD_OVERRIDE)
            || operation.parameters.iter().any(is_others)
            || operation.foreign_names.iter().any(|name| sets(key, name))
        {
            return Err(format!("cannot set `{}`, which is another parameter; leave that key out", excerpt(key, 64)));
        }
    }
    Ok(())
}

/// Whether `path` leads to a field of the object `argument`, and `key` is how that is written in a query.
fn is_written_as(path: &[String], argument: &str, key: &str) -> bool {
    let [first, fields @ ..] = path else { return false };
    first == argument && !fields.is_empty() && (same_name(key, &path.join(".")) || same_name(key, &fields.join(".")))
}

fn header_value(text: &str) -> Result<HeaderValue, String> {
    HeaderValue::from_bytes(text.as_bytes())
        .map_err(|_| "goes in a header, so it cannot hold a line break or another control character".to_owned())
}
