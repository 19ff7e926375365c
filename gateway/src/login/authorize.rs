//! `/authorize`: checking a client's request, and asking the person each time before they go to the provider.

use askama::Template;
use http::StatusCode;

use super::browser::Browser;
use super::clients::{self, Client, Destination};
use super::context::Context;
use super::error::{ErrorCode, OAuthError};
use super::flow::{ClientRequest, Flow, Purpose, WayBack, stale_step};
use super::grant::requested_scopes;
use super::pkce::is_challenge;
use super::target::Target;
use crate::pages::{Message, Params, Reply, Request, page, redirect, root_path};

const CONSENT_STEP: &str = "consent";
/// It travels in the provider's URL.
const MAX_STATE_BYTES: usize = 2048;

#[derive(Template)]
#[template(path = "consent.html")]
struct Consent<'a> {
    client: &'a str,
    /// How far its name can be believed.
    standing: String,
    server: &'a str,
    destination: &'a str,
    is_local: bool,
    scopes: &'a [String],
    provider: &'a str,
    action: String,
    request: String,
}

/// Shows the consent page.
pub(super) async fn ask(context: &Context, request: &Request, params: &Params) -> Result<Reply, Message> {
    let settings = context.settings();
    let client_id = params.get("client_id").ok_or_else(|| OAuthError::missing("client_id"))?;
    let target = clients::target(&context.snapshot, client_id, params.get("resource"));
    let login = match &target {
        Ok(target) => target.login,
        // With only one issuer, it is plain whose list of redirects says whether the client may be told.
        Err(error) => clients::only_login(settings).ok_or_else(|| error.clone())?,
    };

    // Until both are known to be good, nobody is redirected.
    let asked_uri = params.get("redirect_uri");
    let documents = (&context.shared.documents, &context.shared.places);
    let client = clients::find(client_id, asked_uri, login, documents).await?;
    let redirect_uri = client.redirect_uri(asked_uri, login)?;
    let back = || WayBack { redirect_uri: redirect_uri.clone(), state: params.get("state").map(str::to_owned) };

    let checked = target.and_then(|target| Ok((target, client_request(params, &client, back(), target)?)));
    let (target, client_request) = match checked {
        Ok(checked) => checked,
        Err(error) if error.code == ErrorCode::TemporarilyUnavailable => return Err(error.into()),
        Err(error) => return Ok(redirect(&back().with_error(&error, settings))),
    };
    let browser = Browser::of(request, settings);
    let destination = Destination::of(&redirect_uri);
    let consent = Consent {
        client: &client.name,
        standing: client.standing.to_string(),
        server: target.name(),
        destination: &destination.label,
        is_local: destination.is_local,
        scopes: client_request.scopes.as_deref().unwrap_or_default(),
        provider: login.provider.host(),
        action: format!("{}/authorize", root_path(settings)),
        request: browser.seal(CONSENT_STEP, &client_request),
    };
    let mut reply = page(settings, StatusCode::OK, "Allow access?", &consent);
    browser.remember(&mut reply);
    Ok(reply)
}

fn client_request(
    params: &Params,
    client: &Client,
    back: WayBack,
    target: Target<'_>,
) -> Result<ClientRequest, OAuthError> {
    if params.get("response_type").ok_or_else(|| OAuthError::missing("response_type"))? != "code" {
        return Err(ErrorCode::UnsupportedResponseType.because("The only `response_type` is `code`"));
    }
    if params.get("response_mode").is_some_and(|mode| mode != "query") {
        return Err(ErrorCode::InvalidRequest.because("The only `response_mode` is `query`"));
    }
    let challenge = params.get("code_challenge").filter(|challenge| is_challenge(challenge));
    let (Some(challenge), Some("S256")) = (challenge, params.get("code_challenge_method")) else {
        return Err(ErrorCode::InvalidRequest.because("Send a `code_challenge` with `code_challenge_method=S256`"));
    };
    if back.state.as_ref().is_some_and(|state| state.len() > MAX_STATE_BYTES) {
        return Err(ErrorCode::InvalidRequest.because(format!("`state` is over {MAX_STATE_BYTES} bytes")));
    }
    Ok(ClientRequest {
        client_id: client.id.clone(),
        client_name: client.name.clone(),
        back,
        challenge: challenge.to_owned(),
        scopes: requested_scopes(params.get("scope"))?,
        server: target.server().clone(),
        issuer: target.issuer.url().to_owned(),
    })
}

/// Takes the consent form, and sends the browser on.
pub(super) async fn decide(context: &Context, request: &Request, params: &Params) -> Result<Reply, Message> {
    let settings = context.settings();
    let browser = Browser::of(request, settings);
    let sealed = params.get("request").unwrap_or_default();
    let request: ClientRequest = browser.open(CONSENT_STEP, sealed).ok_or_else(stale_step)?;
    if params.get("decision") != Some("allow") {
        let error = ErrorCode::AccessDenied.because("The person did not allow it");
        return Ok(redirect(&request.back.with_error(&error, settings)));
    }
    let target = Target::of_sign_in(&context.snapshot, &request.server, &request.issuer)?;
    Ok(Flow::begin(Purpose::Client(request), target.login, &browser, settings).await?)
}
