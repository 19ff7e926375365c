//! An issuer's keys: found, rotated, withdrawn, and kept through an outage.

use std::time::Duration;

use futures_util::future::join_all;
use jsonwebtoken::Algorithm;
use serde_json::{Value, json};
use toolgate_tests::{
    Answer, Gateway, Issuer, MockApi, World, assert_has, eventually, merged, metric_becomes, metrics, with_admin,
};

use super::support::status;

struct Setup {
    world: World,
    provider: MockApi,
    old: Issuer,
    new: Issuer,
}

impl Setup {
    async fn new() -> Self {
        let (world, provider) = (World::new().await, MockApi::start().await);
        let [old, new] = [(); 2].map(|()| Issuer::new(&format!("{}/realm", provider.url), Algorithm::ES256));
        Self { world, provider, old, new }
    }

    fn publish(&self, signers: &[&Issuer]) {
        self.provider.answer(key_set(signers));
    }

    fn config(&self, changes: Value) -> Value {
        let issuer = json!({"url": self.old.url, "jwks_url": format!("{}/keys", self.provider.url)});
        let mut config = self.world.config(json!({"a": self.world.server(json!({}))}), with_admin(json!({})));
        config["issuers"]["corp"] = merged(issuer, changes);
        config
    }

    async fn gateway(&self, changes: Value) -> Gateway {
        Gateway::start(self.world.folder(), self.config(changes), &[]).await
    }

    /// A gateway that has tried to get its keys, with or without success.
    async fn loaded_gateway(&self, changes: Value) -> Gateway {
        let config = merged(self.config(changes), json!({"listen": "127.0.0.1:0"}));
        self.world.write("toolgate.yaml", config.to_string());
        let gateway = Gateway::launch(self.world.folder(), &["serve", "--config", "toolgate.yaml"], &[]).await;
        eventually("the gateway has loaded", async || !gateway.get("/readyz").await.body.contains("loading")).await;
        gateway
    }
}

fn key_set(signers: &[&Issuer]) -> Answer {
    Answer::json(json!({"keys": signers.iter().map(|signer| signer.jwk()).collect::<Vec<_>>()}))
}

fn token(signer: &Issuer) -> String {
    signer.token(json!({"aud": "https://mcp.example/server/a", "jti": fastrand::u64(..)}))
}

#[tokio::test]
async fn keys_are_found_by_either_kind_of_discovery_if_it_names_the_issuer() {
    let cases = [
        ("/realm/.well-known/openid-configuration", "", 200),
        ("/.well-known/oauth-authorization-server/realm", "", 200),
        ("/realm/.well-known/openid-configuration", "/other", 503),
    ];
    for (path, suffix, expected) in cases {
        let setup = Setup::new().await;
        let metadata =
            json!({"issuer": format!("{}{suffix}", setup.old.url), "jwks_uri": format!("{}/keys", setup.provider.url)});
        let keys = key_set(&[&setup.old]);
        setup.provider.answer_with(move |seen| match seen.target.as_str() {
            "/keys" => keys.clone(),
            target if target == path => Answer::json(metadata.clone()),
            _ => Answer::empty(404),
        });
        let gateway = setup.loaded_gateway(json!({"jwks_url": null})).await;
        assert_eq!(status(&gateway, "a", &token(&setup.old)).await, expected, "{path}{suffix}");
    }
}

#[tokio::test]
async fn a_new_key_works_at_once_and_unknown_keys_cause_one_fetch_per_interval() {
    let setup = Setup::new().await;
    setup.publish(&[&setup.old]);
    let gateway = setup.gateway(json!({"keys_cooldown": "1h"})).await;
    setup.provider.take_one();
    setup.publish(&[&setup.old, &setup.new]);

    let fresh = join_all((0..10).map(async |_| status(&gateway, "a", &token(&setup.new)).await)).await;
    assert_eq!(fresh, [200; 10]);
    for _ in 0..10 {
        assert_eq!(status(&gateway, "a", &token(&Issuer::new(&setup.old.url, Algorithm::ES256))).await, 401);
    }
    assert_eq!(setup.provider.count(), 1);
}

#[tokio::test]
async fn a_client_that_hangs_up_does_not_waste_the_fetch_that_it_caused() {
    let setup = Setup::new().await;
    setup.publish(&[&setup.old]);
    let gateway = setup.gateway(json!({"keys_cooldown": "1h"})).await;
    setup.provider.take_one();
    setup.provider.answer(key_set(&[&setup.new]).after(Duration::from_millis(500)));

    tokio::select! {
        _ = gateway.list("a").token(&token(&setup.new)).open() => {}
        () = eventually("the fetch has begun", async || setup.provider.count() == 1) => {}
    }
    assert_eq!(status(&gateway, "a", &token(&setup.new)).await, 200);
}

