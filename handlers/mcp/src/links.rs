//! The clients that each belong to one caller. They end when they are of no more use, and their sessions with them.

use std::cmp::Reverse;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use toolgate_core::Caller;

use crate::client::McpClient;
use crate::connection::McpSource;
use crate::demux::CallerId;

const MAX_LINKS: usize = 4096;
const MAX_LINKS_PER_CALLER: usize = 64;
/// This also ends the link of a token that was revoked, or that lasts for years.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// Ending a session takes a credential, so it is done this long before the caller's token expires.
const CLOSING_TIME: Duration = Duration::from_secs(2);
/// A token is admitted for a while after it has expired, and a request comes back to its link several times.
const EXPIRED_IDLE_TIMEOUT: Duration = Duration::from_secs(2);
const CLOSING_INTERVAL: Duration = Duration::from_millis(250);

pub(crate) struct Links {
    source: Arc<McpSource>,
    table: Arc<Mutex<Table>>,
}

#[derive(Default)]
struct Table {
    by_caller: HashMap<CallerId, Vec<Link>>,
    count: usize,
}

#[derive(Clone, Copy, PartialEq)]
struct Key {
    caller: CallerId,
    /// The token's fingerprint, where the credential is made from it. Otherwise a caller's tokens share a link.
    token: Option<[u8; 32]>,
}

struct Link {
    key: Key,
    client: Arc<McpClient>,
    used_at: Instant,
    expires_at: Option<SystemTime>,
    _ending: AbortOnDropHandle<()>,
}

impl Links {
    pub fn new(source: Arc<McpSource>) -> Self {
        Self { source, table: Arc::default() }
    }

    pub fn get(&self, caller: &Caller) -> Option<Arc<McpClient>> {
        let key = self.key(caller);
        self.table.lock().find(key).map(Link::use_now)
    }

    pub fn get_or_open(&self, caller: &Arc<Caller>) -> Arc<McpClient> {
        let key = self.key(caller);
        let mut table = self.table.lock();
        if let Some(link) = table.find(key) {
            return link.use_now();
        }
        table.make_room_for(key.caller);
        let client = McpClient::new(self.source.clone(), Some(caller.clone()));
        let ends_with_token = key.token.is_some() && caller.expires_at > 0;
        let expires_at =
            if ends_with_token { UNIX_EPOCH.checked_add(Duration::from_secs(caller.expires_at)) } else { None };
        let _ending = AbortOnDropHandle::new(tokio::spawn(end_when_due(Arc::downgrade(&self.table), key)));
        let link = Link { key, client: client.clone(), used_at: Instant::now(), expires_at, _ending };
        table.by_caller.entry(key.caller).or_default().push(link);
        table.count += 1;
        client
    }

    fn key(&self, caller: &Caller) -> Key {
        let token = if self.source.transport.carries_caller() { Some(caller.fingerprint()) } else { None };
        Key { caller: CallerId::of(Some(caller)), token }
    }
}

impl Table {
    fn find(&mut self, key: Key) -> Option<&mut Link> {
        self.by_caller.get_mut(&key.caller)?.iter_mut().find(|link| link.key == key)
    }

    fn remove(&mut self, key: Key) {
        let Some(links) = self.by_caller.get_mut(&key.caller) else { return };
        self.count -= links.extract_if(.., |link| link.key == key).count();
        if links.is_empty() {
            self.by_caller.remove(&key.caller);
        }
    }

    /// Whoever has the most links gives up the one that was unused for longest. Its calls in flight go on.
    fn make_room_for(&mut self, caller: CallerId) {
        let oldest = |links: &Vec<Link>| links.iter().min_by_key(|link| link.used_at).map(|it| (it.used_at, it.key));
        let links = match self.by_caller.get(&caller) {
            Some(own) if own.len() >= MAX_LINKS_PER_CALLER => Some(own),
            _ if self.count >= MAX_LINKS => {
                self.by_caller.values().min_by_key(|links| (Reverse(links.len()), oldest(links).map(|(at, _)| at)))
            }
            _ => None,
        };
        if let Some((_, key)) = links.and_then(oldest) {
            self.remove(key);
        }
    }
}

impl Link {
    fn use_now(&mut self) -> Arc<McpClient> {
        self.used_at = Instant::now();
        self.client.clone()
    }

    /// Closes the session if that is due. Returns when to look again, or `None` if the link is to end.
    fn review(&mut self) -> Option<Duration> {
        let connection = &self.client.connection;
        let time_left = match self.expires_at {
            Some(expiry) => expiry.duration_since(SystemTime::now()).unwrap_or_default(),
            None => Duration::MAX,
        };
        // The table is locked, so no request can begin meanwhile.
        let has_requests = Arc::strong_count(&self.client) > 1;
        if time_left > CLOSING_TIME {
            if has_requests || connection.listeners.has_any() {
                self.used_at = Instant::now();
            }
            return Some(IDLE_TIMEOUT.checked_sub(self.used_at.elapsed())?.min(time_left - CLOSING_TIME));
        }
        if has_requests {
            self.used_at = Instant::now();
        } else {
            connection.close();
        }
        if time_left.is_zero() && self.used_at.elapsed() >= EXPIRED_IDLE_TIMEOUT {
            None
        } else {
            Some(CLOSING_INTERVAL)
        }
    }
}

async fn end_when_due(table: Weak<Mutex<Table>>, key: Key) {
    while let Some(delay) = review(&table, key) {
        tokio::time::sleep(delay.max(CLOSING_INTERVAL)).await;
    }
}

fn review(table: &Weak<Mutex<Table>>, key: Key) -> Option<Duration> {
    let table = table.upgrade()?;
    let mut table = table.lock();
    let delay = table.find(key)?.review();
    if delay.is_none() {
        table.remove(key);
    }
    delay
}
