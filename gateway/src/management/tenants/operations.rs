//! Listing, reading, putting and deleting tenants.

use http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toolgate_core::caller::now;
use toolgate_core::crypto::random;

use super::conditions::Target;
use super::view::Tenant;
use crate::identity::TenantContent;
use crate::load::TenantValues;
use crate::management::context::Context;
use crate::management::operation::{Answer, ById, Operation, Outcome};
use crate::management::paging::{Cursor, Limit, Paging};
use crate::management::problem::Problem;
use crate::store::database::{ServerRef, TenantRow};
use crate::telemetry::{Action, Event};

/// A write is tried again only if another request changed the tenant since it was read.
const MAX_ATTEMPTS: usize = 8;

pub fn operations() -> Vec<Operation> {
    let path = "/api/tenants/{id}";
    let putting = "Create a tenant from a template, or replace all of its values";
    let deleting = "Delete a tenant with its keys, sign-ins, connections and approvals";
    vec![
        Operation::new(Method::GET, "/api/tenants", "listTenants", "List the tenants that this API made", list),
        Operation::new(Method::GET, path, "getTenant", "Read a tenant, without its secrets", read)
            .with_statuses(&[200, 404]),
        Operation::new(Method::PUT, path, "putTenant", putting, put).with_statuses(&[200, 201, 409, 412]),
        Operation::new(Method::DELETE, path, "deleteTenant", deleting, delete).with_statuses(&[204, 404, 409, 412]),
    ]
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Query {
    /// Only the tenants of this template.
    template: Option<String>,
    limit: Limit,
    cursor: Cursor,
}

#[derive(Serialize, JsonSchema)]
struct Tenants {
    tenants: Vec<Tenant>,
    /// The cursor of the next page.
    next: Option<String>,
}

async fn list(context: Context, query: Query, (): ()) -> Outcome<Tenants> {
    let paging = Paging::new(&query.cursor, query.limit)?;
    let mut rows = context.database().tenants(query.template.as_deref(), paging.page()).await?;
    let next = paging.cut(&mut rows, |row| row.server.id.to_string());
    Ok(Answer::ok(Tenants { tenants: rows.iter().map(|row| Tenant::of(row, &context.snapshot)).collect(), next }))
}

async fn read(context: Context, ById { id }: ById, (): ()) -> Outcome<Tenant> {
    let row = context.database().tenant(&id).await?.ok_or_else(|| not_found(&context, &id))?;
    let tenant = Tenant::of(&row, &context.snapshot);
    Ok(Answer { etag: Some(tenant.etag.clone()), ..Answer::ok(tenant) })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Definition {
    /// A name under `templates`.
    template: String,
    /// The template's values by name, with secrets as text. None is kept from before.
    #[serde(default)]
    values: Map<String, Value>,
}

async fn put(context: Context, target: Target, definition: Definition) -> Outcome<Tenant> {
    let checked = context.follower.served.check(&target.id, &definition.template, definition.values).await;
    let TenantValues { template, values, secrets } = checked
        .map_err(|error| if error.is_transient { Problem::unavailable(error) } else { Problem::invalid(error) })?;
    if let Some(taken) = context.gateway.snapshot.load().servers.declared_like(&target.id) {
        return Err(Problem::conflict(format!("A file or a resource has the id `{taken}`")));
    }
    let content = TenantContent { values, secrets };
    let (row, action) = store(&context, &target, &template, &content).await?;
    // Values may be personal or long, so the line has only their names.
    let names: Vec<&str> = content.values.keys().chain(content.secrets.keys()).map(String::as_str).collect();
    context.audit(event(action, &row).with("values", names));
    serve(&context, &target.id).await?;
    let tenant = Tenant::of(&row, &context.gateway.snapshot.load());
    let etag = Some(tenant.etag.clone());
    Ok(Answer { etag, ..if action == Action::TenantCreated { Answer::created(tenant) } else { Answer::ok(tenant) } })
}

async fn store(
    context: &Context,
    target: &Target,
    template: &str,
    content: &TenantContent,
) -> Result<(TenantRow, Action), Problem> {
    let database = context.database();
    for _ in 0..MAX_ATTEMPTS {
        let present = database.tenant_like(&target.id).await?;
        if let Some(other) = present.as_ref().filter(|row| *row.server.id != *target.id) {
            let message = format!("The tenant `{}` has this id but for its letter case", other.server.id);
            return Err(Problem::conflict(message));
        }
        let earlier = target.check(present.as_ref())?;
        let updated_at = now();
        let (action, server, created_at) = match present {
            Some(row) => (Action::TenantChanged, row.server, row.created_at),
            None => (Action::TenantCreated, ServerRef::of_new_tenant(&target.id), updated_at),
        };
        let mut row = TenantRow {
            server,
            template: template.to_owned(),
            sealed: String::new(),
            key_id: String::new(),
            version: i64::from_be_bytes(random()),
            created_at,
            updated_at,
        };
        content.seal_into(&mut row, &context.directory().sealer());
        let is_stored = match action {
            Action::TenantCreated => database.insert_tenant(&row).await?,
            _ => database.update_tenant(&row, earlier).await?,
        };
        if is_stored {
            return Ok((row, action));
        }
    }
    Err(contended())
}

async fn delete(context: Context, target: Target, (): ()) -> Outcome<()> {
    for _ in 0..MAX_ATTEMPTS {
        let row = context.database().tenant(&target.id).await?.ok_or_else(|| not_found(&context, &target.id))?;
        if context.database().delete_tenant(&row.server, target.check(Some(&row))?).await? {
            context.audit(event(Action::TenantDeleted, &row));
            serve(&context, &target.id).await?;
            return Ok(Answer::no_content());
        }
    }
    Err(contended())
}

async fn serve(context: &Context, id: &str) -> Result<(), Problem> {
    let outcome = context.follower.refresh(id).await;
    outcome.map_err(|error| Problem::unavailable(format!("The change is stored, but not yet served here: {error}")))
}

fn event(action: Action, row: &TenantRow) -> Event<'_> {
    Event::new(action).on(&row.server.id).with("template", &*row.template).with("owner", &*row.server.owner)
}

fn not_found(context: &Context, id: &str) -> Problem {
    match context.snapshot.servers.declared_like(id) {
        Some(id) => Problem::not_found(format!("The server `{id}` is a file's or a resource's, and not this API's")),
        None => Problem::not_found("No tenant has this id"),
    }
}

fn contended() -> Problem {
    Problem::conflict("Other requests keep changing this tenant; try again")
}
