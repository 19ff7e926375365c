//! Sending a request under the current handshake, and once more under a new one if it is known not to have run.

use std::sync::Arc;

use bytes::Bytes;
use toolgate_core::failure::{Classify, Retry};

use crate::connection::McpConnection;
use crate::error::McpError;
use crate::exchange::exchange;
use crate::handshake::ensure_handshake;
use crate::request::RpcRequest;
use crate::session::Handshake;
use crate::watchdog;

/// Sends a request of the gateway's own, and returns its result as JSON.
pub(crate) async fn own_request(
    connection: &Arc<McpConnection>,
    method: &str,
    params: &str,
) -> Result<Bytes, McpError> {
    let request = RpcRequest::new(method, params.as_bytes());
    let handshake = ensure_handshake(connection).await?;
    let error = match send_under(connection, &request, &handshake).await {
        Ok(result) => return Ok(result),
        Err(error) => error,
    };
    let renewed = handshake_for_resend(connection, &handshake, error).await?;
    send_under(connection, &request, &renewed).await
}

/// Sends a request once. Returns its result, or its error as it is to be understood after `handshake`.
pub(crate) async fn send_under(
    connection: &Arc<McpConnection>,
    request: &RpcRequest<'_>,
    handshake: &Handshake,
) -> Result<Bytes, McpError> {
    let timeout = request.timeout.unwrap_or(connection.source.timeout);
    let is_long = timeout.0 > connection.source.timeout.0;
    let _long_call = if is_long { connection.long_calls.try_read().ok() } else { None };
    match exchange(connection, request, &handshake.session, timeout).await {
        Ok(response) => Ok(response.result),
        Err(error) => {
            watchdog::check_after(&error, connection, request, &handshake.session);
            Err(handshake.replace_reserved_code(handshake.interpret(error)))
        }
    }
}

/// Decides what follows when a request under `handshake` has failed with `error`. Returns a new handshake if the
/// request is to be sent again, and otherwise the error that it ends with.
pub(crate) async fn handshake_for_resend(
    connection: &Arc<McpConnection>,
    handshake: &Arc<Handshake>,
    error: McpError,
) -> Result<Arc<Handshake>, McpError> {
    if !error.calls_for_handshake() {
        return Err(error);
    }
    connection.discard_handshake(handshake);
    let renewed = ensure_handshake(connection).await;
    if error.retry() == Retry::Safe {
        return renewed;
    }
    // A server that now speaks another protocol cannot have understood the request.
    if let Ok(renewed) = renewed
        && !renewed.has_same_protocol_as(handshake)
    {
        return Ok(renewed);
    }
    // Nothing has changed, so the status was a refusal of the request itself.
    match error {
        McpError::Http { error: Some(refusal), .. } => Err(McpError::Rpc(refusal)),
        other => Err(other),
    }
}
