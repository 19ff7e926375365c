//! `bind`: filled from the token, hidden from the model, and beyond the reach of any argument.

use serde_json::{Value, json};
use toolgate_tests::{Gateway, World, assert_has, merged};

use super::support::{post, source_of};

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";

fn get(name: &str, parameters: Value) -> Value {
    json!({"get": {"operationId": name, "parameters": parameters}})
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn server(world: &World) -> Value {
    let text = json!({"type": "string"});
    let tenant = |place: &str| json!({"name": "tenant_id", "in": place, "required": true, "schema": text});
    let free = |name: &str, place: &str, style: &str| json!({"name": name, "in": place, "style": style, "explode": true, "schema": {"type": "object"}});
    let raw = json!({"name": "q", "in": "query", "allowReserved": true, "schema": text});
    let lines = json!({"type": "array", "items": object(json!({"owner": text, "sku": text}))});
    let nested = object(json!({"meta": object(json!({"owner": text})), "lines": lines}));
    let flat = object(json!({"tenantId": text, "note": text}));
    let typed = |kind: &str| json!([{"name": "tenant_id", "in": "query", "schema": {"type": kind}}]);
    let paths = json!({
        "/all/{tenant_id}": get("everywhere", json!(["path", "query", "header", "cookie"].map(tenant))),
        "/search": get("search", json!([tenant("query"), raw, free("filter", "query", "form"), free("jar", "cookie", "form")])),
        "/undeclared/{at}": get("undeclared", json!([free("at", "path", "matrix"), free("filter", "query", "form")])),
        "/integer": get("integer", typed("integer")),
        "/array": get("array", typed("array")),
        "/flat": post("flat", JSON, flat.clone()),
        "/form": post("form", FORM, flat.clone()),
        "/parts": post("parts", "multipart/form-data", flat.clone()),
        "/bulk": post("bulk", JSON, json!({"type": "array", "items": flat})),
        "/nested": post("nested", JSON, nested),
        "/free": post("free", JSON, json!({"type": "object"})),
        "/free-form": post("freeForm", FORM, json!({"type": "object"})),
        "/patch": post("patch", "application/json-patch+json", json!({"type": "array", "items": {"type": "object"}})),
    });
    let bind = json!({"tenant_id": {"claim": "/org/id"}, "body.meta.owner": {"claim": "sub"}, "body.lines.owner": {"claim": "sub"}});
    world.server(json!({"sources": [source_of(world, paths, json!({"bind": bind, "unbound": {"names": ["*"]}}))]}))
}

async fn start() -> (World, Gateway, String) {
    let world = World::new().await;
    let gateway = world.gateway(json!({"a": server(&world)})).await;
    let token = world.token("a", json!({"sub": "ann", "org": {"id": "acme"}}));
    (world, gateway, token)
}

#[tokio::test]
async fn a_bound_name_is_hidden_and_filled_wherever_the_api_takes_it() {
    let (world, gateway, token) = start().await;
    let listing = gateway.list("a").token(&token).await.body.to_lowercase();
    assert!(!listing.contains("\"tenant") && !listing.contains("owner"), "{listing}");
    let send = async |tool, arguments| {
        gateway.call("a", tool, arguments).token(&token).await.success();
        world.api.take_one()
    };

    let seen = send("everywhere", json!({})).await;
    assert_eq!(seen.target, "/all/acme?tenant_id=acme");
    assert_eq!([seen.header("tenant_id"), seen.header("cookie")], [Some("acme"), Some("tenant_id=acme")]);
    assert_eq!(send("form", json!({"body": {"note": "n"}})).await.body, "note=n&tenantId=acme");
    assert_has(&String::from_utf8_lossy(&send("parts", json!({})).await.body), "name=\"tenantId\"\r\n\r\nacme\r\n");
    let (meta, patch) = (json!({"owner": "ann"}), json!([{"op": "add", "path": "/meta/note", "value": "n"}]));
    let bodies = [
        ("flat", Value::Null, json!({"tenantId": "acme"})),
        ("bulk", json!([{}, {"note": "n"}]), json!([{"tenantId": "acme"}, {"note": "n", "tenantId": "acme"}])),
        ("nested", json!({}), json!({"meta": meta})),
        ("nested", json!({"lines": [{"sku": "s"}]}), json!({"lines": [{"sku": "s", "owner": "ann"}], "meta": meta})),
        ("free", json!({"tenant": "t", "meta.note": "n"}), json!({"tenant": "t", "meta.note": "n"})),
        ("patch", patch.clone(), patch),
    ];
    for (tool, body, expected) in bodies {
        assert_eq!(send(tool, json!({"body": body})).await.json(), expected);
    }
    let smuggled = send("search", json!({"q": "a&tenant_id=x;tenant_id=y#"})).await;
    assert_eq!(smuggled.target, "/search?tenant_id=acme&q=a%26tenant_id=x%3Btenant_id=y%23");
}

#[tokio::test]
async fn no_argument_sets_a_bound_name() {
    let (world, gateway, token) = start().await;
    let patch = |operation| json!({"body": [merged(json!({"op": "replace", "value": "x"}), operation)]});
    let mut cases = vec![
        ("everywhere", json!({"tenant_id_path": "x"})),
        ("flat", json!({"body": "{\"tenantId\": \"x\"}"})),
        ("bulk", json!({"body": [{}, {"TenantID": "x"}]})),
        ("nested", json!({"body": {"meta": {"Owner": "x"}}})),
        ("nested", json!({"body": {"META": {"owner": "x"}}})),
        ("nested", json!({"body": {"meta": {}, "Meta": null}})),
        ("nested", json!({"body": {"meta.owner": "x"}})),
        ("nested", json!({"body": {"lines": [{"owner": "x"}]}})),
        ("free", json!({"body": {"meta": {"owner": "x"}}})),
        ("freeForm", json!({"body": {"meta[owner]": "x"}})),
        ("freeForm", json!({"body": {"lines[0][owner]": "x"}})),
        ("patch", patch(json!({"path": "/tenantId"}))),
        ("patch", patch(json!({"path": "/lines/0/owner"}))),
        ("patch", patch(json!({"path": "/meta"}))),
        ("patch", patch(json!({"path": ""}))),
        ("patch", patch(json!({"op": "move", "from": "/tenant_id", "path": "/note"}))),
    ];
    for key in
        ["tenant_id", "TENANT_ID", "tenantId", "tenant.id", " tenant_id", "tenant_id[]", "[[[[[[[[[tenant_id][0]"]
    {
        let inner = json!({key: "x"});
        cases.extend(["flat", "form", "parts", "free", "freeForm"].map(|tool| (tool, json!({"body": inner}))));
        cases.extend([
            ("search", inner.clone()),
            ("search", json!({"filter": inner})),
            ("search", json!({"jar": inner})),
            ("undeclared", json!({"at": {"a": "b"}, "filter": inner})),
            ("undeclared", json!({"at": inner})),
        ]);
    }
    for (tool, arguments) in cases {
        let result = gateway.call("a", tool, arguments.clone()).token(&token).await.result();
        assert!(result["isError"] == true && world.api.count() == 0, "{tool} {arguments}: {:?}", world.api.take());
    }
}

#[tokio::test]
async fn a_property_of_an_object_parameter_is_filled_and_beyond_reach() {
    let world = World::new().await;
    let text = json!({"type": "string"});
    let with = |name: &str, place: &str, style: &str| {
        let schema = object(json!({"org": text, "tenant_id": text, "q": text}));
        get(name, json!([{"name": "filter", "in": place, "style": style, "explode": true, "schema": schema}]))
    };
    let paths = json!({"/deep": with("deep", "query", "deepObject"), "/flat": with("flat", "query", "form"), "/jar": with("jar", "cookie", "form")});
    let bind = json!({"filter.org": {"claim": "sub"}, "tenant_id": {"claim": "tenant"}});
    let server = world.server(json!({"sources": [source_of(&world, paths, json!({"bind": bind}))]}));
    let gateway = world.gateway(json!({"a": server})).await;
    let token = world.token("a", json!({"sub": "ann", "tenant": "acme"}));
    let listing = gateway.list("a").token(&token).await.body;
    assert!(!listing.contains("\"org") && !listing.contains("tenant"), "{listing}");

    for (tool, sent) in [
        ("deep", "/deep?filter[org]=ann&filter[tenant_id]=acme"),
        ("flat", "/flat?org=ann&tenant_id=acme"),
        ("jar", "org=ann; tenant_id=acme"),
    ] {
        gateway.call("a", tool, json!({})).token(&token).await.success();
        let seen = world.api.take_one();
        assert_eq!(seen.header("cookie").unwrap_or(&seen.target).replace("%5B", "[").replace("%5D", "]"), sent);
        for key in ["org", "ORG", " org", "org[]", "org][", "org.x", "[org]", "tenant_id", "tenantId", "tenant_id[0]"] {
            for arguments in
                [json!({"filter": {key: "x"}}), json!({"filter": json!({key: "x"}).to_string()}), json!({key: "x"})]
            {
                let result = gateway.call("a", tool, arguments.clone()).token(&token).await.result();
                assert!(result["isError"] == true, "{tool} {arguments}: {:?}", world.api.take());
            }
        }
    }
}

#[tokio::test]
async fn a_claim_is_sent_as_the_parameters_type_or_the_call_is_refused() {
    let (world, gateway, _) = start().await;
    let cases = [
        ("integer", json!("42"), Some("/integer?tenant_id=42")),
        ("array", json!(["a", "b"]), Some("/array?tenant_id=a&tenant_id=b")),
        ("array", json!("a"), Some("/array?tenant_id=a")),
        ("everywhere", json!(42), Some("/all/42?tenant_id=42")),
        ("everywhere", json!("a/b&c"), Some("/all/a%2Fb%26c?tenant_id=a%2Fb%26c")),
        ("integer", json!("acme"), None),
        ("array", json!([]), None),
        ("search", Value::Null, None),
        ("search", json!(""), None),
        ("search", json!(["a", "b"]), None),
        ("everywhere", json!(".."), None),
    ];
    for (tool, claim, expected) in cases {
        let token = world.token("a", json!({"org": {"id": claim}}));
        let result = gateway.call("a", tool, json!({})).token(&token).await.result();
        assert_eq!(world.api.take().first().map(|seen| seen.target.as_str()), expected, "{tool} {claim}: {result}");
    }
}

#[tokio::test]
async fn check_lists_the_tools_that_a_binding_does_not_reach() {
    let world = World::new().await;
    let output = world.run(&world.config(json!({"a": server(&world)}), json!({})), "check", &[]).await;
    let line = output.stdout.lines().find_map(|line| line.split_once("`tenant_id` in source1 does not reach: "));
    let mut unreached: Vec<&str> = line.unwrap().1.split(", ").collect();
    unreached.sort_unstable();
    assert_eq!(unreached, ["free", "freeForm", "nested", "patch", "undeclared"]);
}
