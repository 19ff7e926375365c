//! The stage that finds the caller's own account, where a source needs one, and otherwise gives the link to connect it.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolgate_core::crypto::{hex, random};
use toolgate_core::{Caller, Content, ToolResult};
use toolgate_upstream::credential::{TokenError, UserTokens};

use super::client::{Answering, Client};
use super::context::CallContext;
use super::error::{CallError, advice};
use super::input_required::{RequestState, Stage};
use super::questions::{Questions, accepts_request};
use crate::identity::connections::{Connector, Setback};

const METHOD: &str = "elicitation/create";
const QUESTION_KEY: &str = "connect";
/// A client may accept as soon as it has opened the link, and gives up after some rounds. So each waits for the person.
const ROUND_PATIENCE: Duration = Duration::from_secs(10);
const LOOK_INTERVAL: Duration = Duration::from_millis(250);

/// Why the person is asked to connect.
#[derive(Clone, Copy)]
pub enum Reason {
    NotConnected,
    TokenRefused,
}

/// Whether there is a token to send for the caller. It is refreshed here if it is due.
pub async fn is_connected(
    connector: &Connector,
    caller: &Caller,
    client: &impl Client,
    request: &mut RequestState<'_>,
) -> Result<bool, CallError> {
    if connector.cached(caller).is_some() {
        return Ok(true);
    }
    match connector.obtain(caller).await {
        Ok(_) => Ok(true),
        Err(error) if matches!(*error, TokenError::NotConnected) => {
            Box::pin(wait_if_link_was_opened(client, request, || connector.cached(caller).is_some())).await
        }
        Err(error) => Err(CallError::NoUserToken(error)),
    }
}

/// Returns whether the person has connected meanwhile.
pub(super) async fn wait_if_link_was_opened(
    client: &impl Client,
    request: &mut RequestState<'_>,
    has_connected: impl Fn() -> bool + Send + Sync,
) -> Result<bool, CallError> {
    let answers = client.answers();
    if answers.responses[QUESTION_KEY]["action"] != "accept" {
        return Ok(false);
    }
    request.resume(answers).await?;
    let connected = async {
        while !has_connected() {
            tokio::time::sleep(LOOK_INTERVAL).await;
        }
    };
    Ok(tokio::time::timeout(ROUND_PATIENCE, connected).await.is_ok())
}

/// Gives the link in the best way that the client has: as the questions, or in the error.
pub async fn ask_to_connect(
    reason: Reason,
    connector: &Connector,
    caller: &Caller,
    client: &impl Client,
    request: &mut RequestState<'_>,
) -> Result<Questions, CallError> {
    let link = connector.link(&request.context.settings.public_url, caller);
    let host = connector.host();
    let message = match reason {
        Reason::NotConnected => format!("Connect your account at {host} to use this tool."),
        Reason::TokenRefused => format!("Your token was refused by {host}. Connect your account again."),
    };
    let mut params = json!({"mode": "url", "url": link, "message": message});
    let as_text = || match reason {
        Reason::NotConnected => CallError::NotConnected { host: host.into(), link: link.as_str().into() },
        Reason::TokenRefused => CallError::TokenRefused { host: host.into(), link: link.as_str().into() },
    };
    if !accepts_request(&client.capabilities(), METHOD, &params) {
        return Err(as_text());
    }
    if client.answering() == Answering::OnConnection {
        params["elicitationId"] = hex(&random::<16>()).into();
        return Err(CallError::UrlElicitationRequired(params.into()));
    }
    // To accept is only to agree to open the link, so whoever has not finished there is asked again.
    let round = request.resume(client.answers()).await?;
    if matches!(round.responses[QUESTION_KEY]["action"].as_str(), Some("decline" | "cancel")) {
        return Err(as_text());
    }
    let requests: Value = json!({QUESTION_KEY: {"method": METHOD, "params": params}});
    Ok(Questions { requests, state: Some(request.seal(Stage::Connecting, None).await?) })
}

/// Tells the model what to do, if a call that was sent at `sent_at` failed for the caller's token.
pub fn note_setback(context: &CallContext, connector: &Connector, sent_at: Instant, result: &mut ToolResult) {
    let Some(caller) = context.caller() else { return };
    let Some(setback) = connector.setback(caller, sent_at) else { return };
    let (host, link) = (connector.host(), || connector.link(&context.settings.public_url, caller));
    result.content.push(Content::Note(match setback {
        Setback::Ended => format!(
            "The user's connection to {host} has ended. Ask them to connect again at this link, and then repeat the \
             call: {}",
            link()
        ),
        Setback::Refused => CallError::TokenRefused { host: host.into(), link: link().into() }.to_string(),
        Setback::NeedsScopes => format!(
            "The user has not allowed this at {host}. Ask them to allow it at this link, and then repeat the call: {}",
            link()
        ),
        Setback::DeniedScopes => denied_scopes(host),
        Setback::Outdated => {
            format!("The user's token was refused by {host}. Repeat the call, which will have a fresh one.")
        }
        Setback::NotRefreshed(error) => {
            format!("The user's token was refused by {host}, and there is no fresh one: {error}.{}", advice(&error))
        }
    }));
}

pub(super) fn denied_scopes(host: &str) -> String {
    format!("The user's connection lacks a permission that {host} wants, and connecting again would not ask for it.")
}
