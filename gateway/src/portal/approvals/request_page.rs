//! The page of one request, and its form.

use std::sync::Arc;

use askama::Template;
use http::StatusCode;
use toolgate_core::Caller;

use super::review::{Decision, MAX_REASON_CHARS, Review, ReviewError, Role, id_in};
use crate::call::approve::{Approval, RequestedRule};
use crate::call::show_arguments;
use crate::identity::time::{ago, in_utc, within};
use crate::identity::{API_KEY_ISSUER, APPROVALS_PATH};
use crate::limits::POOL_STEPS;
use crate::login::{PageSession, client_name};
use crate::pages::{Message, Reply, display_name, redirect, visible};
use crate::portal::account::{self, Account};
use crate::portal::visit::{Shown, Visit, stale_form};
use crate::store::database::ApprovalState;

#[derive(Template)]
#[template(path = "approvals/request.html")]
struct RequestPage<'a> {
    account: Account,
    caller: String,
    /// The subject and the issuer, since people can often choose their own name.
    caller_id: String,
    client: String,
    client_note: &'static str,
    server: &'a str,
    tool: String,
    rules: &'a [RequestedRule],
    asked: String,
    expires: String,
    expires_at: String,
    arguments: String,
    state: ApprovalState,
    role: Role,
    ruling: Option<ShownRuling>,
    action: String,
    form: String,
    list: String,
}

struct ShownRuling {
    approver: String,
    decided: String,
    reason: Option<String>,
}

pub(in crate::portal) async fn show_request(visit: &Visit<'_>) -> Shown {
    let reply = if visit.is_form() {
        take_form(visit).await
    } else {
        let Some(person) = account::person(visit).await? else { return account::choose_issuer(visit) };
        show(visit, &person).await
    };
    Ok(reply.map_err(|message| message.with_link("All approvals", visit.link(APPROVALS_PATH)))?)
}

async fn review<'a>(visit: &Visit<'a>, person: &'a Caller) -> Result<Review<'a>, ReviewError> {
    let id = id_in(visit.request.uri().path()).unwrap_or_default();
    Review::open(visit.snapshot, Approval::read(&visit.settings().directory, id).await?, person)
}

async fn take_form(visit: &Visit<'_>) -> Result<Reply, Message> {
    let session = PageSession::of(visit.request, visit.settings()).await?.ok_or_else(stale_form)?;
    let path = visit.request.uri().path();
    visit.open_form::<()>(&session.person, path)?;
    let review = review(visit, &session.person).await?;
    // Otherwise the caller could come back under another subject.
    if !review.server.guard.as_ref().is_some_and(|guard| session.has_subject_as_at(guard)) {
        return Err(ReviewError::NotFound.into());
    }
    let decision = match visit.params.get("decision") {
        Some("allow") => Decision::Allow,
        Some("deny") => Decision::Deny,
        Some("withdraw") => Decision::Withdraw,
        _ => return Err(stale_form()),
    };
    review.decide(decision, visit.params.get("reason"), visit.gateway, visit.request).await?;
    if decision != Decision::Withdraw {
        return Ok(redirect(&visit.link(path)));
    }
    let (what, advice) = ("Nobody can approve it now.", "If your application sends the call again, it asks anew.");
    let message = Message::new(StatusCode::OK, "Your request is withdrawn", what, advice);
    Ok(message.with_link("All approvals", visit.link(APPROVALS_PATH)).reply(visit.settings()))
}

async fn show(visit: &Visit<'_>, person: &Arc<Caller>) -> Result<Reply, Message> {
    let review = review(visit, person).await?;
    let Approval { row, request, ruling } = &review.approval;
    let arguments = review.arguments().await?;
    let shown = visit.gateway.pool.run(&row.server.id, Some(person), POOL_STEPS, move || show_arguments(&arguments));
    let Ok(Ok(arguments)) = shown.await else { return Err(ReviewError::Busy.into()) };

    let (caller, path) = (review.approval.caller(), visit.request.uri().path());
    let (client, client_note) = match caller.client_id() {
        _ if caller.issuer == API_KEY_ISSUER => ("An API key".to_owned(), ""),
        Some(id) => client_name(id, &caller.issuer, visit.settings()),
        None => ("Unknown".to_owned(), "The token names no client"),
    };
    let page = RequestPage {
        account: Account::of(visit, person),
        caller: visible(display_name(&caller)),
        caller_id: visible(&format!("{} at {}", row.subject, row.issuer)),
        client: visible(&client),
        client_note,
        server: &row.server.id,
        tool: visible(&request.tool),
        rules: &request.rules,
        asked: ago(row.created_at),
        expires: within(row.expires_at),
        expires_at: in_utc(row.expires_at),
        arguments,
        state: row.state,
        role: review.role,
        ruling: ruling.as_ref().map(|ruling| ShownRuling {
            approver: visible(display_name(&ruling.approver())),
            decided: ago(ruling.decided_at),
            reason: ruling.reason.as_deref().map(visible),
        }),
        action: visit.link(path),
        form: visit.seal_form(person, path, &()),
        list: visit.link(APPROVALS_PATH),
    };
    let title = match (row.state, review.role) {
        (ApprovalState::Pending, Role::Approver) => "Approve this call?",
        (ApprovalState::Pending, Role::Caller) => "Your call waits for approval",
        (ApprovalState::Approved | ApprovalState::Spent, _) => "This call was approved",
        (ApprovalState::Rejected, _) => "This call was rejected",
    };
    Ok(visit.page(title, &page))
}
