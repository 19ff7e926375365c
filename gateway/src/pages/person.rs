//! How a page names a person, and shows what another person chose.

use toolgate_core::Caller;
use toolgate_core::json::is_invisible;

/// What the person knows their account as.
pub fn display_name(person: &Caller) -> &str {
    let names = ["email", "preferred_username", "name"];
    names.into_iter().find_map(|name| person.claim(name)?.as_str()).unwrap_or(&person.subject)
}

/// `text` with escapes for the characters that would hide or reorder what is read.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_invisible(character) || (character.is_control() && !character.is_whitespace()) {
            shown.extend(character.escape_unicode());
        } else {
            shown.push(character);
        }
    }
    shown
}
