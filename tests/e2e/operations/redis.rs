//! What replicas share through a real Redis, and what they do without it.

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolgate_tests::{
    Authority, Gateway, RedisServer, Session, World, consented, eventually, free_port, get_order, merged,
    metric_becomes, metrics, with_admin,
};

/// `limited` takes three calls an hour from each caller, and `asking` has every call confirmed.
async fn replica(world: &World, url: &str, store: Value) -> Gateway {
    world.write("state.key", "one key for all replicas, of some length");
    let servers = json!({
        "limited": world.server(json!({"rate_limits": [{"per": "caller", "requests": 3, "window": "1h"}]})),
        "asking": merged(world.open_server(json!({})), json!({"confirm": [{}]})),
    });
    let store = merged(world.store(url), store);
    world.gateway_with(servers, with_admin(json!({"store": store, "state_keys": [{"file": "state.key"}]}))).await
}

async fn replicas(world: &World, url: &str, store: Value) -> [Gateway; 2] {
    [replica(world, url, store.clone()).await, replica(world, url, store).await]
}

/// How many calls a new caller gets through, of five to each replica.
async fn allowance(world: &World, replicas: &[Gateway; 2]) -> usize {
    let token = world.token("limited", json!({"sub": fastrand::u64(..).to_string()}));
    let calls =
        replicas.iter().cycle().take(10).map(|replica| get_order(replica, "limited").token(&token).into_future());
    let replies = join_all(calls).await;
    assert!(replies.iter().all(|reply| reply.status == 200 || !reply.header("retry-after").is_empty()));
    replies.iter().filter(|reply| reply.status == 200).count()
}

