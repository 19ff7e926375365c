//! Each server has its own catalogue, its own API and its own tokens.

use serde_json::json;
use toolgate_tests::{MockApi, World};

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
