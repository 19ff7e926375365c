//! What is sent, and that the features of any source apply.

use serde_json::json;
use toolgate_tests::{Answer, Gateway, MockApi, assert_has, merged};

use super::support::*;

#[tokio::test]
async fn the_stored_text_is_sent_with_only_its_own_fragments() {
    let world = shop().await;
    let gateway = world.gateway(servers(&world, json!({}))).await;
    let variables = json!({"tenant": "\") { id } } #"});
    gateway.call("a", "FindOrders", variables.clone()).await.success();
    let seen = world.api.take_one();
    assert_eq!((&*seen.method, &*seen.target), ("POST", "/graphql"));
    let query = "query FindOrders($tenant: String!, $first: Int = 10, $filter: Filter) { \
        orders(tenant: $tenant, first: $first, filter: $filter) { ...Summary } } \
        fragment Summary on Order { id ...Contact } fragment Contact on Order { email }";
    assert_eq!(seen.json(), json!({"query": query, "operationName": "FindOrders", "variables": variables}));
}

#[tokio::test]
async fn only_a_query_is_sent_again() {
    let world = shop().await;
    let gateway = world.gateway(servers(&world, json!({}))).await;
    world.api.answer(Answer::hang_up());
    assert_has(&gateway.call("a", "PlaceOrder", order()).await.failure(), "outcome is unknown");
    assert_eq!(world.api.take().len(), 1);
    assert_has(&gateway.call("a", "FindOrders", json!({"tenant": "acme"})).await.failure(), "Try again later");
    assert_eq!(world.api.take().len(), 2);
}

#[tokio::test]
async fn bindings_rules_and_credentials_apply_and_are_explained() {
    let world = shop().await;
    world.write("token", "the-shops-token");
    let changes = json!({
        "bind": {"tenant": {"claim": "tenant"}, "lines.owner": {"claim": "sub"}},
        "credential": {"bearer": {"file": "token"}},
    });
    let deny = json!([{"tools": {"methods": ["POST"]}, "when": "args.total > 500"}]);
    let servers = json!({"a": world.server(json!({"sources": [source(&world, changes)], "deny": deny}))});
    let gateway = world.gateway(servers.clone()).await;
    let claims = json!({"tenant": "acme", "sub": "ann"});
    let token = world.token("a", claims.clone());
    let order = json!({"lines": [{"sku": "A"}], "total": 500});
    let place = |changes| gateway.call("a", "PlaceOrder", merged(order.clone(), changes)).token(&token);

    place(json!({"total": 501})).await.failure();
    place(json!({"tenant": "rival"})).await.failure();
    place(json!({"lines": [{"sku": "A", "owner": "bob"}]})).await.failure();
    place(json!({})).await.success();
    let seen = world.api.take_one();
    assert_eq!(seen.header("authorization"), Some("Bearer the-shops-token"));
    assert_eq!(
        seen.json()["variables"],
        json!({"lines": [{"sku": "A", "owner": "ann"}], "total": 500, "tenant": "acme"})
    );

    let arguments = ["--claims", &claims.to_string(), "PlaceOrder", &order.to_string()];
    let explained = world.run(&world.config(servers, json!({})), "explain", &arguments).await.success();
    assert_has(&explained, r#"{"query":"mutation PlaceOrder("#);
    assert_has(&explained, r#""tenant":"acme""#);
    assert!(!explained.contains("the-shops-token") && world.api.count() == 0, "{explained}");
}

#[tokio::test]
async fn the_tenants_of_a_template_call_their_own_services() {
    let (world, other) = (shop().await, MockApi::start().await);
    other.answer(Answer::json(json!({"data": {"orders": null}})));
    let server = servers(&world, json!({"graphql": {"value": "url"}}))["a"].clone();
    let templates = json!({"shop": {"values": {"url": {"hosts": ["127.0.0.1"]}}, "server": server}});
    let tenant = |api: &MockApi| json!({"template": "shop", "values": {"url": api.url}});
    let config = world.config(json!({"a": tenant(&world.api), "b": tenant(&other)}), json!({"templates": templates}));
    let gateway = Gateway::start(world.folder(), config, &[]).await;
    let find = async |server| gateway.call(server, "FindOrders", json!({"tenant": "acme"})).await.success();
    assert_eq!([find("a").await, find("b").await], [r#"{"orders":[]}"#, r#"{"orders":null}"#]);
}
