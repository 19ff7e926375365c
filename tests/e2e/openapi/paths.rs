//! Paths as vendors and routers write them. A value that keeps its slashes still reaches only its own operation.

use serde_json::{Value, json};
use toolgate_tests::{World, assert_has};

use super::support::serve;

/// An operation whose one path parameter, `p`, has these further members.
fn taking(name: &str, more: Value) -> Value {
    let parameter = toolgate_tests::merged(json!({"name": "p", "in": "path", "required": true}), more);
    json!({"get": {"operationId": name, "parameters": [parameter]}})
}

fn with_pattern(pattern: &str) -> Value {
    json!({"schema": {"type": "string", "pattern": pattern}})
}

#[tokio::test]
async fn each_way_to_write_a_variable_is_filled_in() {
    let table = [
        ("/:p", json!({}), "a/b", "/a%2Fb"),
        ("/:p.json", json!({}), "a", "/a.json"),
        ("/:p?", json!({}), "a", "/a"),
        (r"/:p(\d+)/x", json!({}), "7", "/7/x"),
        ("/:p*", json!({}), "a/b", "/a/b"),
        ("/*p", json!({}), "a/b", "/a/b"),
        ("/<int:p>", json!({}), "7", "/7"),
        ("/<path:p>", json!({}), "a/b", "/a/b"),
        ("/(?P<p>[^/.]+)/", json!({}), "a", "/a/"),
        (r"/^(?P<p>\d+)\.json/$", json!({}), "7", "/7.json/"),
        ("/x{/:p}", json!({}), "a", "/x/a"),
        ("/x{/*p}", json!({}), "a/b", "/x/a/b"),
        ("/:p{/:other}", json!({}), "a", "/a"),
        ("/${p}/$value", json!({}), "a", "/a/$value"),
        ("/{p}/$", json!({}), "a", "/a/$"),
        ("/{p...}", json!({}), "a/b", "/a/b"),
        ("/{p}/{$}", json!({}), "a", "/a/"),
        ("/:p-x", json!({}), "a", "/a-x"),
        ("/{p}/x", json!({"x-ms-skip-url-encoding": true}), "/groups/1", "/groups/1/x"),
        ("/[p]", json!({}), "a", "/a"),
        ("/{p:[0-9]{3}}/x", json!({}), "123", "/123/x"),
        (r"/{p(\d+)}", json!({}), "7", "/7"),
        ("/{p?}", json!({}), "a", "/a"),
        ("/{{p}}", json!({}), "a", "/a"),
        ("{/p}", json!({}), "a", "/a"),
        ("/{p}:p", json!({}), "a", "/a:p"),
        ("/{p:path}", json!({}), "a/b", "/a/b"),
        ("/{p=*}", json!({}), "a/b", "/a%2Fb"),
        ("/{p=shelves/*/books/**}:get", json!({}), "shelves/s/books/a/b", "/shelves/s/books/a/b:get"),
        ("/{p}", with_pattern("shelves/[^/]+"), "shelves/a b", "/shelves/a%20b"),
        ("/{p}", with_pattern("^(shelves|rooms)/.+$"), "rooms/a/b", "/rooms/a/b"),
        ("/{p}", with_pattern("^/rooms/[^/]+$"), "/rooms/a", "/rooms/a"),
        ("/{p}", json!({"schema": {"$ref": "#/components/schemas/Name"}}), "rooms/a", "/rooms/a"),
        ("/{p}", with_pattern("^[a-z/]+$"), "a/b", "/a%2Fb"),
        ("/{p}", with_pattern("^arn:x/.+$"), "arn:x/y", "/arn%3Ax%2Fy"),
        ("/x?q={p}", json!({"in": "query"}), "a", "/x?q=a"),
        ("/x?p&_overload=other", json!({"in": "query"}), "a", "/x?p=a"),
    ];
    let items = table.iter().enumerate();
    let paths: Value =
        items.map(|(n, row)| (format!("/r{n}{}", row.0), taking(&format!("t{n}"), row.1.clone()))).collect();
    let schemas = json!({"Name": {"type": "string", "pattern": "^rooms/[^/]+$"}});
    let world = World::new().await;
    let gateway = serve(&world, &json!({"openapi": "3.0.4", "paths": paths, "components": {"schemas": schemas}})).await;
    for (n, (key, _, value, wanted)) in table.iter().enumerate() {
        let argument = if key.contains("q=") { "q" } else { "p" };
        gateway.call("s", &format!("t{n}"), json!({argument: value})).await.success();
        assert_eq!(world.api.take_one().target, format!("/r{n}{wanted}"), "{key}");
    }
}

#[tokio::test]
async fn whole_routes_of_django_and_express_are_followed() {
    let get = |id: &str, names: &[&str]| {
        let parameters: Value =
            names.iter().map(|name| json!({"name": name, "in": "path", "required": true})).collect();
        json!({"get": {"operationId": id, "parameters": parameters}})
    };
    let paths = json!({
        r"^/re/(?P<id>\d+)/$": get("regex", &["id"]),
        "/u/:user-id/:user": get("dashed", &["user-id", "user"]),
        "/opt/:id{/:x}": get("group", &["id", "x"]),
    });
    let world = World::new().await;
    let gateway = serve(&world, &json!({"openapi": "3.0.4", "paths": paths})).await;
    for (tool, arguments, wanted) in [
        ("regex", json!({"id": "7"}), "/re/7/"),
        ("dashed", json!({"user-id": "5", "user": "u"}), "/u/5/u"),
        ("group", json!({"id": "1", "x": "2"}), "/opt/1/2"),
    ] {
        gateway.call("s", tool, arguments).await.success();
        assert_eq!(world.api.take_one().target, wanted);
    }
}

