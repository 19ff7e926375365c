//! Passing on the messages that arrive outside any one request's own stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{broadcast, mpsc, watch};

use super::ListKind;
use super::message::{Message, response};
use crate::Caller;
use crate::identity::digest;

/// A request's notifications are dropped past this. Its response never is.
const MOST_QUEUED: usize = 256;
/// How long a server may be at work on a request after it was cancelled.
const MAY_GO_ON_FOR: Duration = Duration::from_secs(300);

/// Tells one caller from another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Asker([u8; 32]);

impl Asker {
    pub fn of(caller: Option<&Caller>) -> Self {
        Self(caller.map(|it| digest(&[it.issuer.as_bytes(), it.subject.as_bytes()])).unwrap_or_default())
    }
}

#[derive(Clone, Debug)]
pub enum Notice {
    ListChanged(ListKind),
    /// The parameters of `notifications/resources/updated`.
    Updated(Arc<Value>),
    /// The listener fell behind, so anything may have changed.
    Missed,
}

pub(super) struct Switchboard {
    /// By request id.
    lines: Mutex<HashMap<u64, Waiting>>,
    /// When each caller last left a request unanswered.
    given_up: Mutex<HashMap<Asker, Instant>>,
    /// For each kind of list, how often it has been said to have changed.
    epochs: [AtomicU64; ListKind::ALL.len()],
    pub notices: broadcast::Sender<Notice>,
    pub tool_changes: watch::Sender<()>,
    pub losses: watch::Sender<()>,
}

struct Waiting {
    messages: mpsc::Sender<Message>,
    asker: Option<Asker>,
    /// The generation of the child process that is to answer.
    process: Option<u64>,
}

/// The messages for one request.
pub(super) struct Line {
    board: Arc<Switchboard>,
    id: u64,
    /// Until the request is answered.
    asker: Option<Asker>,
    pub messages: mpsc::Receiver<Message>,
}

impl Line {
    /// For a request that has been answered.
    pub fn close(mut self) {
        self.asker = None;
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        let mut lines = self.board.lines.lock();
        if let (Some(_), Some(asker)) = (lines.remove(&self.id), self.asker) {
            let mut given_up = self.board.given_up.lock();
            given_up.retain(|_, when| when.elapsed() < MAY_GO_ON_FOR);
            given_up.insert(asker, Instant::now());
        }
    }
}

impl Switchboard {
    pub fn new() -> Arc<Self> {
        let (notices, tool_changes, losses) =
            (broadcast::Sender::new(64), watch::Sender::new(()), watch::Sender::new(()));
        Arc::new(Self {
            lines: Mutex::default(),
            given_up: Mutex::default(),
            epochs: Default::default(),
            notices,
            tool_changes,
            losses,
        })
    }

    pub fn open(self: &Arc<Self>, id: u64, asker: Option<Asker>, process: Option<u64>) -> Line {
        let (sender, messages) = mpsc::channel(MOST_QUEUED);
        self.lines.lock().insert(id, Waiting { messages: sender, asker, process });
        Line { board: self.clone(), id, asker, messages }
    }

    pub fn epoch(&self, kind: ListKind) -> u64 {
        self.epochs[kind as usize].load(Ordering::Relaxed)
    }

    pub fn invalidate(&self, kind: ListKind) {
        self.epochs[kind as usize].fetch_add(1, Ordering::Relaxed);
    }

    pub fn announce(&self, kind: ListKind) {
        self.invalidate(kind);
        let _ = self.notices.send(Notice::ListChanged(kind));
        if kind == ListKind::Tools {
            self.tool_changes.send_replace(());
        }
    }

    /// Ends the requests of a process that has ended. The next one may have other lists.
    pub fn hang_up(&self, process: u64) {
        self.lines.lock().retain(|_, line| line.process != Some(process));
        self.given_up.lock().clear();
        ListKind::ALL.into_iter().for_each(|kind| self.invalidate(kind));
        self.tool_changes.send_replace(());
        self.losses.send_replace(());
    }

    /// Returns what is to be sent back, if the message is a request that no call takes.
    pub fn route(&self, message: Message) -> Option<Bytes> {
        let id = match &message {
            Message::Response { id, .. } => id.as_u64(),
            Message::Request { id, method, .. } if method == "ping" => {
                return Some(response(id.clone(), Ok(json!({}))));
            }
            Message::Request { .. } => self.only_call(),
            Message::Notification { method, params } => match method.strip_prefix("notifications/").unwrap_or_default()
            {
                "progress" => params["progressToken"].as_u64(),
                "subscriptions/acknowledged" => params["_meta"]["io.modelcontextprotocol/subscriptionId"].as_u64(),
                "message" => self.only_call(),
                // This is how a child ends a subscription.
                "cancelled" => {
                    let is_own = |id: &u64, line: &Waiting| params["requestId"] == *id && line.asker.is_none();
                    self.lines.lock().retain(|id, line| !is_own(id, line));
                    None
                }
                "resources/updated" => {
                    let _ = self.notices.send(Notice::Updated(params.clone().into()));
                    None
                }
                _ => {
                    ListKind::ALL
                        .into_iter()
                        .filter(|kind| kind.change_notice() == method)
                        .for_each(|kind| self.announce(kind));
                    None
                }
            },
        };
        let line = id.and_then(|id| self.lines.lock().get(&id).map(|line| line.messages.clone()));
        match (line.filter(|line| line.capacity() > 1 || matches!(message, Message::Response { .. })), message) {
            (Some(line), message) => line.try_send(message).ok().and(None),
            (None, Message::Request { id, .. }) => Some(response(
                id,
                Err(json!({"code": -32603, "message": "The gateway cannot tell which call this request is for"})),
            )),
            (None, _) => None,
        }
    }

    /// A message that names no request is taken to be for the call in flight. With several, or with another caller's
    /// that was given up and may still be running, it could reach the wrong caller, so it reaches none.
    fn only_call(&self) -> Option<u64> {
        let lines = self.lines.lock();
        let mut calls = lines.iter().filter_map(|(id, line)| Some((*id, line.asker?)));
        let (id, asker) = calls.next().filter(|_| calls.next().is_none())?;
        let is_clear = |(other, when): (&Asker, &Instant)| *other == asker || when.elapsed() >= MAY_GO_ON_FOR;
        self.given_up.lock().iter().all(is_clear).then_some(id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_told(board: &Arc<Switchboard>, asker: Asker) -> bool {
        let mut line = board.open(9, Some(asker), None);
        board.route(Message::Notification { method: "notifications/message".into(), params: Value::Null });
        let is_told = line.messages.try_recv().is_ok();
        line.close();
        is_told
    }

    #[test]
    fn what_an_abandoned_call_may_have_caused_reaches_no_other_caller() {
        let (board, [one, other]) = (Switchboard::new(), [Asker([1; 32]), Asker([2; 32])]);
        board.open(1, Some(one), Some(7)).close();
        assert!(is_told(&board, other));
        drop(board.open(2, Some(one), Some(7)));
        assert!(is_told(&board, one) && !is_told(&board, other));
        board.hang_up(7);
        assert!(is_told(&board, other));
    }
}
