//! How an upstream's tools are listed, and for whom the listing is kept.

use serde_json::{Value, json};
use toolgate_tests::{Answer, World, eventually, merged, names};

use super::mock::{Era, MockMcp, listing, notification, params, response, result, said, stream};
use super::support::in_front_of;

fn lasting(names: &[&str]) -> Value {
    merged(listing(names), json!({"ttlMs": 600_000, "cacheScope": "public"}))
}

#[tokio::test]
async fn no_hint_keeps_a_listing_for_longer_than_refresh() {
    let upstream = MockMcp::start(Era::Modern).await;
    upstream.gives("tools/list", lasting(&["old"]));
    let (_world, gateway) = in_front_of(&[upstream.source(json!({"refresh": "200ms"}))]).await;
    upstream.gives("tools/list", lasting(&["new"]));
    eventually("the new tool is listed", async || names(&gateway.list("a").await) == "new").await;
}

#[tokio::test]
async fn a_listing_is_kept_for_as_long_as_its_hint_says() {
    for (first, afterwards) in [(lasting(&["old"]), "old"), (listing(&["old"]), "new")] {
        let upstream = MockMcp::start(Era::Modern).await;
        upstream.gives("tools/list", first);
        let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
        upstream.gives("tools/list", listing(&["new"]));
        assert_eq!(names(&gateway.list("a").await), afterwards);
    }
}

#[tokio::test]
async fn a_change_notice_ends_a_kept_listing() {
    let upstream = MockMcp::start(Era::Legacy).await;
    upstream.gives("tools/list", lasting(&["old"]));
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    upstream.gives("tools/list", lasting(&["new"]));
    upstream
        .on("tools/call", |seen| stream(&[notification("tools/list_changed", json!({})), response(seen, said(""))]));
    gateway.call("a", "old", json!({})).await.success();
    assert_eq!(names(&gateway.list("a").await), "new");
}

#[tokio::test]
async fn pages_are_followed_and_unusable_tools_are_left_out() {
    let upstream = MockMcp::start(Era::Modern).await;
    let unusable = json!([
        {"name": "one", "inputSchema": {}},
        {"name": "list", "inputSchema": {"type": "array"}},
        {"name": "task", "inputSchema": {}, "execution": {"taskSupport": "required"}},
        7,
    ]);
    upstream.on("tools/list", move |seen| {
        let (page, next) = match params(seen)["cursor"].as_str() {
            None => (listing(&["one"]), json!("")),
            Some("") => (json!({"tools": unusable}), json!("last")),
            // A cursor that leads to itself ends the list.
            Some(_) => (listing(&["two"]), json!("last")),
        };
        result(seen, merged(page, json!({"nextCursor": next})))
    });
    let (_world, gateway) = in_front_of(&[upstream.source(json!({}))]).await;
    let listed = gateway.list("a").await;
    assert_eq!((names(&listed), listed.result()["nextCursor"].take()), ("one two".into(), Value::Null));
}

#[tokio::test]
async fn what_is_listed_for_one_credential_is_never_shown_to_another() {
    for era in [Era::Modern, Era::Legacy] {
        let (world, upstream) = (World::new().await, MockMcp::start(era).await);
        let [ann, bob] = ["ann", "bob"].map(|subject| world.token("a", json!({"sub": subject})));
        let anns = ann.clone();
        world.api.answer_with(move |seen| {
            let issued = if seen.field("subject_token").unwrap() == anns { "ann" } else { "bob" };
            Answer::json(json!({"access_token": issued, "token_type": "Bearer", "expires_in": 3600}))
        });
        upstream.on("tools/list", |seen| result(seen, lasting(&[&seen.header("authorization").unwrap()[7..]])));
        world.write("secret", "of the gateway");
        let exchange = json!({"token_url": world.api.url, "client_id": "gate", "client_secret": {"file": "secret"}});
        let source = upstream.source(json!({"credential": {"token_exchange": exchange}}));
        let gateway = world.gateway(json!({"a": world.server(json!({"sources": [source]}))})).await;
        for (token, own, other) in [(&ann, "ann", "bob"), (&bob, "bob", "ann"), (&ann, "ann", "bob")] {
            gateway.call("a", own, json!({})).token(token).await.success();
            assert_eq!(upstream.take_one("tools/call").header("authorization"), Some(&*format!("Bearer {own}")));
            let listed = gateway.list("a").token(token).await;
            assert_eq!((names(&listed), listed.result()["cacheScope"].take()), (own.into(), json!("private")));
            assert_eq!(gateway.call("a", other, json!({})).token(token).await.error(), (200, -32602));
        }
        assert_eq!(upstream.take("tools/list").len(), 2);
        assert_eq!(upstream.take("initialize").len(), if era == Era::Legacy { 2 } else { 0 });
    }
}
