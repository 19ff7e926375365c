//! Asking the person before a call runs.

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolgate_tests::{Gateway, LEGACY, Rpc, World, assert_has, merged, order, refund};

const INVALID_STATE: &str = "`requestState` is not valid";

/// A replica whose servers `a` and `b` ask before a deletion or a large refund. `keys` name its `state_keys`.
pub async fn replica(world: &World, keys: &[&str]) -> Gateway {
    let rules = json!({
        "allow": [{"scopes": ["write"]}],
        "confirm": [{"tools": {"methods": ["DELETE"]}}, {"tools": {"methods": ["POST"]}, "when": "args.body.amount > 100"}],
    });
    let keys: Vec<Value> = keys.iter().map(|name| json!({"file": format!("{name}.key")})).collect();
    for name in ["old", "new"].into_iter().filter(|name| !world.folder().join(format!("{name}.key")).exists()) {
        world.write(&format!("{name}.key"), name.repeat(16));
    }
    let server = world.server(rules);
    world.gateway_with(json!({"a": server, "b": server}), json!({"state_keys": keys})).await
}

fn token(world: &World, server: &str, changes: Value) -> String {
    world.token(server, merged(json!({"scope": "write"}), changes))
}

/// A call from a client that can ask its user.
fn call(world: &World, gateway: &Gateway, tool: &str, arguments: Value) -> Rpc {
    gateway.call("a", tool, arguments).token(&token(world, "a", json!({}))).capabilities(json!({"elicitation": {}}))
}

async fn state_of(question: Rpc) -> Value {
    let result = question.await.result();
    assert_eq!(result["resultType"], "input_required", "{result}");
    result["requestState"].clone()
}

fn answered(call: Rpc, state: &Value, answer: Value) -> Rpc {
    call.param("requestState", state.clone()).param("inputResponses", json!({"confirm": answer}))
}

fn accepted(call: Rpc, state: &Value) -> Rpc {
    answered(call, state, json!({"action": "accept", "content": {"confirm": true}}))
}

#[tokio::test]
async fn the_person_sees_the_call_and_one_consent_runs_it_once() {
    let world = World::new().await;
    let mut gateway = replica(&world, &[]).await;
    gateway.log_with("suits one replica only").await;
    call(&world, &gateway, "refundOrder", refund(100)).await.success();
    world.api.take_one();

    let large = call(&world, &gateway, "refundOrder", merged(refund(101), json!({"tenant": "ac\u{202e}me"})));
    let result = large.clone().await.result();
    let form = &result["inputRequests"]["confirm"]["params"];
    for shown in ["refundOrder on a", "\"amount\": 101", "ac\\u{202e}me"] {
        assert_has(form["message"].as_str().unwrap(), shown);
    }
    assert_eq!(form["requestedSchema"]["properties"]["confirm"]["type"], "boolean");
    assert_eq!(world.api.count(), 0);

    let replies = join_all((0..8).map(|_| accepted(large.clone(), &result["requestState"]).into_future())).await;
    assert_eq!(replies.iter().filter(|reply| reply.body.contains("used already")).count(), 7);
    assert_eq!(world.api.take_one().json(), json!({"amount": 101}));
}

#[tokio::test]
async fn a_refusal_sends_nothing_and_cannot_be_turned_into_consent() {
    let world = World::new().await;
    let gateway = replica(&world, &["old"]).await;
    let deletion = || call(&world, &gateway, "deleteOrder", order());
    for answer in [
        json!({"action": "decline"}),
        json!({"action": "cancel"}),
        json!({"action": "accept", "content": {"confirm": false}}),
    ] {
        let state = state_of(deletion()).await;
        assert_has(&answered(deletion(), &state, answer).await.failure(), "declined");
        assert_has(&accepted(deletion(), &state).await.failure(), "used already");
    }
    let state = state_of(deletion()).await;
    state_of(accepted(deletion(), &Value::Null)).await;
    state_of(answered(deletion(), &state, json!({"action": "accept"}))).await;
    assert_eq!(answered(deletion(), &state, json!({"action": "yes"})).await.error().1, -32602);

    assert_has(&deletion().revision(LEGACY).await.failure(), "cannot be asked");
    for capabilities in [json!({}), json!({"elicitation": {"url": {}}})] {
        assert_has(&deletion().capabilities(capabilities).await.body, "elicitation");
    }
    assert_eq!(world.api.count(), 0);
}

