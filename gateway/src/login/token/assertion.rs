//! The enterprise grant: the identity provider lets a client in for a person, with an ID-JAG in place of a browser.

use serde_json::Value;
use toolgate_core::caller::{Proof, now};
use toolgate_core::crypto::digest;
use toolgate_core::{Caller, json};

use super::request::TokenRequest;
use crate::identity::{ACCESS_TOKEN_SECONDS, SignedToken};
use crate::login::audit::Audited;
use crate::login::clients;
use crate::login::context::Context;
use crate::login::error::{ErrorCode, OAuthError};
use crate::login::grant::Grant;
use crate::login::id_token::personal_claims;
use crate::login::places::Share;
use crate::login::sign_in::new_id;

const KIND: &str = "oauth-id-jag+jwt";
/// Its `jti` is stored for as long as it is valid.
const MAX_LIFETIME_SECONDS: u64 = 24 * 3600;

pub(super) async fn redeem(context: &Context, request: &TokenRequest) -> Result<Value, OAuthError> {
    let mut audited = Audited { client_id: Some(&request.client_id), ..Audited::default() };
    let id = new_id();
    let outcome = exchange(context, request, &id, &mut audited).await;
    match &outcome {
        Ok(_) => audited.began(context, Some(&id)),
        Err(error) => audited.refused(context, error),
    }
    outcome
}

async fn exchange<'a>(
    context: &'a Context,
    request: &TokenRequest,
    sign_in: &str,
    audited: &mut Audited<'a>,
) -> Result<Value, OAuthError> {
    let assertion = request.required("assertion")?;
    // This only chooses whose keys are tried.
    let unverified: Value = jsonwebtoken::dangerous::insecure_decode_claims(assertion).unwrap_or_default();
    let resource = request.params.get("resource").or_else(|| json::strings(&unverified["resource"]).next());
    let target = clients::target(&context.snapshot, &request.client_id, resource)?;
    audited.server = Some(&target.server().id);
    request.authenticate(target.login)?;

    let shares = [Share::Assertions, Share::AssertionsOf(target.server().id.clone())];
    let _place = context.shared.places.take(shares).ok_or_else(OAuthError::busy)?;
    let token = target.issuer.verify_signed(assertion).await?;
    let jti = check(&token, &context.settings().public_url, &request.client_id)?;
    // A client's metadata document may say that it must prove who it is.
    clients::find(&request.client_id, None, target.login, (&context.shared.documents, &context.shared.places)).await?;
    let resources = &token.claims["resource"];
    if !resources.is_null() && !json::strings(resources).any(|resource| target.check_resource(Some(resource)).is_ok()) {
        return Err(ErrorCode::InvalidTarget.because("The assertion is for another `resource`"));
    }

    // Leave to use a company's servers is no leave to administer them.
    if resources.is_null() && target.is_for_operators() {
        return Err(ErrorCode::InvalidTarget
            .because(format!("An assertion for {} must name it as its `resource`", target.name())));
    }

    let scope = &token.claims["scope"];
    let scopes: Vec<String> = json::strings(scope).flat_map(str::split_ascii_whitespace).map(str::to_owned).collect();
    let person = personal_claims(target.issuer, token.claims.clone())?;
    audited.person = Some(Caller::new(person.clone().into(), Proof::Asserted));
    let grant = Grant {
        target,
        sign_in,
        client_id: &request.client_id,
        person: &person,
        provider_scopes: &scopes,
        // Where the provider names scopes, it has decided for the person, and `grants` adds none.
        consented_scopes: (!scope.is_null()).then_some(&scopes),
        provider_token: None,
        expires_at: now() + ACCESS_TOKEN_SECONDS,
    };
    let response = grant.issue(context.settings(), request.scopes()?.as_deref())?;
    let id = digest(&[b"assertion", target.issuer.url().as_bytes(), jti.as_bytes()]);
    if !context.directory().database().spend(id, token.valid_until).await? {
        return Err(ErrorCode::InvalidGrant.because("The assertion has been used before"));
    }
    Ok(response)
}

/// Returns its `jti`.
fn check<'a>(token: &'a SignedToken, public_url: &str, client_id: &str) -> Result<&'a str, OAuthError> {
    let refuse = |fault: &str| ErrorCode::InvalidGrant.because(format!("The assertion {fault}"));
    let kind = token.kind.as_deref().unwrap_or_default().to_ascii_lowercase();
    let claims = &token.claims;
    if kind.trim_start_matches("application/") != KIND {
        return Err(refuse("does not have `typ: oauth-id-jag+jwt`"));
    }
    // With a second audience, that party could use it here.
    if !json::strings(&claims["aud"]).map(|audience| audience.trim_end_matches('/')).eq([public_url]) {
        return Err(refuse("does not have this issuer as its only audience"));
    }
    if claims["client_id"] != client_id {
        return Err(refuse("was issued to another client"));
    }
    if !claims["cnf"].is_null() {
        return Err(refuse("is bound to a key, and the gateway cannot check the proof"));
    }
    if token.valid_until > now() + MAX_LIFETIME_SECONDS {
        return Err(refuse("is valid for over a day"));
    }
    claims["jti"].as_str().filter(|jti| !jti.is_empty()).ok_or_else(|| refuse("has no `jti`"))
}
