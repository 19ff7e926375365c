//! Each tenant is served with its own values, which stay data.

use serde_json::{Value, json};
use toolgate_tests::{
    Answer, Gateway, MockApi, ORDERS_SPEC, World, assert_has, eventually, get_order, mcp_tool, merged, metric_becomes,
    refund, serve_mcp,
};

use super::support::{VARIABLES, config, customer, member, read, tenant};

async fn fault(world: &World, template: Value, servers: Value) -> String {
    world.run(&config(world, template, servers), "check", &["--no-secrets"]).await.failure()
}

#[tokio::test]
async fn each_tenant_has_its_own_url_secret_people_and_limit() {
    let (world, other) = (World::new().await, MockApi::start().await);
    world.write("servers/token", "for-filed");
    world.write(
        "servers/filed.json",
        tenant(&world.api, json!({})).to_string().replace(r#""env":"ACME""#, r#""file":"token""#),
    );
    let zenith = tenant(&other, json!({"api_token": {"env": "ZENITH"}, "refund_limit": 300}));
    let config =
        config(&world, customer(&world, json!({})), json!({"acme": tenant(&world.api, json!({})), "zenith": zenith}));
    let gateway = Gateway::start(world.folder(), merged(config, json!({"servers_dir": "servers"})), &VARIABLES).await;

    for (id, api, limit) in [("acme", &world.api, 100), ("zenith", &other, 300), ("filed", &world.api, 100)] {
        let call = |amount| gateway.call(id, "refundOrder", refund(amount)).token(&member(&world, id));
        call(limit).await.success();
        call(limit + 1).await.failure();
        assert_eq!(api.take_one().header("authorization"), Some(format!("Bearer for-{id}").as_str()));
        assert_eq!(get_order(&gateway, id).token(&world.token(id, json!({"tenant": "other"}))).await.status, 403);
    }
    assert!(!gateway.log().contains("for-acme"));
    assert_eq!(gateway.list("templates/customer").await.status, 404);
}

#[tokio::test]
async fn a_value_is_sent_as_it_is_given() {
    let world = World::new().await;
    let source = json!({"headers": {"X-Note": {"value": "note"}}, "overrides": {"getOrder": {"fixed": {"id": {"value": "order"}}}}});
    let template = json!({"values": {"note": {}, "order": {}}, "server": world.open_server(source)});
    let awkward = r#"a"b'c: #{{id}} ${ACME} {value: id} \n"#;
    let servers = |order: Value| json!({"acme": {"template": "customer", "values": {"note": awkward, "order": order}}});
    let gateway =
        Gateway::start(world.folder(), config(&world, template.clone(), servers(json!(41))), &VARIABLES).await;
    gateway.call("acme", "getOrder", json!({"tenant": "acme"})).await.success();
    let seen = world.api.take_one();
    assert_eq!(seen.header("x-note"), Some(awkward));
    assert_has(&seen.target, "/41");
    assert_has(&fault(&world, template.clone(), servers(json!({"env": "ACME"}))).await, "fixed");
    let sly = json!({"acme": {"template": "customer", "values": {"note": {"env": "ACME"}, "order": 1}}});
    assert_has(&fault(&world, template, sly).await, "values.note: give one line of text");
}

#[tokio::test]
async fn a_tenant_s_fault_names_its_value() {
    let world = World::new().await;
    let with = |values| tenant(&world.api, values);
    for (server, expected) in [
        (with(json!({"base_url": "http://localhost:1"})), "servers.acme.values.base_url: the URL is on none"),
        (with(json!({"base_url": "http://127.0.0.1@localhost"})), "values.base_url"),
        (with(json!({"refund_limit": "0 || true"})), "values.refund_limit: give a value of its default's type"),
        (with(json!({"refund_limt": 5})), "`refund_limit`"),
        (with(json!({"api_token": "pasted-in"})), "values.api_token: a secret is not written out"),
        (json!({"template": "customer"}), "values.base_url: the template needs this value"),
        (json!({"template": "custome"}), "there is no template `custome`"),
        (merged(with(json!({})), json!({"allow": "all"})), "only `values` beside it"),
    ] {
        let output = fault(&world, customer(&world, json!({})), json!({"acme": server})).await;
        assert_has(&output, expected);
        let line = output.split_once("cli.yaml:").unwrap().1;
        assert!(line.starts_with(|first: char| first.is_ascii_digit()) && !output.contains("pasted-in"), "{output}");
    }
}

#[tokio::test]
async fn a_template_that_would_let_a_value_be_more_than_data_is_refused() {
    let world = World::new().await;
    let (id, secret) = (json!({"value": "id"}), json!({"value": "api_token"}));
    let source = |changes| json!({"sources": [world.source(changes)]});
    for (changes, expected) in [
        (source(json!({"openapi": id})), "server.sources[0].openapi: no value can stand here"),
        (source(json!({"overlays": [id]})), "no value can stand here"),
        (source(json!({"credential": {"bearer": {"env": id}}})), "no value can stand here"),
        (source(json!({"headers": {"X-Key": {"file": id}}})), "no value can stand here"),
        (source(json!({"tls": {"ca_file": id}})), "no value can stand here"),
        (json!({"sources": [{"command": ["cat", id]}]}), "no value can stand here"),
        (json!({"deny": [{"when": id}]}), "no value can stand here"),
        (json!({"instructions": secret}), "`api_token` is a secret"),
        (json!({"deny": [{"when": "values.api_token == ''"}]}), "`api_token` is a secret"),
        (json!({"deny": [{"when": "values.limit > 1"}]}), "has no `limit`"),
        (source(json!({"credential": {"bearer": id}})), "a secret belongs here"),
        (source(json!({"base_url": {"value": "refund_limit"}})), "`hosts`"),
        (json!({"deyn": []}), "templates.customer.server.deyn: unknown key"),
    ] {
        assert_has(&fault(&world, customer(&world, changes), json!({})).await, expected);
    }
}

#[tokio::test]
async fn commands_take_a_tenant_and_point_at_its_template() {
    let world = World::new().await;
    let config = config(&world, customer(&world, json!({})), json!({"acme": tenant(&world.api, json!({}))}));
    let report = world.run(&config, "check", &["--no-secrets", "--strict"]).await.success();
    assert_has(&report, "acme: 5 tools, from the template customer");
    assert_has(&report, "1 server, 0 errors");

    let line = format!("{config:#}").lines().position(|line| line.contains(r#""allow""#)).unwrap() + 2;
    let (claims, arguments) = (r#"{"sub": "ann", "tenant": "acme"}"#, refund(100).to_string());
    let explained = world.run(&config, "explain", &["--claims", claims, "refundOrder", &arguments]).await.success();
    assert_has(&explained, &format!("cli.yaml:{line}"));
}

#[tokio::test]
async fn one_review_of_a_template_s_tools_serves_later_tenants() {
    let (world, spec_host) = (World::new().await, MockApi::start().await);
    spec_host.answer(Answer::bytes("application/yaml", ORDERS_SPEC));
    let mut template = customer(&world, json!({}));
    template["server"]["sources"][0]["openapi"] = json!(spec_host.url);
    let locked = |servers| merged(config(&world, template.clone(), servers), json!({"lock": "toolgate.lock"}));
    world.run(&locked(json!({})), "lock", &[]).await.success();

    let config = locked(json!({"acme": tenant(&world.api, json!({}))}));
    let gateway = Gateway::start(world.folder(), config.clone(), &VARIABLES).await;
    read(&world, &gateway, "acme").await.success();
    spec_host.answer(Answer::bytes("application/yaml", ORDERS_SPEC.replace("getOrder", "fetchOrder")));
    assert_has(&world.run(&config, "diff", &[]).await.failure(), "templates/customer");
}

#[tokio::test]
async fn tenants_of_mcp_servers_have_their_own_tools() {
    let (world, other) = (World::new().await, MockApi::start().await);
    serve_mcp(&world.api, json!([mcp_tool("first", "Acme's own")]), json!({}));
    serve_mcp(&other, json!([mcp_tool("second", "Zenith's own")]), json!({}));
    let server = json!({"auth": "anonymous", "sources": [{"mcp": {"value": "url"}}]});
    let template = json!({"values": {"url": {"hosts": ["127.0.0.1"]}}, "server": server});
    let at = |api: &MockApi| json!({"template": "customer", "values": {"url": api.url}});
    let config = config(&world, template, json!({"acme": at(&world.api), "zenith": at(&other)}));
    let gateway = Gateway::start(world.folder(), config, &[]).await;
    toolgate_tests::serves(&gateway, "acme", &["first"]).await;
    toolgate_tests::serves(&gateway, "zenith", &["second"]).await;
}

#[tokio::test]
async fn another_server_cannot_accept_a_tenant_s_audience() {
    let world = World::new().await;
    let audience = format!("{}/server/acme", toolgate_tests::PUBLIC_URL);
    let other = world.server(json!({"auth": {"issuers": ["corp"], "audiences": [audience]}}));
    let servers = json!({"acme": tenant(&world.api, json!({})), "other": other});
    assert_has(&fault(&world, customer(&world, json!({})), servers).await, "a token for one would open both");
}

#[tokio::test]
async fn a_tenant_that_is_dropped_and_built_again_keeps_its_rate_limit() {
    let world = World::new().await;
    let limit = json!({"per": "server", "requests": {"value": "calls"}, "window": "1h"});
    let server = merged(world.open_server(json!({})), json!({"rate_limits": [limit]}));
    let template = json!({"values": {"calls": {"default": 1}}, "server": server});
    let servers: Value = (0..2100).map(|index| (format!("t{index}"), json!({"template": "customer"}))).collect();
    let config = config(&world, template, servers);
    let gateway = Gateway::start(world.folder(), config, &[("TOOLGATE_LOG", "info,toolgate::load=debug")]).await;
    get_order(&gateway, "t0").await.success();
    for index in 1..2100 {
        assert_eq!(gateway.get(&format!("/server/t{index}")).await.status, 405);
    }
    eventually("idle tenants are dropped", async || gateway.log().contains("idle tenants")).await;
    metric_becomes(&gateway, r#"calls_total{server="t0",outcome="ok"}"#, 1.0).await;
    assert_eq!(get_order(&gateway, "t0").await.status, 429);
    get_order(&gateway, "t1").await.success();
}

#[tokio::test]
async fn a_tenant_s_url_needs_tls_unless_the_template_waives_it() {
    let world = World::new().await;
    let servers = json!({"acme": tenant(&world.api, json!({"base_url": "http://acme.invalid"}))});
    let mut template = customer(&world, json!({}));
    template["values"]["base_url"]["hosts"] = json!(["*.invalid"]);
    assert_has(&fault(&world, template.clone(), servers.clone()).await, "values.base_url: secrets would cross");

    template["values"]["base_url"]["hosts"] = json!(["http://*.invalid"]);
    world.run(&config(&world, template, servers), "check", &["--no-secrets"]).await.success();
}
