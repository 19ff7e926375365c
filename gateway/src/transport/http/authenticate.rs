//! Checking the bearer token of a request, before its body is read.

use std::sync::Arc;

use http::StatusCode;
use http::header::AUTHORIZATION;
use http::request::Parts;
use toolgate_core::Caller;

use crate::call::CallContext;
use crate::identity::{Check, bearer_token};
use crate::mcp::{RpcError, challenge};

/// `None` on an anonymous server.
pub(super) async fn authenticate(context: &CallContext, head: &Parts) -> Result<Option<Arc<Caller>>, RpcError> {
    let profile = &context.server.profile;
    let Some(guard) = &profile.guard else { return Ok(None) };
    let refuse = |status, code: Option<&str>, message: &str| {
        let error = code.map(|code| (code, message));
        RpcError::http(status, message).with_challenge(&challenge(context, error, &context.server.scopes))
    };
    let mut headers = head.headers.get_all(AUTHORIZATION).into_iter();
    let Some(token) = headers.next().and_then(bearer_token) else {
        return Err(refuse(StatusCode::UNAUTHORIZED, None, "This server needs a bearer token"));
    };
    if token.is_empty() || headers.next().is_some() || head.uri.query().is_some_and(has_access_token) {
        let message = "Send one token, in one Authorization header and nowhere else";
        return Err(refuse(StatusCode::BAD_REQUEST, Some("invalid_request"), message));
    }
    let rejection = match guard.admit(token, &context.gateway.tokens).await {
        Ok(caller) => return Ok(Some(caller)),
        Err(rejection) => rejection,
    };
    tracing::debug!(server = &*profile.id, "a token was refused: {}", rejection.detail);
    let message = rejection.check.caller_message();
    Err(match rejection.check {
        // RFC 6750 wants a challenge here too. It has no error code, since each would make a client sign in again.
        Check::Claims | Check::Block => {
            RpcError::http(StatusCode::FORBIDDEN, message).with_challenge(&challenge(context, None, &[]))
        }
        Check::IssuerReachable => RpcError::http(StatusCode::SERVICE_UNAVAILABLE, message).with_retry_of(&rejection),
        _ => refuse(StatusCode::UNAUTHORIZED, Some("invalid_token"), message),
    })
}

fn has_access_token(query: &str) -> bool {
    form_urlencoded::parse(query.as_bytes()).any(|(key, _)| key == "access_token")
}
