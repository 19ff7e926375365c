//! References of every kind, in local and remote specs, and where they may not lead.

use serde_json::{Value, json};
use toolgate_tests::{Answer, MockApi, World, assert_has};

use super::support::{check, serve, spec_taking, tool_in};

#[tokio::test]
async fn every_kind_of_reference_finds_its_schema() {
    let world = World::new().await;
    world.write("parts/whole file.yaml", "$ref: ../leaves.json#/list/1");
    world.write("leaves.json", json!({"list": [{}, {"const": "file"}]}).to_string());
    world.write("parts/back.yaml", "Back: {$ref: '../api.json#/components/schemas/a~1b~0c'}");
    let schemas = json!({
        "a/b~c": {"const": "escaped"},
        "Page«Café»": {"const": "accented"},
        "Outer": {"$defs": {"Inner": {"const": "inner"}}, "properties": {"x": {"const": "property"}}},
        "Anchored": {"$anchor": "here", "const": "anchor"},
        "Named": {"$id": "urn:example:named", "$ref": "#/$defs/Own", "$defs": {"Own": {"const": "id"}}},
    });
    let table = [
        ("escaped", "#/components/schemas/a~1b~0c"),
        ("accented", "#/components/schemas/Page%C2%ABCafé»"),
        ("inner", "#/components/schemas/Outer/$defs/Inner"),
        ("property", "#/components/schemas/Outer/properties/x"),
        ("anchor", "#here"),
        ("id", "urn:example:named"),
        ("file", "./parts/whole%20file.yaml"),
        ("escaped", "parts/back.yaml#/Back"),
    ];
    let tuple: Vec<Value> = table.iter().map(|(_, reference)| json!({"$ref": reference})).collect();
    let gateway = serve(&world, &spec_taking(json!({"prefixItems": tuple}), schemas)).await;
    gateway.call("s", "send", json!({"body": table.map(|(value, _)| value)})).await.success();
    let faults = gateway.call("s", "send", json!({"body": vec![0; table.len()]})).await.failure();
    for (index, (value, _)) in table.iter().enumerate() {
        assert_has(&faults, &format!("`body[{index}]` must be one of: \"{value}\""));
    }
}

#[tokio::test]
async fn a_reference_that_fails_skips_its_operation_and_says_why() {
    let (world, outside) = (World::new().await, tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&outside, "type: string").unwrap();
    std::os::unix::fs::symlink(&outside, world.folder().join("link.yaml")).unwrap();
    for (reference, wanted) in [
        ("#/components/schemas/Gone", "nothing is there"),
        ("gone.yaml", "gone.yaml"),
        (outside.path().to_str().unwrap(), "it leads outside the folders"),
        ("link.yaml", "it leads outside the folders"),
        (&format!("{}/schema.json", world.api.url), "it leads outside the folders"),
    ] {
        world.write("api.json", spec_taking(json!({"$ref": reference}), json!({})).to_string());
        let report = check(&world, json!({"openapi": "api.json"})).await.stdout;
        assert_has(&report, &format!("POST /things (send): the reference `{reference}` fails"));
        assert_has(&report, wanted);
    }
    assert_eq!(world.api.count(), 0);
}

#[tokio::test]
async fn a_remote_spec_is_fetched_with_its_headers_and_stays_at_its_origin() {
    let (world, elsewhere) = (World::new().await, MockApi::start().await);
    let mut spec = spec_taking(json!({"$ref": "../shared/thing.yaml"}), json!({}));
    spec["servers"] = json!([{"url": "/{version}", "variables": {"version": {"default": "v3"}}}]);
    spec["paths"]["/away"] = json!({"$ref": format!("{}/item.json", elsewhere.url)});
    spec["paths"]["/local"] = json!({"$ref": format!("file://{}#/paths/~1tenants~1{{tenant}}~1orders", world.folder().join("orders.yaml").display())});
    world.api.answer_with(move |seen| match (seen.target.as_str(), seen.header("x-spec-key")) {
        ("/specs/v3/api.json", Some("k")) => Answer::json(spec.clone()),
        ("/specs/shared/thing.yaml", Some("k")) => Answer::bytes("text/plain", "$ref: size.yaml"),
        ("/specs/shared/size.yaml", Some("k")) => Answer::bytes("text/plain", "type: integer"),
        ("/v3/things", None) => Answer::empty(204),
        _ => Answer::empty(401),
    });
    let url = format!("{}/specs/v3/api.json", world.api.url);
    let source = json!({"openapi": url, "base_url": null, "spec_headers": {"X-Spec-Key": "k"}});
    let gateway = world.gateway(json!({"s": world.open_server(source)})).await;

    let listing = gateway.list("s").await;
    assert_eq!(listing.tool_names(), ["send".into()].into());
    assert_eq!(tool_in(&listing, "send")["inputSchema"]["properties"]["body"], json!({"type": "integer"}));
    gateway.call("s", "send", json!({"body": 1})).await.success();
    assert_eq!(elsewhere.count(), 0);
    assert_has(&check(&world, json!({"openapi": url})).await.stderr, "the server answered 401");
}

#[tokio::test]
async fn a_swagger_spec_without_schemes_is_called_as_it_was_fetched() {
    let (world, host) = (World::new().await, MockApi::start().await);
    let (address, paths) = (world.api.url.strip_prefix("http://"), json!({"/ping": {"get": {}}}));
    host.answer(Answer::json(json!({"swagger": "2.0", "host": address, "basePath": "/v1", "paths": paths})));
    let gateway = world.gateway(json!({"s": world.open_server(json!({"openapi": host.url, "base_url": null}))})).await;
    gateway.call("s", "get_ping", json!({})).await.success();
    assert_eq!(world.api.take_one().target, "/v1/ping");
}

#[tokio::test]
async fn a_response_that_cannot_be_found_leaves_the_others_to_say_what_is_accepted() {
    let world = World::new().await;
    let mut spec = spec_taking(json!({}), json!({}));
    spec["paths"]["/things"]["post"]["responses"] =
        json!({"200": {"$ref": "#/gone"}, "201": {"content": {"text/csv": {}}}});
    serve(&world, &spec).await.call("s", "send", json!({})).await.success();
    assert_eq!(world.api.take_one().header("accept"), Some("text/csv"));
}
