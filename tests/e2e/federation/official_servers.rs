//! Upstreams that are built on the official SDKs, over HTTP and as child processes.

use serde_json::{Value, json};
use toolgate_tests::{Gateway, LEGACY, MODERN, Session, assert_has, eventually, names, peer_path, signal};

use super::support::{in_front_of, start_server};

async fn serves_every_client(gateway: &Gateway) {
    assert_eq!(names(&gateway.list("a").await), "echo greet stall");
    for revision in [MODERN, LEGACY, "2025-03-26"] {
        let call = gateway.call("a", "echo", json!({"text": "é\n"})).revision(revision);
        // One of the upstreams wants its argument in a header too.
        assert_eq!(call.header("mcp-param-text", "=?base64?w6kK?=").await.success(), "é\n");
    }
    let session = Session::anonymous(gateway, json!({"elicitation": {}})).await;
    let mut events = session.call(gateway, "greet").events().await;
    let question = events.next().await;
    assert_eq!(question["params"]["message"], "Who is there?");
    session
        .tell(gateway, json!({"id": question["id"], "result": {"action": "accept", "content": {"name": "Ann"}}}))
        .await;
    assert_eq!(events.next().await["result"]["content"][0]["text"], "Ann");
}

/// The upstream tells its process id as the call's progress.
async fn kill_in_a_call(gateway: &Gateway) {
    let mut events = gateway.call("a", "stall", json!({})).param("_meta", json!({"progressToken": 1})).events().await;
    let process = events.next().await["params"]["progress"].as_f64().unwrap();
    assert!(process > 1.0);
    signal(process as u32, "KILL");
    let result: Value = events.next().await["result"].take();
    assert_eq!(result["isError"], true);
    assert_has(&result.to_string(), "closed the connection before its reply was complete. The outcome is unknown");
}

async fn over_http(script: &str) {
    let (mut server, url) = start_server(script, 0).await;
    let (_world, gateway) = in_front_of(&[json!({"mcp": url})]).await;
    serves_every_client(&gateway).await;
    kill_in_a_call(&gateway).await;
    server.wait().await.unwrap();
    let call = || gateway.call("a", "echo", json!({"text": "back"})).revision(LEGACY);
    assert_has(&call().await.failure(), "Nothing was sent");

    let _restarted = start_server(script, url::Url::parse(&url).unwrap().port().unwrap()).await;
    eventually("it is reached again", async || call().await.result()["isError"] == false).await;
    serves_every_client(&gateway).await;
}

async fn as_child(program: &str, script: &str) {
    let command = json!([program, peer_path(&format!("federation/{script}")), "stdio"]);
    let (_world, gateway) = in_front_of(&[json!({"command": command})]).await;
    serves_every_client(&gateway).await;
    kill_in_a_call(&gateway).await;
    assert_eq!(gateway.call("a", "echo", json!({"text": "back"})).revision(LEGACY).await.success(), "back");
    serves_every_client(&gateway).await;
}

#[tokio::test]
#[ignore = "needs python"]
async fn a_python_server_works_and_comes_back_after_a_kill() {
    over_http("sdk.py").await;
    as_child("python", "sdk.py").await;
}

#[tokio::test]
#[ignore = "needs node"]
async fn a_typescript_1_server_works_and_comes_back_after_a_kill() {
    over_http("sdk1.ts").await;
    as_child("node", "sdk1.ts").await;
}

#[tokio::test]
#[ignore = "needs node"]
async fn a_server_with_only_http_and_sse_works_and_comes_back_after_a_kill() {
    over_http("sdk1_sse.ts").await;
}

#[tokio::test]
#[ignore = "needs node"]
async fn a_typescript_2_server_works_and_comes_back_after_a_kill() {
    over_http("sdk2.ts").await;
    as_child("node", "sdk2.ts").await;
}

#[tokio::test]
#[ignore = "needs node"]
async fn a_question_for_a_client_that_cannot_be_asked_is_refused_without_a_wait() {
    let (_server, url) = start_server("sdk1.ts", 0).await;
    let (_world, gateway) = in_front_of(&[json!({"mcp": url})]).await;
    assert_has(&gateway.call("a", "greet", json!({})).await.failure(), "The client cannot be asked");
}
