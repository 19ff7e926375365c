//! The refresh token grant. Of all who show one token together, one asks the provider, and all get the same successor.

use std::time::Duration;

use serde_json::{Map, Value};
use toolgate_core::Caller;
use toolgate_core::caller::Proof;

use super::request::TokenRequest;
use crate::identity::Check;
use crate::identity::login::{ProviderError, ProviderReply};
use crate::login::audit::Audited;
use crate::login::context::Context;
use crate::login::error::{ErrorCode, OAuthError};
use crate::login::id_token::{personal_claims, verified_claims};
use crate::login::places::Share;
use crate::login::sign_in::{Kind, SignIn};
use crate::login::target::Target;
use crate::store::database::{DatabaseError, Leased, until_stored};

/// The claim that names those which were left out (OpenID Connect Core, section 5.6.2).
const WITHHELD_CLAIMS: &str = "_claim_names";
/// After this, the client is told to try again, and the refresh goes on without it.
const CLIENT_PATIENCE: Duration = Duration::from_secs(25);

pub(super) async fn refresh(context: &Context, request: &TokenRequest) -> Result<Value, OAuthError> {
    let directory = context.directory();
    let token = request.required("refresh_token")?;
    let (mut sign_in, generation) = SignIn::find(directory, Kind::RefreshToken, token).await?.ok_or_else(ended)?;
    let grace = request.target_of(context, &sign_in)?.login.refresh_grace;
    if generation == sign_in.generation {
        // It has a task of its own: if the client hung up, the provider's new token would be lost with the request.
        let rotation = context.shared.gateway.tasks.spawn(rotate_once(context.clone(), sign_in.id, generation));
        let Ok(Ok(rotated)) = tokio::time::timeout(CLIENT_PATIENCE, rotation).await else {
            return Err(ErrorCode::TemporarilyUnavailable.because("The refresh is taking too long"));
        };
        sign_in = rotated?;
    } else if !sign_in.was_just_used(generation, grace) {
        tracing::warn!(server = &*sign_in.server.id, "a refresh token was used again, so its sign-in is ended");
        Audited::of(&sign_in).end(context, &sign_in.id, "refresh_token_reused").await?;
        return Err(ErrorCode::InvalidGrant.because("The refresh token has been used before, so its sign-in is ended"));
    }
    request.answer(context, &sign_in, generation)
}

/// Returns the sign-in once it is past `generation`, whoever brought that about.
async fn rotate_once(context: Context, id: String, generation: u64) -> Result<SignIn, OAuthError> {
    let directory = context.directory();
    let rotated = || async {
        let present = SignIn::read(directory, &id).await?;
        let is_pending = present.as_ref().is_some_and(|sign_in| sign_in.generation == generation);
        Ok(if is_pending { None } else { Some(present) })
    };
    match directory.leases().take_unless(format!("sign-in {id}"), rotated).await? {
        Leased::Needless(sign_in) => sign_in.ok_or_else(ended),
        Leased::Held(_lease) => rotate(&context, SignIn::read(directory, &id).await?.ok_or_else(ended)?).await,
    }
}

async fn rotate(context: &Context, mut sign_in: SignIn) -> Result<SignIn, OAuthError> {
    let target = Target::of_sign_in(&context.snapshot, &sign_in.server, sign_in.session.issuer())?;
    let shares =
        [Share::Refreshes, Share::RefreshesOf(sign_in.server.id.clone()), Share::RefreshesBy(sign_in.person_id())];
    let _place = context.shared.places.take(shares).ok_or_else(OAuthError::busy)?;
    let outcome = match renew(target, &mut sign_in).await {
        Err(ProviderError::InvalidGrant) => {
            Audited::of(&sign_in).end(context, &sign_in.id, "ended_by_provider").await?;
            return Err(ProviderError::InvalidGrant.into());
        }
        Err(outage) => Err(OAuthError::from(outage)),
        Ok(()) => sign_in.grant(target).issue(context.settings(), None),
    };
    // Someone who is refused keeps their token, which works again once they are admitted.
    if outcome.is_ok() {
        sign_in.rotate(target.login.refresh_grace);
    }
    // Even after a failure, the provider may have replaced its own refresh token.
    if !store(context, &sign_in).await? {
        return Err(ended());
    }
    outcome.map(|_| sign_in)
}

/// Asks the provider, and takes on what it says.
async fn renew(target: Target<'_>, sign_in: &mut SignIn) -> Result<(), ProviderError> {
    let session = &mut sign_in.session;
    let reply = target.login.provider.refresh(session.refresh_token.as_deref().unwrap_or_default()).await?;
    if reply.refresh_token.is_some() {
        session.refresh_token.clone_from(&reply.refresh_token);
    }
    let claims = present_claims(target, &reply, &session.claims).await?;
    if claims.get("sub") != session.claims.get("sub") {
        tracing::warn!(issuer = target.issuer.url(), "a refresh gave another subject, so the sign-in is ended");
        return Err(ProviderError::InvalidGrant);
    }
    session.renew(claims, reply);
    Ok(())
}

/// A provider need not give an ID token on a refresh. Without any word on the person, they must sign in again.
async fn present_claims(
    target: Target<'_>,
    reply: &ProviderReply,
    earlier: &Map<String, Value>,
) -> Result<Map<String, Value>, ProviderError> {
    let claims = match &reply.id_token {
        Some(id_token) => verified_claims(target.issuer, target.login, id_token, None).await,
        None => {
            let userinfo = target.login.provider.userinfo(&reply.access_token).await?;
            personal_claims(target.issuer, userinfo.ok_or(ProviderError::InvalidGrant)?)
                .map(|claims| with_missing_as_withheld(claims, earlier))
        }
    };
    claims.map_err(|rejection| match rejection.check {
        Check::Subject => ProviderError::InvalidGrant,
        _ => ProviderError::Outage(format!("its ID token is refused: {}", rejection.detail)),
    })
}

/// Some providers put a claim only in ID tokens. So one that userinfo lacks gives nothing more, but still meets a `deny`.
fn with_missing_as_withheld(mut claims: Map<String, Value>, earlier: &Map<String, Value>) -> Map<String, Value> {
    let person = Caller::new(Value::Object(earlier.clone()), Proof::Asserted);
    let known = earlier.keys().map(String::as_str).chain(person.withheld_claims());
    let missing = known.filter(|name| *name != WITHHELD_CLAIMS && !claims.contains_key(*name));
    let mut withheld: Map<String, Value> = missing.map(|name| (name.to_owned(), "id_token".into())).collect();
    if let Some(Value::Object(stated)) = claims.remove(WITHHELD_CLAIMS) {
        withheld.extend(stated);
    }
    if !withheld.is_empty() {
        claims.insert(WITHHELD_CLAIMS.to_owned(), withheld.into());
    }
    claims
}

/// Returns whether the sign-in is still there.
async fn store(context: &Context, sign_in: &SignIn) -> Result<bool, DatabaseError> {
    let row = sign_in.row(context.directory());
    until_stored(|| context.directory().database().update_sign_in(&row)).await
}

fn ended() -> OAuthError {
    ErrorCode::InvalidGrant.because("The refresh token is unknown, or its sign-in has ended")
}
