//! People's connections to their own accounts at third parties.

use http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::context::Context;
use super::operation::{Answer, ById, Operation, Outcome};
use super::paging::{Cursor, Limit, Paging};
use super::problem::Problem;
use crate::identity::connections::{Connector, Revocation};
use crate::state::Snapshot;
use crate::store::database::{ConnectionKey, ConnectionRow, timestamp};
use crate::telemetry::{Action, Event};

pub fn operations() -> Vec<Operation> {
    let removal = "Remove a connection, and revoke its token where the third party allows that";
    vec![
        Operation::new(Method::GET, "/api/connections", "listConnections", "List people's connections", list),
        Operation::new(Method::DELETE, "/api/connections/{id}", "removeConnection", removal, delete)
            .with_statuses(&[200, 404]),
    ]
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Query {
    /// Only the connections of this server.
    server: Option<String>,
    /// Only those of people of the issuer with this URL.
    issuer: Option<String>,
    /// Only those of people with this subject.
    subject: Option<String>,
    limit: Limit,
    cursor: Cursor,
}

#[derive(Serialize, JsonSchema)]
struct Connection {
    id: String,
    server: String,
    owner: String,
    source: String,
    issuer: String,
    subject: String,
    /// Null if none of `state_keys` opens it.
    created_at: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Connections {
    connections: Vec<Connection>,
    /// The cursor of the next page.
    next: Option<String>,
}

async fn list(context: Context, query: Query, (): ()) -> Outcome<Connections> {
    let paging = Paging::new(&query.cursor, query.limit)?;
    let (server, issuer, subject) = (query.server.as_deref(), query.issuer.as_deref(), query.subject.as_deref());
    let mut rows = context.database().connections_where(server, issuer, subject, paging.page()).await?;
    let next = paging.cut(&mut rows, |row| row.key.id());
    let describe = |row: &ConnectionRow| Connection {
        id: row.key.id(),
        server: row.key.server.id.to_string(),
        owner: row.key.server.owner.to_string(),
        source: row.key.source.to_string(),
        issuer: row.key.issuer.to_string(),
        subject: row.key.subject.to_string(),
        created_at: context.directory().connected_at(row).map(timestamp),
    };
    Ok(Answer::ok(Connections { connections: rows.iter().map(describe).collect(), next }))
}

#[derive(Serialize, JsonSchema)]
struct Removal {
    revocation: Revocation,
}

async fn delete(context: Context, ById { id }: ById, (): ()) -> Outcome<Removal> {
    let not_found = || Problem::not_found("No connection has this id");
    let ConnectionRow { key, .. } = context.database().connection_with_id(&id).await?.ok_or_else(not_found)?;
    let connector = connector(&context.snapshot, &key);
    let revocation = match connector {
        Some(connector) => connector.remove_by_key(&key).await?,
        None => context.directory().remove_connection(&key).await?.map(|_| Revocation::NotPossible),
    };
    let revocation = revocation.ok_or_else(not_found)?;
    let event = Event::new(Action::ConnectionRemoved).on(&key.server.id).with("host", connector.map(Connector::host));
    context.audit(event.with("caller", json!({"issuer": key.issuer, "subject": key.subject})));
    Ok(Answer::ok(Removal { revocation }))
}

/// `None` if the server or the source is gone.
fn connector<'a>(snapshot: &'a Snapshot, key: &ConnectionKey) -> Option<&'a Connector> {
    let sources = &snapshot.servers.get(&key.server.id)?.server.as_ref()?.sources;
    let mut connectors = sources.iter().filter_map(|source| source.curation.connector.as_deref());
    connectors.find(|connector| connector.server == key.server && connector.source == key.source)
}
