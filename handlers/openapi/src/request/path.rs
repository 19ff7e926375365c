//! Filling in a path template, such that no value changes which endpoint is called.

use percent_encoding::percent_decode_str;
use toolgate_core::Call;

use super::routes::{Few, Routes, Written, rank};
use super::style::{self, Escape};
use super::{Given, check_keys};
use crate::operation::{Operation, Part, Place, Style};

pub(super) fn write(url: &mut String, operation: &Operation, routes: &Routes, call: Call<'_>) -> Result<(), String> {
    // Where each segment lies in `url`, how specific its template is, and the last argument in it.
    let mut segments = Few::new();
    for template in &operation.path {
        url.push('/');
        let (start, mut argument) = (url.len(), None);
        for part in template {
            match part {
                Part::Literal(text) => url.push_str(text),
                Part::Variable { name, keeps_slashes } => {
                    argument = Some(write_value(url, name, *keeps_slashes, operation, call)?);
                }
            }
        }
        segments.push((start..url.len(), rank(template), argument));
    }
    if segments.iter().all(|(.., argument)| argument.is_none()) {
        return Ok(());
    }

    // Many servers and proxies decode a path before they split it, so it is checked that way.
    let decoded: Few<_> =
        segments.iter().map(|(range, ..)| percent_decode_str(&url[range.clone()]).decode_utf8_lossy()).collect();
    let mut written = Few::new();
    for ((range, rank, argument), text) in segments.iter().zip(&decoded) {
        if let Some(argument) = argument {
            let is_dots = |piece: &str| matches!(piece.split(';').next(), Some("." | ".."));
            if url[range.clone()].split('/').any(str::is_empty) || text.split(['/', '\\']).any(is_dots) {
                return Err(format!("`{argument}` goes in the path, where no segment may be empty, `.` or `..`"));
            }
        }
        written.extend(text.split('/').filter(|piece| !piece.is_empty()).map(|text| Written {
            text,
            rank: *rank,
            argument: *argument,
        }));
    }
    match routes.more_specific(&operation.method, &written) {
        Some(argument) => Err(format!("`{argument}` has a value that makes the path of another operation")),
        None => Ok(()),
    }
}

/// Returns the argument's name.
fn write_value<'a>(
    url: &mut String,
    name: &str,
    keeps_slashes: bool,
    operation: &'a Operation,
    call: Call<'_>,
) -> Result<&'a str, String> {
    let parameter =
        operation.parameters.iter().find(|parameter| parameter.place == Place::Path && parameter.name == name);
    let parameter = parameter.ok_or_else(|| format!("`{name}` is required"))?;
    let blame = |fault: String| format!("`{}` {fault}", parameter.argument);
    let given = Given::of(parameter, call.arguments)?.ok_or_else(|| blame("is required".into()))?;
    let escape = if given.styling.allow_reserved { Escape::InPathWithReserved } else { Escape::Everything };
    if given.styling.style == Style::Matrix {
        check_keys(&style::pairs(name, &given.value, given.styling, escape)?, parameter, operation, call)
            .map_err(blame)?;
    }
    let text = style::expand(name, &given.value, given.styling, escape).map_err(blame)?;
    if text.is_empty() {
        return Err(blame("goes in the path, so it cannot be empty".into()));
    }
    // A `%` in the value has become `%25`, so this finds only slashes.
    url.push_str(&if keeps_slashes { text.replace("%2F", "/").into() } else { text });
    Ok(&parameter.argument)
}
