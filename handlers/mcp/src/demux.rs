//! Routing the messages that arrive outside any one request's own stream: from a child process, or on a session's stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{broadcast, mpsc, watch};
use tokio::time::Instant;
use toolgate_core::crypto::digest;
use toolgate_core::lists::{ListKind, Notice};
use toolgate_core::{Caller, rpc_code};

use crate::message::{Message, response};

/// A request's notifications are dropped past this. Its response never is.
const MAX_QUEUED_MESSAGES: usize = 256;
/// A listener that falls further behind than this is told that it has missed notices.
const MAX_QUEUED_NOTICES: usize = 64;
/// How long a server may have more to say about a request that has ended.
const LATE_MESSAGE_WINDOW: Duration = Duration::from_secs(300);

/// Tells one caller from another, whichever token they use. All anonymous callers have the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct CallerId([u8; 32]);

impl CallerId {
    pub fn of(caller: Option<&Caller>) -> Self {
        match caller {
            Some(caller) => Self(digest(&[caller.issuer.as_bytes(), caller.subject.as_bytes()])),
            None => Self([0; 32]),
        }
    }
}

/// A request that awaits a response.
#[derive(Clone, Copy)]
pub(crate) struct RequestTag {
    pub id: u64,
    /// This is `None` for a request of the gateway's own.
    pub caller: Option<CallerId>,
}

pub(crate) struct Demux {
    /// The requests in flight, by id.
    in_flight: Mutex<HashMap<u64, InFlight>>,
    ended: Mutex<EndedCalls>,
    /// For each kind of list, how often it has been said to have changed.
    epochs: [AtomicU64; ListKind::ALL.len()],
    pub notices: broadcast::Sender<Notice>,
    /// This is signalled when the tools have changed, or may have.
    pub tool_changes: watch::Sender<()>,
    /// This is signalled when a child process has ended.
    pub process_exits: watch::Sender<()>,
}

struct InFlight {
    messages: mpsc::Sender<Message>,
    caller: Option<CallerId>,
    /// The generation of the child process that is to answer.
    process_generation: Option<u64>,
}

/// The calls that are over for the gateway, and that the server may still send messages about.
#[derive(Default)]
struct EndedCalls {
    all: RecentCallers,
    unanswered: RecentCallers,
}

/// Two calls are enough to say, for any caller, when somebody else's call last ended.
#[derive(Default)]
struct RecentCallers {
    latest: Option<EndedCall>,
    /// The latest call that was not by the caller of `latest`.
    latest_of_another: Option<EndedCall>,
}

#[derive(Clone, Copy)]
struct EndedCall {
    caller: CallerId,
    at: Instant,
}

impl RecentCallers {
    fn record(&mut self, caller: CallerId) {
        if self.latest.is_some_and(|latest| latest.caller != caller) {
            self.latest_of_another = self.latest;
        }
        self.latest = Some(EndedCall { caller, at: Instant::now() });
    }

    fn has_other_than(&self, caller: CallerId) -> bool {
        [self.latest, self.latest_of_another]
            .iter()
            .flatten()
            .any(|call| call.caller != caller && call.at.elapsed() < LATE_MESSAGE_WINDOW)
    }
}

/// A kind of message that does not say which request it is about.
#[derive(Clone, Copy)]
enum Unaddressed {
    /// A server sends requests only while it works on a call.
    Request,
    /// A server logs at any time, also after it has answered.
    LogMessage,
}

/// Receives the messages that are routed to one request. Dropping it ends the routing.
pub(crate) struct RequestReceiver {
    demux: Arc<Demux>,
    id: u64,
    is_answered: bool,
    pub messages: mpsc::Receiver<Message>,
}

impl RequestReceiver {
    /// Ends the routing for a request that has been answered.
    pub fn finish(mut self) {
        self.is_answered = true;
    }
}

impl Drop for RequestReceiver {
    fn drop(&mut self) {
        // The lock is held to the end, so that a call is always either in flight or among the ended ones.
        let mut in_flight = self.demux.in_flight.lock();
        let Some(InFlight { caller: Some(caller), .. }) = in_flight.remove(&self.id) else { return };
        let mut ended = self.demux.ended.lock();
        ended.all.record(caller);
        if !self.is_answered {
            ended.unanswered.record(caller);
        }
    }
}

