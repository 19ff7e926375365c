//! A tool's own `timeout`, and following a job with `poll`.

use std::time::Duration;

use serde_json::{Value, json};
use toolgate_tests::{Answer, Gateway, MockApi, Rpc, World, assert_has, get_order, merged, refund};

const STARTED: &str = "The job was started and may still finish";
const START: &str = "POST /tenants/acme/orders/7/refund";

async fn polling(world: &World, poll: Value, source: Value) -> Gateway {
    let overrides = json!({"refundOrder": {"poll": merged(json!({"every": "100ms"}), poll)}});
    world.gateway(json!({"a": world.open_server(merged(json!({"overrides": overrides}), source))})).await
}

fn start(gateway: &Gateway) -> Rpc {
    gateway.call("a", "refundOrder", refund(5))
}

fn accepted(location: &str) -> Answer {
    Answer::json(json!({"job": 1})).status(202).header("location", location)
}

/// The last answer is repeated.
fn answer_in_turn(api: &MockApi, mut answers: Vec<Answer>) {
    api.answer_with(move |_| if answers.len() > 1 { answers.remove(0) } else { answers[0].clone() });
}

fn requests(api: &MockApi) -> Vec<String> {
    api.take().iter().map(|seen| format!("{} {}", seen.method, seen.target)).collect()
}

#[tokio::test]
async fn a_tools_timeout_replaces_its_sources() {
    let world = World::new().await;
    let longer = json!({"timeout": "100ms", "overrides": {"getOrder": {"timeout": "1m"}}});
    let shorter = json!({"overrides": {"getOrder": {"timeout": "200ms"}}});
    let gateway = world.gateway(json!({"a": world.open_server(longer), "b": world.open_server(shorter)})).await;
    world.api.answer(Answer::json(json!({})).after(Duration::from_secs(1)));

    get_order(&gateway, "a").await.success();
    assert_has(&start(&gateway).await.failure(), "within 100ms");
    assert_has(&get_order(&gateway, "b").await.failure(), "within 200ms");
}

#[tokio::test]
async fn a_job_is_followed_past_failures_with_the_credential_until_the_condition_holds() {
    let world = World::new().await;
    world.write("key", "a-long-key");
    let credential = json!({"api_key": {"name": "key", "in": "query", "value": {"file": "key"}}});
    let gateway = polling(&world, json!({"until": "result.state == 'done'"}), json!({"credential": credential})).await;
    let answers = vec![
        accepted("/jobs/1?key=a-long-key"),
        Answer::json(json!({})),
        Answer::empty(503).header("retry-after", "Wed, 21 Oct 2015 07:28:00 GMT"),
        Answer::hang_up(),
        Answer::empty(404),
        accepted("/jobs/2"),
        Answer::json(json!({"state": "done", "key": "a-long-key"})),
    ];
    answer_in_turn(&world.api, answers);

    assert_eq!(start(&gateway).await.result()["structuredContent"], json!({"state": "done", "key": "[secret]"}));
    let expected = [&[START][..], &["GET /jobs/1"; 5], &["GET /jobs/2"]].concat();
    assert_eq!(requests(&world.api), Vec::from_iter(expected.iter().map(|line| format!("{line}?key=a-long-key"))));
}

#[tokio::test]
async fn a_303_leads_to_the_result_whatever_the_condition_says() {
    let world = World::new().await;
    let gateway = polling(&world, json!({"until": "result.state == 'done'"}), json!({})).await;
    let see_other = Answer::empty(303).header("location", "/rows");
    answer_in_turn(&world.api, vec![accepted("/jobs/1"), see_other, Answer::json(json!({"rows": 7}))]);

    assert_eq!(start(&gateway).await.result()["structuredContent"], json!({"rows": 7}));
    assert_eq!(requests(&world.api), [START, "GET /jobs/1", "GET /rows"]);
}

#[tokio::test]
async fn an_azure_operation_ends_with_its_resource_or_as_an_error() {
    let world = World::new().await;
    let gateway = polling(&world, json!({}), json!({})).await;
    let status = |status: &str| Answer::json(json!({"status": status}));
    for header in ["azure-asyncoperation", "operation-location"] {
        let first = accepted("/rows").header(header, "/operations/1");
        let rows = Answer::json(json!({"rows": 7}));
        answer_in_turn(&world.api, vec![first.clone(), status("Running"), status("Succeeded"), rows]);
        assert_eq!(start(&gateway).await.result()["structuredContent"], json!({"rows": 7}));
        assert_eq!(requests(&world.api), [START, "GET /operations/1", "GET /operations/1", "GET /rows"]);

        answer_in_turn(&world.api, vec![first, status("Failed")]);
        assert_has(&start(&gateway).await.failure(), "The job has failed");
        assert_eq!(requests(&world.api), [START, "GET /operations/1"]);
    }
}

