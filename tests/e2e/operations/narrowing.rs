//! After an edit that is refused, no more is served than both the old and the new text allow.

use serde_json::{Value, json};
use toolgate_tests::{Gateway, World, get_order, merged, serves};

use super::support::*;

const TOOLS: [&str; 3] = ["one", "two", "three"];

/// A mistake that parses, and one that does not.
fn mistakes() -> [Value; 2] {
    [json!({"legacy_sse": true}), json!({"instrutcions": "Misspelt."})]
}

fn named(tools: &[&str]) -> Value {
    json!({"tools": {"names": tools}})
}

/// Has a server twice: as `main` in the main file, and as `own` in `servers_dir`.
struct Scene {
    world: World,
    gateway: Gateway,
}

impl Scene {
    async fn start(world: World, server: &Value) -> Self {
        world.write("servers/own.json", server.to_string());
        let gateway = world.gateway_with(json!({"main": server}), json!({"servers_dir": "servers"})).await;
        Self { world, gateway }
    }

    fn define(&self, server: &Value) {
        self.world.write("servers/own.json", server.to_string());
        self.gateway.rewrite_config(self.world.config(json!({"main": server}), json!({"servers_dir": "servers"})));
    }

    async fn serves(&self, tools: &[&str]) {
        serves(&self.gateway, "main", tools).await;
        serves(&self.gateway, "own", tools).await;
    }

    async fn answers(&self, claims: Value, status: u16) {
        for id in ["main", "own"] {
            answers(self.gateway.list(id).token(&self.world.token(id, claims.clone())), status).await;
        }
    }
}

#[tokio::test]
async fn a_mistake_elsewhere_in_the_main_file_holds_up_no_restriction() {
    // In a file that does not parse, an absent server may only be misplaced.
    for (mistake, gone) in mistakes().into_iter().zip([404, 200]) {
        let world = World::new().await;
        let server = world.open_server(json!({"openapi": world.write("spec.json", spec(&TOOLS))}));
        let denying = |tool| merged(server.clone(), json!({"deny": [named(&[tool])]}));
        let before = json!({"a": denying("one"), "gone": server, "other": server});
        let gateway = world.gateway(before.clone()).await;

        let edited = merged(denying("two"), json!({"confirm": [named(&["three"])]}));
        let servers = json!({"a": edited, "added": server, "other": merged(server.clone(), mistake)});
        gateway.rewrite_config(world.config(servers, json!({})));
        serves(&gateway, "a", &["three"]).await;
        for tool in TOOLS {
            gateway.call("a", tool, json!({})).await;
        }
        assert_eq!(world.api.count(), 0);
        assert_eq!((gateway.list("gone").await.status, gateway.list("added").await.status), (gone, 404));
        gateway.call("other", "one", json!({})).await.success();

        gateway.rewrite_config(world.config(before, json!({})));
        serves(&gateway, "a", &["two", "three"]).await;
        serves(&gateway, "gone", &TOOLS).await;
    }
}

#[tokio::test]
async fn an_invalid_definition_narrows_the_tools_and_widens_nothing() {
    for mistake in mistakes() {
        let world = World::new().await;
        let path = world.write("spec.json", spec(&["one", "two", "three", "never"]));
        let source = |changes| world.source(merged(json!({"openapi": path}), changes));
        let second = world.source(json!({"openapi": world.write("second.json", spec(&["four"]))}));
        let with = |changes| json!({"sources": [source(changes), second]});
        let cases = [
            (json!({"allow": [named(&["one", "never"])]}), &["one"][..]),
            (with(json!({"exclude": {"names": ["one"]}})), &["two", "three", "four"]),
            (with(json!({"include": {"names": ["one", "never"]}})), &["one", "four"]),
            (with(json!({"overrides": {"two": {"remove_fields": ["pay"]}}})), &["one", "three", "four"]),
            (with(json!({"overrides": [{"tools": {"paths": ["/t*"]}, "remove_fields": ["pay"]}]})), &["one", "four"]),
            (with(json!({"naming": "summary", "exclude": {"names": ["first"]}})), &["four"]),
            (with(json!({"overlays": ["overlay.yaml"]})), &["four"]),
            (with(json!({"overrides": {"two": {"annotations": {"readOnlyHint": false}}}})), &["one", "three", "four"]),
            (with(json!({"hidden": ["mistyped"]})), &["one", "two", "three", "four"]),
            (with(json!({"headers": {"X-Org": {"claim": "org"}}})), &["four"]),
            (with(json!({"prefix": "p_", "exclude": {"names": ["p_one"]}})), &["four"]),
            (json!({"sources": [source(json!({}))]}), &TOOLS),
            (with(json!({"scopes_from_spec": true})), &["four"]),
            (json!({"allow": "all"}), &["one", "two", "three", "four"]),
        ];
        let rules = json!({"auth": "anonymous", "allow": [named(&["one", "two", "three", "four"])]});
        let server = merged(rules, with(json!({})));
        let scene = Scene::start(world, &server).await;
        for (changes, tools) in cases {
            scene.define(&merged(merged(server.clone(), mistake.clone()), changes));
            scene.serves(tools).await;
        }
    }
}

