//! The clients that each belong to one caller. They end when they are of no more use, and their sessions with them.

use std::cmp::Reverse;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use toolgate_core::Caller;
use toolgate_upstream::credential::Account;

use crate::client::McpClient;
use crate::connection::McpSource;
use crate::demux::CallerId;
use crate::opening::{ClientCapabilities, Opening};

const MAX_LINKS: usize = 4096;
const MAX_LINKS_PER_CALLER: usize = 64;
/// This also ends the link of a token that was revoked, or that lasts for years.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// A session of HTTP+SSE holds a connection for as long as it lasts.
const SSE_IDLE_TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// Ending a session takes a credential, so it is done this long before the caller's token expires.
const CLOSING_TIME: Duration = Duration::from_secs(2);
/// A token is admitted for a while after it has expired, and a request comes back to its link several times.
const EXPIRED_IDLE_TIMEOUT: Duration = Duration::from_secs(2);
const CLOSING_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Clone)]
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
    /// A person who connects anew may have another account, which gets nothing of the last one's.
    account: Option<Account>,
    opening: Opening,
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
        self.find(self.key(Some(caller), self.opening()))
    }

    pub fn get_or_open(&self, caller: &Arc<Caller>) -> Arc<McpClient> {
        self.find_or_open(Some(caller), self.opening())
    }

    /// The link by which the caller's older clients with these capabilities reach a modern server.
    pub fn get_legacy(&self, caller: Option<&Caller>, capabilities: ClientCapabilities) -> Option<Arc<McpClient>> {
        self.find(self.key(caller, Opening::LegacyOnly(capabilities)))
    }

    pub fn get_or_open_legacy(&self, caller: Option<&Arc<Caller>>, capabilities: ClientCapabilities) -> Arc<McpClient> {
        self.find_or_open(caller, Opening::LegacyOnly(capabilities))
    }

    pub fn remove(&self, client: &McpClient) {
        let key = self.key(client.connection.caller.as_deref(), client.connection.opening);
        self.table.lock().remove(key);
    }

    /// Ends the caller's links that were opened with another account than the present one.
    pub fn remove_others_than(&self, caller: &Caller, account: Account) {
        self.table.lock().remove_where(CallerId::of(Some(caller)), |key| key.account != Some(account));
    }

    /// Callers who share a credential have links only to a server that has sessions.
    fn opening(&self) -> Opening {
        if self.source.transport.carries_caller() { Opening::Probe } else { Opening::Initialize }
    }

    fn find(&self, key: Key) -> Option<Arc<McpClient>> {
        self.table.lock().find(key).map(Link::use_now)
    }

    fn find_or_open(&self, caller: Option<&Arc<Caller>>, opening: Opening) -> Arc<McpClient> {
        let key = self.key(caller.map(Arc::as_ref), opening);
        let mut table = self.table.lock();
        if let Some(link) = table.find(key) {
            return link.use_now();
        }
        table.make_room_for(key.caller);
        let client = McpClient::new(self.source.clone(), caller.cloned(), opening);
        let expires_at = match caller {
            Some(caller) if key.token.is_some() && caller.expires_at > 0 => {
                UNIX_EPOCH.checked_add(Duration::from_secs(caller.expires_at))
            }
            _ => None,
        };
        let _ending = AbortOnDropHandle::new(tokio::spawn(end_when_due(Arc::downgrade(&self.table), key)));
        let link = Link { key, client: client.clone(), used_at: Instant::now(), expires_at, _ending };
        table.by_caller.entry(key.caller).or_default().push(link);
        table.count += 1;
        client
    }

    fn key(&self, caller: Option<&Caller>, opening: Opening) -> Key {
        let token = if self.source.transport.carries_caller() { caller.map(Caller::fingerprint) } else { None };
        let account = self.source.transport.accounts().zip(caller).map(|(all, caller)| all.tokens.account(caller));
        Key { caller: CallerId::of(caller), token, account, opening }
    }
}

