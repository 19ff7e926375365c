//! Upstreams that are child processes.

use serde_json::{Value, json};
use toolgate_tests::{Gateway, World, assert_has, eventually};

use super::support::open_server;

/// An older server. It starts a helper that keeps its output open, and notes the end of its input in a file.
const SERVER: &str = r#"
sleep 60 &
echo "starting with $KEY" >&2
echo "not JSON"
answer() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
say() { answer "\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]}"; }
while read -r line; do
  id=${line#*\"id\":}; id=${id%%,*}
  case $line in
    *server/discover*) [ "$1" = silent ] || answer '"error":{"code":-32601,"message":"unknown"}' ;;
    *'"initialize"'*) answer '"result":{"protocolVersion":"2024-11-05","capabilities":{}}' ;;
    *tools/list*) answer '"result":{"tools":[{"name":"run","inputSchema":{"properties":{"do":{}}}}]}' ;;
    *'"show"'*) say "$(env | cut -d= -f1 | grep -Ev '^(PWD|OLDPWD|SHLVL|_)$' | sort | xargs) $PLAIN $KEY" ;;
    *'"identify"'*) say "$$ $!" ;;
    *'"crash"'*) exit 3 ;;
  esac
done
touch input-ended
"#;

async fn start(mode: &str) -> (World, Gateway) {
    let world = World::new().await;
    world.write("server.sh", SERVER);
    let source = json!({"command": ["sh", "server.sh", mode], "env": {"PLAIN": "word", "KEY": {"env": "GATE_SECRET"}}});
    let config = world.config(json!({"a": open_server(&[source])}), json!({}));
    let usual = ["HOME", "LOGNAME", "SHELL", "USER"].map(|name| (name, "/nowhere"));
    let variables = [&usual[..], &[("TERM", "() { :; }"), ("GATE_SECRET", "a-long-secret")]].concat();
    let gateway = Gateway::start(world.folder(), config, &variables).await;
    (world, gateway)
}

fn doing(action: &str) -> Value {
    json!({"do": action})
}

/// The ids of the child and of its helper.
async fn processes(gateway: &Gateway) -> String {
    gateway.call("a", "run", doing("identify")).await.success()
}

async fn all_end(processes: &str) {
    let has_ended = |id: &str| {
        // A zombie has ended too, whether or not anything collects it.
        std::fs::read_to_string(format!("/proc/{id}/stat")).map_or(true, |stat| stat.contains(") Z "))
    };
    eventually("the child and its helper have ended", async || processes.split(' ').all(has_ended)).await;
}

#[tokio::test]
async fn a_child_gets_only_the_usual_variables_and_its_own_and_its_standard_error_is_logged() {
    let (_world, mut gateway) = start("silent").await;
    assert_eq!(
        gateway.call("a", "run", doing("show")).await.success(),
        "HOME KEY LOGNAME PATH PLAIN SHELL USER word [secret]"
    );
    assert!(!gateway.log_with("stderr: starting with [secret]").await.contains("a-long-secret"));
}

#[tokio::test]
async fn a_crash_fails_the_call_and_the_next_call_has_a_new_child() {
    let (_world, mut gateway) = start("").await;
    let first = processes(&gateway).await;
    assert_has(&gateway.call("a", "run", doing("crash")).await.failure(), "closed the connection");
    assert_ne!(processes(&gateway).await, first);
    all_end(&first).await;
    gateway.log_with("exit status: 3").await;
}

#[tokio::test]
async fn a_child_outlives_a_reload_of_other_servers_and_ends_with_its_source() {
    let (world, gateway) = start("").await;
    let first = processes(&gateway).await;
    let mut config: Value = serde_json::from_slice(&std::fs::read(&gateway.config_file).unwrap()).unwrap();
    config["servers"]["b"] = world.open_server(json!({}));
    gateway.rewrite_config(config.clone());
    eventually("the other server is there", async || gateway.list("b").await.status == 200).await;
    assert_eq!(processes(&gateway).await, first);

    config["servers"]["a"] = world.open_server(json!({}));
    gateway.rewrite_config(config);
    all_end(&first).await;
    assert!(world.folder().join("input-ended").exists());
}

#[tokio::test]
async fn a_child_and_what_it_started_end_with_the_gateway() {
    let (world, mut gateway) = start("").await;
    let running = processes(&gateway).await;
    gateway.signal("TERM");
    assert!(gateway.ended().await.success());
    assert!(world.folder().join("input-ended").exists());
    all_end(&running).await;
}
