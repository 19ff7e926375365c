//! `subscriptions/listen` over HTTP.

use serde_json::{Value, json};
use toolgate_tests::{Events, Gateway, Rpc, eventually};

use super::support::*;

fn listen(gateway: &Gateway, token: &str, wanted: Value) -> Rpc {
    gateway.rpc("a", "subscriptions/listen", json!({"notifications": wanted})).token(token)
}

/// A stream that has been acknowledged. The server has no prompts, so those are never honoured.
async fn listener(gateway: &Gateway, token: &str, wants_tools: bool) -> Events {
    let wanted = json!({"toolsListChanged": wants_tools, "promptsListChanged": true});
    let mut events = listen(gateway, token, wanted).events().await;
    let first = events.next().await;
    assert_eq!(first["method"], "notifications/subscriptions/acknowledged");
    let honoured = if wants_tools { json!({"toolsListChanged": true}) } else { json!({}) };
    assert_eq!(first["params"], json!({"notifications": honoured, "_meta": {SUBSCRIPTION_ID: 7}}));
    events
}

/// The next message must be the result that closes the stream.
async fn completes(mut events: Events) {
    let last = events.next().await;
    let result = &last["result"];
    assert_eq!(
        json!([last["id"], result["resultType"], result["_meta"][SUBSCRIPTION_ID]]),
        json!([7, "complete", 7]),
        "{last}"
    );
    events.ends().await;
}

#[tokio::test]
async fn only_callers_whose_listing_changes_are_told_and_a_drain_completes_every_stream() {
    let world = world().await;
    let mut gateway = world.gateway(servers(&world, json!({}))).await;
    let (ann, bob) = (token_of(&world, "ann"), token_of(&world, "bob"));
    let mut affected = listener(&gateway, &ann, true).await;
    let others = [listener(&gateway, &bob, true).await, listener(&gateway, &ann, false).await];

    reload(&world, &gateway, json!({"deny": [{"tools": {"names": ["refundOrder"]}, "claims": {"sub": "ann"}}]}));
    let notice = json!({"jsonrpc": "2.0", "method": TOOLS_CHANGED, "params": {"_meta": {SUBSCRIPTION_ID: 7}}});
    assert_eq!(affected.next().await, notice);
    assert!(!gateway.list("a").token(&ann).await.tool_names().contains("refundOrder"));

    gateway.signal("TERM");
    for events in others.into_iter().chain([affected]) {
        completes(events).await;
    }
    assert_eq!(gateway.ended().await.code(), Some(0));
}

#[tokio::test]
async fn a_stream_ends_when_its_token_expires_or_its_caller_or_server_is_taken_out() {
    let world = world().await;
    let gateway = world.gateway(servers(&world, json!({}))).await;
    let (ann, bob) = (token_of(&world, "ann"), token_of(&world, "bob"));
    let (of_ann, of_bob) = (listener(&gateway, &ann, true).await, listener(&gateway, &bob, true).await);
    completes(listener(&gateway, &token_good_for(&world, 2), true).await).await;

    reload(&world, &gateway, json!({"auth": {"issuers": ["corp"], "claims": {"sub": "bob"}}}));
    completes(of_ann).await;
    gateway.rewrite_config(world.config(json!({"b": world.server(json!({}))}), json!({})));
    completes(of_bob).await;
}

#[tokio::test]
async fn streams_are_limited_and_a_closed_one_gives_its_place_back() {
    let world = world().await;
    let gateway = world.gateway_with(servers(&world, json!({})), json!({"limits": {"open_streams": 1}})).await;
    let token = token_of(&world, "ann");
    let another = listen(&gateway, &token, json!({}));
    assert_eq!(another.clone().header("accept", "application/json").await.error(), (406, 406));
    assert_eq!(listen(&gateway, &token, json!([1])).await.error(), (200, -32602));

    let first = listener(&gateway, &token, true).await;
    let refusal = another.clone().await;
    assert_eq!((refusal.error(), refusal.header("retry-after")), ((429, 429), "30"));
    gateway.call("a", "getOrder", order(1)).token(&token).await.success();
    drop(first);
    eventually("there is room again", async || another.clone().open().await.unwrap().status() == 200).await;
}
