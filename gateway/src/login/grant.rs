//! From what the provider says of a person to an access token for one server.

use serde_json::{Map, Value, json};
use toolgate_core::Caller;
use toolgate_core::caller::{Proof, now};

use super::error::{ErrorCode, OAuthError};
use super::target::Target;
use crate::identity::login::Login;
use crate::identity::{AccessToken, Check, MAX_SCOPE_BYTES, MAX_TOKEN_BYTES, ProviderToken, check_scopes};
use crate::state::Settings;

pub(super) struct Grant<'a> {
    pub target: Target<'a>,
    pub sign_in: &'a str,
    pub client_id: &'a str,
    pub person: &'a Map<String, Value>,
    /// What the provider granted.
    pub provider_scopes: &'a [String],
    /// What the client may have at most. `None` is everything.
    pub consented_scopes: Option<&'a [String]>,
    pub provider_token: Option<&'a str>,
    pub expires_at: u64,
}

impl Grant<'_> {
    /// The token response, if the server admits the person. `requested` narrows the scopes further.
    pub fn issue(&self, settings: &Settings, requested: Option<&[String]>) -> Result<Value, OAuthError> {
        let scope = self.scopes(requested).join(" ");
        let mut claims = Value::Object(self.person.clone());
        claims["aud"] = self.target.url().into();
        claims["client_id"] = self.client_id.into();
        claims["scope"] = scope.as_str().into();
        claims["exp"] = self.expires_at.into();
        let caller = Caller::new(claims, Proof::Asserted);
        // The person is not told which claim they lack, so the operator has only this line to go by.
        self.target.guard.check_person(&caller).inspect_err(|rejection| {
            let (server, issuer, subject) = (&*self.target.server().id, &caller.issuer, &caller.subject);
            if rejection.check != Check::IssuerReachable {
                tracing::info!(server, issuer, subject, "a sign-in is refused: {}", rejection.detail);
            }
        })?;

        let provider_token = match self.provider_token {
            Some(token) if self.target.guard.needs_provider_token() => ProviderToken::Enclosed(token.to_owned()),
            Some(_) => ProviderToken::LeftOut,
            None => ProviderToken::Absent,
        };
        let server = self.target.server().clone();
        let token = AccessToken { sign_in: self.sign_in.to_owned(), server, claims: caller.claims, provider_token };
        let token = token.seal(&settings.directory.sealer());
        if token.len() > MAX_TOKEN_BYTES {
            let cause = "The identity provider says more about your account than a token of 32 KiB can hold";
            return Err(ErrorCode::InvalidGrant.because(cause));
        }
        let expires_in = self.expires_at.saturating_sub(now());
        Ok(json!({"access_token": token, "token_type": "Bearer", "expires_in": expires_in, "scope": scope}))
    }

    fn scopes(&self, requested: Option<&[String]>) -> Vec<String> {
        let mut scopes = held_scopes(self.person, self.provider_scopes, self.target.login);
        scopes
            .retain(|scope| [self.consented_scopes, requested].into_iter().flatten().all(|list| list.contains(scope)));
        scopes
    }
}

/// Those that the provider granted, and those that `grants` gives to the person with these `claims`.
pub(super) fn held_scopes(claims: &Map<String, Value>, provider_scopes: &[String], login: &Login) -> Vec<String> {
    let person = Caller::new(Value::Object(claims.clone()), Proof::Asserted);
    let mut scopes: Vec<String> = Vec::new();
    for scope in provider_scopes.iter().chain(login.granted_to(&person)) {
        if !scopes.contains(scope) {
            scopes.push(scope.clone());
        }
    }
    scopes
}

/// Reads a `scope` parameter. `None` asks for all, as does `offline_access` alone, which clients add by themselves.
pub(super) fn requested_scopes(parameter: Option<&str>) -> Result<Option<Vec<String>>, OAuthError> {
    let parameter = parameter.unwrap_or_default();
    let scopes: Vec<String> = parameter.split_ascii_whitespace().map(str::to_owned).collect();
    if parameter.len() > 2 * MAX_SCOPE_BYTES || check_scopes(&scopes).is_err() {
        return Err(ErrorCode::InvalidScope.because("`scope` is malformed, or over 4096 bytes"));
    }
    Ok(scopes.iter().any(|scope| scope != "offline_access").then_some(scopes))
}
