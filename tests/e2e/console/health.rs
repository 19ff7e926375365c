//! Health, as the console, the metrics and `check` tell it, and pages that stay true.

use serde_json::{Value, json};
use toolgate_tests::{
    Answer, MODERN, MockApi, PostgresServer, World, assert_has, consented, eventually, mcp_tool, merged,
    metric_becomes, run_peer, serve_mcp,
};

use super::support::{Console, column, for_platform_team};

/// Servers that load, each with something wrong.
struct Ailing {
    console: Console,
    _hosts: [MockApi; 2],
}

impl Ailing {
    async fn start() -> Self {
        let (world, failing, upstream) = (World::new().await, MockApi::start().await, MockApi::start().await);
        failing.answer(Answer::empty(503));
        serve_mcp(&upstream, json!([mcp_tool("fine", "A tool."), {"name": "odd", "inputSchema": 7}]), json!({}));
        let get = |number| (format!("/{number}"), json!({"get": {"operationId": format!("get{number}")}}));
        let spec = |paths: Value| json!({"openapi": "3.1.1", "info": {"title": "T", "version": "1"}, "paths": paths});
        world.write("big.json", spec((0..129).map(get).collect()).to_string());
        let relay = |url: &str| json!({"auth": "anonymous", "sources": [{"mcp": url}]});
        let servers = json!({
            "big": world.open_server(json!({"openapi": "big.json"})),
            "failing": world.server(json!({"sources": [world.source(json!({"base_url": failing.url}))]})),
            "keyless": world.server(json!({"auth": {"issuers": ["lost"]}})),
            "relay": relay(&upstream.url),
            "toolless": world.open_server(json!({"exclude": {"methods": ["GET", "POST", "DELETE"]}})),
            "unreachable": relay(&failing.url),
            "well": world.open_server(json!({})),
        });
        let issuers = json!({
            "corp": {"url": world.issuer.url, "jwks_file": "corp.jwks.json"},
            "lost": {"url": "https://lost.example", "jwks_url": failing.url},
        });
        let config = json!({"servers": servers, "issuers": issuers, "lock": null});
        let console = Console::start_with(world, config).await;
        for caller in 0..12 {
            let token = console.world.token("failing", json!({"sub": format!("user-{caller}")}));
            console
                .gateway
                .call("failing", "getOrder", json!({"tenant": "t", "id": caller}))
                .token(&token)
                .await
                .failure();
        }
        Self { console, _hosts: [failing, upstream] }
    }
}

async fn browse(console: &Console, script: &str, given: Value) {
    let own = json!({"url": console.url, "pid": console.gateway.pid(), "folder": console.world.folder()});
    run_peer(&format!("console/{script}.ts"), &merged(own, given)).await;
}

