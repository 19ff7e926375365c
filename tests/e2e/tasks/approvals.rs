//! A call that waits for an approval, as a task.

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolgate_tests::{Answer, Gateway, PUBLIC_URL, World, assert_has, merged};

use super::support::{Client, servers};

fn with_approval(world: &World, expires: &str, changes: Value) -> Value {
    let rule = json!({"by": {"claims": {"groups": "finance"}}, "expires": expires});
    servers(world, merged(json!({"task_after": "1h", "approve": [rule]}), changes))
}

/// Carol decides at the link in the task's message.
async fn decide(world: &World, gateway: &Gateway, task: Value, decision: &str) {
    let link = task["statusMessage"].as_str().unwrap().split(' ').find(|word| word.starts_with(PUBLIC_URL)).unwrap();
    let carol = json!({"aud": format!("{PUBLIC_URL}/approvals"), "sub": "carol", "groups": ["finance"]});
    let request = gateway.http.post(link.replace(PUBLIC_URL, &gateway.base)).bearer_auth(world.issuer.token(carol));
    let body = json!({"decision": decision, "reason": "No invoice matches"}).to_string();
    assert_eq!(request.header("content-type", "application/json").body(body).send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn an_approved_call_runs_once_with_the_token_of_the_next_get() {
    let world = World::new().await;
    let replica = || world.gateway_with(with_approval(&world, "1h", json!({})), json!({"audit": {"claims": ["jti"]}}));
    let (one, other) = tokio::join!(replica(), replica());
    world.api.answer(Answer::json(json!({"refunded": 900})));
    let ann = Client::new(&world, &one, json!({"jti": "first"}));
    let (id, twin, cancelled) = (ann.start().await, ann.start().await, ann.start().await);
    ann.about("tasks/cancel", &cancelled).await.result();
    decide(&world, &other, ann.get(&id).await, "allow").await;
    assert_has(ann.get(&cancelled).await["statusMessage"].as_str().unwrap(), "Nothing was sent");
    assert_eq!(world.api.count(), 0);

    let later =
        [&one, &other].repeat(8).into_iter().map(|gateway| Client::new(&world, gateway, json!({"jti": "later"})));
    let later: Vec<Client> = later.collect();
    for task in join_all(later.iter().map(|client| client.settled(&id))).await {
        assert_eq!(task["result"]["structuredContent"], json!({"refunded": 900}));
    }
    assert_has(&ann.refusal(&twin).await, "used by another request");
    assert_eq!(world.api.take_one().json(), json!({"amount": 900}));
    let lines = [one.audit_lines(), other.audit_lines()].concat();
    let started = lines.iter().find(|line| line["outcome"] == "started").unwrap();
    assert_eq!((&started["claims"]["jti"], &started["approved_by"]["subject"]), (&json!("later"), &json!("carol")));
}

#[tokio::test]
async fn a_rejection_or_an_expiry_ends_the_task() {
    let world = World::new().await;
    let gateway = world.gateway(with_approval(&world, "1h", json!({}))).await;
    let ann = Client::new(&world, &gateway, json!({}));
    let id = ann.start().await;
    decide(&world, &gateway, ann.get(&id).await, "deny").await;
    assert_has(&ann.refusal(&id).await, "No invoice matches");

    let gateway = world.gateway(with_approval(&world, "2s", json!({}))).await;
    let bob = Client::new(&world, &gateway, json!({"sub": "bob"}));
    assert_has(&bob.refusal(&bob.start().await).await, "has expired");
    assert_eq!(world.api.count(), 0);
}

#[tokio::test]
async fn a_confirmation_follows_the_approval_within_the_task() {
    let world = World::new().await;
    let confirm = json!({"confirm": [{"tools": {"names": ["refundOrder"]}}]});
    let gateway = world.gateway(with_approval(&world, "1h", confirm)).await;
    let ann = Client::new(&world, &gateway, json!({}));
    let id = ann.start().await;
    decide(&world, &gateway, ann.get(&id).await, "allow").await;
    let task = ann.settled(&id).await;
    assert_eq!((&task["status"], world.api.count()), (&json!("input_required"), 0));

    let key = task["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let consent = json!({key: {"action": "accept", "content": {"confirm": true}}});
    for _ in 0..2 {
        ann.about("tasks/update", &id).param("inputResponses", consent.clone()).await.result();
    }
    assert_eq!(ann.settled(&id).await["result"]["isError"], false);
    world.api.take_one();
}

#[tokio::test]
async fn an_approved_call_over_a_rate_limit_goes_on_waiting() {
    let world = World::new().await;
    let limit = json!({"rate_limits": [{"per": "caller", "requests": 1, "window": "100d"}]});
    let gateway = world.gateway(with_approval(&world, "1h", limit)).await;
    let ann = Client::new(&world, &gateway, json!({}));
    let first = ann.start().await;
    decide(&world, &gateway, ann.get(&first).await, "allow").await;
    ann.settled(&first).await;
    let second = ann.start().await;
    decide(&world, &gateway, ann.get(&second).await, "allow").await;
    ann.get(&second).await;
    assert_eq!(gateway.audit(4).await[3]["outcome"], "rate_limited");
    assert_eq!((&ann.get(&second).await["status"], world.api.count()), (&json!("working"), 1));
}
