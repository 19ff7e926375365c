//! `user_oauth: {}` finds an MCP server's authorization server, and becomes a client there.

use serde_json::json;
use toolgate_tests::{Answer, PUBLIC_URL, assert_has, eventually};

use super::mcp_support::{CONNECT_TOOL, asked, protected};
use super::support::link_in;

#[tokio::test]
async fn replicas_register_once_and_keep_the_secret_sealed() {
    let (people, upstream) = protected().await;
    let url = upstream.url();
    let (one, other) = (people.in_front_of(&url, json!({})).await, people.in_front_of(&url, json!({})).await);
    assert_eq!(upstream.mcp.count() + upstream.issuer.count(), 0);
    tokio::join!(people.connect(&one, "ann"), people.connect(&other, "bob"));
    assert_eq!(upstream.script().registered, 1);
    let seen = upstream.issuer.take();
    let parameters = ["client_id", "scope", "resource", "code_challenge_method"].map(|name| asked(&seen, name));
    assert_eq!(parameters, ["client-1", "read", &url, "S256"]);
    assert_eq!(people.call(&other, "ann", "whoami").await.success(), "ann");

    for file in people.folder().read_dir().unwrap().flatten().filter(|file| file.path().is_file()) {
        let content = std::fs::read(file.path()).unwrap();
        assert!(!String::from_utf8_lossy(&content).contains("secret-of-client"), "{file:?}");
    }
    assert_has(&people.disconnect(&one, "bob").await, "has revoked");
    assert_eq!(upstream.sent_to("/revoke")[0].field("token").unwrap(), "bob:read");
}

#[tokio::test]
async fn the_registered_client_outlasts_a_rotation_of_the_keys() {
    let (people, upstream) = protected().await;
    people.connect(&people.in_front_of(&upstream.url(), json!({})).await, "ann").await;
    people.write("new.key", "n".repeat(32));
    let source = json!({"mcp": upstream.url(), "credential": {"user_oauth": {}}});
    let servers = json!({"a": people.server(json!({"sources": [source]}))});
    let keys = json!({"state_keys": [{"file": "new.key"}, {"file": "state.key"}]});
    people
        .gateway_with(servers.clone(), keys)
        .await
        .log_with("every connection and tenant is sealed with the first")
        .await;

    let gateway = people.gateway_with(servers, json!({"state_keys": [{"file": "new.key"}]})).await;
    upstream.expire_tokens();
    assert_eq!(people.call(&gateway, "ann", "whoami").await.success(), "ann");
    assert_eq!(upstream.script().registered, 1);
}

#[tokio::test]
async fn the_gateways_own_document_is_its_client_unless_registration_is_forced() {
    let (people, upstream) = protected().await;
    upstream.change_metadata(json!({"client_id_metadata_document_supported": true}));
    let gateway = people.in_front_of(&upstream.url(), json!({})).await;
    people.connect(&gateway, "ann").await;
    let seen = upstream.issuer.take();
    let client_id = asked(&seen, "client_id");
    let document = gateway.get(client_id.strip_prefix(PUBLIC_URL).unwrap()).await.message();
    assert_eq!(document["client_id"], client_id);
    assert_eq!(document["redirect_uris"], json!([asked(&seen, "redirect_uri")]));
    assert_eq!(seen.last().unwrap().field("client_id"), Some(client_id));
    assert_eq!(gateway.get("/connections/client/a/b").await.status, 404);
    assert_eq!(upstream.script().registered, 0);

    let gateway = people.in_front_of(&upstream.url(), json!({"registration": "dynamic"})).await;
    people.connect(&gateway, "bob").await;
    assert_eq!(asked(&upstream.issuer.take(), "client_id"), "client-1");
}

#[tokio::test]
async fn a_call_that_lacks_a_scope_gives_a_link_that_adds_it_unless_scopes_are_configured() {
    let (people, upstream) = protected().await;
    upstream.script().call_scope = Some("write");
    let url = upstream.url();
    let (one, other) = (people.in_front_of(&url, json!({})).await, people.in_front_of(&url, json!({})).await);
    people.connect(&one, "ann").await;
    upstream.issuer.take();
    let link = link_in(&people.call(&one, "ann", "whoami").await);
    people.browser("ann", &other).agree(&link).await;
    assert_eq!(asked(&upstream.issuer.take(), "scope"), "read write");
    assert_eq!(people.call(&other, "ann", "whoami").await.success(), "ann");

    let gateway = people.in_front_of(&url, json!({"scopes": ["list"]})).await;
    people.connect(&gateway, "bob").await;
    assert_eq!(asked(&upstream.issuer.take(), "scope"), "list");
    assert_has(&people.call(&gateway, "bob", "whoami").await.failure(), "connecting again would not ask for it");
}

#[tokio::test]
async fn a_client_that_the_authorization_server_has_forgotten_is_registered_anew() {
    let (people, upstream) = protected().await;
    let gateway = people.in_front_of(&upstream.url(), json!({})).await;
    people.connect(&gateway, "ann").await;
    upstream.expire_tokens();
    upstream.script().instead = vec![("/token", Answer::json(json!({"error": "invalid_client"})).status(401))];
    assert_eq!(people.tools(&gateway, "ann").await, CONNECT_TOOL);
    upstream.script().instead.clear();
    upstream.issuer.take();
    people.connect(&gateway, "ann").await;
    assert_eq!(asked(&upstream.issuer.take(), "client_id"), "client-2");
    assert_eq!(people.call(&gateway, "ann", "whoami").await.success(), "ann");
}

#[tokio::test]
async fn an_outage_of_the_metadata_is_no_reason_to_connect_again() {
    let (people, upstream) = protected().await;
    people.connect(&people.in_front_of(&upstream.url(), json!({})).await, "ann").await;
    upstream.expire_tokens();
    upstream.script().instead = vec![("/.well-known/oauth-authorization-server", Answer::empty(503))];
    let mut gateway = people.in_front_of(&upstream.url(), json!({})).await;
    assert_eq!(people.tools(&gateway, "ann").await, "");
    gateway.log_with("answered 503").await;
    upstream.script().instead.clear();
    eventually("the tools are back", async || people.tools(&gateway, "ann").await == "only_ann whoami").await;
}

#[tokio::test]
async fn settings_that_discovery_would_ignore_are_refused() {
    let (people, upstream) = protected().await;
    let url = &upstream.issuer.url;
    for (oauth, message) in [
        (json!({"revoke_url": url}), "needs `authorize_url`"),
        (json!({"token_url": url}), "`authorize_url` is missing"),
        (json!({"client_secret": {"file": "client.secret"}}), "`client_id` is missing"),
        (json!({"client_id": "a", "registration": "dynamic"}), "nothing to register"),
        (json!({"proxy": {"url": url}}), "`issuer`, which is missing"),
        (json!({"issuer": "corp"}), "not a whole URL"),
    ] {
        let source = json!({"mcp": upstream.url(), "credential": {"user_oauth": oauth}});
        let config = people.config(json!({"a": people.server(json!({"sources": [source]}))}), json!({}));
        assert_has(&people.run(&config, "check", &[]).await.failure(), message);
    }
}
