//! A client's form, and who the client says that it is.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::AUTHORIZATION;
use percent_encoding::percent_decode_str;
use serde_json::Value;
use toolgate_core::crypto::{digest, is_same_secret};

use crate::identity::login::Login;
use crate::login::clients::{check_still_allowed, is_self_described};
use crate::login::context::Context;
use crate::login::error::{ErrorCode, OAuthError};
use crate::login::grant::requested_scopes;
use crate::login::sign_in::{Kind, SignIn};
use crate::login::target::Target;
use crate::pages::{Params, Request};

pub(super) struct TokenRequest {
    pub params: Params,
    pub client_id: String,
    /// Each way to read the secret that it showed.
    secrets: Vec<String>,
}

impl TokenRequest {
    pub fn new(request: &Request) -> Result<Self, OAuthError> {
        let params =
            Params::parse(request.body()).map_err(|error| ErrorCode::InvalidRequest.because(error.to_string()))?;
        if params.get("client_assertion").is_some() {
            return Err(ErrorCode::InvalidClient
                .because("`client_assertion` is not supported; the metadata lists the methods of authentication"));
        }
        let (client_id, mut secrets) = match basic_credentials(request)? {
            Some((id, secret)) => {
                // RFC 6749 has both form-encoded, which many clients leave undone.
                let decode = |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
                (decode(&id), vec![decode(&secret), secret])
            }
            None => {
                let id = params.get("client_id").ok_or_else(|| OAuthError::missing("client_id"))?;
                (id.to_owned(), params.get("client_secret").map(str::to_owned).into_iter().collect())
            }
        };
        if params.get("client_id").is_some_and(|id| id != client_id) {
            return Err(ErrorCode::InvalidRequest.because("The header and the form name different clients"));
        }
        // A client may use only one method (RFC 6749, section 2.3), but some send their one secret both ways.
        if params.get("client_secret").is_some_and(|secret| secrets.iter().all(|shown| shown != secret)) {
            return Err(ErrorCode::InvalidRequest.because("The header and the form have different secrets"));
        }
        secrets.retain(|secret| !secret.is_empty());
        Ok(Self { params, client_id, secrets })
    }

    pub fn required(&self, name: &str) -> Result<&str, OAuthError> {
        self.params.get(name).ok_or_else(|| OAuthError::missing(name))
    }

    pub fn scopes(&self) -> Result<Option<Vec<String>>, OAuthError> {
        requested_scopes(self.params.get("scope"))
    }

    /// Refuses a client that is no longer listed, or whose secret is not the listed one.
    pub fn authenticate(&self, login: &Login) -> Result<(), OAuthError> {
        match login.clients.get(&self.client_id).map(|listed| &listed.secret) {
            Some(Some(secret)) => {
                let wanted = digest(&[secret.expose().as_bytes()]);
                if !self.secrets.iter().any(|shown| is_same_secret(&digest(&[shown.as_bytes()]), &wanted)) {
                    return Err(ErrorCode::InvalidClient.because("The client's secret is missing or wrong"));
                }
                Ok(())
            }
            Some(None) if self.secrets.is_empty() => Ok(()),
            // Whoever gave the client a secret believes that it is checked.
            Some(None) => Err(ErrorCode::InvalidClient.because("This client is listed without a `client_secret`")),
            None if is_self_described(&self.client_id) => Ok(()),
            None => Err(ErrorCode::InvalidClient.because("This client is not known here")),
        }
    }

    /// What `sign_in` is for, if this request may act on it.
    pub fn target_of<'a>(&self, context: &'a Context, sign_in: &SignIn) -> Result<Target<'a>, OAuthError> {
        if sign_in.client_id != self.client_id {
            return Err(ErrorCode::InvalidGrant.because("This grant was issued to another client"));
        }
        let target = Target::of_sign_in(&context.snapshot, &sign_in.server, sign_in.session.issuer())?;
        self.authenticate(target.login)?;
        // A client that is not listed is trusted only for where its code went, and the operator can take that back.
        if !target.login.clients.contains_key(&self.client_id)
            && check_still_allowed(&self.client_id, &sign_in.redirect_uri, target.login).is_err()
        {
            return Err(ErrorCode::InvalidGrant.because("The gateway no longer allows this client's redirect URI"));
        }
        target.check_resource(self.params.get("resource"))?;
        Ok(target)
    }

    /// The token response to the use of the token of `generation`.
    pub fn answer(&self, context: &Context, sign_in: &SignIn, generation: u64) -> Result<Value, OAuthError> {
        let grant = sign_in.grant(self.target_of(context, sign_in)?);
        let mut response = grant.issue(context.settings(), self.scopes()?.as_deref())?;
        if sign_in.session.refresh_token.is_some() {
            response["refresh_token"] = sign_in.token(Kind::RefreshToken, generation + 1).into();
        }
        Ok(response)
    }
}

/// `None` also for another scheme, since some clients send a server's bearer token with every request.
fn basic_credentials(request: &Request) -> Result<Option<(String, String)>, OAuthError> {
    let header = request.headers().get(AUTHORIZATION).and_then(|header| header.to_str().ok()?.split_once(' '));
    let Some((_, encoded)) = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic")) else { return Ok(None) };
    let decoded = BASE64_STANDARD.decode(encoded.trim()).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    match decoded.as_deref().and_then(|text| text.split_once(':')) {
        Some((id, secret)) => Ok(Some((id.to_owned(), secret.to_owned()))),
        None => Err(ErrorCode::InvalidClient.because("The `Basic` credentials are malformed")),
    }
}
