//! The gateway as an MCP client with one credential, making requests on behalf of callers.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderName, HeaderValue};
use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio::time::Instant;
use toolgate_core::lists::{Capabilities, ListKind};
use toolgate_core::mirror::{self, Mirrored};
use toolgate_core::{Call, Caller, Interruption, Requester, Tool, TraceContext, apps, json, rpc_code};

use crate::accounts::CAPABILITIES_UNTIL_CONNECTED;
use crate::connection::{McpConnection, McpSource};
use crate::error::McpError;
use crate::handshake::ensure_handshake;
use crate::lists::ListCache;
use crate::nodes::{self, MAX_RESULT_NODES};
use crate::opening::Opening;
use crate::pace::read_aside;
use crate::request::{RpcRequest, push_members, tool_call_params};
use crate::resend::{handshake_for_resend, send_under};
use crate::result::RelayedResult;
use crate::room;
use crate::session::Handshake;
use crate::tasks::{UNUSABLE_TASK, takes_tasks};
use crate::watch::ChangeListener;

pub(crate) struct McpClient {
    pub connection: Arc<McpConnection>,
    pub lists: Arc<ListCache>,
    /// When the server, being modern, last gave this credential no legacy session.
    pub legacy_refused_at: Mutex<Option<Instant>>,
}

impl McpClient {
    pub fn new(source: Arc<McpSource>, caller: Option<Arc<Caller>>, opening: Opening) -> Arc<Self> {
        let connection = McpConnection::new(source, caller, opening);
        Arc::new(Self { lists: ListCache::new(connection.clone()), connection, legacy_refused_at: Mutex::new(None) })
    }

    /// Returns `None` if the server cannot be reached.
    pub async fn capabilities(&self) -> Option<Capabilities> {
        if let Some(error) = self.connection.handshaking.error_being_retried() {
            return self.capabilities_after(&error);
        }
        // The handshake has a task of its own, so that a caller who stops waiting does not undo it.
        let connection = self.connection.clone();
        let task = tokio::spawn(async move { ensure_handshake(&connection).await });
        let handshake = match task.await.ok()? {
            Ok(handshake) => handshake,
            Err(error) => return self.capabilities_after(&error),
        };
        Some(Capabilities {
            prompts: handshake.declares("/prompts"),
            resources: handshake.declares("/resources"),
            subscriptions: handshake.declares("/resources/subscribe"),
            completions: handshake.declares("/completions"),
            apps: apps::is_declared_in(&handshake.capabilities),
        })
    }

    /// A person whose token is refused has yet to connect, and the server is not down.
    fn capabilities_after(&self, error: &McpError) -> Option<Capabilities> {
        let has_accounts = self.connection.source.transport.accounts().is_some();
        (has_accounts && error.refuses_account()).then_some(CAPABILITIES_UNTIL_CONNECTED)
    }

    pub async fn call_tool(&self, call: &Call<'_>) -> Result<RelayedResult, McpError> {
        let params = tool_call_params(call);
        let mut outcome = self.send_tool_call(call, &params, call.tool).await;
        // The tool may have new mirror headers. The call did not run, so it is safe to send again.
        if outcome.as_ref().is_err_and(|error| error.rpc_code() == Some(rpc_code::HEADER_MISMATCH)) {
            self.connection.demux.invalidate(ListKind::Tools);
            if let Ok(fetched) = self.lists.get(ListKind::Tools, Duration::ZERO).await
                && let Some(tools) = fetched.tools()
                && let Some(current) = tools.tools().iter().find(|tool| tool.id == call.tool.id)
                && current.mirrored != call.tool.mirrored
            {
                outcome = self.send_tool_call(call, &params, current).await;
            }
        }
        match read_result(outcome, parse_in_place).await? {
            RelayedResult::Interrupted(Interruption::Task(_)) if !takes_tasks(call.requester) => Err(UNUSABLE_TASK),
            result => Ok(result),
        }
    }

