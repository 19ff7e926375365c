//! One person's sign-in with one client at one server, as the database keeps it.
//!
//! Its code is generation 0 of a series of tokens, and each refresh token is the next. All are derived from one secret,
//! so any replica can give the same successor twice, and can tell an old token from a made-up one.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aws_lc_rs::hmac;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toolgate_core::Caller;
use toolgate_core::caller::{CallerId, Proof, now};
use toolgate_core::crypto::{digest, hex, is_same_secret, random};

use super::clients::Destination;
use super::flow::ClientRequest;
use super::grant::Grant;
use super::pkce::random_text;
use super::target::Target;
use crate::identity::login::ProviderReply;
use crate::identity::{ACCESS_TOKEN_SECONDS, Directory, prefix};
use crate::store::database::{DatabaseError, ServerRef, SignInRow};

const ID_BYTES: usize = 16;
const CODE_SECONDS: u64 = 5 * 60;
/// A sign-in that is not refreshed for this long ends.
const IDLE_SECONDS: u64 = 30 * 24 * 3600;
/// How many refreshes are remembered for `refresh_grace`.
const MAX_ROTATIONS: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Code,
    RefreshToken,
}

/// Its JSON is what is sealed in the row, so a field that is added needs a default.
#[derive(Serialize, Deserialize)]
pub(super) struct SignIn {
    pub id: String,
    pub server: ServerRef,
    pub client_id: String,
    pub client_name: String,
    pub redirect_uri: String,
    pub challenge: String,
    /// Those that the person consented to. `None` is all.
    scopes: Option<Vec<String>>,
    pub session: ProviderSession,
    secret: String,
    /// That of the token that is yet to be used.
    pub generation: u64,
    /// When the latest generations were used, in milliseconds since 1970, the latest last.
    used_at: Vec<u64>,
    created_at: u64,
    renewed_at: u64,
    #[serde(skip)]
    version: i64,
}

/// What the provider has said most recently.
#[derive(Serialize, Deserialize)]
pub(super) struct ProviderSession {
    pub claims: Map<String, Value>,
    pub scopes: Vec<String>,
    access_token: String,
    access_expires_at: Option<u64>,
    pub refresh_token: Option<String>,
}

/// What a person is shown of one of their sign-ins.
pub struct SignedInClient {
    pub name: String,
    /// Where its code went.
    pub destination: String,
    pub renewed_at: u64,
}

impl ProviderSession {
    /// `asked` are the scopes that the provider was asked for.
    pub fn new(claims: Map<String, Value>, reply: ProviderReply, asked: &[String]) -> Self {
        Self {
            claims,
            scopes: reply.scopes.unwrap_or_else(|| asked.to_vec()),
            access_token: reply.access_token,
            // Some providers write 0 for a token that does not expire.
            access_expires_at: reply
                .expires_in
                .filter(|seconds| *seconds > 0)
                .map(|seconds| now().saturating_add(seconds)),
            refresh_token: reply.refresh_token,
        }
    }

    /// Takes on the reply to a refresh. What that leaves out stays as it is.
    pub fn renew(&mut self, claims: Map<String, Value>, mut reply: ProviderReply) {
        reply.refresh_token = reply.refresh_token.or(self.refresh_token.take());
        *self = Self::new(claims, reply, &self.scopes);
    }

    pub fn issuer(&self) -> &str {
        self.claims.get("iss").and_then(Value::as_str).unwrap_or_default()
    }

    pub fn person(&self) -> Caller {
        Caller::new(Value::Object(self.claims.clone()), Proof::Asserted)
    }
}

impl SignIn {
    pub fn new(request: &ClientRequest, session: ProviderSession) -> Self {
        Self {
            id: new_id(),
            server: request.server.clone(),
            client_id: request.client_id.clone(),
            client_name: request.client_name.clone(),
            redirect_uri: request.back.redirect_uri.clone(),
            challenge: request.challenge.clone(),
            scopes: request.scopes.clone(),
            session,
            secret: random_text(),
            generation: 0,
            used_at: Vec::new(),
            created_at: now(),
            renewed_at: now(),
            version: 0,
        }
    }

    /// The sign-in that `token` is one of, with the token's generation.
    pub async fn find(directory: &Directory, kind: Kind, token: &str) -> Result<Option<(Self, u64)>, DatabaseError> {
        let Some((id, generation)) = parse_token(kind, token) else { return Ok(None) };
        let sign_in = Self::read(directory, id).await?;
        let is_its_own = |own: &Self| is_same_secret(own.token(kind, generation).as_bytes(), token.as_bytes());
        Ok(sign_in.filter(is_its_own).map(|sign_in| (sign_in, generation)))
    }

