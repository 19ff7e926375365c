//! `/token`.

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
    match request.required("grant_type")? {
        "authorization_code" => code::redeem(&context, &request).await,
        "refresh_token" => refresh::refresh(&context, &request).await,
        JWT_BEARER => assertion::redeem(&context, &request).await,
        _ => Err(ErrorCode::UnsupportedGrantType.because("The metadata's `grant_types_supported` lists the grants")),
    }
}
