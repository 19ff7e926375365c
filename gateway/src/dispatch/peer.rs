//! The way back to a client while its request is being answered.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use toolgate_handlers::identity::{hex, random};
use toolgate_handlers::requester::{Peer, log_rank};
use toolgate_handlers::{BoxFuture, Requester, json};

use super::{Exchange, Gateway};
use crate::mcp::{Answer, Incoming, Message, Method, Request, Revision};
use crate::session::{Session, Topic};
use crate::telemetry::Outcome;

/// As long as a confirmation is good for.
const ANSWER_PATIENCE: Duration = Duration::from_secs(300);

/// Takes JSON-RPC messages for the client. It is bounded, so a client that reads slowly slows only its own call.
pub type Outlet = mpsc::Sender<Bytes>;

pub fn outlet() -> (Outlet, mpsc::Receiver<Bytes>) {
    mpsc::channel(16)
}

impl Answer {
    /// It is lost if the client has gone.
    pub async fn send_to(self, outlet: &Outlet) {
        let _ = outlet.send(self.payload.into_vec().into()).await;
    }
}

pub(super) fn notification(method: &str, params: Value) -> Bytes {
    json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string().into()
}

pub(super) struct Client {
    gateway: Arc<Gateway>,
    outlet: Outlet,
    /// Only an older client is sent requests.
    session: Option<Session>,
}

impl Peer for Client {
    fn notify<'a>(&'a self, method: &'a str, params: Value) -> BoxFuture<'a, ()> {
        Box::pin(async move { _ = self.outlet.send(notification(method, params)).await })
    }

    fn can_be_asked(&self) -> bool {
        self.session.is_some()
    }

    fn ask<'a>(&'a self, method: &'a str, params: Value) -> BoxFuture<'a, Result<Value, Value>> {
        Box::pin(async move {
            let error = |code: i64, message: &str| json!({"code": code, "message": message});
            let capability =
                ["elicitation/create", "sampling/createMessage", "roots/list"].iter().find(|known| **known == method);
            let capability = capability.and_then(|method| method.split('/').next()).unwrap_or_default();
            let session = self.session.as_ref().filter(|session| session.capabilities().get(capability).is_some());
            let session =
                session.ok_or_else(|| error(-32601, "The client has not declared that it takes this request"))?;
            let id = json!(hex(&random::<12>()));
            let store = &self.gateway.store;
            let mut answers = session.mailbox(store, Topic::Answer(id.to_string().as_bytes()));
            let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": if params.is_null() { json!({}) } else { params }});
            let _ = self.outlet.send(request.to_string().into()).await;
            let answer = tokio::select! {
                biased;
                answer = answers.next() => answer,
                () = self.outlet.closed() => None,
                _ = tokio::time::timeout(ANSWER_PATIENCE, session.keep(store)) => None,
                // In a drain, an answer can come only by way of another replica.
                () = self.gateway.closing.cancelled(), if !session.is_shared(store) => None,
            };
            let mut answer: Value = answer
                .and_then(|text| serde_json::from_slice(&text).ok())
                .ok_or_else(|| error(-32603, "The client did not answer"))?;
            answer.get_mut("result").map(Value::take).ok_or_else(|| answer["error"].clone())
        })
    }
}

impl Exchange {
    /// Audits the calls in a message that its transport refuses as a whole.
    pub fn record_refused(&self, incoming: &Incoming, outcome: Outcome) {
        let messages = match incoming {
            Incoming::One(message) => std::slice::from_ref(message),
            Incoming::Batch(messages) => messages,
        };
        for message in messages {
            if let Message::Request(request) | Message::Invalid(request, _) = message
                && request.method == Method::CallTool
            {
                self.record(request.name.as_deref()).outcome = outcome;
            }
        }
    }

    pub(super) fn client(&self, revision: Revision) -> Option<Client> {
        let session = self.session.clone().filter(|_| !revision.is_modern());
        self.outlet.clone().map(|outlet| Client { gateway: self.gateway.clone(), outlet, session })
    }

    /// What the client says that it can do; null for an older one that cannot be asked anything.
    pub(super) fn capabilities(&self, request: &Request, revision: Revision) -> Value {
        match revision.is_modern() {
            true => request
                .meta
                .capabilities
                .as_ref()
                .and_then(|text| serde_json::from_slice(text).ok())
                .unwrap_or_default(),
            false => {
                self.session.as_ref().filter(|_| self.outlet.is_some()).map(Session::capabilities).unwrap_or_default()
            }
        }
    }

    /// Without the parameters in `taken`, which the gateway writes itself, and without those of earlier rounds.
    pub(super) fn requester(&self, request: &Request, revision: Revision, taken: &[&str]) -> Requester {
        let meta = request.meta.all();
        let is_protocol_s = |key: &str| {
            ["progressToken", "traceparent", "tracestate", "baggage"].contains(&key)
                || key
                    .split_once('/')
                    .is_some_and(|(prefix, _)| matches!(prefix.split('.').nth(1), Some("mcp" | "modelcontextprotocol")))
        };
        let log_rank = match revision.is_modern() {
            true => meta["io.modelcontextprotocol/logLevel"].as_str().and_then(log_rank),
            false => self.session.as_ref().and_then(Session::log_rank).or(log_rank("info")),
        };
        let mut params = request.params();
        // Some JSON decoders ignore case, and would take `Arguments` in the place of what was authorized.
        let is_own = |key: &str| {
            let key = key.to_uppercase();
            ["name", "arguments", "_meta", "task", "requestState", "inputResponses"]
                .iter()
                .chain(taken)
                .any(|own| own.to_uppercase() == key)
        };
        params.retain(|key, _| !is_own(key));
        Requester {
            caller: self.caller.clone(),
            capabilities: self.capabilities(request, revision),
            progress_token: meta.get("progressToken").filter(|token| token.is_string() || token.is_number()).cloned(),
            meta: json::members(&meta)
                .filter(|(key, _)| !is_protocol_s(key))
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect(),
            params,
            log_rank,
            peer: self.client(revision).map(|client| Arc::new(client) as Arc<dyn Peer>),
        }
    }
}
