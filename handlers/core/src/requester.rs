//! The client that is waiting for a call, and the ways to reach it meanwhile.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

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
pub struct Progress(tokio::sync::Mutex<Reported>);

#[derive(Default)]
struct Reported {
    by_handler: Option<f64>,
    /// It is a little more than the handler's after a silence.
    sent: Option<f64>,
    total: Option<Value>,
    sent_at: Option<Instant>,
}

impl Reported {
    /// Progress must increase. The step is tiny, so that it overtakes none of the handler's later reports.
    fn next(&self) -> f64 {
        const STEPS_PER_UNIT: f64 = 1e6;
        self.sent.map_or(0.0, |sent| (((sent * STEPS_PER_UNIT).round() + 1.0) / STEPS_PER_UNIT).max(sent.next_up()))
    }
}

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

    /// The lowest level of log message that can be passed on to the client.
    pub fn log_level(&self) -> Option<&'static str> {
        self.peer.as_ref()?;
        LOG_LEVELS.get(self.log_rank?).copied()
    }

    /// Sends `notifications/progress` with these parameters, if the client asked for progress and it has grown.
    pub async fn progress(&self, mut params: Map<String, Value>) {
        let done = params.get("progress").and_then(Value::as_f64);
        // Held while sending, so that reports from several tasks leave in order.
        let mut last = self.progress.0.lock().await;
        if done > last.by_handler {
            last.by_handler = done;
            last.total = params.get("total").cloned();
            if done <= last.sent {
                params.insert("progress".into(), last.next().into());
            }
            self.send_progress(params, &mut last).await;
        }
    }

    /// Says that the call is still running, unless a report was sent within `silence`. Returns when to do so again.
    pub async fn progress_after_silence(&self, silence: Duration) -> Duration {
        let mut last = self.progress.0.lock().await;
        if let Some(wait) = last.sent_at.and_then(|sent_at| silence.checked_sub(sent_at.elapsed())) {
            return wait;
        }
        let done = last.next();
        let mut params = Map::from_iter([("progress".to_owned(), done.into())]);
        if let Some(total) = last.total.as_ref().filter(|total| total.as_f64() >= Some(done)) {
            params.insert("total".into(), total.clone());
        }
        self.send_progress(params, &mut last).await;
        silence
    }

    async fn send_progress(&self, mut params: Map<String, Value>, last: &mut Reported) {
        let (Some(channel), Some(token)) = (&self.peer, &self.progress_token) else { return };
        last.sent = params.get("progress").and_then(Value::as_f64);
        last.sent_at = Some(Instant::now());
        params.insert("progressToken".into(), token.clone());
        channel.notify("notifications/progress", params.into()).await;
    }

    /// Sends `notifications/message` with these parameters, if the client wants their level.
    pub async fn log(&self, params: Value) {
        let (Some(channel), Some(lowest)) = (&self.peer, self.log_rank) else { return };
        if params["level"].as_str().and_then(log_rank).is_some_and(|rank| rank >= lowest) {
            channel.notify("notifications/message", params).await;
        }
    }

    /// As [`ClientChannel::ask`].
    pub async fn ask(&self, method: &str, params: Value) -> Result<Value, Value> {
        match &self.peer {
            Some(channel) if channel.can_be_asked() => channel.ask(method, params).await,
            _ => Err(refusal("The client cannot be asked: that takes a session with it")),
        }
    }
}

/// The JSON-RPC error for a request that the client is not sent.
pub fn refusal(message: &str) -> Value {
    json!({"code": crate::rpc_code::METHOD_NOT_FOUND, "message": message})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Default)]
    struct Notified(parking_lot::Mutex<Vec<Value>>);

    impl ClientChannel for Notified {
        fn notify<'a>(&'a self, _method: &'a str, params: Value) -> BoxFuture<'a, ()> {
            self.0.lock().push(json!([params["progress"], params["total"]]));
            Box::pin(async {})
        }

        fn can_be_asked(&self) -> bool {
            false
        }

        fn ask<'a>(&'a self, _method: &'a str, _params: Value) -> BoxFuture<'a, Result<Value, Value>> {
            Box::pin(async { Err(Value::Null) })
        }
    }

    #[tokio::test]
    async fn progress_after_a_silence_increases_and_displaces_none_of_the_handlers() {
        let notified = Arc::new(Notified::default());
        let requester =
            Requester { peer: Some(notified.clone()), progress_token: Some(1.into()), ..Default::default() };
        for done in [0, 1, 1, 2] {
            requester.progress_after_silence(Duration::ZERO).await;
            requester.progress(Map::from_iter([("progress".into(), done.into()), ("total".into(), 2.into())])).await;
        }
        requester.progress_after_silence(Duration::MAX).await;
        requester.progress_after_silence(Duration::ZERO).await;
        let expected =
            json!([[0.0, null], [1e-6, 2], [2e-6, 2], [1, 2], [1.000001, 2], [1.000002, 2], [2, 2], [2.000001, null]]);
        assert_eq!(json!(*notified.0.lock()), expected);
    }
}
