//! A malformed request gets the protocol's status and code, and reaches no API.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use serde_json::{Value, json};
use toolgate_tests::{LEGACY, MODERN, World, assert_has, get_order, merged, order};

use super::support::{bodiless, open_gateway};

const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";

fn encoded(text: &str) -> String {
    format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
}

#[tokio::test]
async fn what_is_not_a_json_post_is_refused_by_status() {
    let (_world, gateway) = open_gateway(json!({})).await;
    for method in [Method::GET, Method::DELETE, Method::PUT] {
        let reply = bodiless(&gateway, method, &[("mcp-protocol-version", LEGACY)]).await;
        assert_eq!(reply.status, 405);
        assert_has(reply.header("allow"), "POST");
    }
    let cases = [
        ("content-type", Some("application/json; charset=utf-8"), 200),
        ("content-type", Some("text/plain"), 415),
        ("content-type", None, 415),
        ("accept", Some("application/json"), 200),
        ("accept", Some("text/html, application/*;q=0.5"), 200),
        ("accept", Some("*/*"), 200),
        ("accept", Some("*/*;q=0, Application/*"), 200),
        ("accept", Some("text/html"), 406),
        ("accept", Some("application/json;q=0"), 406),
        ("accept", Some("application/*, application/json; Q=0.000"), 406),
    ];
    for (name, value, status) in cases {
        let request = gateway.list("a").without_header(name);
        let reply = value.into_iter().fold(request, |request, value| request.header(name, value)).await;
        assert_eq!(reply.status, status, "{name}: {value:?}");
    }
}

