//! The official conformance suite, through the gateway.

use std::path::Path;

use serde_json::{Value, json};
use toolgate_tests::{Gateway, LEGACY, MODERN, peer, peer_path};

use super::support::{in_front_of, open_server, start_server};

const SUITE: &str = "node_modules/@modelcontextprotocol/conformance";
const UNSCORED: [&str; 3] = ["http-header-validation", "http-custom-header-server-validation", "json-schema-2020-12"];
/// The suite always skips a tenth, `tasks-status-notifications`.
const TASK_SCENARIOS: [&str; 9] = [
    "tasks-lifecycle",
    "tasks-capability-negotiation",
    "tasks-wire-fields",
    "tasks-request-state-removal",
    "tasks-mrtr-input",
    "tasks-request-headers",
    "tasks-dispatch-and-envelope",
    "tasks-required-task-error",
    "tasks-mrtr-composition",
];

fn scored_scenarios(revision: &str) -> Vec<String> {
    let text = std::fs::read_to_string(peer_path(&format!("{SUITE}/requirements/{revision}.yaml"))).unwrap();
    serde_json::from_value(serde_saphyr::from_str::<Value>(&text).unwrap()["server"].take()).unwrap()
}

/// The checks that the suite saved, in a folder named by the scenario and the time.
fn checks_of(scenario: &str, output: &Path) -> Vec<Value> {
    let is_own = |name: &str| {
        name.strip_prefix(&format!("server-{scenario}-")).is_some_and(|time| time.starts_with(char::is_numeric))
    };
    let folder = output.read_dir().unwrap().flatten().find(|it| is_own(&it.file_name().to_string_lossy()));
    serde_json::from_slice(&std::fs::read(folder.expect(scenario).path().join("checks.json")).unwrap()).unwrap()
}

fn assert_checks(scenario: &str, revision: &str, output: &Path, allowed: &[&str]) {
    let mut checks = checks_of(scenario, output);
    checks.retain(|check| check["status"] != "INFO");
    assert!(!checks.is_empty(), "{scenario} in {revision}");
    checks.retain(|check| !allowed.iter().any(|status| check["status"] == *status));
    assert!(checks.is_empty(), "{scenario} in {revision}: {checks:#?}");
}

/// Runs the suite with the upstream at `url`. Each check of the scored scenarios and of `unscored` must end in one of
/// the statuses `allowed`.
async fn passes(url: &str, revision: &str, unscored: &[&str], allowed: &[&str]) {
    let (folder, output) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let source = json!({"mcp": url, "verbatim_schemas": unscored.contains(&"json-schema-2020-12")});
    let config = json!({"servers": {"a": open_server(&[source])}});
    let gateway = Gateway::start(folder.path(), config, &[]).await;
    let mut suite = peer(&format!("{SUITE}/dist/index.js"));
    suite.args(["server", "--url", &gateway.url("a"), "--requirements", revision, "-o"]).arg(output.path());
    let run = suite.output().await.unwrap();

    let scored = scored_scenarios(revision);
    assert_eq!(scored.len(), if revision == MODERN { 37 } else { 30 });
    for scenario in scored.iter().map(String::as_str).chain(unscored.iter().copied()) {
        assert_checks(scenario, revision, output.path(), allowed);
    }
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stdout));
}

async fn passes_without_a_warning(fixture: &str) {
    for (revision, unscored) in [(MODERN, &UNSCORED[..]), (LEGACY, &[])] {
        let (_fixture, url) = start_server(fixture, 0).await;
        passes(&url, revision, unscored, &["SUCCESS"]).await;
    }
}

#[tokio::test]
#[ignore = "needs node"]
async fn the_suite_passes_with_a_modern_upstream() {
    passes_without_a_warning("fixture.ts").await;
}

/// `TOOLGATE_REFERENCE_URL` adds a run with the suite's own reference server, whose habits the fixture has.
#[tokio::test]
#[ignore = "needs node"]
async fn the_suite_passes_with_an_upstream_of_both_eras() {
    passes_without_a_warning("both_eras.ts").await;
    if let Ok(url) = std::env::var("TOOLGATE_REFERENCE_URL") {
        for revision in [MODERN, LEGACY] {
            passes(&url, revision, &[], &["SUCCESS", "WARNING"]).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs node"]
async fn the_scenarios_for_tasks_pass_with_an_upstreams_tasks() {
    let (_fixture, url) = start_server("tasks.ts", 0).await;
    let (_world, gateway) = in_front_of(&[json!({"mcp": url})]).await;
    let output = tempfile::tempdir().unwrap();
    for scenario in TASK_SCENARIOS {
        let mut suite = peer(&format!("{SUITE}/dist/index.js"));
        suite.args(["server", "--url", &gateway.url("a"), "--scenario", scenario, "-o"]).arg(output.path());
        let run = suite.output().await.unwrap();
        assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stdout));
        assert_checks(scenario, MODERN, output.path(), &["SUCCESS"]);
    }
}
