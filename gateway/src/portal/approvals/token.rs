//! Whose an approver's bearer token is.

use std::sync::Arc;

use toolgate_core::{Caller, json};

use crate::identity::{APPROVALS_PATH, Check, Guard, Rejection, is_same_audience};
use crate::state::{Gateway, Snapshot, server_url};

/// `server` is the guard of the request in question.
pub(super) async fn bearer(
    gateway: &Gateway,
    snapshot: &Snapshot,
    token: &str,
    server: Option<&Guard>,
) -> Result<Arc<Caller>, Rejection> {
    let person = snapshot.settings.approver_tokens.admit(token, server, &gateway.tokens).await?;
    if names_a_server(snapshot, &person) {
        return Err(Check::Audience.fails("it names a server's audience too"));
    }
    Ok(person)
}

/// An agent holds such a token, and must not be able to approve with it.
fn names_a_server(snapshot: &Snapshot, person: &Caller) -> bool {
    let settings = &snapshot.settings;
    let own = format!("{}{APPROVALS_PATH}", settings.public_url);
    let server_prefix = server_url(&settings.public_url, "").to_ascii_lowercase();
    let issuers = settings.issuers.values().filter(|issuer| issuer.url() == person.issuer);
    let named = issuers.flat_map(|issuer| json::strings(&person.claims[issuer.audience_claim()]));
    let others: Vec<&str> = named.filter(|audience| !is_same_audience(&own, audience)).collect();
    if others.is_empty() {
        return false;
    }
    let mut guards = snapshot.loaded().filter_map(|server| server.profile.guard.as_ref());
    // A server's URL counts even while that server is not loaded.
    others.iter().any(|audience| audience.to_ascii_lowercase().starts_with(&server_prefix))
        || guards.any(|guard| others.iter().any(|audience| guard.accepts_audience(audience)))
}
