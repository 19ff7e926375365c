//! Writing a JSON-RPC request, for a modern server or a legacy one.
//!
//! The text is written by hand, so that a call's arguments are not copied into a tree first. Each member is written
//! with a comma after it, and the last comma is removed at the end.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::{HeaderName, HeaderValue};
use serde_json::{Map, Value, json};
use toolgate_core::json::Rewriter;
use toolgate_core::settings::Period;
use toolgate_core::{Arguments, Call, Requester, Revision, TraceContext, apps, json, mirror, tasks};

use crate::demux::CallerId;
use crate::session::SessionState;
use crate::tasks::takes_tasks;

pub(crate) const CLIENT_INFO: &str = concat!(r#"{"name":"toolgate","version":""#, env!("CARGO_PKG_VERSION"), r#""}"#);
/// The client capabilities whose requests the gateway can pass between a server and a client.
const RELAYED_CAPABILITIES: [&str; 3] = ["elicitation", "sampling", "roots"];

#[derive(Clone, Copy)]
pub(crate) struct RpcRequest<'a> {
    pub method: &'a str,
    /// The value of the `Mcp-Name` header.
    pub name: Option<&'a str>,
    /// The tool that a signed identity names.
    pub tool: &'a str,
    /// The members of `params`, as JSON with a comma after each.
    pub params: &'a [u8],
    /// The headers that mirror arguments.
    pub mirror_headers: &'a [(HeaderName, HeaderValue)],
    pub requester: &'a Requester,
    pub trace: Option<&'a TraceContext>,
    /// A tool's own, which takes the place of its source's.
    pub timeout: Option<Period>,
}

impl<'a> RpcRequest<'a> {
    /// A request of the gateway's own, which no caller waits for.
    pub fn new(method: &'a str, params: &'a [u8]) -> Self {
        let requester = Requester::nobody();
        Self { method, name: None, tool: method, params, mirror_headers: &[], requester, trace: None, timeout: None }
    }

    pub fn is_for_caller(&self) -> bool {
        !std::ptr::eq(self.requester, Requester::nobody())
    }

    /// Returns `None` for a request of the gateway's own.
    pub fn caller_id(&self) -> Option<CallerId> {
        if self.is_for_caller() { Some(CallerId::of(self.requester.caller.as_deref())) } else { None }
    }

    /// The headers in which a modern server wants parts of the body repeated.
    pub fn headers(&self, session: &SessionState) -> Vec<(HeaderName, HeaderValue)> {
        let mut headers = Vec::new();
        if session.is_modern() {
            headers.push((HeaderName::from_static("mcp-method"), mirror::encode(self.method)));
            if let Some(name) = self.name {
                headers.push((HeaderName::from_static("mcp-name"), mirror::encode(name)));
            }
            headers.extend_from_slice(self.mirror_headers);
        }
        headers
    }

    pub fn body(&self, id: u64, session: &SessionState) -> Bytes {
        let requester = self.requester;
        let mut out = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{}","params":{{"#, self.method).into_bytes();
        out.extend_from_slice(self.params);
        push_members(&mut out, &requester.params);

        let before_meta = out.len();
        out.extend_from_slice(br#""_meta":{"#);
        push_members(&mut out, &requester.meta);
        if requester.progress_token.is_some() && requester.peer.is_some() {
            // The request's id serves as the token, because the tokens of two clients could be the same.
            push_raw_member(&mut out, "progressToken", &id.to_string());
        }
        if let Some(trace) = self.trace {
            push_trace(&mut out, trace);
        }
        if session.is_modern() {
            push_modern_meta(&mut out, requester);
        }
        if out.pop_if(|last| *last == b',').is_some() {
            out.push(b'}');
        } else {
            // A server of both eras may take any `_meta` for the sign of a modern request.
            out.truncate(before_meta);
            out.pop_if(|last| *last == b',');
        }
        out.extend_from_slice(b"}}");
        out.into()
    }
}

/// The members of a `tools/call` request's `params`.
pub(crate) fn tool_call_params(call: &Call<'_>) -> Vec<u8> {
    let mut params = br#""name":"#.to_vec();
    json::push_string(&mut params, &call.tool.id);
    params.extend_from_slice(br#","arguments":"#);
    match with_wire_names(call) {
        Some(renamed) => renamed.write(&mut params),
        None => call.arguments.write(&mut params),
    }
    params.push(b',');
    params
}

/// The arguments under the names that the server knows them by. It is `None` if they have those already.
pub(crate) fn with_wire_names(call: &Call<'_>) -> Option<Arguments> {
    // Renamed parameters come last.
    let renamed = call.tool.parameters.iter().rev().take_while(|parameter| parameter.argument != parameter.wire_name);
    let wire_names: BTreeMap<&str, &str> = renamed.map(|it| (it.argument.as_str(), it.wire_name.as_str())).collect();
    if wire_names.is_empty() {
        return None;
    }
    let mut rewriter = Rewriter::new(call.arguments.document());
    for (key, _) in call.arguments.root().entries() {
        if let Some(&wire_name) = wire_names.get(&*key.as_str().unwrap_or_default()) {
            rewriter.replace(key, Value::from(wire_name).to_string().as_bytes());
        }
    }
    rewriter.finish().map(Arguments::new)
}

pub(crate) fn push_members(out: &mut Vec<u8>, members: &Map<String, Value>) {
    for (key, value) in members {
        json::push_string(out, key);
        out.push(b':');
        json::push_value(out, value);
        out.push(b',');
    }
}

/// `key` must need no escaping, and `value` must be JSON.
fn push_raw_member(out: &mut Vec<u8>, key: &str, value: &str) {
    for part in ["\"", key, "\":", value, ","] {
        out.extend_from_slice(part.as_bytes());
    }
}

fn push_trace(out: &mut Vec<u8>, trace: &TraceContext) {
    push_header_member(out, "traceparent", &trace.parent);
    if let Some(state) = &trace.state {
        push_header_member(out, "tracestate", state);
    }
}

fn push_header_member(out: &mut Vec<u8>, key: &str, value: &HeaderValue) {
    if let Ok(text) = value.to_str() {
        push_raw_member(out, key, &Value::from(text).to_string());
    }
}

/// A modern server is told in each request what a legacy one is told once for its session.
fn push_modern_meta(out: &mut Vec<u8>, requester: &Requester) {
    let capabilities = relayed_capabilities(requester);
    push_raw_member(out, "io.modelcontextprotocol/protocolVersion", &format!("\"{}\"", Revision::MODERN.as_str()));
    push_raw_member(out, "io.modelcontextprotocol/clientCapabilities", &capabilities.to_string());
    push_raw_member(out, "io.modelcontextprotocol/clientInfo", CLIENT_INFO);
    if let Some(level) = requester.log_level() {
        push_raw_member(out, "io.modelcontextprotocol/logLevel", &format!("\"{level}\""));
    }
}

fn relayed_capabilities(requester: &Requester) -> Value {
    let declared = &requester.capabilities;
    // A listing serves clients of any kind, and an older client without a session may be one that shows apps.
    if declared.is_null() {
        return json!({"extensions": apps::client_extensions()});
    }
    let mut relayed: Value = json::members(declared)
        .filter(|(name, _)| RELAYED_CAPABILITIES.contains(&name.as_str()))
        .map(|(name, declared)| (name, declared.clone()))
        .collect();
    if apps::is_declared_in(declared) {
        relayed["extensions"][apps::EXTENSION] = declared["extensions"][apps::EXTENSION].clone();
    }
    if takes_tasks(requester) {
        relayed["extensions"][tasks::EXTENSION] = json!({});
    }
    relayed
}
