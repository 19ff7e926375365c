//! Changing tools without editing the spec: overrides and overlays.

use serde_json::json;
use toolgate_tests::{World, assert_has};

use super::support::{check, tool_in};

#[tokio::test]
async fn overrides_rename_describe_hide_and_fix() {
    let world = World::new().await;
    let overrides = json!({
        "listOrders": {"name": "open", "description": "Open orders.", "hidden": ["limit"], "fixed": {"status": "open"}},
        "POST /tenants/{tenant}/orders": {"annotations": {"title": "Buy", "destructiveHint": false}, "fixed": {"body.total": 5}},
    });
    let curated = world.open_server(json!({"prefix": "shop_", "overrides": overrides}));
    let gateway = world.gateway(json!({"curated": curated, "plain": world.open_server(json!({}))})).await;

    let listing = gateway.list("curated").await;
    let (open, create) = (tool_in(&listing, "shop_open"), tool_in(&listing, "shop_createOrder"));
    assert_eq!(open["description"], "Open orders.");
    assert_eq!(open["inputSchema"]["properties"], json!({"tenant": {"type": "string"}}));
    let hints = json!({"title": "Buy", "readOnlyHint": false, "destructiveHint": false, "idempotentHint": false});
    assert_eq!(create["annotations"], hints);
    assert_eq!(create["inputSchema"]["properties"]["body"]["required"], json!(["item"]));

    gateway.call("curated", "shop_open", json!({"tenant": "t"})).await.success();
    assert_eq!(world.api.take_one().target, "/tenants/t/orders?status=open");
    gateway.call("curated", "shop_createOrder", json!({"tenant": "t", "body": {"item": "oar"}})).await.success();
    assert_eq!(world.api.take_one().json(), json!({"item": "oar", "total": 5}));
    for (tool, arguments, named) in [
        ("shop_open", json!({"tenant": "t", "limit": 1}), "`limit`"),
        ("shop_open", json!({"tenant": "t", "status": "refunded"}), "`status`"),
        ("shop_createOrder", json!({"tenant": "t", "body": {"item": "oar", "total": 1}}), "total`"),
    ] {
        assert_has(&gateway.call("curated", tool, arguments).await.failure(), named);
    }

    gateway.call("plain", "listOrders", json!({"tenant": "t", "limit": 1})).await.success();
    assert_eq!(world.api.take_one().target, "/tenants/t/orders?limit=1");
}

#[tokio::test]
async fn an_override_that_cannot_work_is_a_load_error() {
    let world = World::new().await;
    for (overrides, wanted) in [
        (json!({"listOrder": {"name": "a"}}), "Did you mean `listOrders`?"),
        (json!({"listOrders": {"name": "a b"}}), "letters, digits"),
        (json!({"listOrders": {"name": "getOrder"}}), "getOrder"),
        (json!({"listOrders": {"hidden": ["tenant"]}}), "`tenant` is required, so it cannot be hidden"),
        (json!({"listOrders": {"hidden": ["limt"]}}), "Did you mean `limit`?"),
        (json!({"listOrders": {"fixed": {"limit": 0}}}), "0 is less than the minimum of 1"),
    ] {
        let output = check(&world, json!({"overrides": overrides})).await;
        assert_eq!(output.code, 1, "{overrides}: {output:?}");
        assert_has(&output.stderr, wanted);
    }
}

#[tokio::test]
async fn overlays_apply_in_order_and_only_to_their_own_source() {
    let world = World::new().await;
    let first = "
overlay: 1.0.0
info: {title: For agents, version: '1'}
actions:
  - {target: $.paths.*.delete, remove: true}
  - {target: \"$.paths.*.get.parameters[?@.name == 'status']\", remove: true}
  - {target: \"$.paths['/tenants/{tenant}/orders'].get\", update: {operationId: browse}}
";
    let parameter = json!({"name": "sort", "in": "query", "schema": {"type": "string"}});
    let action = json!({"target": "$.paths.*[?@.operationId == 'browse'].parameters", "update": parameter});
    world.write("first.yaml", first);
    world.write("second.json", json!({"overlay": "1.1.0", "actions": [action]}).to_string());
    let laid = world.open_server(json!({"overlays": ["first.yaml", "second.json"]}));
    let gateway = world.gateway(json!({"laid": laid, "plain": world.open_server(json!({}))})).await;

    let wanted = ["browse", "createOrder", "getOrder", "refundOrder"].map(String::from);
    assert_eq!(gateway.list("laid").await.tool_names(), wanted.into());
    assert!(gateway.list("plain").await.tool_names().contains("deleteOrder"));
    gateway.call("laid", "browse", json!({"tenant": "t", "status": "open"})).await.failure();
    gateway.call("laid", "browse", json!({"tenant": "t", "sort": "id"})).await.success();
    assert_eq!(world.api.take_one().target, "/tenants/t/orders?sort=id");
}

#[tokio::test]
async fn an_overlay_s_mistakes_name_the_action() {
    let world = World::new().await;
    for (action, code, wanted) in [
        (json!({"target": "$.nothing", "remove": true}), 0, "action 1 (`$.nothing`) matches nothing"),
        (json!({"target": "paths[", "remove": true}), 1, "action 1 (`paths[`): not an RFC 9535 JSONPath"),
        (json!({"target": "$.info", "update": 1}), 1, "action 1 (`$.info`): only an object can update an object"),
    ] {
        world.write("overlay.json", json!({"overlay": "1.0.0", "actions": [action]}).to_string());
        let output = check(&world, json!({"overlays": ["overlay.json"]})).await;
        assert_eq!(output.code, code, "{output:?}");
        assert_has(&(output.stdout + &output.stderr), wanted);
    }
}

#[tokio::test]
async fn no_value_reaches_an_operation_that_was_excluded_or_removed() {
    let world = World::new().await;
    let get = |id| json!({"get": {"operationId": id}});
    let paths = json!({"/files/{name}": get("read"), "/files/export": get("export"), "/files/{name}.zip": get("zip")});
    world.write("api.json", json!({"openapi": "3.1.1", "paths": paths}).to_string());
    world.write("overlay.yaml", "{overlay: 1.0.0, actions: [{target: \"$.paths['/files/export']\", remove: true}]}");
    let source = json!({"openapi": "api.json", "overlays": ["overlay.yaml"], "exclude": {"names": ["zip"]}});
    let gateway = world.gateway(json!({"s": world.open_server(source)})).await;
    for name in ["export", "EXPORT", "export/", "all.zip"] {
        let text = gateway.call("s", "read", json!({"name": name})).await.failure();
        assert_has(&text, "`name` has a value that makes the path of another operation");
    }
    gateway.call("s", "read", json!({"name": "exports"})).await.success();
    assert_eq!(world.api.take_one().target, "/files/exports");
}
