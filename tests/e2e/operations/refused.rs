//! A configuration that is refused starts nothing, and is tried again only when a file that it depends on changes.

use std::time::Duration;

use serde_json::{Value, json};
use toolgate_tests::{Answer, MockApi, World, eventually, merged, metric_becomes, serves, with_admin};

use super::support::*;

/// Long enough for several polls of files, and for a retry of anything that failed.
const QUIET_TIME: Duration = Duration::from_millis(1500);

/// One of each thing that a gateway starts or fetches for a configuration.
struct Outside {
    world: World,
    mcp_server: MockApi,
    spec_host: MockApi,
    key_host: MockApi,
}

impl Outside {
    async fn new() -> Self {
        Self {
            world: World::new().await,
            mcp_server: MockApi::start().await,
            spec_host: MockApi::start().await,
            key_host: MockApi::start().await,
        }
    }

    /// Uses all of them, beside the server `a`.
    fn config(&self, a: Value) -> Value {
        let open = |source: Value| json!({"auth": "anonymous", "sources": [source]});
        let servers = json!({
            "a": a,
            "child": open(json!({"command": ["sh", "-c", "echo started >> starts"]})),
            "relay": open(json!({"mcp": self.mcp_server.url})),
            "remote": self.world.open_server(json!({"openapi": self.spec_host.url})),
        });
        let issuers = json!({"other": {"url": self.key_host.url, "jwks_url": self.key_host.url}});
        self.world.config(servers, json!({"listen": "127.0.0.1:0", "issuers": issuers}))
    }

    fn reached(&self) -> Vec<&'static str> {
        let all = [
            ("child", self.world.folder().join("starts").exists()),
            ("MCP server", self.mcp_server.count() > 0),
            ("spec URL", self.spec_host.count() > 0),
            ("keys", self.key_host.count() > 0),
        ];
        all.into_iter().filter(|(_, is_reached)| *is_reached).map(|(name, _)| name).collect()
    }
}

fn denying(server: Value, tool: &str) -> Value {
    merged(server, json!({"deny": [{"tools": {"names": [tool]}}]}))
}

#[tokio::test]
async fn nothing_is_started_or_fetched_until_the_change_is_adopted() {
    let outside = Outside::new().await;
    let good = outside.world.open_server(json!({}));
    let mut gateway = outside.world.gateway(json!({"a": good})).await;

    gateway.rewrite_config(outside.config(denying(good.clone(), "mistyped")));
    gateway.log_with("mistyped").await;
    gateway.signal("HUP");
    tokio::time::sleep(QUIET_TIME).await;
    assert_eq!(outside.reached(), [""; 0]);

    gateway.rewrite_config(outside.config(good));
    eventually("everything is reached", async || outside.reached().len() == 4).await;
}

#[tokio::test]
async fn nothing_is_started_or_fetched_by_a_gateway_that_refuses_to_start() {
    let outside = Outside::new().await;
    let config = outside.config(denying(outside.world.open_server(json!({})), "mistyped"));
    let output = outside.world.run(&config, "serve", &[]).await;
    assert!(output.stderr.contains("mistyped"), "{output:?}");
    assert_eq!(outside.reached(), [""; 0]);
}

#[tokio::test]
async fn other_changes_lead_to_no_new_attempt_and_a_change_of_its_spec_does() {
    let world = World::new().await;
    let host = MockApi::start().await;
    host.answer(Answer::bytes("application/json", spec(&["one"])));
    let remote = world.open_server(json!({"openapi": host.url, "refresh": "100ms"}));
    world.write("servers/notes.txt", "");
    let settings = with_admin(json!({"servers_dir": "servers"}));
    let mut gateway = world.gateway_with(json!({"remote": remote}), settings.clone()).await;

    // Each attempt loads this spec, and so logs that it skips a path.
    let mut lacking: Value = serde_json::from_str(&spec(&["kept"])).unwrap();
    lacking["paths"]["/broken"] = json!({"$ref": "#/nowhere"});
    world.write("new.json", lacking.to_string());
    let added = denying(world.open_server(json!({"openapi": "new.json"})), "denied");
    gateway.rewrite_config(world.config(json!({"remote": remote, "added": added}), settings));
    gateway.log_with("the changed configuration is refused").await;

    host.answer(Answer::bytes("application/json", spec(&["two"])));
    serves(&gateway, "remote", &["two"]).await;
    world.write("own.json", spec(&["own"]));
    world.write("servers/own.json", world.open_server(json!({"openapi": "../own.json"})).to_string());
    serves(&gateway, "own", &["own"]).await;
    tokio::time::sleep(QUIET_TIME).await;
    assert_eq!(gateway.log().lines().filter(|line| line.contains("skipped")).count(), 1, "{}", gateway.log());
    metric_becomes(&gateway, "config_stale", 1.0).await;

    world.write("new.json", spec(&["kept", "denied"]));
    serves(&gateway, "added", &["kept"]).await;
    metric_becomes(&gateway, "config_stale", 0.0).await;
}

#[tokio::test]
async fn a_rule_that_comes_before_its_tool_is_adopted_when_the_served_spec_gets_the_tool() {
    let world = World::new().await;
    world.write("spec.json", spec(&["one"]));
    let server = world.open_server(json!({"openapi": "spec.json"}));
    let mut gateway = world.gateway(json!({"a": server})).await;
    gateway.rewrite_config(world.config(json!({"a": denying(server, "denied")}), json!({})));
    gateway.log_with("the changed configuration is refused").await;

    world.write("spec.json", spec(&["one", "two", "denied"]));
    serves(&gateway, "a", &["one", "two"]).await;
}
