//! Connections on two replicas with PostgreSQL. The third party's refresh tokens work only once.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use toolgate_tests::{Gateway, PUBLIC_URL, PostgresServer, assert_has, eventually, metric_becomes, with_admin};

use super::support::Accounts;
use crate::portal::steps::{Form, visit};

const CALLS: usize = 200;

struct Replicas {
    one: Gateway,
    other: Gateway,
    world: Accounts,
    postgres: PostgresServer,
}

impl Replicas {
    async fn start() -> Self {
        let (mut world, postgres) = (Accounts::new().await, PostgresServer::running().await);
        world.world.use_postgres(&postgres.url());
        let start = || world.gateway_with(world.servers(&[world.oauth_source(json!({}))]), with_admin(json!({})));
        let (one, other) = tokio::join!(start(), start());
        Self { one, other, world, postgres }
    }

    /// Ann connects, and both replicas take her token in hand. Returns once it has expired.
    async fn connect_and_expire(&self) {
        let Self { one, other, world, .. } = self;
        let lifetime = 4;
        world.third_party.state().response_changes = json!({"expires_in": lifetime});
        world.connect(one, "ann").await;
        for replica in [one, other] {
            assert_eq!(world.account(replica, "ann").await, "ann");
        }
        tokio::time::sleep(Duration::from_secs(lifetime)).await;
        let mut third_party = world.third_party.state();
        third_party.expire_access_tokens();
        (third_party.response_changes, third_party.refreshes) = (json!({}), 0);
        third_party.delay = Duration::from_secs(1);
    }

    /// Half of the calls go to each replica, all at once.
    async fn all_calls_reach_ann(&self) {
        let replicas = [&self.one, &self.other].repeat(CALLS / 2);
        let accounts = join_all(replicas.into_iter().map(|replica| self.world.account(replica, "ann"))).await;
        assert_eq!(accounts, ["ann"; CALLS]);
    }

    fn refreshes(&self) -> usize {
        self.world.third_party.state().refreshes
    }

    async fn refresh_begins(&self) {
        eventually("the third party has used up the refresh token", async || self.refreshes() == 1).await;
    }

    /// There has been one refresh, and the refresh token that it gave is the one that is stored.
    async fn assert_refreshed_once(&self) {
        assert_eq!(self.refreshes(), 1);
        self.world.third_party.state().expire_access_tokens();
        self.all_calls_reach_ann().await;
        assert_eq!(self.refreshes(), 2);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn two_hundred_calls_over_an_expiry_refresh_once() {
    let replicas = Replicas::start().await;
    replicas.connect_and_expire().await;
    replicas.world.sent_to("/api");

    replicas.all_calls_reach_ann().await;

    assert_eq!(replicas.world.sent_to("/api").len(), CALLS);
    replicas.assert_refreshed_once().await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn two_hundred_calls_get_the_token_of_a_refresh_whose_caller_hung_up() {
    let replicas = Replicas::start().await;
    replicas.connect_and_expire().await;
    let first = tokio::spawn(replicas.world.read(&replicas.one, "ann").open());
    replicas.refresh_begins().await;
    first.abort();

    replicas.all_calls_reach_ann().await;

    replicas.assert_refreshed_once().await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_refresh_is_stored_although_the_database_crashes_during_it() {
    let mut replicas = Replicas::start().await;
    replicas.connect_and_expire().await;
    let first = tokio::spawn(replicas.world.read(&replicas.one, "ann").open());
    replicas.refresh_begins().await;
    replicas.postgres.stop();
    first.abort();
    // The new tokens arrive, and the lease runs out.
    tokio::time::sleep(Duration::from_secs(7)).await;
    replicas.postgres.start().await;
    for replica in [&replicas.one, &replicas.other] {
        metric_becomes(replica, "database_up", 1.0).await;
    }

    replicas.all_calls_reach_ann().await;

    replicas.assert_refreshed_once().await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn while_the_database_is_stopped_a_connection_in_hand_works_and_nobody_is_asked_to_connect_again() {
    let Replicas { one, other, world, postgres } = &mut Replicas::start().await;
    for person in ["ann", "bob"] {
        world.connect(one, person).await;
        assert_eq!(world.account(one, person).await, person);
    }
    assert_eq!(world.account(other, "ann").await, "ann");

    postgres.stop();
    for replica in [&*one, other] {
        assert_eq!(world.account(replica, "ann").await, "ann");
        metric_becomes(replica, "database_up", 0.0).await;
        assert_eq!(world.account(replica, "ann").await, "ann");
    }
    let text = world.read(other, "bob").await.failure();
    assert!(text.contains("try again later") && !text.contains(PUBLIC_URL), "{text}");

    postgres.start().await;
    metric_becomes(other, "database_up", 1.0).await;
    assert_eq!(world.account(other, "bob").await, "bob");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_removal_on_one_replica_holds_on_the_other() {
    let Replicas { one, other, world, postgres } = &Replicas::start().await;
    for person in ["ann", "bob"] {
        world.connect(other, person).await;
        assert_eq!(world.account(other, person).await, person);
    }

    let mut browser = world.browser("ann", &[one]);
    let removal = Form::with(&visit(&mut browser, "/").await, "Remove");
    assert_has(removal.send(&mut browser).await.text(), "The connection is removed");

    world.link(one, "ann").await;
    eventually("the other replica asks Ann to connect", async || {
        world.read(other, "ann").await.body.contains("/connections/link/")
    })
    .await;
    assert_eq!(postgres.query("SELECT subject FROM connections").await, "bob");
    assert_eq!(world.account(other, "bob").await, "bob");
    world.connect(one, "ann").await;
    assert_eq!(world.account(other, "ann").await, "ann");
}
