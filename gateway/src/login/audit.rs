//! The audit lines of sign-ins.

use toolgate_core::Caller;

use super::context::Context;
use super::error::{ErrorCode, OAuthError};
use super::sign_in::SignIn;
use crate::store::database::DatabaseError;
use crate::telemetry::{Action, Event, Outcome};

/// A sign-in as far as it is known.
#[derive(Default)]
pub(super) struct Audited<'a> {
    /// The id of the server, or that of the console or the pages.
    pub server: Option<&'a str>,
    pub client_id: Option<&'a str>,
    /// Only someone whom the provider has vouched for.
    pub person: Option<Caller>,
}

impl<'a> Audited<'a> {
    pub fn of(sign_in: &'a SignIn) -> Self {
        let person = Some(sign_in.session.person());
        Self { server: Some(&sign_in.server.id), client_id: Some(&sign_in.client_id), person }
    }

    pub fn began(&self, context: &Context, id: Option<&str>) {
        context.audit(self.event(Action::SignIn).with("sign_in", id));
    }

    pub fn refused(&self, context: &Context, error: &OAuthError) {
        let outcome = match error.code {
            ErrorCode::ServerError | ErrorCode::TemporarilyUnavailable => Outcome::Error,
            _ if self.person.is_some() => Outcome::Forbidden,
            _ => Outcome::Unauthenticated,
        };
        context.audit(self.event(Action::SignIn).outcome(outcome).with("reason", error.description.as_str()));
    }

    /// Ends the sign-in, and says why.
    pub async fn end(&self, context: &Context, id: &str, reason: &'static str) -> Result<(), DatabaseError> {
        context.directory().end_sign_in(id).await?;
        context.audit(self.event(Action::SignInEnded).with("sign_in", id).with("reason", reason));
        Ok(())
    }

    fn event(&self, action: Action) -> Event<'_> {
        let mut event = Event::new(action).by(self.person.as_ref());
        if let Some(server) = self.server {
            event = event.on(server);
        }
        if let Some(client_id) = self.client_id {
            event = event.through(client_id);
        }
        event
    }
}
