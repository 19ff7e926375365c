//! How many streams the gateway keeps with an HTTP+SSE upstream.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::stream::poll_fn;
use http::{Method, Request, Response};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body, Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use toolgate_tests::{Gateway, LEGACY, World, eventually};

use super::mock::{listing, said};

#[derive(Clone, Copy)]
enum Sessions {
    OneForEachStream,
    /// Every stream is told the same endpoint, and replies go to the newest.
    One,
}

/// Its tool answers with the number of the stream that it answers on.
struct Upstream {
    sessions: Sessions,
    streams: Mutex<Vec<UnboundedSender<String>>>,
}

impl Upstream {
    /// Returns it with its source.
    async fn start(sessions: Sessions) -> (Arc<Self>, Value) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let source = json!({"mcp": format!("http://{}/sse", listener.local_addr().unwrap())});
        let upstream = Arc::new(Self { sessions, streams: Mutex::default() });
        let serving = upstream.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).unwrap();
                let upstream = serving.clone();
                let service = service_fn(move |request| upstream.clone().respond(request));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
            }
        });
        (upstream, source)
    }

    async fn respond(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> hyper::Result<Response<impl Body<Data = Bytes, Error = Infallible>>> {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let (sender, mut events) = unbounded_channel::<String>();
        let response = if head.method == Method::GET {
            self.open(sender);
            Response::builder().header("content-type", "text/event-stream")
        } else if head.uri.path() == "/messages" {
            self.answer(head.uri.query(), &serde_json::from_slice(&body).unwrap());
            Response::builder().status(202)
        } else {
            Response::builder().status(405)
        };
        let frames = poll_fn(move |context| {
            events.poll_recv(context).map(|event| event.map(|text| Ok(Frame::data(Bytes::from(text)))))
        });
        Ok(response.body(StreamBody::new(frames)).unwrap())
    }

    fn open(&self, stream: UnboundedSender<String>) {
        let mut streams = self.streams.lock().unwrap();
        let query = match self.sessions {
            Sessions::OneForEachStream => format!("?{}", streams.len()),
            Sessions::One => String::new(),
        };
        stream.send(format!("event: endpoint\ndata: /messages{query}\n\n")).unwrap();
        streams.push(stream);
    }

    fn answer(&self, session: Option<&str>, message: &Value) {
        let streams = self.streams.lock().unwrap();
        let number = session.map_or(streams.len() - 1, |number| number.parse().unwrap());
        let result = match message["method"].as_str() {
            Some("initialize") => json!({"protocolVersion": LEGACY, "capabilities": {"tools": {}}}),
            Some("tools/list") => listing(&["echo"]),
            Some("tools/call") => said(&number.to_string()),
            _ => return,
        };
        let response = json!({"jsonrpc": "2.0", "id": message["id"], "result": result});
        let _ = streams[number].send(format!("data: {response}\n\n"));
    }

    fn open_streams(&self) -> usize {
        self.streams.lock().unwrap().iter().filter(|stream| !stream.is_closed()).count()
    }
}

async fn stream_of(world: &World, gateway: &Gateway, server: &str, caller: usize) -> String {
    let token = world.token(server, json!({"sub": caller.to_string()}));
    gateway.call(server, "echo", json!({})).token(&token).await.success()
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs prlimit")]
async fn idle_streams_take_only_part_of_the_connections_and_the_one_unused_for_longest_is_closed() {
    let (world, (upstream, source)) = (World::new().await, Upstream::start(Sessions::OneForEachStream).await);
    let server = world.server(json!({"sources": [source]}));
    let gateway = world.gateway(json!({"a": server, "b": server, "c": server})).await;
    // That is 96 connections.
    gateway.limit_descriptors(256);
    let regular = stream_of(&world, &gateway, "a", 0).await;
    let rare = stream_of(&world, &gateway, "a", 1).await;
    for caller in 2..60 {
        stream_of(&world, &gateway, "a", caller).await;
        assert_eq!(stream_of(&world, &gateway, "a", 0).await, regular);
    }
    assert_ne!(stream_of(&world, &gateway, "a", 1).await, rare);
    // Each source has the gateway's own stream too.
    eventually("a server has a quarter", async || upstream.open_streams() == 24 + 3).await;

    for caller in 0..24 {
        stream_of(&world, &gateway, "b", caller).await;
        stream_of(&world, &gateway, "c", caller).await;
    }
    eventually("all have half", async || upstream.open_streams() == 48 + 3).await;
}

#[tokio::test]
async fn an_upstream_with_one_session_is_kept_to_one_stream() {
    let (world, (upstream, source)) = (World::new().await, Upstream::start(Sessions::One).await);
    let gateway = world.gateway(json!({"a": world.server(json!({"sources": [source]}))})).await;
    let mut streams = join_all((0..6).map(|caller| stream_of(&world, &gateway, "a", caller))).await;
    for caller in [0, 6, 0] {
        streams.push(stream_of(&world, &gateway, "a", caller).await);
    }
    streams.dedup();
    assert_eq!(streams.len(), 1, "{streams:?}");
    eventually("one stream is left", async || upstream.open_streams() == 1).await;
}
