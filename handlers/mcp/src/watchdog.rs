//! Telling a hung child from a slow call, after a request has timed out. A hung child is ended, and so replaced.
//! The same goes for an HTTP+SSE stream that has died without closing.

use std::sync::Arc;
use std::time::Duration;

use toolgate_core::settings::Period;
use toolgate_upstream::Failure;

use crate::connection::McpConnection;
use crate::error::McpError;
use crate::exchange::exchange;
use crate::health::Health;
use crate::request::RpcRequest;
use crate::session::SessionState;
use crate::transport::Transport;

/// A child gets its source's timeout to show that it works, and at least this.
const MIN_PATIENCE: Duration = Duration::from_secs(5);
const MAX_START_DOUBLINGS: u32 = 6;

/// Checks on the child in the background, if `error` is that of a request to one which timed out.
pub(crate) fn check_after(
    error: &McpError,
    connection: &Arc<McpConnection>,
    request: &RpcRequest<'_>,
    session: &SessionState,
) {
    let McpError::Transport(Failure::TimedOut(_)) = error else { return };
    let (health, starts) = match &connection.source.transport {
        Transport::Child(child) => (child.health(session.generation), child.starts_without_handshake()),
        // A stream whose handshake fails is closed anyway.
        Transport::Http(_) if session.revision.is_none() => return,
        Transport::Http(_) => (session.sse.as_ref().map(|channel| channel.health.clone()), 0),
    };
    let Some(health) = health else { return };
    if request.is_for_caller() {
        health.record_timeout(request.tool, connection.demux.answered_calls());
    }
    if !health.begin_check() {
        return;
    }
    let patience = connection.source.timeout.0.max(MIN_PATIENCE);
    let connection = connection.clone();
    let session = session.clone();
    tokio::spawn(async move {
        let is_hung = if session.generation.is_some() {
            has_stopped_working(&connection, &session, &health, patience).await
        } else {
            // Each start gets longer than the last, so that a child that is only slow to start gets through in the end.
            stays_silent(connection, patience.saturating_mul(1 << starts.min(MAX_START_DOUBLINGS))).await
        };
        if is_hung {
            health.hung.cancel();
        }
        health.end_check();
    });
}

async fn has_stopped_working(
    connection: &Arc<McpConnection>,
    session: &SessionState,
    health: &Health,
    patience: Duration,
) -> bool {
    let demux = &connection.demux;
    let responses = demux.responses();
    // Not every server answers `ping`. Any response will do, as a child may be working through a backlog.
    let probe = RpcRequest::new("tools/list", b"");
    let _ = exchange(connection, &probe, session, Period(patience)).await;
    if demux.responses() == responses {
        // A child that does one thing at a time may be busy with a call that still has time.
        wait_for_long_calls(connection).await;
        return demux.responses() == responses;
    }
    if !health.answers_no_calls(demux.answered_calls()) {
        return false;
    }
    // The calls that are in flight get their time.
    tokio::join!(tokio::time::sleep(patience), wait_for_long_calls(connection));
    health.answers_no_calls(demux.answered_calls())
}

/// Only those that are in flight now count, so that later ones cannot keep a hung child alive.
async fn wait_for_long_calls(connection: &McpConnection) {
    drop(connection.long_calls.write().await);
}

async fn stays_silent(connection: Arc<McpConnection>, patience: Duration) -> bool {
    let demux = connection.demux.clone();
    // The wait is long, and must not keep alive a child whose source has been removed.
    drop(connection);
    let responses = demux.responses();
    tokio::time::sleep(patience).await;
    demux.responses() == responses
}
