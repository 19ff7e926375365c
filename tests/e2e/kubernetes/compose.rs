//! The Compose file's configuration, run as processes on loopback.

use serde_json::json;
use toolgate_tests::{Gateway, PostgresServer, RedisServer, World, merged};

use super::programs::{deploy_path, read_yaml};

#[tokio::test]
#[ignore = "needs redis-server and PostgreSQL"]
async fn two_replicas_of_the_compose_configuration_share_a_limit() {
    let world = World::new().await;
    let redis = RedisServer::running(world.folder()).await;
    let postgres = PostgresServer::running().await;
    let (key, url, database) = ("k".repeat(32), redis.url(), postgres.url());
    let variables =
        [("TOOLGATE_STATE_KEY", key.as_str()), ("REDIS_URL", url.as_str()), ("DATABASE_URL", database.as_str())];
    let services = &read_yaml(deploy_path("compose/compose.yaml"))["services"];
    world.write("hello.yaml", std::fs::read(deploy_path("compose/config/hello.yaml")).unwrap());
    let addresses = json!({"listen": "127.0.0.1:0", "admin_listen": "127.0.0.1:0"});
    let mut config = merged(read_yaml(deploy_path("compose/config/toolgate.yaml")), addresses);
    config["servers"]["hello"]["sources"][0]["base_url"] = json!(world.api.url);
    let mut replicas = Vec::new();
    for name in ["gateway-1", "gateway-2"] {
        assert!(services[name]["environment"].as_object().unwrap().keys().eq(variables.map(|(name, _)| name)));
        replicas.push(Gateway::start(world.folder(), config.clone(), &variables).await);
    }

    let mut statuses = Vec::new();
    for replica in replicas.iter().cycle().take(7) {
        statuses.push(replica.call("hello", "isReady", json!({})).await.status);
    }
    assert_eq!(statuses, [200, 200, 200, 200, 200, 429, 429]);
}
