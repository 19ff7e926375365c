//! The audit lines of sign-ins, keys and blocks.

use serde_json::{Value, json};
use toolgate_tests::World;
use toolgate_tests::sign_in::{OAuthClient, SignInWorld};

use super::steps::*;

#[tokio::test]
async fn a_sign_in_and_its_end_each_have_one_line() {
    let (world, gateway) = start(json!({})).await;
    let (client, tokens) = world.sign_in(&gateway, "ann", "a").await;
    for _ in 0..2 {
        assert_eq!(client.post(&gateway, "/revoke", json!({"token": tokens.access})).await.status, 200);
    }
    world.sign_in(&gateway, "ann", "b").await;

    let began = &gateway.audit_events("sign_in", 2).await[0];
    let [ended] = &gateway.audit_events("sign_in_ended", 1).await[..] else { panic!("it ended twice") };
    assert_eq!(json!([began["server"], began["outcome"], ended["reason"]]), json!(["a", "ok", "revoked_by_client"]));
    for key in ["server", "issuer", "subject", "client_id", "address", "sign_in"] {
        assert!(began[key].is_string() && began[key] == ended[key], "{key}: {began} {ended}");
    }
}

#[tokio::test]
async fn a_person_who_is_refused_is_named() {
    let world = SignInWorld::new().await;
    let mut server = world.server(json!({}));
    server["auth"]["claims"] = json!({"groups": "nobody"});
    let gateway = world.gateway(json!({"a": server})).await;
    last_page(&world, &gateway, &OAuthClient::register(&gateway).await.flow("a", json!({}))).await;
    let line = &gateway.audit_events("sign_in", 1).await[0];
    assert!(line["outcome"] == "forbidden" && line["subject"].is_string() && line["reason"].is_string(), "{line}");
}

#[tokio::test]
async fn commands_append_their_changes_to_the_gateways_file() {
    let world = World::new().await;
    let server = world.server(json!({"auth": {"api_keys": true}}));
    let gateway = world.gateway_with(json!({"a": server}), json!({"audit": {"file": "audit.jsonl"}})).await;
    let key = gateway.create_key("--server a --subject ci").await;
    let revoke = format!("keys revoke {key}");
    for command in ["block --issuer api-key --subject ci", "unblock --issuer api-key --subject ci", &revoke] {
        gateway.command(command).await.success();
    }

    let text = std::fs::read_to_string(world.folder().join("audit.jsonl")).unwrap();
    assert!(!text.contains(&key));
    let outline = |line: &str| {
        let line: Value = serde_json::from_str(line).unwrap();
        assert!(line["os_user"].is_string(), "{line}");
        json!([line["event"], line["key"]["id"], line["caller"]["subject"]])
    };
    let id = id_of(&key);
    let expected = json!([
        ["key_created", id, null],
        ["blocked", null, "ci"],
        ["unblocked", null, "ci"],
        ["key_revoked", id, null]
    ]);
    assert_eq!(text.lines().map(outline).collect::<Value>(), expected);
}
