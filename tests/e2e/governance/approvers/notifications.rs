//! What a rule's webhook is sent.

use serde_json::{Value, json};
use toolgate_tests::{Answer, FOREVER, MockApi, Seen, assert_has, eventually, metric_becomes, run_peer, with_admin};

use super::support::{Company, link_in};

const SECRET: &str = "whsec_dGhpcnR5LXR3byBieXRlcyBmb3IgYSB0ZXN0IGtleS4=";

fn notifying(world: &Company, hook: &MockApi) -> Value {
    world.write("hook.secret", SECRET);
    world.servers(json!({"notify": {"url": format!("{}/hook", hook.url), "secret": {"file": "hook.secret"}}}))
}

async fn received(hook: &MockApi, count: usize) -> Vec<Seen> {
    eventually("the notifications arrive", async || hook.count() >= count).await;
    hook.take()
}

#[tokio::test]
async fn a_request_is_announced_once_over_replicas_with_redacted_arguments() {
    let (world, hook) = (Company::new().await, MockApi::start().await);
    let mut servers = notifying(&world, &hook);
    servers["a"]["redact"] = json!([{"patterns": ["email"], "unless": {"claims": {"groups": "finance"}}}]);
    let (one, other) = (world.gateway(servers.clone()).await, world.gateway(servers).await);
    let order =
        |gateway| world.call(gateway, "createOrder", json!({"body": {"item": "For ada@example.com", "total": 3}}));
    let (first, ..) =
        tokio::join!(async { order(&one).await }, async { order(&other).await }, async { order(&one).await });
    let body = received(&hook, 1).await.remove(0).json();
    assert_eq!([&body["type"], &body["data"]["url"]], ["approval.requested", &link_in(&first)]);
    assert_eq!(body["data"]["arguments"]["body"]["item"], "For [redacted]");

    let next = link_in(&world.refund(&other, 7).await);
    let later: Vec<Value> = received(&hook, 1).await.iter().map(|seen| seen.json()["data"]["url"].clone()).collect();
    assert_eq!(later, [next]);
}

#[tokio::test]
async fn a_failed_attempt_is_repeated_under_its_id_without_following_a_redirect_and_a_loss_is_counted() {
    let (world, hook) = (Company::new().await, MockApi::start().await);
    let mut answers = [Answer::empty(307).header("location", "/elsewhere"), Answer::empty(204)].into_iter();
    hook.answer_with(move |_| answers.next().unwrap_or(Answer::empty(410)));
    let gateway = world.gateway_with(notifying(&world, &hook), with_admin(json!({}))).await;
    link_in(&world.refund(&gateway, 7).await);
    let seen = received(&hook, 2).await;
    assert_eq!([&seen[0].target, &seen[1].target], ["/hook", "/hook"]);
    assert_eq!(
        (seen[0].header("webhook-id").unwrap(), &seen[0].body),
        (seen[1].header("webhook-id").unwrap(), &seen[1].body)
    );

    link_in(&world.refund(&gateway, 8).await);
    metric_becomes(&gateway, r#"notifications_lost_total{server="a"}"#, 1.0).await;
}

#[tokio::test]
async fn a_receiver_that_hangs_holds_up_neither_a_call_nor_another_servers_notification() {
    let (world, stuck, hook) = (Company::new().await, MockApi::start().await, MockApi::start().await);
    stuck.answer(Answer::empty(204).after(FOREVER));
    let mut servers = notifying(&world, &stuck);
    servers["b"] = notifying(&world, &hook)["a"].take();
    let gateway = world.gateway(servers).await;
    for order in 0..10 {
        link_in(&world.refund(&gateway, order).await);
    }
    let refund = gateway.call("b", "refundOrder", json!({"tenant": "acme", "id": 7, "body": {"amount": 900}}));
    link_in(&refund.token(&world.token("b", json!({"tenant": "acme"}))).await);
    assert_eq!(received(&hook, 1).await[0].json()["data"]["server"], "b");
}

#[tokio::test]
async fn a_malformed_secret_is_refused_at_load() {
    let (world, hook) = (Company::new().await, MockApi::start().await);
    let config = world.config(notifying(&world, &hook), json!({}));
    for secret in ["no-prefix", "whsec_c2hvcnQ=", "whsec_not base64"] {
        world.write("hook.secret", secret);
        assert_has(&world.run(&config, "check", &[]).await.failure(), "must be `whsec_`");
    }
}

#[tokio::test]
#[ignore = "needs node"]
async fn the_official_library_verifies_the_signature() {
    let (world, hook) = (Company::new().await, MockApi::start().await);
    let gateway = world.gateway(notifying(&world, &hook)).await;
    let link = link_in(&world.call(&gateway, "createOrder", json!({"body": {"item": "Käse 🧀", "total": 3}})).await);
    let seen = received(&hook, 1).await.remove(0);
    let names = ["webhook-id", "webhook-timestamp", "webhook-signature"];
    let headers: Value = names.into_iter().map(|name| (name, seen.header(name))).collect();
    let job = json!({"secret": SECRET, "headers": headers, "body": str::from_utf8(&seen.body).unwrap()});
    assert_eq!(run_peer("governance/webhook.ts", &job).await["data"]["url"], link);
}
