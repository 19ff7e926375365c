//! How a page names a person.

use toolgate_core::Caller;

/// What the person knows their account as.
pub fn display_name(person: &Caller) -> &str {
    let names = ["email", "preferred_username", "name"];
    names.into_iter().find_map(|name| person.claim(name)?.as_str()).unwrap_or(&person.subject)
}
