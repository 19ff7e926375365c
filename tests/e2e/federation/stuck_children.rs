//! Child processes that never get ready, or stop reading their input.

use serde_json::json;
use toolgate_tests::{Gateway, World, assert_has, eventually};

use super::support::open_server;

/// Only its first process is faulty: that one says nothing at all, or reads no more once it has listed its tools.
const SERVER: &str = r#"
fault=none
[ -e first ] || { fault=$1; echo $$ > first; }
[ $fault = mute ] && exec sleep 600
answer() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
while read -r line; do
  id=${line#*\"id\":}; id=${id%%,*}
  case $line in
    *server/discover*) answer '"error":{"code":-32601,"message":"unknown"}' ;;
    *'"initialize"'*) answer '"result":{"protocolVersion":"2025-11-25","capabilities":{}}' ;;
    *tools/list*)
      answer '"result":{"tools":[{"name":"run","inputSchema":{"properties":{"text":{}}}}]}'
      [ $fault = deaf ] && exec sleep 600 ;;
    *tools/call*) answer '"result":{"content":[{"type":"text","text":"done"}]}' ;;
  esac
done
"#;

async fn start(fault: &str) -> (World, Gateway) {
    let world = World::new().await;
    world.write("server.sh", SERVER);
    let source = json!({"command": ["sh", "server.sh", fault], "timeout": "1s"});
    let gateway = world.gateway(json!({"a": open_server(&[source])})).await;
    (world, gateway)
}

async fn is_replaced(world: &World, gateway: &mut Gateway) {
    gateway.log_with("has stopped answering").await;
    eventually("a call is answered", async || gateway.call("a", "run", json!({})).await.body.contains("done")).await;
    let first = std::fs::read_to_string(world.folder().join("first")).unwrap();
    assert!(!std::path::Path::new("/proc").join(first.trim()).exists());
}

#[tokio::test]
async fn a_child_that_never_finishes_starting_is_replaced() {
    let (world, mut gateway) = start("mute").await;
    is_replaced(&world, &mut gateway).await;
}

#[tokio::test]
async fn a_child_whose_input_is_stuck_fails_its_calls_in_time_and_is_replaced() {
    let (world, mut gateway) = start("deaf").await;
    // The first fills the pipe and the queue, and the second finds no place in that.
    let call = gateway.call("a", "run", json!({"text": "x".repeat(2 << 20)}));
    let replies = tokio::join!(call.clone(), call);
    for reply in [replies.0, replies.1] {
        assert_has(&reply.failure(), "did not answer within");
    }
    is_replaced(&world, &mut gateway).await;
}
