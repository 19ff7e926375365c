//! Finding out which revision the server speaks: `server/discover` first, and `initialize` if that is not understood.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use http::StatusCode;
use serde_json::{Value, json};
use toolgate_core::settings::Period;
use toolgate_core::tool::About;
use toolgate_core::{Revision, json, rpc_code};
use toolgate_upstream::Failure;

use crate::connection::McpConnection;
use crate::error::McpError;
use crate::exchange::exchange;
use crate::message::notification;
use crate::nodes::{self, MAX_MESSAGE_NODES};
use crate::request::{CLIENT_INFO, RpcRequest};
use crate::session::{Handshake, SessionState};
use crate::transport::Transport;
use crate::watchdog;

/// A legacy child process may never answer `server/discover`, so it is not waited for long.
const CHILD_DISCOVER_TIMEOUT: Period = Period::seconds(3);

/// The connection's handshake, which is made now if there is none.
pub(crate) async fn ensure_handshake(connection: &Arc<McpConnection>) -> Result<Arc<Handshake>, McpError> {
    if let Some(handshake) = connection.handshake.load_full() {
        return Ok(handshake);
    }
    connection.handshaking.run(|| connection.handshake.load_full(), make_handshake(connection)).await
}

async fn make_handshake(connection: &Arc<McpConnection>) -> Result<Arc<Handshake>, McpError> {
    // This future is boxed, or that of every call would have room for a handshake.
    let handshake = Arc::new(Box::pin(negotiate(connection)).await.map_err(as_not_sent)?);
    if handshake.session.has_id() {
        // Any stream that is open belongs to an earlier session.
        connection.listeners.mark_stream_lost();
    }
    if let Transport::Child(child) = &connection.source.transport {
        child.record_handshake();
    }
    connection.handshake.store(Some(handshake.clone()));
    Ok(handshake)
}

/// Whatever went wrong in a handshake, the caller's own request was not sent, and the error must say so.
fn as_not_sent(error: McpError) -> McpError {
    match error {
        McpError::NotSent(_) | McpError::Transport(Failure::Unreachable(_)) => error,
        other => McpError::Handshake(Box::new(other)),
    }
}

async fn negotiate(connection: &Arc<McpConnection>) -> Result<Handshake, McpError> {
    let is_child = connection.source.transport.is_child();
    let timeout = if is_child { CHILD_DISCOVER_TIMEOUT } else { connection.source.timeout };
    match discover(connection, timeout).await {
        Ok(Some(handshake)) => Ok(handshake),
        Ok(None) => initialize(connection).await,
        Err(error) if suggests_legacy_server(&error) => initialize(connection).await,
        Err(McpError::Transport(Failure::TimedOut(_) | Failure::Broken(_))) if is_child => {
            negotiate_with_silent_child(connection).await
        }
        Err(error) => Err(error),
    }
}

/// Whether `error` is how a legacy server might answer `server/discover`.
fn suggests_legacy_server(error: &McpError) -> bool {
    match error {
        McpError::Rpc(_) | McpError::Malformed(_) | McpError::TooManyNodes(_) => true,
        // Being refused, or a failing server, says nothing about the revision.
        McpError::Http { status, .. } => !matches!(status.as_u16(), 401 | 403 | 408 | 429 | 500..),
        McpError::NotSent(_)
        | McpError::Transport(_)
        | McpError::Handshake(_)
        | McpError::SessionLost
        | McpError::NoRoomForList => false,
    }
}

async fn negotiate_with_silent_child(connection: &Arc<McpConnection>) -> Result<Handshake, McpError> {
    match initialize(connection).await {
        // It may be modern after all, and have been slow to start.
        Err(error @ McpError::Rpc(_)) => discover(connection, connection.source.timeout).await?.ok_or(error),
        outcome => outcome,
    }
}

/// Returns `None` if the server has no modern revision in common with the gateway.
async fn discover(connection: &Arc<McpConnection>, timeout: Period) -> Result<Option<Handshake>, McpError> {
    let mut session = SessionState { revision: Some(Revision::MODERN), ..SessionState::default() };
    let response = exchange(connection, &RpcRequest::new("server/discover", b""), &session, timeout).await?;
    let result = nodes::parse(&response.result, MAX_MESSAGE_NODES)?;
    let is_modern = json::strings(&result["supportedVersions"]).any(|version| version == Revision::MODERN.as_str());
    if !is_modern {
        return Ok(None);
    }
    session.process_generation = response.session.process_generation;
    Ok(Some(Handshake { session, capabilities: known_capabilities(&result), about: about(&result) }))
}

async fn initialize(connection: &Arc<McpConnection>) -> Result<Handshake, McpError> {
    let timeout = connection.source.timeout;
    let offered = Revision::NEWEST_LEGACY.as_str();
    let capabilities =
        if connection.source.relays_server_requests { r#"{"elicitation":{},"sampling":{}}"# } else { "{}" };
    let params = format!(r#""protocolVersion":"{offered}","capabilities":{capabilities},"clientInfo":{CLIENT_INFO},"#);
    let request = RpcRequest::new("initialize", params.as_bytes());
    let no_session = SessionState::default();
    let response = exchange(connection, &request, &no_session, timeout).await.inspect_err(|error| {
        watchdog::check_after(error, connection, &request, &no_session);
        if connection.caller.is_some() && refuses_second_session(error) {
            connection.source.has_one_session.store(true, Ordering::Relaxed);
        }
    })?;

    let result = nodes::parse(&response.result, MAX_MESSAGE_NODES)?;
    let session = SessionState { revision: Some(legacy_revision(&result)?), ..response.session };
    connection.send_one_way(notification("notifications/initialized", json!({})), &session).await;
    if result["capabilities"].get("logging").is_some() {
        // Several clients use the session, so the server is to send everything, and the gateway applies their levels.
        let request = RpcRequest::new("logging/setLevel", br#""level":"debug","#);
        let _ = exchange(connection, &request, &session, timeout).await;
    }
    Ok(Handshake { session, capabilities: known_capabilities(&result), about: about(&result) })
}

fn about(result: &Value) -> About {
    let info = result.get("serverInfo").unwrap_or(&result["_meta"]["io.modelcontextprotocol/serverInfo"]);
    About::new(info.get("title").unwrap_or(&info["name"]), &result["instructions"])
}

/// The capabilities in `result` that the gateway acts on. Each connection keeps them, so their size is not the server's
/// to choose.
fn known_capabilities(result: &Value) -> Value {
    let mut known = json!({});
    for name in ["prompts", "resources", "completions"] {
        known[name] = match result["capabilities"].get(name) {
            None => continue,
            Some(Value::Bool(false)) => false.into(),
            Some(declared) => json!({"subscribe": declared.get("subscribe").is_some_and(|value| *value != false)}),
        };
    }
    known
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
