//! `toolgate explain` and `toolgate test`, which decide as the gateway does and send nothing.

use serde_json::json;
use toolgate_tests::{Output, World, assert_has, run};

const CONFIG: &str = "\
public_url: https://mcp.example
issuers:
  corp: {url: https://corp.example, jwks_file: corp.jwks.json}
servers:
  acme:
    auth: {issuers: [corp], claims: {org: acme}}
    sources:
      - openapi: orders.yaml
        base_url: API
        bind: {tenant: {claim: org}}
        credential: {bearer: {env: ORDERS_TOKEN}}
    allow:
      - {tools: {methods: [GET]}, scopes: [read]}
      - {claims: {groups: finance}, when: args.body.amount <= 500}
    deny:
      - {tools: {methods: [DELETE]}}
    confirm:
      - {tools: {tags: [payments]}, when: args.body.amount > 100}
";

async fn toolgate(world: &World, command: &str, arguments: &[&str]) -> Output {
    world.write("gate.yaml", CONFIG.replace("API", &world.api.url));
    let arguments = [&[command, "--config", "gate.yaml"], arguments].concat();
    let output = run(world.folder(), &arguments, &[("ORDERS_TOKEN", "very-secret")]).await;
    assert_eq!(world.api.count(), 0);
    assert!(!format!("{output:?}").contains("very-secret"));
    output
}

#[tokio::test]
async fn explain_shows_the_checks_the_rules_the_bound_values_and_the_request() {
    let world = World::new().await;
    let token = world.token("acme", json!({"org": "acme", "groups": ["finance"]}));
    let output =
        toolgate(&world, "explain", &["--token", &token, "refundOrder", r#"{"id":7,"body":{"amount":200}}"#]).await;

    assert_eq!(output.code, 0, "{output:?}");
    for line in [
        "ok       signature",
        "Decision: confirm",
        "Rule: allow[1] at gate.yaml:14",
        "Rule: confirm[0] at gate.yaml:18",
        "tenant = \"acme\" (from the claim `org`)",
        &format!("POST {}/tenants/acme/orders/7/refund", world.api.url),
        "authorization: Bearer [secret]",
        r#"{"amount":200}"#,
    ] {
        assert_has(&output.stdout, line);
    }
    assert!(!output.stdout.contains(&token));
}

#[tokio::test]
async fn explain_names_the_usual_mistakes() {
    let world = World::new().await;
    let token = |claims| ["--token".to_owned(), world.token("acme", claims)];
    let claims = |text: &str| ["--claims".to_owned(), text.to_owned()];
    let cases = [
        (
            token(json!({"aud": "api"})),
            "getOrder",
            r#"`aud` is "api", but the server accepts ["https://mcp.example/server/acme", "https://mcp.example/server/acme/"]"#,
        ),
        (token(json!({"aud": "https://mcp.example/server/acme//"})), "getOrder", "differ by a trailing slash"),
        (token(json!({"iss": "https://corp.example/"})), "getOrder", "differ by a trailing slash"),
        (token(json!({"aud": "agent", "at_hash": "h"})), "getOrder", "this is an ID token"),
        (token(json!({"exp": 1})), "getOrder", "FAILED   lifetime: the token expired"),
        (claims(r#"{"org": "Acme"}"#), "getOrder", r#"(`"Acme"` is nearly `"acme"`)"#),
        (claims(r#"{"org": "acme", "scope": "Read"}"#), "getOrder", "lacks `read` (`Read` is nearly `read`)"),
        (claims(r#"{"org": "acme", "group": "finance"}"#), "createOrder", "(`group` is nearly `groups`)"),
        (claims(r#"{"org": "acme", "groups": ["Finance"]}"#), "getOrder", r#"(`"Finance"` is nearly `"finance"`)"#),
        (claims(r#"{"org": "acme"}"#), "getOrder", "Rule: allow[0] at gate.yaml:13\n  Rule: allow[1] at gate.yaml:14"),
        (claims(r#"{"org": "other"}"#), "getOrder", r#"the claim `org` is "other""#),
        (claims(r#"{"org": "acme"}"#), "getOrder", "needs all of these scopes: read"),
        (claims(r#"{"org": "acme"}"#), "deleteOrder", "Rule: deny[0] at gate.yaml:16"),
        (claims(r#"{"org": "acme"}"#), "getOrdr", "Did you mean `getOrder`?"),
    ];
    for ([option, caller], tool, expected) in cases {
        let output = toolgate(&world, "explain", &[&option, &caller, tool, r#"{"id": 7}"#]).await;
        assert_eq!(output.code, 1);
        assert_has(&output.stdout, expected);
    }
}

const CASES: &str = "\
callers:
  reader: {org: acme, scope: read}
  clerk: {org: acme, groups: [finance]}
  outsider: {org: other, scope: read}
cases:
  - {caller: reader, sees: [getOrder, listOrders]}
  - {caller: reader, tool: getOrder, arguments: {id: 7}, expect: allow, sends: /tenants/acme/orders/7}
  - {caller: reader, tool: getOrder, arguments: {id: 7, tenant: other}, expect: invalid}
  - {caller: reader, tool: exportOrders, expect: unknown}
  - {caller: outsider, tool: listOrders, expect: deny}
  - {caller: clerk, tool: refundOrder, arguments: {id: 7, body: {amount: 101}}, expect: confirm}
  - {caller: clerk, tool: refundOrder, arguments: {id: 7, body: {amount: 501}}, expect: deny}
";

#[tokio::test]
async fn test_passes_a_file_whose_expectations_hold_and_points_at_those_that_do_not() {
    let world = World::new().await;
    world.write("cases.yaml", CASES);
    let output = toolgate(&world, "test", &["cases.yaml"]).await;
    assert_eq!((output.code, output.stdout.as_str()), (0, "7 passed, 0 failed\n"));

    let wrong = "  - {name: clerks delete, caller: clerk, tool: deleteOrder, arguments: {id: 7}, expect: allow}
  - {caller: reader, sees: [getOrder]}
  - {caller: reader, tool: listOrders, expect: allow, sends: /tenants/other}
  - {caller: raeder, tool: listOrders, expect: deny}
  - {caller: reader, tool: deleteOrdr, expect: deny}
";
    world.write("cases.yaml", format!("{CASES}{wrong}"));
    let output = toolgate(&world, "test", &["cases.yaml"]).await;
    assert_eq!(output.code, 1);
    for line in [
        "FAIL cases.yaml:13: cases[7]: clerks delete: expected allow, but got deny",
        "(deny[0] at gate.yaml:16)",
        "also sees [\"listOrders\"]",
        "does not hold `/tenants/other`",
        "no caller is named `raeder`",
        "expected deny, but got unknown",
        "7 passed, 5 failed",
    ] {
        assert_has(&output.stdout, line);
    }
}

#[tokio::test]
async fn explain_decides_on_the_converted_value_and_shows_it() {
    let world = World::new().await;
    let token = world.token("acme", json!({"org": "acme", "groups": ["finance"]}));
    let arguments = r#"{"id":"7","body":{"amount":"200"}}"#;
    let output = toolgate(&world, "explain", &["--token", &token, "refundOrder", arguments]).await;
    for line in ["Decision: confirm", "/orders/7/refund", r#"{"amount":200}"#] {
        assert_has(&output.stdout, line);
    }
}