#[tokio::test]
async fn a_bad_envelope_is_refused_with_its_id_where_that_is_readable() {
    let (_world, gateway) = open_gateway(json!({})).await;
    let cases: [(&[u8], _, _); 16] = [
        (b"", -32700, None),
        (br#"{"jsonrpc":"2.0","id":1,"#, -32700, None),
        (br#"{"jsonrpc":"2.0","id":1,"method":"ping"} x"#, -32700, None),
        (b"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"\xff\"}", -32700, None),
        (b"7", -32600, None),
        (b"[]", -32600, None),
        (br#"[{"jsonrpc":"2.0","id":1,"method":"tools/list"}]"#, -32600, None),
        (br#"{"id":1,"method":"tools/list"}"#, -32600, Some(1)),
        (br#"{"jsonrpc":"1.0","id":1,"method":"tools/list"}"#, -32600, Some(1)),
        (br#"{"jsonrpc":"2.0","id":1,"method":4}"#, -32600, Some(1)),
        (br#"{"jsonrpc":"2.0","id":1,"method":"tools/list","params":[1]}"#, -32600, Some(1)),
        (br#"{"jsonrpc":"2.0","id":null,"method":"tools/list"}"#, -32600, None),
        (br#"{"jsonrpc":"2.0","id":1.5,"method":"tools/list"}"#, -32600, None),
        (br#"{"jsonrpc":"2.0","id":1,"result":{}}"#, -32600, None),
        (br#"{"jsonrpc":"2.0","id":1,"method":"tools/list","method":"ping"}"#, -32600, None),
        (br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","n\u0061me":"b"}}"#, -32600, None),
    ];
    for (body, code, id) in cases {
        let (reply, body) = (gateway.list("a").raw_body(body).await, String::from_utf8_lossy(body));
        assert_eq!(reply.error(), (400, code), "{body}");
        assert_eq!(reply.message().get("id"), id.map(Value::from).as_ref(), "{body}");
    }
}

#[tokio::test]
async fn each_fault_of_a_request_has_its_status_and_code() {
    let (world, gateway) = open_gateway(json!({})).await;
    let (call, method) = (|| get_order(&gateway, "a"), |name| gateway.rpc("a", name, json!({})));
    let with_meta = |meta: Value| {
        let mut body = call().body();
        body["params"] = merged(body["params"].take(), json!({"_meta": meta}));
        call().raw_body(body.to_string())
    };
    let cases = [
        ("no _meta", with_meta(Value::Null), (400, -32602)),
        ("no version", with_meta(json!({CAPABILITIES_KEY: {}})), (400, -32602)),
        ("no capabilities", with_meta(json!({VERSION_KEY: MODERN})), (400, -32602)),
        ("no version header", call().without_header("mcp-protocol-version"), (400, -32020)),
        ("another version header", call().header("mcp-protocol-version", LEGACY), (400, -32020)),
        (
            "a mismatch before support",
            call().revision("2099-01-01").header("mcp-protocol-version", MODERN),
            (400, -32020),
        ),
        ("support before mirrors", call().revision("2099-01-01").without_header("mcp-method"), (400, -32022)),
        ("no method header", call().without_header("mcp-method"), (400, -32020)),
        ("another method header", call().header("mcp-method", "Tools/Call"), (400, -32020)),
        ("no name header", call().without_header("mcp-name"), (400, -32020)),
        ("another name header", call().header("mcp-name", "deleteOrder"), (400, -32020)),
        ("another encoded name", call().header("mcp-name", &encoded("deleteOrder")), (400, -32020)),
        ("base64 without padding", call().header("mcp-name", "=?base64?Z2V0T3JkZXI?="), (400, -32020)),
        ("half the markers", call().header("mcp-name", "=?base64?Z2V0T3JkZXI="), (400, -32020)),
        ("an unknown method", method("no/such"), (404, -32601)),
        ("a removed method", method("ping"), (404, -32601)),
        ("a modern initialize", method("initialize"), (404, -32601)),
        ("an unadvertised capability", method("prompts/list"), (404, -32601)),
        ("an unknown legacy method", method("no/such").revision(LEGACY), (200, -32601)),
        ("an unknown tool", gateway.call("a", "nothing", json!({})), (200, -32602)),
        ("no tool name", method("tools/call"), (200, -32602)),
        ("arguments as a list", call().param("arguments", json!([1])), (200, -32602)),
        ("a bad cursor", gateway.list("a").param("cursor", json!("?")), (200, -32602)),
    ];
    for (fault, request, expected) in cases {
        let reply = request.await;
        assert_eq!((reply.error(), &reply.message()["id"]), (expected, &json!(7)), "{fault}");
    }
    let unsupported = call().revision("2099-01-01").await.message();
    assert_eq!(unsupported["error"]["data"], json!({"supported": [MODERN], "requested": "2099-01-01"}));
    assert_eq!(world.api.count(), 0);
}

#[tokio::test]
async fn mirror_headers_may_be_encoded_but_not_repeated() {
    let (_world, gateway) = open_gateway(json!({})).await;
    get_order(&gateway, "a").header("mcp-name", &encoded("getOrder")).header("mcp-param-unknown", "x").await.success();

    let call = get_order(&gateway, "a");
    let request = gateway.http.post(gateway.url("a")).headers(call.headers()).header("mcp-name", "getOrder");
    let reply = toolgate_tests::Reply::read(request.body(call.body().to_string()).send().await.unwrap()).await;
    assert_eq!(reply.error(), (400, -32020));
}

#[tokio::test]
async fn a_legacy_request_is_routed_by_its_body_alone() {
    let (world, gateway) = open_gateway(json!({})).await;
    get_order(&gateway, "a").revision(LEGACY).header("mcp-name", "deleteOrder").await.success();
    assert_eq!(world.api.take_one().method, "GET");
}

#[tokio::test]
async fn bad_arguments_are_a_result_in_every_revision() {
    let (world, gateway) = open_gateway(json!({})).await;
    for revision in [MODERN, LEGACY, "2025-06-18", "2025-03-26"] {
        let reply = gateway.call("a", "getOrder", json!({"tenant": "t", "id": "x"})).revision(revision).await;
        assert_has(&reply.failure(), "`id`");
    }
    assert_eq!(world.api.count(), 0);
}

#[tokio::test]
async fn confirmations_and_rate_limits_have_errors_of_their_own() {
    let world = World::new().await;
    let rules = json!({
        "confirm": [{"tools": {"methods": ["DELETE"]}}],
        "rate_limits": [{"per": "server", "requests": 1, "window": "60m"}],
    });
    let gateway = world.gateway(json!({"a": merged(world.open_server(json!({})), rules)})).await;
    let delete = || gateway.call("a", "deleteOrder", order());

    let unasked = delete().await;
    assert_eq!(unasked.error(), (400, -32021));
    assert_eq!(unasked.message()["error"]["data"]["requiredCapabilities"], json!({"elicitation": {}}));
    let with_bad_state = delete().capabilities(json!({"elicitation": {}})).param("requestState", json!("made-up"));
    assert_eq!(with_bad_state.await.error(), (200, -32602));

    get_order(&gateway, "a").await.success();
    let limited = get_order(&gateway, "a").await;
    assert_eq!(limited.error(), (429, 429));
    assert!((1..=3600).contains(&limited.header("retry-after").parse::<u32>().unwrap()));
    assert_eq!(world.api.count(), 1);
}
