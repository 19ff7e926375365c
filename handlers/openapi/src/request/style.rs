//! OpenAPI's table of styles. A value that its style could not tell from another is refused.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, utf8_percent_encode};
use serde_json::Value;
use toolgate_core::Call;
use toolgate_core::json::as_text;
use toolgate_upstream::credential::COMPONENT;

use crate::operation::{Style, Styling};

/// Each pair repeats the keys above it, so a small value can make a huge request.
const MOST_KEY_BYTES: usize = 16 << 20;

/// `allowReserved` never frees `&`, `#` and `+`, which would end the value or change it.
const RESERVED_BUT_SEMICOLON: &AsciiSet = &PATH_RESERVED.remove(b'/').remove(b'?');
const RESERVED: &AsciiSet = &RESERVED_BUT_SEMICOLON.remove(b';');
const PATH_RESERVED: &AsciiSet = &COMPONENT
    .remove(b':')
    .remove(b'@')
    .remove(b'!')
    .remove(b'$')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')')
    .remove(b'*')
    .remove(b',')
    .remove(b'=');

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Escape {
    Everything,
    /// Leaves the characters outside the set, and escapes that are already there.
    OnlyThese(&'static AsciiSet),
    InPathWithReserved,
    /// Headers and the parts of a multipart body take text as it is.
    Nothing,
    /// As `Nothing`, but what would end a cookie is refused.
    Cookie,
}

impl Escape {
    pub fn in_query(styling: Styling, call: Call<'_>) -> Self {
        match (styling.allow_reserved, call.reserved.is_empty()) {
            (false, _) => Self::Everything,
            (true, true) => Self::OnlyThese(RESERVED),
            // Some servers still take `;` for `&`, which would be a way around a binding.
            (true, false) => Self::OnlyThese(RESERVED_BUT_SEMICOLON),
        }
    }

    fn apply(self, text: &str) -> Result<Cow<'_, str>, String> {
        Ok(match self {
            Self::Everything => utf8_percent_encode(text, COMPONENT).into(),
            Self::InPathWithReserved => utf8_percent_encode(text, PATH_RESERVED).into(),
            Self::OnlyThese(set) => keeping_escapes(text, set).into(),
            Self::Cookie if text.contains([';', '\t']) => return Err("goes in a cookie, so it cannot hold `;`".into()),
            Self::Nothing | Self::Cookie => text.into(),
        })
    }

    fn is_percent(self) -> bool {
        !matches!(self, Self::Nothing | Self::Cookie)
    }

    /// One item of a list, such that `delimiter` cannot be found in it.
    fn apply_to_item(self, text: &str, delimiter: char) -> Result<Cow<'_, str>, String> {
        let escaped = self.apply(text)?;
        match delimiter {
            _ if !text.contains(delimiter) => Ok(escaped),
            ',' | '.' | '=' if self.is_percent() => {
                Ok(escaped.replace(delimiter, percent_encoding::percent_encode_byte(delimiter as u8)).into())
            }
            _ => Err(format!("holds {delimiter:?} inside an item, but that is what separates its items")),
        }
    }

    fn delimiter(self, delimiter: char) -> String {
        match delimiter {
            ' ' | '|' | '\t' if self.is_percent() => percent_encoding::percent_encode_byte(delimiter as u8).to_owned(),
            _ => delimiter.to_string(),
        }
    }
}

/// Percent-encodes `text` by `set`, but not a `%` that already begins an escape.
pub(crate) fn keeping_escapes(text: &str, set: &'static AsciiSet) -> String {
    let mut pieces = text.split('%');
    let mut escaped: String = pieces.next().into_iter().flat_map(|piece| utf8_percent_encode(piece, set)).collect();
    for piece in pieces {
        let is_escape = piece.as_bytes().get(..2).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
        escaped.push_str(if is_escape { "%" } else { "%25" });
        escaped.extend(utf8_percent_encode(piece, set));
    }
    escaped
}

/// A name and a value of a query, a form or a cookie header.
#[derive(Debug)]
pub(super) struct Pair<'a> {
    /// Not yet escaped.
    pub key: Cow<'a, str>,
    pub value: Cow<'a, str>,
}

fn present(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    toolgate_core::json::members(value).filter(|(_, value)| !value.is_null())
}

fn present_items(value: &Value) -> impl Iterator<Item = &Value> {
    toolgate_core::json::items(value).iter().filter(|item| !item.is_null())
}

fn escaped(value: &Value, escape: Escape) -> Result<Cow<'_, str>, String> {
    match as_text(value) {
        Cow::Borrowed(text) => escape.apply(text),
        Cow::Owned(text) => Ok(escape.apply(&text)?.into_owned().into()),
    }
}

/// An array's items or an object's keys and values, with `delimiter` between them. `None` if there are none.
fn list(value: &Value, delimiter: char, assigns: bool, escape: Escape) -> Result<Option<String>, String> {
    let item = |text: &str| escape.apply_to_item(text, delimiter).map(Cow::into_owned);
    let mut pieces = present_items(value).map(|value| item(&as_text(value))).collect::<Result<Vec<_>, _>>()?;
    for (key, value) in present(value) {
        if assigns && key.contains('=') && !escape.is_percent() {
            return Err("has a key that holds `=`".into());
        }
        let (key, value) = (item(key)?.replace('=', if assigns { "%3D" } else { "=" }), item(&as_text(value))?);
        if assigns { pieces.push(format!("{key}={value}")) } else { pieces.extend([key, value]) }
    }
    Ok((!pieces.is_empty()).then(|| pieces.join(&escape.delimiter(delimiter))))
}

