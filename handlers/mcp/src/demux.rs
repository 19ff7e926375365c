//! Routing the messages that arrive outside any one request's own stream: from a child process, or on a session's stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{broadcast, mpsc, watch};
use toolgate_core::Caller;
use toolgate_core::crypto::digest;
use toolgate_core::lists::{ListKind, Notice};
use toolgate_core::memory::{Part, Reservation};
use toolgate_upstream::Failure;

use crate::error::McpError;
use crate::message::{Message, refusal, response};

/// A request's notifications are dropped past this. Its response never is.
const MAX_QUEUED_MESSAGES: usize = 256;
/// They are dropped too while those that wait take this many bytes.
const MAX_QUEUED_BYTES: usize = 256 << 10;
/// A listener that falls further behind than this is told that it has missed notices.
const MAX_QUEUED_NOTICES: usize = 64;
const MAX_NOTICE_URI_BYTES: usize = 16 << 10;

/// Tells one caller from another, whichever token they use. All anonymous callers have the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct CallerId([u8; 32]);

impl CallerId {
    pub fn of(caller: Option<&Caller>) -> Self {
        match caller {
            Some(caller) if caller.subject.is_empty() => Self(caller.fingerprint()),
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
    requests: Mutex<Requests>,
    /// How many responses have arrived, whether or not they were still awaited.
    responses: AtomicU64,
    /// How many of those were not to a request of the gateway's own.
    answered_calls: AtomicU64,
    /// For each kind of list, how often it has been said to have changed.
    epochs: [AtomicU64; ListKind::ALL.len()],
    pub notices: broadcast::Sender<Notice>,
    /// This is signalled when the tools have changed, or may have.
    pub tool_changes: watch::Sender<()>,
    /// This is signalled when a child process or an HTTP+SSE stream has ended, or the revision has changed.
    pub resets: watch::Sender<()>,
}

#[derive(Default)]
struct Requests {
    /// The requests that await a response, by id.
    in_flight: HashMap<u64, InFlight>,
    served: Served,
    /// The child process or HTTP+SSE stream that `served` is about.
    generation: Option<u64>,
}

struct Queued {
    message: Message,
    room: Part,
}

struct InFlight {
    messages: mpsc::Sender<Queued>,
    reservation: Reservation,
    queued_bytes: Arc<AtomicUsize>,
    /// Those that the request carried. The stream that its messages come on may have been opened with others.
    secrets: Vec<Arc<str>>,
    caller: Option<CallerId>,
    /// The generation of the child process or HTTP+SSE stream that is to answer.
    generation: Option<u64>,
}

/// Whose calls a process or a session has ever been sent. It may ask or log about any of them at any later time.
#[derive(Clone, Copy, Default, PartialEq)]
enum Served {
    #[default]
    Nobody,
    Only(CallerId),
    Several,
}

impl Requests {
    fn record_call(&mut self, caller: CallerId, generation: Option<u64>) {
        if generation > self.generation {
            self.generation = generation;
            self.served = Served::Nobody;
        }
        let is_alone = self.served == Served::Nobody || self.served == Served::Only(caller);
        self.served = if is_alone { Served::Only(caller) } else { Served::Several };
    }

    /// A message that names no request is taken to be for the call in flight. If there are several, or if it could be
    /// about another caller, it reaches none.
    fn only_call(&self) -> Option<u64> {
        let Served::Only(_) = self.served else { return None };
        let mut calls = self.in_flight.iter().filter(|(_, request)| request.caller.is_some());
        let (id, request) = calls.next()?;
        if calls.next().is_none() && request.generation == self.generation { Some(*id) } else { None }
    }
}

impl InFlight {
    /// The last place in a queue is kept for the response.
    fn has_room(&self) -> bool {
        self.messages.capacity() > 1 && self.queued_bytes.load(Ordering::Relaxed) < MAX_QUEUED_BYTES
    }

    /// Returns false if there is no memory for it. A response is then replaced by that failure.
    fn push(&self, message: Message) -> bool {
        let mut message = message.masked(&self.secrets);
        let mut room = self.reservation.part();
        if room.try_resize(message.room()).is_err() {
            let Message::Response { outcome, .. } = &mut message else { return false };
            *outcome = Err(Failure::NoRoom.into());
        }
        self.queued_bytes.fetch_add(message.size(), Ordering::Relaxed);
        let _ = self.messages.try_send(Queued { message, room });
        true
    }
}

/// Receives the messages that are routed to one request. Dropping it ends the routing.
pub(crate) struct RequestReceiver {
    demux: Arc<Demux>,
    id: u64,
    messages: mpsc::Receiver<Queued>,
    /// The room of the latest message.
    pub room: Option<Part>,
    queued_bytes: Arc<AtomicUsize>,
}

impl RequestReceiver {
    pub async fn next(&mut self) -> Option<Message> {
        self.room = None;
        let Queued { message, room } = self.messages.recv().await?;
        self.room = Some(room);
        self.queued_bytes.fetch_sub(message.size(), Ordering::Relaxed);
        Some(message)
    }
}

impl Drop for RequestReceiver {
    fn drop(&mut self) {
        self.demux.requests.lock().in_flight.remove(&self.id);
    }
}

impl Demux {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            requests: Mutex::default(),
            responses: AtomicU64::new(0),
            answered_calls: AtomicU64::new(0),
            epochs: Default::default(),
            notices: broadcast::Sender::new(MAX_QUEUED_NOTICES),
            tool_changes: watch::Sender::new(()),
            resets: watch::Sender::new(()),
        })
    }

    /// The messages that wait for the request count against `reservation`.
    pub fn register(
        self: &Arc<Self>,
        request: RequestTag,
        generation: Option<u64>,
        reservation: Reservation,
    ) -> RequestReceiver {
        let RequestTag { id, caller } = request;
        let (sender, messages) = mpsc::channel(MAX_QUEUED_MESSAGES);
        let queued_bytes = Arc::new(AtomicUsize::new(0));
        let mut requests = self.requests.lock();
        if let Some(caller) = caller {
            requests.record_call(caller, generation);
        }
        let request = InFlight {
            messages: sender,
            reservation,
            queued_bytes: queued_bytes.clone(),
            secrets: Vec::new(),
            caller,
            generation,
        };
        requests.in_flight.insert(id, request);
        RequestReceiver { demux: self.clone(), id, messages, room: None, queued_bytes }
    }

    pub fn mask_for(&self, id: u64, secrets: &[Arc<str>]) {
        if let Some(request) = self.requests.lock().in_flight.get_mut(&id) {
            request.secrets = secrets.to_vec();
        }
    }

    pub fn responses(&self) -> u64 {
        self.responses.load(Ordering::Relaxed)
    }

    pub fn answered_calls(&self) -> u64 {
        self.answered_calls.load(Ordering::Relaxed)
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

    /// Gives `error` to the requests that wait for the channel of `generation`.
    pub fn fail_requests(&self, generation: u64, error: &McpError) {
        let in_flight = &mut self.requests.lock().in_flight;
        for (id, request) in in_flight.extract_if(|_, request| request.generation == Some(generation)) {
            request.push(Message::Response { id: id.into(), outcome: Err(error.clone()) });
        }
    }

    /// Ends the requests of a child process or an HTTP+SSE stream that has ended.
    pub fn channel_ended(&self, generation: u64) {
        self.requests.lock().in_flight.retain(|_, request| request.generation != Some(generation));
        self.reset();
    }

    /// The server is reached anew, so it may have other lists, and must be asked for its changes again.
    pub fn reset(&self) {
        for kind in ListKind::ALL {
            self.invalidate(kind);
        }
        self.tool_changes.send_replace(());
        self.resets.send_replace(());
    }

    /// Returns what is to be sent back, if the message is a request that no call takes.
    pub fn route(&self, message: Message) -> Option<Bytes> {
        match &message {
            Message::Response { id, .. } => self.route_response(id.as_u64(), message),
            Message::Request { id, method, .. } if method == "ping" => {
                return Some(response(id.clone(), Ok(json!({}))));
            }
            Message::Request { id, .. } => {
                let id = id.clone();
                if !self.deliver(message, Requests::only_call) {
                    return Some(refusal(id, "The gateway cannot tell which call this request is for"));
                }
            }
            Message::OversizedRequest { id } => {
                return Some(refusal(id.clone(), "The request is too large for the gateway to pass on"));
            }
            Message::Notification { method, .. } if method == "notifications/message" => {
                self.deliver(message, Requests::only_call);
            }
            Message::Notification { method, params } => {
                let params = params.to_value();
                let request_id = match method.as_str() {
                    "notifications/progress" => params["progressToken"].as_u64(),
                    "notifications/subscriptions/acknowledged" => {
                        params["_meta"]["io.modelcontextprotocol/subscriptionId"].as_u64()
                    }
                    _ => {
                        self.handle_notification(method, &params);
                        return None;
                    }
                };
                self.deliver(message, |_| request_id);
            }
        }
        None
    }

    /// A response ends its request's routing, so nothing that follows it is taken to be about that request.
    fn route_response(&self, id: Option<u64>, message: Message) {
        let request = id.and_then(|id| self.requests.lock().in_flight.remove(&id));
        self.responses.fetch_add(1, Ordering::Relaxed);
        if request.as_ref().is_none_or(|request| request.caller.is_some()) {
            self.answered_calls.fetch_add(1, Ordering::Relaxed);
        }
        if let Some(request) = request {
            request.push(message);
        }
    }

    /// Returns false if `choose` finds no request, or its queue is full.
    fn deliver(&self, message: Message, choose: impl FnOnce(&Requests) -> Option<u64>) -> bool {
        let requests = self.requests.lock();
        match choose(&requests).and_then(|id| requests.in_flight.get(&id)) {
            Some(request) if request.has_room() => request.push(message),
            _ => false,
        }
    }

    /// Acts on a notification that is not passed to any request.
    fn handle_notification(&self, method: &str, params: &Value) {
        match method {
            // This is how a child ends a subscription. It cannot cancel a caller's request.
            "notifications/cancelled" => {
                let in_flight = &mut self.requests.lock().in_flight;
                in_flight.retain(|id, request| params["requestId"] != *id || request.caller.is_some());
            }
            "notifications/resources/updated" => {
                if let Some(uri) = params["uri"].as_str()
                    && uri.len() <= MAX_NOTICE_URI_BYTES
                {
                    let _ = self.notices.send(Notice::Updated(json!({"uri": uri}).into()));
                }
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
}

#[cfg(test)]
mod tests {
    use toolgate_core::memory::{Amount, Share};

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
    const NEITHER: Received = Received { log_message: false, request: false };

    fn reservation() -> Reservation {
        let limit = Amount { bytes: 64 << 20, requests: 0 };
        Share { pool: Arc::default(), server: Arc::default(), caller: None, limit }.reservation()
    }

    fn route(demux: &Demux, message: Value) {
        for message in Message::parse_all(&message.to_string().into()) {
            demux.route(message);
        }
    }

    /// Makes a call as `caller`, during which the server sends a log message and a request.
    fn call_as(demux: &Arc<Demux>, caller: CallerId, generation: u64) -> Received {
        let mut receiver = demux.register(RequestTag { id: 9, caller: Some(caller) }, Some(generation), reservation());
        route(demux, json!({"method": "notifications/message"}));
        let log_message = receiver.messages.try_recv().is_ok();
        route(demux, json!({"id": 1, "method": "elicitation/create"}));
        let request = receiver.messages.try_recv().is_ok();
        route(demux, json!({"id": 9, "result": {}}));
        Received { log_message, request }
    }

    #[tokio::test(start_paused = true)]
    async fn a_late_message_reaches_no_other_caller() {
        let demux = Demux::new();
        assert_eq!([ONE, ONE].map(|caller| call_as(&demux, caller, GENERATION)), [BOTH; 2]);
        tokio::time::advance(std::time::Duration::from_secs(86_400)).await;
        assert_eq!([OTHER, OTHER, ONE, OTHER].map(|caller| call_as(&demux, caller, GENERATION)), [NEITHER; 4]);
    }

    #[test]
    fn what_an_abandoned_call_may_have_caused_reaches_no_other_caller() {
        let demux = Demux::new();
        drop(demux.register(RequestTag { id: 2, caller: Some(ONE) }, Some(GENERATION), reservation()));
        assert_eq!([ONE, OTHER, OTHER].map(|caller| call_as(&demux, caller, GENERATION)), [BOTH, NEITHER, NEITHER]);
        assert_eq!(call_as(&demux, OTHER, GENERATION + 1), BOTH);
        demux.channel_ended(GENERATION);
        assert_eq!(call_as(&demux, ONE, GENERATION + 1), NEITHER);
    }

    #[test]
    fn a_queue_is_bounded_in_bytes_and_takes_one_response() {
        let demux = Demux::new();
        let receiver = demux.register(RequestTag { id: 9, caller: Some(ONE) }, Some(GENERATION), reservation());
        let log = json!({"method": "notifications/message", "params": {"data": "x".repeat(MAX_QUEUED_BYTES / 2)}});
        (0..10).for_each(|_| route(&demux, log.clone()));
        (0..10).for_each(|_| route(&demux, json!({"id": 9, "result": {}})));
        assert_eq!(receiver.messages.len(), 3);
    }
}
