//! An MCP client as a call sees it.

use std::sync::{Arc, OnceLock};

use serde_json::Value;
use toolgate_core::requester::{Progress, log_rank};
use toolgate_core::tool::OutputForm;
use toolgate_core::{Arguments, Requester, Revision, Tool, json};

use super::client_channel::{DetachableConnection, StreamConnection};
use super::empty_lists::mend_capabilities;
use super::envelope::{LogLevel, Method, Request};
use super::exchange::Exchange;
use super::mirror;
use super::session::Session;
use crate::call::{Answering, Answers, Client, Connection, HeaderMismatch};

/// The parameters that the gateway writes itself, in upper case.
const OWN_PARAMS: [&str; 6] = ["NAME", "ARGUMENTS", "_META", "TASK", "REQUESTSTATE", "INPUTRESPONSES"];
/// Likewise, in requests for prompts and resources.
const OWN_PARAMS_OF_RELAY: [&str; 2] = ["URI", "REF"];

pub(super) struct McpClient<'a> {
    exchange: &'a Exchange,
    request: &'a Request,
    revision: Revision,
    /// Shared by the rounds of the request.
    progress: OnceLock<Arc<Progress>>,
    /// In place of the outlet, for a call that may outlive its request.
    detachable: Option<DetachableConnection>,
}

impl<'a> McpClient<'a> {
    pub fn new(exchange: &'a Exchange, request: &'a Request, revision: Revision) -> Self {
        Self { exchange, request, revision, progress: OnceLock::new(), detachable: None }
    }

    pub fn reached_by(self, connection: DetachableConnection) -> Self {
        Self { detachable: Some(connection), ..self }
    }

    pub fn wants_progress(&self) -> bool {
        self.request.meta.has_progress_token
    }

    /// A modern request stands alone, also on a connection that has a session.
    fn session(&self) -> Option<&Session> {
        if self.revision.is_modern() { None } else { self.exchange.session.as_ref() }
    }

    fn log_rank(&self) -> Option<usize> {
        if !self.revision.is_modern() {
            return self.session().and_then(Session::log_rank).or(log_rank("info"));
        }
        match self.request.meta.log_level {
            LogLevel::Rank(rank) => Some(rank),
            LogLevel::Absent | LogLevel::Unknown => None,
        }
    }

    /// Some JSON decoders ignore case, and would take `Arguments` in the place of what was authorized.
    fn is_own_param(&self, key: &str) -> bool {
        // The Kelvin sign is a capital already, and becomes `K` only by way of `k`.
        let key = key.to_lowercase().to_uppercase();
        OWN_PARAMS.contains(&key.as_str())
            || (self.request.method != Method::CallTool && OWN_PARAMS_OF_RELAY.contains(&key.as_str()))
    }
}

impl Client for McpClient<'_> {
    fn check_mirrored(&self, tool: &Tool, arguments: &Arguments) -> Result<(), HeaderMismatch> {
        match &self.exchange.headers {
            Some(headers) if self.revision.is_modern() => mirror::check_parameters(tool, arguments, headers),
            _ => Ok(()),
        }
    }

    fn output_form(&self) -> OutputForm {
        self.revision.output_form()
    }

    fn capabilities(&self) -> Value {
        if self.revision.is_modern() {
            let text = self.request.meta.capabilities.as_ref();
            let mut capabilities = text.and_then(|text| serde_json::from_slice(text).ok()).unwrap_or_default();
            mend_capabilities(&mut capabilities);
            return capabilities;
        }
        match (self.session(), &self.exchange.outlet) {
            (Some(session), Some(_)) => session.capabilities(),
            _ => Value::Null,
        }
    }

    fn answering(&self) -> Answering {
        if self.revision.is_modern() { Answering::ByRetry } else { Answering::OnConnection }
    }

    fn answers(&self) -> Answers {
        Answers { responses: self.request.param("inputResponses"), state: self.request.param("requestState") }
    }

    fn requester(&self) -> Requester {
        let meta = self.request.meta.all();
        let mut params = self.request.params();
        params.retain(|key, _| !self.is_own_param(key));
        let passed_on = json::members(&meta).filter(|(key, _)| !is_meta_of_protocol(key));
        Requester {
            meta: passed_on.map(|(key, value)| (key.clone(), value.clone())).collect(),
            params,
            progress_token: meta.get("progressToken").filter(|token| token.is_string() || token.is_number()).cloned(),
            progress: self.progress.get_or_init(Arc::default).clone(),
            log_rank: self.log_rank(),
            ..Requester::default()
        }
    }

    fn connection(&self) -> Option<Arc<dyn Connection>> {
        if let Some(connection) = &self.detachable {
            connection.outlet()?;
            return Some(Arc::new(connection.clone()));
        }
        Some(Arc::new(StreamConnection {
            outlet: self.exchange.outlet.clone()?,
            session: self.session().cloned(),
            closing: self.exchange.context.gateway.closing.clone(),
        }))
    }
}

/// MCP reserves each prefix whose second label is `mcp` or `modelcontextprotocol`.
fn is_meta_of_protocol(key: &str) -> bool {
    match key.split_once('/') {
        Some((prefix, _)) => matches!(prefix.split('.').nth(1), Some("mcp" | "modelcontextprotocol")),
        None => ["progressToken", "traceparent", "tracestate", "baggage"].contains(&key),
    }
}
