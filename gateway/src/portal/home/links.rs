//! Links from the home page to itself.

use crate::portal::visit::Visit;

/// `section` is the id of the element to scroll to.
pub(super) fn home_link(visit: &Visit<'_>, params: &[(&str, &str)], section: &str) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    let query = query.extend_pairs(params.iter().filter(|(_, value)| !value.is_empty())).finish();
    let separator = if query.is_empty() { "" } else { "?" };
    visit.link(&format!("/{separator}{query}#{section}"))
}
