//! Hearing of the server's changes. However many clients listen, a link has one stream for it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Method;
use serde_json::json;
use tokio::sync::{broadcast, watch};
use toolgate_core::BoxFuture;
use toolgate_core::backoff::with_jitter;
use toolgate_core::lists::{ListKind, Notice, Subscription};

use super::link::{Ask, Hello, Link, Pending};
use super::message::{Fault, Message};
use super::transport::Inbox;

const OPENING_PATIENCE: Duration = Duration::from_secs(3);
/// The stream stays open for this long after its last listener, for the next one.
const LINGER: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Watching {
    interest: watch::Sender<Interest>,
    /// The generation of the interest that the server has been told of.
    told: watch::Sender<u64>,
}

#[derive(Default)]
struct Interest {
    listeners: usize,
    /// With the number of listeners of each.
    uris: BTreeMap<String, usize>,
    /// Grows when the server must be told something new.
    generation: u64,
    is_running: bool,
    /// The stream is open or being opened. If not, the next listener has it opened at once.
    has_stream: bool,
}

impl Watching {
    pub fn lose_stream(&self) {
        self.interest.send_modify(|interest| interest.has_stream = false);
    }

    fn stop_waiting_for(&self, generation: u64) {
        self.told.send_modify(|told| *told = generation.max(*told));
    }
}

/// One listener's interest, which ends when it is dropped.
pub(crate) struct Watch {
    link: Arc<Link>,
    uris: Vec<String>,
    notices: broadcast::Receiver<Notice>,
}

impl Subscription for Watch {
    fn next(&mut self) -> BoxFuture<'_, Notice> {
        Box::pin(async { self.notices.recv().await.unwrap_or(Notice::Missed) })
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.link.watching.interest.send_modify(|interest| {
            let before = interest.uris.len();
            self.uris.iter().for_each(|uri| _ = interest.uris.get_mut(uri).map(|count| *count -= 1));
            interest.uris.retain(|_, count| *count > 0);
            interest.listeners -= 1;
            interest.generation += u64::from(interest.uris.len() != before);
        });
    }
}

/// What is open with the server.
#[derive(Default)]
struct Open {
    hello: Option<Arc<Hello>>,
    /// A modern server's `subscriptions/listen`.
    listen: Option<Pending>,
    /// An older server's GET stream.
    stream: Option<Inbox>,
    subscribed: BTreeSet<String>,
}

impl Link {
    pub async fn watch(self: &Arc<Self>, uris: Vec<String>) -> Watch {
        let (notices, mut generation) = (self.board.notices.subscribe(), 0);
        self.watching.interest.send_modify(|interest| {
            let before = interest.uris.len();
            uris.iter().for_each(|uri| *interest.uris.entry(uri.clone()).or_default() += 1);
            interest.listeners += 1;
            interest.generation +=
                u64::from(interest.uris.len() != before || !interest.is_running || !interest.has_stream);
            generation = interest.generation;
            if !std::mem::replace(&mut interest.is_running, true) {
                self.start_watching();
            }
        });
        let watch = Watch { link: self.clone(), uris, notices };
        let mut told = self.watching.told.subscribe();
        if tokio::time::timeout(OPENING_PATIENCE, told.wait_for(|told| *told >= generation)).await.is_err() {
            // Some servers send no head until they have an event. That delays one listener, not each.
            self.watching.stop_waiting_for(generation);
        }
        watch
    }

    /// A function of its own, because the compiler cannot see that a future which spawns itself is `Send`.
    fn start_watching(self: &Arc<Self>) {
        tokio::spawn(self.clone().keep_watching());
    }

    async fn keep_watching(self: Arc<Self>) {
        let (mut interest, mut losses) = (self.watching.interest.subscribe(), self.board.losses.subscribe());
        let (mut open, mut has_gap) = (Open::default(), false);
        loop {
            self.watching.interest.send_modify(|interest| interest.has_stream = true);
            let (generation, uris) = {
                let interest = interest.borrow();
                (interest.generation, interest.uris.keys().cloned().collect())
            };
            let opened = tokio::time::timeout(self.settings.limits.timeout.0, self.open_streams(&mut open, uris)).await;
            self.watching.stop_waiting_for(generation);
            let is_open = matches!(opened, Ok(Ok(())));
            if is_open && std::mem::take(&mut has_gap) {
                ListKind::ALL.into_iter().for_each(|kind| self.board.announce(kind));
            }
            tokio::select! {
                () = self.pass_all_on(&mut open), if is_open => {}
                _ = losses.changed() => {}
                () = std::future::ready(()), if !is_open => {}
                is_wanted = self.interest_moves(&mut interest, generation) => if is_wanted { continue } else { return },
            }
            let asked_for = open.stream.as_ref().and_then(|stream| stream.bookmark().retry);
            (open, has_gap) = (Open::default(), true);
            self.watching.lose_stream();
            let has_moved = interest.wait_for(|interest| interest.generation != generation);
            let _ = tokio::time::timeout(with_jitter(RETRY).max(asked_for.unwrap_or_default()), has_moved).await;
            if self.stop_if_unwanted() {
                return;
            }
        }
    }

