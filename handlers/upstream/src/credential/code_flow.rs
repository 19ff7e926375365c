//! The authorization code flow, with the gateway as the client: of an identity provider, or of a third party.

use indexmap::IndexMap;
use toolgate_core::settings::{At, ConfigError, HttpUrl};
use url::Url;

use super::error::TokenError;
use super::oauth_client::OAuthClient;
use super::token_reply::TokenReply;

/// The gateway sets these itself, or never sends them.
const OWN_PARAMETERS: [&str; 10] = [
    "response_type",
    "response_mode",
    "client_id",
    "redirect_uri",
    "scope",
    "state",
    "nonce",
    "code_challenge",
    "code_challenge_method",
    "resource",
];

/// An authorization server's endpoints with the gateway's client there, from settings or from discovery.
#[derive(Clone)]
pub struct CodeFlow {
    pub authorize_url: HttpUrl,
    pub token: OAuthClient,
    pub revoke_url: Option<HttpUrl>,
    /// The server's own name for itself, where that is known.
    pub issuer: Option<String>,
    /// Whether its authorization responses have `iss` (RFC 9207).
    pub names_itself: bool,
    pub scopes: Vec<String>,
    /// The `resource` parameter of RFC 8707.
    pub resource: Option<String>,
    /// More for the authorization request. One with an empty value is left out.
    pub parameters: IndexMap<String, String>,
}

pub struct AuthorizationRequest<'a> {
    pub redirect_uri: &'a str,
    pub state: &'a str,
    /// Empty where no ID token is wanted.
    pub nonce: &'a str,
    pub code_challenge: &'a str,
}

impl CodeFlow {
    /// Refuses a parameter that would take the place of one of the flow's own.
    pub fn check_parameters(parameters: &IndexMap<String, String>) -> Result<(), ConfigError> {
        match parameters.keys().find(|name| OWN_PARAMETERS.contains(&name.as_str())) {
            Some(name) => Err(ConfigError::new("the gateway decides this parameter")).at(name),
            None => Ok(()),
        }
    }

    pub fn authorization_url(&self, request: AuthorizationRequest<'_>) -> Url {
        let scope = self.scopes.join(" ");
        let own = [
            ("response_type", "code"),
            ("client_id", &self.token.id),
            ("redirect_uri", request.redirect_uri),
            ("scope", &scope),
            ("state", request.state),
            ("nonce", request.nonce),
            ("code_challenge", request.code_challenge),
            ("code_challenge_method", "S256"),
            ("resource", self.resource.as_deref().unwrap_or_default()),
        ];
        let configured = self.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let added: Vec<_> = own.into_iter().chain(configured).filter(|(_, value)| !value.is_empty()).collect();
        // No parameter may come twice (RFC 6749, section 3.1).
        let kept = self.authorize_url.0.query_pairs().filter(|(name, _)| added.iter().all(|(own, _)| name != own));
        let mut url = self.authorize_url.0.clone();
        url.query_pairs_mut().clear().extend_pairs(kept).extend_pairs(&added);
        url
    }

    /// Whether an authorization response with this `iss` can be from this server.
    pub fn has_sent(&self, iss: Option<&str>) -> bool {
        match (iss, &self.issuer) {
            (None, _) => !self.names_itself,
            (Some(iss), Some(issuer)) => iss == issuer,
            (Some(iss), None) => Url::parse(iss).is_ok_and(|iss| {
                [&self.authorize_url, &self.token.url].iter().any(|url| url.0.origin() == iss.origin())
            }),
        }
    }

    pub async fn redeem(&self, code: &str, redirect_uri: &str, verifier: &str) -> Result<TokenReply, TokenError> {
        let grant_type = ("grant_type", "authorization_code");
        self.ask(vec![grant_type, ("code", code), ("redirect_uri", redirect_uri), ("code_verifier", verifier)]).await
    }

    /// The reply has the old refresh token if the server gave no new one.
    pub async fn refresh(&self, refresh_token: &str) -> Result<TokenReply, TokenError> {
        let mut reply = self.ask(vec![("grant_type", "refresh_token"), ("refresh_token", refresh_token)]).await?;
        reply.refresh_token.get_or_insert_with(|| refresh_token.to_owned());
        Ok(reply)
    }

    /// Revokes a token as in RFC 7009, if there is a `revoke_url`.
    pub async fn revoke(&self, token: &str, type_hint: &str) -> Result<(), TokenError> {
        let Some(url) = &self.revoke_url else { return Ok(()) };
        let fields = [("token", token), ("token_type_hint", type_hint)];
        let reply = self.token.post_to(url, &fields).await.map_err(TokenError::NoReply)?;
        match TokenReply::read(&reply) {
            Err(refusal @ TokenError::Refused { .. }) => Err(refusal),
            _ => Ok(()),
        }
    }

    async fn ask<'a>(&'a self, mut fields: Vec<(&'a str, &'a str)>) -> Result<TokenReply, TokenError> {
        fields.extend(self.resource.as_deref().map(|resource| ("resource", resource)));
        let reply = TokenReply::read(&self.token.post(&fields).await.map_err(TokenError::NoReply)?)?;
        // Services give their bearer tokens all sorts of types, so only those that need a proof are refused.
        let needs_proof = |kind: &str| ["dpop", "mac", "pop"].iter().any(|bound| kind.eq_ignore_ascii_case(bound));
        if reply.token_type.as_deref().is_some_and(needs_proof) {
            return Err(TokenError::NotBearer);
        }
        Ok(reply)
    }
}
