//! No tool is served without a binding by accident, whether from the start or after a change of its spec.

use serde_json::{Value, json};
use toolgate_tests::{Gateway, World, assert_has, eventually, merged, names, spec_with};

/// Writes a spec of reads, each with these query parameters.
fn publish(world: &World, tools: &[(&str, &[&str])]) {
    let parameter = |name: &&str| json!({"name": name, "in": "query", "schema": {"type": "string"}});
    let operation = |keys: &[&str]| json!({"parameters": keys.iter().map(parameter).collect::<Value>()});
    world
        .write("spec.json", spec_with(tools.iter().map(|(name, keys)| (*name, operation(keys))).collect()).to_string());
}

fn server(world: &World, changes: Value) -> Value {
    let bind = json!({"tenant_id": {"claim": "tenant"}, "user_id": {"claim": "sub"}});
    world.server(json!({"sources": [world.source(merged(json!({"openapi": "spec.json", "bind": bind}), changes))]}))
}

fn token(world: &World) -> String {
    world.token("a", json!({"tenant": "acme", "sub": "ann"}))
}

async fn target_of(world: &World, gateway: &Gateway, tool: &str) -> String {
    gateway.call("a", tool, json!({})).token(&token(world)).await.success();
    world.api.take_one().target
}

const BOTH: &[&str] = &["tenant_id", "user_id"];

#[tokio::test]
async fn a_tool_that_no_binding_reaches_is_skipped_unless_unbound_names_it() {
    let world = World::new().await;
    publish(&world, &[("orders", BOTH), ("status", &[]), ("everything", &[])]);
    // A rule may name a skipped tool.
    let rules = json!({"confirm": [{"tools": {"names": ["everything"]}}]});
    let servers = json!({"a": merged(server(&world, json!({"unbound": {"names": ["st*"]}})), rules)});
    let mut gateway = world.gateway(servers.clone()).await;
    gateway.log_with("skipped, as no binding reaches them: everything;").await;
    assert_eq!(names(&gateway.list("a").token(&token(&world)).await), "orders status");
    assert_eq!(gateway.call("a", "everything", json!({})).token(&token(&world)).await.error(), (200, -32602));

    let output = world.run(&world.config(servers, json!({})), "check", &["--strict"]).await;
    assert_eq!(output.code, 1);
    assert_has(&output.stdout, "a: 2 tools, 1 skipped");
}

#[tokio::test]
async fn an_unbound_that_does_nothing_is_reported() {
    let world = World::new().await;
    publish(&world, &[("orders", BOTH)]);
    let unbound = json!({"unbound": {"names": ["mistyped"]}});
    let without_bind = world.server(json!({"sources": [world.source(unbound.clone())]}));
    for (server, message) in [
        (server(&world, unbound), "unbound.names: `mistyped` matches no tool"),
        (server(&world, json!({"unbound": {"names": ["orders"]}})), "every binding reaches `orders`"),
        (server(&world, json!({"unbound": {}})), "unbound: this selects every tool"),
        (without_bind, "unbound: this is only for"),
    ] {
        let output = world.run(&world.config(json!({"a": server}), json!({})), "check", &["--strict"]).await;
        assert_eq!(output.code, 1);
        assert_has(&(output.stdout + &output.stderr), message);
    }
}

#[tokio::test]
async fn a_spec_that_takes_a_binding_from_a_served_tool_waits_until_the_configuration_agrees() {
    let rebound = json!({"tenant_id": {"claim": "tenant"}, "user_id": {"claim": "sub"}, "org_id": {"claim": "tenant"}});
    let cases: [(&[&str], _, _); 3] = [
        (&["org_id", "user_id"], json!({"bind": rebound}), "/invoices?org_id=acme&user_id=ann"),
        (&["user_id"], json!({"unbound": {"names": ["invoices"]}}), "/invoices?user_id=ann"),
        (&["org_id"], json!({"unbound": {"names": ["invoices"]}}), "/invoices"),
    ];
    for (parameters, agreement, target) in cases {
        let world = World::new().await;
        publish(&world, &[("orders", BOTH), ("invoices", BOTH)]);
        let first = server(&world, json!({"unbound": {"names": ["*"]}}));
        let mut gateway = world.gateway(json!({"a": first})).await;
        publish(&world, &[("orders", BOTH), ("invoices", parameters)]);
        gateway.log_with("this would no longer reach the tool `invoices`").await;

        // Another edit of the server is no agreement.
        let edited = merged(first, json!({"deny": [{"tools": {"names": ["orders"]}}]}));
        gateway.rewrite_config(world.config(json!({"a": edited}), json!({})));
        eventually("the edit applies", async || names(&gateway.list("a").token(&token(&world)).await) == "invoices")
            .await;
        assert_eq!(target_of(&world, &gateway, "invoices").await, "/invoices?tenant_id=acme&user_id=ann");

        gateway.rewrite_config(world.config(json!({"a": server(&world, agreement)}), json!({})));
        eventually("the new spec applies", async || target_of(&world, &gateway, "invoices").await == target).await;
    }
}
