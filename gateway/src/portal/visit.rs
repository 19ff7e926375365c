//! One request for a page: who is asking, and whether a form is their own.

use std::sync::Arc;

use askama::Template;
use http::{Method, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use toolgate_core::Caller;

use crate::identity::Issuer;
use crate::identity::login::Login;
use crate::login::{Browser, PageSession};
use crate::pages::{Message, Params, Reply, Request, page, root_path};
use crate::state::{Gateway, Settings, Snapshot};
use crate::store::database::DatabaseError;
use crate::telemetry::Event;

/// It travels in the provider's URL.
const MAX_PATH_BYTES: usize = 4096;

pub(super) struct Visit<'a> {
    pub gateway: &'a Gateway,
    pub snapshot: &'a Arc<Snapshot>,
    pub request: &'a Request,
    /// Those of the form in a POST, and else of the query.
    pub params: Params,
    pub browser: &'a Browser<'a>,
}

pub(super) type Shown = Result<Reply, Instead>;

/// What the browser gets in place of the page.
pub(super) enum Instead {
    Message(Message),
    /// A redirect to the provider.
    SignIn(Box<Reply>),
}

impl Visit<'_> {
    pub fn settings(&self) -> &Settings {
        &self.snapshot.settings
    }

    pub fn audit(&self, event: Event<'_>) {
        self.gateway.telemetry.audit_event(event.during(self.request));
    }

    pub fn is_form(&self) -> bool {
        self.request.method() == Method::POST
    }

    /// Who this browser is at an issuer. If that is not known, it signs in and comes back to this URL by GET.
    ///
    /// Whether a server admits the person is for its guard to say.
    pub async fn person(&self, (issuer, login): (&Arc<Issuer>, &Login)) -> Result<Arc<Caller>, Instead> {
        let session = PageSession::of(self.request, self.settings()).await?;
        if let Some(session) = session.filter(|session| session.is_with(issuer, login)) {
            return Ok(session.person);
        }
        let path = self.request.uri().path_and_query().map_or("/", |path| path.as_str());
        if path.len() > MAX_PATH_BYTES {
            let (what, advice) = ("It has over 4096 characters.", "Check that you have copied nothing but the link.");
            return Err(Message::new(StatusCode::URI_TOO_LONG, "This address is too long", what, advice).into());
        }
        let redirect = PageSession::ask_provider((issuer, login), path, self.browser, self.settings()).await?;
        Err(Instead::SignIn(redirect.into()))
    }

    /// Who has posted a form. Signing in again would lose the form without a word.
    pub async fn form_sender(&self) -> Result<Arc<Caller>, Message> {
        Ok(PageSession::of(self.request, self.settings()).await?.ok_or_else(stale_form)?.person)
    }

    /// The value of a form's hidden field `form`. It opens only in this browser, for this person and `purpose`.
    pub fn seal_form(&self, person: &Caller, purpose: &str, value: &impl Serialize) -> String {
        self.browser.seal(purpose, &(&person.issuer, &person.subject, value))
    }

    /// What [`Visit::seal_form`] put in the form that was posted.
    pub fn open_form<T: DeserializeOwned>(&self, person: &Caller, purpose: &str) -> Result<T, Message> {
        let sealed = self.params.get("form").filter(|_| self.is_form()).unwrap_or_default();
        match self.browser.open::<(String, String, T)>(purpose, sealed) {
            Some((issuer, subject, value)) if issuer == person.issuer && subject == person.subject => Ok(value),
            _ => Err(stale_form()),
        }
    }

    /// What a page links to for `path` under `public_url`.
    pub fn link(&self, path: &str) -> String {
        format!("{}{path}", root_path(self.settings()))
    }

    pub fn page(&self, title: &str, content: &impl Template) -> Reply {
        page(self.settings(), StatusCode::OK, title, content)
    }
}

pub(super) fn stale_form() -> Message {
    Message::new(
        StatusCode::BAD_REQUEST,
        "This form is no longer valid",
        "It is over 15 minutes old, or was made for another browser or account. Nothing was changed.",
        "Go back, reload the page and try again.",
    )
}

impl From<Message> for Instead {
    fn from(message: Message) -> Self {
        Self::Message(message)
    }
}

impl From<DatabaseError> for Instead {
    fn from(error: DatabaseError) -> Self {
        Self::Message(error.into())
    }
}
