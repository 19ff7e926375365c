//! Warnings about the settings of sign-in.

use indexmap::IndexSet;
use toolgate_core::settings::{ConfigError, did_you_mean};

use crate::config::{Config, LoginConfig};
use crate::identity::Guard;
use crate::policy::SpecScopes;
use crate::state::{Server, Snapshot};

const REMEDY: &str = "add what is needed to the issuer's `login.scopes` or `login.grants`";
/// How many of a spec's scopes a warning names.
const MAX_NAMED: usize = 10;

/// Warns of the scopes that the server asks for, and that nobody who signs in can have.
pub fn of_server(server: &Server) -> Vec<ConfigError> {
    let Some((_, login)) = server.profile.guard.as_ref().and_then(Guard::login) else { return Vec::new() };
    let is_impossible = |scope: &&String| !login.possible_scopes().any(|possible| possible == *scope);
    let mut warnings = Vec::new();
    for scope in server.profile.policy.granting_scopes().iter().filter(is_impossible) {
        warnings.push(ConfigError::new(format!("sign-in can never give the scope `{scope}`; {REMEDY}")).at("allow"));
    }
    for (position, source) in server.sources.iter().enumerate() {
        if source.spec_scopes != SpecScopes::Required {
            continue;
        }
        let mut lacking = IndexSet::new();
        for (alternatives, _) in source.view.catalogue.by_security() {
            let nearest = alternatives.iter().min_by_key(|scopes| scopes.iter().filter(is_impossible).count());
            lacking.extend(nearest.into_iter().flatten().filter(is_impossible).map(String::as_str));
        }
        if !lacking.is_empty() {
            lacking.sort_unstable();
            let more = if lacking.len() > MAX_NAMED { " and more" } else { "" };
            let named = lacking.into_iter().take(MAX_NAMED).collect::<Vec<_>>().join("`, `");
            let message = format!("sign-in can never give `{named}`{more}, which tools need; {REMEDY}");
            warnings.push(ConfigError::new(message).at("scopes_from_spec").at(position).at("sources"));
        }
    }
    warnings
}

/// Warns of the main file's settings that have no effect.
pub fn of_main_file(config: &Config, snapshot: &Snapshot) -> Vec<ConfigError> {
    let mut warnings = Vec::new();
    for (name, issuer) in &config.issuers {
        let Some(login) = &issuer.login else { continue };
        let of_login = of_login(name, login, config, snapshot);
        warnings.extend(of_login.into_iter().map(|warning| warning.at("login").at(name).at("issuers")));
    }
    let has_login = config.issuers.values().any(|issuer| issuer.login.is_some());
    if !has_login && (config.branding.name.is_some() || config.branding.logo.is_some()) {
        let message = "this has no effect, because no issuer has `login`, and so nobody is shown a page";
        warnings.push(ConfigError::new(message).at("branding"));
    }
    warnings
}

fn of_login(issuer: &str, login: &LoginConfig, config: &Config, snapshot: &Snapshot) -> Vec<ConfigError> {
    let names_issuer = |guard: &Option<Guard>| guard.iter().flat_map(Guard::issuers).any(|(name, _)| name == issuer);
    // A cluster may have servers that `check` is not shown.
    let knows_all_servers = config.kubernetes.is_none();
    let mut warnings = Vec::new();
    let may_be_used = names_issuer(&snapshot.settings.console)
        || names_issuer(&snapshot.settings.management)
        || snapshot
            .servers
            .values()
            .any(|entry| entry.server.as_ref().is_none_or(|server| names_issuer(&server.profile.guard)));
    if knows_all_servers && !may_be_used {
        warnings.push(ConfigError::new("this has no effect, because no server names the issuer"));
    }
    for (position, client) in login.clients.iter().enumerate() {
        let Some(id) = &client.server else { continue };
        let message = match snapshot.servers.get(id.as_str()).map(|entry| &entry.server) {
            None if knows_all_servers => {
                format!("there is no server `{id}`.{}", did_you_mean(id, snapshot.servers.keys().map(|id| &**id)))
            }
            Some(Some(server)) if !names_issuer(&server.profile.guard) => {
                format!("the server `{id}` has no sign-in with `{issuer}`")
            }
            _ => continue,
        };
        warnings.push(ConfigError::new(message).at("server").at(position).at("clients"));
    }
    warnings
}
