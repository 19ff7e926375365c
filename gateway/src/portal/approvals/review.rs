//! One request, as someone who may see it has it before them.

use http::StatusCode;
use toolgate_core::{Arguments, Caller};

use crate::call::approve::{Approval, NotAnApprover, Verdict, check_approver};
use crate::identity::APPROVALS_PATH;
use crate::pages::{Message, Request};
use crate::state::{Gateway, Profile, Snapshot};
use crate::store::database::{ApprovalState, DatabaseError, ServerRef};
use crate::telemetry::{Action, Event, Outcome};

pub const MAX_REASON_CHARS: usize = 1000;

/// What someone is to a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Approver,
    Caller,
}

#[derive(Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Allow,
    Deny,
    Withdraw,
}

impl Decision {
    pub fn outcome(self) -> &'static str {
        match self {
            Self::Allow => ApprovalState::Approved.as_str(),
            Self::Deny => ApprovalState::Rejected.as_str(),
            Self::Withdraw => "withdrawn",
        }
    }
}

/// The messages are for the person who tried.
#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    /// A stranger cannot tell these cases apart.
    #[error("There is no such request, or it has expired, or it is not yours to decide.")]
    NotFound,
    #[error(transparent)]
    Forbidden(NotAnApprover),
    #[error("Only the one who asked can withdraw a request.")]
    NotTheirs,
    #[error("This request is no longer pending. Nothing was changed.")]
    NotPending,
    #[error("A reason has at most {MAX_REASON_CHARS} characters.")]
    LongReason,
    #[error("The gateway is too busy.")]
    Busy,
    #[error("The gateway cannot reach its database.")]
    Database(#[from] DatabaseError),
}

impl ReviewError {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::Forbidden(_) | Self::NotTheirs => StatusCode::FORBIDDEN,
            Self::NotPending => StatusCode::CONFLICT,
            Self::LongReason => StatusCode::BAD_REQUEST,
            Self::Busy | Self::Database(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

pub struct Review<'a> {
    pub approval: Approval,
    pub role: Role,
    pub server: &'a Profile,
    snapshot: &'a Snapshot,
    person: &'a Caller,
}

/// What follows `/approvals/`.
pub fn id_in(path: &str) -> Option<&str> {
    path.strip_prefix(APPROVALS_PATH)?.strip_prefix('/')
}

pub fn served<'a>(snapshot: &'a Snapshot, server: &ServerRef) -> Option<&'a Profile> {
    let profile = &*snapshot.servers.get(&server.id)?.server.as_ref()?.profile;
    (profile.owner == server.owner).then_some(profile)
}

impl<'a> Review<'a> {
    pub fn open(snapshot: &'a Snapshot, approval: Option<Approval>, person: &'a Caller) -> Result<Self, ReviewError> {
        let approval = approval.ok_or(ReviewError::NotFound)?;
        let server = served(snapshot, &approval.row.server).ok_or(ReviewError::NotFound)?;
        let role = match check_approver(snapshot, server, &approval, person) {
            Ok(()) => Role::Approver,
            Err(NotAnApprover::IsCaller) => Role::Caller,
            Err(cause @ NotAnApprover::MadeTheKey) => return Err(ReviewError::Forbidden(cause)),
            Err(_) => return Err(ReviewError::NotFound),
        };
        Ok(Self { approval, role, server, snapshot, person })
    }

    /// As they will be sent.
    pub async fn arguments(&self) -> Result<Arguments, ReviewError> {
        self.approval.arguments(&self.snapshot.settings.directory).await?.ok_or(ReviewError::NotFound)
    }

    /// `request` is the one that brought the decision, for the audit log.
    pub async fn decide(
        &self,
        decision: Decision,
        reason: Option<&str>,
        gateway: &Gateway,
        request: &Request,
    ) -> Result<(), ReviewError> {
        let reason = reason.map(str::trim).filter(|reason| !reason.is_empty());
        if reason.is_some_and(|reason| reason.chars().count() > MAX_REASON_CHARS) {
            return Err(ReviewError::LongReason);
        }
        let directory = &self.snapshot.settings.directory;
        let rule = |verdict| self.approval.decide(directory, self.person, verdict, reason.map(str::to_owned));
        let was_pending = match (self.role, decision) {
            (Role::Approver, Decision::Allow) => rule(Verdict::Approve).await?,
            (Role::Approver, Decision::Deny) => rule(Verdict::Reject).await?,
            (Role::Approver, Decision::Withdraw) => return Err(ReviewError::NotTheirs),
            (Role::Caller, Decision::Withdraw) => self.approval.withdraw(directory).await?,
            (Role::Caller, _) => {
                gateway.telemetry.audit_event(self.event(decision, reason).during(request).outcome(Outcome::Forbidden));
                return Err(ReviewError::Forbidden(NotAnApprover::IsCaller));
            }
        };
        if !was_pending {
            return Err(ReviewError::NotPending);
        }
        gateway.telemetry.audit_event(self.event(decision, reason).during(request));
        Ok(())
    }

    fn event(&self, decision: Decision, reason: Option<&str>) -> Event<'_> {
        decision_event(&self.approval, decision, reason).by(self.person)
    }
}

pub fn decision_event<'a>(approval: &'a Approval, decision: Decision, reason: Option<&str>) -> Event<'a> {
    let action = match decision {
        Decision::Allow => Action::ApprovalGranted,
        Decision::Deny => Action::ApprovalRejected,
        Decision::Withdraw => Action::ApprovalWithdrawn,
    };
    let Approval { row, request, .. } = approval;
    let event = Event::new(action).on(&row.server.id).with("approval", &*row.id);
    let requested_by = serde_json::json!({"issuer": row.issuer, "subject": row.subject});
    event.with("tool", &*request.tool).with("requested_by", requested_by).with("reason", reason)
}

impl From<ReviewError> for Message {
    fn from(error: ReviewError) -> Self {
        let (status, what) = (error.status(), error.to_string());
        match error {
            ReviewError::Database(error) => error.into(),
            ReviewError::Busy => Self::unavailable(what),
            ReviewError::NotFound => {
                let advice = "Check that you have copied the whole link, and are signed in with the right account.";
                Self::new(status, "There is nothing to decide here", what, advice)
            }
            _ => Self::new(status, "This cannot be done", what, "Go back and reload the page to see how it stands."),
        }
    }
}
