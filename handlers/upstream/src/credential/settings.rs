//! The `credential` of a source, as configuration states it.

use std::path::PathBuf;

use indexmap::IndexMap;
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
    /// Each person's own account, which they connect by OAuth.
    #[serde(rename = "user_oauth")]
    UserOAuth(Box<UserOAuth>),
    /// Each person's own token, which they paste into a page of the gateway.
    UserToken(UserToken),
    /// One AWS identity for every caller, with which each request is signed.
    #[serde(rename = "aws_sigv4")]
    AwsSigV4(Box<AwsSigV4>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AwsSigV4 {
    pub region: String,
    /// The service's signing name, such as `execute-api`, `s3` or `bedrock-agentcore`.
    pub service: String,
    #[serde(default)]
    pub access_key_id: Option<Secret>,
    #[serde(default)]
    pub secret_access_key: Option<Secret>,
    /// For temporary keys.
    #[serde(default)]
    pub session_token: Option<Secret>,
    /// A role to assume, in place of keys.
    #[serde(default)]
    pub web_identity: Option<WebIdentity>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebIdentity {
    pub role_arn: String,
    /// The file with the token that STS takes for the role's keys. It is read again when it changes.
    pub token_file: PathBuf,
    /// The name that CloudTrail shows. The default is `toolgate`.
    #[serde(default)]
    pub session_name: Option<String>,
    /// The default is the region's own endpoint.
    #[serde(default)]
    pub sts_url: Option<HttpUrl>,
    /// Authorities to trust for `sts_url`, in place of the system's.
    #[serde(default)]
    pub tls: Tls,
    #[serde(default)]
    pub proxy: Option<Proxy>,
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct UserOAuth {
    pub authorize_url: Option<HttpUrl>,
    pub token_url: Option<HttpUrl>,
    /// Where a token is revoked when its connection is removed (RFC 7009).
    pub revoke_url: Option<HttpUrl>,
    /// The `iss` that the authorization server's responses must have (RFC 9207). With discovery, the only
    /// authorization server that an MCP server may name.
    pub issuer: Option<String>,
    pub client_id: Option<String>,
    /// Without one, the gateway is a public client.
    pub client_secret: Option<Secret>,
    /// How the secret is sent. The default is `basic`.
    pub client_auth: Option<ClientAuth>,
    /// How the gateway gets a client id at an authorization server that it has discovered.
    pub registration: ClientRegistration,
    pub scopes: Vec<String>,
    /// The `resource` parameter of RFC 8707.
    pub resource: Option<String>,
    /// More parameters for the authorization request, such as Google's `access_type: offline`.
    pub parameters: IndexMap<String, String>,
    /// Authorities to trust for `token_url`, in place of the system's.
    pub tls: Tls,
    pub proxy: Option<Proxy>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ClientRegistration {
    /// By its client ID metadata document where that can be, and otherwise by registering.
    #[default]
    Auto,
    /// By registering, for an authorization server that cannot reach the gateway.
    Dynamic,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct UserToken {
    /// Tells the person where to get a token.
    pub help: String,
    /// The header whose whole value the token is. By default it is a bearer token.
    pub header: Option<String>,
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
            Self::UserOAuth(_) => "user_oauth",
            Self::UserToken(_) => "user_token",
            Self::AwsSigV4(_) => "aws_sigv4",
        }
    }

    /// Whether the credential differs from caller to caller.
    pub fn carries_caller(&self) -> bool {
        matches!(self, Self::TokenExchange(_) | Self::OnBehalfOf(_) | Self::SignedIdentity(_)) || self.is_connection()
    }

    /// Whether each person connects their own account.
    pub fn is_connection(&self) -> bool {
        matches!(self, Self::UserOAuth(_) | Self::UserToken(_))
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
