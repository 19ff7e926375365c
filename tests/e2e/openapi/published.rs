//! The official TypeScript 1.x client, which compiles every output schema, lists published specs.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use toolgate_tests::{World, run_peer};

use super::read_all;

/// `$TOOLGATE_SPECS` is a folder of gzipped specs, with an `index.json` that gives each `file` and its `operations`.
#[tokio::test]
#[ignore = "needs node, and published specs"]
async fn the_typescript_client_lists_every_operation() {
    let beside = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/specs");
    let Some(folder) = std::env::var_os("TOOLGATE_SPECS").map(PathBuf::from).or(beside.exists().then_some(beside))
    else {
        return eprintln!("skipped: there is no ../shared/specs, and TOOLGATE_SPECS is not set");
    };
    let index: Vec<Map<String, Value>> =
        serde_json::from_slice(&std::fs::read(folder.join("index.json")).unwrap()).unwrap();
    let world = World::new().await;
    for entry in index {
        let file = entry["file"].as_str().unwrap();
        let packed = std::fs::File::open(folder.join(file)).unwrap();
        let spec = world.write(file.trim_end_matches(".gz"), read_all(flate2::read::GzDecoder::new(packed)));
        let has_outputs = ["petstore", "airflow"].iter().any(|name| file.starts_with(name));
        let server = world.open_server(json!({"openapi": spec, "output_schema": has_outputs}));
        let gateway = world.gateway(json!({"s": server})).await;

        let counts = run_peer("openapi/list.ts", &json!({"url": gateway.url("s")})).await;
        let missing = entry["operations"].as_i64().unwrap() - counts["tools"].as_i64().unwrap();
        assert!((0..=entry.get("broken").and_then(Value::as_i64).unwrap_or(0)).contains(&missing), "{file}: {counts}");
        assert_eq!(counts["withOutputSchema"] != 0, has_outputs, "{file}");
    }
}
