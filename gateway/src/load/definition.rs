//! What a provider says of one server.

use std::sync::Arc;

use toolgate_core::settings::ConfigError;

use super::tenancy::Tenancy;
use crate::config::{Restrictions, ServerConfig, Template};
use crate::state::Origin;

const MAX_ID_LENGTH: usize = 128;

#[derive(Clone)]
pub struct Definition {
    pub id: Arc<str>,
    /// The error says why the text could not be read or parsed. It is a whole message, with its place.
    pub config: Result<Arc<ServerConfig>, Arc<str>>,
    /// What could be read in spite of that error.
    pub salvaged: Option<Arc<Restrictions>>,
    pub origin: Origin,
    /// Set where the author is not the operator.
    pub tenancy: Option<Arc<Tenancy>>,
    /// Set once a tenant's template is filled in.
    pub filling: Option<Filling>,
}

/// What a tenant's definition was made of.
#[derive(Clone, PartialEq)]
pub struct Filling {
    pub template: Arc<Template>,
    /// The tenant's `{template, values}`.
    pub given: Arc<ServerConfig>,
}

impl Definition {
    pub fn new(id: Arc<str>, config: Arc<ServerConfig>, origin: Origin) -> Self {
        Self { id, config: Ok(config), salvaged: None, origin, tenancy: None, filling: None }
    }

    pub fn failed(self, error: ConfigError, restrictions: Restrictions) -> Self {
        let problem = self.origin.describe(&self.id, error).into();
        Self { config: Err(problem), salvaged: Some(restrictions.into()), ..self }
    }

    /// What its tools are locked under. Tenants that share their template's tools share its review.
    pub fn lock_id(&self) -> Arc<str> {
        match (self.origin.template(), &self.filling) {
            (Some(name), Some(filling)) if filling.template.shares_tools() => example_id(name).into(),
            _ => self.id.clone(),
        }
    }
}

/// A template's example is loaded and locked under this. No server can have it.
pub fn example_id(template: &str) -> String {
    format!("templates/{template}")
}

pub fn check_id(id: &str) -> Result<(), ConfigError> {
    let has_allowed_bytes = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    if !(1..=MAX_ID_LENGTH).contains(&id.len()) || !has_allowed_bytes || id.starts_with(['-', '.']) {
        return Err(ConfigError::new(
            "a server's id has up to 128 letters, digits, `_`, `-` and `.`, and begins with none of the last two",
        ));
    }
    Ok(())
}
