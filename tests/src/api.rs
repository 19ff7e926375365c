//! An HTTP server that records what it gets and answers as it is told.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Version};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::TlsAcceptor;

/// A request that the server received.
#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    /// The path and query, as they were sent.
    pub target: String,
    pub version: Version,
    /// The connection's number. Connections are counted from 0, in the order in which they were opened.
    pub connection: usize,
    /// Only a request in HTTP/2, or one to a proxy, has an authority.
    pub authority: Option<String>,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| std::str::from_utf8(value.as_bytes()).unwrap())
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    /// A field of a form body.
    pub fn field(&self, name: &str) -> Option<String> {
        form_urlencoded::parse(&self.body).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
    pub delay: Duration,
    /// Closes the connection without a reply.
    pub hangs_up: bool,
}

impl Answer {
    pub fn empty(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: Bytes::new(), delay: Duration::ZERO, hangs_up: false }
    }

    pub fn bytes(content_type: &str, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..Self::empty(200) }.header("content-type", content_type)
    }

    pub fn json(value: Value) -> Self {
        Self::bytes("application/json", value.to_string())
    }

    pub fn hang_up() -> Self {
        Self { hangs_up: true, ..Self::empty(200) }
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

type Script = Box<dyn FnMut(&Seen) -> Answer + Send>;

struct State {
    seen: Vec<Seen>,
    script: Script,
}

/// A server that answers `{}` until told otherwise, and stops when dropped.
pub struct MockApi {
    pub url: String,
    state: Arc<Mutex<State>>,
    task: JoinHandle<()>,
}

impl MockApi {
    pub async fn start() -> Self {
        Self::listen(None).await
    }

    /// Its URL is `https://localhost:<port>`.
    pub async fn with_tls(tls: rustls::ServerConfig) -> Self {
        Self::listen(Some(Arc::new(tls).into())).await
    }

    async fn listen(tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = if tls.is_some() { "https://localhost" } else { "http://127.0.0.1" };
        let url = format!("{origin}:{}", listener.local_addr().unwrap().port());
        let script: Script = Box::new(|_| Answer::json(serde_json::json!({})));
        let state = Arc::new(Mutex::new(State { seen: Vec::new(), script }));
        let task = tokio::spawn(accept_connections(listener, tls, state.clone()));
        Self { url, state, task }
    }

    pub fn answer(&self, answer: Answer) {
        self.answer_with(move |_| answer.clone());
    }

    pub fn answer_with(&self, script: impl FnMut(&Seen) -> Answer + Send + 'static) {
        self.state.lock().unwrap().script = Box::new(script);
    }

    pub fn count(&self) -> usize {
        self.state.lock().unwrap().seen.len()
    }

    /// The requests since this was last called.
    pub fn take(&self) -> Vec<Seen> {
        std::mem::take(&mut self.state.lock().unwrap().seen)
    }

    /// The one request since [`MockApi::take`] was last called.
    #[track_caller]
    pub fn take_one(&self) -> Seen {
        let mut seen = self.take();
        assert_eq!(seen.len(), 1, "{seen:?}");
        seen.remove(0)
    }
}

impl Drop for MockApi {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn accept_connections(listener: TcpListener, tls: Option<TlsAcceptor>, state: Arc<Mutex<State>>) {
    // Aborting this task drops the set, which ends every connection.
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let _ = stream.set_nodelay(true);
        let number = connections.len();
        match &tls {
            Some(tls) => connections.spawn(serve_tls(tls.clone(), stream, number, state.clone())),
            None => connections.spawn(serve(stream, number, state.clone())),
        };
    }
}

async fn serve_tls(tls: TlsAcceptor, stream: TcpStream, connection: usize, state: Arc<Mutex<State>>) {
    if let Ok(stream) = tls.accept(stream).await {
        serve(stream, connection, state).await;
    }
}

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    connection: usize,
    state: Arc<Mutex<State>>,
) {
    let service = service_fn(move |request| respond(request, connection, state.clone()));
    let _ = Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service).await;
}

/// An error makes hyper hang up without a response.
async fn respond(
    request: http::Request<Incoming>,
    connection: usize,
    state: Arc<Mutex<State>>,
) -> io::Result<http::Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let seen = Seen {
        method: head.method.to_string(),
        target: head.uri.path_and_query().map(ToString::to_string).unwrap_or_else(|| head.uri.to_string()),
        version: head.version,
        connection,
        authority: head.uri.authority().map(ToString::to_string),
        headers: head.headers,
        body: body.collect().await.map_err(io::Error::other)?.to_bytes(),
    };
    let answer = {
        let mut state = state.lock().unwrap();
        state.seen.push(seen.clone());
        (state.script)(&seen)
    };
    if !answer.delay.is_zero() {
        tokio::time::sleep(answer.delay).await;
    }
    if answer.hangs_up {
        return Err(io::Error::other("told to hang up"));
    }
    let mut response = http::Response::builder().status(answer.status);
    for (name, value) in &answer.headers {
        response = response.header(name, value);
    }
    Ok(response.body(answer.body.into()).unwrap())
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
