//! The way back to a client while its request is being answered.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use toolgate_core::crypto::{hex, random};
use toolgate_core::memory::{NoRoom, Reservation};
use toolgate_core::requester::refusal;
use toolgate_core::{BoxFuture, rpc_code};

use super::empty_lists::mend_result;
use super::render::Answer;
use super::session::{Session, Topic};
use crate::call::{Connection, Filtered, Message, accepts_request};

/// As long as a confirmation is valid.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_QUEUED: usize = 16;
/// A message waits for one more free place for each of these that it has, which bounds the queue in bytes too.
const BYTES_PER_PLACE: usize = 16 << 10;
/// A message is held as it is, and again as an event while that is written.
const COPIES_OF_A_MESSAGE: usize = 2;

/// Takes JSON-RPC messages for the client. It is bounded, so a client that reads slowly slows only its own call.
/// What is sent after the client has gone is lost.
#[derive(Clone)]
pub struct Outlet {
    queue: mpsc::Sender<Bytes>,
    reservation: Option<Reservation>,
}

/// Each message counts against `reservation` until it has been written.
pub fn outlet(reservation: Option<Reservation>) -> (Outlet, mpsc::Receiver<Bytes>) {
    let (sender, receiver) = mpsc::channel(MAX_QUEUED);
    (Outlet { queue: sender, reservation }, receiver)
}

impl Outlet {
    pub async fn send_answer(&self, answer: Answer) {
        let _ = self.queue.send(answer.payload.into_bytes()).await;
    }

    pub(super) async fn send_notification(&self, notification: Filtered<Message>) -> Result<(), NoRoom> {
        let Message { method, params } = notification.into_inner();
        let mut message = json!({"jsonrpc": "2.0", "method": method});
        message["params"] = params;
        self.send(message).await
    }

    /// Tells the client that a request has ended without an answer. `params` hold nothing but ids.
    pub(super) async fn send_cancellation(&self, params: Value) {
        let _ = self.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params})).await;
    }

    /// It does not wait for memory. To wait with the message would hold that anyway.
    async fn send(&self, message: Value) -> Result<(), NoRoom> {
        let mut text = Bytes::from(message.to_string().into_bytes().into_boxed_slice());
        // Only the text waits for a slow client.
        drop(message);
        if let Some(reservation) = &self.reservation {
            text = reservation.try_part(COPIES_OF_A_MESSAGE * text.len())?.attach_to(text);
        }
        let places = MAX_QUEUED.min(1 + text.len() / BYTES_PER_PLACE);
        if let Ok(mut permits) = self.queue.reserve_many(places).await
            && let Some(permit) = permits.next()
        {
            permit.send(text);
        }
        Ok(())
    }

    /// Room for a message that another outlet has taken already, perhaps on another replica. `None` if the client
    /// has gone.
    pub async fn reserve_for_forwarding(&self) -> Option<mpsc::Permit<'_, Bytes>> {
        self.queue.reserve().await.ok()
    }

    /// Returns when the client has gone.
    pub async fn closed(&self) {
        self.queue.closed().await;
    }

    pub fn is_closed(&self) -> bool {
        self.queue.is_closed()
    }
}

pub(super) struct StreamConnection {
    pub outlet: Outlet,
    /// Only an older client is sent requests, and its answers find their way back through its session.
    pub session: Option<Session>,
    /// Cancelled when a drain stops taking requests.
    pub closing: CancellationToken,
}

impl Connection for StreamConnection {
    fn notify(&self, notification: Filtered<Message>) -> BoxFuture<'_, ()> {
        // A call goes on without the progress and log messages for which there is no room.
        Box::pin(async { _ = self.outlet.send_notification(notification).await })
    }

    fn can_be_asked(&self) -> bool {
        self.session.is_some()
    }

    fn ask(&self, request: Filtered<Message>) -> BoxFuture<'_, Result<Value, Value>> {
        Box::pin(async move {
            let Message { method, params } = request.into_inner();
            match &self.session {
                Some(session) if accepts_request(&session.capabilities(), &method, &params) => {
                    self.ask_in_session(session, &method, params).await
                }
                _ => Err(refusal("The client has not declared that it takes this request")),
            }
        })
    }
}

impl StreamConnection {
    async fn ask_in_session(&self, session: &Session, method: &str, mut params: Value) -> Result<Value, Value> {
        let id = json!(hex(&random::<12>()));
        if params.is_null() {
            params = json!({});
        }
        if params["mode"] == "url" && params["elicitationId"].is_null() {
            // Only 2025-11-25 has it, and requires it.
            params["elicitationId"] = id.clone();
        }
        let mut answers = session.subscribe(Topic::Answer(id.to_string().as_bytes()));
        let mut request = json!({"jsonrpc": "2.0", "id": id, "method": method});
        request["params"] = params;
        if let Err(error) = self.outlet.send(request).await {
            return Err(json!({"code": rpc_code::INTERNAL_ERROR, "message": error.to_string()}));
        }
        let answer = tokio::select! {
            biased;
            answer = answers.next() => answer,
            () = self.outlet.closed() => None,
            _ = tokio::time::timeout(ANSWER_TIMEOUT, session.keep_alive()) => None,
            // In a drain, an answer can come only by way of another replica.
            () = self.closing.cancelled(), if !session.is_shared() => None,
        };
        let unanswered = || json!({"code": rpc_code::INTERNAL_ERROR, "message": "The client did not answer"});
        let Some(answer) = answer else {
            self.outlet.send_cancellation(json!({"requestId": id})).await;
            return Err(unanswered());
        };
        let mut answer: Value = serde_json::from_slice(&answer).map_err(|_| unanswered())?;
        match answer.get_mut("result") {
            Some(result) => {
                mend_result(result);
                Ok(result.take())
            }
            None => Err(answer["error"].clone()),
        }
    }
}

/// The way to a modern client, until its call becomes a task. Its stream then ends, and nothing more is sent.
#[derive(Clone)]
pub(super) struct DetachableConnection(Option<Arc<Mutex<Option<Outlet>>>>);

impl DetachableConnection {
    pub fn to(outlet: Option<Outlet>) -> Self {
        Self(outlet.map(|outlet| Arc::new(Mutex::new(Some(outlet)))))
    }

    pub fn outlet(&self) -> Option<Outlet> {
        self.0.as_ref()?.lock().clone()
    }

    pub fn detach(&self) {
        if let Some(outlet) = &self.0 {
            outlet.lock().take();
        }
    }
}

impl Connection for DetachableConnection {
    fn notify(&self, notification: Filtered<Message>) -> BoxFuture<'_, ()> {
        Box::pin(async {
            if let Some(outlet) = self.outlet() {
                let _ = outlet.send_notification(notification).await;
            }
        })
    }

    fn can_be_asked(&self) -> bool {
        false
    }

    fn ask(&self, _request: Filtered<Message>) -> BoxFuture<'_, Result<Value, Value>> {
        Box::pin(async { Err(refusal("A modern client is sent no requests")) })
    }
}
