//! What an `approve` rule asks of a call that it matches.

use std::time::Duration;

use toolgate_core::Caller;
use toolgate_core::crypto::{digest, hex};
use toolgate_core::settings::{At, ConfigError};

use super::rule_name::RuleName;
use crate::config::ApproveConfig;
use crate::identity::{ClaimTests, WithheldClaim};

const MIN_EXPIRY: Duration = Duration::from_secs(1);
/// A request's arguments are stored for this long.
const MAX_EXPIRY: Duration = Duration::from_secs(30 * 24 * 3600);

pub struct ApprovalRule {
    pub name: RuleName,
    /// Stands for the calls that it matches. It outlasts a change of the rule's position, `by`, `expires` or `notify`.
    pub key: String,
    pub config: ApproveConfig,
    by: ClaimTests,
}

impl ApprovalRule {
    pub(super) fn new(name: RuleName, config: &ApproveConfig) -> Result<Self, ConfigError> {
        if !(MIN_EXPIRY..=MAX_EXPIRY).contains(&config.expires.0) {
            return Err(ConfigError::new("give at least 1s, and at most 30d").at("expires"));
        }
        let by = ClaimTests::new(&config.by.claims).at("claims").at("by")?;
        let key = hex(&digest(&[serde_json::json!(config.rule()).to_string().as_bytes()])[..16]);
        Ok(Self { name, key, config: config.clone(), by })
    }

    /// Whether `person` meets `by`.
    pub fn is_satisfied_by(&self, person: &Caller) -> bool {
        self.by.hold(Some(person), WithheldClaim::Fails)
    }
}