    /// `definition` says which arguments are mirrored in headers.
    async fn send_tool_call(&self, call: &Call<'_>, params: &[u8], definition: &Tool) -> Result<Bytes, McpError> {
        let headers: Vec<_> = definition.mirrored.iter().filter_map(|mirrored| mirror_header(mirrored, call)).collect();
        let request = RpcRequest {
            method: "tools/call",
            name: Some(&call.tool.id),
            tool: call.name,
            params,
            mirror_headers: &headers,
            requester: call.requester,
            trace: call.trace,
            timeout: call.timeout,
        };
        self.request(&request).await
    }

    /// Relays a request about a prompt, a resource or a task.
    pub async fn relay(
        &self,
        method: &str,
        params: &Map<String, Value>,
        requester: &Requester,
        trace: Option<&TraceContext>,
    ) -> Result<RelayedResult, McpError> {
        let mut members = Vec::new();
        push_members(&mut members, params);
        let name = ["name", "uri", "taskId"].into_iter().find_map(|key| params.get(key)).and_then(Value::as_str);
        let request = RpcRequest { name, requester, trace, ..RpcRequest::new(method, &members) };
        let outcome = self.request(&request).await;
        let parse = if method == "tasks/get" { parse_in_place } else { parse_for_tree };
        match read_result(outcome, parse).await? {
            RelayedResult::Interrupted(Interruption::Task(_)) => Err(UNUSABLE_TASK),
            result => Ok(result),
        }
    }

    /// Sends a request and returns its result as JSON. It is sent again only if it is known not to have run.
    async fn request(&self, request: &RpcRequest<'_>) -> Result<Bytes, McpError> {
        let handshake = ensure_handshake(&self.connection).await?;
        let error = match self.attempt(request, &handshake).await {
            Ok(result) => return Ok(result),
            Err(error) => error,
        };
        let renewed = handshake_for_resend(&self.connection, &handshake, error).await?;
        self.attempt(request, &renewed).await
    }

    async fn attempt(&self, request: &RpcRequest<'_>, handshake: &Handshake) -> Result<Bytes, McpError> {
        let connection = &self.connection;
        // A legacy server may send its own request on the session's stream, and wait even for a refusal. A listener
        // keeps that stream open.
        let needs_session_stream =
            handshake.session.has_id() && connection.source.relays_server_requests && request.is_for_caller();
        let _listener =
            if needs_session_stream { Some(ChangeListener::start(connection, Vec::new()).await) } else { None };
        send_under(connection, request, handshake).await
    }
}

impl Drop for McpClient {
    /// An idle stream would keep the connection, and so its session, for a listener that can no longer come.
    fn drop(&mut self) {
        if !self.connection.listeners.has_any() {
            self.connection.listeners.abort_task();
        }
    }
}

/// For a tool's result, or a task that holds one. Its structured content stays text, whatever its size.
fn parse_in_place(result: &Bytes) -> Result<(usize, RelayedResult), McpError> {
    let result = RelayedResult::parse(result)?;
    Ok((result.room_for_trees(), result))
}

/// For a result of which all becomes a tree.
fn parse_for_tree(result: &Bytes) -> Result<(usize, RelayedResult), McpError> {
    nodes::check(result, MAX_RESULT_NODES)?;
    Ok((room::to_parse(result), RelayedResult::parse(result)?))
}

/// Reserves room for the trees that are made of a response. `parse` gives that room, and the result.
async fn read_result(
    outcome: Result<Bytes, McpError>,
    parse: fn(&Bytes) -> Result<(usize, RelayedResult), McpError>,
) -> Result<RelayedResult, McpError> {
    let (bytes, outcome) = match outcome {
        Ok(text) => {
            let (bytes, result) = read_aside(text, parse).await??;
            (bytes, Ok(result))
        }
        Err(McpError::Rpc(error)) => (room::of_tree(&error), Err(McpError::Rpc(error))),
        Err(error) => return Err(error),
    };
    room::keep(bytes).await?;
    outcome
}

/// Returns `None` if the call has no value for the argument.
fn mirror_header(mirrored: &Mirrored, call: &Call<'_>) -> Option<(HeaderName, HeaderValue)> {
    let value = mirrored.value_in(call.arguments)?;
    // Only scalars are mirrored, but a schema of an older draft may fail to enforce that.
    let value = if value.node_count() == 1 { value.to_value() } else { return None };
    Some((mirrored.header.clone(), mirror::encode(&json::as_text(&value))))
}
