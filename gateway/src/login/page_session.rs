//! Who a browser is, for the gateway's own pages.
//!
//! A person's claims may not fit a cookie, so the session is in the database. The cookie holds a secret, whose digest
//! is the id of the row. A browser has one session at a time.

use std::sync::Arc;

use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toolgate_core::Caller;
use toolgate_core::caller::{Proof, now};
use toolgate_core::crypto::{digest, hex};

use super::browser::Browser;
use super::error::{ErrorCode, OAuthError};
use super::flow::{Flow, PageRequest, ProviderRef, Purpose};
use super::grant::held_scopes;
use super::pkce::random_text;
use super::sign_in::ProviderSession;
use crate::identity::login::Login;
use crate::identity::{ACCESS_TOKEN_SECONDS, Guard, Issuer};
use crate::pages::{Cookie, Message, Reply, Request};
use crate::state::Settings;
use crate::store::database::{ServerRef, SignInRow};

const COOKIE: &str = "toolgate-session";

pub struct PageSession {
    /// Has the provider's claims, and the scopes that a client which asked for all would get.
    pub person: Arc<Caller>,
    provider: ProviderRef,
    subject_claim: Option<String>,
}

/// What is sealed in the row.
#[derive(Serialize, Deserialize)]
struct Stored {
    provider: ProviderRef,
    claims: Map<String, Value>,
    provider_scopes: Vec<String>,
}

impl PageSession {
    /// The session of the browser that sent `request`. Someone who has been blocked since is refused.
    pub async fn of(request: &Request, settings: &Settings) -> Result<Option<Self>, Message> {
        let Some(id) = row_id_in(request, settings) else { return Ok(None) };
        let directory = &settings.directory;
        let Some(row) = directory.database().sign_in(&id).await? else { return Ok(None) };
        let Some(stored) = directory.sealer().open_json::<Stored>(binding(&id), &row.sealed) else { return Ok(None) };
        let Some((issuer, login)) = stored.provider.find(settings) else { return Ok(None) };

        let scopes = held_scopes(&stored.claims, &stored.provider_scopes, login);
        let mut claims = Value::Object(stored.claims);
        claims["scope"] = scopes.join(" ").into();
        claims["exp"] = row.expires_at.into();
        let person = Caller::new(claims, Proof::Asserted);
        directory.check(&person).map_err(|rejection| not_signed_in(rejection.into()))?;
        let subject_claim = issuer.config().subject_claim.clone();
        Ok(Some(Self { person: person.into(), provider: stored.provider, subject_claim }))
    }

    pub fn is_with(&self, issuer: &Issuer, login: &Login) -> bool {
        self.provider == ProviderRef::of(issuer, login)
    }

    /// Whether the server knows the person by the same subject. Two issuers with one URL may differ in that.
    pub fn has_subject_as_at(&self, server: &Guard) -> bool {
        server
            .issuers()
            .any(|(_, other)| other.url() == self.person.issuer && other.config().subject_claim == self.subject_claim)
    }

    /// Sends `browser` to the provider. It comes back, with a session, to `path` under `public_url`.
    pub async fn ask_provider(
        (issuer, login): (&Issuer, &Login),
        path: &str,
        browser: &Browser<'_>,
        settings: &Settings,
    ) -> Result<Reply, Message> {
        // With the slash, nothing in it can change the host of `public_url`.
        let path = format!("/{}", path.trim_start_matches('/'));
        let request = PageRequest { provider: ProviderRef::of(issuer, login), path };
        Flow::begin(Purpose::Pages(request), login, browser, settings).await.map_err(not_signed_in)
    }

    /// Stores a session for the person whom the provider has vouched for, and puts its cookie in `reply`.
    pub(super) async fn start(
        provider: ProviderRef,
        session: ProviderSession,
        settings: &Settings,
        reply: &mut Reply,
    ) -> Result<(), OAuthError> {
        let (directory, person) = (&settings.directory, session.person());
        directory.check(&person)?;
        let secret = random_text();
        let id = row_id(&secret);
        let stored = Stored { provider, claims: session.claims, provider_scopes: session.scopes };
        let row = SignInRow {
            sealed: directory.sealer().seal_json(binding(&id), &stored),
            id,
            server: ServerRef::in_files(ServerRef::PAGES.into()),
            issuer: person.issuer,
            subject: person.subject,
            version: 0,
            created_at: now(),
            // The provider is asked as often as for a client.
            expires_at: now() + ACCESS_TOKEN_SECONDS,
        };
        directory.database().insert_sign_in(&row).await?;
        Cookie::named(COOKIE, settings).set(&secret, reply);
        Ok(())
    }

    /// Ends the session of the browser that sent `request`, if it has one.
    pub async fn end(request: &Request, settings: &Settings) -> Result<(), Message> {
        let Some(id) = row_id_in(request, settings) else { return Ok(()) };
        Ok(settings.directory.database().delete_sign_in(&id).await?)
    }
}

pub(super) fn not_signed_in(error: OAuthError) -> Message {
    if error.code == ErrorCode::TemporarilyUnavailable {
        return error.into();
    }
    let advice = "If you should have access, show this page to the people who run this gateway.";
    Message::new(StatusCode::FORBIDDEN, "You are not signed in", format!("{}.", error.description), advice)
}

fn row_id_in(request: &Request, settings: &Settings) -> Option<String> {
    Cookie::named(COOKIE, settings).read(request).map(|secret| row_id(&secret))
}

fn row_id(secret: &str) -> String {
    hex(&digest(&[b"page session id", secret.as_bytes()]))
}

fn binding(id: &str) -> [u8; 32] {
    digest(&[b"page session", id.as_bytes()])
}
