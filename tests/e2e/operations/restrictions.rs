//! A restriction takes effect whatever else is wrong, and no mishap lifts one.

use std::process::Command;

use jsonwebtoken::Algorithm;
use serde_json::{Value, json};
use toolgate_tests::{
    Answer, FOREVER, Gateway, Issuer, MockApi, World, assert_has, eventually, get_order, merged, metric_becomes,
    serves, with_admin,
};

use super::support::*;

fn denying(server: &Value, tools: &[&str]) -> Value {
    let rules: Value = tools.iter().map(|tool| json!({"tools": {"names": [tool]}})).collect();
    merged(server.clone(), json!({"deny": rules}))
}

/// Defines a server twice: as `main` in the main file, and as `own` in `servers_dir`.
struct Twins {
    world: World,
    gateway: Gateway,
}

impl Twins {
    async fn start(world: World, server: &Value) -> Self {
        world.write("servers/own.json", server.to_string());
        let gateway = world.gateway_with(json!({"main": server}), Self::settings()).await;
        Self { world, gateway }
    }

    fn settings() -> Value {
        with_admin(json!({"servers_dir": "servers"}))
    }

    fn define(&self, server: &Value) {
        self.world.write("servers/own.json", server.to_string());
        self.gateway.rewrite_config(self.world.config(json!({"main": server}), Self::settings()));
    }

    async fn serve(&self, tools: &[&str]) {
        serves(&self.gateway, "main", tools).await;
        serves(&self.gateway, "own", tools).await;
    }

