//! Which numbers a [`Value`](serde_json::Value) can hold.

use serde_json::Number;

/// It is `None` if the number is out of range.
#[inline(always)]
pub(super) fn parse(literal: &[u8]) -> Option<Number> {
    const DIGITS_THAT_FIT: usize = 19;
    if literal.len() <= DIGITS_THAT_FIT && literal.iter().all(u8::is_ascii_digit) {
        return Some(literal.iter().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0')).into());
    }
    parse_any(literal)
}

fn parse_any(literal: &[u8]) -> Option<Number> {
    let literal = str::from_utf8(literal).ok()?;
    if literal.contains('.') { Number::from_f64(literal.parse().ok()?) } else { literal.parse().ok() }
}

/// Whether parsing `literal` and writing it out again would give another number.
#[inline]
pub(super) fn is_rounded(literal: &[u8]) -> bool {
    if is_short_and_plain(literal) {
        return false;
    }
    let Some(number) = parse(literal) else { return true };
    let Some(float) = number.as_f64().filter(|_| number.is_f64()) else { return false };
    if literal.len() <= DIGITS_ALWAYS_KEPT && float.is_normal() {
        return false;
    }
    // An integer that is too large for 64 bits would come out with an exponent.
    let is_integer = !literal.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E'));
    if is_integer && float != 0.0 {
        return true;
    }
    !significant_digits(literal).eq(significant_digits(format!("{float:e}").as_bytes()))
}

const DIGITS_ALWAYS_KEPT: usize = 15;

#[inline]
fn is_short_and_plain(literal: &[u8]) -> bool {
    literal.len() <= DIGITS_ALWAYS_KEPT && !literal.iter().any(|byte| matches!(byte, b'e' | b'E'))
}

fn significant_digits(number: &[u8]) -> impl Iterator<Item = &u8> {
    let mantissa = number.split(|byte| matches!(byte, b'e' | b'E')).next().unwrap_or_default();
    let is_significant = |byte: &u8| matches!(byte, b'1'..=b'9');
    let start = mantissa.iter().position(is_significant).unwrap_or(0);
    let end = mantissa.iter().rposition(is_significant).map_or(0, |last| last + 1);
    mantissa[start..end].iter().filter(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbers_that_lose_digits_count_as_rounded() {
        for exact in ["0", "-0", "0.0", "19.99", "0.30000000000000004", "18446744073709551615", "1e300", "1.50", "0e0"]
        {
            assert!(!is_rounded(exact.as_bytes()), "{exact}");
        }
        for rounded in ["18446744073709551616", "500.00000000000000001", "1e-999"] {
            assert!(is_rounded(rounded.as_bytes()), "{rounded}");
        }
    }
}
