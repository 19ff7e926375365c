//! Passing on the messages that arrive outside any one request's own stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{broadcast, mpsc, watch};

use super::ListKind;
use super::message::{Message, response};

/// A request's notifications are dropped past this. Its response never is.
const MOST_QUEUED: usize = 256;

#[derive(Clone, Debug)]
pub enum Notice {
    ListChanged(ListKind),
    /// The parameters of `notifications/resources/updated`.
    Updated(Arc<Value>),
}

pub(super) struct Switchboard {
    /// By request id.
    lines: Mutex<HashMap<u64, Waiting>>,
    /// For each kind of list, how often it has been said to have changed.
    epochs: [AtomicU64; ListKind::ALL.len()],
    pub notices: broadcast::Sender<Notice>,
    pub tool_changes: watch::Sender<()>,
    pub losses: watch::Sender<()>,
}

struct Waiting {
    messages: mpsc::Sender<Message>,
    has_caller: bool,
    /// The generation of the child process that is to answer.
    process: Option<u64>,
}

/// The messages for one request.
pub(super) struct Line {
    board: Arc<Switchboard>,
    id: u64,
    pub messages: mpsc::Receiver<Message>,
}

impl Drop for Line {
    fn drop(&mut self) {
        self.board.lines.lock().remove(&self.id);
    }
}

impl Switchboard {
    pub fn new() -> Arc<Self> {
        let (notices, tool_changes, losses) =
            (broadcast::Sender::new(64), watch::Sender::new(()), watch::Sender::new(()));
        Arc::new(Self { lines: Mutex::default(), epochs: Default::default(), notices, tool_changes, losses })
    }

    pub fn open(self: &Arc<Self>, id: u64, has_caller: bool, process: Option<u64>) -> Line {
        let (sender, messages) = mpsc::channel(MOST_QUEUED);
        self.lines.lock().insert(id, Waiting { messages: sender, has_caller, process });
        Line { board: self.clone(), id, messages }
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

    /// A message that names no request is taken to be for the call in flight. With several, it could reach the wrong
    /// caller, so it reaches none.
    fn only_call(&self) -> Option<u64> {
        let lines = self.lines.lock();
        let mut calls = lines.iter().filter(|(_, line)| line.has_caller);
        calls.next().filter(|_| calls.next().is_none()).map(|(id, _)| *id)
    }
}
