//! The configuration of a token issuer.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolgate_core::settings::{HttpUrl, Period, Secret};
use toolgate_upstream::credential::ClientAuth;
use toolgate_upstream::{Proxy, Tls};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IssuerConfig {
    /// Exactly the tokens' `iss`. Keys are found by discovery under it, unless `jwks_url` or `jwks_file` is given.
    pub url: String,
    #[serde(default)]
    pub jwks_url: Option<HttpUrl>,
    #[serde(default)]
    pub jwks_file: Option<PathBuf>,
    /// Allowance for clock differences.
    #[serde(default = "seconds::<30>")]
    pub leeway: Period,
    /// How often keys are fetched.
    #[serde(default = "seconds::<300>")]
    pub keys_refresh: Period,
    /// Tokens with unknown keys cause at most one fetch in this time.
    #[serde(default = "seconds::<10>")]
    pub keys_cooldown: Period,
    /// A bearer token for fetching keys, where they are not public.
    #[serde(default)]
    pub keys_token: Option<Secret>,
    /// The claim that holds the audience, if not `aud`. Cognito's is `client_id`.
    #[serde(default)]
    pub audience_claim: Option<String>,
    /// How to check tokens that are not JWTs (RFC 7662).
    #[serde(default)]
    pub introspection: Option<IntrospectionConfig>,
    #[serde(default)]
    pub tls: Tls,
    #[serde(default)]
    pub proxy: Option<Proxy>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IntrospectionConfig {
    pub url: HttpUrl,
    pub client_id: String,
    pub client_secret: Secret,
    #[serde(default)]
    pub client_auth: ClientAuth,
    /// How long an answer is used, and so how long a revoked token may still work.
    #[serde(default = "seconds::<30>")]
    pub cache: Period,
}

/// Serde takes a default only as the name of a function, so the number is a generic parameter.
fn seconds<const N: u64>() -> Period {
    Period::seconds(N)
}
