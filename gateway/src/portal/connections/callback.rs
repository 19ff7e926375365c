//! The way to a third party's authorization server, and back from it with a code.

use http::StatusCode;
use serde::{Deserialize, Serialize};
use toolgate_core::Caller;
use toolgate_core::caller::now;
use toolgate_core::crypto::digest;
use toolgate_core::json::excerpt;
use toolgate_upstream::credential::{AuthorizationRequest, CodeFlow};

use super::target::Target;
use crate::identity::connections::{CALLBACK_PATH, redirect_uri};
use crate::login::{STEP_SECONDS, challenge_of, random_text};
use crate::pages::{Message, redirect};
use crate::portal::visit::{Shown, Visit};

/// What is sealed in `state`. It is kept short, since some third parties take only a few hundred characters.
#[derive(Serialize, Deserialize)]
struct State {
    server: String,
    slug: String,
    terms: String,
    verifier: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    more_scopes: Vec<String>,
}

pub(super) fn send_to_third_party(
    visit: &Visit<'_>,
    target: &Target<'_>,
    person: &Caller,
    flow: &CodeFlow,
    more_scopes: Vec<String>,
) -> Shown {
    let connector = target.connector;
    let redirect_uri = redirect_uri(&visit.settings().public_url, &flow.token.url);
    let state = State {
        server: connector.server.id.to_string(),
        slug: connector.slug(),
        terms: connector.terms(person, Some(flow)),
        verifier: random_text(),
        more_scopes,
    };
    let url = flow.authorization_url(AuthorizationRequest {
        redirect_uri: &redirect_uri,
        state: &visit.browser.seal(CALLBACK_PATH, &state),
        nonce: "",
        code_challenge: &challenge_of(&state.verifier),
    });
    Ok(redirect(url.as_str()))
}

pub(in crate::portal) async fn finish(visit: &Visit<'_>) -> Shown {
    let sealed = visit.params.get("state").unwrap_or_default();
    let state: State = visit.browser.open(CALLBACK_PATH, sealed).ok_or_else(stale)?;
    let target = Target::find(visit, &state.server, &state.slug)?;
    let person = &*target.person(visit).await?;
    target.check_admits(person)?;
    let flow = target.flow(&state.more_scopes).await?.ok_or_else(stale)?;
    if state.terms != target.connector.terms(person, Some(&flow)) {
        return Err(stale().into());
    }
    let failed = |status, what| Err(target.not_connected(visit, person, status, what));

    let public_url = &visit.settings().public_url;
    let redirect_uri = redirect_uri(public_url, &flow.token.url);
    if format!("{public_url}{}", visit.request.uri().path()) != redirect_uri || !flow.has_sent(visit.params.get("iss"))
    {
        let iss = visit.params.get("iss").map(|iss| excerpt(iss, 200));
        tracing::warn!(server = state.server, ?iss, "a connection's callback is not from its authorization server");
        return failed(StatusCode::BAD_REQUEST, "The answer is not from the service that you were sent to.".to_owned());
    }
    let id = digest(&[b"connection state", state.verifier.as_bytes()]);
    if !visit.settings().directory.database().spend(id, now() + STEP_SECONDS).await? {
        return Err(stale().into());
    }
    let code = match (visit.params.get("error"), visit.params.get("code")) {
        (None, Some(code)) => code,
        (Some("access_denied"), _) => return failed(StatusCode::OK, "Access was denied at the service.".to_owned()),
        (error, _) => {
            let error = excerpt(error.unwrap_or("no code"), 60).replace('`', "'");
            return failed(StatusCode::BAD_REQUEST, format!("The service answered `{error}`."));
        }
    };
    match flow.redeem(code, &redirect_uri, &state.verifier).await {
        Ok(reply) => target.connector.save_issued(person, &flow, reply).await?,
        Err(error) if error.is_invalid_grant() => return failed(StatusCode::BAD_REQUEST, target.report(&error)),
        Err(error) => {
            target.connector.forget_unknown_client(&flow, &error).await;
            return failed(StatusCode::BAD_GATEWAY, target.report(&error));
        }
    }
    target.connected(visit, person)
}

fn stale() -> Message {
    let what =
        "It has been used already, is over 15 minutes old, or was begun in another browser or by another account.";
    let advice = "Unless you have just connected, open the link from your application again.";
    Message::new(StatusCode::BAD_REQUEST, "This step is no longer valid", what, advice)
}
