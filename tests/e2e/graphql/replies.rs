//! How `data` and `errors` become a result.

use serde_json::{Value, json};
use toolgate_tests::{Answer, Gateway, Reply, World, assert_has, merged, without_notes};

use super::support::*;

async fn answered(world: &World, gateway: &Gateway, answer: Answer) -> Reply {
    world.api.answer(answer);
    gateway.call("a", "PlaceOrder", order()).await
}

#[tokio::test]
async fn data_is_passed_on_as_it_was_written() {
    let world = shop().await;
    let gateway = world.gateway(servers(&world, json!({}))).await;
    let data = r#"{"place":{"id":123456789012345678901234567890,"total":1.10}}"#;
    for (start, end) in [("", ""), ("\u{feff}", r#","errors":[]"#), ("\n", r#","errors":null,"extensions":{}"#)] {
        let answer = Answer::bytes("application/graphql-response+json", format!(r#"{start}{{"data":{data}{end}}}"#));
        assert_eq!(answered(&world, &gateway, answer).await.success(), data);
    }
    let nothing = Answer::json(json!({"data": {"place": null}}));
    assert_eq!(answered(&world, &gateway, nothing).await.success(), r#"{"place":null}"#);
}

#[tokio::test]
async fn a_reply_without_data_is_an_error() {
    let world = shop().await;
    let gateway = world.gateway(servers(&world, json!({}))).await;
    let errors = json!([{"message": "Closed"}]);
    for (answer, wanted, may_have_run) in [
        (Answer::json(json!({"errors": errors})), "Closed", false),
        (Answer::json(json!({"errors": errors, "data": null})), "Closed", true),
        (Answer::json(json!({"errors": errors, "data": {"place": null}})), "Closed", true),
        (Answer::json(json!({"errors": errors})).status(400), "HTTP 400 Bad Request\n{\"errors\"", false),
        (Answer::empty(429).header("retry-after", "3"), "HTTP 429", false),
        (Answer::json(json!({"data": null})), "no GraphQL reply", true),
        (Answer::json(json!([{"data": {}}])), "no GraphQL reply", true),
        (Answer::bytes("application/json", r#"{"data":{"place":"#), "no GraphQL reply", true),
        (Answer::bytes("text/html", "<h1>Sign in</h1>"), "Sign in", true),
    ] {
        let text = answered(&world, &gateway, answer).await.failure();
        assert_has(&text, wanted);
        assert_eq!(text.contains("may have taken effect"), may_have_run, "{text}");
    }
}

#[tokio::test]
async fn errors_beside_data_are_bounded_notes_and_both_are_redacted() {
    let world = shop().await;
    let server = merged(servers(&world, json!({}))["a"].clone(), json!({"redact": [{"patterns": ["email"]}]}));
    let gateway = world.gateway(json!({"a": server})).await;
    let extensions = json!({"code": "BOUNCED", "trace": "internal"});
    let mut errors = vec![
        json!({"message": "No mail to ann@example.com", "path": ["place", 0], "extensions": extensions}),
        json!({"message": "long ".repeat(1000)}),
    ];
    errors.extend((0..100).map(|_| json!("Again")));
    let reply = json!({"data": {"place": {"email": "ann@example.com"}}, "errors": errors});

    let result = answered(&world, &gateway, Answer::json(reply)).await.result();
    assert_ne!(result["isError"], Value::Bool(true));
    assert_eq!(without_notes(result["structuredContent"].clone()), json!({"place": {"email": "[redacted]"}}));
    let notes = [
        "The service reported an error at `place.0` (BOUNCED): \"No mail to [redacted]\"",
        "The service reported an error that cannot be shown.",
        "The service reported an error: \"Again\"",
        "The service reported 92 more errors.",
    ];
    assert_eq!(result["structuredContent"]["_notes"], json!(notes));

    let failure = answered(&world, &gateway, Answer::json(json!({"errors": errors}))).await.failure();
    assert_has(&failure, "No mail to [redacted]");
}
