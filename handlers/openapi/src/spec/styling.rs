//! Reading how a value is to be written, which Parameter and Encoding Objects say in the same way.

use serde_json::Value;

use super::swagger;
use crate::document::is_true;
use crate::operation::{Style, Styling};

/// `style` with what a Parameter or Encoding Object adds to it.
pub(super) fn styling(style: Style, declared: &Value) -> Styling {
    let delimiter = declared[swagger::DELIMITER].as_str().and_then(|text| text.chars().next());
    let mut styling = Styling::of(match (style, delimiter) {
        (Style::Form(_), Some(delimiter)) => Style::Form(delimiter),
        (Style::Simple(_), Some(delimiter)) => Style::Simple(delimiter),
        _ => style,
    });
    if !declared["explode"].is_null() {
        styling.explode = is_true(&declared["explode"]);
    }
    styling.allow_reserved = is_true(&declared["allowReserved"]);
    styling
}
