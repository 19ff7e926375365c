//! The official clients, with a real authorization server and across replicas.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use toolgate_tests::{TIMEOUT, World, assert_has, order, peer, run_peer};

use super::confirmation::replica;
use super::support::status;

#[tokio::test]
#[ignore = "needs node"]
async fn a_client_goes_from_the_401_to_a_call_with_oidc_provider_before_and_after_its_keys_rotate() {
    let mut provider = peer("authority/provider.ts").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(provider.stdout.take().unwrap()).lines();
    let issuer = tokio::time::timeout(TIMEOUT, lines.next_line()).await.unwrap().unwrap().unwrap();
    let world = World::new().await;
    let source = world.source(json!({"bind": {"tenant": {"claim": "tenant"}}}));
    let server = world.server(json!({"sources": [source], "allow": [{"scopes": ["orders:read"]}]}));
    let changes = json!({"public_url": null, "issuers": {"corp": {"url": issuer, "keys_cooldown": "0s"}}});
    let gateway = world.gateway_with(json!({"a": server}), changes).await;

    let mut earlier: Vec<Value> = Vec::new();
    for key in ["key-1", "key-2"] {
        let tokens = run_peer("authority/oauth_client.ts", &json!({"url": gateway.url("a"), "issuer": issuer})).await;
        let targets: Vec<String> = world.api.take().into_iter().map(|seen| seen.target).collect();
        assert_eq!(targets, ["/tenants/acme/orders/7"; 2]);
        for token in tokens.as_array().unwrap() {
            assert_eq!(jsonwebtoken::decode_header(token.as_str().unwrap()).unwrap().kid.unwrap(), key);
        }
        for token in &earlier {
            assert_eq!(status(&gateway, "a", token.as_str().unwrap()).await, 200);
        }
        earlier.clone_from(tokens.as_array().unwrap());
        assert_eq!(gateway.http.post(format!("{issuer}/rotate")).send().await.unwrap().status(), 204);
    }
    let audit = gateway.audit(4).await;
    let subjects: Vec<&Value> = audit.iter().map(|record| &record["subject"]).filter(|it| it.is_string()).collect();
    assert_eq!(subjects, ["service", "ann", "service", "ann"]);
}

#[tokio::test]
#[ignore = "needs python"]
async fn the_python_client_completes_and_declines_a_confirmation_across_two_replicas() {
    let world = World::new().await;
    let (asking, deciding) = (replica(&world, &["old"]).await, replica(&world, &["old"]).await);
    let input = json!({
        "urls": [asking.url("a"), deciding.url("a")], "token": world.token("a", json!({"scope": "write"})),
        "tool": "deleteOrder", "arguments": order(),
    });
    let report = run_peer("authority/confirm.py", &input).await;

    assert_eq!([&report["accept"]["is_error"], &report["decline"]["is_error"]], [false, true]);
    assert_has(report["accept"]["question"].as_str().unwrap(), "deleteOrder");
    assert_eq!(world.api.take_one().method, "DELETE");
    let outcomes = |records: Vec<Value>| records.iter().map(|record| record["outcome"].clone()).collect::<Vec<_>>();
    assert_eq!(outcomes(asking.audit(2).await), ["awaiting_input"; 2]);
    assert_eq!(outcomes(deciding.audit(2).await), ["ok", "declined"]);
}
