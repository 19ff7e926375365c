//! One credential's conversation with the server: the handshake, and requests in whichever era it settled on.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method};
use serde_json::{Value, json};
use tokio::time::Instant;
use toolgate_core::backoff::Backoff;
use toolgate_core::handler::TraceContext;
use toolgate_core::interner::Interner;
use toolgate_core::settings::Period;
use toolgate_core::{Caller, Requester, Revision, ToolSet, json, mirror, unique_id};
use toolgate_upstream::credential::Identity;
use toolgate_upstream::{Failure, UpstreamLimits};

use super::demux::{Asker, Demux};
use super::events::Bookmark;
use super::lists::List;
use super::message::{Fault, Message, push_members, response};
use super::single_flight::SingleFlight;
use super::transport::{Inbox, Outbound, SessionState, Transport};
use super::watch::Watching;

const CLIENT_INFO: &str = concat!(r#"{"name":"toolgate","version":""#, env!("CARGO_PKG_VERSION"), r#""}"#);
/// An older child process may meet the probe with silence.
const PROBE_PATIENCE: Period = Period::seconds(3);
/// Before a stream is resumed, unless the server asks for more.
const RESUMPTIONS: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2));
/// What the gateway can pass between a server and a client.
const RELAYED_CAPABILITIES: [&str; 3] = ["elicitation", "sampling", "roots"];

/// What all links to one server share.
pub(super) struct Settings {
    pub transport: Transport,
    pub server: String,
    pub limits: UpstreamLimits,
    pub may_ask: bool,
    /// Changes are heard of only while a client listens, so no listing is kept for longer than this.
    pub refresh: Duration,
    /// By their content, so that callers who are shown the same tools share what is built from them.
    pub tool_sets: Interner<[u8; 32], ToolSet>,
}

pub(super) struct Link {
    pub settings: Arc<Settings>,
    pub caller: Option<Arc<Caller>>,
    pub board: Arc<Demux>,
    hello: ArcSwapOption<Hello>,
    pub greeting: SingleFlight<Fault>,
    pub lists: [List; 4],
    pub watching: Watching,
}

/// What the handshake settled.
pub(super) struct Hello {
    pub ties: SessionState,
    pub capabilities: Value,
}

impl Hello {
    pub fn is_modern(&self) -> bool {
        self.ties.revision.is_some_and(Revision::is_modern)
    }

    fn is_like(&self, other: &Self) -> bool {
        self.ties.revision == other.ties.revision && self.ties.session.is_some() == other.ties.session.is_some()
    }

