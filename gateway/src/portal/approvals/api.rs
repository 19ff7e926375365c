//! The approval links in JSON, for a program with an approver's token.

use std::sync::Arc;

use http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderValue, Method, StatusCode};
use serde::Deserialize;
use serde_json::json;

use super::review::{Decision, Review, ReviewError, id_in, served};
use super::token::bearer;
use super::waiting::Waiting;
use crate::call::approve::{Approval, Summary};
use crate::identity::{APPROVALS_PATH, Check, Rejection, bearer_token};
use crate::login::has_login;
use crate::pages::{Params, Reply, Request, json_reply, serialized_reply};
use crate::state::{Gateway, Settings, Snapshot};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Body {
    decision: Decision,
    reason: Option<String>,
}

enum Refusal {
    NoToken,
    Token(Rejection),
    Malformed(String),
    Review(ReviewError),
}

impl<E: Into<ReviewError>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self::Review(error.into())
    }
}

/// Whether the request is answered here, where no cookie counts, and not by a page.
pub(in crate::portal) fn is_for_api(request: &Request, settings: &Settings) -> bool {
    let content_type = request.headers().get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
    token_in(request).is_some() || content_type.starts_with(b"application/json") || !has_login(settings)
}

pub(in crate::portal) async fn respond(gateway: &Gateway, snapshot: &Arc<Snapshot>, request: &Request) -> Reply {
    answer(gateway, snapshot, request).await.unwrap_or_else(|refusal| refusal.reply(&snapshot.settings))
}

async fn answer(gateway: &Gateway, snapshot: &Arc<Snapshot>, request: &Request) -> Result<Reply, Refusal> {
    let token = token_in(request).ok_or(Refusal::NoToken)?;
    let Settings { directory, public_url, .. } = &*snapshot.settings;
    let Some(id) = id_in(request.uri().path()) else { return list(gateway, snapshot, request, token).await };
    let approval = Approval::read(directory, id).await?;
    let guard = approval.as_ref().and_then(|approval| served(snapshot, &approval.row.server)?.guard.as_ref());
    let person = bearer(gateway, snapshot, token, guard).await.map_err(Refusal::Token)?;
    let review = Review::open(snapshot, approval, &person)?;
    if request.method() != Method::POST {
        let mut arguments = Vec::new();
        review.arguments().await?.write(&mut arguments);
        return Ok(serialized_reply(
            StatusCode::OK,
            &Summary::of(&review.approval, public_url).with_arguments(&arguments),
        ));
    }
    let Body { decision, reason } =
        serde_json::from_slice(request.body()).map_err(|error| Refusal::Malformed(error.to_string()))?;
    review.decide(decision, reason.as_deref(), gateway, request).await?;
    Ok(json_reply(StatusCode::OK, &json!({"id": id, "state": decision.outcome()})))
}

async fn list(gateway: &Gateway, snapshot: &Arc<Snapshot>, request: &Request, token: &str) -> Result<Reply, Refusal> {
    let params = Params::of(request).map_err(|error| Refusal::Malformed(error.to_string()))?;
    let only = params.get("server");
    let guard = only.and_then(|id| snapshot.servers.get(id)?.server.as_ref()?.profile.guard.as_ref());
    let person = bearer(gateway, snapshot, token, guard).await.map_err(Refusal::Token)?;
    let waiting = Waiting::of(gateway, snapshot, &person, only).await?;
    let summary = |approval| Summary::of(approval, &snapshot.settings.public_url);
    let [to_decide, own] = [&waiting.to_decide, &waiting.own].map(|list| list.iter().map(summary).collect::<Vec<_>>());
    Ok(json_reply(StatusCode::OK, &json!({"to_decide": to_decide, "own": own, "is_partial": waiting.is_partial})))
}

fn token_in(request: &Request) -> Option<&str> {
    bearer_token(request.headers().get(AUTHORIZATION)?)
}

impl Refusal {
    fn reply(self, settings: &Settings) -> Reply {
        let needed =
            format!("a bearer token whose audience is {}{APPROVALS_PATH}, and no server's", settings.public_url);
        let (status, message) = match &self {
            Self::NoToken => (StatusCode::UNAUTHORIZED, format!("This needs {needed}.")),
            Self::Token(rejection) => {
                tracing::debug!("an approver's token is refused: {rejection}");
                let cause = rejection.check.caller_message();
                match rejection.check {
                    Check::IssuerReachable => (StatusCode::SERVICE_UNAVAILABLE, format!("{cause}.")),
                    Check::Block => (StatusCode::FORBIDDEN, format!("{cause}.")),
                    Check::Audience => (StatusCode::UNAUTHORIZED, format!("This needs {needed}.")),
                    _ => (StatusCode::UNAUTHORIZED, format!("{cause}.")),
                }
            }
            Self::Malformed(cause) => (StatusCode::BAD_REQUEST, format!("The request is malformed: {cause}.")),
            Self::Review(error) => (error.status(), error.to_string()),
        };
        let mut reply = json_reply(status, &json!({"message": message}));
        if status == StatusCode::UNAUTHORIZED {
            let challenge = if matches!(self, Self::NoToken) { "Bearer" } else { r#"Bearer error="invalid_token""# };
            reply.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static(challenge));
        }
        reply
    }
}