#[tokio::test]
async fn the_console_the_metrics_and_check_agree_on_faults_and_warnings() {
    let Ailing { console, .. } = &Ailing::start().await;
    let checked = console.gateway.command("check").await.stdout;

    for (id, health, fault) in [
        ("failing", "degraded", "circuit_open"),
        ("keyless", "down", "issuer_without_keys"),
        ("toolless", "degraded", "no_tools"),
        ("unreachable", "degraded", "outage"),
    ] {
        let server = console.get(&format!("/api/servers/{id}")).await.message();
        assert_eq!(server["health"], health, "{server}");
        assert!(column(&server["faults"], "kind").as_array().unwrap().contains(&json!(fault)), "{server}");
        metric_becomes(&console.gateway, &format!(r#"server_healthy{{server="{id}"}}"#), 0.0).await;
        metric_becomes(&console.gateway, &format!(r#"server_fault{{server="{id}",fault="{fault}"}}"#), 1.0).await;
    }
    metric_becomes(&console.gateway, r#"server_healthy{server="well"}"#, 1.0).await;
    metric_becomes(&console.gateway, r#"skipped_operations{server="relay"}"#, 1.0).await;
    for line in ["degraded: it serves no tools", "down: no token can be checked", "relay: 1 tool, 1 skipped"] {
        assert_has(&checked, line);
    }
    let warnings = console.get("/api/servers/big").await.message()["warnings"].take();
    assert_has(warnings[0].as_str().unwrap(), "too big");
    assert_has(&checked, warnings[0].as_str().unwrap());
    assert_eq!(console.get("/api/servers?filter=nothing").await.status, 400);
}

#[tokio::test]
async fn a_server_of_prompts_alone_is_healthy_and_one_of_nothing_is_not() {
    let (world, prompts, empty) = (World::new().await, MockApi::start().await, MockApi::start().await);
    serve_mcp(&empty, json!([]), json!({}));
    prompts.answer_with(|seen| {
        let result =
            json!({"supportedVersions": [MODERN], "capabilities": {"prompts": {}}, "tools": [], "prompts": []});
        Answer::json(json!({"jsonrpc": "2.0", "id": seen.json()["id"], "result": result}))
    });
    let relay = |host: &MockApi| json!({"auth": "anonymous", "sources": [{"mcp": host.url}]});
    let servers = json!({"prompts": relay(&prompts), "empty": relay(&empty)});
    let console = Console::start_with(world, json!({"servers": servers, "lock": null})).await;
    metric_becomes(&console.gateway, r#"server_healthy{server="prompts"}"#, 1.0).await;
    metric_becomes(&console.gateway, r#"server_fault{server="empty",fault="no_tools"}"#, 1.0).await;
}

#[tokio::test]
async fn a_tool_that_an_upstream_lists_wrongly_does_not_fail_a_strict_check() {
    let (world, upstream) = (World::new().await, MockApi::start().await);
    serve_mcp(&upstream, json!([mcp_tool("fine", "A tool."), {"name": "odd", "inputSchema": 7}]), json!({}));
    let servers = json!({"relay": {"auth": "anonymous", "sources": [{"mcp": upstream.url}]}});
    assert_has(&world.run(&json!({"servers": servers}), "check", &["--strict"]).await.success(), "skipped in");
}

#[tokio::test]
#[ignore = "needs node and chromium"]
async fn faults_and_findings_are_shown_sorted_up_and_filtered() {
    let Ailing { console, .. } = &Ailing::start().await;

    browse(console, "faults", json!({})).await;
}

#[tokio::test]
#[ignore = "needs node, chromium and PostgreSQL"]
async fn an_outage_of_the_database_is_a_fault_of_the_servers_that_need_it() {
    let (world, mut postgres) = (World::new().await, PostgresServer::running().await);
    world.write("database.url", postgres.url());
    world.write("state.key", "0123456789abcdef".repeat(4));
    let keyed = world.server(json!({"auth": {"issuers": ["corp"], "api_keys": true}}));
    let config = json!({
        "servers": {"keyed": keyed, "plain": world.server(json!({}))},
        "database": {"postgres_url": {"file": "database.url"}},
        "state_keys": [{"file": "state.key"}],
    });
    let console = Console::start_with(world, config).await;
    metric_becomes(&console.gateway, r#"server_healthy{server="keyed"}"#, 1.0).await;

    postgres.stop();

    browse(&console, "database", json!({})).await;
}

#[tokio::test]
#[ignore = "needs node and chromium"]
async fn pages_follow_changes_and_say_when_they_are_old() {
    let world = World::new().await;
    let server = world.open_server(json!({"openapi": world.folder().join("orders.yaml")}));
    world.write("servers/acme copy.yaml", server.to_string());
    world.write("servers/mended.yaml", "{");
    let config = json!({"servers": {"main": server}, "servers_dir": "servers", "console": for_platform_team()});
    let console = Console::start_with(world, config).await;
    let expired = console.world.issuer.token(json!({"aud": "https://mcp.example/console", "exp": 1_000_000_000}));

    let given = json!({"operator": console.console_token("platform"), "expired": expired, "server": server});
    browse(&console, "freshness", given).await;
}

#[tokio::test]
#[ignore = "needs node and chromium"]
async fn activity_counts_a_confirmed_call_once_keeps_it_beside_a_busy_server_and_is_paged() {
    let console = Console::start(json!({})).await;
    let deletion = console.gateway.call("acme", "deleteOrder", json!({"id": 7})).token(&console.acme_token("write"));
    consented(deletion.clone()).await(deletion).await.success();
    for number in 1..=1010 {
        console.gateway.call("odd", &format!("tool-{number}"), json!({})).await;
    }
    eventually("the chart has the call", async || {
        let points = column(&console.get("/api/history?server=acme").await.message()["points"], "calls");
        points.as_array().unwrap().iter().filter_map(Value::as_u64).sum::<u64>() == 1
    })
    .await;

    browse(&console, "activity", json!({})).await;
}
