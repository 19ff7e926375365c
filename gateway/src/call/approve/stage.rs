//! The stage that holds a call back until a second person has approved it, where an `approve` rule says so.

use std::sync::Arc;

use toolgate_core::caller::now;
use toolgate_core::crypto::{digest, hex};
use toolgate_core::{Arguments, Caller};

use super::approver::check_approver;
use super::notification::notifications;
use super::record::{Approval, ApprovalRequest, RequestedRule, approval_link, seal_arguments};
use crate::call::context::CallContext;
use crate::call::error::{CallError, Unapproved};
use crate::call::input_required::{RequestState, Resumed, STATE_LIFETIME, canonical};
use crate::call::offload::with_arguments;
use crate::policy::ApprovalRule;
use crate::store::Key;
use crate::store::database::{ApprovalRow, ApprovalState, Insertion};
use crate::telemetry::{Action, Approver};

/// They are stored, and a person is to read them all.
const MAX_ARGUMENT_BYTES: usize = 1 << 20;
/// Another request for the same call may replace the row between two steps.
const MAX_ATTEMPTS: usize = 3;

/// An approval that counts for this call, and that this round has yet to spend.
pub struct Granted {
    pub id: String,
    pub approver: Approver,
    /// The id of the state that carried it, in a round that answers the handler's questions.
    carried_by: Option<Key>,
}

/// Finds the approval of the call. Without one, the error has the link of its request, which is stored if it is new.
pub async fn find_or_request(
    request: &mut RequestState<'_>,
    rules: &[Arc<ApprovalRule>],
    resumed: Option<&Resumed>,
) -> Result<Granted, CallError> {
    let context = request.context;
    let directory = &context.settings.directory;
    // The rules of a refused edit apply also where there are no callers, or no database.
    let caller = context.caller().filter(|_| directory.is_up().is_some()).ok_or(Unapproved::NotSetUp)?;
    if !directory.has_been_read() {
        return Err(Unapproved::Unavailable.into());
    }
    if request.arguments.size() > MAX_ARGUMENT_BYTES {
        let reason = "This call needs an approval, and so its arguments can take at most 1 MiB. Nothing was sent.";
        return Err(CallError::RefusedArguments(reason.to_owned()));
    }
    let needs = Needs { context, caller, rules };
    if let Some(Resumed { approval: Some(id), id: state_id, .. }) = resumed
        && let Some(approval) = Approval::read(directory, id).await.map_err(Unapproved::from)?
        && let Some(granted) = needs.granted_by(&approval)
    {
        return Ok(Granted { carried_by: Some(*state_id), ..granted });
    }

    let call = call_digest(request, caller).await?;
    let mut found = directory.database().approval_of_call(&call).await.map_err(Unapproved::from)?;
    for _ in 0..MAX_ATTEMPTS {
        if let Some(row) = found {
            if let Some(outcome) = needs.outcome_of(&row) {
                return Ok(outcome?);
            }
            directory.database().withdraw_approval(&row).await.map_err(Unapproved::from)?;
        }
        let approval = needs.new_request(request.target);
        let (row, sealer) = (approval.row.clone(), directory.sealer().clone());
        let seal = move |arguments: &Arguments| seal_arguments(&row, arguments, &sealer);
        let sealed = with_arguments(context, request.arguments, seal).await?;
        // They are made first, so that a call which is dropped cannot leave a request that nobody is told of.
        let notifications = notifications(context, rules, &approval, request.arguments).await;
        match directory.database().insert_approval(&approval.row, &call, &sealed).await.map_err(Unapproved::from)? {
            Insertion::Inserted => {
                notifications.into_iter().for_each(|notification| context.gateway.outbox.send(notification));
                let event = context.event(Action::ApprovalRequested).with("approval", &*approval.row.id);
                context.gateway.telemetry.audit_event(event.with("tool", request.target));
                return Err(needs.pending(&approval.row).into());
            }
            Insertion::Exists(row) => found = Some(*row),
            Insertion::NoRoom => return Err(Unapproved::TooManyPending.into()),
        }
    }
    Err(Unapproved::Unavailable.into())
}

