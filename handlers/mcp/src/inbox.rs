//! The messages that come back for one that was sent, whichever way they arrive.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use toolgate_core::memory::Part;
use toolgate_core::settings::Size;
use toolgate_upstream::{Failure, Streaming};

use crate::demux::RequestReceiver;
use crate::error::McpError;
use crate::events::{EventParser, Framing, ResumePoint};
use crate::message::Message;
use crate::pace::{Pace, read_aside};
use crate::room;
use crate::session::SessionState;

/// How long a stream is read after its response, in the hope of using its connection again.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Inbox {
    /// The session id that the reply gave, or the process that took the message.
    pub session: SessionState,
    /// Messages that have been read and not yet taken.
    pub buffered: VecDeque<Message>,
    /// The HTTP reply, if it is an event stream.
    pub stream: Option<EventStream>,
    /// Messages that arrive elsewhere, and are routed to this request.
    pub routed: Option<RequestReceiver>,
}

impl Inbox {
    pub fn is_stream(&self) -> bool {
        self.stream.is_some()
    }

    pub fn resume_point(&self) -> ResumePoint {
        match &self.stream {
            Some(stream) => stream.parser.resume_point.clone(),
            None => ResumePoint::default(),
        }
    }

    /// Goes on with `stream`, from where the present one ended.
    pub fn continue_with(&mut self, mut stream: EventStream) {
        stream.parser.resume_point = self.resume_point();
        self.stream = Some(stream);
    }

    /// Returns `None` at the end. Nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> Result<Option<Message>, McpError> {
        if self.buffered.is_empty() {
            self.buffered = match (&mut self.stream, &mut self.routed) {
                (Some(stream), Some(routed)) => tokio::select! {
                    biased;
                    Some(message) = routed.next() => return Ok(Some(message)),
                    messages = stream.next_messages() => messages?,
                },
                (Some(stream), None) => stream.next_messages().await?,
                (None, Some(routed)) => return Ok(routed.next().await),
                (None, None) => return Ok(None),
            };
        }
        Ok(self.buffered.pop_front())
    }

    /// Ends the inbox of a request that has been answered, and returns its session. A stream is read to its end in the
    /// background, so that its connection can be used again. The response's room stays with the request.
    pub fn finish(self) -> SessionState {
        if let Some(room) = self.routed.and_then(|mut routed| routed.room.take()) {
            room.keep();
        }
        if let Some(EventStream { mut reply, mut pace, room, .. }) = self.stream {
            room.keep();
            let drain = async move {
                while let Ok(Some(chunk)) = reply.chunk().await {
                    pace.count(chunk.len());
                    pace.yield_if_due().await;
                }
            };
            tokio::spawn(tokio::time::timeout(DRAIN_TIMEOUT, drain));
        }
        self.session
    }
}

/// An HTTP reply whose body is server-sent events.
pub(crate) struct EventStream {
    reply: Streaming,
    parser: EventParser,
    limit: Size,
    pace: Pace,
    /// An event stays here until it has been parsed, so that it is not lost if the wait for that is dropped.
    event: Option<Bytes>,
    /// Likewise, a chunk stays here until there is room for it.
    chunk: Option<Bytes>,
    /// For the event that is being read, or whose messages are being dealt with.
    room: Part,
}

impl EventStream {
    /// `limit` holds for each event.
    pub fn new(reply: Streaming, framing: Framing, limit: Size, room: Part) -> Self {
        let parser = EventParser::with_framing(limit.0, framing);
        Self { reply, parser, limit, pace: Pace::default(), event: None, chunk: None, room }
    }

    /// The messages of the next event that has any. There are none at the end of the stream.
    pub async fn next_messages(&mut self) -> Result<VecDeque<Message>, McpError> {
        loop {
            if let Some(event) = self.event.clone() {
                let messages = read_aside(event, Message::parse_all).await?;
                self.event = None;
                if !messages.is_empty() {
                    return Ok(messages);
                }
            }
            let Some(data) = self.next_event().await? else { return Ok(VecDeque::new()) };
            self.event = Some(self.reply.masked(data.into()));
        }
    }

    /// The data of the `endpoint` event of HTTP+SSE, which is not masked. The events before it are passed over.
    pub async fn endpoint(&mut self) -> Result<Option<Vec<u8>>, McpError> {
        while let Some(data) = self.next_event().await? {
            if self.parser.gave_endpoint {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }

    async fn next_event(&mut self) -> Result<Option<Vec<u8>>, McpError> {
        loop {
            self.pace.yield_if_due().await;
            if let Some(data) = self.parser.next_event().map_err(|_| Failure::TooLarge(self.limit))? {
                self.pace.count(data.len());
                return Ok(Some(data));
            } else if let Some(chunk) = self.chunk.clone() {
                self.make_room(chunk.len()).await?;
                self.chunk = None;
                self.pace.count(chunk.len());
                self.parser.feed(&chunk);
            } else {
                // An idle stream keeps no room for the events that it has had.
                self.make_room(0).await?;
                let Some(chunk) = self.reply.chunk().await? else { return Ok(None) };
                self.chunk = Some(chunk);
            }
        }
    }

    async fn make_room(&mut self, more_bytes: usize) -> Result<(), Failure> {
        let bytes = room::to_read(self.parser.held_bytes() + more_bytes, self.limit.0);
        self.room.resize(bytes).await.map_err(|_| Failure::NoRoom)
    }
}
