//! The configuration of signing in through the gateway.

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolgate_core::settings::{Period, Secret};
use toolgate_upstream::credential::ClientAuth;

use super::server::ClaimConditions;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LoginConfig {
    /// The gateway's confidential client at the provider, whose redirect URI is `<public_url>/oauth/callback`.
    pub client_id: String,
    pub client_secret: Secret,
    /// The default is `basic`, unless the provider offers only `post`.
    #[serde(default)]
    pub client_auth: Option<ClientAuth>,
    /// What the provider is asked for.
    #[serde(default = "default_scopes")]
    pub scopes: Vec<String>,
    /// More parameters for the provider's authorization endpoint. An empty value leaves one out.
    #[serde(default)]
    pub parameters: IndexMap<String, String>,
    /// Scopes that the gateway adds, by the person's claims.
    #[serde(default)]
    pub grants: Vec<ScopeGrant>,
    /// Exactly where else a code may go, besides loopback and the well-known clients.
    #[serde(default)]
    pub redirect_uris: Vec<String>,
    /// Clients that do not register.
    #[serde(default)]
    pub clients: Vec<ListedClient>,
    /// Hosts whose client ID metadata documents are fetched even from a private address, or over `http://`.
    #[serde(default)]
    pub metadata_hosts: Vec<String>,
    /// For how long a used refresh token still gets its successor.
    #[serde(default = "default_refresh_grace")]
    pub refresh_grace: Period,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScopeGrant {
    pub scopes: Vec<String>,
    /// Who gets them. `{}` is everyone who can sign in.
    pub claims: ClaimConditions,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListedClient {
    pub client_id: String,
    /// What the consent page calls it. The default is its id.
    #[serde(default)]
    pub name: Option<String>,
    /// With a secret, the client must show it at `/token` and `/revoke`.
    #[serde(default)]
    pub client_secret: Option<Secret>,
    #[serde(default)]
    pub redirect_uris: Vec<String>,
    /// The server that a request without `resource` is for.
    #[serde(default)]
    pub server: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct BrandingConfig {
    /// The default is `toolgate`.
    pub name: Option<String>,
    /// A `.svg`, `.png`, `.jpg` or `.webp` file.
    pub logo: Option<PathBuf>,
}

fn default_scopes() -> Vec<String> {
    ["openid", "email", "offline_access"].map(str::to_owned).into()
}

fn default_refresh_grace() -> Period {
    Period::seconds(120)
}
