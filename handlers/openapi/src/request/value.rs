//! Taking a parameter's value from the arguments.

use serde_json::Value;
use toolgate_core::Arguments;
use toolgate_core::arguments::TooManyDigits;
use toolgate_core::json::{Kind, Node};

use super::error::{ArgumentError, ValueError};
use super::tree;
use crate::operation::{Encoding, Style, Styling, WireLocation, WireParameter};

/// No server takes a URL or a header of this size, and escaping would copy it several times over.
const MAX_PARAMETER_BYTES: usize = 1 << 20;

/// A parameter's value, ready to be written in a style.
pub(super) struct StyledValue {
    pub value: Value,
    pub styling: Styling,
}

impl StyledValue {
    /// It is `None` if the argument is absent or null.
    pub fn of(parameter: &WireParameter, arguments: &Arguments) -> Result<Option<Self>, ArgumentError> {
        let name = &parameter.argument;
        let Some(node) = arguments.node(name).filter(|node| !node.is_null()) else { return Ok(None) };
        if node.text().len() > MAX_PARAMETER_BYTES {
            return Err(ValueError::TooLongForHead.in_argument(name));
        }
        let as_tree = || tree::build(node).map_err(|error| error.in_argument(name));
        // Where parsing would round a number, only the caller's own text has all of its digits.
        let value = if node.has_rounded_numbers() {
            match parameter.encoding {
                Encoding::Json => original_text(node),
                Encoding::Styled(_) if node.kind() == Kind::Number => original_text(node),
                _ => return Err(TooManyDigits { argument: name.clone() }.into()),
            }
        } else if matches!(parameter.encoding, Encoding::Json) {
            as_tree()?.to_string().into()
        } else {
            as_tree()?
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
fn original_text(argument: Node<'_>) -> Value {
    String::from_utf8_lossy(argument.text()).into()
}
