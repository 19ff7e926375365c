//! A sign-in, as it is carried through the consent form and the provider.

use http::StatusCode;
use serde::{Deserialize, Serialize};

use super::browser::Browser;
use super::error::OAuthError;
use super::pkce::{challenge_of, random_text};
use crate::identity::Issuer;
use crate::identity::login::{AuthorizationRequest, Login};
use crate::pages::{Message, Reply, redirect};
use crate::state::Settings;
use crate::store::database::ServerRef;

pub(super) const CALLBACK_PATH: &str = "/oauth/callback";

/// The redirect URI that the provider must know.
pub fn callback_url(settings: &Settings) -> String {
    format!("{}{CALLBACK_PATH}", settings.public_url)
}

#[derive(Serialize, Deserialize)]
pub(super) struct ClientRequest {
    pub client_id: String,
    pub client_name: String,
    pub back: WayBack,
    pub challenge: String,
    /// `None` asks for all.
    pub scopes: Option<Vec<String>>,
    pub server: ServerRef,
    pub issuer: String,
}

/// Where the client waits. The URI has been checked.
#[derive(Serialize, Deserialize)]
pub(super) struct WayBack {
    pub redirect_uri: String,
    pub state: Option<String>,
}

/// One of the gateway's own pages wants to know who the person is.
#[derive(Serialize, Deserialize)]
pub(super) struct PageRequest {
    pub provider: ProviderRef,
    /// What follows `public_url` in the page's URL.
    pub path: String,
}

/// Names the `login` of one issuer. Two clients at one provider may be told different things about a person.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct ProviderRef {
    issuer: String,
    client_id: String,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Purpose {
    /// The person has consented to it.
    Client(ClientRequest),
    Pages(PageRequest),
}

/// What the provider is given as `state`.
#[derive(Serialize, Deserialize)]
pub(super) struct Flow {
    pub purpose: Purpose,
    pub verifier: String,
    pub nonce: String,
}

impl Flow {
    const STEP: &str = "provider";

    /// Sends `browser` to the provider.
    pub async fn begin(
        purpose: Purpose,
        login: &Login,
        browser: &Browser<'_>,
        settings: &Settings,
    ) -> Result<Reply, OAuthError> {
        let flow = Self { purpose, verifier: random_text(), nonce: random_text() };
        let authorization = AuthorizationRequest {
            redirect_uri: &callback_url(settings),
            state: &browser.seal(Self::STEP, &flow),
            nonce: &flow.nonce,
            code_challenge: &challenge_of(&flow.verifier),
        };
        Ok(redirect(login.provider.authorization_url(authorization).await?.as_str()))
    }

    pub fn open(browser: &Browser<'_>, state: &str) -> Option<Self> {
        browser.open(Self::STEP, state)
    }
}

impl ProviderRef {
    pub fn of(issuer: &Issuer, login: &Login) -> Self {
        Self { issuer: issuer.url().to_owned(), client_id: login.provider.client_id().to_owned() }
    }

    /// `None` if the configuration no longer has it.
    pub fn find<'a>(&self, settings: &'a Settings) -> Option<(&'a Issuer, &'a Login)> {
        let mut logins = settings.issuers.values().filter_map(|issuer| Some((&**issuer, issuer.login()?)));
        logins.find(|(issuer, login)| Self::of(issuer, login) == *self)
    }
}

impl WayBack {
    pub fn with_code(&self, code: String, settings: &Settings) -> String {
        self.url(&[("code", code)], settings)
    }

    pub fn with_error(&self, error: &OAuthError, settings: &Settings) -> String {
        self.url(&error.members(), settings)
    }

    fn url(&self, members: &[(&str, String)], settings: &Settings) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(members).extend_pairs(self.state.iter().map(|state| ("state", state)));
        let separator = if self.redirect_uri.contains('?') { '&' } else { '?' };
        format!("{}{separator}{}", self.redirect_uri, query.append_pair("iss", &settings.public_url).finish())
    }
}

/// For a step that does not open in this browser.
pub(super) fn stale_step() -> Message {
    Message::new(
        StatusCode::BAD_REQUEST,
        "This sign-in is no longer valid",
        "It was finished already, took over 15 minutes, or was begun in another browser.",
        "Go back to your application and sign in again. This site needs its cookie for that. If somebody sent you \
         this link, do not use it.",
    )
}
