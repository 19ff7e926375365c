//! API keys, and `toolgate keys`.

use serde_json::{Value, json};
use toolgate_tests::{World, assert_has, get_order, names};

use super::steps::*;

#[tokio::test]
async fn a_key_opens_its_own_server_at_once_with_its_claims_until_it_is_revoked() {
    let rules = json!({"allow": [{"tools": {"names": ["getOrder"]}, "scopes": ["read"], "claims": {"team": "ops"}}]});
    let (world, gateway) = start_with_keys(rules).await;
    let key = gateway.create_key(r#"--server a --subject ci --claims {"scope":"read","team":"ops"}"#).await;
    get_order(&gateway, "a").token(&key).await.success();
    assert_eq!(world.api.take_one().header("authorization"), None);
    let record = &gateway.audit(1).await[0];
    assert_eq!(json!([record["issuer"], record["subject"]]), json!(["api-key", "ci"]));
    assert_eq!(gateway.list("b").token(&key).await.status, 401);

    let other = gateway.create_key("--server a --subject ci").await;
    assert_eq!(names(&gateway.list("a").token(&other).await), "");
    let with_other_secret = other.replace(id_of(&other), id_of(&key));
    for wrong in [&with_other_secret, &key[..key.len() - 1], &format!("{key}0"), "tg_key_"] {
        assert_eq!(status_with(&gateway, wrong).await, 401, "{wrong}");
    }

    let revoke = format!("keys revoke {}", id_of(&key));
    gateway.command(&revoke).await.success();
    stops_working(&gateway, &key).await;
    assert_eq!(status_with(&gateway, &other).await, 200);
    assert_has(&gateway.command(&revoke).await.failure(), "no key has this id");
}

#[tokio::test]
async fn a_key_expires() {
    let (_world, gateway) = start_with_keys(json!({})).await;
    let lasting = gateway.create_key("--server a --subject ci --expires 90d").await;
    stops_working(&gateway, &gateway.create_key("--server a --subject ci --expires 1s").await).await;
    assert_eq!(status_with(&gateway, &lasting).await, 200);
}

#[tokio::test]
async fn keys_are_listed_and_stored_without_their_secrets() {
    let (world, gateway) = start_with_keys(json!({})).await;
    let key = gateway.create_key(r#"--server a --subject ci --claims {"team":"ops"} --expires 90d"#).await;
    gateway.create_key("--server b --subject nightly").await;
    let secret = &key[key.len() - 20..];

    let lines = gateway.command("keys list").await.success();
    assert_has(&lines, &format!("{}  a  ci  until ", id_of(&key)));
    assert_has(&lines, "  b  nightly  no expiry");
    let text = gateway.command("keys list --server a --json").await.success();
    let listed: Vec<Value> = serde_json::from_str(&text).unwrap();
    let described = listed.iter().map(|key| json!([key["id"], key["server"], key["subject"], key["claims"]]));
    assert_eq!(described.collect::<Vec<_>>(), [json!([id_of(&key), "a", "ci", {"team": "ops"}])]);

    assert!(!lines.contains(secret) && !text.contains(secret));
    for name in ["toolgate.db", "toolgate.db-wal"] {
        let bytes = std::fs::read(world.folder().join(name)).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(secret), "{name}");
    }
}

#[tokio::test]
async fn a_key_that_could_not_work_is_not_made() {
    let world = World::new().await;
    let keyed = world.server(json!({"auth": {"api_keys": true, "claims": {"team": "ops"}}}));
    let gateway = world.gateway(json!({"a": keyed, "plain": world.server(json!({}))})).await;
    for (options, cause) in [
        ("--server plain", "api_keys: true"),
        ("--server absent", "absent"),
        ("--server a", "would refuse this key"),
        (r#"--server a --claims {"team":"ops"} --expires 0s"#, "--expires"),
        (r#"--server a --claims {"team":"ops","iss":"https://corp.example"}"#, "`iss`"),
        (r#"--server a --claims {"team":"ops","sub":"ann"}"#, "`sub`"),
        (r#"--server a --claims {"team":"ops","aud":"plain"}"#, "`aud`"),
    ] {
        let output = gateway.command(&format!("keys create --subject ci {options}")).await;
        assert!(output.code != 0 && output.stdout.is_empty(), "{output:?}");
        assert_has(&output.stderr, cause);
    }
    assert_eq!(gateway.command("keys list").await.success(), "");

    let key = gateway.create_key(r#"--server a --subject ci --claims {"team":"ops"}"#).await;
    assert_eq!(status_with(&gateway, &key).await, 200);
    assert_eq!(gateway.list("plain").token(&key).await.status, 401);
}

#[tokio::test]
async fn call_and_tools_take_a_key_and_obey_blocks() {
    let (world, gateway) = start_with_keys(json!({"allow": [{"tools": {"names": ["listOrders"]}}]})).await;
    let key = gateway.create_key("--server a --subject ci").await;
    let call = format!(r#"call --server a --token {key} listOrders {{"tenant":"t"}}"#);
    let tools = format!("tools --server a --token {key}");
    gateway.command(&call).await.success();
    assert_eq!(world.api.take_one().target, "/tenants/t/orders");
    let listed = gateway.command(&tools).await.success();
    assert!(listed.starts_with("listOrders\t") && listed.lines().count() == 1, "{listed}");

    gateway.command("block --issuer api-key --subject ci").await.success();
    for line in [call, tools] {
        assert_has(&gateway.command(&line).await.failure(), "is blocked");
    }
    assert_eq!(world.api.count(), 0);
}

#[tokio::test]
async fn claims_may_come_from_a_file_and_a_key_is_revoked_by_its_text() {
    let (world, gateway) = start_with_keys(json!({"allow": [{"scopes": ["read"]}]})).await;
    let file = world.write("claims.json", "\u{feff}{\"scope\": \"read\"}\r\n");
    let key = gateway.create_key(&format!("--server a --subject ci --claims @{}", file.display())).await;
    get_order(&gateway, "a").token(&key).await.success();

    let said = gateway.command(&format!("keys revoke {key}")).await.success();
    assert!(said.contains(id_of(&key)) && !said.contains(&key), "{said}");
    stops_working(&gateway, &key).await;
}
