//! Which of a reply's headers the model is shown.

use serde_json::{Map, Value, json};
use toolgate_tests::{Answer, Gateway, World, assert_has};

use super::support::serve;

const CREDENTIALS: [&str; 8] = [
    "set-cookie",
    "authorization",
    "x-subject-token",
    "x-api-key",
    "x-apikey",
    "x-session-id",
    "x-next-csrf-token",
    "x-client-secret",
];

fn spec() -> Value {
    let declared = CREDENTIALS.into_iter().chain(["X-Job-Id", "Date", "not a name"]);
    let headers: Map<_, _> = declared.map(|name| (name.to_owned(), json!({}))).collect();
    let responses = json!({"201": {"$ref": "#/components/responses/Begun"}, "404": {"headers": {"X-Error-Code": {}}}});
    json!({
        "openapi": "3.1.1",
        "paths": {"/jobs": {"post": {"operationId": "begin", "responses": responses}}},
        "components": {"responses": {"Begun": {"headers": headers}}},
    })
}

/// Those of `names` that are shown when `answer` has them all.
async fn shown<'a>(world: &World, gateway: &Gateway, answer: Answer, names: &[&'a str]) -> Vec<&'a str> {
    world.api.answer(names.iter().fold(answer, |answer, name| answer.header(name, "v")));
    let content = gateway.call("s", "begin", json!({})).await.result()["content"].to_string();
    names.iter().copied().filter(|name| content.contains(&format!("\\n{name}: v"))).collect()
}

#[tokio::test]
async fn declared_headers_are_shown_in_place_of_a_body_unless_they_may_be_credentials() {
    let world = World::new().await;
    let gateway = serve(&world, &spec()).await;
    let names = [&["x-job-id", "x-error-code", "content-location", "x-undeclared", "date"][..], &CREDENTIALS].concat();
    for answer in [Answer::empty(201), Answer::empty(404), Answer::json(json!({})).status(202)] {
        assert_eq!(shown(&world, &gateway, answer, &names).await, names[..3]);
    }
    assert_eq!(shown(&world, &gateway, Answer::json(json!({})).status(201), &names).await, [""; 0]);
}

#[tokio::test]
async fn headers_that_say_where_to_poll_or_that_there_is_more_are_always_shown() {
    let world = World::new().await;
    let gateway = serve(&world, &spec()).await;
    let wanted = [
        "azure-asyncoperation",
        "operation-location",
        "x-ms-continuationtoken",
        "x-nomad-nexttoken",
        "x-wp-totalpages",
        "x-totalcount",
        "x-next-page-token",
        "x-hasmore",
        "has-more",
        "x-results-truncated",
        "sforce-locator",
        "cb-after",
    ];
    let names = [&wanted[..], &["x-nextjs-cache", "x-account", "x-ratelimit-limit", "x-request-id"]].concat();
    assert_eq!(shown(&world, &gateway, Answer::json(json!([])), &names).await, wanted);
}

#[tokio::test]
async fn a_tool_that_hides_fields_withholds_declared_headers() {
    let world = World::new().await;
    world.write("api.json", spec().to_string());
    let source = json!({"openapi": "api.json", "overrides": {"begin": {"keep_fields": ["state"]}}});
    let gateway = world.gateway(json!({"s": world.open_server(source)})).await;
    let answer = Answer::empty(201).header("x-job-id", "hidden").header("azure-asyncoperation", "/op?token=hidden");
    world.api.answer(answer.header("x-total-count", "3"));
    let text = gateway.call("s", "begin", json!({})).await.success();
    assert_has(&text, "x-total-count: 3");
    assert!(!text.contains("hidden"), "{text}");
}
