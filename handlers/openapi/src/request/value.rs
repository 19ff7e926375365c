//! Taking a parameter's value from the arguments.

use std::borrow::Cow;

use serde_json::Value;
use toolgate_core::Arguments;
use toolgate_core::arguments::TooManyDigits;

use super::error::ArgumentError;
use crate::operation::{Encoding, Style, Styling, WireLocation, WireParameter};

/// A parameter's value, ready to be written in a style.
pub(super) struct StyledValue<'a> {
    pub value: Cow<'a, Value>,
    pub styling: Styling,
}

impl<'a> StyledValue<'a> {
    /// It is `None` if the argument is absent or null.
    pub fn of(parameter: &WireParameter, arguments: &'a Arguments) -> Result<Option<Self>, ArgumentError> {
        let name = &parameter.argument;
        let value = match arguments.get(name) {
            None | Some(Value::Null) => return Ok(None),
            Some(value) => value,
        };
        // Where parsing has rounded a number, only the caller's own text has all of its digits.
        let value = if arguments.is_rounded(name) {
            match parameter.encoding {
                Encoding::Json => Cow::Owned(original_text(arguments, name)),
                Encoding::Styled(_) if value.is_number() => Cow::Owned(original_text(arguments, name)),
                _ => return Err(TooManyDigits { argument: name.clone() }.into()),
            }
        } else if matches!(parameter.encoding, Encoding::Json) {
            Cow::Owned(value.to_string().into())
        } else {
            Cow::Borrowed(value)
        };
        let styling = match (&parameter.encoding, &parameter.location) {
            (Encoding::Styled(styling), _) => *styling,
            (_, WireLocation::Query | WireLocation::Cookie) => Styling::of(Style::Form(',')),
            _ => Styling::of(Style::Simple(',')),
        };
        Ok(Some(Self { value, styling }))
    }
}

/// The JSON that the caller wrote for an argument, as a string value.
fn original_text(arguments: &Arguments, name: &str) -> Value {
    String::from_utf8_lossy(&arguments.text(name).unwrap_or_default()).into_owned().into()
}
