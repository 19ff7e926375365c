//! Every file that the configuration leads to is followed.

use std::io::Write;
use std::os::unix::fs::symlink;

use jsonwebtoken::Algorithm;
use serde_json::{Value, json};
use toolgate_tests::{
    Gateway, Issuer, PUBLIC_URL, World, consented, eventually, get_order, merged, metric_becomes, metrics, serves,
    with_admin,
};

use super::support::*;

fn removing(names: &[&str]) -> String {
    let action = |name: &&str| format!("  - {{target: \"$.paths['/{name}']\", remove: true}}\n");
    format!(
        "overlay: 1.0.0\ninfo: {{title: t, version: '1'}}\nactions:\n{}",
        names.iter().map(action).collect::<String>()
    )
}

#[tokio::test]
async fn a_spec_is_followed_with_its_references_and_overlays() {
    let world = World::new().await;
    let with_reference = |names: &[&str]| {
        let mut spec: Value = serde_json::from_str(&spec(names)).unwrap();
        spec["paths"]["/part"] = json!({"$ref": "parts/part.json"});
        spec.to_string()
    };
    let part = |name: &str| json!({"get": {"operationId": name, "responses": {}}}).to_string();
    world.write("spec.json", with_reference(&["one", "two"]));
    world.write("parts/part.json", part("part"));
    world.write("overlay.yaml", removing(&["two"]));
    let server = world.open_server(json!({"openapi": "spec.json", "overlays": ["overlay.yaml"]}));
    let gateway = world.gateway(json!({"a": server, "b": server})).await;
    serves(&gateway, "a", &["one", "part"]).await;

    let changes = [
        ("spec.json", with_reference(&["one", "two", "three"]), ["one", "three", "part"]),
        ("parts/part.json", part("renamed"), ["one", "three", "renamed"]),
        ("overlay.yaml", removing(&["one"]), ["two", "three", "renamed"]),
    ];
    for (file, text, tools) in changes {
        world.write(file, text);
        serves(&gateway, "a", &tools).await;
        serves(&gateway, "b", &tools).await;
    }
}

