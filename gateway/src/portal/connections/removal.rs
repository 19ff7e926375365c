//! Removing a connection.

use http::StatusCode;
use toolgate_core::Caller;

use super::target::Target;
use crate::identity::connections::{Connector, Revocation};
use crate::pages::{Message, redirect};
use crate::portal::visit::{Shown, Visit};
use crate::telemetry::{Action, Event};

pub(in crate::portal) const DISCONNECT_PATH: &str = "/connections/remove";

/// The field `form` that removes a connection. It is sealed, so it shows nothing of the server.
pub(in crate::portal) fn removal_form(visit: &Visit<'_>, person: &Caller, connector: &Connector) -> String {
    visit.seal_form(person, DISCONNECT_PATH, &(&connector.server.id, connector.slug()))
}

pub(in crate::portal) async fn disconnect(visit: &Visit<'_>) -> Shown {
    if !visit.is_form() {
        return Ok(redirect(&visit.link("/")));
    }
    let person = &*visit.form_sender().await?;
    let (server_id, slug): (String, String) = visit.open_form(person, DISCONNECT_PATH)?;
    let target = Target::find(visit, &server_id, &slug)?;
    let Some(revocation) = target.connector.remove(person).await? else { return Ok(redirect(&visit.link("/"))) };
    let event = Event::new(Action::ConnectionRemoved).on(&target.connector.server.id).by(person);
    visit.audit(event.with("host", target.connector.host()));
    let advice = match revocation {
        Revocation::Revoked => "The service has revoked the gateway's access too.",
        Revocation::NotPossible => {
            "The gateway has forgotten your token, but cannot revoke it. Do that in your settings at the service."
        }
        Revocation::Failed => {
            "The gateway has forgotten your token, but the service did not revoke it. Do that in your settings there."
        }
    };
    let what = match target.check_admits(person) {
        Ok(()) => format!("Calls to `{server_id}` no longer use your account at `{}`.", target.connector.host()),
        Err(_) => "The server can no longer use your account.".to_owned(),
    };
    let message = Message::new(StatusCode::OK, "The connection is removed", what, advice);
    Ok(message.with_link("Your access", visit.link("/")).reply(visit.settings()))
}
