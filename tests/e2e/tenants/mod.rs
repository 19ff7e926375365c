//! Tenants from a template.

mod support;
mod template_changes;
mod templates;
