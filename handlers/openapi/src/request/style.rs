//! OpenAPI's table of styles. A value is refused if its style would write it like a different value.

use std::borrow::Cow;

use percent_encoding::utf8_percent_encode;
use serde_json::Value;
use toolgate_core::json;
use toolgate_upstream::credential::COMPONENT;

use super::error::ValueError;
use super::escape::Escape;
use crate::operation::{Style, Styling};

/// A name and a value of a query, a form or a cookie header.
#[derive(Debug)]
pub(super) struct Pair<'a> {
    /// The key is not escaped yet, so that it can be checked.
    pub key: Cow<'a, str>,
    pub value: Cow<'a, str>,
}

impl<'a> Pair<'a> {
    fn new(key: impl Into<Cow<'a, str>>, value: &'a Value, escape: Escape) -> Result<Self, ValueError> {
        Ok(Self { key: key.into(), value: escaped(value, escape)? })
    }
}

/// How an object's members are written in a delimited list.
#[derive(Clone, Copy)]
enum MemberSyntax {
    /// As in `R=100,G=200`.
    Assigned,
    /// As in `R,100,G,200`.
    Alternating,
}

pub(super) fn non_null_members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    json::members(value).filter(|(_, member)| !member.is_null())
}

pub(super) fn non_null_items(value: &Value) -> impl Iterator<Item = &Value> {
    json::items(value).iter().filter(|item| !item.is_null())
}

fn escaped(value: &Value, escape: Escape) -> Result<Cow<'_, str>, ValueError> {
    match json::as_text(value) {
        Cow::Borrowed(text) => escape.apply(text),
        Cow::Owned(text) => Ok(escape.apply(&text)?.into_owned().into()),
    }
}

/// An array's items or an object's keys and values, with `delimiter` between them. It is `None` if there are none.
fn list(value: &Value, delimiter: char, syntax: MemberSyntax, escape: Escape) -> Result<Option<String>, ValueError> {
    let escape_item = |text: &str| escape.apply_to_item(text, delimiter).map(Cow::into_owned);
    let mut pieces = Vec::new();
    for item in non_null_items(value) {
        pieces.push(escape_item(&json::as_text(item))?);
    }
    for (key, member) in non_null_members(value) {
        match syntax {
            MemberSyntax::Assigned => {
                if key.contains('=') && !escape.is_percent_encoding() {
                    return Err(ValueError::EqualsSignInKey);
                }
                let key = escape_item(key)?.replace('=', "%3D");
                let member = escape_item(&json::as_text(member))?;
                pieces.push(format!("{key}={member}"));
            }
            MemberSyntax::Alternating => {
                pieces.push(escape_item(key)?);
                pieces.push(escape_item(&json::as_text(member))?);
            }
        }
    }
    if pieces.is_empty() {
        return Ok(None);
    }
    Ok(Some(pieces.join(&escape.delimiter(delimiter))))
}

/// Writes a value as one piece of text, for a path or a header.
pub(super) fn expand<'a>(
    name: &str,
    value: &'a Value,
    styling: Styling,
    escape: Escape,
) -> Result<Cow<'a, str>, ValueError> {
    match styling.style {
        Style::Label => {
            let delimiter = if styling.explode { '.' } else { ',' };
            Ok(format!(".{}", delimited(value, delimiter, styling, escape)?).into())
        }
        Style::Matrix => Ok(matrix(name, value, styling, escape)?.into()),
        Style::Simple(delimiter) | Style::Form(delimiter) => delimited(value, delimiter, styling, escape),
        Style::DeepObject | Style::Cookie => delimited(value, ',', styling, escape),
    }
}

fn delimited(value: &Value, delimiter: char, styling: Styling, escape: Escape) -> Result<Cow<'_, str>, ValueError> {
    if !value.is_array() && !value.is_object() {
        return escaped(value, escape);
    }
    let syntax = if styling.explode { MemberSyntax::Assigned } else { MemberSyntax::Alternating };
    Ok(list(value, delimiter, syntax, escape)?.unwrap_or_default().into())
}

fn matrix(name: &str, value: &Value, styling: Styling, escape: Escape) -> Result<String, ValueError> {
    let mut pairs = pairs(name, value, Styling { style: Style::Form(','), ..styling }, escape)?;
    if pairs.is_empty() {
        pairs.push(Pair { key: name.into(), value: "".into() });
    }
    let mut text = String::new();
    for Pair { key, value } in &pairs {
        text.push(';');
        text.extend(utf8_percent_encode(key, COMPONENT));
        if !value.is_empty() {
            text.push('=');
            text.push_str(value);
        }
    }
    Ok(text)
}

