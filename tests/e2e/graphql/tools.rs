//! What an operation looks like as a tool.

use serde_json::json;
use toolgate_tests::{assert_has, serves};

use super::support::*;

#[tokio::test]
async fn comments_and_the_schema_describe_a_tool() {
    let world = shop().await;
    world.write("more.graphql", "query Plain($of: String!) { orders(tenant: $of) { ...Summary } }");
    let gateway = world.gateway(servers(&world, json!({"operations": ["shop.graphql", "more.graphql"]}))).await;

    let find = listed(&gateway, "FindOrders").await;
    assert_eq!(find["description"], "Finds orders,\nnewest first.");
    assert_eq!(find["annotations"]["readOnlyHint"], true);
    assert_eq!(find["inputSchema"]["required"], json!(["tenant"]));
    let properties = &find["inputSchema"]["properties"];
    assert_eq!(properties["tenant"], json!({"type": "string", "description": "Whose they are."}));
    assert_eq!(
        (&properties["first"]["description"], &properties["first"]["default"]),
        (&json!("How many."), &json!(10))
    );
    for wanted in ["Which ones.", "SHIPPED: It has left.", "A day, as in 2026-01-31."] {
        assert_has(&find.to_string(), wanted);
    }
    assert_eq!(listed(&gateway, "Plain").await["description"], "Lists orders.");
    assert_has(&listed(&gateway, "GetOrder").await.to_string(), "Give exactly one of the fields.");
    let place = listed(&gateway, "PlaceOrder").await;
    assert_eq!(place["description"], "The GraphQL mutation PlaceOrder");
    assert_eq!(place["annotations"]["destructiveHint"], true);
}

#[tokio::test]
async fn arguments_must_fit_their_types() {
    let world = shop().await;
    let gateway = world.gateway(servers(&world, json!({}))).await;
    let filter = |filter| json!({"tenant": "acme", "filter": filter});
    for (tool, arguments) in [
        ("FindOrders", filter(json!({"and": [{"and": [{"state": "OPEN", "since": 20260131}]}]}))),
        ("FindOrders", json!({"tenant": "acme", "first": null, "filter": {"state": null, "since": null}})),
        ("GetOrder", json!({"key": {"number": 7}})),
        ("PlaceOrder", order()),
    ] {
        gateway.call("a", tool, arguments.clone()).await.success();
        assert_eq!(world.api.take_one().json()["variables"], arguments);
    }
    gateway.call("a", "GetOrder", json!({"key": {"id": 7}})).await.success();
    assert_eq!(world.api.take_one().json()["variables"], json!({"key": {"id": "7"}}));

    for (tool, arguments, place) in [
        ("FindOrders", filter(json!({"and": [{"and": [{"state": "LOST"}]}]})), "state"),
        ("FindOrders", filter(json!({"colour": "red"})), "colour"),
        ("FindOrders", json!({"tenant": "acme", "first": 1_u64 << 31}), "first"),
        ("FindOrders", json!({"tenant": null}), "tenant"),
        ("FindOrders", json!({"tenant": "acme", "query": "{ __typename }"}), "query"),
        ("GetOrder", json!({"key": {}}), "key"),
        ("GetOrder", json!({"key": {"id": null}}), "key"),
        ("GetOrder", json!({"key": {"id": "7", "number": 7}}), "key"),
        ("PlaceOrder", json!({"tenant": "acme", "lines": [{}]}), "lines[0].sku"),
    ] {
        assert_has(&gateway.call("a", tool, arguments).await.failure(), place);
    }
    assert_eq!(world.api.count(), 0);
}

#[tokio::test]
async fn selectors_see_a_method_a_path_and_the_root_fields() {
    let world = shop().await;
    let selecting = |selector| servers(&world, json!({"include": selector}))["a"].clone();
    let all = json!({
        "reads": selecting(json!({"methods": ["GET"]})),
        "writes": selecting(json!({"methods": ["POST"]})),
        "path": selecting(json!({"paths": ["/GetOrder"]})),
        "field": selecting(json!({"tags": ["orders"]})),
    });
    let gateway = world.gateway(all).await;
    serves(&gateway, "reads", &["FindOrders", "GetOrder"]).await;
    serves(&gateway, "writes", &["PlaceOrder"]).await;
    serves(&gateway, "path", &["GetOrder"]).await;
    serves(&gateway, "field", &["FindOrders"]).await;
}
