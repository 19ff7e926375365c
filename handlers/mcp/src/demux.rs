//! Passing on the messages that arrive outside any one request's own stream.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::{broadcast, mpsc, watch};
use tokio::time::Instant;
use toolgate_core::Caller;
use toolgate_core::crypto::digest;
use toolgate_core::lists::{ListKind, Notice};

use super::message::{Message, response};

/// A request's notifications are dropped past this. Its response never is.
const MOST_QUEUED: usize = 256;
/// How long a server may have more to say about a request that has ended.
const MAY_GO_ON_FOR: Duration = Duration::from_secs(300);

/// Tells one caller from another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Asker([u8; 32]);

impl Asker {
    pub fn of(caller: Option<&Caller>) -> Self {
        Self(caller.map(|it| digest(&[it.issuer.as_bytes(), it.subject.as_bytes()])).unwrap_or_default())
    }
}

pub(super) struct Demux {
    /// By request id.
    lines: Mutex<HashMap<u64, Waiting>>,
    ended: Mutex<Ended>,
    /// For each kind of list, how often it has been said to have changed.
    epochs: [AtomicU64; ListKind::ALL.len()],
    pub notices: broadcast::Sender<Notice>,
    pub tool_changes: watch::Sender<()>,
    pub losses: watch::Sender<()>,
}

/// The calls that are over for the gateway.
#[derive(Default)]
struct Ended {
    all: Latest,
    unanswered: Latest,
}

/// The latest call, and the latest that was not by the same caller.
#[derive(Default)]
struct Latest([Option<(Asker, Instant)>; 2]);

impl Latest {
    fn note(&mut self, asker: Asker) {
        let previous = self.0[0].replace((asker, Instant::now()));
        self.0[1] = previous.filter(|(other, _)| *other != asker).or(self.0[1]);
    }

    fn has_other_than(&self, asker: Asker) -> bool {
        self.0.iter().flatten().any(|(other, when)| *other != asker && when.elapsed() < MAY_GO_ON_FOR)
    }
}

struct Waiting {
    messages: mpsc::Sender<Message>,
    asker: Option<Asker>,
    /// The generation of the child process that is to answer.
    process: Option<u64>,
}

/// The messages for one request.
pub(super) struct Line {
    board: Arc<Demux>,
    id: u64,
    is_answered: bool,
    pub messages: mpsc::Receiver<Message>,
}

impl Line {
    /// For a request that has been answered.
    pub fn close(mut self) {
        self.is_answered = true;
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        let mut lines = self.board.lines.lock();
        if let Some(asker) = lines.remove(&self.id).and_then(|line| line.asker) {
            let mut ended = self.board.ended.lock();
            ended.all.note(asker);
            if !self.is_answered {
                ended.unanswered.note(asker);
            }
        }
    }
}

impl Demux {
    pub fn new() -> Arc<Self> {
        let (notices, tool_changes, losses) =
            (broadcast::Sender::new(64), watch::Sender::new(()), watch::Sender::new(()));
        Arc::new(Self {
            lines: Mutex::default(),
            ended: Mutex::default(),
            epochs: Default::default(),
            notices,
            tool_changes,
            losses,
        })
    }

    pub fn open(self: &Arc<Self>, id: u64, asker: Option<Asker>, process: Option<u64>) -> Line {
        let (sender, messages) = mpsc::channel(MOST_QUEUED);
        self.lines.lock().insert(id, Waiting { messages: sender, asker, process });
        Line { board: self.clone(), id, is_answered: false, messages }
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
        *self.ended.lock() = Ended::default();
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
            // A server asks while it works on a call, but it logs at any time.
            Message::Request { .. } => self.only_call(|ended| &ended.unanswered),
            Message::Notification { method, params } => match method.strip_prefix("notifications/").unwrap_or_default()
            {
                "progress" => params["progressToken"].as_u64(),
                "subscriptions/acknowledged" => params["_meta"]["io.modelcontextprotocol/subscriptionId"].as_u64(),
                "message" => self.only_call(|ended| &ended.all),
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
    /// among the `suspects`, it could reach the wrong caller, so it reaches none.
    fn only_call(&self, suspects: fn(&Ended) -> &Latest) -> Option<u64> {
        let lines = self.lines.lock();
        let mut calls = lines.iter().filter_map(|(id, line)| Some((*id, line.asker?)));
        let (id, asker) = calls.next().filter(|_| calls.next().is_none())?;
        (!suspects(&self.ended.lock()).has_other_than(asker)).then_some(id)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    const ONE: Asker = Asker([1; 32]);
    const OTHER: Asker = Asker([2; 32]);

    /// Whether a call of `asker` gets a log message, and whether it gets a question.
    fn hears(board: &Arc<Demux>, asker: Asker) -> [bool; 2] {
        let mut line = board.open(9, Some(asker), Some(7));
        let messages = [
            Message::Notification { method: "notifications/message".into(), params: Value::Null },
            Message::Request { id: 1.into(), method: "elicitation/create".into(), params: Value::Null },
        ];
        let heard = messages.map(|message| {
            board.route(message);
            line.messages.try_recv().is_ok()
        });
        line.close();
        heard
    }

    #[tokio::test(start_paused = true)]
    async fn a_late_log_message_reaches_no_other_caller() {
        let board = Demux::new();
        assert_eq!([ONE, ONE].map(|asker| hears(&board, asker)), [[true, true]; 2]);
        assert_eq!([OTHER, OTHER, ONE, OTHER].map(|asker| hears(&board, asker)), [[false, true]; 4]);
        tokio::time::advance(MAY_GO_ON_FOR).await;
        assert_eq!(hears(&board, OTHER), [true, true]);
    }

    #[test]
    fn what_an_abandoned_call_may_have_caused_reaches_no_other_caller() {
        let board = Demux::new();
        drop(board.open(2, Some(ONE), Some(7)));
        assert_eq!([ONE, OTHER, OTHER].map(|asker| hears(&board, asker)), [[true, true], [false; 2], [false; 2]]);
        board.hang_up(7);
        assert_eq!(hears(&board, OTHER), [true, true]);
    }
}
