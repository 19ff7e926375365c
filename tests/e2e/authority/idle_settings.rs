//! No selector that matches nothing, and no setting without effect, goes unreported.

use serde_json::{Value, json};
use toolgate_tests::{Authority, World, assert_has, merged};

async fn strict_check(world: &World, server: Value, changes: Value) -> (i32, String) {
    let config = world.config(json!({"a": world.server(server)}), changes);
    let output = world.run(&config, "check", &["--strict", "--no-secrets"]).await;
    (output.code, output.stdout + &output.stderr)
}

#[tokio::test]
async fn every_selector_reports_each_value_that_matches_nothing() {
    let world = World::new().await;
    let places = |tools: Value| {
        [
            json!({"rate_limits": [{"per": "server", "requests": 1, "window": "1h", "tools": tools}]}),
            json!({"listing": "search", "search": {"pinned": tools}}),
            json!({"allow": [{"tools": tools}]}),
            json!({"sources": [world.source(json!({"include": tools}))]}),
            json!({"sources": [world.source(json!({"exclude": tools}))]}),
        ]
    };
    let selectors = [
        (json!({"names": ["getOrder"], "methods": ["GET", "PATCH"]}), 0, "0 errors"),
        (json!({"names": ["getOrder", "listOrdres"]}), 1, "`listOrdres` matches no tool. Did you mean `listOrders`?"),
        (json!({"tags": ["payments", "absent"]}), 1, "`absent` matches no tool"),
        (json!({"paths": ["*", "/absent/*"]}), 1, "`/absent/*` matches no tool"),
        (json!({"methods": ["GET", "REMOVE"]}), 1, "`REMOVE` matches no tool"),
        (json!({"names": ["getOrder"], "methods": ["DELETE"]}), 1, " no tool"),
    ];
    for (selector, expected, fragment) in selectors {
        for server in places(selector) {
            let (code, said) = strict_check(&world, server.clone(), json!({})).await;
            assert_eq!(code, expected, "{server}: {said}");
            assert_has(&said, fragment);
        }
    }
}

#[tokio::test]
async fn a_setting_without_effect_fails_a_strict_check() {
    let world = World::new().await;
    world.write("ca.pem", Authority::new().pem());
    let secret = json!({"file": world.write("secret", "s3cret")});
    let tls = json!({"tls": {"ca_file": "ca.pem"}});
    let url = &world.api.url;
    let source = |changes| (json!({"sources": [world.source(changes)]}), json!({}));
    let with_file = json!({"url": world.issuer.url, "jwks_file": "corp.jwks.json"});
    let issuer = |changes| (json!({}), json!({"issuers": {"corp": merged(with_file.clone(), changes)}}));
    let grant = merged(json!({"token_url": url, "client_id": "gate", "client_secret": secret}), tls.clone());
    let console = json!({"auth": {"issuers": ["corp"], "claims": {"a": 1}, "advertised_scopes": ["read"]}});
    let cases = [
        (issuer(json!({"keys_refresh": "5m"})), "keys_refresh: this has no effect"),
        (issuer(json!({"keys_token": secret})), "keys_token: this has no effect"),
        (issuer(json!({"proxy": {"url": url}})), "proxy: this has no effect"),
        (issuer(tls.clone()), "tls: this has no effect"),
        ((json!({}), json!({"tracing": merged(json!({"otlp_url": url}), tls.clone())})), "tls: this has no effect"),
        ((json!({}), json!({"admin_listen": "127.0.0.1:0", "console": console})), "advertised_scopes: this has no"),
        ((json!({}), json!({"issuers": {"corp": {"url": url, "keys_refresh": "10ms"}}})), "give at least 1s"),
        (source(json!({"exclude": {"names": ["getOrder"]}, "overrides": {"getOrder": {}}})), "leaves the tool out"),
        ((json!({}), json!({"limits": {"memory": "4MiB"}})), "one call can pass it; give 128 MiB"),
        (source(tls), "tls: this has no effect"),
        (source(json!({"credential": {"client_credentials": grant}})), "tls: this has no effect"),
        (source(json!({"credential": {"bearer": secret}, "headers": {"Authorization": "x"}})), "sets this header too"),
        ((json!({"deny": [{"prompts": ["*"]}]}), json!({})), "no source of the server has prompts"),
        ((json!({"deny": [{"resources": ["*"]}]}), json!({})), "no source of the server has resources"),
    ];
    for ((server, changes), fragment) in cases {
        let (code, said) = strict_check(&world, server, changes).await;
        assert_has(&said, fragment);
        assert_eq!(code, 1, "{said}");
    }
}
