//! How many calls there were, over all replicas.

use std::borrow::Cow;

use http::Method;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use toolgate_core::caller::now;

use super::context::Context;
use super::operation::{Answer, Operation, Outcome};
use super::paging::{Cursor, Limit, Paging, bad_cursor};
use super::problem::Problem;
use crate::store::database::{Counts, Group, Grouping, HOUR, ServerRef, UsageQuery, timestamp};

pub fn operations() -> Vec<Operation> {
    let summary = "Count tool calls over all replicas, by tool, caller, server, hour or day";
    vec![Operation::new(Method::GET, "/api/usage", "getUsage", summary, get).with_statuses(&[200, 404])]
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Query {
    /// Only the calls of this server, under its present owner.
    server: Option<String>,
    by: Grouping,
    /// Counts from the start of this time's hour. The default is all that is kept.
    from: Option<Time>,
    /// Counts up to this time, or to the end of the hour that it is in. The default is now.
    to: Option<Time>,
    limit: Limit,
    cursor: Cursor,
}

/// In seconds since 1970.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
struct Time(u64);

impl TryFrom<String> for Time {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let time: jiff::Timestamp = text.parse().map_err(|_| "give a time such as 2030-01-31T00:00:00Z")?;
        Ok(Self(time.as_second().try_into().unwrap_or_default()))
    }
}

impl JsonSchema for Time {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}

#[derive(Serialize, JsonSchema)]
struct Usage {
    /// Hours and days are in order, without those that had no call. Otherwise the busiest is first.
    usage: Vec<UsageSum>,
    /// The start of the time that was counted.
    from: String,
    /// Its end.
    to: String,
    /// The cursor of the next page.
    next: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
struct UsageSum {
    /// A tool's name, `<issuer>#<subject>`, a server's id or the start of a period; or `(other)` or `(anonymous)`.
    key: String,
    calls: u64,
    /// Those of the calls that failed, or were refused or cancelled.
    errors: u64,
    /// Null unless this is one caller's.
    issuer: Option<String>,
    /// Null unless this is one caller's.
    subject: Option<String>,
    /// Null unless this is a server's.
    owner: Option<String>,
}

impl UsageSum {
    fn new(group: Group, Counts { calls, errors }: Counts) -> Self {
        let sum = Self { calls, errors, ..Self::default() };
        match group {
            Group::Tool(key) => Self { key, ..sum },
            Group::Caller { issuer, subject } if issuer.is_empty() => Self { key: subject, ..sum },
            Group::Caller { issuer, subject } => {
                Self { key: format!("{issuer}#{subject}"), issuer: Some(issuer), subject: Some(subject), ..sum }
            }
            Group::Server(server) => Self { key: server.id.to_string(), owner: Some(server.owner.to_string()), ..sum },
            Group::Period(start) => Self { key: timestamp(start), ..sum },
        }
    }
}

async fn get(context: Context, query: Query, (): ()) -> Outcome<Usage> {
    let Some(usage) = context.gateway.telemetry.usage() else {
        return Err(Problem::not_found("Usage is not counted; `usage.retention` is 0s"));
    };
    if query.from.zip(query.to).is_some_and(|(from, to)| from.0 > to.0) {
        return Err(Problem::invalid("from: this is later than `to`"));
    }
    let to = query.to.map_or_else(|| now() + 1, |to| to.0).next_multiple_of(HOUR);
    let from = query.from.map_or(0, |from| from.0 - from.0 % HOUR).max(usage.kept_since()).min(to);
    let server = match &query.server {
        Some(id) => Some(server_ref(&context, id).await?),
        None => None,
    };
    // Sums have no key to go on from, so the cursor says how many there were.
    let paging = Paging::new(&query.cursor, query.limit)?;
    let page = paging.page();
    let skipped: u32 = if page.after.is_empty() { 0 } else { page.after.parse().map_err(|_| bad_cursor())? };
    let wanted = UsageQuery { server: server.as_ref(), by: query.by, time: from..to, skipped, limit: page.limit };
    let mut sums = context.database().usage(&wanted).await?;
    let next = paging.cut(&mut sums, |_| skipped.saturating_add(page.limit - 1).to_string());
    let usage = sums.into_iter().map(|(group, counts)| UsageSum::new(group, counts)).collect();
    Ok(Answer::ok(Usage { usage, from: timestamp(from), to: timestamp(to), next }))
}

async fn server_ref(context: &Context, id: &str) -> Result<ServerRef, Problem> {
    // The tenant may have been made, or made anew, on another replica a moment ago.
    context.follower.refresh(id).await?;
    let snapshot = context.gateway.snapshot.load();
    let entry = snapshot.servers.summary(id).ok_or_else(|| Problem::not_found("No server has this id"))?;
    Ok(entry.origin.server_ref(id.into()))
}
