//! Two replicas on PostgreSQL, and the loss of either or of the database.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolgate_tests::sign_in::{OAuthClient, SignInWorld, Tokens};
use toolgate_tests::{
    Answer, Gateway, PostgresServer, Reply, consented, eventually, get_order, merged, metric_becomes, metrics, run,
    with_admin,
};

struct Replicas {
    one: Gateway,
    other: Gateway,
    world: SignInWorld,
    postgres: PostgresServer,
}

fn config(world: &SignInWorld) -> Value {
    let server = world.server(json!({"auth": {"issuers": ["corp"], "claims": {}, "api_keys": true}}));
    let asking = merged(world.open_server(json!({})), json!({"confirm": [{}]}));
    world.config(json!({"a": server, "asking": asking}), with_admin(json!({"listen": "127.0.0.1:0"})))
}

/// Both start together on an empty database. They share no folder for tickets, as on two machines.
async fn replicas() -> Replicas {
    let (mut world, postgres) = (SignInWorld::new().await, PostgresServer::running().await);
    world.use_postgres(&postgres.url());
    world.write("cli.yaml", config(&world).to_string());
    let start = async || Gateway::start(world.folder(), config(&world), &[("TMPDIR", "missing")]).await;
    let (one, other) = tokio::join!(start(), start());
    Replicas { one, other, world, postgres }
}

async fn cli(world: &SignInWorld, command: &str) -> String {
    let arguments: Vec<&str> = command.split(' ').chain(["--config", "cli.yaml"]).collect();
    let output = run(world.folder(), &arguments, &[]).await;
    assert_eq!(output.code, 0, "{output:?}");
    output.stdout.trim().to_owned()
}

