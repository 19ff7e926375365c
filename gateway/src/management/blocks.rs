//! Blocked callers.

use http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use toolgate_core::json::excerpt;
use toolgate_core::settings::did_you_mean;

use super::context::Context;
use super::operation::{Answer, NoParameters, Operation, Outcome};
use super::paging::{Paging, Unfiltered, bad_cursor};
use super::problem::Problem;
use crate::identity::API_KEY_ISSUER;
use crate::store::database::{Block, timestamp};
use crate::telemetry::{Action, Event};

/// Well within what PostgreSQL can index.
const MAX_SUBJECT_BYTES: usize = 1024;

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Operation::new(Method::GET, "/api/blocks", "listBlocks", "List who is blocked", list),
        Operation::new(Method::POST, "/api/blocks", "blockCaller", "Stop a caller on every server", create)
            .with_statuses(&[200, 201]),
        Operation::new(Method::DELETE, "/api/blocks", "unblockCaller", "Lift a block", delete)
            .with_statuses(&[204, 404]),
    ]
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NamedCaller {
    /// A name under `issuers`, that issuer's URL, or `api-key`.
    pub issuer: String,
    /// As the audit log has it.
    pub subject: String,
}

/// The name and the URL of each issuer.
pub type IssuerNames<'a> = Vec<(&'a str, &'a str)>;

impl NamedCaller {
    pub fn to_block(&self, issuers: &IssuerNames<'_>) -> Result<Block, String> {
        if self.issuer_url(issuers).is_none() {
            let hint = did_you_mean(&self.issuer, issuers.iter().map(|(name, _)| *name).chain([API_KEY_ISSUER]));
            return Err(format!("no issuer is named `{}`.{hint}", excerpt(&self.issuer, 200)));
        }
        if !(1..=MAX_SUBJECT_BYTES).contains(&self.subject.len()) || self.subject.contains('\0') {
            return Err(format!("a subject has 1 to {MAX_SUBJECT_BYTES} bytes, and no NUL"));
        }
        Ok(self.to_unblock(issuers))
    }

    /// The issuer of a block may be gone from the configuration.
    pub fn to_unblock(&self, issuers: &IssuerNames<'_>) -> Block {
        Block { issuer: self.issuer_url(issuers).unwrap_or(&self.issuer).to_owned(), subject: self.subject.clone() }
    }

    fn issuer_url<'a>(&self, issuers: &IssuerNames<'a>) -> Option<&'a str> {
        if self.issuer == API_KEY_ISSUER {
            return Some(API_KEY_ISSUER);
        }
        let by_name = issuers.iter().find(|(name, _)| *name == self.issuer);
        by_name.or_else(|| issuers.iter().find(|(_, url)| *url == self.issuer)).map(|(_, url)| *url)
    }
}

pub fn event(action: Action, block: &Block) -> Event<'static> {
    Event::new(action).with("caller", json!(block))
}

fn issuers(context: &Context) -> IssuerNames<'_> {
    context.snapshot.settings.issuers.iter().map(|(name, issuer)| (name.as_str(), issuer.url())).collect()
}

#[derive(Serialize, JsonSchema)]
struct Blocked {
    /// The issuer's URL, or `api-key`.
    issuer: String,
    subject: String,
    created_at: String,
}

#[derive(Serialize, JsonSchema)]
struct Blocks {
    blocks: Vec<Blocked>,
    /// The cursor of the next page.
    next: Option<String>,
}

async fn list(context: Context, query: Unfiltered, (): ()) -> Outcome<Blocks> {
    let paging = Paging::new(&query.cursor, query.limit)?;
    let page = paging.page();
    // No issuer's URL has a line break.
    let (issuer, subject) =
        if page.after.is_empty() { ("", "") } else { page.after.split_once('\n').ok_or_else(bad_cursor)? };
    let after = Block { issuer: issuer.to_owned(), subject: subject.to_owned() };
    let mut rows = context.database().blocks_after(&after, page.limit).await?;
    let next = paging.cut(&mut rows, |(block, _)| format!("{}\n{}", block.issuer, block.subject));
    let blocked = |(Block { issuer, subject }, at)| Blocked { issuer, subject, created_at: timestamp(at) };
    Ok(Answer::ok(Blocks { blocks: rows.into_iter().map(blocked).collect(), next }))
}

async fn create(context: Context, _: NoParameters, caller: NamedCaller) -> Outcome<NamedCaller> {
    let block = caller.to_block(&issuers(&context)).map_err(Problem::invalid)?;
    let is_new = context.database().block(&block).await?;
    if is_new {
        context.audit(event(Action::Blocked, &block));
    }
    context.catch_up().await;
    let caller = NamedCaller { issuer: block.issuer, subject: block.subject };
    Ok(if is_new { Answer::created(caller) } else { Answer::ok(caller) })
}

async fn delete(context: Context, caller: NamedCaller, (): ()) -> Outcome<()> {
    let block = caller.to_unblock(&issuers(&context));
    if !context.database().unblock(&block).await? {
        return Err(Problem::not_found("This caller is not blocked"));
    }
    context.audit(event(Action::Unblocked, &block));
    context.catch_up().await;
    Ok(Answer::no_content())
}
