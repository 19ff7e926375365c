//! Finding a client by its id: listed, registered, or described by a document.

use super::client::{Client, Standing};
use super::documents::{Documents, url_of};
use super::redirects::is_allowed;
use super::registration::decode;
use crate::identity::login::{ListedClient, Login};
use crate::login::error::{ErrorCode, OAuthError};
use crate::login::places::Places;
use crate::login::target::Target;
use crate::state::{Settings, Snapshot};

pub(in crate::login) async fn find(
    id: &str,
    redirect_uri: Option<&str>,
    login: &Login,
    (documents, places): (&Documents, &Places),
) -> Result<Client, OAuthError> {
    if let Some(listed) = login.clients.get(id) {
        return Ok(of_listed(id, listed));
    }
    match url_of(id) {
        Some(url) => documents.get(&url, redirect_uri, login, places).await,
        None => decode(id).ok_or_else(unknown),
    }
}

/// What people know the client `id` of the issuer with this URL as, and how far that can be trusted.
pub fn client_name(id: &str, issuer: &str, settings: &Settings) -> (String, &'static str) {
    let mut logins = settings.issuers.values().filter(|own| own.url() == issuer).filter_map(|own| own.login());
    if let Some(listed) = logins.find_map(|login| login.clients.get(id)) {
        return (listed.name.clone(), "");
    }
    match decode(id) {
        Some(client) => (client.name, "It chose this name itself"),
        None => (id.to_owned(), ""),
    }
}

/// Whether `id` is that of a client which need not be listed.
pub fn is_self_described(id: &str) -> bool {
    url_of(id).is_some() || decode(id).is_some()
}

/// Refuses a flow whose client or redirect URI has been taken out of the configuration since it began.
pub(in crate::login) fn check_still_allowed(id: &str, redirect_uri: &str, login: &Login) -> Result<(), OAuthError> {
    let is_still_allowed = match login.clients.get(id) {
        Some(listed) => of_listed(id, listed).has_redirect_uri(redirect_uri),
        None => is_self_described(id) && is_allowed(redirect_uri, login),
    };
    if is_still_allowed { Ok(()) } else { Err(unknown()) }
}

/// What the client `id` asks for: its `resource`, or else the server that it is listed with.
pub(in crate::login) fn target<'a>(
    snapshot: &'a Snapshot,
    id: &str,
    resource: Option<&str>,
) -> Result<Target<'a>, OAuthError> {
    if let Some(resource) = resource {
        return Target::of_resource(snapshot, resource);
    }
    let server = logins(&snapshot.settings).find_map(|login| login.clients.get(id)?.server.as_deref());
    let missing = || ErrorCode::InvalidTarget.because("The parameter `resource` is missing; it is the server's URL");
    Target::of_id(snapshot, server.ok_or_else(missing)?)
}

pub fn only_login(settings: &Settings) -> Option<&Login> {
    let mut logins = logins(settings);
    logins.next().filter(|_| logins.next().is_none())
}

fn logins(settings: &Settings) -> impl Iterator<Item = &Login> {
    settings.issuers.values().filter_map(|issuer| issuer.login())
}

fn of_listed(id: &str, listed: &ListedClient) -> Client {
    let redirect_uris = listed.redirect_uris.clone();
    Client { id: id.to_owned(), name: listed.name.clone(), standing: Standing::Listed, redirect_uris }
}

fn unknown() -> OAuthError {
    ErrorCode::InvalidClient.because("This application is not known here")
}
