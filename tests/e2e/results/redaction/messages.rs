//! What becomes of all that an MCP server sends.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use toolgate_tests::{Session, assert_has};

use super::support::{EMAIL, MASK, mcp_under};
use crate::federation::mock::{Era, notification, params, response, result, said, stream};

fn emails() -> Value {
    json!([{"patterns": ["email"]}])
}

#[tokio::test]
async fn fields_with_the_names_of_the_protocols_members_break_no_block() {
    let (_world, gateway, upstream) = mcp_under(Era::Modern, json!([{"fields": ["type", "text", "uri"]}])).await;
    let resource = json!({"uri": "file:///a", "blob": BASE64_STANDARD.encode(r#"{"type":1}"#)});
    let content = json!([{"type": "text", "text": r#"{"text":1}"#}, {"type": "resource", "resource": resource}]);
    upstream.gives("tools/call", json!({"content": content, "_meta": {"uri": 1}}));
    let result = gateway.call("a", "echo", json!({})).await.result();
    let resource = json!({"uri": "file:///a", "blob": BASE64_STANDARD.encode(r#"{"type":"[redacted]"}"#)});
    let text = json!({"type": "text", "text": r#"{"text":"[redacted]"}"#});
    assert_eq!(result["content"], json!([text, {"type": "resource", "resource": resource}]));
    assert_eq!(result["_meta"]["uri"], MASK);
}

#[tokio::test]
async fn notices_keep_their_token_and_numbers() {
    for (rules, prose) in
        [(json!([{"regex": "[0-9]+"}]), "row [redacted]"), (json!([{"fields": ["n"]}]), "is withheld")]
    {
        let (_world, gateway, upstream) = mcp_under(Era::Modern, rules).await;
        upstream.on("tools/call", |seen| {
            let token = &params(seen)["_meta"]["progressToken"];
            let progress = json!({"progressToken": token, "progress": 1, "total": 2, "message": "row 7"});
            let log = json!({"level": "error", "data": {"n": 7}});
            stream(&[notification("progress", progress), notification("message", log), response(seen, said("{}"))])
        });
        let meta = json!({"progressToken": 5, "io.modelcontextprotocol/logLevel": "info"});
        let mut events = gateway.call("a", "echo", json!({})).param("_meta", meta).events().await;
        let mut progress = events.next().await["params"].take();
        assert_has(progress.as_object_mut().unwrap().remove("message").unwrap().as_str().unwrap(), prose);
        assert_eq!(progress, json!({"progressToken": 5, "progress": 1, "total": 2}));
        assert_eq!(events.next().await["params"], json!({"level": "error", "data": {"n": MASK}}));
    }
}

#[tokio::test]
async fn a_question_is_redacted_by_patterns_and_withheld_under_fields() {
    let schema = json!({"type": "object", "properties": {"to": {"type": "string", "default": EMAIL}}});
    let question = json!({"message": format!("Write to {EMAIL}?"), "requestedSchema": schema});
    let requests = json!({"who": {"method": "elicitation/create", "params": question}});
    for (rules, shown) in [(emails(), "Write to [redacted]?"), (json!([{"fields": ["to"]}]), "question is withheld")] {
        let (_world, gateway, upstream) = mcp_under(Era::Modern, rules).await;
        for method in ["tools/call", "resources/read"] {
            let asking = json!({"resultType": "input_required", "inputRequests": requests});
            upstream.on(method, move |seen| result(seen, asking.clone()));
        }
        let session = Session::anonymous(&gateway, json!({"elicitation": {}})).await;
        let mut response = session.call(&gateway, "echo").open().await.unwrap();
        let mut on_connection = String::new();
        while !on_connection.contains(shown) {
            on_connection += str::from_utf8(&response.chunk().await.unwrap().expect(&on_connection)).unwrap();
        }
        let call = gateway.call("a", "echo", json!({})).await.body;
        let read = gateway.rpc("a", "resources/read", json!({"uri": "file:///a"})).await.body;
        for message in [on_connection, call, read] {
            assert_has(&message, shown);
            assert!(!message.contains(EMAIL), "{message}");
        }
    }
}

#[tokio::test]
async fn prompts_resources_lists_and_completions_are_redacted() {
    let (_world, gateway, upstream) = mcp_under(Era::Modern, emails()).await;
    let ask = async |method, params| gateway.rpc("a", method, params).await.result();

    upstream.gives("resources/list", json!({"resources": [{"uri": "mailto:ada%40example.com", "name": EMAIL}]}));
    assert_eq!(
        ask("resources/list", json!({})).await["resources"],
        json!([{"uri": "mailto:[redacted]", "name": MASK}])
    );

    let blob = |kind, text| json!({"uri": "file:///a", "mimeType": kind, "blob": BASE64_STANDARD.encode(text)});
    upstream.gives("resources/read", json!({"contents": [blob("text/plain", EMAIL), blob("image/png", EMAIL)]}));
    let contents = ask("resources/read", json!({"uri": "file:///a"})).await["contents"].take();
    assert_eq!(contents[0], blob("text/plain", MASK));
    assert!(contents[1]["blob"].is_null() && contents[1]["text"].to_string().contains("withheld"), "{contents}");

    let messages = |text| json!([{"role": "user", "content": {"type": "text", "text": text}}]);
    upstream.gives("prompts/list", json!({"prompts": [{"name": "greet"}]}));
    upstream.gives("prompts/get", json!({"messages": messages(EMAIL)}));
    assert_eq!(ask("prompts/get", json!({"name": "greet"})).await["messages"], messages(MASK));

    upstream.gives("completion/complete", json!({"completion": {"values": [EMAIL, "nobody"]}}));
    let completing = json!({"ref": {"type": "ref/prompt", "name": "greet"}, "argument": {"name": "to", "value": ""}});
    assert_eq!(ask("completion/complete", completing).await["completion"]["values"], json!([MASK, "nobody"]));
}

#[tokio::test]
async fn the_uri_of_a_resource_is_redacted_in_the_audit_log() {
    let (_world, gateway, upstream) = mcp_under(Era::Modern, emails()).await;
    upstream.gives("resources/read", json!({"contents": []}));
    gateway.rpc("a", "resources/read", json!({"uri": format!("people://{EMAIL}/card")})).await.result();
    assert_eq!(gateway.audit_events("resource_read", 1).await[0]["name"], "people://[redacted]/card");
}
