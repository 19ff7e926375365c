//! API keys.

use http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use toolgate_core::json::excerpt;
use toolgate_core::settings::Period;

use super::context::Context;
use super::operation::{Answer, ById, NoParameters, Operation, Outcome};
use super::paging::{Cursor, Limit, Paging};
use super::problem::Problem;
use crate::identity::{API_KEY_ISSUER, NewApiKey, NewApiKeyError};
use crate::state::Profile;
use crate::store::database::{ApiKeyRow, Database, DatabaseError, ServerRef, timestamp};
use crate::telemetry::{Action, Event};

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::new(Method::GET, "/api/keys", "listKeys", "List the API keys, without their secrets", list),
        Operation::new(Method::POST, "/api/keys", "createKey", "Make an API key, which is shown only now", create)
            .with_statuses(&[201]),
        Operation::new(Method::DELETE, "/api/keys/{id}", "revokeKey", "Revoke an API key", delete)
            .with_statuses(&[204, 404]),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyRequest {
    /// The id of a server or a tenant with `api_keys: true`.
    pub server: String,
    /// Who the caller is, for rules, limits, blocks and the audit log.
    pub subject: String,
    /// The caller's claims. `scope` holds its scopes.
    #[serde(default)]
    pub claims: Map<String, Value>,
    /// How long it lasts, such as `90d`. Without this, it lasts until it is revoked.
    #[schemars(with = "Option<String>")]
    #[serde(default)]
    pub expires: Option<Period>,
}

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("`expires` is at least 1s")]
    Expired,
    #[error("the server `{0}` takes no keys; add `api_keys: true` under its `auth`")]
    NotTaken(String),
    #[error("the server would refuse this key: {0}")]
    Refused(String),
    #[error(transparent)]
    Malformed(#[from] NewApiKeyError),
}

impl KeyRequest {
    /// A key that `server` will admit.
    pub fn key_for(&self, server: &Profile) -> Result<NewApiKey, KeyError> {
        let guard = server.guard.as_ref().filter(|guard| guard.accepts_api_keys());
        let guard = guard.ok_or_else(|| KeyError::NotTaken(server.id.to_string()))?;
        let key = self.unchecked_key(guard.server().clone())?;
        let mut claims = self.claims.clone();
        claims.extend([("iss", API_KEY_ISSUER), ("sub", &self.subject)].map(|(name, it)| (name.into(), it.into())));
        guard.admit_claims(claims.into()).map_err(|rejection| KeyError::Refused(rejection.detail.to_string()))?;
        Ok(key)
    }

    /// For a server whose definition is not at hand.
    pub fn unchecked_key(&self, server: ServerRef) -> Result<NewApiKey, KeyError> {
        let lifetime = self.expires.map(|period| period.0);
        if lifetime.is_some_and(|lifetime| lifetime.as_secs() == 0) {
            return Err(KeyError::Expired);
        }
        Ok(NewApiKey::new(server, &self.subject, self.claims.clone(), lifetime)?)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Key {
    id: String,
    server: String,
    /// Who had the server's id when the key was made. It opens no other owner's server.
    owner: String,
    subject: String,
    claims: Map<String, Value>,
    /// The subject of whoever made it. They cannot approve its calls.
    created_by: Option<String>,
    created_at: String,
    expires_at: Option<String>,
}

impl Key {
    pub fn of(row: &ApiKeyRow) -> Self {
        Self {
            id: row.id.clone(),
            server: row.server.id.to_string(),
            owner: row.server.owner.to_string(),
            subject: row.subject.clone(),
            claims: serde_json::from_str(&row.claims).unwrap_or_default(),
            created_by: row.created_by.clone(),
            created_at: timestamp(row.created_at),
            expires_at: row.expires_at.map(timestamp),
        }
    }
}

pub fn event(action: Action, key: &ApiKeyRow) -> Event<'_> {
    Event::new(action).on(&key.server.id).with("key", json!(Key::of(key)))
}

/// Returns the key to only one of all who revoke it.
pub async fn revoke(database: &Database, id: &str) -> Result<Option<ApiKeyRow>, DatabaseError> {
    let Some(key) = database.api_key(id).await? else { return Ok(None) };
    Ok(database.delete_api_key(id).await?.then_some(key))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Query {
    /// Only the keys of this server.
    server: Option<String>,
    /// Only the keys with this subject.
    subject: Option<String>,
    limit: Limit,
    cursor: Cursor,
}

#[derive(Serialize, JsonSchema)]
struct Keys {
    keys: Vec<Key>,
    /// The cursor of the next page.
    next: Option<String>,
}

async fn list(context: Context, query: Query, (): ()) -> Outcome<Keys> {
    let paging = Paging::new(&query.cursor, query.limit)?;
    let (server, subject) = (query.server.as_deref(), query.subject.as_deref());
    let mut rows = context.database().api_keys_where(server, subject, paging.page()).await?;
    let next = paging.cut(&mut rows, |row| row.id.clone());
    Ok(Answer::ok(Keys { keys: rows.iter().map(Key::of).collect(), next }))
}

#[derive(Serialize, JsonSchema)]
struct NewKey {
    /// The bearer token. Only its digest is kept.
    key: String,
    #[serde(flatten)]
    details: Key,
}

async fn create(context: Context, _: NoParameters, request: KeyRequest) -> Outcome<NewKey> {
    // The tenant may have been made, or made anew, on another replica a moment ago.
    if !request.server.contains('\0') {
        context.follower.refresh(&request.server).await?;
    }
    let snapshot = context.gateway.snapshot.load_full();
    let Some(entry) = snapshot.servers.get(&request.server) else {
        return Err(Problem::invalid(format!("server: there is no server `{}`", excerpt(&request.server, 128))));
    };
    let Some(server) = &entry.server else {
        let cause = entry.problem.as_deref().unwrap_or("it is still loading");
        return Err(Problem::unavailable(format!("The server is not being served: {cause}")));
    };
    let NewApiKey { key, row } = request.key_for(&server.profile).map_err(Problem::invalid)?;
    let row = ApiKeyRow { created_by: Some(context.operator.subject.clone()), ..row };
    context.database().insert_api_key(&row).await?;
    context.audit(event(Action::KeyCreated, &row));
    Ok(Answer::created(NewKey { key, details: Key::of(&row) }))
}

async fn delete(context: Context, ById { id }: ById, (): ()) -> Outcome<()> {
    let key = revoke(context.database(), &id).await?.ok_or_else(|| Problem::not_found("No key has this id"))?;
    context.audit(event(Action::KeyRevoked, &key));
    context.catch_up().await;
    Ok(Answer::no_content())
}
