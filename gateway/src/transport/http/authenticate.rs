//! Checking the bearer token of a request, before its body is read.

use http::StatusCode;
use http::header::AUTHORIZATION;
use http::request::Parts;

use crate::call::CallContext;
use crate::identity::{Check, bearer_token};
use crate::mcp::{RpcError, challenge};

/// Gives `context` its caller, unless the server is anonymous. One whose token is genuine but refused is there too, for
/// the audit log alone.
pub(super) async fn authenticate(context: &mut CallContext, head: &Parts) -> Result<(), RpcError> {
    let profile = &context.server.profile;
    let Some(guard) = &profile.guard else { return Ok(()) };
    let refuse = |context: &CallContext, status, code: Option<&str>, message: &str| {
        let error = code.map(|code| (code, message));
        RpcError::http(status, message).with_challenge(&challenge(context, error, &context.server.scopes))
    };
    let mut headers = head.headers.get_all(AUTHORIZATION).into_iter();
    let Some(token) = headers.next().and_then(bearer_token) else {
        return Err(refuse(context, StatusCode::UNAUTHORIZED, None, "This server needs a bearer token"));
    };
    if token.is_empty() || headers.next().is_some() || head.uri.query().is_some_and(has_access_token) {
        let message = "Send one token, in one Authorization header and nowhere else";
        return Err(refuse(context, StatusCode::BAD_REQUEST, Some("invalid_request"), message));
    }
    let rejection = match guard.admit(token, &context.gateway.tokens).await {
        Ok(caller) => {
            context.caller = Some(caller);
            return Ok(());
        }
        Err(rejection) => rejection,
    };
    tracing::debug!(server = &*profile.id, "a token was refused: {}", rejection.detail);
    let message = rejection.check.caller_message();
    let error = match rejection.check {
        // RFC 6750 wants a challenge here too. It has no error code, since each would make a client sign in again.
        Check::Claims | Check::Block => {
            RpcError::http(StatusCode::FORBIDDEN, message).with_challenge(&challenge(context, None, &[]))
        }
        Check::IssuerReachable => RpcError::http(StatusCode::SERVICE_UNAVAILABLE, message).with_retry_of(&rejection),
        _ => refuse(context, StatusCode::UNAUTHORIZED, Some("invalid_token"), message),
    };
    context.caller = rejection.holder;
    Err(error)
}

fn has_access_token(query: &str) -> bool {
    form_urlencoded::parse(query.as_bytes()).any(|(key, _)| key == "access_token")
}
