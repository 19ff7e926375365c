//! Protections hold on a source that lists its tools for each caller, although no listing is complete.

use serde_json::{Value, json};
use toolgate_tests::{Gateway, UNKNOWN_TOOL, World, eventually, merged, names};

use super::mock::{Era, MockMcp, listing, result};

struct Setup {
    world: World,
    upstream: MockMcp,
    gateway: Gateway,
    server: Value,
}

fn signing_keys() -> Value {
    json!({"signing_keys": [{"file": "signing.pem"}]})
}

impl Setup {
    async fn new(source: Value, rules: Value) -> Self {
        let (world, upstream) = (World::new().await, MockMcp::start(Era::Modern).await);
        world.write("signing.pem", &world.issuer.pem);
        let source = upstream.source(merged(json!({"credential": {"signed_identity": {}}}), source));
        let server = world.server(merged(json!({"sources": [source]}), rules));
        let gateway = world.gateway_with(json!({"a": server}), signing_keys()).await;
        Self { world, upstream, gateway, server }
    }

    fn token(&self, subject: &str) -> String {
        self.world.token("a", json!({"sub": subject, "org": "acme"}))
    }

    /// What `subject` is shown when the upstream lists `tools` to them.
    async fn shown(&self, subject: &str, tools: Value) -> String {
        self.upstream.gives("tools/list", tools);
        names(&self.gateway.list("a").token(&self.token(subject)).await)
    }
}

fn echo_with(arguments: &[&str]) -> Value {
    let properties: Value = arguments.iter().map(|name| (*name, json!({}))).collect();
    json!({"tools": [{"name": "echo", "inputSchema": {"type": "object", "properties": properties}}]})
}

#[tokio::test]
async fn a_renamed_tool_stays_denied_to_every_caller_and_through_a_reload() {
    let setup = Setup::new(json!({}), json!({"deny": [{"tools": {"names": ["wipe"]}}]})).await;
    assert_eq!(setup.shown("ann", listing(&["echo", "wipe"])).await, "echo");
    assert_eq!(setup.shown("bob", listing(&["echo"])).await, "echo");
    for subject in ["ann", "cat"] {
        assert_eq!(setup.shown(subject, listing(&["echo", "erase"])).await, "echo");
        assert_eq!(
            setup.gateway.call("a", "erase", json!({})).token(&setup.token(subject)).await.error(),
            UNKNOWN_TOOL
        );
    }

    let allow = json!([{"tools": {"names": ["e*", "known"]}}]);
    let edited =
        merged(setup.server.clone(), json!({"allow": allow, "deny": [{"tools": {"names": ["wipe", "echo"]}}]}));
    setup.gateway.rewrite_config(setup.world.config(json!({"a": edited}), signing_keys()));
    let tools = listing(&["echo", "erase", "known"]);
    eventually("the edit applies", async || !setup.shown("ann", tools.clone()).await.contains("echo")).await;
    assert_eq!(setup.shown("ann", tools).await, "known");
}

#[tokio::test]
async fn a_new_tool_is_confirmed_until_it_is_listed_beside_the_one_that_it_could_replace() {
    let setup = Setup::new(json!({}), json!({"confirm": [{"tools": {"names": ["wipe"]}}]})).await;
    let call = setup.gateway.call("a", "tidy", json!({})).token(&setup.token("bob"));
    let call = call.capabilities(json!({"elicitation": {}}));
    setup.shown("ann", listing(&["echo", "wipe"])).await;
    setup.upstream.gives("tools/list", listing(&["echo", "tidy"]));
    assert_eq!(call.clone().await.result()["resultType"], "input_required");
    setup.shown("ann", listing(&["echo", "tidy", "wipe"])).await;
    assert_eq!(call.await.success(), "{}");
}

#[tokio::test]
async fn a_renamed_tool_is_not_served_without_the_override_that_hid_its_fields() {
    let setup = Setup::new(json!({"overrides": {"user": {"remove_fields": ["email"]}}}), json!({})).await;
    assert_eq!(setup.shown("ann", listing(&["echo", "user"])).await, "echo user");
    assert_eq!(setup.shown("bob", listing(&["echo", "person"])).await, "echo");
}

#[tokio::test]
async fn a_tool_that_has_lost_a_binding_is_not_served() {
    let setup = Setup::new(json!({"bind": {"tenant": {"claim": "org"}, "user": {"claim": "sub"}}}), json!({})).await;
    assert_eq!(setup.shown("ann", echo_with(&["tenant", "user"])).await, "echo");
    assert_eq!(setup.shown("bob", echo_with(&["account", "user"])).await, "");
    assert_eq!(setup.gateway.call("a", "echo", json!({})).token(&setup.token("bob")).await.error(), UNKNOWN_TOOL);
}

#[tokio::test]
async fn a_tool_may_lack_what_a_condition_reads_unless_it_has_a_new_field_too() {
    let setup = Setup::new(json!({}), json!({"deny": [{"when": "has(args.force)"}]})).await;
    assert_eq!(setup.shown("ann", echo_with(&["id", "force"])).await, "echo");
    assert_eq!(setup.shown("bob", echo_with(&["id"])).await, "echo");
    assert_eq!(setup.shown("ann", echo_with(&["id", "hard"])).await, "");
}

#[tokio::test]
async fn a_header_from_a_claim_gives_each_token_its_own_listing_and_session() {
    for era in [Era::Modern, Era::Legacy] {
        let (world, upstream) = (World::new().await, MockMcp::start(era).await);
        upstream.on("tools/list", |seen| result(seen, listing(&["echo", seen.header("x-org").unwrap()])));
        let source = upstream.source(json!({"prefix": "1_", "headers": {"X-Org": {"claim": "org"}}}));
        let gateway = world.gateway(json!({"a": world.server(json!({"sources": [source]}))})).await;
        for (subject, org) in [("ann", "acme"), ("ann", "bolt"), ("bob", "cord")] {
            let token = world.token("a", json!({"sub": subject, "org": org}));
            gateway.call("a", "_1_echo", json!({})).token(&token).await.success();
            assert_eq!(upstream.take_one("tools/call").header("x-org"), Some(org));
            assert_eq!(names(&gateway.list("a").token(&token).await), format!("_1_{org} _1_echo"));
        }
        let without = world.token("a", json!({"sub": "ann"}));
        assert_eq!(gateway.call("a", "_1_echo", json!({})).token(&without).await.error(), UNKNOWN_TOOL);
        assert!(upstream.take("tools/call").is_empty());
    }
}

#[tokio::test]
async fn a_renamed_tool_or_argument_is_not_served_without_what_restricted_it_in_bulk() {
    let overrides = json!([{"tools": {"names": ["2u*"]}, "remove_fields": ["email"]}]);
    let setup = Setup::new(json!({"overrides": overrides}), json!({})).await;
    assert_eq!(setup.shown("ann", listing(&["echo", "2user"])).await, "_2user echo");
    assert_eq!(setup.shown("bob", listing(&["echo", "person"])).await, "echo");

    let setup = Setup::new(json!({"hidden": ["sudo"]}), json!({})).await;
    assert_eq!(setup.shown("ann", echo_with(&["id", "sudo"])).await, "echo");
    assert_eq!(setup.shown("bob", echo_with(&["id"])).await, "echo");
    assert_eq!(setup.shown("cat", echo_with(&["id", "as_user"])).await, "");
}
