//! Bounding callers' HTTP+SSE streams, each of which holds a connection even while it is idle.

use std::sync::{Arc, LazyLock, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;
use toolgate_upstream::open_files;

use crate::connection::McpConnection;
use crate::session::Handshake;

/// By generation.
type Streams = HashMap<u64, Weak<McpConnection>>;

/// By the id of the gateway's server, as all of its sources have one share of the process's connections.
static STREAMS: LazyLock<Mutex<HashMap<String, Streams>>> = LazyLock::new(Mutex::default);

/// A stream counts for as long as this is kept.
pub(crate) struct CountedStream {
    server: String,
    generation: u64,
}

impl CountedStream {
    pub fn new(connection: &Arc<McpConnection>, generation: u64) -> Self {
        let server = connection.source.server.clone();
        STREAMS.lock().entry(server.clone()).or_default().insert(generation, Arc::downgrade(connection));
        Self { server, generation }
    }
}

impl Drop for CountedStream {
    fn drop(&mut self) {
        let mut by_server = STREAMS.lock();
        let Some(streams) = by_server.get_mut(&self.server) else { return };
        streams.remove(&self.generation);
        if streams.is_empty() {
            by_server.remove(&self.server);
        }
    }
}

/// Closes idle streams while `server` has over a quarter of the connections, or all servers have over half.
pub(crate) fn close_excess(server: &str) {
    let connections = open_files::for_upstreams();
    let mut by_server = STREAMS.lock();
    if let Some(own) = by_server.get_mut(server) {
        close_idle(own, own.len().saturating_sub(connections / 4));
    }
    let total: usize = by_server.values().map(Streams::len).sum();
    if let Some(most) = by_server.values_mut().max_by_key(|streams| streams.len()) {
        close_idle(most, total.saturating_sub(connections / 2));
    }
}

/// Closes up to `count`, beginning with the one that was unused for longest.
fn close_idle(streams: &mut Streams, count: usize) {
    if count == 0 {
        return;
    }
    let mut idle = Vec::new();
    for (generation, connection) in streams.iter() {
        if let Some(connection) = connection.upgrade()
            && let Some(handshake) = idle_handshake(&connection, *generation)
            && let Some(used_at) = handshake.session.sse.as_ref().map(|channel| *channel.used_at.lock())
        {
            idle.push((used_at, *generation, connection, handshake));
        }
    }
    idle.sort_unstable_by_key(|(used_at, ..)| *used_at);
    for (_, generation, connection, handshake) in idle.into_iter().take(count) {
        // A request that has begun meanwhile keeps the stream open until it ends.
        connection.discard_handshake(&handshake);
        streams.remove(&generation);
    }
}

fn idle_handshake(connection: &McpConnection, generation: u64) -> Option<Arc<Handshake>> {
    let handshake = connection.handshake.load_full()?;
    // Besides the connection and this function, each request in flight holds it.
    let is_idle = Arc::strong_count(&handshake) <= 2 && !connection.listeners.has_any();
    if is_idle && handshake.session.generation == Some(generation) { Some(handshake) } else { None }
}
