//! What becomes of an API's reply.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use toolgate_tests::{Answer, World, assert_has, get_order, merged, order};

use super::support::{ALL_PATTERNS, Api, EMAIL, MASK};

#[tokio::test]
async fn a_field_is_masked_wherever_and_however_it_is_written() {
    let api = Api::under(json!([{"fields": ["ssn", "Größe", "e"]}])).await;
    for (sent, shown) in [
        (
            r#"{"a": [{"SSN" : 1.50, "ssn2": "ssn"}], "b": 1.10}"#,
            r#"{"a": [{"SSN" : "[redacted]", "ssn2": "ssn"}], "b": 1.10}"#,
        ),
        (r#"{"\u0053sn":{"x":["}\"",{"ssn":1}]},"y":true}"#, r#"{"\u0053sn":"[redacted]","y":true}"#),
        (r#"{"ssn":1,"ssn":null,"GRÖßE":2}"#, r#"{"ssn":"[redacted]","ssn":"[redacted]","GRÖßE":"[redacted]"}"#),
        (r#"["{\"ssn\": 1, \"n\": 2}"]"#, r#"["{\"ssn\": \"[redacted]\", \"n\": 2}"]"#),
        (r#"["bad: {\"ssn\": \"12"]"#, r#"["bad: {\"ssn\": [redacted]"]"#),
        (r#"["/people?ssn=12&page=2"]"#, r#"["/people?ssn=[redacted]&page=2"]"#),
    ] {
        assert_eq!(api.json(sent).await, shown);
    }
}

#[tokio::test]
async fn patterns_match_strings_keys_and_numbers_and_keys_stay_apart() {
    let api = Api::under(json!([{"patterns": ALL_PATTERNS}])).await;
    for (sent, shown) in [
        (
            r#"[4111111111111111, 4111111111111112, 0.4111111111111111]"#,
            r#"["[redacted]", 4111111111111112, 0.4111111111111111]"#,
        ),
        (r#"["to\nada\u0040example.com.", "\u00e9"]"#, r#"["to\n[redacted].", "\u00e9"]"#),
        (r#"["?a=%C3%A9&to=ada%2540example.com&b=%20"]"#, r#"["?a=%C3%A9&to=[redacted]&b=%20"]"#),
        (r#"{"a@x.io":1,"b@x.io":{"a@x.io":2}}"#, r#"{"[redacted]":1,"[redacted] 2":{"[redacted]":2}}"#),
        (r#"{"a@x.io":1,"[redacted]":2}"#, r#"{"[redacted] 2":1,"[redacted]":2}"#),
    ] {
        assert_eq!(api.json(sent).await, shown);
    }
}

#[tokio::test]
async fn a_regex_matches_each_value_by_itself() {
    let api = Api::under(json!([{"regex": r"\bEMP-\d+\b|^7+$"}])).await;
    let sent = r#"{"a":"é EMP-12, EMP-3 TEMP-4","b":[777,"77",178],"EMP-9":true}"#;
    let shown = r#"{"a":"é [redacted], [redacted] TEMP-4","b":["[redacted]","[redacted]",178],"[redacted]":true}"#;
    assert_eq!(api.json(sent).await, shown);
}

#[tokio::test]
async fn a_large_reply_is_redacted_and_one_that_takes_too_much_work_is_withheld() {
    let api = Api::under(json!([{"patterns": ["email"]}, {"regex": "a[ab]{900}c"}])).await;
    let shown = api.json(&json!(vec![EMAIL; 5000]).to_string()).await;
    assert_eq!(shown, json!(vec![MASK; 5000]).to_string());

    // Each byte leads the automaton to a state that it has not seen.
    let api = Api::under(json!([{"regex": "a[ab]{30}c|z[0-9]{1000}[a-f]{1000}[g-k]{1000}(?:xy){5000}"}])).await;
    let mut random = fastrand::Rng::with_seed(1);
    let text: String = (0..200_000).map(|_| if random.bool() { 'a' } else { 'b' }).collect();
    assert_has(&api.relay(Answer::json(json!([text]))).await.failure(), "too much work");
}

#[tokio::test]
async fn what_a_rule_cannot_inspect_is_withheld() {
    let (fields, patterns) = (json!([{"fields": ["mail"]}]), json!([{"patterns": ["email"]}]));
    let (fields, patterns) = (Api::under(fields).await, Api::under(patterns).await);
    let prose = || Answer::bytes("text/csv", format!("mail\n{EMAIL}"));
    assert_eq!(patterns.relay(prose()).await.success(), "mail\n[redacted]");
    for reply in [fields.relay(prose()).await, fields.relay(prose().status(500)).await] {
        assert_has(&reply.body, "not JSON is withheld");
        assert!(!reply.body.contains(EMAIL));
    }
    let lines = Answer::bytes("application/x-ndjson", "{\"mail\":1}\n{\"n\":2}\n");
    assert_has(&fields.relay(lines).await.success(), "{\"mail\":\"[redacted]\"}\n{\"n\":2}");

    for (media_type, start) in [("image/png", &b"\x89PNG\r\n\x1a\n"[..]), ("application/pdf", b"%PDF-1.7\n\xe2\xe3")] {
        let bytes = [start, EMAIL.as_bytes()].concat();
        let reply = patterns.relay(Answer::bytes(media_type, bytes.clone())).await;
        assert_has(&reply.success(), "not text is withheld");
        assert!(!reply.body.contains(&BASE64_STANDARD.encode(bytes)));
    }

    let created = || Answer::json(json!({"mail": EMAIL})).status(201).header("location", "/people/ada%40example.com");
    assert_has(&patterns.relay(created()).await.success(), "location: /people/[redacted]");
    assert_has(&fields.relay(created()).await.success(), "location: (withheld)");
}

#[tokio::test]
async fn redaction_comes_before_picking_and_cutting() {
    let world = World::new().await;
    let server = world.open_server(json!({"pick_fields": true, "max_result_size": "256B"}));
    let rules = json!({"redact": [{"fields": ["owner"], "patterns": ["email"]}]});
    let gateway = world.gateway(json!({"a": merged(server, rules)})).await;

    world.api.answer(Answer::json(json!({"owner": {"name": "Ada"}, "n": 1})));
    let picked = gateway.call("a", "getOrder", merged(order(), json!({"_fields": ["owner.name"]}))).await;
    assert!(!picked.success().contains("Ada"));

    // Cut first, the address would lack its end, and so not be found.
    world.api.answer(Answer::json(json!({"note": format!("{}@example.com", "ada".repeat(200))})));
    assert_eq!(get_order(&gateway, "a").await.result()["structuredContent"], json!({"note": MASK}));
}

#[tokio::test]
async fn only_a_caller_who_is_exempt_is_promised_an_output_schema() {
    let world = World::new().await;
    let rule = json!({"fields": ["total"], "unless": {"claims": {"groups": "hr"}}});
    let server = world.server(json!({"sources": [world.source(json!({"output_schema": true}))], "redact": [rule]}));
    let gateway = world.gateway(json!({"a": server})).await;
    world.api.answer(Answer::json(json!({"id": 7, "item": "desk", "total": 5, "status": "open"})));
    for (group, total, has_schema) in [("hr", json!(5), true), ("staff", Value::from(MASK), false)] {
        let token = world.token("a", json!({"groups": [group]}));
        assert_eq!(gateway.list("a").token(&token).await.body.contains("outputSchema"), has_schema);
        assert_eq!(get_order(&gateway, "a").token(&token).await.result()["structuredContent"]["total"], total);
    }
}

#[tokio::test]
async fn the_gateways_own_words_do_not_quote_redacted_arguments() {
    let world = World::new().await;
    let rules = json!({"redact": [{"fields": ["total"], "patterns": ["email"]}], "confirm": [{}]});
    let gateway = world.gateway(json!({"a": merged(world.open_server(json!({})), rules)})).await;
    let create = |body| gateway.call("a", "createOrder", json!({"tenant": "acme", "body": body}));

    let refusal = create(json!({"item": "desk", "total": "lots", EMAIL: 1})).await.failure();
    assert_has(&refusal, "`body.total`: [redacted] is not of type");
    assert!(!refusal.contains(EMAIL), "{refusal}");

    let asked = create(json!({"item": EMAIL, "total": 4321})).capabilities(json!({"elicitation": {}})).await.result();
    let params = &asked["inputRequests"]["confirm"]["params"];
    assert_has(params["message"].as_str().unwrap(), "\"item\": \"[redacted]\",\n    \"total\": [redacted]");
    assert_eq!(params["requestedSchema"]["required"], json!(["confirm"]));
}
