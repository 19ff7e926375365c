//! Filling in a path template, such that no value changes which endpoint is called.

use std::ops::Range;

use percent_encoding::percent_decode_str;
use toolgate_core::Call;

use super::error::{ArgumentError, ValueError};
use super::escape::Escape;
use super::value::StyledValue;
use super::{keys, style};
use crate::operation::{Operation, PathVariable, SegmentPart, Style, WireLocation};
use crate::routes::{Routes, SentSegment, ShortVec, specificity};

/// A segment of the template, once it is written.
struct FilledSegment<'a> {
    /// Where it lies in the URL.
    range: Range<usize>,
    specificity: usize,
    /// The last argument in it.
    argument: Option<&'a str>,
}

/// Appends the operation's path to `url`.
pub(super) fn write(
    url: &mut String,
    operation: &Operation,
    routes: &Routes,
    call: Call<'_>,
) -> Result<(), ArgumentError> {
    let mut segments = ShortVec::new();
    for template in &operation.path {
        url.push('/');
        let start = url.len();
        let mut argument = None;
        for part in template {
            match part {
                SegmentPart::Literal(text) => url.push_str(text),
                SegmentPart::Variable(variable) => argument = Some(write_variable(url, variable, operation, call)?),
            }
        }
        segments.push(FilledSegment { range: start..url.len(), specificity: specificity(template), argument });
    }
    if segments.iter().all(|segment| segment.argument.is_none()) {
        return Ok(());
    }
    check_endpoint(url, &segments, operation, routes)
}

/// Returns the name of the argument that was written.
fn write_variable<'a>(
    url: &mut String,
    variable: &PathVariable,
    operation: &'a Operation,
    call: Call<'_>,
) -> Result<&'a str, ArgumentError> {
    let name = &variable.name;
    let mut in_path = operation.parameters.iter().filter(|parameter| parameter.location == WireLocation::Path);
    let Some(parameter) = in_path.find(|parameter| parameter.name == *name) else {
        return Err(ValueError::Missing.in_argument(name));
    };
    let blame = |error: ValueError| error.in_argument(&parameter.argument);
    let Some(given) = StyledValue::of(parameter, call.arguments)? else {
        return Err(blame(ValueError::Missing));
    };
    let escape = if given.styling.allow_reserved { Escape::InPathWithReserved } else { Escape::Everything };
    if given.styling.style == Style::Matrix {
        let pairs = style::pairs(name, &given.value, given.styling, escape).map_err(ArgumentError::Unnamed)?;
        keys::check_parameter(&pairs, parameter, operation, call).map_err(blame)?;
    }
    let text = style::expand(name, &given.value, given.styling, escape).map_err(blame)?;
    if text.is_empty() {
        return Err(blame(ValueError::EmptyInPath));
    }
    if variable.spans_segments {
        // A `%` in the value has become `%25`, so this finds only slashes.
        url.push_str(&text.replace("%2F", "/"));
    } else {
        url.push_str(&text);
    }
    Ok(&parameter.argument)
}

/// Refuses a path that a server could take for that of another endpoint.
fn check_endpoint(
    url: &str,
    segments: &[FilledSegment<'_>],
    operation: &Operation,
    routes: &Routes,
) -> Result<(), ArgumentError> {
    // Many servers and proxies decode a path before they split it, so it is checked that way.
    let decoded_segments: ShortVec<_> =
        segments.iter().map(|segment| percent_decode_str(&url[segment.range.clone()]).decode_utf8_lossy()).collect();
    let mut sent = ShortVec::new();
    for (segment, decoded) in segments.iter().zip(&decoded_segments) {
        if let Some(argument) = segment.argument {
            let encoded = &url[segment.range.clone()];
            if encoded.split('/').any(str::is_empty) || decoded.split(['/', '\\']).any(is_dot_segment) {
                return Err(ValueError::EmptyOrDotSegment.in_argument(argument));
            }
        }
        for text in decoded.split('/').filter(|text| !text.is_empty()) {
            sent.push(SentSegment { text, specificity: segment.specificity, argument: segment.argument });
        }
    }
    match routes.colliding_argument(&operation.method, &sent) {
        Some(argument) => Err(ValueError::PathOfOtherOperation.in_argument(argument)),
        None => Ok(()),
    }
}

/// Some servers drop what follows a `;` in a segment, so `..;x` counts too.
fn is_dot_segment(segment: &str) -> bool {
    matches!(segment.split(';').next(), Some("." | ".."))
}
