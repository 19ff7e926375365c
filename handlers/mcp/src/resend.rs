//! Sending a request under the current handshake, and once more under a new one if it is known not to have run.

use std::sync::Arc;

use bytes::Bytes;
use toolgate_core::failure::{Classify, Retry};

use crate::connection::McpConnection;
use crate::error::McpError;
use crate::exchange::{RpcResponse, exchange};
use crate::handshake::ensure_handshake;
use crate::request::RpcRequest;
use crate::session::Handshake;

/// Sends a request of the gateway's own, and returns its result as JSON.
pub(crate) async fn own_request(
    connection: &Arc<McpConnection>,
    method: &str,
    params: &str,
) -> Result<Bytes, McpError> {
    let request = RpcRequest::new(method, params.as_bytes());
    let timeout = connection.source.timeout;
    let handshake = ensure_handshake(connection).await?;
    let outcome = exchange(connection, &request, &handshake.session, timeout).await;
    let error = match result_of(outcome, &handshake) {
        Ok(result) => return Ok(result),
        Err(error) => error,
    };
    let renewed = handshake_for_resend(connection, &handshake, error).await?;
    result_of(exchange(connection, &request, &renewed.session, timeout).await, &renewed)
}

/// The result of an exchange, or its error as it is to be understood after `handshake`.
pub(crate) fn result_of(outcome: Result<RpcResponse, McpError>, handshake: &Handshake) -> Result<Bytes, McpError> {
    match outcome {
        Ok(response) => Ok(response.result),
        Err(error) => Err(handshake.replace_reserved_code(handshake.interpret(error))),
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
