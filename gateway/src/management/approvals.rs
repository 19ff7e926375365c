//! Requests for approval. An operator sees and may cancel each, but decides only those that they are an approver of.

use http::{Method, StatusCode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::operation::{Answer, ById, Operation, Outcome};
use super::paging::{Cursor, Limit, Paging};
use super::problem::Problem;
use crate::call::approve::{Approval, NotAnApprover, Summary, check_approver};
use crate::portal::{Decision, Review, ReviewError, decision_event, served};
use crate::store::database::ApprovalState;

pub fn operations() -> Vec<Operation> {
    let path = "/api/approvals/{id}";
    let reading = "Read a request for approval, with its arguments if you may decide it or made it";
    let deciding = "Approve or reject a request, if its rule has you as an approver";
    vec![
        Operation::new(Method::GET, "/api/approvals", "listApprovals", "List the requests for approval", list),
        Operation::new(Method::GET, path, "getApproval", reading, read).with_statuses(&[200, 404]),
        Operation::new(Method::DELETE, path, "cancelApproval", "Cancel a pending request", cancel)
            .with_statuses(&[204, 404, 409]),
        Operation::new(Method::POST, "/api/approvals/{id}/decision", "decideApproval", deciding, decide)
            .with_statuses(&[200, 404, 409]),
    ]
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Query {
    /// Only the requests of this server.
    server: Option<String>,
    /// Only those in this state.
    state: Option<ApprovalState>,
    limit: Limit,
    cursor: Cursor,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Approval")]
struct Described {
    #[serde(flatten)]
    summary: Summary,
    /// Whether it is pending, and the token's holder is one of its approvers.
    can_decide: bool,
}

impl Described {
    fn of(approval: &Approval, context: &Context) -> Self {
        let can_decide = approval.row.state == ApprovalState::Pending && check(approval, context).is_ok();
        Self { summary: Summary::of(approval, &context.snapshot.settings.public_url), can_decide }
    }
}

#[derive(Serialize, JsonSchema)]
struct Approvals {
    approvals: Vec<Described>,
    /// The cursor of the next page.
    next: Option<String>,
}

async fn list(context: Context, query: Query, (): ()) -> Outcome<Approvals> {
    let paging = Paging::new(&query.cursor, query.limit)?;
    let mut rows = context.database().approvals_where(query.server.as_deref(), query.state, paging.page()).await?;
    let next = paging.cut(&mut rows, |row| row.id.clone());
    let mut approvals = Vec::new();
    for row in rows {
        let approval = Approval::open(row, &context.directory().sealer());
        approvals.extend(approval.map(|approval| Described::of(&approval, &context)));
        // Each may build its tenant.
        tokio::task::coop::consume_budget().await;
    }
    Ok(Answer::ok(Approvals { approvals, next }))
}

async fn read(context: Context, ById { id }: ById, (): ()) -> Outcome<Described> {
    let approval = find(&context, &id).await?;
    let mut described = Described::of(&approval, &context);
    if let Ok(review) = Review::open(&context.snapshot, Some(approval), &context.operator) {
        let mut arguments = Vec::new();
        review.arguments().await?.write(&mut arguments);
        described.summary = described.summary.with_arguments(&arguments);
    }
    Ok(Answer::ok(described))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Choice {
    Allow,
    Deny,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Ruling {
    decision: Choice,
    /// The caller is told that of a rejection.
    reason: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Decided {
    id: String,
    /// `approved` or `rejected`.
    state: &'static str,
}

async fn decide(context: Context, ById { id }: ById, ruling: Ruling) -> Outcome<Decided> {
    let approval = find(&context, &id).await?;
    match check(&approval, &context) {
        // The review refuses the caller, and audits the attempt.
        Ok(()) | Err(NotAnApprover::IsCaller) => {}
        Err(cause) => return Err(Problem::new(StatusCode::FORBIDDEN, cause)),
    }
    let decision = match ruling.decision {
        Choice::Allow => Decision::Allow,
        Choice::Deny => Decision::Deny,
    };
    let review = Review::open(&context.snapshot, Some(approval), &context.operator)?;
    review.decide(decision, ruling.reason.as_deref(), &context.gateway, &context.request).await?;
    Ok(Answer::ok(Decided { id, state: decision.outcome() }))
}

async fn cancel(context: Context, ById { id }: ById, (): ()) -> Outcome<()> {
    let approval = find(&context, &id).await?;
    if !approval.withdraw(context.directory()).await? {
        return Err(ReviewError::NotPending.into());
    }
    context.audit(decision_event(&approval, Decision::Withdraw, None));
    Ok(Answer::no_content())
}

async fn find(context: &Context, id: &str) -> Result<Approval, Problem> {
    let approval = Approval::read(context.directory(), id).await?;
    approval.ok_or_else(|| Problem::not_found("No request has this id, or it has expired"))
}

fn check(approval: &Approval, context: &Context) -> Result<(), NotAnApprover> {
    let server = served(&context.snapshot, &approval.row.server).ok_or(NotAnApprover::NotOfServer)?;
    check_approver(&context.snapshot, server, approval, &context.operator)
}
