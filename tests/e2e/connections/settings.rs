//! What is refused at load.

use serde_json::{Value, json};
use toolgate_tests::{ORDERS_SPEC, World, assert_has};

use super::support::Accounts;

#[tokio::test]
async fn settings_that_cannot_work_are_refused_with_the_cause() {
    let world = Accounts::new().await;
    let in_header = |header: &str| world.token_source(json!({"credential": {"user_token": {"header": header}}}));
    for (sources, why) in [
        (vec![world.oauth_source(json!({"token_url": null}))], "`token_url` is missing"),
        (vec![world.oauth_source(json!({"client_id": ""}))], "`client_id` is missing"),
        (vec![world.oauth_source(json!({"scopes": ["a b"]}))], "not one scope"),
        (vec![world.oauth_source(json!({"parameters": {"state": "x"}}))], "the gateway decides this parameter"),
        (vec![world.oauth_source(json!({"client_secret": null, "client_auth": "post"}))], "there is none"),
        (vec![world.source(json!({"base_url": null, "credential": {"user_token": {}}}))], "needs a `base_url`"),
        (vec![world.oauth_source(json!({"resource": "orders"}))], "an absolute URI"),
        (vec![in_header("a b")], "not a valid header name"),
        (vec![in_header("x-a"), in_header("x-b")], "give each a `name`"),
    ] {
        let config = world.config(world.servers(&sources), json!({}));
        assert_has(&world.run(&config, "check", &[]).await.failure(), why);
    }

    let without_login = World::config(&world, world.servers(&[world.token_source(json!({}))]), json!({}));
    assert_has(&world.run(&without_login, "check", &[]).await.failure(), "an issuer with `login`");
}

#[tokio::test]
async fn a_resource_names_only_hosts_of_its_grant() {
    let world = Accounts::new().await;
    let config = world.config(json!({}), json!({"kubernetes": {"namespaces": {"team": {"hosts": ["127.0.0.1"]}}}}));
    let check = async |mut source: Value| {
        source["openapi"] = json!({"inline": ORDERS_SPEC});
        let (metadata, spec) =
            (json!({"name": "team", "namespace": "team"}), world.server(json!({"sources": [source]})));
        world.write("team.yaml", json!({"kind": "McpServer", "metadata": metadata, "spec": spec}).to_string());
        world.run(&config, "check", &["--no-secrets", "--resources", "team.yaml"]).await
    };
    let without_secret = |mut changes: Value| {
        changes["client_secret"] = Value::Null;
        world.oauth_source(changes)
    };
    check(without_secret(json!({}))).await.success();
    let url = "https://elsewhere.test";
    for changes in [
        json!({"authorize_url": url}),
        json!({"token_url": url}),
        json!({"revoke_url": url}),
        json!({"proxy": {"url": url}}),
    ] {
        assert_has(&check(without_secret(changes)).await.failure(), "not among the `hosts`");
    }
    let as_host = world.token_source(json!({"credential": {"user_token": {"header": "Host"}}}));
    assert_has(&check(as_host).await.failure(), "could lead to another host");
}
