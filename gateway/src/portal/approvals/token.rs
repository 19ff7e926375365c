//! Whose an approver's bearer token is.

use std::sync::Arc;

use toolgate_core::Caller;

use crate::identity::{APPROVALS_PATH, Check, Guard, Rejection};
use crate::state::{Gateway, Snapshot};

/// `server` is the guard of the request in question.
pub(super) async fn bearer(
    gateway: &Gateway,
    snapshot: &Snapshot,
    token: &str,
    server: Option<&Guard>,
) -> Result<Arc<Caller>, Rejection> {
    let person = snapshot.settings.approver_tokens.admit(token, server, &gateway.tokens).await?;
    if snapshot.names_a_server(&person, APPROVALS_PATH) {
        return Err(Check::Audience.fails("it names a server's audience too"));
    }
    Ok(person)
}
