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
        (Answer::json(json!({"errors": errors, "data": {"__typename": "Mutation", "place": null}})), "Closed", true),
        (Answer::json(json!({"errors": errors, "data": null})).status(500), "Closed", true),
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
        "The service reported an error: \"No mail to [redacted]\" at `place.0` (BOUNCED)",
        "The service reported an error that cannot be shown.",
        "The service reported an error: \"Again\"",
        "The service reported 92 more errors.",
    ];
    assert_eq!(result["structuredContent"]["_notes"], json!(notes));

    let failure = answered(&world, &gateway, Answer::json(json!({"errors": errors}))).await.failure();
    assert_has(&failure, "No mail to [redacted]");
}

#[tokio::test]
async fn no_hidden_field_gets_out_by_way_of_an_error() {
    const HIDDEN: &str = "Lantern_Street";
    let world = shop().await;
    let with_override = |changes: Value| servers(&world, json!({"overrides": {"PlaceOrder": changes}}))["a"].take();
    let message = format!("Int cannot represent non-integer value: {HIDDEN}");
    let errors = json!([{"message": message, "path": ["place", HIDDEN], "extensions": {"code": HIDDEN}}, HIDDEN]);
    let data = json!({"place": {"id": "7", "email": HIDDEN}});
    for server in [
        with_override(json!({"remove_fields": ["place.email"]})),
        with_override(json!({"keep_fields": ["place.id"]})),
        merged(servers(&world, json!({}))["a"].take(), json!({"redact": [{"fields": ["email"]}]})),
    ] {
        let gateway = world.gateway(json!({"a": server})).await;
        let partial = answered(&world, &gateway, Answer::json(json!({"data": data, "errors": errors}))).await;
        assert!(!partial.body.contains(HIDDEN), "{}", partial.body);
        let shown = partial.result()["structuredContent"].take();
        assert_eq!(shown["place"]["id"], "7");
        assert_eq!(shown["_notes"][0], "The service reported an error.");
        assert_has(&shown["_notes"][1].to_string(), "withheld");

        for answer in [
            Answer::json(json!({"data": {"place": null}, "errors": errors})),
            Answer::json(json!({"data": data, "errors": errors})).status(500),
            Answer::json(json!([{"data": data}])),
        ] {
            let failure = answered(&world, &gateway, answer).await;
            assert!(!failure.body.contains(HIDDEN), "{}", failure.body);
            assert_has(&failure.failure(), "may have taken effect");
            assert_has(&failure.body, "withheld");
        }

        // Without `data` nothing has run, so an error can quote only the request.
        let refusal = Answer::json(json!({"errors": [{"message": "No such tenant"}]}));
        assert_has(&answered(&world, &gateway, refusal).await.failure(), "No such tenant");
    }
}
