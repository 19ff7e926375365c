//! Getting a message to the server, and the messages that it causes back.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderName, HeaderValue, Method};
use serde_json::Value;
use toolgate_core::handler::TraceContext;
use toolgate_core::settings::Size;
use toolgate_core::{Call, Revision};
use toolgate_upstream::credential::Identity;
use toolgate_upstream::{Failure, Outgoing, Streaming, Upstream, media};

use super::Address;
use super::child::Child;
use super::demux::{Asker, Demux, Line};
use super::events::{Bookmark, EventParser};
use super::message::{Fault, Message};

const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");

pub(super) enum Transport {
    Http { url: String, upstream: Box<Upstream>, limit: Size },
    Child(Child),
}

/// What ties a request to an earlier handshake.
#[derive(Clone, Debug, Default)]
pub(super) struct SessionState {
    pub revision: Option<Revision>,
    pub session: Option<HeaderValue>,
    /// Of the child process.
    pub generation: Option<u64>,
}

pub(super) struct Outbound<'a> {
    /// The request's id, and the caller who is waiting on it.
    pub request: Option<(u64, Option<Asker>)>,
    pub method: Method,
    pub body: Bytes,
    pub headers: Vec<(HeaderName, HeaderValue)>,
    pub identity: Identity<'a>,
    pub trace: Option<&'a TraceContext>,
}

#[derive(Default)]
pub(super) struct Inbox {
    /// As the reply gave them.
    pub ties: SessionState,
    /// Those that have been read and not yet taken.
    read: VecDeque<Message>,
    stream: Option<(Streaming, EventParser, Size)>,
    line: Option<Line>,
}

impl Transport {
    pub fn new(address: Address, limit: Size) -> Self {
        match address {
            Address::Url(url, upstream) => Self::Http { url: url.into(), upstream, limit },
            Address::Command(command) => Self::Child(Child::new(command, limit)),
        }
    }

    pub fn is_child(&self) -> bool {
        matches!(self, Self::Child(_))
    }

    pub async fn send(&self, outbound: Outbound<'_>, ties: &SessionState, board: &Arc<Demux>) -> Result<Inbox, Fault> {
        let open_line = |process| outbound.request.map(|(id, asker)| board.open(id, asker, process));
        let (url, upstream, limit) = match self {
            Self::Http { url, upstream, limit } => (url, upstream, *limit),
            Self::Child(child) => {
                let process = child.process(ties.generation, board, outbound.identity.server)?;
                let line = open_line(Some(process.generation));
                process.send(outbound.body).await?;
                return Ok(Inbox {
                    ties: SessionState { generation: Some(process.generation), ..SessionState::default() },
                    line,
                    ..Inbox::default()
                });
            }
        };
        // An older server may send what belongs to this request on the session's own stream.
        let line = ties.session.as_ref().and_then(|_| open_line(None));
        let mut request = http_request(url, outbound.method, outbound.body);
        request.headers.extend(outbound.headers);
        request.headers.extend(ties.session.clone().map(|session| (SESSION, session)));
        let version = ties.revision.map(|revision| HeaderValue::from_static(revision.as_str()));
        request.headers.extend(version.map(|version| (HeaderName::from_static("mcp-protocol-version"), version)));
        let reply = upstream.open(request, outbound.identity, outbound.trace).await?;

        // Copied, because a header's value would keep the connection's whole buffer alive.
        let session = reply.headers().get(SESSION).and_then(|session| HeaderValue::from_bytes(session.as_bytes()).ok());
        let mut inbox = Inbox { ties: SessionState { session, ..SessionState::default() }, line, ..Inbox::default() };
        let (status, content_type) =
            (reply.status(), reply.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()));
        if status.is_success() && content_type.is_some_and(|it| media::essence(it) == "text/event-stream") {
            inbox.stream = Some((reply, EventParser::new(limit.0), limit));
            return Ok(inbox);
        }
        inbox.read = Message::parse_all(&reply.whole(limit).await?);
        inbox.line.take().into_iter().for_each(Line::close);
        match inbox.read.front() {
            _ if status.is_success() => Ok(inbox),
            Some(Message::Response { outcome: Err(error), .. }) => {
                Err(Fault::Status(status.as_u16(), Some(error.clone())))
            }
            _ => Err(Fault::Status(status.as_u16(), None)),
        }
    }

    /// `request` as it would be sent, with secrets masked.
    pub fn describe(&self, request: &Value, call: Call<'_>) -> Result<String, String> {
        match self {
            Self::Http { url, upstream, .. } => upstream
                .describe(http_request(url, Method::POST, request.to_string().into()), call)
                .map_err(|error| error.to_string()),
            Self::Child(child) => Ok(format!("To {}:\n{request}", child.program())),
        }
    }
}

fn http_request(url: &str, method: Method, body: Bytes) -> Outgoing {
    let mut request = Outgoing::new(method, url);
    request.headers.reserve(8);
    request.headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    if !body.is_empty() {
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }
    Outgoing { body, ..request }
}

impl Inbox {
    pub fn is_stream(&self) -> bool {
        self.stream.is_some()
    }

    pub fn bookmark(&self) -> Bookmark {
        self.stream.as_ref().map(|(_, parser, _)| parser.bookmark.clone()).unwrap_or_default()
    }

    /// Goes on with the stream of `successor`, from where this one was.
    pub fn take_over(&mut self, successor: Self) {
        let bookmark = self.bookmark();
        self.stream = successor.stream;
        self.stream.iter_mut().for_each(|(_, parser, _)| parser.bookmark = bookmark.clone());
    }

    /// `None` at the end. Nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> Result<Option<Message>, Fault> {
        if self.read.is_empty() {
            self.read = match (&mut self.stream, &mut self.line) {
                (Some(stream), Some(line)) => tokio::select! {
                    biased;
                    Some(message) = line.messages.recv() => return Ok(Some(message)),
                    next = next_in_stream(stream) => next?,
                },
                (Some(stream), None) => next_in_stream(stream).await?,
                (None, Some(line)) => return Ok(line.messages.recv().await),
                (None, None) => return Ok(None),
            };
        }
        Ok(self.read.pop_front())
    }

    /// Reads a finished stream to its end in the background, so that its connection can be used again.
    pub fn release(self) {
        self.line.into_iter().for_each(Line::close);
        if let Some((mut reply, ..)) = self.stream {
            let drain = async move { while let Ok(Some(_)) = reply.chunk().await {} };
            tokio::spawn(tokio::time::timeout(std::time::Duration::from_secs(1), drain));
        }
    }
}

/// The messages of the next event that has any; none at the end.
async fn next_in_stream(
    (reply, parser, limit): &mut (Streaming, EventParser, Size),
) -> Result<VecDeque<Message>, Fault> {
    loop {
        match parser.next_event().map_err(|_| Failure::TooLarge(*limit))? {
            Some(data) => {
                let messages = Message::parse_all(&reply.masked(data.into()));
                if !messages.is_empty() {
                    return Ok(messages);
                }
            }
            None => match reply.chunk().await? {
                Some(chunk) => parser.feed(&chunk),
                None => return Ok(VecDeque::new()),
            },
        }
    }
}
