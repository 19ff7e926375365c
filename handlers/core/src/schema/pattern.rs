//! Which regular expressions can be enforced, and which can be shown to clients.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    /// It is valid for JavaScript in Unicode mode, and for engines without backtracking.
    Portable,
    /// The gateway can enforce it, but some client or model API would reject the whole listing.
    EnforcedOnly,
    /// The gateway cannot compile it.
    Invalid,
}

pub fn support(pattern: &str) -> Support {
    if jsonschema::draft202012::new(&serde_json::json!({"pattern": pattern})).is_err() {
        return Support::Invalid;
    }
    // Python's `re` has no Unicode properties.
    let has_unicode_properties = pattern.contains("\\p{") || pattern.contains("\\P{");
    if needs_backtracking(pattern) || has_unicode_properties || !is_valid_in_javascript(pattern) {
        return Support::EnforcedOnly;
    }
    Support::Portable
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
        assert_eq!(support(r"^[a-z0-9\-]+\d{2}$"), Support::Portable);
        for pattern in [r"^(?!tmp)\w+$", r"^a\_b$", r"(a)\1", r"^\p{L}+$"] {
            assert_eq!(support(pattern), Support::EnforcedOnly, "{pattern}");
        }
        assert_eq!(support("^([a-z+$"), Support::Invalid);
    }
}