#[tokio::test]
async fn the_last_good_keys_serve_through_an_outage_and_a_withdrawn_key_stops_its_tokens() {
    let setup = Setup::new().await;
    setup.publish(&[&setup.old, &setup.new]);
    let mut gateway = setup.gateway(json!({"keys_refresh": "1s"})).await;
    let in_use = token(&setup.old);
    assert_eq!(status(&gateway, "a", &in_use).await, 200);

    setup.provider.answer(Answer::json(json!({"keys": []})).status(500));
    gateway.log_with("cannot get the issuer's keys").await;
    assert_eq!(status(&gateway, "a", &in_use).await, 200);
    assert_eq!(status(&gateway, "a", &token(&setup.old)).await, 200);

    setup.publish(&[&setup.new]);
    eventually("the token is refused", async || status(&gateway, "a", &in_use).await == 401).await;
    assert_eq!(status(&gateway, "a", &token(&setup.new)).await, 200);
}

#[tokio::test]
async fn an_issuer_that_is_down_at_start_gives_503_until_it_is_back() {
    let setup = Setup::new().await;
    setup.provider.answer(Answer::empty(502));
    setup.world.write("keys-token", "for-the-keys");
    let gateway = setup.loaded_gateway(json!({"keys_cooldown": "0s", "keys_token": {"file": "keys-token"}})).await;

    let reply = gateway.list("a").token(&token(&setup.old)).await;
    assert_eq!((reply.status, reply.header("retry-after")), (503, "5"));
    assert_has(&reply.body, "The token cannot be checked now");
    assert_eq!(gateway.get("/readyz").await.status, 503);
    assert_eq!(metrics(&gateway).await[r#"issuer_up{issuer="corp"}"#], 0.0);
    setup.publish(&[&setup.old]);
    assert_eq!(status(&gateway, "a", &token(&setup.old)).await, 200);
    assert_eq!(setup.provider.take()[0].header("authorization"), Some("Bearer for-the-keys"));
    assert_eq!(gateway.get("/readyz").await.status, 200);
    assert_eq!(metrics(&gateway).await[r#"issuer_up{issuer="corp"}"#], 1.0);
}

#[tokio::test]
async fn an_edit_during_an_outage_keeps_the_keys_unless_it_names_another_place_for_them() {
    let setup = Setup::new().await;
    setup.publish(&[&setup.old]);
    let gateway = setup.gateway(json!({})).await;
    setup.provider.answer(Answer::empty(502));

    gateway.rewrite_config(setup.config(json!({"keys_refresh": "9m"})));
    metric_becomes(&gateway, r#"issuer_up{issuer="corp"}"#, 0.0).await;
    assert_eq!(metrics(&gateway).await[r#"issuer_keys{issuer="corp"}"#], 1.0);
    assert_eq!((status(&gateway, "a", &token(&setup.old)).await, gateway.get("/readyz").await.status), (200, 200));

    gateway.rewrite_config(setup.config(json!({"jwks_url": format!("{}/other", setup.provider.url)})));
    metric_becomes(&gateway, r#"issuer_keys{issuer="corp"}"#, 0.0).await;
    assert_eq!((status(&gateway, "a", &token(&setup.old)).await, gateway.get("/readyz").await.status), (503, 503));
}

#[tokio::test]
async fn a_replica_is_ready_while_the_callers_of_any_server_can_be_admitted() {
    let Setup { world, provider, old, .. } = Setup::new().await;
    provider.answer(Answer::empty(502));
    let corp = json!({"url": world.issuer.url, "jwks_file": "corp.jwks.json"});
    let changes = json!({"issuers": {"corp": corp, "down": {"url": old.url, "jwks_url": provider.url}}});
    let shut = world.server(json!({"auth": {"issuers": ["down"]}}));
    let gateway = world.gateway_with(json!({"a": shut, "b": world.server(json!({}))}), changes.clone()).await;
    assert_eq!(status(&gateway, "b", &world.token("b", json!({}))).await, 200);

    gateway.rewrite_config(world.config(json!({"a": shut}), changes));
    eventually("it is not ready", async || gateway.get("/readyz").await.status == 503).await;
}

#[tokio::test]
async fn a_key_file_is_read_again_when_it_changes() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"a": world.server(json!({}))})).await;
    let (in_use, new) = (token(&world.issuer), Issuer::new(&world.issuer.url, Algorithm::EdDSA));
    assert_eq!(status(&gateway, "a", &in_use).await, 200);

    world.write("corp.jwks.json", new.jwks().to_string());
    eventually("the token is refused", async || status(&gateway, "a", &in_use).await == 401).await;
    assert_eq!(status(&gateway, "a", &token(&new)).await, 200);
}

#[tokio::test]
async fn a_command_that_needs_no_secrets_fetches_keys_only_for_a_token() {
    let Setup { world, provider, old, .. } = Setup::new().await;
    provider.answer(key_set(&[&old]));
    let issuers = json!({"corp": {"url": old.url, "jwks_url": provider.url}});
    let config = world.config(json!({"a": world.server(json!({}))}), json!({"issuers": issuers}));
    assert_eq!((world.run(&config, "check", &["--no-secrets"]).await.code, provider.count()), (0, 0));
    assert_has(&world.run(&config, "tools", &["--token", &token(&old)]).await.stdout, "getOrder");
    assert_eq!(provider.count(), 1);
}
