//! `/token`.

use http::StatusCode;
use serde_json::Value;

use super::request::TokenRequest;
use super::{assertion, code, refresh};
use crate::login::context::Context;
use crate::login::error::{ErrorCode, OAuthError};
use crate::login::metadata::JWT_BEARER;
use crate::pages::Request;

pub(in crate::login) async fn respond(context: Context, request: &Request) -> Result<Value, OAuthError> {
    let request = TokenRequest::new(request)?;
    // A malformed `scope` must be refused before anything is spent.
    request.scopes()?;
    let telemetry = &context.shared.gateway.telemetry;
    let (attempts, outcome) = match request.required("grant_type")? {
        "authorization_code" => (&telemetry.sign_ins, code::redeem(&context, &request).await),
        "refresh_token" => (&telemetry.refreshes, refresh::refresh(&context, &request).await),
        JWT_BEARER => (&telemetry.sign_ins, assertion::redeem(&context, &request).await),
        _ => {
            return Err(
                ErrorCode::UnsupportedGrantType.because("The metadata's `grant_types_supported` lists the grants")
            );
        }
    };
    attempts.count(outcome.as_ref().map_or_else(|error| error.reply().status(), |_| StatusCode::OK));
    outcome
}
