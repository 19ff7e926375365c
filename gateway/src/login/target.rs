//! What a sign-in is for: one server, the console or the management API.

use std::sync::Arc;

use toolgate_core::json::excerpt;

use super::error::{ErrorCode, OAuthError};
use crate::identity::login::Login;
use crate::identity::{Guard, Issuer, is_same_audience};
use crate::state::{Snapshot, UrlForm, server_url};
use crate::store::database::ServerRef;

#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub guard: &'a Guard,
    pub issuer: &'a Arc<Issuer>,
    pub login: &'a Login,
    public_url: &'a str,
}

impl<'a> Target<'a> {
    /// `resource` is any of the URLs that a client may have been given.
    pub fn of_resource(snapshot: &'a Snapshot, resource: &str) -> Result<Self, OAuthError> {
        let id = id_in(&snapshot.settings.public_url, resource).ok_or_else(|| {
            ErrorCode::InvalidTarget.because(format!("`{}` is not the URL of a server here", excerpt(resource, 200)))
        })?;
        Self::of_id(snapshot, id)
    }

    pub fn of_id(snapshot: &'a Snapshot, id: &str) -> Result<Self, OAuthError> {
        let no_sign_in = || ErrorCode::InvalidTarget.because(format!("No server `{}` has sign-in", excerpt(id, 128)));
        let guard = match id {
            ServerRef::CONSOLE => &snapshot.settings.console,
            ServerRef::MANAGEMENT => &snapshot.settings.management,
            _ => {
                &snapshot.servers.get(id).ok_or_else(no_sign_in)?.server.as_ref().ok_or_else(not_loaded)?.profile.guard
            }
        };
        let guard = guard.as_ref().ok_or_else(no_sign_in)?;
        let (issuer, login) = guard.login().ok_or_else(no_sign_in)?;
        Ok(Self { guard, issuer, login, public_url: &snapshot.settings.public_url })
    }

    /// The target of a sign-in that has begun with `issuer`.
    pub fn of_sign_in(snapshot: &'a Snapshot, server: &ServerRef, issuer: &str) -> Result<Self, OAuthError> {
        // A server that is missing for a while loses nothing.
        if ServerRef::name_of_admin_path(&server.id).is_none()
            && snapshot.servers.get(&server.id).is_none_or(|entry| entry.server.is_none())
        {
            return Err(not_loaded());
        }
        match Self::of_id(snapshot, &server.id) {
            Ok(target) if target.server() == server && target.issuer.url() == issuer => Ok(target),
            _ => Err(ErrorCode::InvalidGrant.because("The server no longer takes this sign-in")),
        }
    }

    pub fn server(&self) -> &'a ServerRef {
        self.guard.server()
    }

    /// What a person is told that it is.
    pub fn name(&self) -> &'a str {
        ServerRef::name_of_admin_path(&self.server().id).unwrap_or(&self.server().id)
    }

    pub fn url(&self) -> String {
        let id = &self.server().id;
        if self.is_for_operators() { format!("{}{id}", self.public_url) } else { server_url(self.public_url, id) }
    }

    /// Refuses a `resource` that names anything else.
    pub fn check_resource(&self, resource: Option<&str>) -> Result<(), OAuthError> {
        if resource.is_some_and(|resource| id_in(self.public_url, resource) != Some(&self.server().id)) {
            return Err(ErrorCode::InvalidTarget.because("This grant is for another `resource`"));
        }
        Ok(())
    }

    pub fn is_for_operators(&self) -> bool {
        ServerRef::name_of_admin_path(&self.server().id).is_some()
    }
}

fn not_loaded() -> OAuthError {
    ErrorCode::TemporarilyUnavailable.because("The server is not being served at the moment")
}

/// The id of the server that `resource` names.
pub(super) fn id_in<'r>(public_url: &str, resource: &'r str) -> Option<&'r str> {
    let (base, path) = resource.split_at_checked(public_url.len())?;
    if !is_same_audience(public_url, base) {
        return None;
    }
    if ServerRef::name_of_admin_path(path).is_some() {
        return Some(path);
    }
    let rest = path.strip_prefix("/server/")?;
    let (id, suffix) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let forms = [UrlForm::Plain, UrlForm::TrailingSlash, UrlForm::Sse];
    forms.iter().any(|form| form.suffix() == suffix).then_some(id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_names_one_server_and_never_the_base_url() {
        let id = |resource| id_in("https://mcp.example.com", resource);
        for resource in [
            "https://mcp.example.com/server/a",
            "https://MCP.example.com/server/a/",
            "https://mcp.example.com/server/a/sse",
        ] {
            assert_eq!(id(resource), Some("a"));
        }
        for resource in [
            "https://mcp.example.com",
            "https://mcp.example.com/",
            "https://mcp.example.com/server//console",
            "https://mcp.example.com/server/a/../b",
            "https://mcp.example.com.example.net/server/a",
        ] {
            assert_eq!(id(resource), None, "{resource}");
        }
    }
}
