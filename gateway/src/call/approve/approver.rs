//! Who may see and decide a request for approval.

use toolgate_core::Caller;

use super::record::{Approval, RequestedRule};
use crate::identity::{API_KEY_ISSUER, ClaimTests, WithheldClaim};
use crate::state::{Profile, Snapshot};

/// The messages are for the person who tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotAnApprover {
    /// They are of another issuer, lack the server's `auth.claims`, or are blocked. Or the server has another owner now.
    #[error("You are not among the people of this server.")]
    NotOfServer,
    #[error("Nobody can approve calls on this server until its configuration states `auth.claims`.")]
    ServerLacksClaims,
    #[error("You made this call, so someone else must approve it.")]
    IsCaller,
    #[error("You made the API key of this call, so someone else must approve it.")]
    MadeTheKey,
    #[error("You are not among those who may approve this call.")]
    NotByRule,
}

/// `server` is the one that has the request's server id in `snapshot`.
pub fn check_approver(
    snapshot: &Snapshot,
    server: &Profile,
    approval: &Approval,
    person: &Caller,
) -> Result<(), NotAnApprover> {
    let Approval { row, request, .. } = approval;
    let guard = server.guard.as_ref().filter(|guard| *guard.server() == row.server);
    if !guard.is_some_and(|guard| guard.has_member(person)) {
        return Err(NotAnApprover::NotOfServer);
    }
    // The configuration is refused for this, but the server may be going on with its last good one.
    if server.shares_people_with_any(snapshot.loaded().map(|other| &*other.profile)) {
        return Err(NotAnApprover::ServerLacksClaims);
    }
    // A key that has a person's subject stands for that person.
    if person.subject == row.subject && (person.issuer == row.issuer || row.issuer == API_KEY_ISSUER) {
        return Err(NotAnApprover::IsCaller);
    }
    if request.key_maker.as_ref() == Some(&person.subject) {
        return Err(NotAnApprover::MadeTheKey);
    }
    if !request.rules.iter().all(|rule| satisfies(person, rule, server)) {
        return Err(NotAnApprover::NotByRule);
    }
    Ok(())
}

/// A rule that is still there counts with the `by` that it has now.
fn satisfies(person: &Caller, requested: &RequestedRule, server: &Profile) -> bool {
    let mut present = server.policy.approval_rules().filter(|rule| rule.key == requested.key).peekable();
    if present.peek().is_some() {
        return present.all(|rule| rule.is_satisfied_by(person));
    }
    ClaimTests::new(&requested.by).is_ok_and(|tests| tests.hold(Some(person), WithheldClaim::Fails))
}