#[tokio::test]
async fn an_invalid_definition_narrows_who_is_admitted() {
    for mistake in mistakes() {
        let world = World::new().await;
        let sources = json!([world.source(json!({"openapi": world.write("spec.json", spec(&TOOLS))}))]);
        let auth = |teams| json!({"auth": {"issuers": ["corp"], "claims": {"team": teams}}});
        let server = merged(world.server(json!({"sources": sources})), auth(["a", "b"]));
        let invalid = merged(server.clone(), mistake);
        let scene = Scene::start(world, &server).await;

        scene.define(&merged(invalid.clone(), auth(["b", "c"])));
        for (team, status) in [("a", 403), ("b", 200), ("c", 403)] {
            scene.answers(json!({"team": team}), status).await;
        }
        scene.define(&merged(invalid.clone(), json!({"allow": [{"when": "claims.level > 1"}]})));
        scene.answers(json!({"team": "a"}), 200).await;
        for id in ["main", "own"] {
            for (level, calls) in [(1, 0), (2, 1)] {
                let token = scene.world.token(id, json!({"team": "a", "level": level}));
                scene.gateway.call(id, "one", json!({})).token(&token).await;
                assert_eq!(scene.world.api.take().len(), calls);
            }
        }
        scene.define(&merged(invalid, json!({"auth": {"issuers": ["another"]}})));
        scene.answers(json!({"team": "b"}), 503).await;
    }
}

#[tokio::test]
async fn an_issuer_that_a_refused_file_no_longer_has_opens_nothing() {
    let world = World::new().await;
    let sources = json!([world.source(json!({"openapi": world.write("spec.json", spec(&TOOLS))}))]);
    let server = world.server(json!({"sources": sources}));
    let scene = Scene::start(world, &server).await;
    scene.answers(json!({}), 200).await;
    let changes = json!({"servers_dir": "servers", "issuers": {}});
    scene.gateway.rewrite_config(scene.world.config(json!({"main": server}), changes));
    scene.answers(json!({}), 503).await;
    scene.define(&server);
    scene.answers(json!({}), 200).await;
}

#[tokio::test]
async fn an_issuer_that_a_refused_file_trusts_less_opens_nothing() {
    let world = World::new().await;
    world.write("secret", "s3cret");
    let introspection = json!({"url": world.api.url, "client_id": "gate", "client_secret": {"file": "secret"}});
    let servers = json!({"a": world.server(json!({}))});
    let mut config = world.config(servers, json!({}));
    let settings = json!({"allow_at_hash": true, "introspection": introspection});
    let issuer = merged(config["issuers"]["corp"].take(), settings);
    config["issuers"]["corp"] = issuer.clone();
    let gateway = world.gateway_with(json!({}), config.clone()).await;
    let list = || gateway.list("a").token(&world.token("a", json!({})));

    config["servers"]["invalid"] = world.server(json!({"legacy_sse": true}));
    for changes in [
        json!({"jwks_file": "next.jwks.json"}),
        json!({"jwks_file": null, "jwks_url": world.api.url}),
        json!({"introspection": null}),
        json!({"allow_at_hash": null}),
        json!({"audience_claim": "azp"}),
    ] {
        for (changes, status) in [(changes, 503), (json!({"keys_cooldown": "20s"}), 200)] {
            config["issuers"]["corp"] = merged(issuer.clone(), changes);
            gateway.rewrite_config(config.clone());
            answers(list(), status).await;
        }
    }
}

#[tokio::test]
async fn a_tool_that_an_invalid_definition_no_longer_calls_read_only_is_not_served() {
    let world = World::new().await;
    let path = world.write("spec.json", spec(&TOOLS));
    let reads = json!({"annotations": {"readOnlyHint": true}});
    let server = world.open_server(json!({"openapi": path, "overrides": {"one": reads, "two": reads}}));
    let edited = world.open_server(json!({"openapi": path, "overrides": {"one": reads}}));
    let scene = Scene::start(world, &server).await;
    scene.define(&merged(edited, json!({"legacy_sse": true})));
    scene.serves(&["one", "three"]).await;
}

#[tokio::test]
async fn an_invalid_definition_adds_its_rate_limit_and_serves_nothing_without_its_new_binding() {
    let world = World::new().await;
    let source = world.source(json!({"openapi": world.folder().join("orders.yaml")}));
    let binding = |key: &str| json!({"sources": [merged(source.clone(), json!({"bind": {key: {"claim": "org"}}}))]});
    let server = world.server(json!({"sources": [source]}));
    let invalid = merged(server.clone(), json!({"legacy_sse": true}));
    let scene = Scene::start(world, &server).await;

    let limited = json!({"rate_limits": [{"per": "server", "requests": 1, "window": "1h"}]});
    scene.define(&merged(merged(invalid.clone(), limited), binding("mistyped")));
    for id in ["main", "own"] {
        answers(get_order(&scene.gateway, id).token(&scene.world.token(id, json!({}))), 429).await;
    }
    scene.define(&merged(invalid, binding("tenant")));
    scene.answers(json!({}), 503).await;
}

#[tokio::test]
async fn a_new_deny_by_a_name_that_only_the_refused_edit_gives_does_not_lapse() {
    let world = World::new().await;
    let source = world.source(json!({"openapi": world.write("spec.json", spec(&TOOLS))}));
    let server = json!({"auth": "anonymous", "sources": [source]});
    let scene = Scene::start(world, &server).await;
    let unparsed = |changes| json!({"sources": [merged(merged(source.clone(), json!({"timeuot": "1s"})), changes)]});
    let shortened = json!({"max_name_length": 20});
    let [invalid, misspelt] = mistakes();
    for (mistake, renaming) in [
        (invalid, shortened.clone()),
        (misspelt, shortened.clone()),
        (unparsed(json!({})), shortened),
        (unparsed(json!({})), unparsed(json!({"naming": "summary"}))),
        (unparsed(json!({})), unparsed(json!({"prefix": "p_"}))),
    ] {
        let denying = merged(merged(server.clone(), mistake), json!({"deny": [named(&["one", "new_name"])]}));
        scene.define(&denying);
        scene.serves(&["two", "three"]).await;
        scene.define(&merged(denying, renaming));
        scene.answers(json!({}), 503).await;
        scene.define(&server);
        scene.answers(json!({}), 200).await;
    }
}
