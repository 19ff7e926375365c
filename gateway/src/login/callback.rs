//! `/oauth/callback`: the provider says who the person is, and the client gets its code or the browser its session.

use http::StatusCode;
use toolgate_core::caller::now;
use toolgate_core::crypto::digest;
use toolgate_core::json::excerpt;

use super::audit::Audited;
use super::browser::{Browser, STEP_SECONDS};
use super::clients;
use super::context::Context;
use super::error::{ErrorCode, OAuthError};
use super::flow::{ClientRequest, Flow, PageRequest, ProviderRef, Purpose, callback_url, stale_step};
use super::id_token::verified_claims;
use super::page_session::{PageSession, not_signed_in};
use super::places::Share;
use super::sign_in::{Kind, ProviderSession, SignIn};
use super::target::Target;
use crate::identity::Issuer;
use crate::identity::login::{Login, ProviderError};
use crate::pages::{Message, Params, Reply, Request, display_name, redirect};
use crate::store::database::ServerRef;

pub(super) async fn respond(context: &Context, request: &Request, params: &Params) -> Result<Reply, Message> {
    let browser = Browser::of(request, context.settings());
    let flow = Flow::open(&browser, params.get("state").unwrap_or_default()).ok_or_else(stale_step)?;
    match &flow.purpose {
        Purpose::Client(client) => sign_client_in(context, &flow, client, params).await,
        Purpose::Pages(page) => sign_browser_in(context, &flow, page, params).await,
    }
}

async fn sign_client_in(
    context: &Context,
    flow: &Flow,
    client: &ClientRequest,
    params: &Params,
) -> Result<Reply, Message> {
    let settings = context.settings();
    let target = Target::of_sign_in(&context.snapshot, &client.server, &client.issuer)?;
    clients::check_still_allowed(&client.client_id, &client.back.redirect_uri, target.login)?;
    let answer = read_answer(context, flow, (target.issuer, target.login), &client.server.id, params).await;
    if let Ok(Answer::Refusal(error)) | Err(error) = &answer {
        Audited { server: Some(&client.server.id), client_id: Some(&client.client_id), person: None }
            .refused(context, error);
    }
    let session = match answer? {
        Answer::Person(session) => session,
        Answer::Refusal(error) => return Ok(redirect(&client.back.with_error(&error, settings))),
        Answer::Stale => return Err(stale_step()),
    };
    let sign_in = SignIn::new(client, session);
    // The person learns why here, where a client would only say that it failed.
    if let Err(error) = sign_in.grant(target).issue(settings, None) {
        Audited::of(&sign_in).refused(context, &error);
        return Err(not_admitted(context, client, &sign_in, error));
    }
    sign_in.insert(context.directory()).await.map_err(OAuthError::from)?;
    Audited::of(&sign_in).began(context, Some(&sign_in.id));
    Ok(redirect(&client.back.with_code(sign_in.token(Kind::Code, 0), settings)))
}

async fn sign_browser_in(
    context: &Context,
    flow: &Flow,
    page: &PageRequest,
    params: &Params,
) -> Result<Reply, Message> {
    let settings = context.settings();
    let url = format!("{}{}", settings.public_url, page.path);
    let failure = |error| not_signed_in(error).with_link("Try again", url.clone());
    let (issuer, login) = page.provider.find(settings).ok_or_else(stale_step)?;
    let mut audited = Audited { server: Some(ServerRef::PAGES), ..Audited::default() };
    let session = match read_answer(context, flow, (issuer, login), ServerRef::PAGES, params).await {
        Ok(Answer::Person(session)) => session,
        Ok(Answer::Stale) => return Err(stale_step().with_link("Try again", url)),
        Ok(Answer::Refusal(error)) | Err(error) => {
            audited.refused(context, &error);
            return Err(failure(error));
        }
    };
    audited.person = Some(session.person());
    let mut reply = redirect(&url);
    let started = PageSession::start(ProviderRef::of(issuer, login), session, settings, &mut reply).await;
    started.inspect_err(|error| audited.refused(context, error)).map_err(failure)?;
    audited.began(context, None);
    Ok(reply)
}

/// What the provider sent the browser back with.
enum Answer {
    Person(ProviderSession),
    Refusal(OAuthError),
    /// The flow or its code has been used.
    Stale,
}

/// Redeems the provider's code, and spends the flow. `server` is the id of what the sign-in is for.
async fn read_answer(
    context: &Context,
    flow: &Flow,
    (issuer, login): (&Issuer, &Login),
    server: &str,
    params: &Params,
) -> Result<Answer, OAuthError> {
    let provider = &login.provider;
    if !provider.has_sent(params.get("iss")).await? {
        return Err(ErrorCode::InvalidRequest.because("The answer is not from this server's identity provider"));
    }
    let Some(code) = params.get("code") else { return Ok(Answer::Refusal(providers_refusal(params))) };
    let shares = [Share::Callbacks, Share::CallbacksOf(server.into())];
    let _place = context.shared.places.take(shares).ok_or_else(OAuthError::busy)?;
    let database = context.directory().database();
    let state = digest(&[b"state", flow.nonce.as_bytes()]);
    // Asking first also keeps the code good for a reload while the database is down.
    if database.is_spent(state).await? {
        return Ok(Answer::Stale);
    }
    let reply = match provider.redeem(code, &callback_url(context.settings()), &flow.verifier).await {
        Ok(reply) => reply,
        Err(ProviderError::InvalidGrant) => return Ok(Answer::Stale),
        Err(outage) => return Err(outage.into()),
    };
    let id_token = reply.id_token.as_deref().unwrap_or_default();
    let claims = verified_claims(issuer, login, id_token, Some(&flow.nonce)).await.map_err(|rejection| {
        tracing::warn!(issuer = issuer.url(), "the provider's ID token is refused: {}", rejection.detail);
        ErrorCode::ServerError
            .because("The identity provider's answer could not be verified; the gateway's log says why")
    })?;
    if !database.spend(state, now() + STEP_SECONDS).await? {
        return Ok(Answer::Stale);
    }
    Ok(Answer::Person(ProviderSession::new(claims, reply, provider.scopes())))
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
    let what = format!("You signed in as {}. {}.", display_name(&sign_in.session.person()), error.description);
    let advice = "If you have another account, sign out at your identity provider and try again with that one. \
                  Otherwise, ask the people who run this server for access.";
    let url = client.back.with_error(&ErrorCode::AccessDenied.because(error.description), context.settings());
    Message::new(StatusCode::FORBIDDEN, "You do not have access", what, advice)
        .with_link(format!("Back to {}", client.client_name), url)
}