    async fn are_stale(&self) {
        metric_becomes(&self.gateway, r#"server_stale{server="main"}"#, 1.0).await;
        metric_becomes(&self.gateway, r#"server_stale{server="own"}"#, 1.0).await;
    }
}

#[tokio::test]
async fn a_server_whose_spec_is_refused_or_broken_takes_on_new_restrictions() {
    for stale_spec in [spec(&["one", "two", "three", "four", "renamed"]), "{".to_owned()] {
        let world = World::new().await;
        let path = world.write("spec.json", spec(&["one", "two", "three", "four", "wipe"]));
        let server = world.open_server(json!({"openapi": path}));
        let narrower = world.open_server(json!({"openapi": path, "exclude": {"names": ["two"]}}));
        let twins = Twins::start(world, &denying(&server, &["wipe"])).await;
        twins.world.write("spec.json", stale_spec);
        twins.are_stale().await;

        twins.define(&denying(&server, &["wipe", "one"]));
        twins.serve(&["two", "three", "four"]).await;
        twins.define(&denying(&narrower, &["wipe", "one"]));
        twins.serve(&["three", "four"]).await;
        // These rules fit neither the old tools nor the new ones.
        twins.define(&denying(&narrower, &["wipe", "renamed", "three"]));
        twins.serve(&["four"]).await;
        twins.are_stale().await;
    }
}

#[tokio::test]
async fn a_deny_that_comes_together_with_a_broken_spec_applies() {
    let world = World::new().await;
    let server = world.open_server(json!({"openapi": world.write("spec.json", spec(&["one", "two"]))}));
    let twins = Twins::start(world, &server).await;
    twins.gateway.signal("STOP");
    twins.world.write("spec.json", "{");
    twins.define(&denying(&server, &["one"]));
    twins.gateway.signal("CONT");
    twins.serve(&["two"]).await;
}

#[tokio::test]
async fn while_a_new_spec_url_hangs_new_rules_apply_and_none_is_lifted() {
    let (world, host) = (World::new().await, MockApi::start().await);
    host.answer(Answer::empty(200).after(FOREVER));
    let server = world.open_server(json!({"openapi": world.write("spec.json", spec(&["one", "two", "wipe"]))}));
    let moved = world.open_server(json!({"openapi": host.url}));
    let twins = Twins::start(world, &denying(&server, &["wipe"])).await;
    twins.define(&denying(&moved, &["one"]));
    twins.serve(&["two"]).await;
}

#[tokio::test]
async fn an_invalid_definition_adds_its_valid_rules_and_lifts_none() {
    let world = World::new().await;
    let server = world.open_server(json!({"openapi": world.write("spec.json", spec(&["one", "two", "wipe"]))}));
    let twins = Twins::start(world, &denying(&server, &["wipe"])).await;
    let invalid = merged(server, json!({"deny": [{"when": "(("}, {"tools": {"names": ["one"]}}]}));
    twins.world.write("servers/own.json", invalid.to_string());
    serves(&twins.gateway, "own", &["two"]).await;
}

#[tokio::test]
async fn a_servers_dir_that_cannot_be_read_holds_up_no_rule_of_the_main_file() {
    let world = World::new().await;
    let server = world.open_server(json!({"openapi": world.write("spec.json", spec(&["one", "two"]))}));
    let Twins { world, gateway } = Twins::start(world, &server).await;
    std::fs::rename(world.folder().join("servers"), world.folder().join("away")).unwrap();
    gateway.rewrite_config(world.config(json!({"main": denying(&server, &["one"])}), Twins::settings()));
    serves(&gateway, "main", &["two"]).await;
    metric_becomes(&gateway, "config_stale", 1.0).await;
}

#[tokio::test]
async fn a_server_stops_while_its_secret_is_deleted_or_empty() {
    let world = World::new().await;
    let path = world.write("secret", "the-first-secret");
    let source = json!({"openapi": world.folder().join("orders.yaml"), "credential": {"bearer": {"file": path}}});
    let server = world.open_server(source);
    let Twins { world, gateway } = Twins::start(world, &server).await;
    let delete = || std::fs::remove_file(&path).unwrap();
    let empty = || std::fs::write(&path, "\n").unwrap();
    for (withdraw, next) in [(&delete as &dyn Fn(), "the-second-secret"), (&empty, "the-third-secret")] {
        withdraw();
        for id in ["main", "own"] {
            answers(gateway.list(id), 503).await;
        }
        world.write("secret", next);
        for id in ["main", "own"] {
            answers(gateway.list(id), 200).await;
            get_order(&gateway, id).await.success();
            assert_eq!(world.api.take_one().header("authorization"), Some(&*format!("Bearer {next}")));
        }
    }
}

#[tokio::test]
async fn deleted_keys_are_withdrawn_and_hold_up_no_rule() {
    let world = World::new().await;
    let signing_key = world.write("signing.pem", Issuer::new("", Algorithm::ES256).pem);
    let settings = with_admin(json!({"signing_keys": [{"file": signing_key}]}));
    let server = world.open_server(json!({"openapi": world.write("spec.json", spec(&["one", "two"]))}));
    let servers = |open: &Value| json!({"open": open, "guarded": world.server(json!({}))});
    let gateway = world.gateway_with(servers(&server), settings.clone()).await;
    let published = async || gateway.get("/.well-known/jwks.json").await.body;
    let (old_keys, with_token) = (published().await, gateway.list("guarded").token(&world.token("guarded", json!({}))));
    assert_eq!(with_token.clone().await.status, 200);

    std::fs::remove_file(signing_key).unwrap();
    std::fs::remove_file(world.folder().join("corp.jwks.json")).unwrap();
    eventually("the signing key is withdrawn", async || published().await != old_keys).await;
    answers(with_token.clone(), 401).await;
    gateway.rewrite_config(world.config(servers(&denying(&server, &["one"])), settings));
    serves(&gateway, "open", &["two"]).await;
    metric_becomes(&gateway, "config_stale", 1.0).await;

    world.write("signing.pem", Issuer::new("", Algorithm::ES256).pem);
    world.write("corp.jwks.json", world.issuer.jwks().to_string());
    metric_becomes(&gateway, "config_stale", 0.0).await;
    answers(with_token.clone(), 200).await;

    world.write("corp.jwks.json", "");
    answers(with_token, 401).await;
    assert_has(&gateway.log(), "the issuer's keys are withdrawn");
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs prlimit")]
async fn what_changed_during_a_shortage_of_descriptors_applies_afterwards() {
    let world = World::new().await;
    let credential = json!({"bearer": {"file": world.write("secret", "the-first-secret")}});
    let path = world.write("spec.json", spec(&["one", "two"]));
    let server = world.open_server(json!({"openapi": path, "credential": credential}));
    let guarded = world.server(json!({"sources": [world.source(json!({"openapi": "../orders.yaml"}))]}));
    world.write("servers/guarded.json", guarded.to_string());
    let mut twins = Twins::start(world, &server).await;
    let with_old_key = twins.gateway.list("guarded").token(&twins.world.token("guarded", json!({})));
    assert_eq!(with_old_key.clone().await.status, 200);

    twins.gateway.limit_descriptors(3);
    twins.define(&denying(&server, &["one"]));
    twins.world.write("spec.json", spec(&["one", "three"]));
    twins.world.write("secret", "the-second-secret");
    twins.world.write("corp.jwks.json", Issuer::new("", Algorithm::ES256).jwks().to_string());
    for failure in ["is refused", "cannot read the folder", "spec.json", "keeping the secret", "corp.jwks.json"] {
        twins.gateway.log_with(failure).await;
    }
    twins.gateway.limit_descriptors(256);

    twins.serve(&["three"]).await;
    answers(with_old_key, 401).await;
    eventually("the new secret is sent", async || {
        twins.gateway.call("own", "three", json!({})).await.success();
        twins.world.api.take_one().header("authorization") == Some("Bearer the-second-secret")
    })
    .await;
}

#[tokio::test]
async fn a_file_that_is_cut_off_lifts_no_restriction() {
    let main_head = "listen: 127.0.0.1:0\nworkers: 1\nservers_dir: servers\nservers:\n main:\n";
    for (id, name, head) in [("main", "toolgate.yaml", main_head), ("own", "servers/own.yaml", "")] {
        let world = World::new().await;
        let source = world.source(json!({"openapi": world.write("spec.json", spec(&["one", "two", "three"]))}));
        let open = format!("{head}  auth: anonymous\n  sources: [{source}]\n");
        let partly = format!("{open}  deny:\n  - tools:\n      names:\n      - one\n");
        let whole = format!("{partly}      - two\n");
        world.write("toolgate.yaml", "listen: 127.0.0.1:0\nworkers: 1\nservers_dir: servers\n");
        world.write("servers/.keep", "");
        let path = world.write(name, &whole);
        let gateway = Gateway::launch(world.folder(), &["serve", "--config", "toolgate.yaml"], &[]).await;
        serves(&gateway, id, &["three"]).await;

        let reports = || gateway.log().matches("as if cut off").count();
        for (round, cut) in [&open, &partly, &format!("{open}  instructions: New.\n")].into_iter().enumerate() {
            std::fs::write(&path, cut).unwrap();
            eventually("the cut is reported", async || reports() > round).await;
            assert_eq!(gateway.list(id).await.tool_names(), ["three".into()].into());
            // Another problem in between has the next cut logged anew.
            std::fs::write(&path, "").unwrap();
            eventually("it is empty", async || gateway.log().matches("the file is empty").count() > round).await;
        }
        std::fs::write(&path, format!("{partly}...\n")).unwrap();
        serves(&gateway, id, &["two", "three"]).await;
        world.write(name, &open);
        serves(&gateway, id, &["one", "two", "three"]).await;
    }
}

#[tokio::test]
async fn a_servers_dir_that_becomes_empty_loses_its_servers_and_is_reported() {
    let world = World::new().await;
    let server = world.open_server(json!({"openapi": world.folder().join("orders.yaml")}));
    let Twins { world, mut gateway } = Twins::start(world, &server).await;
    std::fs::remove_file(world.folder().join("servers/own.json")).unwrap();
    answers(gateway.list("own"), 404).await;
    gateway.log_with("has become empty").await;
    metric_becomes(&gateway, "config_stale", 1.0).await;
    world.write("servers/.keep", "");
    metric_becomes(&gateway, "config_stale", 0.0).await;
}

#[tokio::test]
async fn a_server_whose_link_leads_nowhere_is_removed() {
    let world = World::new().await;
    let target = world.write("target.json", world.open_server(json!({"openapi": "../orders.yaml"})).to_string());
    world.write("servers/.keep", "");
    std::os::unix::fs::symlink(&target, world.folder().join("servers/linked.json")).unwrap();
    let gateway = world.gateway_with(json!({}), Twins::settings()).await;
    answers(gateway.list("linked"), 200).await;
    std::fs::remove_file(target).unwrap();
    answers(gateway.list("linked"), 404).await;
}

#[tokio::test]
async fn a_spec_that_is_still_loading_holds_up_no_restriction() {
    let world = World::new().await;
    let server = world.open_server(json!({"openapi": world.write("spec.json", spec(&["one", "two"]))}));
    let Twins { world, gateway } = Twins::start(world, &server).await;
    // Reading a pipe lasts until the test writes to it.
    let pipe = world.folder().join("slow.json");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let servers = json!({"main": denying(&server, &["one"]), "slow": world.open_server(json!({"openapi": pipe}))});
    gateway.rewrite_config(world.config(servers, Twins::settings()));
    serves(&gateway, "main", &["two"]).await;
    std::fs::remove_file(world.folder().join("servers/own.json")).unwrap();
    answers(gateway.list("own"), 404).await;

    assert_eq!(gateway.list("slow").await.status, 503);
    std::fs::write(pipe, spec(&["late"])).unwrap();
    serves(&gateway, "slow", &["late"]).await;
}