    /// Tells a server that has lost its session from one that refuses the request. What is left as a status could be
    /// a refusal too, or a change of era.
    pub fn classify(&self, fault: Fault) -> Fault {
        let has_code = |error: &Value, codes: [i64; 4]| codes.iter().any(|code| error["code"] == *code);
        match (fault, self.ties.session.is_some()) {
            (Fault::Status(404, _) | Fault::Status(400, None), true) => Fault::Stale,
            // Many servers say with a 400 that they do not know a session.
            (Fault::Status(400, Some(error)), true) if has_code(&error, [-32000, -32001, -32022, -32600]) => {
                Fault::Stale
            }
            (Fault::Status(400, Some(error)), true) => Fault::Error(error),
            (Fault::Status(400 | 404, Some(error)), false)
                if self.is_modern() && has_code(&error, [-32020, -32021, -32601, -32602]) =>
            {
                Fault::Error(error)
            }
            (other, _) => other,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Ask<'a> {
    pub method: &'a str,
    /// For `Mcp-Name`.
    pub name: Option<&'a str>,
    /// What a signed identity names.
    pub tool: &'a str,
    /// The members of `params`, as JSON with a comma after each.
    pub members: &'a [u8],
    pub headers: &'a [(HeaderName, HeaderValue)],
    pub requester: &'a Requester,
    pub trace: Option<&'a TraceContext>,
}

impl<'a> Ask<'a> {
    /// A request of the gateway's own.
    pub fn new(method: &'a str) -> Self {
        Self {
            method,
            name: None,
            tool: method,
            members: &[],
            headers: &[],
            requester: Requester::nobody(),
            trace: None,
        }
    }

    fn has_caller(&self) -> bool {
        !std::ptr::eq(self.requester, Requester::nobody())
    }

    fn body(&self, id: u64, is_modern: bool) -> Bytes {
        let Self { requester, .. } = self;
        let mut out = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{}","params":{{"#, self.method).into_bytes();
        out.extend_from_slice(self.members);
        push_members(&mut out, &requester.params);
        out.extend_from_slice(br#""_meta":{"#);
        push_members(&mut out, &requester.meta);
        let mut member =
            |key: &str, text: &str| out.extend([b"\"", key.as_bytes(), b"\":", text.as_bytes(), b","].concat());
        // The gateway's own token, because those of two clients could be the same.
        if requester.progress_token.is_some() && requester.peer.is_some() {
            member("progressToken", &id.to_string());
        }
        let trace = self
            .trace
            .into_iter()
            .flat_map(|it| [("traceparent", Some(&it.parent)), ("tracestate", it.state.as_ref())]);
        for (key, value) in trace.filter_map(|(key, value)| Some((key, value?.to_str().ok()?))) {
            member(key, &Value::from(value).to_string());
        }
        if is_modern {
            let relayed = json::members(&requester.capabilities)
                .filter(|(name, _)| RELAYED_CAPABILITIES.contains(&name.as_str()));
            let capabilities: Value = relayed.map(|(name, declared)| (name, declared.clone())).collect();
            member("io.modelcontextprotocol/protocolVersion", &format!("\"{}\"", Revision::MODERN.as_str()));
            member("io.modelcontextprotocol/clientCapabilities", &capabilities.to_string());
            member("io.modelcontextprotocol/clientInfo", CLIENT_INFO);
            requester.log_level().inspect(|level| member("io.modelcontextprotocol/logLevel", &format!("\"{level}\"")));
        }
        out.pop_if(|last| *last == b',');
        out.extend_from_slice(b"}}}");
        out.into()
    }
}

/// A request that has been sent. Dropping it before it is answered cancels it.
pub(super) struct Pending {
    link: Arc<Link>,
    id: u64,
    /// Set while the server would have to be told. Modern HTTP cancels by closing the stream.
    to_cancel: Option<SessionState>,
    pub inbox: Inbox,
}

impl Drop for Pending {
    fn drop(&mut self) {
        if let (Some(ties), Ok(runtime)) = (self.to_cancel.take(), tokio::runtime::Handle::try_current()) {
            let (link, notice) =
                (self.link.clone(), notification("notifications/cancelled", json!({"requestId": self.id})));
            runtime.spawn(async move { link.tell(notice, &ties).await });
        }
    }
}

/// Of these, 2025-11-25 has only the one that asks for a URL to be opened.
fn is_of_protocol(code: i64) -> bool {
    (-32099..=-32020).contains(&code) && code != -32042
}

fn notification(method: &str, params: Value) -> Bytes {
    json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string().into()
}

impl Link {
    pub fn new(settings: Arc<Settings>, caller: Option<Arc<Caller>>) -> Arc<Self> {
        let (board, hello, greeting, lists, watching) =
            (Demux::new(), None.into(), SingleFlight::default(), Default::default(), Watching::default());
        Arc::new(Self { settings, caller, board, hello, greeting, lists, watching })
    }

    /// Sends a request and returns its result as JSON. It is sent again only if it is known not to have run.
    pub async fn request(self: &Arc<Self>, ask: &Ask<'_>) -> Result<Bytes, Fault> {
        let hello = self.hello().await?;
        let fault = match self.attempt(ask, &hello).await {
            Err(fault @ (Fault::Stale | Fault::Status(400 | 404 | 405, _))) => fault,
            outcome => return outcome,
        };
        self.forget(&hello);
        match (fault, self.hello().await) {
            (Fault::Stale, renewed) => self.attempt(ask, &*renewed?).await,
            // A server that now speaks otherwise cannot have understood the request.
            (_, Ok(renewed)) if !renewed.is_like(&hello) => self.attempt(ask, &renewed).await,
            (Fault::Status(_, Some(error)), _) => Err(Fault::Error(error)),
            (fault, _) => Err(fault),
        }
    }

    async fn attempt(self: &Arc<Self>, ask: &Ask<'_>, hello: &Hello) -> Result<Bytes, Fault> {
        // An older server may put its question on the session's own stream, and wait even for a refusal.
        let may_be_asked_aside = hello.ties.session.is_some() && self.settings.may_ask && ask.has_caller();
        let _session_stream = if may_be_asked_aside { Some(self.watch(Vec::new()).await) } else { None };
        let outcome = self.exchange(ask, &hello.ties, self.settings.limits.timeout).await;
        outcome.map(|(result, _)| result).map_err(|fault| match hello.classify(fault) {
            // These codes were an older server's to choose, and now mean something in the protocol.
            Fault::Error(mut error) if !hello.is_modern() && error["code"].as_i64().is_some_and(is_of_protocol) => {
                error["code"] = (-32603).into();
                Fault::Error(error)
            }
            other => other,
        })
    }

    pub async fn ping(self: &Arc<Self>, hello: &Hello) -> Result<(), Fault> {
        match self.exchange(&Ask::new("ping"), &hello.ties, self.settings.limits.timeout).await {
            Ok(_) | Err(Fault::Error(_)) => Ok(()),
            Err(fault) => Err(fault),
        }
    }

    pub fn forget(&self, hello: &Arc<Hello>) {
        self.hello.compare_and_swap(hello, None);
    }

    pub async fn begin(self: &Arc<Self>, ask: &Ask<'_>, ties: &SessionState) -> Result<Pending, Fault> {
        let (id, is_modern) = (unique_id(), ties.revision.is_some_and(Revision::is_modern));
        let mut headers = Vec::new();
        if is_modern {
            headers.push((HeaderName::from_static("mcp-method"), mirror::encode(ask.method)));
            headers.extend(ask.name.map(|name| (HeaderName::from_static("mcp-name"), mirror::encode(name))));
            headers.extend_from_slice(ask.headers);
        }
        let must_be_told = ties.generation.is_some() || ties.session.is_some();
        let mut pending =
            Pending { link: self.clone(), id, to_cancel: must_be_told.then(|| ties.clone()), inbox: Inbox::default() };
        let (request, body, identity) = (
            Some((id, ask.has_caller().then(|| Asker::of(ask.requester.caller.as_deref())))),
            ask.body(id, is_modern),
            self.identity(ask.tool),
        );
        let outbound = Outbound { request, method: Method::POST, body, headers, identity, trace: ask.trace };
        pending.inbox = self
            .settings
            .transport
            .send(outbound, ties, &self.board)
            .await
            .inspect_err(|_| pending.to_cancel = None)?;
        Ok(pending)
    }

    /// The result, and the ties that came with it. Time spent waiting for the client does not count.
    async fn exchange(
        self: &Arc<Self>,
        ask: &Ask<'_>,
        ties: &SessionState,
        timeout: Period,
    ) -> Result<(Bytes, SessionState), Fault> {
        let timed_out = |_| Fault::from(Failure::TimedOut(timeout));
        let (mut deadline, mut resumptions) = (Instant::now() + timeout.0, RESUMPTIONS);
        let mut pending = tokio::time::timeout_at(deadline, self.begin(ask, ties)).await.map_err(timed_out)??;
        loop {
            let step = async {
                let message = match pending.inbox.next().await {
                    Ok(Some(message)) => message,
                    ended @ (Ok(None) | Err(Fault::Transport(Failure::Broken(_)))) => {
                        let silence = || Failure::Broken("it ended without an answer".into()).into();
                        let resumed = Box::pin(self.resume(&mut pending.inbox, ties, resumptions.pause())).await;
                        return resumed.map(|()| None).ok_or_else(|| ended.err().unwrap_or_else(silence));
                    }
                    Err(fault) => return Err(fault),
                };
                match message {
                    Message::Notification { method, params: Value::Object(params) }
                        if method == "notifications/progress" =>
                    {
                        ask.requester.progress(params).await;
                    }
                    Message::Notification { method, params } if method == "notifications/message" => {
                        ask.requester.log(params).await
                    }
                    other => return Ok(Some(other)),
                }
                Ok::<_, Fault>(None)
            };
            match tokio::time::timeout_at(deadline, step).await.map_err(timed_out)?? {
                Some(Message::Response { id, outcome }) if id == pending.id || id.is_null() => {
                    pending.to_cancel = None;
                    let (given, inbox) = (pending.inbox.ties.clone(), std::mem::take(&mut pending.inbox));
                    inbox.release();
                    return outcome.map(|result| (result, given)).map_err(Fault::Error);
                }
                Some(Message::Request { id, method, params }) if method != "ping" => {
                    let asked = Instant::now();
                    self.tell(response(id, ask.requester.ask(&method, params).await), ties).await;
                    deadline += asked.elapsed();
                }
                Some(other) => self.pass_on(other, ties).await,
                None => {}
            }
        }
    }

    /// An older server may close a request's stream, and leave the rest to be fetched from its last event.
    async fn resume(&self, inbox: &mut Inbox, ties: &SessionState, pause: Duration) -> Option<()> {
        let Bookmark { last_id, retry } = inbox.bookmark();
        let last_id = last_id.filter(|_| !ties.revision.is_some_and(Revision::is_modern))?;
        let headers = vec![(HeaderName::from_static("last-event-id"), HeaderValue::from_bytes(&last_id).ok()?)];
        tokio::time::sleep(retry.unwrap_or_default().max(pause)).await;
        let ties = SessionState { session: ties.session.clone().or(inbox.ties.session.clone()), ..ties.clone() };
        let outbound = Outbound { headers, ..self.plain(Method::GET, Bytes::new()) };
        let rest = self.settings.transport.send(outbound, &ties, &self.board).await.ok().filter(Inbox::is_stream)?;
        inbox.take_over(rest);
        Some(())
    }

    /// Deals with a message that is not about the request whose stream it came on.
    pub async fn pass_on(&self, message: Message, ties: &SessionState) {
        if let Some(reply) = self.board.route(message) {
            self.tell(reply, ties).await;
        }
    }

    /// Sends a message that has no answer.
    async fn tell(&self, body: Bytes, ties: &SessionState) {
        let _ = tokio::time::timeout(self.settings.limits.timeout.0, self.send_plain(Method::POST, body, ties)).await;
    }

    pub async fn send_plain(&self, method: Method, body: Bytes, ties: &SessionState) -> Result<Inbox, Fault> {
        self.settings.transport.send(self.plain(method, body), ties, &self.board).await
    }

    fn plain(&self, method: Method, body: Bytes) -> Outbound<'_> {
        Outbound { request: None, method, body, headers: Vec::new(), identity: self.identity(""), trace: None }
    }

    fn identity<'a>(&'a self, tool: &'a str) -> Identity<'a> {
        Identity { caller: self.caller.as_deref(), server: &self.settings.server, tool }
    }

    pub async fn hello(self: &Arc<Self>) -> Result<Arc<Hello>, Fault> {
        if let Some(hello) = self.hello.load_full() {
            return Ok(hello);
        }
        let greet = async {
            // Whatever went wrong, the caller's own request was not sent.
            let hello = Box::pin(self.greet()).await.map(Arc::new).map_err(|fault| match fault {
                Fault::NotSent(_) | Fault::Transport(Failure::Unreachable(_)) => fault,
                other => Failure::Unreachable(format!("in the handshake, it {}", other.detail())).into(),
            })?;
            if hello.ties.session.is_some() {
                self.watching.lose_stream();
            }
            self.hello.store(Some(hello.clone()));
            Ok(hello)
        };
        self.greeting.take(|| self.hello.load_full(), greet).await
    }

    async fn greet(self: &Arc<Self>) -> Result<Hello, Fault> {
        let (is_child, timeout) = (self.settings.transport.is_child(), self.settings.limits.timeout);
        let was_silent = match self.discover(if is_child { PROBE_PATIENCE } else { timeout }).await {
            Ok(Some(hello)) => return Ok(hello),
            Ok(None) | Err(Fault::Error(_) | Fault::Malformed(_)) => false,
            // Being refused, or a failing server, says nothing about its era.
            Err(Fault::Status(status, _)) if status < 500 && ![401, 403, 408, 429].contains(&status) => false,
            Err(Fault::Transport(Failure::TimedOut(_) | Failure::Broken(_))) if is_child => true,
            Err(fault) => return Err(fault),
        };
        match self.initialize().await {
            // It was modern after all, and slow to start.
            Err(fault @ Fault::Error(_)) if was_silent => self.discover(timeout).await?.ok_or(fault),
            outcome => outcome,
        }
    }

    /// `None` if the server has no modern revision in common with the gateway.
    async fn discover(self: &Arc<Self>, timeout: Period) -> Result<Option<Hello>, Fault> {
        let modern = SessionState { revision: Some(Revision::MODERN), ..SessionState::default() };
        let (result, given) = self.exchange(&Ask::new("server/discover"), &modern, timeout).await?;
        let mut result: Value = serde_json::from_slice(&result).unwrap_or_default();
        let is_modern = json::strings(&result["supportedVersions"]).any(|version| version == Revision::MODERN.as_str());
        Ok(is_modern.then(|| Hello {
            ties: SessionState { generation: given.generation, ..modern },
            capabilities: result["capabilities"].take(),
        }))
    }

    async fn initialize(self: &Arc<Self>) -> Result<Hello, Fault> {
        let timeout = self.settings.limits.timeout;
        let capabilities = if self.settings.may_ask { r#"{"elicitation":{},"sampling":{}}"# } else { "{}" };
        let offered = Revision::NEWEST_LEGACY.as_str();
        let members =
            format!(r#""protocolVersion":"{offered}","capabilities":{capabilities},"clientInfo":{CLIENT_INFO},"#);
        let ask = Ask { members: members.as_bytes(), ..Ask::new("initialize") };
        let (result, given) = self.exchange(&ask, &SessionState::default(), timeout).await?;
        let result: Value = serde_json::from_slice(&result).unwrap_or_default();
        let revision = result["protocolVersion"]
            .as_str()
            .and_then(|it| Revision::parse(it.as_bytes()))
            .filter(|it| !it.is_modern());
        let ties = SessionState {
            revision: Some(revision.ok_or(Fault::Malformed("a protocol version that is not known"))?),
            ..given
        };
        self.tell(notification("notifications/initialized", json!({})), &ties).await;
        if result["capabilities"].get("logging").is_some() {
            // The session is shared, so each caller's own level is applied here.
            let _ = self
                .exchange(&Ask { members: br#""level":"debug","#, ..Ask::new("logging/setLevel") }, &ties, timeout)
                .await;
        }
        Ok(Hello { ties, capabilities: result["capabilities"].clone() })
    }
}

impl Drop for Link {
    /// Ends an older server's session.
    fn drop(&mut self) {
        let with_session = self.hello.swap(None).filter(|hello| hello.ties.session.is_some());
        if let (Some(hello), Ok(runtime)) = (with_session, tokio::runtime::Handle::try_current()) {
            let last = Self::new(self.settings.clone(), self.caller.take());
            runtime.spawn(tokio::time::timeout(PROBE_PATIENCE.0, async move {
                last.send_plain(Method::DELETE, Bytes::new(), &hello.ties).await.is_ok()
            }));
        }
    }
}
