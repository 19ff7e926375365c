//! The `credential` of a source, as configuration states it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolgate_core::settings::{HttpUrl, Period, Secret};

use crate::proxy::Proxy;
use crate::tls::Tls;

/// What goes upstream in place of the caller's token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum CredentialSettings {
    /// One token for every caller.
    Bearer(Secret),
    /// One user name and password for every caller.
    Basic(Basic),
    /// One key for every caller.
    ApiKey(ApiKey),
    /// One token for every caller, fetched with the gateway's own client.
    ClientCredentials(TokenRequest),
    /// The caller's token, exchanged for one that the API accepts (RFC 8693).
    TokenExchange(TokenRequest),
    /// The caller's token, exchanged by Entra ID's on-behalf-of flow.
    OnBehalfOf(TokenRequest),
    /// A short-lived JWT from the gateway that names the caller, the server and the tool.
    SignedIdentity(SignedIdentity),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Basic {
    pub username: String,
    pub password: Secret,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApiKey {
    /// The name of the header, query parameter or cookie.
    pub name: String,
    #[serde(rename = "in", default)]
    pub location: KeyLocation,
    pub value: Secret,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum KeyLocation {
    #[default]
    Header,
    Query,
    Cookie,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenRequest {
    pub token_url: HttpUrl,
    pub client_id: String,
    pub client_secret: Secret,
    /// How the client authenticates. The default is `basic`, and `post` for `on_behalf_of`.
    #[serde(default)]
    pub client_auth: Option<ClientAuth>,
    #[serde(default)]
    pub audience: Option<String>,
    /// The `resource` parameter of RFC 8707.
    #[serde(default)]
    pub resource: Option<String>,
    #[serde(default)]
    pub scopes: Vec<String>,
    /// Authorities to trust for `token_url`, in place of the system's.
    #[serde(default)]
    pub tls: Tls,
    #[serde(default)]
    pub proxy: Option<Proxy>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ClientAuth {
    /// In the Authorization header.
    #[default]
    Basic,
    /// In the form.
    Post,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SignedIdentity {
    /// The token's `aud`. The default is the source's URL.
    pub audience: Option<String>,
    /// Claims to copy from the caller's token, by name.
    pub claims: Vec<String>,
    /// The default is 60s. It never outlasts the caller's token.
    pub lifetime: Option<Period>,
}

impl CredentialSettings {
    /// The key that these settings stand under in the configuration.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Bearer(_) => "bearer",
            Self::Basic(_) => "basic",
            Self::ApiKey(_) => "api_key",
            Self::ClientCredentials(_) => "client_credentials",
            Self::TokenExchange(_) => "token_exchange",
            Self::OnBehalfOf(_) => "on_behalf_of",
            Self::SignedIdentity(_) => "signed_identity",
        }
    }

    /// Whether the credential differs from caller to caller.
    pub fn carries_caller(&self) -> bool {
        matches!(self, Self::TokenExchange(_) | Self::OnBehalfOf(_) | Self::SignedIdentity(_))
    }

    pub fn token_request(&self) -> Option<&TokenRequest> {
        match self {
            Self::ClientCredentials(request) | Self::TokenExchange(request) | Self::OnBehalfOf(request) => {
                Some(request)
            }
            _ => None,
        }
    }
}
