//! What the model is told of a redirect that is not followed.

use serde_json::{Value, json};
use toolgate_tests::{Answer, MockApi, World, assert_has};

use super::support::{serve, tool_in};

/// Each operation is named after its method and the one status that it declares besides 200.
fn spec() -> Value {
    let ok = json!({"content": {"application/json": {"schema": {"type": "object"}}}});
    let mut paths = json!({});
    for status in ["301", "302", "3XX", "404"] {
        for method in ["get", "post"] {
            let responses = json!({"200": ok, status: {"description": ""}});
            paths[format!("/{status}")][method] =
                json!({"operationId": format!("{method}{status}"), "responses": responses});
        }
    }
    json!({"openapi": "3.1.1", "paths": paths})
}

#[tokio::test]
async fn a_redirect_is_a_success_only_where_it_is_the_answer() {
    const LINK: &str = "The answer is at the link";
    const UNDONE: &str = "did not follow this redirect.\n";
    let (world, storage) = (World::new().await, MockApi::start().await);
    let gateway = serve(&world, &spec()).await;
    let away = &*format!("{}/log?sig=abc", storage.url);
    for (tool, status, location, is_success, words) in [
        ("get302", 302, away, true, LINK),
        ("get302", 307, away, true, LINK),
        ("get3XX", 308, away, true, LINK),
        ("get404", 303, away, true, LINK),
        ("get404", 302, away, false, UNDONE),
        ("get301", 302, away, false, UNDONE),
        ("get302", 302, "/again", false, UNDONE),
        ("get404", 303, "/again", false, UNDONE),
        ("post404", 301, "/orders/7", false, "may have taken effect"),
        ("post301", 301, "/orders/7", false, "may have taken effect"),
        ("post404", 302, away, false, "may have taken effect"),
        ("post302", 302, "/orders/7", true, "probably taken effect"),
        ("post404", 303, "/orders/7", true, "probably taken effect"),
        ("post3XX", 307, "/orders/7", false, UNDONE),
    ] {
        world.api.answer(Answer::empty(status).header("location", location));
        let reply = gateway.call("s", tool, json!({})).await;
        let text = if is_success { reply.success() } else { reply.failure() };
        assert_has(&text, words);
        assert_has(&text, &format!("location: {location}"));
        let requests = if location == "/again" { 6 } else { 1 };
        assert_eq!((world.api.take().len(), storage.count()), (requests, 0), "{tool} {status}");
    }

    world.api.answer(Answer::empty(302));
    assert_has(&gateway.call("s", "get302", json!({})).await.failure(), "did not follow");
}

#[tokio::test]
async fn a_read_that_may_give_a_link_has_no_output_schema() {
    let world = World::new().await;
    world.write("api.json", spec().to_string());
    let source = json!({"openapi": "api.json", "output_schema": true});
    let gateway = world.gateway(json!({"s": world.open_server(source)})).await;
    let listing = gateway.list("s").await;
    let has_schema =
        ["get302", "get3XX", "get301", "get404"].map(|name| tool_in(&listing, name)["outputSchema"].is_object());
    assert_eq!(has_schema, [false, false, true, true]);
}
