//! Who may use the management API and the console, which both show every tenant.

use std::net::IpAddr;
use std::sync::Arc;

use http::header::AUTHORIZATION;
use http::{HeaderMap, StatusCode};
use toolgate_core::Caller;

use crate::identity::{Check, Guard, bearer_token};
use crate::mcp::RpcError;
use crate::state::{Gateway, Snapshot};
use crate::store::database::ServerRef;
use crate::telemetry::{Action, Event, Outcome};

/// Returns whose token the request has, if `guard` admits it. `guard` is that of the console or of the management API.
pub async fn admit_operator(
    gateway: &Gateway,
    snapshot: &Snapshot,
    guard: &Guard,
    headers: &HeaderMap,
    address: IpAddr,
) -> Result<Arc<Caller>, RpcError> {
    let path = &*guard.server().id;
    let name = ServerRef::name_of_admin_path(path).unwrap_or_default();
    // By the realm, the console tells a refusal of its own token from that of a caller's in a tried call.
    let challenge = format!(r#"Bearer realm="toolgate {}""#, path.trim_start_matches('/'));
    let refuse = |status, message: String| RpcError::http(status, message).with_challenge(&challenge);
    let Some(token) = headers.get(AUTHORIZATION).and_then(bearer_token) else {
        return Err(refuse(StatusCode::UNAUTHORIZED, format!("A token is needed for {name}")));
    };
    let is_management = path == ServerRef::MANAGEMENT;
    let rejection = match guard.admit(token, &gateway.tokens).await {
        Ok(operator) if is_management && snapshot.names_a_server(&operator, path) => {
            Check::Audience.fails("it names a server's audience too").of(&operator)
        }
        Ok(operator) => return Ok(operator),
        Err(rejection) => rejection,
    };
    tracing::debug!("a token for {name} was refused: {}", rejection.detail);
    if is_management && let Some(caller) = rejection.holder.as_deref() {
        let event = Event::new(Action::Request).outcome(Outcome::Forbidden).by(caller).at(Some(address));
        gateway.telemetry.audit_event(event.with("resource", path));
    }
    let cause = rejection.check.caller_message().to_owned();
    Err(match rejection.check {
        Check::IssuerReachable => RpcError::http(StatusCode::SERVICE_UNAVAILABLE, cause).with_retry_of(&rejection),
        Check::Claims => refuse(StatusCode::FORBIDDEN, format!("The token lacks the claims that {name} asks for")),
        Check::Block => refuse(StatusCode::FORBIDDEN, cause),
        Check::Audience if is_management => {
            refuse(StatusCode::UNAUTHORIZED, format!("The token is not meant for {name}, or is meant for a server too"))
        }
        Check::Audience => refuse(StatusCode::UNAUTHORIZED, format!("The token is not meant for {name}")),
        _ => refuse(StatusCode::UNAUTHORIZED, cause),
    })
}
