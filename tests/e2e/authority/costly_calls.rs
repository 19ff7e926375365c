//! Calls that take too much work for an I/O worker are decided alike, and those past the budget are refused.

use serde_json::{Value, json};
use toolgate_tests::{Answer, Gateway, World, assert_has, consented, merged};

use super::support::{post, source_of};

const OVER_BUDGET: &str = "takes more work than the gateway allows";

/// A server `a` whose tool `run` takes a body of this schema.
async fn serving(schema: Value, source: Value, rules: Value) -> (World, Gateway) {
    let world = World::new().await;
    let source = source_of(&world, json!({"/run": post("run", "application/json", schema)}), source);
    let gateway = world.gateway(json!({"a": world.server(merged(json!({"sources": [source]}), rules))})).await;
    (world, gateway)
}

#[tokio::test]
async fn a_call_of_any_size_is_bound_once_and_judged_by_all_of_its_items() {
    let schema = json!({"type": "object", "properties": {"tenant": {"type": "string"}, "to": {"type": "array"}}});
    let when = r"args.body.tenant == 'acme' && args.body.to.all(it, it.matches(r'^[\w.]{1,64}@example[.]com$'))";
    let (world, gateway) =
        serving(schema, json!({"bind": {"body.tenant": {"claim": "org"}}}), json!({"allow": [{"when": when}]})).await;
    let token = world.token("a", json!({"org": "acme"}));
    // The first compiles the schema, the second stays inline, the third runs out in the rule, and the last is large.
    for count in [1, 1, 500, 20_000] {
        let mut to = vec!["a@example.com"; count];
        gateway.call("a", "run", json!({"body": {"to": to}})).token(&token).await.success();
        assert_eq!(world.api.take_one().json(), json!({"tenant": "acme", "to": to}));
        to.push("a@rival.example");
        let refusal = gateway.call("a", "run", json!({"body": {"to": to}})).token(&token).await.failure();
        assert_has(&refusal, "allows it only when");
        assert_eq!(world.api.count(), 0);
    }
}

#[tokio::test]
async fn a_spent_budget_allows_nothing_whatever_the_rule() {
    // The pattern is wide, and a word boundary in such text has the worst case paid for at once.
    let costly = r"args.body.matches(r'\b[a-z]{2000}\b')";
    for rules in [
        json!({"allow": [{"when": format!("!{costly} || true")}]}),
        json!({"deny": [{"when": format!("{costly} && false")}]}),
        json!({"confirm": [{"when": costly}]}),
    ] {
        let (world, gateway) = serving(json!({"type": "string"}), json!({}), rules).await;
        let call = |text: String| gateway.call("a", "run", json!({"body": text})).token(&world.token("a", json!({})));
        assert_has(&call("é ".repeat(100_000)).await.failure(), OVER_BUDGET);
        assert_eq!(world.api.count(), 0);
        call("é ".repeat(10)).await.success();
    }
}

#[tokio::test]
async fn a_condition_pays_for_what_each_round_of_a_loop_reads_or_copies() {
    for (when, refusal) in [
        ("args.body.items.all(it, size(args.body.text) > it)", OVER_BUDGET),
        ("args.body.items.all(it, args.body.text.startsWith('x'))", OVER_BUDGET),
        ("args.body.items.map(it, args.body.text + 'y').size() > 0", "copies too much"),
    ] {
        let (world, gateway) = serving(json!({}), json!({}), json!({"allow": [{"when": when}]})).await;
        let token = world.token("a", json!({}));
        let call = |count: usize| {
            let body = json!({"text": "x".repeat(200_000), "items": vec![0; count]});
            gateway.call("a", "run", json!({"body": body})).token(&token)
        };
        assert_has(&call(20_000).await.failure(), refusal);
        assert_eq!(world.api.count(), 0);
        call(20).await.success();
    }
}

#[tokio::test]
async fn a_large_call_through_a_search_tool_arrives_whole() {
    let (world, gateway) = serving(json!({"type": "array"}), json!({}), json!({"listing": "search"})).await;
    let body: Value = (0..20_000).collect();
    let arguments = json!({"name": "run", "arguments": {"body": body}});
    gateway.call("a", "call_write_tool", arguments).token(&world.token("a", json!({}))).await.success();
    assert_eq!(world.api.take_one().json(), body);
}

#[tokio::test]
async fn a_result_that_takes_too_much_work_to_trim_is_withheld() {
    let hidden = Vec::from_iter((0..1000).map(|number| format!("secret{number}")));
    let (world, gateway) =
        serving(json!({}), json!({"overrides": {"run": {"remove_fields": hidden}}}), json!({})).await;
    world.api.answer(Answer::json(json!({"k".repeat(6 << 20): 1, "secret7": "hunter2"})));
    let reply = gateway.call("a", "run", json!({"body": 1})).token(&world.token("a", json!({}))).await;
    assert_has(&reply.failure(), "too much work to trim or redact, and is withheld. Do not repeat a write");
    assert!(!reply.body.contains("hunter2"));
    assert_eq!(world.api.count(), 1);
}

#[tokio::test]
async fn a_large_form_is_confirmed_sent_and_audited_whole() {
    let world = World::new().await;
    let paths = json!({"/run": post("run", "application/x-www-form-urlencoded", json!({"type": "object"}))});
    let server = world.server(json!({"sources": [source_of(&world, paths, json!({}))], "confirm": [{}]}));
    let gateway = world.gateway_with(json!({"a": server}), json!({"audit": {"arguments": true}})).await;
    let token = world.token("a", json!({}));
    let call = |text: &str| gateway.call("a", "run", json!({"body": {"text": text}})).token(&token);
    let text = "é &".repeat(50_000);
    let with_consent = consented(call(&text)).await;
    assert_eq!(with_consent(call(&format!("{text}!"))).await.error().1, -32602);
    with_consent(call(&text)).await.success();
    assert!(world.api.take_one().field("text").unwrap() == text);
    let records = gateway.audit(3).await;
    assert!(records[0]["arguments"]["body"]["text"] == text && records[2]["arguments"] == records[0]["arguments"]);
}

#[tokio::test]
async fn a_form_waits_for_the_room_that_escaping_takes_before_it_is_written() {
    let world = World::new().await;
    let paths = json!({"/run": post("run", "application/x-www-form-urlencoded", json!({"type": "object"}))});
    let server = world.server(json!({"sources": [source_of(&world, paths, json!({}))]}));
    let gateway = world.gateway_with(json!({"a": server}), json!({"limits": {"memory": "40MiB"}})).await;
    let token = world.token("a", json!({}));
    let call = |letter: &str| gateway.call("a", "run", json!({"body": {"text": letter.repeat(1 << 20)}})).token(&token);
    world.api.answer(Answer::empty(204).after(toolgate_tests::TIMEOUT));
    let _held = tokio::spawn(call("a").into_future());
    toolgate_tests::eventually("the first has arrived", async || world.api.count() == 1).await;
    world.api.answer(Answer::empty(204));
    call("a").await.success();
    let refused = call(" ").await;
    assert_eq!((refused.status, refused.header("retry-after"), world.api.count()), (429, "1", 2));
}
