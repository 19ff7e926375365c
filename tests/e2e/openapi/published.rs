//! The official TypeScript 1.x client, which compiles every output schema, lists published specs.

use serde_json::{Map, Value, json};
use toolgate_tests::{World, published, run_peer};

#[tokio::test]
#[ignore = "needs node and TOOLGATE_SPECS"]
async fn the_typescript_client_lists_every_operation() {
    let index: Vec<Map<String, Value>> = serde_json::from_slice(&published("index.json")).unwrap();
    let world = World::new().await;
    for entry in index {
        let file = entry["file"].as_str().unwrap();
        let spec = world.write(file.trim_end_matches(".gz"), published(file));
        let has_outputs = ["petstore", "airflow"].iter().any(|name| file.starts_with(name));
        let server = world.open_server(json!({"openapi": spec, "output_schema": has_outputs}));
        let gateway = world.gateway(json!({"s": server})).await;

        let counts = run_peer("openapi/list.ts", &json!({"url": gateway.url("s")})).await;
        let missing = entry["operations"].as_i64().unwrap() - counts["tools"].as_i64().unwrap();
        assert!((0..=entry.get("broken").and_then(Value::as_i64).unwrap_or(0)).contains(&missing), "{file}: {counts}");
        assert_eq!(counts["withOutputSchema"] != 0, has_outputs, "{file}");
    }
}
