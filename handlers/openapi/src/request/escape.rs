//! Escaping text for the part of a request that it goes in.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, percent_encode_byte, utf8_percent_encode};
use toolgate_core::Call;
use toolgate_upstream::credential::COMPONENT;

use super::error::ValueError;
use crate::operation::Styling;
use crate::percent::encode_keeping_escapes;

// These are what is still encoded under `allowReserved`. Each keeps `&`, `#` and `+`, which would end the value or
// change it.
const ENCODED_IN_PATH: &AsciiSet = &COMPONENT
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
const ENCODED_IN_BOUND_QUERY: &AsciiSet = &ENCODED_IN_PATH.remove(b'/').remove(b'?');
const ENCODED_IN_QUERY: &AsciiSet = &ENCODED_IN_BOUND_QUERY.remove(b';');

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Escape {
    Everything,
    /// Leaves the characters outside the set, and escapes that are already there.
    OnlyThese(&'static AsciiSet),
    /// For a path parameter with `allowReserved`.
    InPathWithReserved,
    /// Headers and the parts of a multipart body take text as it is.
    Nothing,
    /// Like `Nothing`, but what would end a cookie is refused.
    Cookie,
}

impl Escape {
    pub fn in_query(styling: Styling, call: Call<'_>) -> Self {
        if !styling.allow_reserved {
            Self::Everything
        } else if call.reserved.is_empty() {
            Self::OnlyThese(ENCODED_IN_QUERY)
        } else {
            // Some servers still take `;` for `&`, which would be a way around a binding.
            Self::OnlyThese(ENCODED_IN_BOUND_QUERY)
        }
    }

    pub fn is_percent_encoding(self) -> bool {
        !matches!(self, Self::Nothing | Self::Cookie)
    }

    pub fn apply(self, text: &str) -> Result<Cow<'_, str>, ValueError> {
        match self {
            Self::Everything => Ok(utf8_percent_encode(text, COMPONENT).into()),
            Self::InPathWithReserved => Ok(utf8_percent_encode(text, ENCODED_IN_PATH).into()),
            Self::OnlyThese(set) => Ok(encode_keeping_escapes(text, set).into()),
            Self::Cookie if text.contains([';', '\t']) => Err(ValueError::SeparatorInCookie),
            Self::Nothing | Self::Cookie => Ok(text.into()),
        }
    }

    /// Escapes one item of a list, such that `delimiter` cannot be found in it.
    pub fn apply_to_item(self, text: &str, delimiter: char) -> Result<Cow<'_, str>, ValueError> {
        let escaped = self.apply(text)?;
        if !text.contains(delimiter) {
            Ok(escaped)
        } else if matches!(delimiter, ',' | '.' | '=') && self.is_percent_encoding() {
            Ok(escaped.replace(delimiter, percent_encode_byte(delimiter as u8)).into())
        } else {
            Err(ValueError::DelimiterInItem(delimiter))
        }
    }

    /// How `delimiter` is written between items.
    pub fn delimiter(self, delimiter: char) -> String {
        if matches!(delimiter, ' ' | '|' | '\t') && self.is_percent_encoding() {
            percent_encode_byte(delimiter as u8).to_owned()
        } else {
            delimiter.to_string()
        }
    }
}