#[tokio::test]
async fn a_job_that_is_not_seen_to_its_end_is_said_to_have_started() {
    let (world, elsewhere) = (World::new().await, MockApi::start().await);
    let gateway = polling(&world, json!({}), json!({})).await;

    for later in ["3600", "Fri, 31 Dec 2100 23:59:59 GMT"] {
        answer_in_turn(&world.api, vec![accepted("/jobs/1"), Answer::empty(202).header("retry-after", later)]);
        let text = start(&gateway).await.failure();
        assert_has(&text, STARTED);
        assert_has(&text, "the timeout of 30s");
        assert_eq!(requests(&world.api), [START, "GET /jobs/1"]);
    }

    answer_in_turn(&world.api, vec![accepted("/jobs/1"), Answer::empty(403)]);
    assert_has(&start(&gateway).await.failure(), STARTED);
    assert_eq!(requests(&world.api), [START, "GET /jobs/1"]);

    world.api.answer(accepted(&format!("{}/jobs/1", elsewhere.url)));
    assert_has(&start(&gateway).await.result().to_string(), "another origin");
    assert_eq!((world.api.count(), elsewhere.count()), (1, 0));
}

#[tokio::test]
async fn settings_that_cannot_work_are_refused_at_load() {
    let world = World::new().await;
    for (changes, reason) in [
        (json!({"timeout": "0s"}), "in no time"),
        (json!({"poll": {"every": "1ms"}}), "at least 100ms"),
        (json!({"poll": {"until": "args.id == 1"}}), "can use `result`"),
        (json!({"poll": {"until": "result.state =="}}), "not valid CEL"),
        (json!({"poll": {}, "output_schema": true}), "would not fit"),
    ] {
        let servers = json!({"a": world.open_server(json!({"overrides": {"getOrder": changes}}))});
        assert_has(&world.run(&world.config(servers, json!({})), "check", &[]).await.failure(), reason);
    }
}

#[tokio::test]
async fn a_poll_that_is_redirected_to_another_origin_says_that_the_job_was_started() {
    let (world, elsewhere) = (World::new().await, MockApi::start().await);
    let gateway = polling(&world, json!({}), json!({})).await;
    let moved = Answer::empty(307).header("location", &format!("{}/rows", elsewhere.url));
    answer_in_turn(&world.api, vec![accepted("/jobs/1"), moved]);

    assert_has(&start(&gateway).await.failure(), STARTED);
    assert_eq!((world.api.count(), elsewhere.count()), (2, 0));
}

#[tokio::test]
async fn a_poll_has_the_calls_headers_except_those_about_its_effect() {
    let world = World::new().await;
    let of_call = ["X-HTTP-Method-Override", "Prefer", "Repeatability-Request-ID", "Idempotency-Key"];
    let names = [&of_call[..], &["X-Tenant"]].concat();
    let parameter = |name| json!({"name": name, "in": "header", "schema": {"type": "string"}});
    let post =
        json!({"operationId": "run", "parameters": Vec::from_iter(names.iter().map(parameter)), "responses": {}});
    let spec = json!({"openapi": "3.1.0", "info": {"title": "Jobs"}, "paths": {"/jobs": {"post": post}}});
    let overrides = json!({"run": {"poll": {"every": "100ms"}}});
    let source = json!({"openapi": world.write("jobs.json", spec.to_string()), "overrides": overrides});
    let gateway = world.gateway(json!({"a": world.open_server(source)})).await;
    answer_in_turn(&world.api, vec![accepted("/jobs/1"), Answer::json(json!({}))]);

    let offered = gateway.list("a").await.result()["tools"][0]["inputSchema"]["properties"].take();
    gateway
        .call("a", "run", offered.as_object().unwrap().keys().map(|name| (name.clone(), "x")).collect())
        .await
        .success();
    let seen = world.api.take();
    assert_eq!((seen[0].header("prefer"), seen[1].header("x-tenant")), (Some("x"), Some("x")));
    for name in of_call {
        assert_eq!(seen[1].header(&name.to_lowercase()), None, "{name}");
    }
}
