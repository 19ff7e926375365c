//! A client's authorization request, as it is carried through the consent form and the provider.

use http::StatusCode;
use serde::{Deserialize, Serialize};

use super::error::OAuthError;
use crate::pages::Message;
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

/// What the provider is given as `state`, and so exists only after consent.
#[derive(Serialize, Deserialize)]
pub(super) struct ConsentedRequest {
    pub request: ClientRequest,
    pub verifier: String,
    pub nonce: String,
}

impl ConsentedRequest {
    pub const STEP: &str = "provider";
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