    /// `None` also if the key that sealed it has been withdrawn.
    pub async fn read(directory: &Directory, id: &str) -> Result<Option<Self>, DatabaseError> {
        Ok(directory.database().sign_in(id).await?.and_then(|row| Self::open(directory, &row)))
    }

    fn open(directory: &Directory, row: &SignInRow) -> Option<Self> {
        let opened: Self = directory.sealer().open_json(binding(&row.id), &row.sealed)?;
        Some(Self { version: row.version, ..opened })
    }

    pub async fn insert(&self, directory: &Directory) -> Result<(), DatabaseError> {
        directory.database().insert_sign_in(&self.row(directory)).await
    }

    pub fn row(&self, directory: &Directory) -> SignInRow {
        let lifetime = match (self.generation, &self.session.refresh_token) {
            (0, _) => CODE_SECONDS,
            (_, None) => ACCESS_TOKEN_SECONDS,
            (_, Some(_)) => IDLE_SECONDS,
        };
        let person = self.session.person();
        SignInRow {
            id: self.id.clone(),
            server: self.server.clone(),
            issuer: person.issuer,
            subject: person.subject,
            sealed: directory.sealer().seal_json(binding(&self.id), self),
            version: self.version,
            created_at: self.created_at,
            expires_at: self.renewed_at + lifetime,
        }
    }

    pub fn person_id(&self) -> CallerId {
        self.session.person().id()
    }

    pub fn token(&self, kind: Kind, generation: u64) -> String {
        derive_token(kind, &self.id, generation, &self.secret)
    }

    /// Marks the present generation as used.
    pub fn rotate(&mut self, grace: Duration) {
        let now_ms = now_in_milliseconds();
        self.used_at.retain(|used_at| is_within(grace, *used_at, now_ms));
        self.used_at.drain(..self.used_at.len().saturating_sub(MAX_ROTATIONS));
        self.used_at.push(now_ms);
        self.generation += 1;
        self.renewed_at = now();
    }

    /// Whether the token of an earlier `generation` was first used less than `grace` ago.
    pub fn was_just_used(&self, generation: u64, grace: Duration) -> bool {
        let age = self.generation.checked_sub(generation + 1).and_then(|age| usize::try_from(age).ok());
        let used_at = age.and_then(|age| self.used_at.iter().rev().nth(age));
        used_at.is_some_and(|used_at| is_within(grace, *used_at, now_in_milliseconds()))
    }

    pub fn grant<'a>(&'a self, target: Target<'a>) -> Grant<'a> {
        let mut expires_at = self.renewed_at + ACCESS_TOKEN_SECONDS;
        // Past the provider's token, nothing could be exchanged.
        if target.guard.needs_provider_token() {
            expires_at = expires_at.min(self.session.access_expires_at.unwrap_or(u64::MAX));
        }
        Grant {
            target,
            sign_in: &self.id,
            client_id: &self.client_id,
            person: &self.session.claims,
            provider_scopes: &self.session.scopes,
            consented_scopes: self.scopes.as_deref(),
            provider_token: Some(&self.session.access_token),
            expires_at,
        }
    }
}

impl SignedInClient {
    /// `None` if the key that sealed the row has been withdrawn, which has ended the sign-in.
    pub fn of(directory: &Directory, row: &SignInRow) -> Option<Self> {
        let sign_in = SignIn::open(directory, row)?;
        let destination = Destination::of(&sign_in.redirect_uri).label;
        Some(Self { name: sign_in.client_name, destination, renewed_at: sign_in.renewed_at })
    }
}

impl Kind {
    fn prefix(self) -> &'static str {
        match self {
            Self::Code => prefix::CODE,
            Self::RefreshToken => prefix::REFRESH_TOKEN,
        }
    }
}

pub(super) fn new_id() -> String {
    hex(&random::<ID_BYTES>())
}

pub(super) fn derive_token(kind: Kind, id: &str, generation: u64, secret: &str) -> String {
    let start = format!("{}{id}_{generation}_", kind.prefix());
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), start.as_bytes());
    start + &hex(tag.as_ref())
}

/// The id and the generation in a token, which is yet to be verified.
pub(super) fn parse_token(kind: Kind, token: &str) -> Option<(&str, u64)> {
    let (id, rest) = token.strip_prefix(kind.prefix())?.split_once('_')?;
    let generation = rest.split_once('_')?.0.parse().ok()?;
    let is_id = id.len() == 2 * ID_BYTES && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_id && (generation == 0) == (kind == Kind::Code)).then_some((id, generation))
}

fn binding(id: &str) -> [u8; 32] {
    digest(&[b"sign-in", id.as_bytes()])
}

fn is_within(grace: Duration, used_at: u64, now_ms: u64) -> bool {
    Duration::from_millis(now_ms.saturating_sub(used_at)) < grace
}

fn now_in_milliseconds() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as u64)
}
