//! What is known of a client.

use std::fmt;

use toolgate_core::json::{excerpt, is_invisible};

use super::redirects::{is_allowed, matches};
use crate::identity::login::Login;
use crate::login::error::{ErrorCode, OAuthError};

const MAX_NAME_CHARS: usize = 80;

#[derive(Clone)]
pub struct Client {
    pub id: String,
    pub name: String,
    pub standing: Standing,
    pub redirect_uris: Vec<String>,
}

/// Who vouches for a client's name.
#[derive(Clone, PartialEq)]
pub enum Standing {
    Listed,
    /// The host that has its metadata document.
    PublishedAt(String),
    Registered,
}

impl Client {
    /// The URI that the code goes to. A client with only one need not name it.
    pub(in crate::login) fn redirect_uri(&self, asked: Option<&str>, login: &Login) -> Result<String, OAuthError> {
        let uri = match (asked, &self.redirect_uris[..]) {
            (Some(uri), _) => uri,
            (None, [only]) => only,
            (None, _) => return Err(OAuthError::missing("redirect_uri")),
        };
        let refuse = |cause: &str| {
            let message = format!("The application wants your access sent to {}, {cause}", excerpt(uri, 200));
            Err(ErrorCode::InvalidRedirectUri.because(message))
        };
        if !self.has_redirect_uri(uri) {
            return refuse("which is not one of its own addresses");
        }
        if self.standing != Standing::Listed && !is_allowed(uri, login) {
            return refuse("which the gateway does not list in `login.redirect_uris`");
        }
        Ok(uri.to_owned())
    }

    pub fn has_redirect_uri(&self, uri: &str) -> bool {
        self.redirect_uris.iter().any(|registered| matches(registered, uri))
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Listed => write!(formatter, "Listed by the people who run this gateway"),
            Self::PublishedAt(host) => write!(formatter, "Its name is published by {host}"),
            Self::Registered => write!(formatter, "It chose this name itself"),
        }
    }
}

/// A stranger's name for a client, as one short line without characters that hide or reorder text.
pub fn plain_name(name: Option<&str>) -> String {
    let is_hidden = |character: char| (character.is_control() || is_invisible(character)) && !character.is_whitespace();
    let shown = name.unwrap_or_default().replace(is_hidden, "");
    let line = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    let name: String = line.chars().take(MAX_NAME_CHARS).collect();
    if name.is_empty() { "An unnamed application".to_owned() } else { name.trim_end().to_owned() }
}
