//! Whose instructions a caller gets.

use serde_json::{Value, json};
use toolgate_tests::{Gateway, LEGACY, MODERN, World, assert_has, merged, spec_with};

use super::mock::{Era, MockMcp};

async fn upstream_with(era: Era, instructions: &str) -> MockMcp {
    let upstream = MockMcp::start(era).await;
    let hello = json!({"capabilities": {"tools": {}, "prompts": {}}, "instructions": instructions});
    upstream.gives("server/discover", merged(hello.clone(), json!({"supportedVersions": [MODERN]})));
    upstream.gives("initialize", merged(hello, json!({"protocolVersion": LEGACY, "serverInfo": {"name": "Bells"}})));
    upstream.gives("prompts/list", json!({"prompts": [{"name": "chime"}]}));
    upstream
}

/// Both eras of client get the same.
async fn instructions(gateway: &Gateway, server: &str, token: &str) -> Value {
    let hello = json!({"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    let older = gateway.rpc(server, "initialize", hello).revision(LEGACY).token(token).await.result();
    let mut newer = gateway.rpc(server, "server/discover", json!({})).token(token).await.result();
    assert_eq!(older["instructions"], newer["instructions"]);
    newer["instructions"].take()
}

#[tokio::test]
async fn a_caller_gets_the_instructions_of_the_sources_of_which_they_see_anything() {
    let world = World::new().await;
    let (bells, vault) = (upstream_with(Era::Sessionless, "Ring.").await, upstream_with(Era::Modern, "Lock.").await);
    let server = world.server(json!({
        "sources": [bells.source(json!({"name": "bells"})), vault.source(json!({"name": "vault", "prefix": "v_"}))],
        "allow": [
            {"tools": {"sources": ["bells"]}, "claims": {"groups": "ringer"}},
            {"tools": {"sources": ["vault"]}, "claims": {"groups": "keeper"}},
            {"prompts": ["v_*"], "claims": {"groups": "reader"}},
        ],
    }));
    let gateway = world.gateway(json!({"a": server})).await;
    let of_vault = "About the tools whose names begin with `v_`:\nLock.";
    for (groups, wanted) in [
        (json!(["ringer", "keeper"]), json!(format!("Ring.\n\n{of_vault}"))),
        (json!(["ringer"]), json!("Ring.")),
        (json!(["reader"]), json!(of_vault)),
        (json!([]), Value::Null),
    ] {
        assert_eq!(instructions(&gateway, "a", &world.token("a", json!({"groups": groups}))).await, wanted);
    }
}

#[tokio::test]
async fn a_servers_own_instructions_replace_those_that_a_source_does_not_ask_for() {
    let (world, bells) = (World::new().await, upstream_with(Era::Modern, "Ring.").await);
    let info = json!({"info": {"title": "Shop", "version": "1", "description": "Sells bells."}});
    world.write("shop.json", merged(spec_with(json!({"buy": {}})), info).to_string());
    let shop = |changes| world.source(merged(json!({"openapi": "shop.json"}), changes));
    let cases = [
        (json!("Own."), bells.source(json!({})), json!("Own.")),
        (json!("Own."), bells.source(json!({"instructions": true})), json!("Own.\n\nRing.")),
        (Value::Null, bells.source(json!({"instructions": false})), Value::Null),
        (Value::Null, shop(json!({})), Value::Null),
        (Value::Null, shop(json!({"instructions": true})), json!("Shop\nSells bells.")),
    ];
    for (own, source, wanted) in cases {
        let gateway =
            world.gateway(json!({"a": world.server(json!({"instructions": own, "sources": [source]}))})).await;
        assert_eq!(instructions(&gateway, "a", &world.token("a", json!({}))).await, wanted);
    }
}

#[tokio::test]
async fn long_instructions_share_a_bound() {
    let world = World::new().await;
    let wordy = upstream_with(Era::Modern, &"é".repeat(100_000)).await;
    let sources: Value = (0..5).map(|n| wordy.source(json!({"prefix": format!("p{n}_")}))).collect();
    let gateway = world.gateway(json!({"a": world.server(json!({"sources": sources}))})).await;
    let text = instructions(&gateway, "a", &world.token("a", json!({}))).await;
    assert!(text.as_str().unwrap().len() < 16_500);
    assert_has(text.as_str().unwrap(), "`p4_`:\nééé");
}

#[tokio::test]
async fn a_lock_keeps_back_the_text_that_it_does_not_record() {
    let (world, bells) = (World::new().await, upstream_with(Era::Sessionless, "Ring.").await);
    let server = |changes| world.server(json!({"listing": "search", "sources": [bells.source(changes)]}));
    let servers = json!({"a": server(json!({})), "b": server(json!({"instructions": true}))});
    let locked = json!({"lock": "toolgate.lock"});
    assert_eq!(world.run(&world.config(servers.clone(), locked.clone()), "lock", &[]).await.code, 0);
    let gateway = world.gateway_with(servers, locked).await;
    let start = "Find this server's tools with search_tools, and read one with describe_tool.";
    for (server, rest) in [("a", "Tools: echo, wipe."), ("b", "Bells: echo, wipe.\n\nRing.")] {
        assert_eq!(instructions(&gateway, server, &world.token(server, json!({}))).await, format!("{start} {rest}"));
    }
}
