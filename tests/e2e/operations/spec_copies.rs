//! With a database, a replica that starts while a spec's host is down serves the last good copy.

use serde_json::{Value, json};
use toolgate_tests::{
    Answer, FOREVER, Gateway, MockApi, PostgresServer, World, assert_has, eventually, merged, metric_becomes, serves,
    with_admin,
};

use super::support::*;

struct Scene {
    world: World,
    host: MockApi,
    settings: Value,
}

impl Scene {
    async fn new() -> Self {
        let settings = with_admin(json!({"database": {"file": "toolgate.db"}}));
        let scene = Self { world: World::new().await, host: MockApi::start().await, settings };
        scene.publish(&["one", "two"]);
        scene
    }

    fn publish(&self, names: &[&str]) {
        self.host.answer(Answer::bytes("application/json", spec(names)));
    }

    fn server(&self, source_changes: Value) -> Value {
        let source = json!({"openapi": format!("{}/spec.json", self.host.url), "refresh": "100ms"});
        self.world.open_server(merged(source, source_changes))
    }

    async fn start(&self, servers: Value) -> Gateway {
        Gateway::start(self.world.folder(), self.world.config(servers, self.settings.clone()), &[]).await
    }

    /// A replica that has stored its one spec.
    async fn start_and_store(&self, servers: Value) -> Gateway {
        let mut gateway = self.start(servers).await;
        gateway.log_with("a new copy of the spec is in the database").await;
        gateway
    }
}

#[tokio::test]
async fn the_copy_is_served_as_stale_under_the_present_rules_until_the_host_is_back() {
    let scene = Scene::new().await;
    let server = scene.server(json!({}));
    stop(&mut scene.start_and_store(json!({"a": server, "b": server})).await).await;

    let restricted = merged(server.clone(), json!({"deny": [{"tools": {"names": ["two"]}}]}));
    for failure in [Answer::hang_up(), Answer::bytes("text/html", "<html>"), Answer::empty(200).after(FOREVER)] {
        scene.host.answer(failure);
        let mut gateway = scene.start(json!({"a": server, "b": restricted})).await;
        serves(&gateway, "a", &["one", "two"]).await;
        serves(&gateway, "b", &["one"]).await;
        gateway.call("a", "one", json!({})).await.success();
        metric_becomes(&gateway, r#"server_stale{server="a"}"#, 1.0).await;
        gateway.log_with("the copy in the database is served, which was current at 20").await;
    }

    scene.host.answer(Answer::empty(503));
    let checked =
        scene.world.run(&scene.world.config(json!({"a": server}), scene.settings.clone()), "check", &[]).await;
    assert_ne!(checked.code, 0);
    let mut gateway = scene.start(json!({"a": server})).await;
    serves(&gateway, "a", &["one", "two"]).await;
    scene.publish(&["three"]);
    serves(&gateway, "a", &["three"]).await;
    metric_becomes(&gateway, r#"server_stale{server="a"}"#, 0.0).await;
    gateway.log_with("a new copy of the spec is in the database").await;
    assert_eq!(gateway.log().matches("a new copy of the spec").count(), 1);
}

#[tokio::test]
async fn a_spec_that_its_server_refused_does_not_replace_the_copy() {
    let scene = Scene::new().await;
    let servers = json!({"a": merged(scene.server(json!({})), json!({"deny": [{"tools": {"names": ["two"]}}]}))});
    let mut gateway = scene.start_and_store(servers.clone()).await;
    scene.publish(&["one", "renamed"]);
    metric_becomes(&gateway, r#"server_stale{server="a"}"#, 1.0).await;
    let polls = scene.host.count();
    eventually("the spec is polled", async || scene.host.count() >= polls + 5).await;
    stop(&mut gateway).await;

    scene.host.answer(Answer::hang_up());
    serves(&scene.start(servers).await, "a", &["one"]).await;
}

#[tokio::test]
async fn the_copy_has_what_the_spec_refers_to_and_the_lock_applies_to_it() {
    let mut scene = Scene::new().await;
    let servers = json!({"a": scene.server(json!({}))});
    scene.settings["lock"] = json!("reviewed.lock");
    let mut root: Value = serde_json::from_str(&spec(&["one"])).unwrap();
    root["paths"]["/part"] = json!({"$ref": "part.json"});
    let publish = |root: &Value, part: Answer| {
        let root = Answer::json(root.clone());
        scene.host.answer_with(move |seen| if seen.target == "/spec.json" { root.clone() } else { part.clone() });
    };
    let part = Answer::json(json!({"get": {"operationId": "part", "responses": {}}}));
    publish(&root, part.clone());
    let locked = scene.world.run(&scene.world.config(servers.clone(), scene.settings.clone()), "lock", &[]).await;
    assert_has(&locked.stdout, "2 tools");
    root["paths"]["/new"] = json!({"get": {"operationId": "unreviewed", "responses": {}}});
    publish(&root, part);
    stop(&mut scene.start_and_store(servers.clone()).await).await;

    publish(&root, Answer::empty(503));
    serves(&scene.start(servers.clone()).await, "a", &["one", "part"]).await;
    scene.host.answer(Answer::hang_up());
    serves(&scene.start(servers).await, "a", &["one", "part"]).await;
}

#[tokio::test]
async fn a_copy_that_took_credentials_is_only_for_sources_that_name_them() {
    let scene = Scene::new().await;
    scene.world.write("own.token", "first");
    scene.world.write("other.token", "other");
    let with_token = |file| scene.server(json!({"spec_headers": {"x-token": {"file": file}}}));
    stop(&mut scene.start_and_store(json!({"a": with_token("own.token")})).await).await;

    scene.host.answer(Answer::hang_up());
    scene.world.write("own.token", "rotated");
    let servers = json!({"a": with_token("own.token"), "b": with_token("other.token"), "c": scene.server(json!({}))});
    let gateway = scene.start(servers).await;
    serves(&gateway, "a", &["one", "two"]).await;
    assert_eq!((gateway.list("b").await.status, gateway.list("c").await.status), (503, 503));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_replica_that_starts_without_the_host_and_the_database_serves_once_the_database_is_back() {
    let (mut scene, mut postgres) = (Scene::new().await, PostgresServer::running().await);
    scene.world.write("database.url", postgres.url());
    scene.world.write("state.key", "0123456789abcdef".repeat(4));
    scene.settings =
        json!({"database": {"postgres_url": {"file": "database.url"}}, "state_keys": [{"file": "state.key"}]});
    let servers = json!({"a": scene.server(json!({})), "b": scene.server(json!({}))});
    let mut first = scene.start_and_store(servers).await;
    stop(&mut first).await;
    assert_eq!(postgres.query("SELECT COUNT(*) FROM specs").await.trim(), "1");

    scene.host.answer(Answer::hang_up());
    postgres.stop();
    let arguments = ["serve", "--config", first.config_file.to_str().unwrap()];
    let mut gateway = Gateway::launch(scene.world.folder(), &arguments, &[]).await;
    gateway.log_with("the server is not served").await;
    postgres.start().await;
    serves(&gateway, "b", &["one", "two"]).await;
}
