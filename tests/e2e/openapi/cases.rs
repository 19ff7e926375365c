//! Runs `tests/cases/*.yaml`. A case is a small spec, calls, and the requests and results that they must produce.
//!
//! It has a `spec` (or `spec_text`), and may have `spec_name`, further `files`, a `base_path`, settings for its
//! `source`, what its `tools` look like, and `calls`. [`super::expected`] has the keys of the expectations.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value, json};
use toolgate_core::json::{items, members, yaml};
use toolgate_tests::{Answer, Gateway, MockApi, gzip, merged};

use super::expected::{bytes_of, check_listing, check_request, check_result};
use super::portable;
use super::support::tool_in;

#[tokio::test]
async fn every_case_holds() {
    let scratch = tempfile::tempdir().unwrap();
    let (mut cases, mut servers) = (Vec::new(), Map::new());
    for entry in std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("cases")).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            continue;
        }
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let text = yaml::to_json(&std::fs::read(&path).unwrap().into(), 1 << 20, &mut Vec::new()).expect(&name);
        let (case, api): (Value, _) = (serde_json::from_slice(&text).unwrap(), MockApi::start().await);
        // Two levels down, which leaves room for files outside it.
        let source = write_source(&scratch.path().join(&name).join("project"), &case, &api);
        servers.insert(name.clone(), json!({"auth": "anonymous", "sources": [source]}));
        cases.push((name, case, api));
    }
    assert!(!cases.is_empty());
    let folder = tempfile::tempdir().unwrap();
    let gateway = Arc::new(Gateway::start(folder.path(), json!({"workers": 1, "servers": servers}), &[]).await);

    let mut failures = Vec::new();
    for (name, case, api) in cases {
        let outcome = tokio::spawn(run(gateway.clone(), name.clone(), case, api)).await;
        failures.extend(outcome.err().map(|panic| format!("{name}: {panic}")));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn write_source(folder: &Path, case: &Value, api: &MockApi) -> Value {
    let write = |name: &str, document: &Value| {
        let text = match document {
            Value::String(text) => text.clone(),
            _ if name.ends_with(".json") => document.to_string(),
            _ => serde_saphyr::to_string(document).unwrap(),
        };
        let path = folder.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        path
    };
    let (usual_name, spec) = case.get("spec").map_or(("api.yaml", &case["spec_text"]), |spec| ("api.json", spec));
    let spec = write(case["spec_name"].as_str().unwrap_or(usual_name), spec);
    members(&case["files"]).for_each(|(name, document)| _ = write(name, document));
    let base_url = format!("{}{}", api.url, case["base_path"].as_str().unwrap_or_default());
    merged(json!({"openapi": spec, "base_url": base_url}), case.get("source").cloned().unwrap_or(json!({})))
}

async fn run(gateway: Arc<Gateway>, server: String, case: Value, api: MockApi) {
    let listing = gateway.list(&server).await;
    portable::check_tools(items(&listing.result()["tools"]));
    check_listing(&listing, &case["tools"]);
    for call in items(&case["calls"]) {
        let name = call["tool"].as_str().unwrap();
        let tool = tool_in(&listing, name);
        let described = members(&call["by_wire_name"]).map(|(wire, value)| (described_as(&tool, wire), value));
        let arguments = members(&call["arguments"]).chain(described);
        let arguments: Value = arguments.map(|(name, value)| (name.clone(), value.clone())).collect();

        let mut upstream = call["upstream"].clone();
        api.answer_with(move |_| {
            let answer = answer_of(&upstream);
            upstream = upstream.get("then").unwrap_or(&upstream).clone();
            answer
        });
        let result = gateway.call(&server, name, arguments.clone()).await.result();
        let wanted = match &call["expect_request"] {
            Value::Array(several) => &several[..],
            none if none == "none" => &[],
            one => std::slice::from_ref(one),
        };
        let seen = api.take();
        assert_eq!(seen.len(), wanted.len(), "the requests for {arguments}: {result}");
        seen.iter().zip(wanted).for_each(|(seen, wanted)| check_request(seen, wanted));
        check_result(&result, &call["expect_result"], &tool);
    }
}

/// Finds an argument whose name the gateway chose, by the wire name in its description.
fn described_as<'a>(tool: &'a Value, wire_name: &str) -> &'a String {
    let mentions = |schema: &Value| schema["description"].as_str().is_some_and(|text| text.contains(wire_name));
    let found: Vec<_> = members(&tool["inputSchema"]["properties"]).filter(|(_, schema)| mentions(schema)).collect();
    assert_eq!(found.len(), 1, "the arguments that mention {wire_name:?}");
    found[0].0
}

fn answer_of(upstream: &Value) -> Answer {
    if members(upstream).next().is_none() {
        return Answer::json(json!({}));
    }
    let mut answer = Answer::empty(upstream["status"].as_u64().unwrap_or(200) as u16);
    answer.body = bytes_of(upstream).unwrap_or_default().into();
    for (name, value) in members(&upstream["headers"]) {
        answer = answer.header(&name.to_lowercase(), &value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    }
    if upstream.get("json").is_some() && answer.headers.iter().all(|(name, _)| name != "content-type") {
        answer = answer.header("content-type", "application/json");
    }
    if upstream["gzip"] == true {
        answer.body = gzip(&answer.body).into();
        answer = answer.header("content-encoding", "gzip");
    }
    answer
}