/// Writes a value as names and values, for a query, a form or cookies.
pub(super) fn pairs<'a>(
    name: &'a str,
    value: &'a Value,
    styling: Styling,
    escape: Escape,
) -> Result<Vec<Pair<'a>>, ValueError> {
    if !value.is_array() && !value.is_object() {
        return Ok(vec![Pair::new(name, value, escape)?]);
    }
    if styling.style == Style::DeepObject {
        let mut writer = DeepObjectWriter { escape, pairs: Vec::new() };
        writer.add(name.to_owned(), value)?;
        return Ok(writer.pairs);
    }
    if styling.explode && value.is_array() {
        return non_null_items(value).map(|item| Pair::new(name, item, escape)).collect();
    }
    if styling.explode {
        return exploded_object(value, escape);
    }
    let delimiter = match styling.style {
        Style::Form(delimiter) | Style::Simple(delimiter) => delimiter,
        _ => ',',
    };
    match list(value, delimiter, MemberSyntax::Alternating, escape)? {
        Some(joined) => Ok(vec![Pair { key: name.into(), value: joined.into() }]),
        None => Ok(Vec::new()),
    }
}

fn exploded_object(object: &Value, escape: Escape) -> Result<Vec<Pair<'_>>, ValueError> {
    let mut pairs = Vec::new();
    for (key, member) in non_null_members(object) {
        if member.is_array() {
            // No style defines an array in an object. Servers that take one, as in Spring's `sort`, repeat its key.
            for item in non_null_items(member) {
                pairs.push(Pair::new(key, item, escape)?);
            }
        } else {
            pairs.push(Pair::new(key, member, escape)?);
        }
    }
    Ok(pairs)
}

/// Writes nested values under keys such as `filter[tags][0]`.
struct DeepObjectWriter<'a> {
    escape: Escape,
    pairs: Vec<Pair<'a>>,
}

impl<'a> DeepObjectWriter<'a> {
    fn add(&mut self, key: String, value: &'a Value) -> Result<(), ValueError> {
        match value {
            Value::Null => {}
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.add(format!("{key}[{index}]"), item)?;
                }
            }
            Value::Object(members) => {
                for (name, member) in members {
                    if name.is_empty() || name.contains(['[', ']']) {
                        return Err(ValueError::AmbiguousNestedKey);
                    }
                    self.add(format!("{key}[{name}]"), member)?;
                }
            }
            scalar => self.pairs.push(Pair::new(key, scalar, self.escape)?),
        }
        Ok(())
    }
}

/// Appends the pairs to `out`, with `separator` before each but the very first. `escape` applies to their keys.
pub(super) fn join(out: &mut String, pairs: &[Pair<'_>], separator: &str, escape: Escape) -> Result<(), ValueError> {
    out.reserve(pairs.iter().map(|pair| separator.len() + pair.key.len() + "=".len() + pair.value.len()).sum());
    for Pair { key, value } in pairs {
        if key.is_empty() {
            return Err(ValueError::EmptyKey);
        }
        let key = escape.apply_to_item(key, '=')?;
        if !out.is_empty() {
            out.push_str(separator);
        }
        out.extend([&key, "=", value]);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The "Style Examples" table of OpenAPI 3.1.1: a string, an array and an object named `color`.
    #[test]
    fn the_specification_s_table_is_reproduced() {
        let values = [json!("blue"), json!(["blue", "black"]), json!({"R": 100, "G": 200})];
        let table = [
            (Style::Matrix, false, [";color=blue", ";color=blue,black", ";color=R,100,G,200"]),
            (Style::Matrix, true, [";color=blue", ";color=blue;color=black", ";R=100;G=200"]),
            (Style::Label, false, [".blue", ".blue,black", ".R,100,G,200"]),
            (Style::Label, true, [".blue", ".blue.black", ".R=100.G=200"]),
            (Style::Simple(','), false, ["blue", "blue,black", "R,100,G,200"]),
            (Style::Simple(','), true, ["blue", "blue,black", "R=100,G=200"]),
            (Style::Form(','), false, ["color=blue", "color=blue,black", "color=R,100,G,200"]),
            (Style::Form(','), true, ["color=blue", "color=blue&color=black", "R=100&G=200"]),
            (Style::Form(' '), false, ["color=blue", "color=blue%20black", "color=R%20100%20G%20200"]),
            (Style::Form('|'), false, ["color=blue", "color=blue%7Cblack", "color=R%7C100%7CG%7C200"]),
            (
                Style::DeepObject,
                true,
                ["color=blue", "color%5B0%5D=blue&color%5B1%5D=black", "color%5BR%5D=100&color%5BG%5D=200"],
            ),
        ];
        for (style, explode, wanted) in table {
            let styling = Styling { style, explode, allow_reserved: false };
            let written = values.each_ref().map(|value| match style {
                Style::Form(_) | Style::DeepObject => {
                    let pairs = pairs("color", value, styling, Escape::Everything).unwrap();
                    let mut out = String::new();
                    join(&mut out, &pairs, "&", Escape::Everything).unwrap();
                    out
                }
                _ => expand("color", value, styling, Escape::Everything).unwrap().into_owned(),
            });
            assert_eq!(written, wanted, "{style:?} with explode {explode}");
        }
    }
}
