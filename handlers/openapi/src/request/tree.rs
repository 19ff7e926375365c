//! The tree of a value that is written out in another form than JSON.

use serde_json::Value;
use toolgate_core::arguments::TooManyNodes;
use toolgate_core::json::{Kind, Node};

use super::error::ValueError;

/// Writing a value out may add this much to it, and twice its own size.
const FREE_GROWTH_BYTES: usize = 1 << 20;

/// Refuses a value that would take far more memory than its text, as a tree or when written out.
pub(super) fn build(value: Node<'_>) -> Result<Value, ValueError> {
    checked_growth(value)?;
    Ok(value.to_value())
}

/// About the most that writing `value` out adds to it, unless [`build`] refuses it.
pub(super) fn checked_growth(value: Node<'_>) -> Result<usize, ValueError> {
    if value.node_count() == 1 {
        return Ok(0);
    }
    TooManyNodes::check(value.node_count())?;
    let bytes = growth(value, 0);
    if bytes > FREE_GROWTH_BYTES + 2 * value.text().len() { Err(ValueError::GrowsTooMuch) } else { Ok(bytes) }
}

/// About the most that a style adds. It may repeat all keys above a value, as in `a[b][0]`, and writes no exponents.
fn growth(value: Node<'_>, key_bytes: usize) -> usize {
    const BRACKETS: usize = "[]".len();
    let below = match value.kind() {
        Kind::Array => value.items().map(|item| growth(item, key_bytes + BRACKETS)).sum(),
        Kind::Object => value.entries().map(|(key, member)| growth(member, key_bytes + key.text().len())).sum(),
        Kind::Number => zeros_in(value),
        _ => 0,
    };
    key_bytes + below
}

/// About how many zeros stand between a number's digits and its decimal point.
fn zeros_in(number: Node<'_>) -> usize {
    match number.as_number().filter(|number| number.is_f64()).and_then(|number| number.as_f64()) {
        Some(float) if float != 0.0 => float.abs().log10().abs() as usize,
        _ => 0,
    }
}
