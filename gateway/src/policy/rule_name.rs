//! How a rule is named in errors, explanations and audit records.

use std::fmt;

use toolgate_core::settings::ConfigError;

/// What a rule does. A policy sorts its rules in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Deny,
    Allow,
    Confirm,
    Approve,
}

impl Effect {
    /// The key of the configuration that lists the rules with this effect.
    fn key(self) -> &'static str {
        match self {
            Self::Deny => "deny",
            Self::Allow => "allow",
            Self::Confirm => "confirm",
            Self::Approve => "approve",
        }
    }
}

/// Where a rule is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RulePlace {
    Server,
    TopLevel,
    /// At the top level of a main file that is not in force.
    RefusedFile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RuleName {
    pub effect: Effect,
    pub place: RulePlace,
    /// In the list for that effect. `allow: all` has none.
    position: Option<usize>,
}

impl RuleName {
    pub(super) const ALLOW_ALL: Self = Self { effect: Effect::Allow, place: RulePlace::Server, position: None };
    /// Stands for a source's `exclude` in a definition that is not applied.
    pub(super) const EXCLUDE: Self = Self { effect: Effect::Deny, place: RulePlace::Server, position: None };

    pub(super) fn new(effect: Effect, position: usize) -> Self {
        Self { effect, place: RulePlace::Server, position: Some(position) }
    }

    pub(super) fn of_top_level(place: RulePlace, position: usize) -> Self {
        Self { effect: Effect::Deny, place, position: Some(position) }
    }

    /// The keys that lead to the rule from its server's configuration, or from the top level.
    pub fn keys(self) -> Vec<String> {
        let mut keys = vec![self.effect.key().to_owned()];
        if let Some(position) = self.position {
            keys.push(position.to_string());
        }
        keys
    }

    /// The name, such as `allow[2]`, in pieces, so that a call's audit record needs no formatter.
    pub fn written(self, digits: &mut itoa::Buffer) -> [&str; 4] {
        let list = if self.place == RulePlace::Server { self.effect.key() } else { "top-level deny" };
        match self.position {
            Some(position) => [list, "[", digits.format(position), "]"],
            None => [list, "", "", ""],
        }
    }

    /// Makes the path of `error`, which starts inside the rule, start where [`Self::keys`] do.
    pub(super) fn locate(self, mut error: ConfigError) -> ConfigError {
        error.path.splice(..0, self.keys());
        error
    }
}

impl fmt::Display for RuleName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for piece in self.written(&mut itoa::Buffer::new()) {
            formatter.write_str(piece)?;
        }
        Ok(())
    }
}
