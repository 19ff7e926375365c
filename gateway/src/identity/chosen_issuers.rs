//! Checking the issuers that a server's `auth` names.

use std::sync::Arc;

use toolgate_core::settings::{At, ConfigError, did_you_mean};

use super::issuer::{Issuer, Issuers};
use crate::config::AuthConfig;

pub(super) fn chosen_issuers(config: &AuthConfig, known: &Issuers) -> Result<Vec<Arc<Issuer>>, ConfigError> {
    let issuers = find_issuers(&config.issuers, known).at("issuers")?;
    check_issuers(&issuers).at("issuers")?;
    if issuers.is_empty() {
        check_keys_alone(config)?;
    }
    if config.claims.is_none() && issuers.iter().any(|issuer| issuer.login().is_some()) {
        return Err(ConfigError::new(
            "an issuer has `login`, so anyone whom it knows gets a token for this server; say with `claims` who is \
             admitted (`claims: {}` admits everyone who can sign in)",
        ));
    }
    Ok(issuers)
}

fn check_keys_alone(config: &AuthConfig) -> Result<(), ConfigError> {
    if !config.api_keys {
        return Err(ConfigError::new("name at least one issuer, or set `api_keys: true`").at("issuers"));
    }
    let settings =
        [("audiences", config.audiences.is_some()), ("advertised_scopes", config.advertised_scopes.is_some())];
    match settings.into_iter().find(|(_, is_set)| *is_set) {
        Some((key, _)) => Err(ConfigError::new("this has no effect without `issuers`").at(key)),
        None => Ok(()),
    }
}

fn find_issuers(names: &[String], known: &Issuers) -> Result<Vec<Arc<Issuer>>, ConfigError> {
    let mut issuers = Vec::with_capacity(names.len());
    for (position, name) in names.iter().enumerate() {
        let Some(issuer) = known.get(name) else {
            let hint = did_you_mean(name, known.keys().map(String::as_str));
            return Err(ConfigError::new(format!("no issuer is named `{name}` under `issuers`.{hint}")).at(position));
        };
        issuers.push(issuer.clone());
    }
    Ok(issuers)
}

/// Makes sure that every token leads to one issuer only.
fn check_issuers(issuers: &[Arc<Issuer>]) -> Result<(), ConfigError> {
    if issuers.iter().filter(|issuer| issuer.login().is_some()).count() > 1 {
        return Err(ConfigError::new("only one of a server's issuers can have `login`"));
    }
    if issuers.iter().filter(|issuer| issuer.introspects()).count() > 1 {
        return Err(ConfigError::new(
            "only one of a server's issuers can use introspection, or each would be shown the other's tokens",
        ));
    }
    for (position, issuer) in issuers.iter().enumerate() {
        if issuers[..position].iter().any(|earlier| earlier.url() == issuer.url()) {
            return Err(ConfigError::new("two of these issuers have the same `url`"));
        }
    }
    Ok(())
}
