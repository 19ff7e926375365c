//! `/revoke` (RFC 7009). Either token of a sign-in ends all of it.
//!
//! The provider is not told: many would end the person's other sign-ins too, which share the gateway's one client.

use serde_json::{Value, json};

use super::request::TokenRequest;
use crate::identity::AccessToken;
use crate::login::context::Context;
use crate::login::error::{ErrorCode, OAuthError};
use crate::login::sign_in::{Kind, SignIn};
use crate::pages::Request;

pub(in crate::login) async fn revoke(context: &Context, request: &Request) -> Result<Value, OAuthError> {
    let request = TokenRequest::new(request)?;
    let (token, directory) = (request.required("token")?, context.directory());
    let opened = AccessToken::open(token, &directory.sealer());
    let (id, client_id, issuer) = if let Some(AccessToken { sign_in, claims, .. }) = opened {
        let text = |name: &str| claims[name].as_str().unwrap_or_default().to_owned();
        (sign_in, text("client_id"), text("iss"))
    } else if let Some((sign_in, _)) = SignIn::find(directory, Kind::RefreshToken, token).await? {
        (sign_in.id, sign_in.client_id, sign_in.session.issuer().to_owned())
    } else {
        return Ok(json!({}));
    };
    if client_id != request.client_id {
        return Err(ErrorCode::InvalidGrant.because("This token was issued to another client"));
    }
    let issuers = context.settings().issuers.values().filter(|known| known.url() == issuer);
    if let Some(login) = issuers.filter_map(|known| known.login()).find(|login| login.clients.contains_key(&client_id))
    {
        request.authenticate(login)?;
    }
    directory.end_sign_in(&id).await?;
    Ok(json!({}))
}
