//! The rules of one server, compiled. Servers that state the same fields or the same `regex` share them.

use std::sync::{Arc, LazyLock};

use toolgate_core::Caller;
use toolgate_core::crypto::{digest, hex};
use toolgate_core::interner::Interner;
use toolgate_core::settings::{At, ConfigError, WordOr};

use super::redactor::Redactor;
use super::scan::{Expression, Fields, Matcher, Scanner};
use crate::config::{Exemption, Pattern, RedactConfig, ServerConfig};
use crate::identity::{ClaimTests, WithheldClaim};

/// Each is a pass over every reply.
const MAX_RULES: usize = 32;

static FIELDS: LazyLock<Interner<Vec<String>, Fields>> = LazyLock::new(Interner::default);
static EXPRESSIONS: LazyLock<Interner<String, Expression>> = LazyLock::new(Interner::default);

#[derive(Default)]
pub struct Redaction {
    rules: Vec<Rule>,
}

struct Rule {
    config: RedactConfig,
    matchers: Vec<Matcher>,
    unless: Option<ClaimTests>,
}

impl Redaction {
    pub fn new(server: &ServerConfig) -> Result<Self, ConfigError> {
        if server.redact.len() > MAX_RULES {
            return Err(ConfigError::new(format!("give at most {MAX_RULES} rules")));
        }
        let mut rules = Vec::with_capacity(server.redact.len());
        for (position, config) in server.redact.iter().enumerate() {
            if config.unless.is_some() && matches!(server.auth, Some(WordOr::Word(_))) {
                let message = "this needs the caller's token, and an anonymous server has none";
                return Err(ConfigError::new(message).at("unless").at(position));
            }
            rules.push(Rule::new(config).at(position)?);
        }
        Ok(Self { rules })
    }

    /// Adds what can be used of the rules of a definition that is not in force. A faulty `unless` exempts nobody.
    pub fn narrow(&mut self, later: &[RedactConfig]) {
        for config in later.iter().take(2 * MAX_RULES) {
            if self.rules.iter().any(|rule| rule.config == *config) {
                continue;
            }
            let names = config.fields.iter().filter(|name| !name.is_empty()).cloned().collect::<Vec<_>>();
            let mut matchers: Vec<Matcher> = config.patterns.iter().map(pattern).collect();
            matchers.extend(fields(&names).ok().flatten());
            matchers.extend(config.regex.as_deref().and_then(|source| expression(source).ok()));
            let unless = config.unless.as_ref().and_then(|unless| exemption(unless).ok());
            if !matchers.is_empty() {
                self.rules.push(Rule { config: config.clone(), matchers, unless });
            }
        }
    }

    pub fn rules(&self) -> impl Iterator<Item = &RedactConfig> {
        self.rules.iter().map(|rule| &rule.config)
    }

    pub fn applies_to(&self, caller: Option<&Caller>) -> bool {
        self.rules.iter().any(|rule| rule.applies_to(caller))
    }

    /// Names each rule that applies to `caller`, in the same way on every replica.
    pub fn keys_for(&self, caller: Option<&Caller>) -> Vec<String> {
        let key = |config: &RedactConfig| {
            let hidden = serde_json::json!([config.fields, config.patterns, config.regex]);
            hex(&digest(&[hidden.to_string().as_bytes()])[..8])
        };
        self.rules.iter().filter(|rule| rule.applies_to(caller)).map(|rule| key(&rule.config)).collect()
    }

    /// Whether text that is not JSON is kept from `caller`.
    pub fn hides_fields_from(&self, caller: Option<&Caller>) -> bool {
        self.rules.iter().any(|rule| !rule.config.fields.is_empty() && rule.applies_to(caller))
    }

    /// `None` if no rule applies to `caller`. Without a caller, all do. Links below `public_url` are the gateway's own.
    pub fn for_caller(&self, caller: Option<&Caller>, public_url: &Arc<str>) -> Option<Redactor> {
        let mut matchers: Vec<Matcher> = Vec::new();
        for rule in self.rules.iter().filter(|rule| rule.applies_to(caller)) {
            matchers.extend_from_slice(&rule.matchers);
        }
        (!matchers.is_empty()).then(|| Redactor { scanner: Scanner::new(matchers), public_url: public_url.clone() })
    }
}

impl Rule {
    fn new(config: &RedactConfig) -> Result<Self, ConfigError> {
        let mut matchers: Vec<Matcher> = config.patterns.iter().map(pattern).collect();
        matchers.extend(fields(&config.fields).at("fields")?);
        matchers.extend(config.regex.as_deref().map(expression).transpose().at("regex")?);
        if matchers.is_empty() {
            return Err(ConfigError::new("name what is to be redacted, with `fields`, `patterns` or `regex`"));
        }
        let unless = config.unless.as_ref().map(exemption).transpose().at("claims").at("unless")?;
        Ok(Self { config: config.clone(), matchers, unless })
    }

    fn applies_to(&self, caller: Option<&Caller>) -> bool {
        !self.unless.as_ref().is_some_and(|tests| tests.hold(caller, WithheldClaim::Fails))
    }
}

fn pattern(pattern: &Pattern) -> Matcher {
    match pattern {
        Pattern::Email => Matcher::Email,
        Pattern::Card => Matcher::Card,
        Pattern::Iban => Matcher::Iban,
        Pattern::UsSsn => Matcher::UsSsn,
        Pattern::Secret => Matcher::Secret,
    }
}

fn fields(names: &[String]) -> Result<Option<Matcher>, ConfigError> {
    if names.is_empty() {
        return Ok(None);
    }
    let fields = FIELDS.get_or_try(names.to_vec(), || Fields::new(names)).map_err(ConfigError::new)?;
    Ok(Some(Matcher::Fields(fields)))
}

fn expression(source: &str) -> Result<Matcher, ConfigError> {
    match EXPRESSIONS.get_or_try(source.to_owned(), || Expression::new(source)) {
        Ok(expression) => Ok(Matcher::Expression(expression)),
        Err(reason) => Err(ConfigError::new(format!("this regular expression cannot be used: {reason}"))),
    }
}

fn exemption(unless: &Exemption) -> Result<ClaimTests, ConfigError> {
    if unless.claims.is_empty() {
        return Err(ConfigError::new("name a claim, or every caller would be exempt"));
    }
    ClaimTests::new(&unless.claims)
}
