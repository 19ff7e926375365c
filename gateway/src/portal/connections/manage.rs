//! A person's connections as the home page lists them, and removing one.

use http::StatusCode;
use toolgate_core::Caller;

use super::target::{Target, unknown};
use crate::identity::connections::Revocation;
use crate::pages::{Message, redirect};
use crate::portal::visit::{Shown, Visit};
use crate::state::Server;
use crate::store::database::DatabaseError;

pub(in crate::portal) const DISCONNECT_PATH: &str = "/connections/remove";

/// One source that a person has connected to, or could.
#[expect(dead_code, reason = "for the home page")]
pub(in crate::portal) struct Listed<'a> {
    pub server: &'a str,
    pub source: &'a str,
    pub host: &'a str,
    /// In seconds since 1970. `None` unless they have a connection that can be used.
    pub connected_at: Option<u64>,
    /// Leads to the page on which they connect, or connect anew.
    pub link: String,
    /// The `action` of the form that removes the connection.
    pub remove_action: String,
    /// The value of that form's field `form`.
    pub remove_form: String,
}

/// The sources of `servers` to which `person` could connect. Which servers they may see is for the caller to say.
#[expect(dead_code, reason = "for the home page")]
pub(in crate::portal) async fn list<'a>(
    visit: &Visit<'_>,
    person: &Caller,
    servers: &[&'a Server],
) -> Result<Vec<Listed<'a>>, DatabaseError> {
    let rows = visit.settings().directory.database().connections_of(&person.issuer, &person.subject).await?;
    let mut listed = Vec::new();
    for source in servers.iter().flat_map(|server| &server.sources) {
        let Some(connector) = source.curation.connector.as_deref() else { continue };
        if connector.check_is_person(person).is_err() {
            continue;
        }
        let (server, slug) = (&*connector.server.id, connector.slug());
        listed.push(Listed {
            server,
            source: &source.choice.source,
            host: connector.host(),
            connected_at: connector.connected_at(&rows),
            link: connector.link(&visit.settings().public_url, person),
            remove_action: visit.link(&format!("{DISCONNECT_PATH}/{server}/{slug}")),
            remove_form: visit.seal_form(person, DISCONNECT_PATH, &(server, slug)),
        });
    }
    Ok(listed)
}

/// Someone whom the server no longer admits can still remove their connection.
pub(in crate::portal) async fn disconnect(visit: &Visit<'_>) -> Shown {
    if !visit.is_form() {
        return Ok(redirect(&visit.link("/")));
    }
    let rest = visit.request.uri().path().strip_prefix(DISCONNECT_PATH).unwrap_or_default();
    let ["", server_id, slug] = rest.split('/').collect::<Vec<_>>()[..] else { return Err(unknown().into()) };
    let target = Target::find(visit, server_id, slug)?;
    let person = &*target.person(visit).await?;
    let (formed_server, formed_slug): (String, String) = visit.open_form(person, DISCONNECT_PATH)?;
    if formed_server != server_id || formed_slug != slug {
        return Err(unknown().into());
    }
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