#[tokio::test]
async fn an_overlay_is_not_read_while_it_is_being_written() {
    let world = World::new().await;
    world.write("spec.json", spec(&["public", "old", "private"]));
    let path = world.write("overlay.yaml", removing(&["private"]));
    let server = world.open_server(json!({"openapi": "spec.json", "overlays": ["overlay.yaml"]}));
    let gateway = world.gateway(json!({"a": server})).await;

    let mut file = std::fs::File::create(path).unwrap();
    file.write_all(removing(&["old"]).as_bytes()).unwrap();
    let began = std::time::Instant::now();
    while began.elapsed().as_millis() < 1200 {
        file.write_all(b"# more to come\n").unwrap();
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    assert!(!gateway.list("a").await.tool_names().contains("private"));
    writeln!(file, "{}", removing(&["private"]).lines().last().unwrap()).unwrap();
    serves(&gateway, "a", &["public"]).await;
}

#[tokio::test]
async fn an_overlay_that_is_cut_off_brings_no_tool_back() {
    let world = World::new().await;
    world.write("spec.json", spec(&["public", "old", "private"]));
    let path = world.write("overlay.yaml", removing(&["old", "private"]));
    let server = world.open_server(json!({"openapi": "spec.json", "overlays": ["overlay.yaml"]}));
    let mut gateway = world.gateway(json!({"a": server})).await;

    std::fs::write(&path, removing(&["old"])).unwrap();
    gateway.log_with("as if cut off").await;
    assert_eq!(gateway.list("a").await.tool_names(), ["public".into()].into());
    std::fs::write(&path, removing(&["old"]) + "...\n").unwrap();
    serves(&gateway, "a", &["public", "private"]).await;
}

#[tokio::test]
async fn a_broken_or_missing_spec_keeps_its_tools_and_holds_up_no_other_change() {
    let world = World::new().await;
    let path = world.write("spec.json", spec(&["one"]));
    let server = world.open_server(json!({"openapi": "spec.json"}));
    let mut gateway = world.gateway_with(json!({"a": server}), with_admin(json!({}))).await;

    world.write("spec.json", "{\"openapi\": ");
    gateway.log_with("the server keeps its last good state").await;
    std::fs::remove_file(path).unwrap();
    gateway.log_with("cannot read").await;
    gateway.rewrite_config(world.config(json!({"a": server, "b": server}), with_admin(json!({}))));
    serves(&gateway, "a", &["one"]).await;
    assert_eq!(metrics(&gateway).await[r#"server_stale{server="a"}"#], 1.0);

    world.write("spec.json", spec(&["two"]));
    serves(&gateway, "a", &["two"]).await;
    serves(&gateway, "b", &["two"]).await;
    assert_eq!(metrics(&gateway).await[r#"server_stale{server="a"}"#], 0.0);
}

#[tokio::test]
async fn each_file_of_servers_dir_stands_alone() {
    let world = World::new().await;
    let serving =
        |tool: &str| world.open_server(json!({"openapi": "../orders.yaml", "include": {"names": [tool]}})).to_string();
    let first = world.write("servers/first.yaml", serving("getOrder"));
    for name in ["broken.yaml", ".hidden.yaml", "notes.txt", "first.yaml~"] {
        world.write(&format!("servers/{name}"), "sources: [");
    }
    let mut gateway = world.gateway_with(json!({}), with_admin(json!({"servers_dir": "servers"}))).await;
    let up: Vec<_> = metrics(&gateway).await.into_iter().filter(|(name, _)| name.starts_with("server_up")).collect();
    assert_eq!(up, [(r#"server_up{server="broken"}"#.into(), 0.0), (r#"server_up{server="first"}"#.into(), 1.0)]);
    let refusal = gateway.list("broken").await;
    assert_eq!((refusal.status, refusal.header("retry-after")), (503, "5"));

    world.write("servers/first.yaml", "sorces: []");
    world.write("servers/broken.yaml", serving("listOrders"));
    world.write("servers/new.yml", serving("deleteOrder"));
    gateway.log_with("first.yaml:1: unknown key `sorces`").await;
    for (server, tool) in [("broken", "listOrders"), ("new", "deleteOrder"), ("first", "getOrder")] {
        serves(&gateway, server, &[tool]).await;
    }
    std::fs::remove_file(first).unwrap();
    answers(gateway.list("first"), 404).await;
}

#[tokio::test]
async fn a_servers_dir_that_goes_away_keeps_its_servers_and_is_reported_once() {
    let world = World::new().await;
    world.write("spec.json", spec(&["one"]));
    let server = world.open_server(json!({"openapi": "../spec.json"})).to_string();
    world.write("servers/a.yaml", &server);
    let mut gateway = world.gateway_with(json!({}), with_admin(json!({"servers_dir": "servers"}))).await;
    let usual = world.folder().join("servers");
    let away = world.folder().join("away");

    std::fs::rename(&usual, &away).unwrap();
    gateway.log_with("cannot read the folder").await;
    metric_becomes(&gateway, "config_stale", 1.0).await;
    tokio::time::sleep(std::time::Duration::from_millis(1500)).await;
    serves(&gateway, "a", &["one"]).await;
    world.write("away/b.yaml", &server);
    std::fs::rename(away, usual).unwrap();
    serves(&gateway, "b", &["one"]).await;
    metric_becomes(&gateway, "config_stale", 0.0).await;
    assert_eq!(gateway.log().matches("cannot read the folder").count(), 1);
}

/// Lays out `files` as the kubelet does: each is a link through `..data`, which is swapped in one step.
fn mount(world: &World, version: &str, files: &[(&str, String)]) {
    let at = |name: &str| world.folder().join("mount").join(name);
    for (name, text) in files {
        world.write(&format!("mount/..{version}/{name}"), text);
    }
    let old = std::fs::read_link(at("..data"));
    symlink(format!("..{version}"), at("..data_tmp")).unwrap();
    std::fs::rename(at("..data_tmp"), at("..data")).unwrap();
    for (name, _) in files {
        // After the first version, the link is there already.
        let _ = symlink(format!("..data/{name}"), at(name));
    }
    if let Ok(old) = old {
        std::fs::remove_dir_all(at(old.to_str().unwrap())).unwrap();
    }
}

#[tokio::test]
async fn a_config_map_that_changes_a_rule_with_its_spec_is_taken_without_an_error() {
    let world = World::new().await;
    let update = |version: &str| {
        let denied = format!("denied_{version}");
        let source = world.open_server(json!({"openapi": "spec.json"}));
        let server = merged(source, json!({"deny": [{"tools": {"names": [denied]}}]}));
        let config = json!({"listen": "127.0.0.1:0", "workers": 1, "servers": {"a": server}});
        mount(&world, version, &[("toolgate.yaml", config.to_string()), ("spec.json", spec(&[version, &denied]))]);
    };
    update("v1");
    let gateway = Gateway::launch(world.folder(), &["serve", "--config", "mount/toolgate.yaml"], &[]).await;
    serves(&gateway, "a", &["v1"]).await;

    update("v2");
    // So that the configuration is read before the spec.
    gateway.signal("HUP");
    serves(&gateway, "a", &["v2"]).await;
    assert!(!gateway.log().contains("ERROR"), "{}", gateway.log());
    update("v3");
    serves(&gateway, "a", &["v3"]).await;
}

#[tokio::test]
async fn an_issuers_keys_and_a_credential_are_rotated() {
    let world = World::new().await;
    world.write("token", "the-first-token");
    let source = world.source(json!({"credential": {"bearer": {"file": "token"}}}));
    let mut gateway = world.gateway(json!({"a": world.server(json!({"sources": [source]}))})).await;
    let successor = Issuer::new(&world.issuer.url, Algorithm::ES256);
    let old = get_order(&gateway, "a").token(&world.token("a", json!({})));
    let new = get_order(&gateway, "a").token(&successor.token(json!({"aud": format!("{PUBLIC_URL}/server/a")})));
    old.clone().await.success();
    assert_eq!(world.api.take_one().header("authorization"), Some("Bearer the-first-token"));

    world.write("corp.jwks.json", "{");
    gateway.log_with("corp.jwks.json").await;
    old.clone().await.success();
    world.write("corp.jwks.json", successor.jwks().to_string());
    world.write("token", "the-second-token\n");
    answers(old, 401).await;
    world.api.take();
    eventually("the new credential is sent", async || {
        new.clone().await.success();
        world.api.take_one().header("authorization") == Some("Bearer the-second-token")
    })
    .await;
}

#[tokio::test]
async fn state_and_signing_keys_are_rotated() {
    let world = World::new().await;
    let write_keys = || {
        world.write("state.key", format!("{:032x}", fastrand::u128(..)));
        world.write("signing.pem", Issuer::new("", Algorithm::ES256).pem);
    };
    write_keys();
    let server = merged(world.open_server(json!({})), json!({"confirm": [{}]}));
    let keys = json!({"state_keys": [{"file": "state.key"}], "signing_keys": [{"file": "signing.pem"}]});
    let gateway = world.gateway_with(json!({"a": server}), keys).await;
    let call = get_order(&gateway, "a");
    let published = gateway.get("/.well-known/jwks.json").await.body;
    let under_old_key = consented(call.clone()).await;

    write_keys();
    eventually("the new key is published", async || gateway.get("/.well-known/jwks.json").await.body != published)
        .await;
    assert_eq!(under_old_key(call.clone()).await.error().1, -32602);
    consented(call.clone()).await(call).await.success();
}
