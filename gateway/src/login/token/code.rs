//! The authorization code grant.

use serde_json::Value;

use super::request::TokenRequest;
use crate::login::audit::Audited;
use crate::login::context::Context;
use crate::login::error::{ErrorCode, OAuthError};
use crate::login::pkce::proves;
use crate::login::sign_in::{Kind, SignIn};

/// A sign-in that goes well has been audited when its code was made.
pub(super) async fn redeem(context: &Context, request: &TokenRequest) -> Result<Value, OAuthError> {
    let audited = Audited { client_id: Some(&request.client_id), ..Audited::default() };
    exchange(context, request).await.inspect_err(|error| audited.refused(context, error))
}

async fn exchange(context: &Context, request: &TokenRequest) -> Result<Value, OAuthError> {
    let directory = context.directory();
    let (code, verifier) = (request.required("code")?, request.required("code_verifier")?);
    let Some((mut sign_in, _)) = SignIn::find(directory, Kind::Code, code).await? else {
        return Err(ErrorCode::InvalidGrant.because("The code is unknown, or has expired"));
    };
    let target = request.target_of(context, &sign_in)?;
    if !proves(verifier, &sign_in.challenge) {
        return Err(ErrorCode::InvalidGrant.because("`code_verifier` does not match the challenge"));
    }
    // OAuth 2.1 lets a client leave it out.
    if request.params.get("redirect_uri").is_some_and(|uri| uri != sign_in.redirect_uri) {
        return Err(ErrorCode::InvalidGrant.because("`redirect_uri` is not that of the authorization request"));
    }
    if sign_in.generation == 0 {
        sign_in.rotate(target.login.refresh_grace);
        let response = request.answer(context, &sign_in, 0)?;
        if directory.database().update_sign_in(&sign_in.row(directory)).await? {
            return Ok(response);
        }
    }
    // Two hold the code and its verifier, and either may be the thief (RFC 6749, section 4.1.2).
    Audited::of(&sign_in).end(context, &sign_in.id, "code_reused").await?;
    Err(ErrorCode::InvalidGrant.because("The code has been used before, so its sign-in is ended"))
}
