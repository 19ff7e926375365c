//! Tenants from a template.

mod management;
mod support;
mod template_changes;
mod templates;