    /// Returns true when the server must be told something new, and false when nobody has listened for a while.
    async fn interest_moves(&self, interest: &mut watch::Receiver<Interest>, generation: u64) -> bool {
        while interest.borrow_and_update().generation == generation {
            if tokio::time::timeout(LINGER, interest.changed()).await.is_err() && self.stop_if_unwanted() {
                return false;
            }
        }
        true
    }

    fn stop_if_unwanted(&self) -> bool {
        self.watching.interest.send_if_modified(|interest| {
            interest.is_running = interest.listeners > 0;
            !interest.is_running
        })
    }

    /// Returns when the stream ends.
    async fn pass_all_on(&self, open: &mut Open) {
        let inbox = open.listen.as_mut().map(|listen| &mut listen.inbox).or(open.stream.as_mut());
        let (Some(inbox), Some(hello)) = (inbox, &open.hello) else { return std::future::pending().await };
        while let Ok(Some(message @ (Message::Notification { .. } | Message::Request { .. }))) = inbox.next().await {
            self.pass_on(message, &hello.ties).await;
        }
    }

    async fn open_streams(self: &Arc<Self>, open: &mut Open, uris: BTreeSet<String>) -> Result<(), Fault> {
        let hello = self.hello().await?;
        if open.hello.as_ref().is_none_or(|before| !Arc::ptr_eq(before, &hello)) {
            *open = Open { hello: Some(hello.clone()), ..Open::default() };
        }
        let opened = if hello.is_modern() {
            self.listen(open, &hello, uris).await
        } else {
            self.subscribe(open, &hello, uris).await
        };
        match opened.map_err(|fault| hello.classify(fault)) {
            // It has nothing to tell.
            Err(Fault::Error(_)) => Ok(()),
            Err(fault @ (Fault::Stale | Fault::Status(400 | 404 | 405, _))) => {
                self.forget(&hello);
                Err(fault)
            }
            outcome => outcome,
        }
    }

    /// The old stream is closed only once the new one is acknowledged, so that nothing falls between them.
    async fn listen(self: &Arc<Self>, open: &mut Open, hello: &Hello, uris: BTreeSet<String>) -> Result<(), Fault> {
        let wanted = json!({"toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true, "resourceSubscriptions": uris});
        let members = format!(r#""notifications":{wanted},"#);
        let mut listen =
            self.begin(&Ask { members: members.as_bytes(), ..Ask::new("subscriptions/listen") }, &hello.ties).await?;
        open.listen = match listen.inbox.next().await? {
            Some(Message::Notification { .. }) => Some(listen),
            _ => None,
        };
        Ok(())
    }

    async fn subscribe(self: &Arc<Self>, open: &mut Open, hello: &Hello, uris: BTreeSet<String>) -> Result<(), Fault> {
        if open.stream.is_none() && hello.ties.session.is_some() {
            open.stream = match self.send_plain(Method::GET, Bytes::new(), &hello.ties).await {
                Err(Fault::Status(405, _)) => None,
                // A server without a route for GET says the same as one that has lost the session.
                Err(Fault::Status(400 | 404, _)) => self.ping(hello).await.map(|()| None)?,
                stream => Some(stream?).filter(Inbox::is_stream),
            };
        }
        let added = uris.difference(&open.subscribed).map(|uri| ("resources/subscribe", uri));
        for (method, uri) in added.chain(open.subscribed.difference(&uris).map(|uri| ("resources/unsubscribe", uri))) {
            let members = format!(r#""uri":{},"#, json!(uri));
            match self.request(&Ask { members: members.as_bytes(), ..Ask::new(method) }).await {
                Ok(_) | Err(Fault::Error(_)) => {}
                Err(fault) => return Err(fault),
            }
        }
        open.subscribed = uris;
        Ok(())
    }
}
