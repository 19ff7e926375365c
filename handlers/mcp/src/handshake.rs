//! Finding out which revision the server speaks: `server/discover` first, and `initialize` unless that succeeds.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use toolgate_core::Revision;
use toolgate_core::settings::Period;
use toolgate_upstream::Failure;

use crate::connection::McpConnection;
use crate::error::McpError;
use crate::initialize::{initialize, initialize_by_any_transport};
use crate::opening::Opening;
use crate::probe::{discover, probe_again};
use crate::session::{Handshake, NextProbe, SessionState};
use crate::sse_streams;
use crate::transport::Transport;

/// A legacy child process may never answer `server/discover`, so it is not waited for long.
const CHILD_DISCOVER_TIMEOUT: Period = Period::seconds(3);
/// Over HTTP, `initialize` is sent after this long, while the probe goes on waiting.
const PROBE_HEAD_START: Duration = Duration::from_secs(2);

/// The connection's handshake, which is made now if there is none.
pub(crate) async fn ensure_handshake(connection: &Arc<McpConnection>) -> Result<Arc<Handshake>, McpError> {
    if let Some(handshake) = connection.handshake.load_full() {
        if handshake.next_probe.as_ref().is_some_and(NextProbe::take_turn) {
            probe_again(connection.clone(), handshake.clone());
        }
        return Ok(handshake);
    }
    connection.handshaking.run(|| connection.handshake.load_full(), make_handshake(connection)).await
}

async fn make_handshake(connection: &Arc<McpConnection>) -> Result<Arc<Handshake>, McpError> {
    // The handshake needs a connection, and may add a stream.
    sse_streams::close_excess(&connection.source.server);
    // This future is boxed, or that of every call would have room for a handshake.
    let handshake = Arc::new(Box::pin(negotiate(connection)).await.map_err(as_not_sent)?);
    if handshake.session.is_http_session() {
        // Any stream that is open belongs to an earlier session.
        connection.listeners.mark_stream_lost();
    }
    if let Transport::Child(child) = &connection.source.transport {
        child.record_handshake();
    }
    connection.handshake.store(Some(handshake.clone()));
    if handshake.session.sse.is_some() {
        sse_streams::close_excess(&connection.source.server);
    }
    Ok(handshake)
}

/// Whatever went wrong in a handshake, the caller's own request was not sent, and the error must say so.
fn as_not_sent(error: McpError) -> McpError {
    if was_not_sent(&error) { error } else { McpError::Handshake(Box::new(error)) }
}

async fn negotiate(connection: &Arc<McpConnection>) -> Result<Handshake, McpError> {
    let source = &connection.source;
    match (source.revision, connection.opening) {
        (Some(Revision::MODERN), _) => match discover(connection, source.timeout).await {
            Ok(Some(handshake)) => Ok(handshake),
            Err(error) if !error.is_rejection() => Err(error),
            _ => Err(McpError::LacksRevision(Revision::MODERN)),
        },
        (Some(_), _) => initialize_by_any_transport(connection).await,
        (None, Opening::LegacyOnly(_)) => initialize(connection, &SessionState::default()).await,
        (None, Opening::Initialize) => initialize_or_discover(connection).await,
        (None, Opening::Probe) if source.transport.is_child() => negotiate_with_child(connection).await,
        (None, Opening::Probe) => negotiate_over_http(connection).await,
    }
}

async fn negotiate_with_child(connection: &Arc<McpConnection>) -> Result<Handshake, McpError> {
    match discover(connection, CHILD_DISCOVER_TIMEOUT).await {
        Ok(Some(handshake)) => Ok(handshake),
        Err(error) if was_not_sent(&error) => Err(error),
        // It may be modern after all, and have been slow to start.
        Err(error) if !error.is_rejection() => initialize_or_discover(connection).await,
        _ => initialize_by_any_transport(connection).await,
    }
}

async fn initialize_or_discover(connection: &Arc<McpConnection>) -> Result<Handshake, McpError> {
    match initialize_by_any_transport(connection).await {
        Err(error) if error.is_rejection() || error.rpc_code().is_some() => {
            discover(connection, connection.source.timeout).await.ok().flatten().ok_or(error)
        }
        outcome => outcome,
    }
}

async fn negotiate_over_http(connection: &Arc<McpConnection>) -> Result<Handshake, McpError> {
    let mut probe = pin!(discover(connection, connection.source.timeout));
    let mut legacy = pin!(initialize_by_any_transport(connection));
    let probed = match tokio::time::timeout(PROBE_HEAD_START, &mut probe).await {
        Ok(probed) => probed,
        Err(_) => tokio::select! {
            biased;
            probed = &mut probe => probed,
            initialized = &mut legacy => return match initialized {
                Ok(handshake) => Ok(provisional(handshake)),
                Err(error) => probe.await.ok().flatten().ok_or(error),
            },
        },
    };
    match probed {
        Ok(Some(handshake)) => Ok(handshake),
        Err(error) if was_not_sent(&error) => Err(error),
        Err(failure) if !failure.is_rejection() => match legacy.await {
            Ok(handshake) => Ok(provisional(handshake)),
            // A modern server rejects `initialize`, which is not what is wrong with it.
            Err(error) => Err(if error.is_rejection() { failure } else { error }),
        },
        _ => legacy.await,
    }
}

fn provisional(handshake: Handshake) -> Handshake {
    Handshake { next_probe: Some(NextProbe::new()), ..handshake }
}

fn was_not_sent(error: &McpError) -> bool {
    matches!(error, McpError::NotSent(_) | McpError::Transport(Failure::Unreachable(_) | Failure::NoConnection))
}
