//! What `check` says about sign-in.

use serde_json::{Value, json};
use toolgate_tests::sign_in::{LOOPBACK_REDIRECT, SignInWorld};
use toolgate_tests::{Output, PUBLIC_URL, assert_has};

async fn check(world: &SignInWorld, servers: &Value) -> Output {
    world.run(&world.config(servers.clone(), json!({})), "check", &["--strict"]).await
}

#[tokio::test]
async fn it_prints_the_redirect_uri_and_warns_of_a_scope_that_sign_in_cannot_give() {
    let mut world = SignInWorld::new().await;
    let servers = json!({"a": world.server(json!({"allow": [{"scopes": ["read"]}, {"scopes": ["write"]}]}))});
    world.login["scopes"] = json!(["openid", "read"]);
    let text = check(&world, &servers).await.failure();
    assert_has(&text, "sign-in can never give the scope `write`");
    assert!(!text.contains("`read`"), "{text}");

    world.login["grants"] = json!([{"scopes": ["write"], "claims": {"groups": "finance"}}]);
    assert_has(&check(&world, &servers).await.success(), &format!("redirect URI {PUBLIC_URL}/oauth/callback\n"));
}

#[tokio::test]
async fn it_warns_of_a_specs_scope_only_where_no_alternative_can_be_given() {
    let mut world = SignInWorld::new().await;
    let flow = json!({"clientCredentials": {"tokenUrl": "https://corp.example/token", "scopes": {}}});
    let spec = json!({
        "openapi": "3.1.1",
        "info": {"title": "Notes", "version": "1"},
        "components": {"securitySchemes": {"oauth": {"type": "oauth2", "flows": flow}}},
        "paths": {"/notes": {
            "get": {"operationId": "list", "security": [{"oauth": ["admin"]}, {"oauth": ["read"]}]},
            "delete": {"operationId": "purge", "security": [{"oauth": ["purge"]}]},
        }},
    });
    world.write("notes.json", spec.to_string());
    world.login["scopes"] = json!(["openid", "read"]);
    let source = world.source(json!({"openapi": "notes.json", "scopes_from_spec": true}));
    let text = check(&world, &json!({"a": world.server(json!({"sources": [source]}))})).await.failure();
    assert_has(&text, "sign-in can never give `purge`, which tools need");
}

#[tokio::test]
async fn it_warns_of_a_listed_clients_server_that_has_no_such_sign_in() {
    let mut world = SignInWorld::new().await;
    let servers = json!({"orders": world.server(json!({})), "open": world.open_server(json!({}))});
    for (server, warning) in [
        ("order", "there is no server `order`. Did you mean `orders`?"),
        ("open", "the server `open` has no sign-in with `corp`"),
    ] {
        world.login["clients"] = json!([{"client_id": "bot", "redirect_uris": [LOOPBACK_REDIRECT], "server": server}]);
        assert_has(&check(&world, &servers).await.failure(), warning);
    }
    world.login["clients"][0]["server"] = json!("orders");
    check(&world, &servers).await.success();
}

#[tokio::test]
async fn it_warns_of_login_and_branding_that_nothing_uses() {
    let world = SignInWorld::new().await;
    let servers = json!({"open": world.open_server(json!({}))});
    assert_has(&check(&world, &servers).await.failure(), "no server names the issuer");
    let config = world.config(servers, json!({"issuers": null, "branding": {"name": "Acme"}}));
    assert_has(&world.run(&config, "check", &["--strict"]).await.failure(), "no issuer has `login`");
}
