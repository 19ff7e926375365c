//! Origin, Host and CORS.

use http::Method;
use serde_json::json;
use toolgate_tests::{LEGACY, MODERN, PUBLIC_URL, World, assert_has, get_order};

use super::support::{bodiless, open_gateway};

const APP: &str = "https://app.example";

#[tokio::test]
async fn only_listed_origins_may_call() {
    let (_world, gateway) = open_gateway(json!({"allowed_origins": [APP]})).await;
    for revision in [MODERN, LEGACY] {
        let from = |origin| gateway.list("a").revision(revision).header("origin", origin);
        for origin in [APP, PUBLIC_URL, &gateway.base] {
            let reply = from(origin).await;
            assert_eq!((reply.status, reply.header("access-control-allow-origin")), (200, origin));
        }
        for origin in ["https://other.example", "http://app.example", "https://app.example.org", "null", ""] {
            let reply = from(origin).await;
            assert_eq!((reply.status, reply.header("access-control-allow-origin")), (403, ""), "{origin}");
        }
    }
}

#[tokio::test]
async fn a_loopback_listener_answers_only_to_its_own_names() {
    let (_world, gateway) = open_gateway(json!({})).await;
    let own = ["localhost", "LOCALHOST:1", "[::1]:8080", "mcp.example", "mcp.example:443"].map(|host| (host, 200));
    let foreign = ["other.example", "localhost.other.example", "127.0.0.1.other.example:80"].map(|host| (host, 403));
    for (host, status) in own.into_iter().chain(foreign) {
        assert_eq!(gateway.list("a").header("host", host).await.status, status, "{host}");
    }
}

#[tokio::test]
async fn a_call_that_is_refused_for_its_origin_or_host_is_audited() {
    let (_world, gateway) = open_gateway(json!({})).await;
    for (name, value) in [("origin", "https://other.example"), ("host", "other.example")] {
        assert_eq!(gateway.list("a").header(name, value).await.status, 403);
        assert_eq!(get_order(&gateway, "a").header(name, value).await.status, 403);
    }
    let records = gateway.audit(2).await.into_iter().map(|it| json!([it["tool"], it["decision"], it["outcome"]]));
    assert_eq!(Vec::from_iter(records), vec![json!(["getOrder", "deny", "forbidden"]); 2]);
}

#[tokio::test]
async fn a_page_can_preflight_and_read_the_challenge_without_a_token() {
    let world = World::new().await;
    let gateway = world.gateway_with(json!({"a": world.server(json!({}))}), json!({"allowed_origins": [APP]})).await;
    let wanted = "authorization,content-type,mcp-name";
    let asks = |origin| {
        [("origin", origin), ("access-control-request-method", "POST"), ("access-control-request-headers", wanted)]
    };

    let preflight = bodiless(&gateway, Method::OPTIONS, &asks(APP)).await;
    assert_eq!((preflight.status, preflight.header("access-control-allow-origin")), (200, APP));
    assert_eq!(preflight.header("access-control-allow-headers"), wanted);
    assert_eq!(preflight.header("access-control-allow-credentials"), "");
    assert_eq!(bodiless(&gateway, Method::OPTIONS, &asks("https://other.example")).await.status, 403);

    let challenge = gateway.list("a").header("origin", APP).await;
    assert_eq!((challenge.status, challenge.header("access-control-allow-origin")), (401, APP));
    assert_has(challenge.header("access-control-expose-headers"), "www-authenticate");
}

#[tokio::test]
async fn an_origin_may_have_any_scheme_and_nothing_but_a_host_and_a_port() {
    let origins = ["chrome-extension://abcd", "tauri://localhost", "app://obsidian.md:81"];
    let (world, gateway) = open_gateway(json!({"allowed_origins": origins})).await;
    let others = ["chrome-extension://dcba", "moz-extension://abcd", "null"];
    for (origin, status) in origins.map(|it| (it, 200)).into_iter().chain(others.map(|it| (it, 403))) {
        assert_eq!(gateway.list("a").header("origin", origin).await.status, status, "{origin}");
    }
    for wrong in ["null", "file://", "localhost:3000", "app://a/b", "app://u@a", "https://a?b", "moz-extension://*"] {
        let config = world.config(json!({"a": world.open_server(json!({}))}), json!({"allowed_origins": [wrong]}));
        let output = world.run(&config, "check", &[]).await;
        assert_has(&(output.stdout + &output.stderr), "an origin");
    }
}