#[tokio::test]
async fn a_value_with_slashes_stays_within_its_operation() {
    let unencoded = json!({"x-ms-skip-url-encoding": true});
    let paths = json!({
        "/v1/{p=projects/*}": taking("project", json!({})),
        "/v1/{p=projects/*/secrets/*}": taking("secret", json!({})),
        "/v1/{+p}": taking("anything", json!({})),
        "/v2/{p}": taking("open", with_pattern("projects/[^/]+")),
        "/v3/{+p}": taking("job", json!({})),
        "/v3/{+p}:cancel": taking("cancel", json!({})),
        "/v4/{p}/locks": taking("locks", unencoded),
        "/v4/{tenant}/{p}/locks": taking("tenantLocks", json!({})),
    });
    let world = World::new().await;
    let gateway = serve(&world, &json!({"openapi": "3.0.4", "paths": paths})).await;
    for (tool, value, cause) in [
        ("project", "projects/a/secrets/b", "must have the form `projects/*`"),
        ("project", "folders/a", "must have the form `projects/*`"),
        ("project", "projects/..", "`..`"),
        ("secret", "projects/a", "must have the form `projects/*/secrets/*`"),
        ("anything", "projects/a/secrets/b", "another operation"),
        ("anything", r"a/..\b", "`..`"),
        ("open", "projects/a/secrets/b", "does not match"),
        ("job", "jobs/a:cancel", "another operation"),
        ("job", "a:cancel", "another operation"),
        ("locks", "other/a", "another operation"),
        ("locks", "a/..;x/b", "`..`"),
        ("locks", "/other/a", "another operation"),
        ("locks", "//a", "empty"),
        ("locks", "/", "empty"),
        ("job", "/a", "empty"),
    ] {
        assert_has(&gateway.call("s", tool, json!({"p": value})).await.failure(), cause);
    }
    assert!(world.api.take().is_empty());
    for (tool, value, wanted) in [
        ("project", "projects/a", "/v1/projects/a"),
        ("secret", "projects/a/secrets/b", "/v1/projects/a/secrets/b"),
        ("anything", "folders/%2e%2e", "/v1/folders/%252e%252e"),
        ("cancel", "jobs/a", "/v3/jobs/a:cancel"),
        ("cancel", "a", "/v3/a:cancel"),
        ("locks", "a/b/c", "/v4/a/b/c/locks"),
    ] {
        gateway.call("s", tool, json!({"p": value})).await.success();
        assert_eq!(world.api.take_one().target, wanted);
    }
}

#[tokio::test]
async fn no_query_argument_selects_another_operation() {
    let text = |name| json!({"name": name, "in": "query", "schema": {"type": "string"}});
    let free = json!({"name": "more", "in": "query", "schema": {"type": "object"}});
    let get = |name: &str, parameters: Value| json!({"get": {"operationId": name, "parameters": parameters}});
    let bin = json!({"name": "bin", "in": "path", "required": true});
    let paths = json!({
        "/bins": get("list", json!([text("comp"), text("kind"), free])),
        "/bins?acl": get("acl", json!([])),
        "/bins?comp=purge": {"delete": {}},
        "/bins/{bin}?kind=bin": get("one", json!([bin, text("comp")])),
        "/users": get("users", json!([text("name")])),
        "/users?name": get("named", json!([text("name")])),
    });
    let siblings = json!({
        "/bins?comp=stats": get("stats", json!([text("kind")])),
        "/bins?comp=keys&kind=all": get("keys", json!([])),
        "/bins/{id}?kind=bin&comp=tags": get("tags", json!([])),
    });
    let world = World::new().await;
    world.write("api.json", json!({"openapi": "3.0.4", "paths": paths, "x-ms-paths": siblings}).to_string());
    let removal = json!({"target": "$['x-ms-paths']['/bins?comp=stats']", "remove": true});
    let overlay = json!({"overlay": "1.0.0", "info": {"title": "t", "version": "1"}, "actions": [removal]});
    world.write("overlay.json", overlay.to_string());
    let server = |overlays| world.open_server(json!({"openapi": "api.json", "overlays": overlays}));
    let gateway = world.gateway(json!({"s": server(json!([])), "cut": server(json!(["overlay.json"]))})).await;
    for id in ["s", "cut"] {
        for (tool, arguments, blamed) in [
            ("list", json!({"comp": "stats"}), "comp"),
            ("list", json!({"comp": " Stats", "kind": "a"}), "comp"),
            ("list", json!({"comp": "keys", "kind": "all"}), "comp"),
            ("list", json!({"more": {"ACL": "1"}}), "more"),
            ("one", json!({"bin": "b", "comp": "tags"}), "comp"),
        ] {
            let error = gateway.call(id, tool, arguments).await.failure();
            assert_has(&error, &format!("`{blamed}` has a value that makes the query of another operation"));
        }
        assert!(world.api.take().is_empty());
        for (tool, arguments, wanted) in [
            ("list", json!({"comp": "keys"}), "/bins?comp=keys"),
            ("list", json!({"comp": "purge"}), "/bins?comp=purge"),
            ("list", json!({"kind": "a&comp=stats"}), "/bins?kind=a%26comp%3Dstats"),
            ("one", json!({"bin": "b", "comp": "stats"}), "/bins/b?kind=bin&comp=stats"),
            ("users", json!({"name": "a"}), "/users?name=a"),
            ("named", json!({"name": "a"}), "/users?name=a"),
        ] {
            gateway.call(id, tool, arguments).await.success();
            assert_eq!(world.api.take_one().target, wanted);
        }
    }
    gateway.call("s", "stats", json!({"kind": "all"})).await.success();
    assert_eq!(world.api.take_one().target, "/bins?comp=stats&kind=all");
}
