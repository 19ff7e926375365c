//! Tokens that people paste.

use serde_json::json;
use toolgate_tests::{Answer, assert_has, mcp_tool, serve_mcp};

use super::support::{Accounts, link_in};

#[tokio::test]
async fn a_token_is_trimmed_checked_sent_in_its_header_and_masked_in_replies() {
    let world = Accounts::new().await;
    let credential = json!({"user_token": {"help": "Look under <Settings>.", "header": "X-Token"}});
    let gateway = world.gateway(world.servers(&[world.token_source(json!({"credential": credential}))])).await;
    let link = world.link(&gateway, "ann").await;
    for (token, why) in [
        (" ", "Paste a token"),
        ("tg_key_0123456789", "own tokens"),
        ("Bearer tg_at_0123456789", "own tokens"),
        ("one\r\nX-Other: two", "line break"),
        (&"x".repeat(9000), "too long"),
    ] {
        let page = world.paste(&gateway, "ann", &link, token).await;
        assert!(page.status() == 422 && page.text().contains(why), "{page:?}");
        assert_has(page.text(), "Look under &#60;Settings&#62;.");
    }
    world.link(&gateway, "ann").await;

    world.paste(&gateway, "ann", &link, " anns-own-token\n").await;
    world.api.answer(Answer::json(json!({"echo": "anns-own-token"})));
    assert_eq!(world.read(&gateway, "ann").await.success(), r#"{"echo":"[secret]"}"#);
    let seen = world.api.take_one();
    assert_eq!((seen.header("x-token"), seen.header("authorization")), (Some("anns-own-token"), None));
}

#[tokio::test]
async fn a_token_that_is_pasted_with_its_scheme_is_sent_with_one() {
    for (settings, header) in [(json!({}), "authorization"), (json!({"header": "X-Token"}), "x-token")] {
        let world = Accounts::new().await;
        let source = world.token_source(json!({"credential": {"user_token": settings}}));
        let gateway = world.gateway(world.servers(&[source])).await;
        world.paste(&gateway, "ann", &world.link(&gateway, "ann").await, "Bearer anns-own-token").await;
        world.read(&gateway, "ann").await.success();
        assert_eq!(world.api.take_one().header(header), Some("Bearer anns-own-token"));
    }
}

#[tokio::test]
async fn a_refused_token_gives_the_link_again_and_troubles_nobody_else() {
    let world = Accounts::new().await;
    let (one, other) = (world.token_gateway().await, world.token_gateway().await);
    world.api.answer_with(|seen| match seen.header("authorization") {
        Some("Bearer a-good-token") => Answer::json(json!({})),
        _ => Answer::empty(401),
    });
    world.paste(&one, "ann", &world.link(&one, "ann").await, "a-mistyped-token").await;
    world.paste(&one, "bob", &world.link(&one, "bob").await, "a-good-token").await;
    for _ in 0..30 {
        assert_has(&world.read(&one, "ann").await.failure(), "token was refused");
    }
    assert_eq!(world.api.count(), 30);
    world.read(&one, "bob").await.success();

    world.paste(&other, "ann", &link_in(&world.read(&one, "ann").await), "a-good-token").await;
    world.read(&one, "ann").await.success();
}

#[tokio::test]
async fn an_mcp_server_gets_each_persons_own_token() {
    let world = Accounts::new().await;
    serve_mcp(&world.api, json!([mcp_tool("find", "Finds.")]), json!({"result": {"content": []}}));
    // A named source keeps its connections when it changes its kind.
    let gateway = world.gateway(world.servers(&[world.token_source(json!({"name": "tracker"}))])).await;
    for person in ["ann", "bob"] {
        world.paste(&gateway, person, &world.link(&gateway, person).await, &format!("token-of-{person}")).await;
    }
    let source = json!({"name": "tracker", "mcp": world.api.url, "credential": {"user_token": {}}});
    let gateway = world.gateway(world.servers(&[source])).await;
    let calls =
        ["ann", "bob"].map(|person| (person, gateway.call("a", "find", json!({})).token(&world.token_of(person))));
    for (person, call) in calls.clone() {
        call.await.success();
        let (sent, expected) = (world.api.take(), format!("Bearer token-of-{person}"));
        assert!(sent.len() > 1 && sent.iter().all(|seen| seen.header("authorization") == Some(&expected)), "{sent:?}");
    }

    world.api.answer(Answer::empty(401));
    link_in(&calls[0].1.clone().await);
    world.api.take_one();
}

#[tokio::test]
async fn a_graphql_service_gets_each_persons_own_token() {
    let world = Accounts::new().await;
    world.api.answer(Answer::json(json!({"data": {"me": "ann"}})));
    let source = json!({
        "graphql": world.api.url,
        "operations": {"inline": "query Me { me }"},
        "schema": {"inline": "type Query { me: String }"},
        "credential": {"user_token": {}},
    });
    let gateway = world.gateway(world.servers(&[source])).await;
    let call = |person| gateway.call("a", "Me", json!({})).token(&world.token_of(person));
    world.paste(&gateway, "ann", &link_in(&call("ann").await), "anns-own-token").await;
    link_in(&call("bob").await);
    call("ann").await.success();
    assert_eq!(world.api.take_one().header("authorization"), Some("Bearer anns-own-token"));
}
