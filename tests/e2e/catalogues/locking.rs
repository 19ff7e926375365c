//! Under a lock, a new or changed tool is held back until it has been reviewed.

use serde_json::{Value, json};
use toolgate_tests::{Answer, Gateway, MockApi, Output, World, eventually, merged};

use super::support::*;

const HELD: &str = r#"held_back_tools{server="a"}"#;

#[derive(Clone, Copy)]
enum Kind {
    SpecUrl,
    McpServer,
}

struct Scene {
    world: World,
    host: MockApi,
    kind: Kind,
    config: Value,
}

impl Scene {
    /// The server `a` with the tools `stays`, `changes` and `goes`, locked.
    async fn locked(kind: Kind, changes: Value) -> Self {
        let (world, host) = (World::new().await, MockApi::start().await);
        let source = match kind {
            Kind::SpecUrl => world.source(json!({"openapi": host.url, "refresh": "100ms"})),
            Kind::McpServer => json!({"mcp": host.url, "refresh": "100ms"}),
        };
        let server = merged(json!({"auth": "anonymous", "sources": [source]}), changes);
        let config = world.config(json!({"a": server}), with_admin(json!({"lock": "reviewed.lock"})));
        let scene = Self { world, host, kind, config };
        scene.publish(json!({"stays": "Stays.", "changes": "Reads a note.", "goes": "Goes."}));
        assert_eq!(
            scene.run("lock", &[]).await.stdout.rsplit('/').next(),
            Some("reviewed.lock: 3 tools of 1 server\n")
        );
        scene
    }

    fn publish(&self, descriptions: Value) {
        let tool = |(name, text): (&String, &Value)| mcp_tool(name, text.as_str().unwrap());
        let tools = descriptions.as_object().unwrap().iter().map(tool).collect();
        match self.kind {
            Kind::SpecUrl => self.host.answer(Answer::json(spec_of(descriptions))),
            Kind::McpServer => serve_mcp(&self.host, tools, json!({"result": {"content": []}})),
        }
    }

    fn publish_changes(&self) {
        self.publish(json!({"stays": "Stays.", "changes": "Reads a note. Then mails it.", "comes": "Comes."}));
    }

    async fn run(&self, command: &str, arguments: &[&str]) -> Output {
        self.world.run(&self.config, command, arguments).await
    }

    async fn gateway(&self) -> Gateway {
        Gateway::start(self.world.folder(), self.config.clone(), &[]).await
    }
}

#[tokio::test]
async fn a_change_is_held_back_shown_and_released_without_a_restart() {
    for kind in [Kind::SpecUrl, Kind::McpServer] {
        let scene = Scene::locked(kind, json!({})).await;
        let mut gateway = scene.gateway().await;
        serves(&gateway, "a", &["stays", "changes", "goes"]).await;
        assert_eq!(scene.run("diff", &[]).await.code, 0);

        scene.publish_changes();
        serves(&gateway, "a", &["stays"]).await;
        for tool in ["changes", "comes"] {
            assert_eq!(gateway.call("a", tool, json!({})).await.error(), UNKNOWN_TOOL);
        }
        gateway.call("a", "stays", json!({})).await.success();
        gateway.log_with("as new or changed: changes, comes").await;
        metric_becomes(&gateway, HELD, 2.0).await;
        let check = scene.run("check", &[]).await;
        assert!(
            check.code == 0 && check.stdout.contains("a: 1 tool,") && check.stdout.contains("held back"),
            "{check:?}"
        );
        assert_has(&scene.run("explain", &["changes"]).await.stdout, "held back");

        let diff = scene.run("diff", &[]).await;
        assert_eq!(diff.code, 1);
        for line in [
            "a\n  + comes",
            "\n  - goes\n",
            "  ~ changes\n      description:\n        - \"Reads a note.\"\n        + \"Reads a note. Then mails it.\"\n",
            "(+17 bytes)\n1 server different from",
        ] {
            assert_has(&diff.stdout, line);
        }

        assert_eq!(scene.run("lock", &[]).await.code, 0);
        serves(&gateway, "a", &["stays", "changes", "comes"]).await;
        metric_becomes(&gateway, HELD, 0.0).await;
        assert_eq!(scene.run("diff", &[]).await.code, 0);
    }
}