async fn store_becomes(replicas: &[Gateway; 2], is_up: bool) {
    join_all(replicas.iter().map(|replica| metric_becomes(replica, "store_up", is_up.into()))).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn limits_and_spent_confirmations_are_shared() {
    let world = World::new().await;
    let redis = RedisServer::running(world.folder()).await;
    let replicas = replicas(&world, &redis.url(), json!({})).await;
    assert_eq!(allowance(&world, &replicas).await, 3);
    assert_eq!(world.api.take().len(), 3);

    let [first, second] = replicas.each_ref().map(|replica| get_order(replica, "asking"));
    let with_consent = consented(first.clone()).await;
    with_consent(second).await.success();
    assert!(with_consent(first.clone()).await.failure().contains("used already"));
    redis.command("flushall").await;
    assert_eq!(with_consent(first).await.result()["resultType"], "input_required");
    assert_eq!(world.api.count(), 1);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_used_confirmation_does_not_come_back_with_a_snapshot() {
    let world = World::new().await;
    let mut redis = RedisServer::running(world.folder()).await;
    let mut replica = replica(&world, &redis.url(), json!({})).await;
    let call = get_order(&replica, "asking");
    let with_consent = consented(call.clone()).await;
    redis.command("save").await;
    with_consent(call.clone()).await.success();

    redis.stop().await;
    replica.log_with("Redis is unavailable").await;
    redis.start("").await;
    replica.log_with("Redis is available").await;
    assert!(redis.command("keys *").await.contains("tickets"));
    assert_eq!(with_consent(call).await.result()["resultType"], "input_required");
    assert_eq!(world.api.count(), 1);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn the_keys_of_each_script_are_in_one_hash_slot() {
    let world = World::new().await;
    let mut redis = RedisServer::new(world.folder());
    redis.start(&format!("--cluster-enabled yes --cluster-port {}", free_port())).await;
    redis.command("cluster addslotsrange 0 16383").await;
    eventually("the node serves", async || redis.command("cluster info").await.contains("cluster_state:ok")).await;
    let limits = ["caller", "server"].map(|per| json!({"per": per, "requests": 3, "window": "1h"}));
    let server = world.server(json!({"rate_limits": limits, "confirm": [{}], "sessions": {}}));
    world.write("state.key", "one key for all replicas, of some length");
    let changes = json!({"store": world.store(&redis.url()), "state_keys": [{"file": "state.key"}]});
    let gateway = world.gateway_with(json!({"a": server}), changes).await;

    let token = world.token("a", json!({}));
    assert_eq!(Session::open(&gateway, &token).await.delete(&gateway).await, 200);
    let call = get_order(&gateway, "a").token(&token);
    consented(call.clone()).await(call).await.success();
    assert!(redis.command("keys *").await.contains("windows"));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn while_redis_is_away_limits_are_per_replica_and_confirmations_are_refused() {
    let world = World::new().await;
    let mut redis = RedisServer::new(world.folder());
    let replicas = replicas(&world, &redis.url(), json!({})).await;
    let call = get_order(&replicas[0], "asking").capabilities(json!({"elicitation": {}}));
    let mut earlier_consent = None;
    for outage in ["not yet started", "frozen", "killed"] {
        match outage {
            "frozen" => redis.signal("STOP"),
            "killed" => redis.stop().await,
            _ => {}
        }
        assert_eq!(allowance(&world, &replicas).await, 6, "{outage}");
        for refused in [Some(call.clone()), earlier_consent.take()].into_iter().flatten() {
            assert!(refused.await.failure().contains("cannot be checked just now"), "{outage}");
        }
        store_becomes(&replicas, false).await;
        assert_eq!(replicas[0].get("/readyz").await.status, 200);

        match outage {
            "frozen" => redis.signal("CONT"),
            _ => redis.start("").await,
        }
        store_becomes(&replicas, true).await;
        assert_eq!(allowance(&world, &replicas).await, 3, "{outage}");
        consented(call.clone()).await(call.clone()).await.success();
        earlier_consent = Some(consented(call.clone()).await(call.clone()));
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_password_is_used_followed_and_never_logged() {
    let world = World::new().await;
    let mut redis = RedisServer::new(world.folder());
    redis.start("--requirepass right@password").await;
    let url = |password: &str| format!("redis://:{password}@127.0.0.1:{}/2", redis.port);
    let mut replicas = replicas(&world, &url("wrong-password"), json!({})).await;
    replicas[0].log_with("Redis is unavailable").await;

    world.write("redis.url", url("right%40password"));
    store_becomes(&replicas, true).await;
    assert_eq!(allowance(&world, &replicas).await, 3);
    let log = replicas[0].log_with("Redis is available").await;
    assert!(!log.contains("wrong-password") && !log.contains("right"), "{log}");
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn tls_is_verified_against_the_given_authority() {
    let world = World::new().await;
    let authority = Authority::new();
    let (certificate, key) = authority.issue();
    for (name, pem) in [("cert", certificate), ("key", key), ("ca", authority.pem()), ("other", Authority::new().pem())]
    {
        world.write(&format!("{name}.pem"), pem);
    }
    let mut redis = RedisServer::new(world.folder());
    let tls = "--tls-cert-file cert.pem --tls-key-file key.pem --tls-auth-clients no";
    redis.start(&format!("--port 0 --tls-port {} {tls}", redis.port)).await;
    let url = redis.url().replace("redis:", "rediss:");
    assert_eq!(allowance(&world, &replicas(&world, &url, json!({"ca_file": "ca.pem"})).await).await, 3);

    for store in [json!({"ca_file": "other.pem"}), json!({})] {
        let mut doubter = replica(&world, &url, store).await;
        doubter.log_with("invalid peer certificate").await;
        assert_eq!(metrics(&doubter).await["store_up"], 0.0);
    }
}

#[tokio::test]
async fn check_refuses_a_url_that_is_not_of_redis_without_showing_it() {
    let world = World::new().await;
    let address = world.api.url.trim_start_matches("http://");
    for (scheme, code) in [("redis", 0), ("postgres", 1)] {
        let store = world.store(&format!("{scheme}://user:hunter2@{address}"));
        let config = world.config(json!({"a": world.open_server(json!({}))}), json!({"store": store}));
        let output = world.run(&config, "check", &[]).await;
        assert!(output.code == code && !output.stderr.contains("hunter2"), "{output:?}");
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_subscription_is_kept_busy_and_its_loss_is_noticed() {
    let world = World::new().await;
    let redis = RedisServer::running(world.folder()).await;
    let mut replica = replica(&world, &redis.url(), json!({})).await;
    let is_pinged = async || redis.command("client list type pubsub").await.contains("cmd=ping");
    eventually("the subscription is checked", is_pinged).await;
    assert!(!replica.log().contains("Redis is unavailable"));

    redis.command("client kill type pubsub").await;
    replica.log_with("the subscription has ended").await;
    eventually("there is a new subscription", is_pinged).await;
}