async fn call(gateway: &Gateway, token: &str) -> Reply {
    get_order(gateway, "a").token(token).await
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn fifty_refreshes_of_one_token_sign_nobody_out_and_ask_the_provider_once() {
    let Replicas { one, other, world, .. } = &replicas().await;
    let (client, tokens) = world.sign_in(one, "ann", "a").await;
    world.provider.state().delay = Duration::from_millis(200);
    let refreshes = [one, other].into_iter().cycle().take(50).map(|replica| client.refresh(replica, &tokens));
    let renewed: Vec<Tokens> = join_all(refreshes).await.iter().map(Tokens::of).collect();
    assert_eq!(world.provider.state().refreshes, 1);
    for tokens in &renewed {
        assert_eq!(tokens.refresh, renewed[0].refresh);
        call(other, &tokens.access).await.success();
    }
    let counted = metrics(one).await;
    assert_eq!(counted[r#"sign_ins_total{outcome="ok"}"#], 1.0);
    assert_eq!(counted[r#"refreshes_total{outcome="ok"}"#], 25.0);
    Tokens::of(&client.refresh(one, &renewed[49]).await);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_flow_that_began_on_a_killed_replica_ends_on_the_other() {
    let Replicas { one, other, world, .. } = &mut replicas().await;
    let client = OAuthClient::register(one).await;
    let (early, late) = (client.flow("a", json!({})), client.flow("a", json!({})));
    let code = world.browser("bob", &[one]).agree(&early.url).await.told("code").unwrap();
    let mut browser = world.browser("ann", &[one]);
    let consent = browser.open(&late.url).await;
    let to_provider = browser.submit(&consent, json!({"decision": "allow"})).await;
    one.signal("KILL");
    one.ended().await;

    browser.replicas = vec![other.base.clone()];
    let late_code = browser.follow(to_provider).await.told("code").unwrap();
    for (flow, code) in [(early, code), (late, late_code)] {
        let tokens = Tokens::of(&client.redeem(other, &flow, &code, json!({})).await);
        call(other, &tokens.access).await.success();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_refresh_whose_replica_is_killed_while_it_holds_the_lease_ends_on_the_other() {
    let Replicas { one, other, world, postgres } = &replicas().await;
    let (client, tokens) = world.sign_in(one, "ann", "a").await;
    // The provider has the request, and has not used up its token.
    world.provider.state().failure = Some(Answer::empty(503));
    world.provider.state().delay = toolgate_tests::FOREVER;
    tokio::select! {
        reply = client.refresh(one, &tokens) => panic!("{reply:?}"),
        () = eventually("the provider is asked", async || world.provider.state().refreshes == 1) => one.signal("KILL"),
    }
    assert_eq!(postgres.query("SELECT count(*) FROM leases").await, "1");
    world.provider.state().failure = None;
    world.provider.state().delay = Duration::ZERO;
    call(other, &Tokens::of(&client.refresh(other, &tokens).await).access).await.success();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn while_the_database_is_stopped_calls_go_on_and_blocks_stand_and_then_sign_ins_resume() {
    let Replicas { one, other, world, postgres } = &mut replicas().await;
    let (client, ann) = world.sign_in(one, "ann", "a").await;
    let (_, bob) = world.sign_in(one, "bob", "a").await;
    let key = cli(world, "keys create --server a --subject bot").await;
    let revoked = cli(world, "keys create --server a --subject gone").await;
    let id = postgres.query("SELECT id FROM api_keys WHERE subject = 'gone'").await;
    cli(world, &format!("keys revoke {id}")).await;
    cli(world, "block --issuer corp --subject bob").await;
    for replica in [&*one, other] {
        eventually("bob is blocked", async || call(replica, &bob.access).await.status != 200).await;
        assert_eq!(call(replica, &revoked).await.status, 401);
    }
    let blocked = call(one, &bob.access).await.status;

    postgres.stop();
    for replica in [&*one, other] {
        metric_becomes(replica, "database_up", 0.0).await;
        assert_eq!(replica.get("/readyz").await.status, 200);
        call(replica, &ann.access).await.success();
        call(replica, &key).await.success();
        assert_eq!(call(replica, &bob.access).await.status, blocked);
        assert_eq!(call(replica, &revoked).await.status, 503);
    }
    assert_eq!(client.refresh(one, &ann).await.status, 503);
    assert_eq!(metrics(one).await[r#"refreshes_total{outcome="unavailable"}"#], 1.0);
    let newcomer = Gateway::launch(world.folder(), &["serve", "--config", "cli.yaml"], &[]).await;
    assert_eq!(newcomer.get("/readyz").await.status, 503);
    for token in [&ann.access, &bob.access, &key] {
        assert_eq!(call(&newcomer, token).await.status, 503);
    }

    postgres.start().await;
    for replica in [&*one, other, &newcomer] {
        metric_becomes(replica, "database_up", 1.0).await;
        call(replica, &world.sign_in(replica, "ann", "a").await.1.access).await.success();
        assert_eq!(call(replica, &bob.access).await.status, blocked);
    }
    Tokens::of(&client.refresh(other, &ann).await);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn what_changed_without_a_trace_during_an_outage_is_taken_in() {
    let Replicas { one, world, postgres, .. } = &replicas().await;
    let key = cli(world, "keys create --server a --subject bot").await;
    call(one, &key).await.success();
    // As a restored backup would: the revision is the same, and the rows are not.
    postgres.query("ALTER TABLE revision RENAME TO away; DELETE FROM api_keys").await;
    metric_becomes(one, "database_up", 0.0).await;
    postgres.query("ALTER TABLE away RENAME TO revision").await;
    metric_becomes(one, "database_up", 1.0).await;
    assert_eq!(call(one, &key).await.status, 401);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_confirmation_is_good_once_on_any_replica_without_redis_and_is_refused_during_an_outage() {
    let Replicas { one, other, world, postgres } = &mut replicas().await;
    let (first, second) = (get_order(one, "asking"), get_order(other, "asking"));
    let with_consent = consented(first.clone()).await;
    with_consent(second.clone()).await.success();
    assert!(with_consent(first.clone()).await.failure().contains("used already"));

    let with_consent = consented(first.clone()).await;
    postgres.stop();
    assert!(with_consent(second.clone()).await.failure().contains("cannot be checked just now"));
    postgres.start().await;
    metric_becomes(other, "database_up", 1.0).await;
    assert_eq!(with_consent(second).await.result()["resultType"], "input_required");
    assert_eq!(world.api.count(), 1);
}
