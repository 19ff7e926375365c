//! The configuration of a token issuer.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolgate_core::settings::{ConfigError, HttpUrl, Period, Secret, not_null};
use toolgate_upstream::credential::ClientAuth;
use toolgate_upstream::{Proxy, Tls};

use super::login::LoginConfig;

const DEFAULT_KEYS_REFRESH: Duration = Duration::from_secs(300);
const MIN_KEYS_REFRESH: Duration = Duration::from_secs(1);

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
    /// How often keys are fetched. The default is 5m.
    #[serde(default)]
    pub keys_refresh: Option<Period>,
    /// Tokens with unknown keys cause at most one fetch in this time.
    #[serde(default = "seconds::<10>")]
    pub keys_cooldown: Period,
    /// A bearer token for fetching keys, where they are not public.
    #[serde(default)]
    pub keys_token: Option<Secret>,
    /// The claim that holds the audience, if not `aud`. Cognito's is `client_id`.
    #[serde(default)]
    pub audience_claim: Option<String>,
    /// The claim that names the caller, if not `sub`. Entra ID's is `oid`.
    #[serde(default)]
    pub subject_claim: Option<String>,
    /// The issuer's access tokens have `at_hash` and `nonce`, as Dex's do. Its ID tokens may then pass for them.
    #[serde(default)]
    pub allow_at_hash: bool,
    /// How to check tokens that are not JWTs (RFC 7662).
    #[serde(default)]
    pub introspection: Option<IntrospectionConfig>,
    /// Lets people sign in through the gateway, with any client.
    #[serde(default, deserialize_with = "not_null")]
    pub login: Option<LoginConfig>,
    #[serde(default)]
    pub tls: Tls,
    #[serde(default)]
    pub proxy: Option<Proxy>,
}

impl IssuerConfig {
    pub fn keys_refresh(&self) -> Duration {
        self.keys_refresh.map_or(DEFAULT_KEYS_REFRESH, |period| period.0)
    }

    /// Refuses a setting that the others leave without effect.
    pub fn refuse_idle_settings(&self) -> Result<(), ConfigError> {
        if self.jwks_file.is_some() {
            let settings = [
                ("keys_refresh", self.keys_refresh.is_some()),
                ("keys_token", self.keys_token.is_some()),
                ("proxy", self.proxy.is_some() && self.introspection.is_none() && self.login.is_none()),
            ];
            if let Some((key, _)) = settings.into_iter().find(|(_, is_idle)| *is_idle) {
                return Err(ConfigError::new("this has no effect beside `jwks_file`, as no keys are fetched").at(key));
            }
        }
        if self.keys_refresh() < MIN_KEYS_REFRESH {
            return Err(ConfigError::new(format!("give at least {MIN_KEYS_REFRESH:?}")).at("keys_refresh"));
        }
        if self.tls != Tls::default() && !self.may_use_tls() {
            return Err(ConfigError::new("this has no effect, because nothing is fetched over `https://`").at("tls"));
        }
        Ok(())
    }

    fn may_use_tls(&self) -> bool {
        // Discovery may lead anywhere.
        let discovers = self.login.is_some() || (self.jwks_file.is_none() && self.jwks_url.is_none());
        let introspection = self.introspection.as_ref().map(|introspection| &introspection.url);
        let urls = [self.jwks_url.as_ref(), introspection, self.proxy.as_ref().map(|proxy| &proxy.url)];
        discovers || urls.into_iter().flatten().any(|url| url.0.scheme() == "https")
    }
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
