//! Each server has its own catalogue, its own API and its own tokens.

use serde_json::json;
use toolgate_tests::{Answer, MockApi, ORDERS_SPEC, Rpc, World, get_order, order};

use super::support::{ALL_TOOLS, open_gateway, set};

#[tokio::test]
async fn a_route_leads_only_to_its_own_tools_and_api() {
    let (world, other_api) = (World::new().await, MockApi::start().await);
    let reads =
        json!({"base_url": format!("{}/v2", other_api.url), "prefix": "shop_", "include": {"methods": ["GET"]}});
    let servers = json!({"a": world.server(json!({})), "b": world.server(json!({"sources": [world.source(reads)]}))});
    let gateway = world.gateway(servers).await;
    let (token, arguments) = (world.token("b", json!({})), json!({"tenant": "t", "id": 7}));

    assert_eq!(
        gateway.list("b").token(&token).await.tool_names(),
        ["shop_getOrder".into(), "shop_listOrders".into()].into()
    );
    gateway.call("b", "shop_getOrder", arguments.clone()).token(&token).await.success();
    assert_eq!(other_api.take_one().target, "/v2/tenants/t/orders/7");

    assert_eq!(gateway.call("b", "getOrder", arguments.clone()).token(&token).await.error(), (200, -32602));
    assert_eq!(gateway.call("a", "getOrder", arguments.clone()).token(&token).await.status, 401);
    assert_eq!(gateway.call("c", "getOrder", arguments).token(&token).await.status, 404);
    assert_eq!(world.api.count(), 0);
}

#[tokio::test]
async fn a_tools_name_picks_one_of_several_sources() {
    let (world, archive) = (World::new().await, MockApi::start().await);
    let sources = [
        world.source(json!({"include": {"tags": ["payments"]}})),
        world.source(json!({"base_url": archive.url, "prefix": "old_", "include": {"names": ["*Orders", "old_get*"]}})),
        // Without a prefix too, which is no collision while the served names differ.
        world.source(json!({"include": {"names": ["getOrder"]}})),
    ];
    let gateway = world.gateway(json!({"a": {"auth": "anonymous", "sources": sources}})).await;

    let listing = gateway.list("a").await.result();
    let names: Vec<_> = listing["tools"].as_array().unwrap().iter().map(|tool| &tool["name"]).collect();
    assert_eq!(names, ["refundOrder", "old_listOrders", "old_getOrder", "getOrder"]);

    gateway.call("a", "old_getOrder", order()).await.success();
    assert_eq!((world.api.count(), archive.count()), (0, 1));
    get_order(&gateway, "a").await.success();
    assert_eq!((world.api.count(), archive.count()), (1, 1));
    assert_eq!(gateway.call("a", "old_deleteOrder", order()).await.error(), (200, -32602));
}

#[tokio::test]
async fn include_and_exclude_choose_the_served_tools() {
    let cases: [(_, &[&str]); 6] = [
        (json!({}), &ALL_TOOLS),
        (json!({"include": {"methods": ["POST", "DELETE"]}}), &["createOrder", "deleteOrder", "refundOrder"]),
        (json!({"include": {"methods": ["POST"], "tags": ["orders"]}}), &["createOrder"]),
        (json!({"include": {"paths": ["/tenants/*/refund"]}}), &["refundOrder"]),
        (json!({"include": {"tags": ["orders"]}, "exclude": {"names": ["*eOrder"]}}), &["listOrders", "getOrder"]),
        (json!({"prefix": "x_", "include": {"names": ["x_get*"]}}), &["x_getOrder"]),
    ];
    let world = World::new().await;
    let servers =
        cases.iter().enumerate().map(|(id, (source, _))| (format!("s{id}"), world.open_server(source.clone())));
    let gateway = world.gateway(servers.collect()).await;
    for (id, (source, served)) in cases.iter().enumerate() {
        assert_eq!(gateway.list(&format!("s{id}")).await.tool_names(), set(served), "{source}");
    }
}

#[tokio::test]
async fn a_spec_from_a_url_is_fetched_once_for_all_its_servers() {
    let (world, host) = (World::new().await, MockApi::start().await);
    host.answer(Answer::bytes("application/yaml", ORDERS_SPEC));
    let server = world.open_server(json!({"openapi": format!("{}/orders.yaml", host.url)}));
    let gateway = world.gateway(json!({"a": server, "b": server})).await;

    get_order(&gateway, "a").await.success();
    assert_eq!(gateway.list("b").await.tool_names(), set(&ALL_TOOLS));
    assert_eq!(host.take_one().target, "/orders.yaml");
}

#[tokio::test]
async fn only_a_servers_exact_path_leads_to_it() {
    let (_world, gateway) = open_gateway(json!({})).await;
    let paths = [("/server/a/", 200), ("/server/a?x=1", 200), ("/server/A", 404), ("/server/a/b", 404), ("/", 404)];
    for (path, status) in paths {
        let reply = Rpc::new(&gateway.http, &format!("{}{path}", gateway.base), "tools/list", json!({})).await;
        assert_eq!(reply.status, status, "{path}");
    }
    assert_eq!(gateway.get("/healthz").await.status, 200);
}
