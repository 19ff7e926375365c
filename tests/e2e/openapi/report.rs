//! What `toolgate check` says about a spec.

use serde_json::{Value, json};
use toolgate_tests::{World, assert_has};

use super::support::check;

#[tokio::test]
async fn it_counts_the_tools_and_names_what_was_skipped_or_ignored() {
    let world = World::new().await;
    let patterned = json!({"name": "q", "in": "query", "schema": {"pattern": "([a-"}});
    let paths = json!({
        "/fine/{id}": {"get": {"parameters": [patterned]}},
        "/broken": {"put": {"operationId": "mend", "parameters": [{"name": "p", "in": "nowhere"}]}},
    });
    world.write("api.json", json!({"openapi": "3.0.4", "servers": [{"url": "/v1"}], "paths": paths}).to_string());
    let output = check(&world, json!({"openapi": "api.json", "name": "shop"})).await;
    assert_eq!(output.code, 0);
    for wanted in [
        "s: 1 tool, 1 skipped, a listing of ",
        "skipped in shop: PUT /broken (mend): the parameter `p`: its location \"nowhere\" is not valid",
        "warning in shop: GET /fine/{id}: the path's `{id}` is not declared",
        "warning in shop: GET /fine/{id}: the pattern `([a-` cannot be compiled",
        "`base_url` lacks `/v1`",
    ] {
        assert_has(&output.stdout, wanted);
    }
}

#[tokio::test]
async fn it_says_when_a_catalogue_is_too_big_for_a_model() {
    let world = World::new().await;
    for (count, is_too_big) in [(128, false), (129, true)] {
        let paths: Value = (0..count).map(|n| (format!("/{n}"), json!({"get": {}}))).collect();
        world.write("api.json", json!({"openapi": "3.1.1", "paths": paths}).to_string());
        let report = check(&world, json!({"openapi": "api.json"})).await.stdout;
        assert_eq!(report.contains("too big for a model"), is_too_big, "{report}");
    }
}

#[tokio::test]
async fn each_finding_about_a_spec_fails_a_strict_check() {
    let world = World::new().await;
    let config = world.config(json!({"s": world.open_server(json!({"openapi": "api.json"}))}), json!({}));
    let (fine, broken) = (json!({"get": {}}), json!({"get": {"parameters": [{"name": "p", "in": "nowhere"}]}}));
    for (paths, code, wanted) in [
        (json!({"/a": fine}), 0, "0 skipped"),
        (json!({"/a": fine, "/b": broken}), 1, "1 skipped"),
        (json!({"/{id}": fine}), 1, "is not declared"),
        ((0..129).map(|n| (format!("/{n}"), fine.clone())).collect(), 1, "too big for a model"),
    ] {
        world.write("api.json", json!({"openapi": "3.1.1", "paths": paths}).to_string());
        let output = world.run(&config, "check", &["--strict"]).await;
        assert_eq!((output.code, &*output.stderr), (code, ""), "{output:?}");
        assert_has(&output.stdout, wanted);
    }
}

#[tokio::test]
async fn a_file_that_is_no_spec_is_an_error_that_names_the_cause() {
    let world = World::new().await;
    for (content, wanted) in [
        (&b"<html>Sign in</html>"[..], "not an OpenAPI document"),
        (b" \n", "the file is empty"),
        (b"// Generated\n{\n\"openapi\": \"3.1.1\"}", "JSON, which has no comments"),
        (b"openapi:\xc2\xa03.1.1\npaths: {}", "line 1 has a no-break space"),
        (b"openapi: 4.0.0", "version 4.0.0 is not supported"),
        (b"{\"openapi\": \"3.1.1\",\n\"paths\": {", "not valid JSON"),
        (b"openapi: 3.1.1\npaths:\n  /a: [", "not valid YAML"),
        (b"openapi: 3.1.1\ninfo: {title: caf\xe9}", "line 2 is not valid UTF-8"),
    ] {
        world.write("api.yaml", content);
        let output = check(&world, json!({"openapi": "api.yaml"})).await;
        assert_eq!(output.code, 1);
        assert_has(&output.stderr, wanted);
    }
}