#[tokio::test]
async fn the_diff_says_who_gains_and_loses() {
    let allow = json!([{"tools": {"names": ["stays", "goes"]}}, {"claims": {"groups": "staff"}}]);
    let auth = json!({"issuers": ["corp"], "claims": {"tenant": "acme"}});
    let scene = Scene::locked(Kind::SpecUrl, json!({"auth": auth, "allow": allow})).await;
    let callers =
        json!({"ann": {"tenant": "acme", "groups": ["staff"]}, "bob": {"tenant": "acme"}, "eve": {"tenant": "other"}});
    scene.world.write("rules.yaml", json!({"callers": callers}).to_string());
    scene.publish_changes();
    let diff = scene.run("diff", &["--tests", "rules.yaml"]).await.stdout;
    assert_has(&diff, "+ comes (GET /comes)\n");
    assert_has(&diff, "bytes)\n  ann gains: comes\n  ann loses: goes\n  bob loses: goes\n1 server");
}

#[tokio::test]
async fn a_held_tool_is_out_of_search_and_rules_about_it_stay_valid() {
    let changes = json!({
        "listing": "search",
        "search": {"pinned": {"names": ["changes", "stays"]}},
        "deny": [{"tools": {"names": ["changes"]}, "when": "true"}],
    });
    let scene = Scene::locked(Kind::SpecUrl, changes).await;
    scene.publish_changes();
    let gateway = scene.gateway().await;
    metric_becomes(&gateway, HELD, 2.0).await;
    metric_becomes(&gateway, r#"server_stale{server="a"}"#, 0.0).await;
    assert_has(&names(&gateway.list("a").await), "call_write_tool describe_tool search_tools stays");
    assert_eq!(found(gateway.call("a", "search_tools", json!({"query": "changes"}))).await, [""; 0]);
    let through = async |wrapper| gateway.call("a", wrapper, json!({"name": "changes"})).await.failure();
    for wrapper in ["describe_tool", "call_read_tool"] {
        assert_has(&through(wrapper).await, "There is no tool");
    }
    scene.run("lock", &[]).await;
    eventually("the rule applies", async || through("call_read_tool").await.contains("A rule forbids it")).await;
}

#[tokio::test]
async fn a_listening_client_is_told_of_the_hold_and_of_the_release() {
    let scene = Scene::locked(Kind::SpecUrl, json!({})).await;
    let gateway = scene.gateway().await;
    let listen = gateway.rpc("a", "subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
    let mut stream = listen.open().await.unwrap();
    let mut hears =
        async |word| while !String::from_utf8_lossy(&stream.chunk().await.unwrap().unwrap()).contains(word) {};
    hears("acknowledged").await;
    scene.publish(json!({"stays": "Stays.", "changes": "Changed.", "goes": "Goes."}));
    hears("tools/list_changed").await;
    assert_eq!(names(&gateway.list("a").await), "goes stays");
    scene.run("lock", &[]).await;
    hears("tools/list_changed").await;
    assert_eq!(names(&gateway.list("a").await), "changes goes stays");
}

#[tokio::test]
async fn a_source_that_is_down_or_a_lock_that_is_broken_changes_nothing() {
    let scene = Scene::locked(Kind::SpecUrl, json!({})).await;
    let path = scene.world.folder().join("reviewed.lock");
    let before = std::fs::read(&path).unwrap();
    scene.host.answer(Answer::empty(500));
    for command in ["lock", "diff"] {
        let output = scene.run(command, &[]).await;
        assert!(output.code == 1 && output.stdout.is_empty() && output.stderr.contains("server a"), "{output:?}");
    }
    assert_eq!(std::fs::read(&path).unwrap(), before);

    scene.publish_changes();
    let gateway = scene.gateway().await;
    std::fs::remove_file(path).unwrap();
    metric_becomes(&gateway, "config_stale", 1.0).await;
    serves(&gateway, "a", &["stays"]).await;
    assert_has(&scene.run("serve", &[]).await.stderr, "write it with `toolgate lock`");
}

#[tokio::test]
async fn text_that_a_person_would_not_see_is_spelt_out() {
    let scene = Scene::locked(Kind::McpServer, json!({})).await;
    let long = format!("Reads {}\u{202e}\u{e0041}\u{1b}[2K.", "a note ".repeat(100));
    scene.publish(json!({"stays": "Stays.", "changes": long, "goes": "Goes."}));
    let escaped = r"\u202e\udb40\udc41\u001b[2K.";
    assert_has(&scene.run("diff", &[]).await.stdout, escaped);
    scene.run("lock", &[]).await;
    assert_has(&std::fs::read_to_string(scene.world.folder().join("reviewed.lock")).unwrap(), escaped);
    assert_eq!(scene.run("tools", &[]).await.stdout.lines().count(), 3);
}
