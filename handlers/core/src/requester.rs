//! The client that is waiting for a call, and the ways to reach it meanwhile.

use std::sync::{Arc, LazyLock};

use serde_json::{Map, Value, json};

use crate::{BoxFuture, Caller};

const LOG_LEVELS: [&str; 8] = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

/// The channel back to the client.
pub trait ClientChannel: Send + Sync {
    fn notify<'a>(&'a self, method: &'a str, params: Value) -> BoxFuture<'a, ()>;

    /// Whether [`ClientChannel::ask`] can work, which takes an older client with a session.
    fn can_be_asked(&self) -> bool;

    /// Sends a request and waits for the client's result. The error is a JSON-RPC error object.
    fn ask<'a>(&'a self, method: &'a str, params: Value) -> BoxFuture<'a, Result<Value, Value>>;
}

#[derive(Clone, Default)]
pub struct Requester {
    pub caller: Option<Arc<Caller>>,
    /// As the client declared them; null where that is not known.
    pub capabilities: Value,
    /// The request's `_meta`, without the keys that are the protocol's own.
    pub meta: Map<String, Value>,
    /// The request's other parameters, such as `inputResponses` and the handler's own `requestState`.
    pub params: Map<String, Value>,
    pub progress_token: Option<Value>,
    /// Shared by the rounds of one request.
    pub progress: Arc<Progress>,
    /// The lowest level of log message that the client wants, as by [`log_rank`].
    pub log_rank: Option<usize>,
    pub peer: Option<Arc<dyn ClientChannel>>,
}

/// The latest progress that was reported.
#[derive(Default)]
pub struct Progress(tokio::sync::Mutex<Option<f64>>);

/// The position of one of MCP's log levels, from `debug` up.
pub fn log_rank(level: &str) -> Option<usize> {
    LOG_LEVELS.iter().position(|known| *known == level)
}

impl Requester {
    /// One that cannot be reached.
    pub fn nobody() -> &'static Self {
        static NOBODY: LazyLock<Requester> = LazyLock::new(Requester::default);
        &NOBODY
    }

    pub fn log_level(&self) -> Option<&'static str> {
        LOG_LEVELS.get(self.log_rank?).copied().filter(|_| self.peer.is_some())
    }

    /// Sends `notifications/progress` with these parameters, if the client asked for progress and it has grown.
    pub async fn progress(&self, mut params: Map<String, Value>) {
        let (mut last, done) = (self.progress.0.lock().await, params.get("progress").and_then(Value::as_f64));
        if let (Some(peer), Some(token), true) = (&self.peer, &self.progress_token, done > *last) {
            *last = done;
            params.insert("progressToken".into(), token.clone());
            peer.notify("notifications/progress", params.into()).await;
        }
    }

    /// Sends `notifications/message` with these parameters, if the client wants their level.
    pub async fn log(&self, params: Value) {
        let rank = params["level"].as_str().and_then(log_rank);
        if let Some(peer) = self.peer.as_ref().filter(|_| self.log_rank.is_some() && rank >= self.log_rank) {
            peer.notify("notifications/message", params).await;
        }
    }

    pub async fn ask(&self, method: &str, params: Value) -> Result<Value, Value> {
        match self.peer.as_ref().filter(|peer| peer.can_be_asked()) {
            Some(peer) => peer.ask(method, params).await,
            None => Err(json!({"code": -32601, "message": "The client cannot be asked: that takes a session with it"})),
        }
    }
}
