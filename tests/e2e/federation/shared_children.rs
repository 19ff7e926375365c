//! What one caller's call to a child process must not do to another's.

use serde_json::json;
use toolgate_tests::{Gateway, LEGACY, Rpc, World, assert_has, eventually};

/// An older server. `ask` logs, asks a question, and tells what it was answered. `hold` is answered after `huge`.
const SERVER: &str = r#"
answer() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
say() { answer "\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
padding() { head -c 20000 /dev/zero | tr '\0' x; }
ask() {
  printf '{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"error","data":"private"}}\n'
  printf '{"jsonrpc":"2.0","method":"elicitation/create","params":{"message":"%s"},"id":"q"}\n' "$1"
  read -r reply
  say "$(echo "$reply" | tr -d '"')"
}
while read -r line; do
  id=${line#*\"id\":}; id=${id%%,*}
  case $line in
    *server/discover*) answer '"error":{"code":-32601,"message":"unknown"}' ;;
    *'"initialize"'*) answer '"result":{"protocolVersion":"2025-11-25","capabilities":{}}' ;;
    *tools/list*) answer '"result":{"tools":[{"name":"run","inputSchema":{"properties":{"do":{}}}}]}' ;;
    *'"identify"'*) say $$ ;;
    *'"hang"'*) sleep 600 ;;
    *'"ask"'*) ask Who ;;
    *'"ask at length"'*) ask "$(padding)" ;;
    *'"hold"'*) held=$id; touch holding ;;
    *'"huge"'*)
      printf '{"result":{"id":%s,"text":"%s"},"jsonrpc":"2.0","id":%s}\n' "$held" "$(padding)" "$id"
      id=$held; say released ;;
  esac
done
"#;

struct Shared {
    world: World,
    gateway: Gateway,
}

impl Shared {
    async fn start(timeout: &str) -> Self {
        let world = World::new().await;
        world.write("server.sh", SERVER);
        let source = json!({"command": ["sh", "server.sh"], "timeout": timeout});
        let servers = json!({"a": world.server(json!({"sessions": {}, "sources": [source]}))});
        let gateway = world.gateway_with(servers, json!({"limits": {"upstream_reply": "8KiB"}})).await;
        Self { world, gateway }
    }

    fn call(&self, subject: &str, action: &str) -> Rpc {
        let token = self.world.token("a", json!({"sub": subject}));
        self.gateway.call("a", "run", json!({"do": action})).revision(LEGACY).token(&token)
    }
}

#[tokio::test]
async fn a_hung_child_is_replaced() {
    let mut shared = Shared::start("1s").await;
    let first = shared.call("bob", "identify").await.success();
    assert_has(&shared.call("ann", "hang").await.failure(), "did not answer");
    shared.gateway.log_with("has stopped answering").await;
    assert_ne!(shared.call("bob", "identify").await.success(), first);
    assert!(!std::path::Path::new("/proc").join(first).exists());
}

#[tokio::test]
async fn a_child_that_leaves_one_tool_unanswered_is_kept() {
    let shared = Shared::start("1s").await;
    let first = shared.call("bob", "identify").await.success();
    for _ in 0..8 {
        assert_has(&shared.call("ann", "hold").await.failure(), "did not answer");
    }
    assert_eq!(shared.call("bob", "identify").await.success(), first);
}

#[tokio::test]
async fn an_oversized_result_or_question_fails_only_its_own_call() {
    let shared = Shared::start("20s").await;
    let first = shared.call("bob", "identify").await.success();
    let held = tokio::spawn(shared.call("bob", "hold").into_future());
    eventually("the call has arrived", async || shared.world.folder().join("holding").exists()).await;
    assert_has(&shared.call("ann", "huge").await.failure(), "over the limit of 8");
    assert_eq!(held.await.unwrap().success(), "released");
    assert_has(&shared.call("ann", "ask at length").await.success(), "too large");
    assert_eq!(shared.call("ann", "identify").await.success(), first);
}

#[tokio::test]
async fn questions_and_log_messages_are_relayed_only_while_the_child_has_had_one_caller() {
    let shared = Shared::start("20s").await;
    let alone = shared.call("ann", "ask").await;
    assert_has(&alone.body, "private");
    // The question got as far as the caller's client, which has no session to be asked in.
    assert_has(&alone.success(), "The client cannot be asked");
    for subject in ["bob", "ann"] {
        let reply = shared.call(subject, "ask").await;
        assert_has(&reply.success(), "cannot tell which call");
        assert!(!reply.body.contains("private"), "{reply:?}");
    }
}