impl Granted {
    /// Lets the call run once, whatever then becomes of it.
    pub async fn spend(&self, context: &CallContext) -> Result<(), Unapproved> {
        let database = context.settings.directory.database();
        let is_first = match &self.carried_by {
            None => database.spend_approval(&self.id).await?,
            Some(state_id) => {
                database.spend(digest(&[b"approved round", state_id]), now() + STATE_LIFETIME.as_secs()).await?
            }
        };
        if is_first { Ok(()) } else { Err(Unapproved::Used) }
    }
}

/// What the rules of this moment ask of one caller's call.
struct Needs<'a> {
    context: &'a CallContext,
    caller: &'a Caller,
    rules: &'a [Arc<ApprovalRule>],
}

impl Needs<'_> {
    /// `None` if the row no longer stands, and the call must be requested anew.
    fn outcome_of(&self, row: &ApprovalRow) -> Option<Result<Granted, Unapproved>> {
        let approval = Approval::open(row.clone(), &self.context.settings.directory.sealer());
        match row.state {
            ApprovalState::Rejected => {
                let reason = approval.and_then(|approval| approval.ruling?.reason);
                Some(Err(Unapproved::Rejected { reason: reason.map(Box::from), expires_at: row.expires_at }))
            }
            ApprovalState::Pending => self.is_asked_by(&approval?).then(|| Err(self.pending(row))),
            ApprovalState::Approved | ApprovalState::Spent => self.granted_by(&approval?).map(Ok),
        }
    }

    /// Whether those who may decide the pending request are those whose approval would count.
    fn is_asked_by(&self, approval: &Approval) -> bool {
        let requested = &approval.request.rules;
        self.is_in_time(&approval.row)
            && self.rules.iter().all(|rule| requested.iter().any(|other| other.key == rule.key))
            && requested.iter().all(|other| self.rules.iter().any(|rule| other.key == rule.key))
    }

    fn granted_by(&self, approval: &Approval) -> Option<Granted> {
        let approver = approval.ruling.as_ref()?.approver();
        let snapshot = self.context.gateway.snapshot.load();
        let counts = self.is_in_time(&approval.row)
            && check_approver(&snapshot, &self.context.server.profile, approval, &approver).is_ok()
            && self.rules.iter().all(|rule| rule.is_satisfied_by(&approver))
            // Several keys may have one subject.
            && self.key_maker().as_ref() != Some(&approver.subject);
        let approver = Approver { issuer: approver.issuer, subject: approver.subject };
        counts.then(|| Granted { id: approval.row.id.clone(), approver, carried_by: None })
    }

    /// `expires` may have been shortened since the request.
    fn is_in_time(&self, row: &ApprovalRow) -> bool {
        now() < row.created_at.saturating_add(self.lifetime_seconds())
    }

    fn lifetime_seconds(&self) -> u64 {
        self.rules.iter().map(|rule| rule.config.expires.0.as_secs()).min().unwrap_or_default()
    }

    fn key_maker(&self) -> Option<String> {
        self.context.settings.directory.key_maker(self.caller)
    }

    fn new_request(&self, tool: &str) -> Approval {
        let request = ApprovalRequest {
            tool: tool.to_owned(),
            claims: self.caller.claims.clone(),
            key_maker: self.key_maker(),
            rules: self.rules.iter().map(|rule| RequestedRule::of(rule)).collect(),
        };
        let (server, sealer) = (self.context.server.profile.server_ref(), self.context.settings.directory.sealer());
        Approval::new(server, self.caller, request, self.lifetime_seconds(), &sealer)
    }

    fn pending(&self, row: &ApprovalRow) -> Unapproved {
        let link = approval_link(&self.context.settings.public_url, &row.id).into();
        Unapproved::Pending { id: row.id.as_str().into(), link, expires_at: row.expires_at }
    }
}

/// The same for the same call by the same caller, on every replica.
async fn call_digest(request: &mut RequestState<'_>, caller: &Caller) -> Result<String, CallError> {
    let server = &request.context.server.profile;
    let names = ["approved call", &server.id, &server.owner, &caller.issuer, &caller.subject, request.target];
    let names = digest(&names.map(str::as_bytes));
    let work = move |arguments: &Arguments| hex(&digest(&[&names, &canonical(arguments)]));
    Ok(with_arguments(request.context, request.arguments, work).await?)
}
