//! The official conformance suite's scenarios for clients under `auth/`, with the gateway as the client.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::time::timeout;
use toolgate_tests::{Gateway, LEGACY, MODERN, PUBLIC_URL, TIMEOUT, peer, peer_path};

use super::mcp_support::People;

const SUITE: &str = "node_modules/@modelcontextprotocol/conformance";
/// More than the suite allows, so that it is the gateway that has to stop.
const MAX_CALLS: usize = 6;

fn scored_scenarios(revision: &str) -> Vec<String> {
    let text = std::fs::read_to_string(peer_path(&format!("{SUITE}/requirements/{revision}.yaml"))).unwrap();
    let all: Vec<String> =
        serde_json::from_value(serde_saphyr::from_str::<Value>(&text).unwrap()["client"].take()).unwrap();
    all.into_iter().filter(|scenario| scenario.starts_with("auth/")).collect()
}

fn user_oauth(people: &People, scenario: &str, context: &Value) -> Value {
    match scenario {
        "auth/pre-registration" => {
            people.write("upstream.secret", context["client_secret"].as_str().unwrap());
            let secret = json!({"file": "upstream.secret"});
            json!({"client_id": context["client_id"], "client_secret": secret, "issuer": context["issuer"]})
        }
        // The suite knows a document only by this URL, which it does not fetch.
        "auth/basic-cimd" => json!({"client_id": "https://conformance-test.local/client-metadata.json"}),
        // The suite would fetch the gateway's document, and `public_url` leads nowhere.
        "auth/offline-access-scope" | "auth/offline-access-not-supported" => json!({"registration": "dynamic"}),
        _ => json!({}),
    }
}

/// Calls the scenario's tool for as long as that gives a link, and allows whatever each link asks.
async fn play_the_person(people: &People, gateway: &Gateway) {
    for _ in 0..MAX_CALLS {
        let text = people.call(gateway, "ann", "test-tool").await.body;
        let Some(start) = text.find(PUBLIC_URL) else {
            if text.contains("Repeat the call") { continue } else { return }
        };
        let mut browser = people.browser("ann", gateway);
        let mut page = browser.agree(text[start..].split('"').next().unwrap()).await;
        // Only now is the port of the scenario's authorization server known.
        if let Some(rest) = page.url.strip_prefix("http://localhost:").filter(|_| page.reply.is_none()) {
            browser.sites.push(format!("http://localhost:{}/", rest.split('/').next().unwrap()));
            page = browser.open(&page.url).await;
        }
        if !page.text().contains("Your account is connected") {
            return;
        }
    }
}

/// `Err` has the suite's report and the gateway. A warning counts as a failure.
async fn run(people: &People, scenario: &str, revision: &str) -> Result<(), (String, Gateway)> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = peer_path("connections/conformance_client.ts");
    let command = format!("node {} {}", client.display(), listener.local_addr().unwrap().port());
    let mut suite = peer(&format!("{SUITE}/dist/index.js"));
    suite.args(["client", "--command", &command, "--scenario", scenario, "--spec-version", revision]);
    suite.args(["--timeout", "120000"]).current_dir(people.folder());
    let suite = suite.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();

    let mut lines = BufReader::new(timeout(TIMEOUT, listener.accept()).await.unwrap().unwrap().0).lines();
    let job: Value = serde_json::from_str(&lines.next_line().await.unwrap().unwrap()).unwrap();
    let gateway = people.in_front_of(job["url"].as_str().unwrap(), user_oauth(people, scenario, &job["context"])).await;
    play_the_person(people, &gateway).await;
    drop(lines);

    let output = suite.wait_with_output().await.unwrap();
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() && report.contains(" 0 failed, 0 warnings") && !report.contains("Passed: 0/") {
        Ok(())
    } else {
        Err((report, gateway))
    }
}

async fn all_pass(scenarios: &[String], revision: &str) {
    let mut failures = Vec::new();
    for scenario in scenarios {
        let people = People::new(&[]).await;
        if let Err((report, gateway)) = run(&people, scenario, revision).await {
            failures.push(format!("{scenario}:\n{report}\n{}", gateway.log()));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[tokio::test]
#[ignore = "needs node"]
async fn the_scored_scenarios_of_the_modern_revision_pass() {
    let scenarios = scored_scenarios(MODERN);
    assert_eq!(scenarios.len(), 25);
    all_pass(&scenarios, MODERN).await;
}

#[tokio::test]
#[ignore = "needs node"]
async fn the_scored_scenarios_of_the_last_legacy_revision_pass() {
    let scenarios = scored_scenarios(LEGACY);
    assert_eq!(scenarios.len(), 14);
    all_pass(&scenarios, LEGACY).await;
}

#[tokio::test]
#[ignore = "needs node"]
async fn a_server_without_resource_metadata_must_still_state_that_it_has_pkce() {
    all_pass(&["auth/2025-03-26-oauth-metadata-backcompat".to_owned()], "2025-03-26").await;
    let people = People::new(&[]).await;
    let outcome = run(&people, "auth/2025-03-26-oauth-endpoint-fallback", "2025-03-26").await;
    let (_, mut gateway) = outcome.unwrap_err();
    gateway.log_with("has no metadata").await;
}
