//! A server that is in use, and how it takes on the restrictions of a definition that cannot be applied whole.

use std::sync::Arc;

use toolgate_core::settings::{ConfigError, WordOr};

use super::edits::{Edit, Edits};
use super::narrowing::narrow;
use crate::config::{All, Restrictions, ServerConfig};
use crate::load::secret_files::SecretFiles;
use crate::load::validate::{Globals, profile};
use crate::policy::Policy;
use crate::state::Server;

#[derive(Clone)]
pub struct Served {
    pub server: Arc<Server>,
    /// The server without `later`.
    unrestricted: Arc<Server>,
    /// What that was built from.
    pub config: Arc<ServerConfig>,
    later: Edits<Arc<Restrictions>>,
    pub secret_files: Arc<SecretFiles>,
}

impl Served {
    pub fn new(server: Arc<Server>, config: Arc<ServerConfig>, secret_files: Arc<SecretFiles>) -> Self {
        Self { unrestricted: server.clone(), server, config, later: Edits::default(), secret_files }
    }

    /// Adds the `deny`, `confirm` and `approve` rules of `earlier` for good.
    pub fn keeping_rules_of(self, earlier: &ServerConfig, globals: &Globals) -> Result<Self, ConfigError> {
        let Some(config) = self.with_rules_of(earlier) else { return Ok(self) };
        Ok(Self::new(self.under(&config, globals)?, config.into(), self.secret_files))
    }

    /// Takes on the restrictions of a later definition. `None` if nothing is left to serve.
    pub fn restricted_by(mut self, edit: Edit<Arc<Restrictions>>, globals: &Globals) -> Option<Self> {
        let before = self.later.clone();
        self.later.add(edit);
        if self.later != before {
            self.server = self.narrowed(&[], globals)?;
        }
        Some(self)
    }

    /// The server under `more` restrictions, besides those that it has taken on.
    pub fn narrowed(&self, more: &[&Restrictions], globals: &Globals) -> Option<Arc<Server>> {
        let own = Restrictions::of(&self.config);
        let all = self.later.iter().map(|later| &**later).chain(more.iter().copied());
        let all: Vec<&Restrictions> = all.filter(|later| **later != own).collect();
        if all.is_empty() {
            return Some(self.unrestricted.clone());
        }
        narrow(&self.unrestricted, &self.config, &all, globals)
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
        for rule in other.approve.iter().filter(|rule| !self.config.approve.contains(rule)) {
            if self.accepts(ServerConfig { approve: vec![rule.clone()], ..ServerConfig::default() }) {
                config.approve.push(rule.clone());
            }
        }
        if config == *self.config { None } else { Some(config) }
    }

    /// Whether `rules` compile for this server. One that does not must not keep the others from applying.
    fn accepts(&self, rules: ServerConfig) -> bool {
        let config = ServerConfig {
            auth: self.config.auth.clone(),
            allow: Some(WordOr::Word(All::All)),
            values: self.config.values.clone(),
            ..rules
        };
        Policy::new(&config, &self.source_names()).is_ok()
    }

    fn under(&self, config: &ServerConfig, globals: &Globals) -> Result<Arc<Server>, ConfigError> {
        let old = &self.server.profile;
        let mut profile = profile(old.server_ref(), config, &self.source_names(), old.stats.clone(), globals)?;
        profile.webhooks.clone_from(&old.webhooks);
        Ok(self.server.restricted(profile.into(), &[]).into())
    }

    fn source_names(&self) -> Vec<&str> {
        self.server.sources.iter().map(|source| source.view.catalogue.source()).collect()
    }
}