impl Demux {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            in_flight: Mutex::default(),
            ended: Mutex::default(),
            epochs: Default::default(),
            notices: broadcast::Sender::new(MAX_QUEUED_NOTICES),
            tool_changes: watch::Sender::new(()),
            process_exits: watch::Sender::new(()),
        })
    }

    pub fn register(self: &Arc<Self>, request: RequestTag, process_generation: Option<u64>) -> RequestReceiver {
        let RequestTag { id, caller } = request;
        let (sender, messages) = mpsc::channel(MAX_QUEUED_MESSAGES);
        self.in_flight.lock().insert(id, InFlight { messages: sender, caller, process_generation });
        RequestReceiver { demux: self.clone(), id, is_answered: false, messages }
    }

    /// A list that was fetched in an earlier epoch is out of date.
    pub fn epoch(&self, kind: ListKind) -> u64 {
        self.epochs[kind as usize].load(Ordering::Relaxed)
    }

    pub fn invalidate(&self, kind: ListKind) {
        self.epochs[kind as usize].fetch_add(1, Ordering::Relaxed);
    }

    /// Invalidates a list, and tells those who listen.
    pub fn announce_change(&self, kind: ListKind) {
        self.invalidate(kind);
        let _ = self.notices.send(Notice::ListChanged(kind));
        if kind == ListKind::Tools {
            self.tool_changes.send_replace(());
        }
    }

    /// Ends the requests of a child process that has ended. The next process may have other lists.
    pub fn process_ended(&self, generation: u64) {
        self.in_flight.lock().retain(|_, request| request.process_generation != Some(generation));
        *self.ended.lock() = EndedCalls::default();
        for kind in ListKind::ALL {
            self.invalidate(kind);
        }
        self.tool_changes.send_replace(());
        self.process_exits.send_replace(());
    }

    /// Returns what is to be sent back, if the message is a request that no call takes.
    pub fn route(&self, message: Message) -> Option<Bytes> {
        let request_id = match &message {
            Message::Response { id, .. } => id.as_u64(),
            Message::Request { id, method, .. } if method == "ping" => {
                return Some(response(id.clone(), Ok(json!({}))));
            }
            Message::Request { .. } => self.only_call(Unaddressed::Request),
            Message::Notification { method, params } => match method.as_str() {
                "notifications/progress" => params["progressToken"].as_u64(),
                "notifications/subscriptions/acknowledged" => {
                    params["_meta"]["io.modelcontextprotocol/subscriptionId"].as_u64()
                }
                "notifications/message" => self.only_call(Unaddressed::LogMessage),
                _ => {
                    self.handle_notification(method, params);
                    return None;
                }
            },
        };
        // The last place in a queue is kept for the response.
        if let Some(queue) = request_id.and_then(|id| self.queue_of(id))
            && (queue.capacity() > 1 || matches!(message, Message::Response { .. }))
        {
            let _ = queue.try_send(message);
            return None;
        }
        let Message::Request { id, .. } = message else { return None };
        let message = "The gateway cannot tell which call this request is for";
        Some(response(id, Err(json!({"code": rpc_code::INTERNAL_ERROR, "message": message}))))
    }

    fn queue_of(&self, id: u64) -> Option<mpsc::Sender<Message>> {
        self.in_flight.lock().get(&id).map(|request| request.messages.clone())
    }

    /// Acts on a notification that is not passed to any request.
    fn handle_notification(&self, method: &str, params: &Value) {
        match method {
            // This is how a child ends a subscription. It cannot cancel a caller's request.
            "notifications/cancelled" => {
                self.in_flight.lock().retain(|id, request| params["requestId"] != *id || request.caller.is_some());
            }
            "notifications/resources/updated" => {
                let _ = self.notices.send(Notice::Updated(params.clone().into()));
            }
            _ => {
                for kind in ListKind::ALL {
                    if kind.change_notice() == method {
                        self.announce_change(kind);
                    }
                }
            }
        }
    }

    /// A message that names no request is taken to be for the call in flight. If there are several, or if another
    /// caller's recent call could have caused it, it could reach the wrong caller, so it reaches none.
    fn only_call(&self, kind: Unaddressed) -> Option<u64> {
        let in_flight = self.in_flight.lock();
        let mut calls = in_flight.iter().filter_map(|(id, request)| Some((*id, request.caller?)));
        let (id, caller) = calls.next()?;
        if calls.next().is_some() {
            return None;
        }
        let ended = self.ended.lock();
        let possible_causes = match kind {
            Unaddressed::Request => &ended.unanswered,
            Unaddressed::LogMessage => &ended.all,
        };
        if possible_causes.has_other_than(caller) { None } else { Some(id) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE: CallerId = CallerId([1; 32]);
    const OTHER: CallerId = CallerId([2; 32]);
    const GENERATION: u64 = 7;

    #[derive(Clone, Copy, Debug, PartialEq)]
    struct Received {
        log_message: bool,
        request: bool,
    }

    const BOTH: Received = Received { log_message: true, request: true };
    const ONLY_REQUEST: Received = Received { log_message: false, request: true };
    const NEITHER: Received = Received { log_message: false, request: false };

    /// Makes a call as `caller`, during which the server sends a log message and a request.
    fn call_as(demux: &Arc<Demux>, caller: CallerId) -> Received {
        let mut receiver = demux.register(RequestTag { id: 9, caller: Some(caller) }, Some(GENERATION));
        demux.route(Message::Notification { method: "notifications/message".into(), params: Value::Null });
        let log_message = receiver.messages.try_recv().is_ok();
        demux.route(Message::Request { id: 1.into(), method: "elicitation/create".into(), params: Value::Null });
        let request = receiver.messages.try_recv().is_ok();
        receiver.finish();
        Received { log_message, request }
    }

    #[tokio::test(start_paused = true)]
    async fn a_late_log_message_reaches_no_other_caller() {
        let demux = Demux::new();
        assert_eq!([ONE, ONE].map(|caller| call_as(&demux, caller)), [BOTH; 2]);
        assert_eq!([OTHER, OTHER, ONE, OTHER].map(|caller| call_as(&demux, caller)), [ONLY_REQUEST; 4]);
        tokio::time::advance(LATE_MESSAGE_WINDOW).await;
        assert_eq!(call_as(&demux, OTHER), BOTH);
    }

    #[test]
    fn what_an_abandoned_call_may_have_caused_reaches_no_other_caller() {
        let demux = Demux::new();
        drop(demux.register(RequestTag { id: 2, caller: Some(ONE) }, Some(GENERATION)));
        assert_eq!([ONE, OTHER, OTHER].map(|caller| call_as(&demux, caller)), [BOTH, NEITHER, NEITHER]);
        demux.process_ended(GENERATION);
        assert_eq!(call_as(&demux, OTHER), BOTH);
    }
}
