//! The gateway's own access tokens. One is sealed, and holds all that a call needs, so no call reads the database.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use toolgate_core::Caller;
use toolgate_core::caller::{IssuedToken, Proof};
use toolgate_core::crypto::digest;

use super::prefix;
use super::seal::Sealer;
use crate::store::database::ServerRef;

pub const ACCESS_TOKEN_SECONDS: u64 = 15 * 60;

#[derive(Serialize, Deserialize)]
pub struct AccessToken {
    /// The id of the sign-in.
    pub sign_in: String,
    /// The one server that it opens.
    pub server: ServerRef,
    /// The caller's, with `exp`.
    pub claims: Value,
    pub provider_token: ProviderToken,
}

/// The provider's access token, for a source that exchanges it.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProviderToken {
    Enclosed(String),
    /// The server had no use for it. A refresh would bring it.
    LeftOut,
    /// The grant gave none.
    Absent,
}

impl AccessToken {
    pub fn seal(&self, sealer: &Sealer) -> String {
        format!("{}{}", prefix::ACCESS_TOKEN, sealer.seal_json(purpose(), self))
    }

    pub fn open(token: &str, sealer: &Sealer) -> Option<Self> {
        sealer.open_json(purpose(), token.strip_prefix(prefix::ACCESS_TOKEN)?)
    }

    /// `token` is this one, sealed.
    pub fn into_caller(self, token: &str) -> Caller {
        let provider_token = match self.provider_token {
            ProviderToken::Enclosed(token) => Some(token),
            ProviderToken::LeftOut | ProviderToken::Absent => None,
        };
        let issued = IssuedToken { token: token.to_owned(), id: self.sign_in, provider_token };
        Caller::new(self.claims, Proof::Issued(issued.into()))
    }
}

fn purpose() -> [u8; 32] {
    digest(&[b"access token"])
}
