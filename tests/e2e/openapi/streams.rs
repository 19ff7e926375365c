//! Replies that have not ended at the timeout.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use toolgate_tests::{Reply, World, assert_has, get_order, merged};

const INCOMPLETE: &str = "The reply is incomplete";

/// Calls an API that sends the status, `head` and one chunk, and then keeps the connection open.
async fn call(source: Value, status: u16, head: &str, chunk: &[u8]) -> Reply {
    let (world, listener) = (World::new().await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    world.write("key", "long-enough-secret");
    let base = json!({"base_url": format!("http://{}", listener.local_addr().unwrap()), "timeout": "2s"});
    let gateway = world.gateway(json!({"s": world.open_server(merged(base, source))})).await;
    let framing = if head.contains("content-length") { "" } else { "\r\ntransfer-encoding: chunked" };
    let mut reply = format!("HTTP/1.1 {status} X\r\n{head}{framing}\r\n\r\n").into_bytes();
    if !chunk.is_empty() {
        reply.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
    }
    let api = async {
        let mut stream = BufReader::new(listener.accept().await.unwrap().0);
        while stream.read_line(&mut String::new()).await.unwrap() > 2 {}
        stream.write_all(&reply).await.unwrap();
        stream
    };
    let (_open, reply) = tokio::join!(api, async { get_order(&gateway, "s").await });
    reply
}

#[tokio::test]
async fn a_stream_gives_what_arrived_as_text_with_a_note() {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(b"data: 1\n\n").unwrap();
    gzip.flush().unwrap();
    let cases: [(&str, &[u8], &str); 6] = [
        ("content-type: text/event-stream", b"data: pump started\n\n", "data: pump started\n\n"),
        ("content-type: text/event-stream\r\ncontent-encoding: gzip", gzip.get_ref(), "data: 1\n\n"),
        ("content-type: application/x-ndjson", b"{\"a\":1}\n", "{\"a\":1}\n"),
        ("content-type: application/json", b"{\"a\":1}\n{\"a\":", "{\"a\":1}\n{\"a\":"),
        ("content-type: application/json", b"12", "12"),
        ("server: untyped", b"[info] caf\xc3", "[info] caf"),
    ];
    let checks = cases.map(async |(head, chunk, text)| {
        let reply = call(json!({}), 200, head, chunk).await;
        assert_has(&reply.failure(), INCOMPLETE);
        let result = reply.result();
        assert_eq!((&result["content"][0]["text"], &result["structuredContent"]), (&json!(text), &Value::Null));
    });
    futures_util::future::join_all(checks).await;
}

#[tokio::test]
async fn the_start_of_a_document_or_a_file_is_an_error() {
    let cases: [(u16, &str, &[u8], &str); 5] = [
        (200, "content-type: application/json", b"[{\"a\":1},", "Only its start arrived.\n[{\"a\":1},"),
        (200, "content-type: image/png", b"\x89PNG\r\n\x1a\n\0", INCOMPLETE),
        (500, "content-type: text/plain", b"out of", "HTTP 500"),
        (200, "content-type: text/plain\r\ncontent-length: 99", b"start", "did not answer within 2s"),
        (200, "content-type: application/json", b"", "did not answer within 2s"),
    ];
    let checks = cases.map(async |(status, head, chunk, words)| {
        assert_has(&call(json!({}), status, head, chunk).await.failure(), words);
    });
    futures_util::future::join_all(checks).await;
}

#[tokio::test]
async fn a_stream_without_events_says_so() {
    let text = call(json!({}), 200, "content-type: text/event-stream", b"").await.failure();
    assert_has(&text, "Nothing arrived");
}

#[tokio::test]
async fn a_cut_shows_no_part_of_a_secret_and_no_hidden_field() {
    let with_key = json!({"credential": {"bearer": {"file": "key"}}});
    let reply = call(with_key, 200, "content-type: text/plain", b"got long-enough-secret and long-enough-sec").await;
    assert_eq!(reply.result()["content"][0]["text"], "got [secret] and ");

    for chunk in [&br#"{"email":"hush"} {"email":"hush"#[..], br#"[{"email":"hush"},"#] {
        let hiding = json!({"overrides": {"getOrder": {"remove_fields": ["email"]}}});
        let body = call(hiding, 200, "content-type: application/json", chunk).await.body;
        assert!(body.contains(INCOMPLETE) && !body.contains("hush"), "{body}");
    }
}
