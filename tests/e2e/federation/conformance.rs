//! The official conformance suite, through the gateway.

use std::path::Path;

use serde_json::{Value, json};
use toolgate_tests::{Gateway, LEGACY, MODERN, peer, peer_path};

use super::support::{open_server, start_server};

const SUITE: &str = "node_modules/@modelcontextprotocol/conformance";
const UNSCORED: [&str; 3] = ["http-header-validation", "http-custom-header-server-validation", "json-schema-2020-12"];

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

#[tokio::test]
#[ignore = "needs node"]
async fn every_scored_scenario_and_both_header_scenarios_pass_without_a_warning() {
    for (revision, count, unscored) in [(MODERN, 37, &UNSCORED[..]), (LEGACY, 30, &[])] {
        let ((_fixture, url), folder) = (start_server("fixture.ts", 0).await, tempfile::tempdir().unwrap());
        let config = json!({"servers": {"a": open_server(&[json!({"mcp": url, "verbatim_schemas": true})])}});
        let (gateway, output) = (Gateway::start(folder.path(), config, &[]).await, tempfile::tempdir().unwrap());
        let mut suite = peer(&format!("{SUITE}/dist/index.js"));
        suite.args(["server", "--url", &gateway.url("a"), "--requirements", revision, "-o"]).arg(output.path());
        let run = suite.output().await.unwrap();
        assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stdout));

        let scored = scored_scenarios(revision);
        assert_eq!(scored.len(), count);
        for scenario in scored.iter().map(String::as_str).chain(unscored.iter().copied()) {
            let mut checks = checks_of(scenario, output.path());
            checks.retain(|check| check["status"] != "INFO");
            let has_passed = !checks.is_empty() && checks.iter().all(|check| check["status"] == "SUCCESS");
            assert!(has_passed, "{scenario} in {revision}: {checks:#?}");
        }
    }
}
