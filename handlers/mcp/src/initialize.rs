//! The handshake of a legacy server, by whichever transport it has.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use http::StatusCode;
use serde_json::{Value, json};
use toolgate_core::{Revision, apps, rpc_code};

use crate::connection::McpConnection;
use crate::error::McpError;
use crate::exchange::exchange;
use crate::message::notification;
use crate::nodes::{self, MAX_MESSAGE_NODES};
use crate::opening::{ClientCapabilities, Opening};
use crate::request::{CLIENT_INFO, RpcRequest};
use crate::session::{Handshake, SessionState, about, known_capabilities};
use crate::{sse, watchdog};

/// A URL that takes no POST may be that of an HTTP+SSE stream.
pub(crate) async fn initialize_by_any_transport(connection: &Arc<McpConnection>) -> Result<Handshake, McpError> {
    match initialize(connection, &SessionState::default()).await {
        Err(error @ McpError::Http { .. }) if error.is_rejection() && !refuses_second_session(&error) => {
            match sse::open(connection).await? {
                Some(session) => initialize(connection, &session).await,
                None => Err(error),
            }
        }
        outcome => outcome,
    }
}

/// `channel` is empty, but for HTTP+SSE.
pub(crate) async fn initialize(connection: &Arc<McpConnection>, channel: &SessionState) -> Result<Handshake, McpError> {
    let source = &connection.source;
    let offered = source.revision.unwrap_or(Revision::NEWEST_LEGACY).as_str();
    let mut capabilities = offered_capabilities(connection).to_value();
    // The session and its listing serve clients of any kind.
    capabilities["extensions"] = apps::client_extensions();
    let params = format!(r#""protocolVersion":"{offered}","capabilities":{capabilities},"clientInfo":{CLIENT_INFO},"#);
    let request = RpcRequest::new("initialize", params.as_bytes());
    let response = exchange(connection, &request, channel, source.timeout).await.inspect_err(|error| {
        watchdog::check_after(error, connection, &request, channel);
        if connection.caller.is_some() && refuses_second_session(error) {
            source.has_one_session.store(true, Ordering::Relaxed);
        }
    })?;

    let result = nodes::parse(&response.result, MAX_MESSAGE_NODES)?;
    let session = SessionState { revision: Some(legacy_revision(&result)?), ..response.session };
    if let Some(pinned) = source.revision
        && session.revision != Some(pinned)
    {
        connection.end_session(session);
        return Err(McpError::LacksRevision(pinned));
    }
    connection.send_one_way(notification("notifications/initialized", json!({})), &session).await;
    if result["capabilities"].get("logging").is_some() {
        // Several clients use the session, so the server is to send everything, and the gateway applies their levels.
        let request = RpcRequest::new("logging/setLevel", br#""level":"debug","#);
        let _ = exchange(connection, &request, &session, source.timeout).await;
    }
    Ok(Handshake { session, capabilities: known_capabilities(&result), about: about(&result), next_probe: None })
}

fn offered_capabilities(connection: &McpConnection) -> ClientCapabilities {
    match connection.opening {
        Opening::LegacyOnly(capabilities) => capabilities,
        _ if connection.source.relays_server_requests => ClientCapabilities::usual(),
        _ => ClientCapabilities::default(),
    }
}

/// A server that is built around a single session says that it is "already initialized".
fn refuses_second_session(error: &McpError) -> bool {
    match error {
        McpError::Http { status: StatusCode::BAD_REQUEST, error: Some(error) } => {
            error["code"] == rpc_code::INVALID_REQUEST
        }
        _ => false,
    }
}

/// The revision that the result of `initialize` chooses.
fn legacy_revision(result: &Value) -> Result<Revision, McpError> {
    let version = result["protocolVersion"].as_str().unwrap_or_default();
    match Revision::parse(version.as_bytes()) {
        Some(revision) if !revision.is_modern() => Ok(revision),
        _ => Err(McpError::Malformed("a protocol version that is not known")),
    }
}
