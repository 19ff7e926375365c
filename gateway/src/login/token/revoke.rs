//! `/revoke` (RFC 7009). Either token of a sign-in ends all of it.
//!
//! The provider is not told: many would end the person's other sign-ins too, which share the gateway's one client.

use serde_json::{Value, json};
use toolgate_core::caller::now;

use super::request::TokenRequest;
use crate::identity::AccessToken;
use crate::login::audit::Audited;
use crate::login::context::Context;
use crate::login::error::{ErrorCode, OAuthError};
use crate::login::sign_in::{Kind, SignIn};
use crate::pages::Request;

pub(in crate::login) async fn revoke(context: &Context, request: &Request) -> Result<Value, OAuthError> {
    let request = TokenRequest::new(request)?;
    let (token, directory) = (request.required("token")?, context.directory());
    let (id, server, client_id, person, was_live);
    if let Some(opened) = AccessToken::open(token, &directory.sealer()) {
        (id, server) = (opened.sign_in.clone(), opened.server.id.clone());
        person = opened.into_caller(token);
        client_id = person.client_id().unwrap_or_default().to_owned();
        // A sign-in by assertion has no row.
        was_live = (person.expires_at > now() && directory.check(&person).is_ok())
            || SignIn::read(directory, &id).await?.is_some();
    } else if let Some((sign_in, _)) = SignIn::find(directory, Kind::RefreshToken, token).await? {
        person = sign_in.session.person();
        (id, server, client_id, was_live) = (sign_in.id, sign_in.server.id, sign_in.client_id, true);
    } else {
        return Ok(json!({}));
    }
    if client_id != request.client_id {
        return Err(ErrorCode::InvalidGrant.because("This token was issued to another client"));
    }
    let issuers = context.settings().issuers.values().filter(|known| known.url() == person.issuer);
    if let Some(login) = issuers.filter_map(|known| known.login()).find(|login| login.clients.contains_key(&client_id))
    {
        request.authenticate(login)?;
    }
    if was_live {
        let audited = Audited { server: Some(&server), client_id: Some(&client_id), person: Some(person) };
        audited.end(context, &id, "revoked_by_client").await?;
    } else {
        // Anyone who once had a token can repeat this, so it leaves no line.
        directory.end_sign_in(&id).await?;
    }
    Ok(json!({}))
}