impl Table {
    fn find(&mut self, key: Key) -> Option<&mut Link> {
        self.by_caller.get_mut(&key.caller)?.iter_mut().find(|link| link.key == key)
    }

    fn remove(&mut self, key: Key) {
        self.remove_where(key.caller, |other| *other == key);
    }

    fn remove_where(&mut self, caller: CallerId, is_to_end: impl Fn(&Key) -> bool) {
        let Some(links) = self.by_caller.get_mut(&caller) else { return };
        self.count -= links.extract_if(.., |link| is_to_end(&link.key)).count();
        if links.is_empty() {
            self.by_caller.remove(&caller);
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
            let is_sse = connection.handshake.load().as_ref().is_some_and(|it| it.session.sse.is_some());
            let idle_timeout = if is_sse { SSE_IDLE_TIMEOUT } else { IDLE_TIMEOUT };
            let idle_time_left = idle_timeout.checked_sub(self.used_at.elapsed())?;
            // The transport may not be known yet, or change.
            return Some(idle_time_left.min(SSE_IDLE_TIMEOUT).min(time_left - CLOSING_TIME));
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

#[cfg(test)]
mod tests {
    use serde_json::json;
    use toolgate_core::caller::Proof;
    use toolgate_core::json::weight::NodeLimits;
    use toolgate_core::memory::{Amount, Share};
    use toolgate_core::settings::{Period, Size};

    use super::*;
    use crate::process::Command;
    use crate::room::Shares;
    use crate::transport::{Address, Transport};

    /// No request is sent, so the child is never started.
    fn links() -> Links {
        let command = Command { program: "unused".into(), arguments: vec![], folder: ".".into(), environment: vec![] };
        let share = Share { pool: Arc::default(), server: Arc::default(), caller: None, limit: Amount::default() };
        Links::new(Arc::new(McpSource {
            transport: Transport::new(Address::Command(command), Size::mebibytes(1), &share),
            server: "a".into(),
            timeout: Period::seconds(1),
            revision: None,
            relays_server_requests: false,
            has_one_session: false.into(),
            endpoints: Default::default(),
            max_list_ttl: Duration::ZERO,
            node_limits: NodeLimits::new(0),
            schema_form: crate::schemas::SchemaForm::Plain,
            tool_sets: Default::default(),
            memory: Shares { messages: share.clone(), lists: share },
        }))
    }

    fn caller(number: usize) -> Arc<Caller> {
        Arc::new(Caller::new(json!({"iss": "corp", "sub": number.to_string()}), Proof::Asserted))
    }

    #[tokio::test(start_paused = true)]
    async fn a_link_ends_once_it_has_been_idle_but_not_during_a_request() {
        let links = links();
        let [idle, used] = [0, 1].map(|number| Arc::downgrade(&links.get_or_open(&caller(number))));
        let _request = links.get_or_open(&caller(2));
        tokio::time::sleep(IDLE_TIMEOUT * 3 / 4).await;
        assert!(idle.upgrade().is_some() && links.get(&caller(1)).is_some());
        tokio::time::sleep(IDLE_TIMEOUT / 2).await;
        assert!(idle.upgrade().is_none() && used.upgrade().is_some());
        tokio::time::sleep(IDLE_TIMEOUT * 2).await;
        assert!(used.upgrade().is_none() && links.get(&caller(2)).is_some());
        assert_eq!(links.table.lock().count, 1);
    }

    #[tokio::test(start_paused = true)]
    async fn past_the_bound_the_link_that_was_unused_for_longest_ends() {
        let links = links();
        for number in 0..MAX_LINKS {
            links.get_or_open(&caller(number));
            tokio::time::advance(Duration::from_millis(1)).await;
        }
        links.get_or_open(&caller(0));
        links.get_or_open(&caller(MAX_LINKS));
        let ended = Vec::from_iter((0..=MAX_LINKS).filter(|number| links.get(&caller(*number)).is_none()));
        assert_eq!((ended, links.table.lock().count), (vec![1], MAX_LINKS));
    }
}