#[tokio::test]
async fn the_state_holds_only_for_its_caller_server_tool_and_arguments() {
    let world = World::new().await;
    let gateway = replica(&world, &["old"]).await;
    let same = || call(&world, &gateway, "refundOrder", refund(101));
    let state = state_of(same()).await;
    let at_b = gateway.call("b", "refundOrder", refund(101)).capabilities(json!({"elicitation": {}}));
    let others = [
        accepted(call(&world, &gateway, "refundOrder", refund(9000)), &state),
        accepted(call(&world, &gateway, "deleteOrder", order()), &state),
        accepted(same().token(&token(&world, "a", json!({"sub": "bob"}))), &state),
        accepted(at_b.token(&token(&world, "b", json!({}))), &state),
        accepted(same(), &json!(state.as_str().unwrap().chars().rev().collect::<String>())),
        accepted(same(), &json!(7)),
    ];
    for other in others {
        assert_has(&other.await.body, INVALID_STATE);
    }
    assert_eq!(accepted(same().token(&token(&world, "a", json!({"scope": ""}))), &state).await.status, 403);
    assert_eq!(world.api.count(), 0);

    // Neither a newer token nor the order of keys makes it another call.
    let reordered = json!({"body": {"amount": 101}, "id": 7, "tenant": "acme"});
    let again = call(&world, &gateway, "refundOrder", reordered).token(&token(&world, "a", json!({"jti": "newer"})));
    accepted(again, &state).await.success();
}

#[tokio::test]
async fn the_state_opens_on_any_replica_that_still_has_its_key() {
    let world = World::new().await;
    let (before, during) = (replica(&world, &["old"]).await, replica(&world, &["new", "old"]).await);
    let after = replica(&world, &["new"]).await;
    let deletion = |gateway| call(&world, gateway, "deleteOrder", order());

    let old_state = state_of(deletion(&before)).await;
    assert_has(&accepted(deletion(&after), &old_state).await.body, INVALID_STATE);
    accepted(deletion(&during), &old_state).await.success();
    accepted(deletion(&after), &state_of(deletion(&during)).await).await.success();
    assert_eq!(world.api.count(), 2);
}

#[tokio::test]
async fn one_consent_runs_one_call_over_replicas_machines_and_restarts() {
    let world = World::new().await;
    let (first, second) = (replica(&world, &["old"]).await, replica(&world, &["old"]).await);
    // A process with another temporary folder shares as little as one on another machine.
    let config = serde_json::from_slice(&std::fs::read(&first.config_file).unwrap()).unwrap();
    let elsewhere = Gateway::start(world.folder(), config, &[("TMPDIR", world.folder().to_str().unwrap())]).await;
    let deletion = |gateway: &Gateway| call(&world, gateway, "deleteOrder", order());

    let (used, unused) = (state_of(deletion(&first)).await, state_of(deletion(&first)).await);
    accepted(deletion(&first), &used).await.success();
    assert_has(&accepted(deletion(&second), &used).await.failure(), "used already");
    let asked_again = state_of(accepted(deletion(&elsewhere), &used)).await;
    drop(first);
    let restarted = replica(&world, &["old"]).await;
    assert_has(&accepted(deletion(&restarted), &used).await.failure(), "used already");
    state_of(accepted(deletion(&restarted), &unused)).await;
    world.api.take_one();

    accepted(deletion(&elsewhere), &asked_again).await.success();
    world.api.take_one();
}

#[tokio::test]
async fn the_person_is_shown_all_of_a_long_text_or_the_call_is_refused() {
    let world = World::new().await;
    let gateway = replica(&world, &[]).await;
    let delete = |tenant: &str| call(&world, &gateway, "deleteOrder", merged(order(), json!({"tenant": tenant})));
    let long = format!("{}the end", "a".repeat(50_000));
    let result = delete(&long).await.result();
    assert!(result["inputRequests"]["confirm"]["params"]["message"].as_str().unwrap().contains(&long));
    // Each of these is shown as an escape of eight bytes.
    assert_has(&delete(&"\u{202e}".repeat(1_400_000)).await.failure(), "too large to be shown");
    assert_eq!(world.api.count(), 0);
}

#[tokio::test]
async fn the_person_sees_and_consents_to_the_converted_value() {
    let world = World::new().await;
    let gateway = replica(&world, &["old"]).await;
    let refunding =
        |amount: Value| call(&world, &gateway, "refundOrder", merged(refund(0), json!({"body": {"amount": amount}})));
    let result = refunding(json!("101")).await.result();
    assert_has(result["inputRequests"]["confirm"]["params"]["message"].as_str().unwrap(), "\"amount\": 101");
    assert_has(&accepted(refunding(json!("102")), &result["requestState"]).await.body, INVALID_STATE);
    assert_eq!(world.api.count(), 0);

    for spelling in [json!("101"), json!(101)] {
        accepted(refunding(spelling), &state_of(refunding(json!("101"))).await).await.success();
        assert_eq!(world.api.take_one().json(), json!({"amount": 101}));
    }
}
