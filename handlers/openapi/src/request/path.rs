//! Filling in a path template, such that no value changes which endpoint is called.

use std::ops::Range;

use percent_encoding::percent_decode_str;
use toolgate_core::Call;
use toolgate_core::schema::pattern::PathPiece;

use super::error::{ArgumentError, ValueError};
use super::escape::Escape;
use super::value::StyledValue;
use super::{keys, style};
use crate::operation::{Operation, PathVariable, Segment, SegmentPart, Style, WireLocation};
use crate::routes::{Routes, SINGLE_SEGMENT, SentSegment, ShortVec, expanded, spans_segments, specificity};

/// A segment of the template, once it is written.
struct FilledSegment<'a> {
    /// Where it lies in the URL.
    range: Range<usize>,
    template: &'a Segment,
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
        segments.push(FilledSegment { range: start..url.len(), template, argument });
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
        let text = text.replace("%2F", "/");
        check_shape(&text, &variable.shape).map_err(blame)?;
        // Where every value begins with a slash, that is the template's own.
        let always_has_slash = variable.shape.first() == Some(&PathPiece::Literal(String::new()));
        let shares_slash = url.ends_with('/') && (always_has_slash || (variable.may_begin_with_slash && text != "/"));
        url.push_str(text.strip_prefix('/').filter(|_| shares_slash).unwrap_or(&text));
    } else {
        url.push_str(&text);
    }
    Ok(&parameter.argument)
}

/// A value with other segments than its variable's would name another kind of resource.
fn check_shape(encoded: &str, shape: &[PathPiece]) -> Result<(), ValueError> {
    let mut segments = encoded.split('/');
    let has_each = shape.iter().all(|piece| match (piece, segments.next()) {
        (PathPiece::Literal(text), Some(segment)) => percent_decode_str(segment).eq(text.bytes()),
        (_, segment) => segment.is_some(),
    });
    if has_each && (matches!(shape.last(), None | Some(PathPiece::Many)) || segments.next().is_none()) {
        return Ok(());
    }
    let written = shape.iter().map(|piece| match piece {
        PathPiece::Literal(text) => text.as_str(),
        PathPiece::One => "*",
        PathPiece::Many => "**",
    });
    Err(ValueError::WrongPathShape(written.collect::<Vec<_>>().join("/")))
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
        let texts = decoded.split('/').filter(|text| !text.is_empty());
        if segment.template.iter().any(spans_segments) {
            let specificities = specificities_of_span(segment.template, texts.clone().count());
            let argument = segment.argument;
            sent.extend(texts.zip(specificities).map(|(text, specificity)| SentSegment {
                text,
                specificity,
                argument,
            }));
        } else {
            let specificity = specificity(segment.template);
            for text in texts {
                sent.push(SentSegment { text, specificity, argument: segment.argument });
            }
        }
    }
    match routes.colliding_argument(&operation.method, &sent) {
        Some(argument) => Err(ValueError::PathOfOtherOperation.in_argument(argument)),
        None => Ok(()),
    }
}

/// The specificity of each of the `count` segments that `template` has become.
fn specificities_of_span(template: &Segment, count: usize) -> Vec<usize> {
    let templates = expanded(template);
    let bonus = if count == templates.len() { SINGLE_SEGMENT } else { 0 };
    let mut specificities: Vec<_> = templates.iter().map(|template| specificity(template) | bonus).collect();
    specificities.resize(count, specificities.last().copied().unwrap_or_default());
    specificities
}

/// Some servers drop what follows a `;` in a segment, so `..;x` counts too.
fn is_dot_segment(segment: &str) -> bool {
    matches!(segment.split(';').next(), Some("." | ".."))
}
