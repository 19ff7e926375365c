//! `page_size`.

use serde_json::{Value, json};
use toolgate_tests::{LEGACY, MODERN, World};

use super::support::*;

/// Two sources, of which everyone sees the reads and `ann` also sees `x_deleteOrder`.
fn paged(world: &World, page_size: usize) -> Value {
    json!({"a": world.server(json!({
        "page_size": page_size,
        "sources": [world.source(json!({"prefix": "x_"})), world.source(json!({"prefix": "y_"}))],
        "allow": [{"tools": {"methods": ["GET"]}}, {"tools": {"names": ["x_deleteOrder"]}, "claims": {"sub": "ann"}}],
    }))})
}

#[tokio::test]
async fn a_cursor_goes_on_across_sources_and_on_any_replica() {
    let world = world().await;
    let replicas = [world.gateway(paged(&world, 2)).await, world.gateway(paged(&world, 2)).await];
    let of_ann = json!([["x_listOrders", "x_getOrder"], ["x_deleteOrder", "y_listOrders"], ["y_getOrder"]]);
    let of_bob = json!([["x_listOrders", "x_getOrder"], ["y_listOrders", "y_getOrder"]]);
    for (caller, revision, expected) in [("ann", MODERN, &of_ann), ("ann", LEGACY, &of_ann), ("bob", MODERN, &of_bob)] {
        let (mut pages, mut cursor) = (Vec::new(), Value::Null);
        for replica in replicas.iter().cycle().take(5) {
            let list = replica.list("a").revision(revision).token(&token_of(&world, caller));
            let page = list.param("cursor", cursor).await.result();
            assert_eq!(page["cacheScope"] == "private", revision == MODERN);
            pages.push(page["tools"].as_array().unwrap().iter().map(|tool| tool["name"].clone()).collect::<Value>());
            let Some(next) = page.get("nextCursor") else { break };
            cursor = next.clone();
        }
        assert_eq!(&json!(pages), expected, "{caller} in {revision}");
    }
}

#[tokio::test]
async fn a_cursor_at_a_hidden_tool_is_refused_like_any_bad_one() {
    let world = world().await;
    let gateway = world.gateway(paged(&world, 3)).await;
    let at_hidden_tool = gateway.list("a").token(&token_of(&world, "ann")).await.result()["nextCursor"].take();
    for cursor in [at_hidden_tool, json!("bm90aGluZw"), json!("!"), json!(""), json!(3)] {
        let reply = gateway.list("a").token(&token_of(&world, "bob")).param("cursor", cursor).await;
        let error = json!({"code": -32602, "message": "This cursor is not valid; list again from the start"});
        assert_eq!(reply.message()["error"], error);
    }
}
