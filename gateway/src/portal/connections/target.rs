//! The source that a page is about, and who may connect to it.

use std::sync::Arc;

use http::StatusCode;
use toolgate_core::Caller;
use toolgate_upstream::credential::{CodeFlow, TokenError};

use crate::identity::Guard;
use crate::identity::connections::Connector;
use crate::pages::Message;
use crate::portal::visit::{Instead, Shown, Visit};
use crate::telemetry::{Action, Event};

pub(super) struct Target<'a> {
    pub connector: &'a Connector,
    guard: &'a Guard,
}

impl<'a> Target<'a> {
    pub fn find(visit: &Visit<'a>, server_id: &str, slug: &str) -> Result<Self, Message> {
        let server =
            visit.snapshot.servers.get(server_id).and_then(|entry| entry.server.as_ref()).ok_or_else(unknown)?;
        let mut connectors = server.sources.iter().filter_map(|source| source.curation.connector.as_deref());
        let connector = connectors.find(|connector| connector.slug() == slug).ok_or_else(unknown)?;
        Ok(Self { connector, guard: server.profile.guard.as_ref().ok_or_else(unknown)? })
    }

    /// Who the browser is at the server's issuer.
    pub async fn person(&self, visit: &Visit<'_>) -> Result<Arc<Caller>, Instead> {
        visit.person(self.guard.login().ok_or_else(unknown)?).await
    }

    pub fn check_admits(&self, person: &Caller) -> Result<(), Message> {
        self.guard.check_person(person).map_err(|_| {
            let what = "Your account is not among those that this server admits. Nothing was connected.";
            let advice = "If you should have access, show this page to the people who run this gateway.";
            Message::new(StatusCode::FORBIDDEN, "You cannot use this server", what, advice)
        })
    }

    /// `None` where people paste a token.
    pub async fn flow(&self, more_scopes: &[String]) -> Result<Option<Arc<CodeFlow>>, Message> {
        self.connector.flow(more_scopes).await.map_err(|error| Message::unavailable(self.report(&error)))
    }

    /// Logs a failure of the third party, and returns a sentence for the person.
    pub fn report(&self, error: &TokenError) -> String {
        tracing::warn!(server = &*self.connector.server.id, "a person could not connect: {}", error.detail());
        format!("Connecting to `{}` failed: {error}.", self.connector.host())
    }

    pub fn connected(&self, visit: &Visit<'_>, person: &Caller) -> Shown {
        let Connector { server, .. } = self.connector;
        visit.audit(Event::new(Action::ConnectionMade).on(&server.id).by(person).with("host", self.connector.host()));
        let what = format!("Your calls to `{}` now use your own account at `{}`.", server.id, self.connector.host());
        let advice = "You can close this page, go back to your application and ask it to try again.";
        let message = Message::new(StatusCode::OK, "Your account is connected", what, advice);
        Ok(message.with_link("See your connections", visit.link("/")).reply(visit.settings()))
    }

    /// Says `what` came between, and leads back to the first step.
    pub fn not_connected(&self, visit: &Visit<'_>, person: &Caller, status: StatusCode, what: String) -> Instead {
        let message = Message::new(status, "Nothing was connected", what, "You can close this page, or start again.");
        message.with_link("Start again", self.connector.link(&visit.settings().public_url, person)).into()
    }
}

pub(super) fn unknown() -> Message {
    let what = "It is incomplete, or its server has been changed or removed.";
    let advice = "Check that you have copied the whole link, or ask your application to try again for a new one.";
    Message::new(StatusCode::NOT_FOUND, "This link leads nowhere", what, advice)
}
