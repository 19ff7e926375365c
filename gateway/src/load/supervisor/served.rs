//! A server that is in use, and how it takes on the restrictions of a definition that cannot be applied whole.

use std::sync::Arc;

use toolgate_core::settings::{ConfigError, WordOr};

use crate::config::{All, ServerConfig};
use crate::load::secret_files::SecretFiles;
use crate::load::validate::{Globals, profile};
use crate::policy::Policy;
use crate::state::Server;

#[derive(Clone)]
pub struct Served {
    pub server: Arc<Server>,
    /// What `server` was built from, without the rules of `restricted_by`.
    config: Arc<ServerConfig>,
    /// A later definition, whose `deny` and `confirm` rules apply as well.
    restricted_by: Option<Arc<ServerConfig>>,
    pub secret_files: Arc<SecretFiles>,
}

impl Served {
    pub fn new(server: Arc<Server>, config: Arc<ServerConfig>, secret_files: Arc<SecretFiles>) -> Self {
        Self { server, config, restricted_by: None, secret_files }
    }

    /// Adds the `deny` and `confirm` rules of `earlier` for good.
    pub fn keeping_rules_of(self, earlier: &ServerConfig, globals: &Globals) -> Result<Self, ConfigError> {
        let Some(config) = self.with_rules_of(earlier) else { return Ok(self) };
        Ok(Self { server: self.under(&config, globals)?, config: config.into(), ..self })
    }

    /// Adds the `deny` and `confirm` rules of `later`, in place of those that were added in this way before.
    pub fn restricted_by(self, later: &Arc<ServerConfig>, globals: &Globals) -> Result<Self, ConfigError> {
        if self.restricted_by.as_ref() == Some(later) {
            return Ok(self);
        }
        let server = match self.with_rules_of(later) {
            Some(config) => self.under(&config, globals)?,
            None => self.server.clone(),
        };
        Ok(Self { server, restricted_by: Some(later.clone()), ..self })
    }

    /// `None` if `other` has no rule to add.
    fn with_rules_of(&self, other: &ServerConfig) -> Option<ServerConfig> {
        let mut config = (*self.config).clone();
        for rule in other.deny.iter().filter(|rule| !self.config.deny.contains(rule)) {
            if self.accepts(ServerConfig { deny: vec![rule.clone()], ..ServerConfig::default() }) {
                config.deny.push(rule.clone());
            }
        }
        for rule in other.confirm.iter().filter(|rule| !self.config.confirm.contains(rule)) {
            if self.accepts(ServerConfig { confirm: vec![rule.clone()], ..ServerConfig::default() }) {
                config.confirm.push(rule.clone());
            }
        }
        if config == *self.config { None } else { Some(config) }
    }

    /// Whether `rules` compile for this server. One that does not must not keep the others from applying.
    fn accepts(&self, rules: ServerConfig) -> bool {
        let config = ServerConfig { auth: self.config.auth.clone(), allow: Some(WordOr::Word(All::All)), ..rules };
        Policy::new(&config, &self.source_names()).is_ok()
    }

    fn under(&self, config: &ServerConfig, globals: &Globals) -> Result<Arc<Server>, ConfigError> {
        let old = &self.server.profile;
        let profile = profile(&old.id, config, &self.source_names(), old.stats.clone(), globals)?;
        Ok(self.server.restricted(profile.into()).into())
    }

    fn source_names(&self) -> Vec<&str> {
        self.server.sources.iter().map(|source| source.view.catalogue.source()).collect()
    }
}
