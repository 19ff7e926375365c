//! The HTTP+SSE transport of 2024-11-05. A GET opens a stream, which names the URL that messages are posted to, and
//! then carries all that the server sends.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use http::header::ACCEPT;
use http::{HeaderValue, Method};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use toolgate_core::unique_id;

use crate::channel::SseChannel;
use crate::connection::McpConnection;
use crate::demux::Demux;
use crate::endpoints::Owner;
use crate::error::McpError;
use crate::health::Health;
use crate::inbox::EventStream;
use crate::room::for_own_request;
use crate::session::SessionState;
use crate::sse_streams::CountedStream;
use crate::transport::Transport;

/// A server of Streamable HTTP may answer the GET too, with a stream that stays empty.
const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(10);

/// Opens a session. Returns `None` if the server does not have this transport.
pub(crate) async fn open(connection: &Arc<McpConnection>) -> Result<Option<SessionState>, McpError> {
    let timeout = ENDPOINT_TIMEOUT.min(connection.source.timeout.0);
    let Ok(opened) = tokio::time::timeout(timeout, open_channel(connection)).await else { return Ok(None) };
    let Some((stream, channel)) = opened? else { return Ok(None) };

    let generation = unique_id();
    let reader = Reader {
        connection: Arc::downgrade(connection),
        channel: Arc::downgrade(&channel),
        demux: connection.demux.clone(),
        generation,
        _counted: connection.caller.as_ref().map(|_| CountedStream::new(connection, generation)),
    };
    tokio::spawn(reader.run(stream, channel.closed.clone(), channel.health.clone()));
    Ok(Some(SessionState { sse: Some(channel), generation: Some(generation), ..SessionState::default() }))
}

/// Fails for a caller who must use the gateway's own session, because the server has no other.
async fn open_channel(connection: &McpConnection) -> Result<Option<(EventStream, Arc<SseChannel>)>, McpError> {
    let source = &connection.source;
    let Transport::Http(http) = &source.transport else { return Ok(None) };
    let owner = if connection.caller.is_some() { Owner::Caller } else { Owner::Gateway };
    let has_one_credential = !source.transport.carries_caller();
    let can_share = has_one_credential && owner == Owner::Caller;

    let _turn = if has_one_credential { source.endpoints.take_turn().await } else { None };
    if can_share && source.has_one_session.load(Ordering::Relaxed) {
        return Err(McpError::SessionLost);
    }
    let Some((stream, endpoint)) = open_stream(connection).await? else { return Ok(None) };
    let channel = Arc::new(SseChannel {
        endpoint: http.resolve_endpoint(&endpoint)?,
        closed: CancellationToken::new(),
        health: Arc::default(),
        used_at: Instant::now().into(),
    });
    let has_replaced_another = source.endpoints.record(&channel, owner);
    if has_replaced_another && can_share {
        source.has_one_session.store(true, Ordering::Relaxed);
        return Err(McpError::SessionLost);
    }
    Ok(Some((stream, channel)))
}

/// The stream, and the data of its `endpoint` event.
async fn open_stream(connection: &McpConnection) -> Result<Option<(EventStream, Vec<u8>)>, McpError> {
    let mut outbound = connection.outbound(Method::GET, Bytes::new());
    outbound.headers.push((ACCEPT, HeaderValue::from_static("text/event-stream")));
    // The stream outlasts the request that has it opened.
    outbound.reservation = for_own_request(&connection.source.memory.messages, connection.caller.as_deref());
    let stream = match connection.source.transport.send(outbound, &SessionState::default(), &connection.demux).await {
        Ok(inbox) => inbox.stream,
        Err(error) if error.is_rejection() => None,
        Err(error) => return Err(error),
    };
    let Some(mut stream) = stream else { return Ok(None) };
    Ok(stream.endpoint().await?.map(|endpoint| (stream, endpoint)))
}

/// The task that reads one stream. It keeps neither the connection nor the channel alive.
struct Reader {
    connection: Weak<McpConnection>,
    channel: Weak<SseChannel>,
    demux: Arc<Demux>,
    generation: u64,
    _counted: Option<CountedStream>,
}

impl Reader {
    async fn run(self, stream: EventStream, closed: CancellationToken, health: Arc<Health>) {
        let outcome = tokio::select! {
            outcome = self.route_messages(stream) => outcome,
            () = closed.cancelled() => Ok(()),
            () = health.hung.cancelled() => Ok(()),
        };
        // This comes first, so that no request can be sent after those in flight have been ended.
        closed.cancel();
        if let Some(connection) = self.connection.upgrade()
            && let Some(handshake) = connection.handshake.load_full()
            && handshake.session.generation == Some(self.generation)
        {
            connection.discard_handshake(&handshake);
        }
        if let Err(error) = outcome {
            self.demux.fail_requests(self.generation, &error);
        }
        self.demux.channel_ended(self.generation);
    }

    async fn route_messages(&self, mut stream: EventStream) -> Result<(), McpError> {
        loop {
            let messages = stream.next_messages().await?;
            if messages.is_empty() {
                return Ok(());
            }
            for message in messages {
                if let Some(reply) = self.demux.route(message) {
                    self.send(reply).await;
                }
            }
        }
    }

    async fn send(&self, reply: Bytes) {
        if let (Some(connection), Some(channel)) = (self.connection.upgrade(), self.channel.upgrade()) {
            connection.send_one_way(reply, &SessionState { sse: Some(channel), ..SessionState::default() }).await;
        }
    }
}
