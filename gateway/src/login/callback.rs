//! `/oauth/callback`: the provider says who the person is, and the client gets its code.

use http::StatusCode;
use toolgate_core::caller::now;
use toolgate_core::crypto::digest;
use toolgate_core::json::excerpt;

use super::browser::{Browser, STEP_SECONDS};
use super::clients;
use super::context::Context;
use super::error::{ErrorCode, OAuthError};
use super::flow::{ClientRequest, ConsentedRequest, callback_url, stale_step};
use super::id_token::verified_claims;
use super::places::Share;
use super::sign_in::{Kind, ProviderSession, SignIn};
use super::target::Target;
use crate::identity::login::ProviderError;
use crate::pages::{Message, Params, Reply, Request, redirect};

pub(super) async fn respond(context: &Context, request: &Request, params: &Params) -> Result<Reply, Message> {
    let settings = context.settings();
    let state = params.get("state").unwrap_or_default();
    let consented: ConsentedRequest =
        Browser::of(request, settings).open(ConsentedRequest::STEP, state).ok_or_else(stale_step)?;
    let client = &consented.request;
    let target = Target::of_sign_in(&context.snapshot, &client.server, &client.issuer)?;
    clients::check_still_allowed(&client.client_id, &client.back.redirect_uri, target.login)?;
    if !target.login.provider.has_sent(params.get("iss")).await.map_err(OAuthError::from)? {
        return Err(ErrorCode::InvalidRequest.because("The answer is not from this server's identity provider").into());
    }
    let Some(code) = params.get("code") else {
        return Ok(redirect(&client.back.with_error(&providers_refusal(params), settings)));
    };

    let session = meet_person(context, target, &consented, code).await?;
    let sign_in = SignIn::new(client, session);
    // The person learns why here, where a client would only say that it failed.
    if let Err(error) = sign_in.grant(target).issue(settings, None) {
        return Err(not_admitted(context, client, &sign_in, error));
    }
    sign_in.insert(context.directory()).await.map_err(OAuthError::from)?;
    Ok(redirect(&client.back.with_code(sign_in.token(Kind::Code, 0), settings)))
}

/// Redeems the provider's code, and spends the request.
async fn meet_person(
    context: &Context,
    target: Target<'_>,
    consented: &ConsentedRequest,
    code: &str,
) -> Result<ProviderSession, Message> {
    let shares = [Share::Callbacks, Share::CallbacksOf(target.server().id.clone())];
    let _place = context.shared.places.take(shares).ok_or_else(OAuthError::busy)?;
    let database = context.directory().database();
    let state = digest(&[b"state", consented.nonce.as_bytes()]);
    // Asking first also keeps the code good for a reload while the database is down.
    if database.is_spent(state).await.map_err(OAuthError::from)? {
        return Err(stale_step());
    }
    let provider = &target.login.provider;
    let reply = match provider.redeem(code, &callback_url(context.settings()), &consented.verifier).await {
        Ok(reply) => reply,
        Err(ProviderError::InvalidGrant) => return Err(stale_step()),
        Err(outage) => return Err(OAuthError::from(outage).into()),
    };
    let id_token = reply.id_token.as_deref().unwrap_or_default();
    let claims = verified_claims(target, id_token, Some(&consented.nonce)).await.map_err(|rejection| {
        tracing::warn!(issuer = target.issuer.url(), "the provider's ID token is refused: {}", rejection.detail);
        ErrorCode::ServerError
            .because("The identity provider's answer could not be verified; the gateway's log says why")
    })?;
    if !database.spend(state, now() + STEP_SECONDS).await.map_err(OAuthError::from)? {
        return Err(stale_step());
    }
    Ok(ProviderSession::new(claims, reply, provider.scopes()))
}

fn providers_refusal(params: &Params) -> OAuthError {
    let code = excerpt(params.get("error").unwrap_or_default(), 40);
    if code == "access_denied" {
        return ErrorCode::AccessDenied.because("The identity provider did not sign the person in");
    }
    let detail = excerpt(params.get("error_description").unwrap_or_default(), 300);
    tracing::warn!("the identity provider refused a sign-in: {code:?} {detail:?}");
    ErrorCode::ServerError.because(format!("The identity provider answered `{code}`"))
}

fn not_admitted(context: &Context, client: &ClientRequest, sign_in: &SignIn, error: OAuthError) -> Message {
    if error.code == ErrorCode::TemporarilyUnavailable {
        return error.into();
    }
    let what = format!("You signed in as {}. {}.", sign_in.session.display_name(), error.description);
    let advice = "If you have another account, sign out at your identity provider and try again with that one. \
                  Otherwise, ask the people who run this server for access.";
    let url = client.back.with_error(&ErrorCode::AccessDenied.because(error.description), context.settings());
    Message::new(StatusCode::FORBIDDEN, "You do not have access", what, advice)
        .with_link(format!("Back to {}", client.client_name), url)
}
