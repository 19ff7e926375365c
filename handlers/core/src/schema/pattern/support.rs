//! Which regular expressions can be shown to clients.

use super::legacy::modernized;

/// Whether `pattern` is valid for JavaScript in Unicode mode, and for engines without backtracking. Over any other,
/// some client or model API would reject the whole listing.
pub fn is_portable(pattern: &str) -> bool {
    // Python's `re` has no Unicode properties.
    let has_unicode_properties = pattern.contains("\\p{") || pattern.contains("\\P{");
    // In Unicode mode, a client would refuse the emoji that `[\u0000-\uFFFF]` is meant to take.
    let is_read_alike = modernized(pattern) == pattern && !pattern.contains(r"\u{");
    !needs_backtracking(pattern) && !has_unicode_properties && is_read_alike && is_valid_in_javascript(pattern)
}

fn needs_backtracking(pattern: &str) -> bool {
    let has_backreference = pattern.as_bytes().windows(2).any(|pair| matches!(pair, [b'\\', b'1'..=b'9' | b'k']));
    let has_lookaround = ["(?=", "(?!", "(?<"].iter().any(|opening| pattern.contains(opening));
    has_backreference || has_lookaround
}

fn is_valid_in_javascript(pattern: &str) -> bool {
    regress::Regex::with_flags(pattern, "u").is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_are_sorted_by_who_accepts_them() {
        assert!(is_portable(r"^[a-z0-9\-]+\d{2}$"));
        for pattern in [r"^(?!tmp)\w+$", r"^a\_b$", r"(a)\1", r"^\p{L}+$"] {
            assert!(!is_portable(pattern), "{pattern}");
        }
    }
}
