//! The way back to a client while its request is being answered.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use toolgate_core::crypto::{hex, random};
use toolgate_core::requester::{ClientChannel, log_rank};
use toolgate_core::{BoxFuture, Requester, json};

use super::{Exchange, Gateway};
use crate::mcp::session::{Session, Topic};
use crate::mcp::{Answer, Request, Revision};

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

impl ClientChannel for Client {
    fn notify<'a>(&'a self, method: &'a str, params: Value) -> BoxFuture<'a, ()> {
        Box::pin(async move { _ = self.outlet.send(notification(method, params)).await })
    }

    fn can_be_asked(&self) -> bool {
        self.session.is_some()
    }

    fn ask<'a>(&'a self, method: &'a str, mut params: Value) -> BoxFuture<'a, Result<Value, Value>> {
        Box::pin(async move {
            let error = |code: i64, message: &str| json!({"code": code, "message": message});
            let session = self.session.as_ref().filter(|session| takes(&session.capabilities(), method, &params));
            let session =
                session.ok_or_else(|| error(-32601, "The client has not declared that it takes this request"))?;
            let id = json!(hex(&random::<12>()));
            if params["mode"] == "url" && params["elicitationId"].is_null() {
                // Only 2025-11-25 has it, and requires it.
                params["elicitationId"] = id.clone();
            }
            let store = &self.gateway.store;
            let mut answers = session.mailbox(store, Topic::Answer(id.to_string().as_bytes()));
            let params = if params.is_null() { json!({}) } else { params };
            let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
            let _ = self.outlet.send(request.to_string().into()).await;
            let answer = tokio::select! {
                biased;
                answer = answers.next() => answer,
                () = self.outlet.closed() => None,
                _ = tokio::time::timeout(ANSWER_PATIENCE, session.keep(store)) => None,
                // In a drain, an answer can come only by way of another replica.
                () = self.gateway.closing.cancelled(), if !session.is_shared(store) => None,
            };
            if answer.is_none() {
                self.notify("notifications/cancelled", json!({"requestId": id})).await;
            }
            let mut answer: Value = answer
                .and_then(|text| serde_json::from_slice(&text).ok())
                .ok_or_else(|| error(-32603, "The client did not answer"))?;
            answer.get_mut("result").map(Value::take).ok_or_else(|| answer["error"].clone())
        })
    }
}

/// Whether a client with these capabilities may be sent this request.
pub(super) fn takes(capabilities: &Value, method: &str, params: &Value) -> bool {
    let (elicitation, sampling) = (&capabilities["elicitation"], &capabilities["sampling"]);
    match method {
        "elicitation/create" if params["mode"] == "url" => elicitation.get("url").is_some(),
        // An empty `elicitation` means forms alone.
        "elicitation/create" => {
            elicitation.as_object().is_some_and(|it| it.contains_key("form") || !it.contains_key("url"))
        }
        "sampling/createMessage" if params.get("tools").is_some() => sampling.get("tools").is_some(),
        "sampling/createMessage" => sampling.is_object(),
        "roots/list" => capabilities["roots"].is_object(),
        _ => false,
    }
}

impl Exchange {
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
            true => request.meta.log_rank.flatten(),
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
            progress: request.progress.get_or_init(Arc::default).clone(),
            params,
            log_rank,
            peer: self.client(revision).map(|client| Arc::new(client) as Arc<dyn ClientChannel>),
        }
    }
}
