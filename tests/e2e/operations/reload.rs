//! Changes to the main file are adopted or refused whole, and disturb nothing that they leave as it was.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::net::TcpListener;
use toolgate_tests::{
    Answer, MockApi, ORDERS_SPEC, World, connect, get_order, merged, metric_becomes, metrics, serves, with_admin,
};

use super::support::*;

fn only(world: &World, tool: &str) -> Value {
    world.open_server(json!({"include": {"names": [tool]}}))
}

#[tokio::test]
async fn servers_are_added_changed_and_removed_while_a_call_to_a_removed_one_finishes() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"a": only(&world, "getOrder"), "b": only(&world, "getOrder")})).await;
    let call = slow_call(&world.api, get_order(&gateway, "b"), Duration::from_secs(2)).await;

    let servers = json!({"a": only(&world, "listOrders"), "c": only(&world, "deleteOrder")});
    gateway.rewrite_config(world.config(servers, json!({})));
    serves(&gateway, "c", &["deleteOrder"]).await;
    assert_eq!(gateway.list("a").await.tool_names(), ["listOrders".into()].into());
    assert_eq!(gateway.list("b").await.status, 404);
    assert_eq!(call.await.unwrap().success(), "{}");
}

#[tokio::test]
async fn a_bad_change_is_reported_and_grants_nothing() {
    let world = World::new().await;
    let mut gateway = world.gateway_with(json!({"a": only(&world, "getOrder")}), with_admin(json!({}))).await;
    let wider = world.open_server(json!({"include": {"names": ["getOrder", "listOrders"]}}));
    let beside_a_good_change = |bad: Value| world.config(json!({"a": wider, "b": bad}), with_admin(json!({})));
    let bad_servers = [
        (world.server(json!({"alow": "all"})), "Did you mean `allow`?"),
        (world.server(json!({"deny": [{"tools": {"names": ["noSuchTool"]}}]})), "noSuchTool"),
        (world.server(json!({"auth": {"issuers": ["nobody"]}})), "nobody"),
        (world.open_server(json!({"openapi": "late.json"})), "late.json"),
    ];
    let bad_files = bad_servers.map(|(server, reason)| {
        (merged(beside_a_good_change(server), json!({"listen": "127.0.0.1:0"})).to_string(), reason)
    });
    let bad_files = [(String::new(), "the file is empty")].into_iter().chain(bad_files);
    for (failures, (text, reason)) in (1..).zip(bad_files) {
        world.write(gateway.config_file.to_str().unwrap(), text);
        gateway.log_with(reason).await;
        metric_becomes(&gateway, "config_stale", 1.0).await;
        assert_eq!(metrics(&gateway).await[r#"reloads_total{result="failed"}"#], f64::from(failures), "{reason}");
        assert_eq!(gateway.list("a").await.tool_names(), ["getOrder".into()].into(), "{reason}");
        assert_eq!((gateway.list("b").await.status, gateway.get("/readyz").await.status), (404, 200), "{reason}");
    }

    // The last of them lacked only a file.
    world.write("late.json", spec(&["late"]));
    serves(&gateway, "b", &["late"]).await;
    serves(&gateway, "a", &["getOrder", "listOrders"]).await;
    assert_eq!(metrics(&gateway).await["config_stale"], 0.0);
}

#[tokio::test]
async fn a_change_that_needs_a_restart_says_so_and_the_rest_applies() {
    let world = World::new().await;
    let mut gateway = world.gateway(json!({"a": only(&world, "getOrder")})).await;
    let changes = json!({"workers": 2, "audit": "none", "limits": {"request_body": "1KiB"}});
    gateway.rewrite_config(world.config(json!({"a": only(&world, "getOrder")}), changes));

    gateway.log_with("the change of `workers`, `audit` takes effect only after a restart").await;
    answers(gateway.list("a").raw_body(" ".repeat(2000)), 413).await;
    get_order(&gateway, "a").await.success();
    assert_eq!(gateway.audit(1).await[0]["tool"], "getOrder");
}

/// A URL that leads to `target`, and the number of connections that have been made to it.
async fn counting_relay(target: String) -> (String, Arc<AtomicUsize>) {
    let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let count = Arc::new(AtomicUsize::new(0));
    let url = format!("http://{}", socket.local_addr().unwrap());
    let counter = count.clone();
    tokio::spawn(async move {
        while let Ok((mut near, _)) = socket.accept().await {
            counter.fetch_add(1, Relaxed);
            let mut far = connect(&target).await;
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
        }
    });
    (url, count)
}

#[tokio::test]
async fn limits_caches_and_connections_carry_on() {
    let world = World::new().await;
    let provider = MockApi::start().await;
    let keys = world.issuer.jwks();
    provider.answer_with(move |seen| match &*seen.target {
        "/keys" => Answer::json(keys.clone()),
        "/spec" => Answer::bytes("application/yaml", ORDERS_SPEC),
        _ => Answer::json(json!({"access_token": "for-the-api", "token_type": "Bearer", "expires_in": 3600})),
    });
    let at = |path: &str| format!("{}/{path}", provider.url);
    world.write("secret", "the-client-secret");
    let (base_url, connections) = counting_relay(world.api.url.clone()).await;
    let grant = json!({"token_url": at("token"), "client_id": "gateway", "client_secret": {"file": "secret"}});
    let source = json!({"openapi": at("spec"), "base_url": base_url, "credential": {"client_credentials": grant}});
    let server =
        world.server(json!({"sources": [source], "rate_limits": [{"per": "caller", "requests": 3, "window": "1h"}]}));
    let issuers = json!({"issuers": {"corp": {"url": world.issuer.url, "jwks_url": at("keys")}}});
    let gateway = world.gateway_with(json!({"a": server}), issuers.clone()).await;
    let call = get_order(&gateway, "a").token(&world.token("a", json!({})));
    call.clone().await.success();
    assert_eq!(provider.take().len(), 3);

    // A server that is itself changed gets new tokens for its API, and keeps all the rest.
    let changed = merged(server.clone(), json!({"instructions": "New."}));
    for (other, server, fetched) in [("b", server, &[][..]), ("c", changed, &["/token"])] {
        gateway.rewrite_config(world.config(json!({"a": server, other: only(&world, "getOrder")}), issuers.clone()));
        serves(&gateway, other, &["getOrder"]).await;
        call.clone().await.success();
        assert_eq!(provider.take().into_iter().map(|seen| seen.target).collect::<Vec<_>>(), fetched);
    }
    assert_eq!(call.await.status, 429);
    assert_eq!(connections.load(Relaxed), 1);
    assert!(gateway.log().contains(r#""servers":2,"built":1,"removed":0"#), "{}", gateway.log());
}

#[tokio::test]
async fn a_newcomer_that_shares_an_audience_is_refused_and_the_first_server_stays() {
    let world = World::new().await;
    let shared = |claims: Value| {
        let auth = merged(json!({"issuers": ["corp"], "audiences": ["api://shared"]}), claims);
        world.server(json!({"auth": auth, "sources": [world.source(json!({"openapi": "../orders.yaml"}))]}))
    };
    world.write("servers/older.json", shared(json!({"claims": {"tenant": "older"}})).to_string());
    let mut gateway = world.gateway_with(json!({}), json!({"servers_dir": "servers"})).await;
    let token = world.issuer.token(json!({"aud": "api://shared", "tenant": "older"}));

    world.write("servers/newer.json", shared(json!({})).to_string());
    gateway.log_with("the server `older` accepts the audience `api://shared`").await;
    assert_eq!(gateway.list("newer").token(&token).await.status, 503);
    world.write("servers/newer.json", shared(json!({"claims": {"tenant": "newer"}})).to_string());
    answers(gateway.list("newer").token(&token), 403).await;
    assert_eq!(gateway.list("older").token(&token).await.status, 200);
}