/// The styles that give one piece of text, for a path or a header.
pub(super) fn expand<'a>(
    name: &str,
    value: &'a Value,
    styling: Styling,
    escape: Escape,
) -> Result<Cow<'a, str>, String> {
    let whole = |delimiter: char| match value {
        Value::Array(_) | Value::Object(_) => {
            Ok(list(value, delimiter, styling.explode, escape)?.unwrap_or_default().into())
        }
        scalar => escaped(scalar, escape),
    };
    match styling.style {
        Style::Label => Ok(format!(".{}", whole(if styling.explode { '.' } else { ',' })?).into()),
        Style::Matrix => {
            let mut pairs = pairs(name, value, Styling { style: Style::Form(','), ..styling }, escape)?;
            if pairs.is_empty() {
                pairs.push(Pair { key: name.into(), value: "".into() });
            }
            let written = pairs.iter().map(|Pair { key, value }| {
                format!(";{}{}{value}", utf8_percent_encode(key, COMPONENT), if value.is_empty() { "" } else { "=" })
            });
            Ok(written.collect::<String>().into())
        }
        Style::Simple(delimiter) | Style::Form(delimiter) => whole(delimiter),
        Style::DeepObject | Style::Cookie => whole(','),
    }
}

/// The styles that give names and values.
pub(super) fn pairs<'a>(
    name: &'a str,
    value: &'a Value,
    styling: Styling,
    escape: Escape,
) -> Result<Vec<Pair<'a>>, String> {
    let pair = |key: &'a str, value: &'a Value| Ok(Pair { key: key.into(), value: escaped(value, escape)? });
    match (value, styling.style) {
        (Value::Array(_) | Value::Object(_), Style::DeepObject) => {
            let mut pairs = Vec::new();
            deep_pairs(name.to_owned(), value, escape, &mut pairs, &mut 0).map(|()| pairs)
        }
        (Value::Array(_), _) if styling.explode => present_items(value).map(|item| pair(name, item)).collect(),
        (Value::Object(_), _) if styling.explode => {
            // No style defines an array in an object. Servers that take one, as in Spring's `sort`, repeat its key.
            let each = |(key, member): (&'a String, &'a Value)| {
                present_items(member).chain((!member.is_array()).then_some(member)).map(move |item| (key, item))
            };
            let repeated: usize =
                present(value).map(|(key, it)| key.len() * toolgate_core::json::items(it).len()).sum();
            match repeated > MOST_KEY_BYTES {
                true => Err("has too many items under too long a key".into()),
                false => present(value).flat_map(each).map(|(key, item)| pair(key, item)).collect(),
            }
        }
        (Value::Array(_) | Value::Object(_), style) => {
            let delimiter = if let Style::Form(delimiter) | Style::Simple(delimiter) = style { delimiter } else { ',' };
            let joined = list(value, delimiter, false, escape)?;
            Ok(joined.map(|value| Pair { key: name.into(), value: value.into() }).into_iter().collect())
        }
        (scalar, _) => Ok(vec![pair(name, scalar)?]),
    }
}

fn deep_pairs<'a>(
    key: String,
    value: &'a Value,
    escape: Escape,
    pairs: &mut Vec<Pair<'a>>,
    key_bytes: &mut usize,
) -> Result<(), String> {
    *key_bytes += key.len();
    match value {
        _ if *key_bytes > MOST_KEY_BYTES => {
            return Err("has too many or too long keys to be written with brackets".into());
        }
        Value::Null => {}
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                deep_pairs(format!("{key}[{index}]"), item, escape, pairs, key_bytes)?;
            }
        }
        Value::Object(members) => {
            for (inner, value) in members {
                if inner.is_empty() || inner.contains(['[', ']']) {
                    return Err("has a key that is empty or holds a bracket, which would name another field".into());
                }
                deep_pairs(format!("{key}[{inner}]"), value, escape, pairs, key_bytes)?;
            }
        }
        scalar => pairs.push(Pair { key: key.into(), value: escaped(scalar, escape)? }),
    }
    Ok(())
}

/// Appends the pairs to `out`, with `separator` before each but the very first.
pub(super) fn join(out: &mut String, pairs: &[Pair<'_>], separator: &str, escape: Escape) -> Result<(), String> {
    for Pair { key, value } in pairs {
        if key.is_empty() {
            return Err("has an empty key".into());
        }
        out.extend([if out.is_empty() { "" } else { separator }, &escape.apply_to_item(key, '=')?, "=", value]);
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
                    let (mut out, pairs) = (String::new(), pairs("color", value, styling, Escape::Everything).unwrap());
                    join(&mut out, &pairs, "&", Escape::Everything).map(|()| out).unwrap()
                }
                _ => expand("color", value, styling, Escape::Everything).unwrap().into_owned(),
            });
            assert_eq!(written, wanted, "{style:?} with explode {explode}");
        }
    }
}
