//! `x-mcp-header` in a parameter's schema.

use serde_json::{Value, json};
use toolgate_tests::{LEGACY, World, assert_has};

use super::support::{check, reference, serve, tool_in};

#[tokio::test]
async fn a_valid_one_is_advertised_and_checked_and_any_other_is_dropped_with_a_warning() {
    let world = World::new().await;
    let marked = |kind: &str, header: &str| json!({"type": kind, "x-mcp-header": header});
    let schemas = [
        ("region", marked("string", "Region")),
        ("zone", reference("Zone")),
        ("again", marked("string", "REGION")),
        ("ratio", marked("number", "Ratio")),
        ("spaced", marked("string", "a b")),
    ];
    let parameters = schemas.clone().map(|(name, schema)| json!({"name": name, "in": "query", "schema": schema}));
    let paths = json!({"/things": {"get": {"operationId": "list", "parameters": parameters}}});
    let spec =
        json!({"openapi": "3.0.4", "paths": paths, "components": {"schemas": {"Zone": marked("integer", "Zone")}}});
    let gateway = serve(&world, &spec).await;

    let properties = tool_in(&gateway.list("s").await, "list")["inputSchema"]["properties"].take();
    let headers: Value = schemas.iter().map(|(name, _)| properties[name]["x-mcp-header"].clone()).collect();
    assert_eq!(headers, json!(["Region", "Zone", null, null, null]));
    let report = check(&world, json!({"openapi": "api.json"})).await.stdout;
    for name in ["again", "ratio", "spaced"] {
        assert_has(&report, &format!("the parameter `{name}` is not mirrored"));
    }

    let call = || gateway.call("s", "list", json!({"region": "eu", "ratio": 1}));
    assert_eq!(call().await.error(), (400, -32020));
    assert_eq!(call().header("mcp-param-region", "us").await.error(), (400, -32020));
    call().revision(LEGACY).await.success();
    call().header("mcp-param-region", "eu").await.success();
    assert_eq!(world.api.take().pop().unwrap().target, "/things?region=eu&ratio=1");
}
