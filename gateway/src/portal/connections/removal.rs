//! Removing a connection.

use http::StatusCode;
use toolgate_core::Caller;

use super::target::{Target, unknown};
use crate::identity::connections::{Connector, Revocation};
use crate::pages::{Message, redirect};
use crate::portal::visit::{Shown, Visit};

pub(in crate::portal) const DISCONNECT_PATH: &str = "/connections/remove/";

/// The `action` of the form that removes a connection, and the value of its field `form`.
pub(in crate::portal) fn removal_form(visit: &Visit<'_>, person: &Caller, connector: &Connector) -> (String, String) {
    let path = format!("{DISCONNECT_PATH}{}/{}", connector.server.id, connector.slug());
    (visit.link(&path), visit.seal_form(person, &path, &()))
}

pub(in crate::portal) async fn disconnect(visit: &Visit<'_>) -> Shown {
    if !visit.is_form() {
        return Ok(redirect(&visit.link("/")));
    }
    let path = visit.request.uri().path();
    let (server_id, slug) =
        path.strip_prefix(DISCONNECT_PATH).and_then(|rest| rest.split_once('/')).ok_or_else(unknown)?;
    let target = Target::find(visit, server_id, slug)?;
    let person = &*target.person(visit).await?;
    visit.open_form::<()>(person, path)?;
    let advice = match target.connector.remove(person).await? {
        None => return Ok(redirect(&visit.link("/"))),
        Some(Revocation::Revoked) => "The service has revoked the gateway's access too.",
        Some(Revocation::NotPossible) => {
            "The gateway has forgotten your token, but cannot revoke it. Do that in your settings at the service."
        }
        Some(Revocation::Failed) => {
            "The gateway has forgotten your token, but the service did not revoke it. Do that in your settings there."
        }
    };
    let what = format!("Calls to `{server_id}` no longer use your account at `{}`.", target.connector.host());
    let message = Message::new(StatusCode::OK, "The connection is removed", what, advice);
    Ok(message.with_link("Your access", visit.link("/")).reply(visit.settings()))
}
