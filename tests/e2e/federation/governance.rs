//! Curation, rules, credentials, limits and audit apply to an upstream's tools as to any others.

use serde_json::json;
use toolgate_tests::{Answer, World, assert_has, merged, names};

use super::mock::{Era, MockMcp, listing, params};

#[tokio::test]
async fn a_relayed_tool_is_curated_authorized_bound_limited_and_audited() {
    let (world, upstream) = (World::new().await, MockMcp::start(Era::Modern).await);
    upstream.gives("tools/list", listing(&["echo", "wipe", "debug"]));
    let source = upstream.source(json!({
        "prefix": "t_", "exclude": {"names": ["t_debug"]}, "bind": {"tenant": {"claim": "org"}},
        "overrides": {"echo": {"name": "say", "description": "Says it."}},
    }));
    let server = world.server(json!({
        "sources": [source], "deny": [{"tools": {"names": ["t_wipe"]}}],
        "allow": [{"when": "args.text != 'rude'"}], "rate_limits": [{"per": "caller", "requests": 1, "window": "1h"}],
    }));
    let (gateway, token) = (world.gateway(json!({"a": server})).await, world.token("a", json!({"org": "acme"})));
    let listed = gateway.list("a").token(&token).await;
    assert_eq!(names(&listed), "t_say");
    assert!(listed.body.contains("Says it.") && !listed.body.contains("tenant"), "{listed:?}");

    let call = |tool, arguments| gateway.call("a", tool, arguments).token(&token);
    for hidden in ["t_wipe", "t_debug", "t_echo", "echo"] {
        assert_eq!(call(hidden, json!({})).await.error(), (200, -32602));
    }
    for refused in [json!({"text": "rude"}), json!({"text": [7]}), json!({"text": "hi", "tenant": "other"})] {
        call("t_say", refused).await.failure();
    }
    call("t_say", json!({"text": "hi"})).await.success();
    assert_eq!(call("t_say", json!({"text": "hi"})).await.status, 429);
    let sent = params(&upstream.take_one("tools/call"));
    assert_eq!((&sent["name"], &sent["arguments"]), (&json!("echo"), &json!({"text": "hi", "tenant": "acme"})));

    let audit = gateway.audit(9).await;
    let allowed: Vec<_> = audit.iter().filter(|record| record["decision"] == "allow").collect();
    assert_eq!((allowed.len(), &allowed[0]["tool"], &allowed[0]["subject"]), (1, &json!("t_say"), &json!("user-1")));
}

#[tokio::test]
async fn neither_the_callers_token_nor_the_upstreams_challenge_or_secret_crosses() {
    const SECRET: &str = "the-upstreams-secret";
    let (world, upstream) = (World::new().await, MockMcp::start(Era::Modern).await);
    world.write("secret", SECRET);
    let source = upstream.source(json!({"credential": {"bearer": {"file": "secret"}}, "headers": {"X-Plan": "gold"}}));
    let gateway = world.gateway(json!({"a": world.server(json!({"sources": [source]}))})).await;
    let token = world.token("a", json!({}));
    let call = gateway.call("a", "echo", json!({"text": SECRET})).token(&token).header("cookie", "crumb=1");
    assert_eq!(call.clone().await.success(), r#"{"text":"[secret]"}"#);
    let sent = upstream.take_one("tools/call");
    assert_eq!(
        (sent.header("authorization"), sent.header("x-plan")),
        (Some(&*format!("Bearer {SECRET}")), Some("gold"))
    );

    for status in [401, 403] {
        upstream.on("tools/call", move |_| Answer::empty(status).header("www-authenticate", "Bearer realm=inner"));
        let reply = call.clone().await;
        assert_eq!(reply.failure(), format!("The MCP server answered HTTP {status}."));
        assert_eq!(reply.header("www-authenticate"), "");
    }
    let transcript = upstream.transcript();
    assert!(!transcript.contains(&token) && !transcript.contains("crumb"));
}

#[tokio::test]
async fn a_protection_that_would_pass_over_relayed_tools_is_refused_at_load() {
    let (world, upstream) = (World::new().await, MockMcp::start(Era::Modern).await);
    let sources = |changes| json!([world.source(json!({"name": "api"})), upstream.source(changes)]);
    for (changes, complaint) in [
        (json!({"deny": [{"tools": {"methods": ["DELETE"]}}]}), "have no methods"),
        (json!({"confirm": [{"tools": {"paths": ["/*"]}}]}), "have no paths"),
        (json!({"deny": [{"tools": {"names": ["wipes"]}}]}), "`wipes` matches no tool"),
        (json!({"sources": sources(json!({"bind": {"tenants": {"claim": "org"}}}))}), "tenants"),
        (json!({"sources": [upstream.source(json!({})), upstream.source(json!({}))]}), "`prefix`"),
        (json!({"confirm": [{"prompts": ["*"]}]}), "in an `allow` or `deny` rule"),
        (json!({"deny": [{"tools": {"sources": ["api"], "methods": ["DELETE"]}}]}), ""),
    ] {
        let server = world.server(merged(json!({"sources": sources(json!({}))}), changes));
        let output = world.run(&world.config(json!({"a": server}), json!({})), "check", &[]).await;
        assert_eq!(output.code == 0, complaint.is_empty(), "{complaint}: {output:?}");
        assert_has(&(output.stdout + &output.stderr), complaint);
    }
}

#[tokio::test]
async fn a_tool_that_is_renamed_upstream_does_not_escape_its_deny_rule() {
    let (world, upstream) = (World::new().await, MockMcp::start(Era::Modern).await);
    let server =
        json!({"auth": "anonymous", "sources": [upstream.source(json!({}))], "deny": [{"tools": {"names": ["wipe"]}}]});
    let gateway = world.gateway(json!({"a": server})).await;
    upstream.gives("tools/list", listing(&["echo", "erase"]));
    assert_eq!(names(&gateway.list("a").await), "echo");
    assert_eq!(gateway.call("a", "erase", json!({})).await.error(), (200, -32602));
}

#[tokio::test]
async fn a_listing_that_takes_one_of_two_bindings_from_a_tool_is_not_served() {
    let (world, upstream) = (World::new().await, MockMcp::start(Era::Modern).await);
    let tool = |name: &str, first: &str| json!({"name": name, "inputSchema": {"type": "object", "properties": {first: {}, "user": {}}}});
    upstream.gives("tools/list", json!({"tools": [tool("echo", "tenant"), tool("other", "tenant")]}));
    let source = upstream.source(json!({"bind": {"tenant": {"claim": "org"}, "user": {"claim": "sub"}}}));
    let mut gateway = world.gateway(json!({"a": world.server(json!({"sources": [source]}))})).await;
    let token = world.token("a", json!({"org": "acme"}));

    upstream.gives("tools/list", json!({"tools": [tool("echo", "renamed"), tool("other", "tenant")]}));
    let listed = gateway.list("a").token(&token).await;
    assert!(!listed.body.contains("renamed"), "{listed:?}");
    gateway.log_with("this would no longer reach the tool `echo`").await;
    gateway.call("a", "echo", json!({})).token(&token).await.success();
    assert_eq!(params(&upstream.take_one("tools/call"))["arguments"], json!({"tenant": "acme", "user": "user-1"}));
}
