//! `serve --openapi`, `check`, `tools`, `call` and `schema`.

use serde_json::{Value, json};
use toolgate_tests::{Answer, Gateway, World, assert_has, order, run};

use super::support::{ALL_TOOLS, scoped_server, set};

#[tokio::test]
async fn a_lone_spec_is_served_without_tokens_and_only_on_loopback() {
    let world = World::new().await;
    let serve = |address| ["serve", "--openapi", "orders.yaml", "--base-url", &world.api.url, "--listen", address];
    let mut gateway = Gateway::launch(world.folder(), &serve("127.0.0.1:0"), &[]).await;
    assert_eq!(gateway.list("default").await.tool_names(), set(&ALL_TOOLS));
    gateway.call("default", "getOrder", order()).await.success();
    assert_eq!(world.api.take_one().target, "/tenants/acme/orders/7");
    gateway.signal("TERM");
    assert!(gateway.ended().await.success());

    let refused = run(world.folder(), &serve("0.0.0.0:0"), &[]).await;
    assert_eq!(refused.code, 1);
    assert_has(&refused.stderr, "only on loopback");
}

#[tokio::test]
async fn check_reports_every_server_and_needs_secrets_unless_told_not_to() {
    let world = World::new().await;
    let with_secret = json!({"include": {"methods": ["GET"]}, "credential": {"bearer": {"env": "NEVER_SET"}}});
    let config = world.config(json!({"a": scoped_server(&world), "b": world.open_server(with_secret)}), json!({}));

    let strict = world.run(&config, "check", &[]).await;
    assert_eq!(strict.code, 1);
    assert_has(&strict.stdout, "a: 5 tools, 0 skipped, a listing of ");
    assert_has(&strict.stderr, "NEVER_SET is not set");

    let lenient = world.run(&config, "check", &["--no-secrets"]).await;
    assert_eq!((lenient.code, &*lenient.stderr), (0, ""));
    assert_has(&lenient.stdout, "b: 2 tools");
}

#[tokio::test]
async fn check_warns_of_protection_that_is_missing_and_fails_on_it_when_strict() {
    let world = World::new().await;
    let refunds = |when| json!([{"tools": {"names": ["refundOrder"]}, "when": when}]);
    let exposed = world.open_server(json!({"credential": {"bearer": {"env": "NEVER_SET"}}}));
    for (server, warning) in [
        (world.server(json!({"deny": refunds("has(args.amount) && args.amount > 5")})), Some("`args.body.amount`")),
        (world.server(json!({"deny": refunds("args.id > 0 && args.body.amount > 5")})), None),
        (exposed, Some("anyone who can reach it")),
    ] {
        let config = world.config(json!({"a": server}), json!({"listen": "0.0.0.0:8080"}));
        let output = world.run(&config, "check", &["--no-secrets", "--strict"]).await;
        assert_eq!(output.code, i32::from(warning.is_some()), "{output:?}");
        assert_has(&output.stdout, warning.unwrap_or("0 errors"));
        assert_eq!(world.run(&config, "check", &["--no-secrets"]).await.code, 0);
    }
}

#[tokio::test]
async fn tools_says_that_a_source_is_down() {
    let world = World::new().await;
    let sources = json!([world.source(json!({})), {"command": ["./absent"]}]);
    let config = world.config(json!({"a": world.server(json!({"sources": sources}))}), json!({}));
    assert_has(&world.run(&config, "tools", &[]).await.stderr, "cannot start");
}

#[tokio::test]
async fn tools_lists_what_the_gateway_would() {
    let world = World::new().await;
    let servers = json!({"a": scoped_server(&world), "b": world.server(json!({}))});
    let (config, token) = (world.config(servers.clone(), json!({})), world.token("a", json!({"scope": "read"})));

    assert_has(&world.run(&config, "tools", &[]).await.stderr, "--server");
    assert_eq!(world.run(&config, "tools", &["-s", "a"]).await.stdout.lines().count(), ALL_TOOLS.len());
    assert_eq!(
        world.run(&config, "tools", &["-s", "a", "--claims", r#"{"scope":"read"}"#]).await.stdout,
        "listOrders\tGET /tenants/{tenant}/orders\tList orders, oldest first.\n\
         getOrder\tGET /tenants/{tenant}/orders/{id}\tGet one order.\n"
    );
    let printed = world.run(&config, "tools", &["-s", "a", "--json", "--token", &token]).await.stdout;
    let served = world.gateway(servers).await.list("a").token(&token).await.result();
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap()["tools"], served["tools"]);
}

#[tokio::test]
async fn call_prints_the_result_and_exits_1_unless_it_is_a_success() {
    let world = World::new().await;
    let config = world.config(json!({"a": scoped_server(&world)}), json!({}));
    world.write("order.json", order().to_string());
    let call =
        async |tool, options: &[&str]| world.run(&config, "call", &[&[tool, "@order.json"], options].concat()).await;
    let reader = ["--claims", r#"{"scope":"read"}"#];

    world.api.answer(Answer::json(json!({"id": 7})));
    let success = call("getOrder", &reader).await;
    assert_eq!((success.code, &*success.stdout), (0, "{\"id\":7}\n"));
    assert_has(&success.stderr, r#""unverified":true"#);
    let whole = call("getOrder", &[reader[0], reader[1], "--json"]).await.stdout;
    assert_eq!(serde_json::from_str::<Value>(&whole).unwrap()["structuredContent"], json!({"id": 7}));

    world.api.answer(Answer::empty(404));
    let failure = call("getOrder", &reader).await;
    assert_eq!((failure.code, &*failure.stdout), (1, "HTTP 404 Not Found\n"));

    let refusals: [(_, &[&str], _); 4] = [
        ("getOrder", &[], "give --token or --claims"),
        ("getOrder", &["--token", "opaque"], "The token is malformed"),
        ("getOrdr", &reader, "Unknown tool: getOrdr. Did you mean `getOrder`?"),
        ("createOrder", &reader, "needs the scopes: read write"),
    ];
    for (tool, options, why) in refusals {
        let output = call(tool, options).await;
        assert_eq!((output.code, &*output.stdout), (1, ""));
        assert_has(&output.stderr, why);
    }
    assert_eq!(world.api.count(), 3);
}

#[tokio::test]
async fn the_schemas_accept_what_loads_and_refuse_an_unknown_key() {
    let world = World::new().await;
    let server = scoped_server(&world);
    let config = world.config(json!({"a": server}), json!({"limits": {"request_body": "1MiB"}, "audit": "none"}));
    for (arguments, mut valid) in [(&["schema"][..], config), (&["schema", "--server"], server)] {
        let schema = serde_json::from_str(&run(world.folder(), arguments, &[]).await.stdout).unwrap();
        let validator = jsonschema::validator_for(&schema).unwrap();
        validator.validate(&valid).unwrap();
        valid["unknown"] = json!(1);
        assert!(!validator.is_valid(&valid));
    }
}
