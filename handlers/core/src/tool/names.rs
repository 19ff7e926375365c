//! Making tool names that are valid and unique.

use crate::crypto::{digest, hex};

pub const MAX_NAME_LENGTH: usize = 64;

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

/// Replaces each run of characters that are not allowed by one underscore.
pub fn replace_runs(text: &str, is_allowed: impl Fn(char) -> bool) -> String {
    let mut replaced = String::with_capacity(text.len());
    let mut is_in_run = false;
    for character in text.chars() {
        if is_allowed(character) {
            replaced.push(character);
            is_in_run = false;
        } else if !is_in_run {
            replaced.push('_');
            is_in_run = true;
        }
    }
    replaced
}

/// An underscore and eight hexadecimal digits that depend on `identity` alone.
pub fn suffix_for(identity: &str) -> String {
    let digest = digest(&[identity.as_bytes()]);
    format!("_{}", hex(&digest[..4]))
}

/// Appends `suffix` to `name`, which is ASCII and is cut so that the whole has at most `max_length` characters.
pub fn with_suffix(name: &str, suffix: &str, max_length: usize) -> String {
    let room = max_length.saturating_sub(suffix.len());
    let stem = name.get(..room).unwrap_or(name);
    format!("{stem}{suffix}")
}
