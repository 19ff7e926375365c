//! What MCP servers send counts against `limits.memory`, and their cached lists have a bound of their own.

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use toolgate_tests::{Gateway, LEGACY, World, assert_has, connect, eventually};

use super::mock::{Era, MockMcp, notification, response, said, stream};
use super::support::open_server;

const MIB: usize = 1 << 20;

/// An older server that answers with 3 MiB if the call has the word `large`.
const SERVER: &str = r#"
answer() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
say() { answer "\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
while read -r line; do
  id=${line#*\"id\":}; id=${id%%,*}
  case $line in
    *server/discover*) answer '"error":{"code":-32601,"message":"unknown"}' ;;
    *'"initialize"'*) answer '"result":{"protocolVersion":"2025-11-25","capabilities":{}}' ;;
    *tools/list*) answer '"result":{"tools":[{"name":"echo","inputSchema":{"properties":{"text":{}}}}]}' ;;
    *large*) say "$(head -c 3145728 /dev/zero | tr '\0' x)" ;;
    *tools/call*) say $$ ;;
  esac
done
"#;

/// The servers `a` and `b`, each with a source like this.
async fn two_servers(world: &World, source: Value) -> Gateway {
    let server = open_server(&[source]);
    world.gateway_with(json!({"a": server, "b": server}), json!({"limits": {"memory": "32MiB"}})).await
}

/// Takes most of the share of `a`, with a request whose body is never finished.
async fn fill_share(gateway: &Gateway) -> TcpStream {
    let large = gateway.list("a").param("padding", " ".repeat(3 * MIB / 2).into());
    let mut unfinished = connect(&gateway.base).await;
    unfinished.write_all(&large.on_the_wire()[..10_000]).await.unwrap();
    eventually("the share is taken", async || large.clone().open().await.map_or(true, |it| it.status() == 429)).await;
    unfinished
}

async fn only_the_large_result_fails_while_the_share_is_full(gateway: &Gateway) {
    let call = |server, text| gateway.call(server, "echo", json!({"text": text}));
    let small = call("a", "small").await.success();
    let unfinished = fill_share(gateway).await;
    let refused = call("a", "large").await;
    assert_eq!((refused.status, refused.headers.get("retry-after")), (200, None));
    assert_has(&refused.failure(), "no room just now. The outcome is unknown");
    assert_eq!(call("a", "small").await.success(), small);
    assert_eq!(gateway.list("a").await.status, 200);
    call("b", "large").await.success();
    drop(unfinished);
    // Each call gives back all that it took, or these would run out.
    for _ in 0..4 {
        call("a", "large").await.success();
    }
}

#[tokio::test]
async fn a_child_s_line_counts() {
    let world = World::new().await;
    world.write("server.sh", SERVER);
    let gateway = two_servers(&world, json!({"command": ["sh", "server.sh"]})).await;
    only_the_large_result_fails_while_the_share_is_full(&gateway).await;
}

async fn streaming(large: Value) -> (World, MockMcp, Gateway) {
    let (world, upstream) = (World::new().await, MockMcp::start(Era::Modern).await);
    upstream.on("tools/call", move |seen| {
        let is_large = seen.json()["params"]["arguments"]["text"] == "large";
        stream(&[response(seen, if is_large { large.clone() } else { said("small") })])
    });
    let gateway = two_servers(&world, upstream.source(json!({}))).await;
    (world, upstream, gateway)
}

#[tokio::test]
async fn an_event_counts() {
    let (_world, _upstream, gateway) = streaming(said(&"x".repeat(3 * MIB))).await;
    only_the_large_result_fails_while_the_share_is_full(&gateway).await;
}

#[tokio::test]
async fn a_short_result_with_many_values_counts_as_its_tree() {
    let content = json!([{"type": "text", "text": "dense", "_meta": {"a": vec![0; 40_000]}}]);
    let (_world, _upstream, gateway) = streaming(json!({"content": content})).await;
    only_the_large_result_fails_while_the_share_is_full(&gateway).await;
}

#[tokio::test]
async fn log_messages_that_clients_leave_unread_count() {
    let (world, upstream) = (World::new().await, MockMcp::start(Era::Modern).await);
    let log = notification("message", json!({"level": "error", "data": "x".repeat(MIB / 5)}));
    upstream.on("tools/call", move |seen| {
        let mut messages = vec![log.clone(); 60];
        messages.push(response(seen, said("done")));
        stream(&messages)
    });
    let server = toolgate_tests::merged(open_server(&[upstream.source(json!({}))]), json!({"legacy_sse": true}));
    let gateway = world.gateway_with(json!({"a": server}), json!({"limits": {"memory": "16MiB"}})).await;
    // A client that reads gets them all, though together they are more than its share.
    let read = gateway.call("a", "echo", json!({})).revision(LEGACY).await;
    assert_eq!(read.body.matches("notifications/message").count(), 60);
    assert_eq!(gateway.audit(1).await[0]["outcome"], "ok");

    // Over HTTP+SSE, the queue takes them all, so the call ends whether or not they are read.
    let (client, unread) = toolgate_tests::SseClient::open(&gateway, "").await;
    client.send(&gateway, json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "echo"}})).await;
    gateway.audit(2).await;
    let large = gateway.list("a").param("padding", " ".repeat(MIB * 3 / 4).into());
    assert!(large.clone().open().await.map_or(true, |reply| reply.status() == 429));
    drop(unread);
    assert_eq!(large.await.status, 200);
}

#[tokio::test]
async fn a_server_s_cached_tools_leave_room_for_another_s() {
    let (world, upstream) = (World::new().await, MockMcp::start(Era::Modern).await);
    // It is short as text, and counts for over 40 MB, so three fit in a share.
    let tool = |name| json!({"name": name, "inputSchema": {}, "_meta": {"a": vec![0; 80_000]}});
    upstream.gives("tools/list", json!({"tools": [tool("x"), tool("y")], "ttlMs": 600_000}));
    let sources = ["p", "q", "r", "s"].map(|prefix| upstream.source(json!({"prefix": prefix, "name": prefix})));
    let mut gateway = world.gateway(json!({"a": open_server(&sources), "b": open_server(&sources[..1])})).await;
    gateway.log_with("cache of lists has no room").await;
    assert_eq!(gateway.list("a").await.tool_names().len(), 6);
    assert_eq!(gateway.list("b").await.tool_names().len(), 2);
}
