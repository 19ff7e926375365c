//! A real Redis Cluster as the store.

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolgate_tests::{
    Gateway, RedisServer, World, consented, eventually, free_port, get_order, merged, metric_becomes, metrics,
    with_admin,
};

const SERVERS: usize = 12;

/// Three primaries, each of which goes on serving its own slots without the others.
async fn cluster(world: &World) -> Vec<RedisServer> {
    let mut nodes: Vec<RedisServer> = Vec::new();
    for (epoch, slots) in (1..).zip(["0 5000", "5001 11000", "11001 16383"]) {
        let mut node = RedisServer::new(world.folder());
        let bus = free_port();
        node.start(&format!(
            "--cluster-enabled yes --cluster-port {bus} --cluster-config-file {bus}.conf --cluster-require-full-coverage no"
        ))
        .await;
        node.command(&format!("cluster set-config-epoch {epoch}")).await;
        node.command(&format!("cluster addslotsrange {slots}")).await;
        for other in &nodes {
            other.command(&format!("cluster meet 127.0.0.1 {} {bus}", node.port)).await;
        }
        nodes.push(node);
    }
    for node in &nodes {
        eventually("the cluster has formed", async || {
            let info = node.command("cluster info").await;
            info.contains("cluster_state:ok") && info.contains("cluster_slots_ok:16384")
        })
        .await;
    }
    nodes
}

async fn replica(world: &World, node: &RedisServer) -> Gateway {
    world.write("state.key", "one key for all replicas, of some length");
    let limits = json!([{"per": "server", "requests": 2, "window": "1h"}]);
    let settings = json!({"rate_limits": limits, "confirm": [{}], "sessions": {}, "legacy_sse": true});
    let server = merged(world.open_server(json!({})), settings);
    let servers: Value = (0..SERVERS).map(|number| (format!("s{number}"), server.clone())).collect();
    let file = format!("redis-{}.url", node.port);
    world.write(&file, node.url());
    let changes = json!({"store": {"redis_url": {"file": file}}, "state_keys": [{"file": "state.key"}]});
    world.gateway_with(servers, with_admin(changes)).await
}

/// Reads an event stream until it has had `fragment`.
async fn read_until(stream: &mut reqwest::Response, fragment: &str) -> String {
    let mut text = String::new();
    while !text.contains(fragment) {
        text.push_str(std::str::from_utf8(&stream.chunk().await.unwrap().unwrap()).unwrap());
    }
    text
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn replicas_at_different_nodes_share_limits_confirmations_sessions_and_messages() {
    let world = World::new().await;
    let nodes = cluster(&world).await;
    let [first, second] = [replica(&world, &nodes[0]).await, replica(&world, &nodes[1]).await];
    for id in (0..SERVERS).map(|number| format!("s{number}")) {
        for (asking, running, status) in [(&first, &second, 200), (&second, &first, 200), (&first, &first, 429)] {
            let reply = consented(get_order(asking, &id)).await(get_order(running, &id)).await;
            assert_eq!(reply.status, status, "{id}");
        }

        let mut stream = first.http.get(first.url(&format!("{id}/sse"))).send().await.unwrap();
        let opening = read_until(&mut stream, "session=").await;
        let path = opening.lines().find_map(|line| line.strip_prefix("data:")).unwrap().trim();
        let ping = json!({"jsonrpc": "2.0", "id": "from-afar", "method": "ping"}).to_string();
        let post = second.http.post(format!("{}{path}", second.base)).header("content-type", "application/json");
        assert_eq!(post.body(ping).send().await.unwrap().status(), 202);
        read_until(&mut stream, "from-afar").await;
    }
    assert_eq!(world.api.count(), 2 * SERVERS);
    for node in &nodes {
        assert!(node.command("keys *").await.contains("windows"));
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn the_store_is_down_while_any_slot_is_without_a_node() {
    let world = World::new().await;
    let nodes = cluster(&world).await;
    let gateway = replica(&world, &nodes[0]).await;
    metric_becomes(&gateway, "store_up", 1.0).await;
    for node in &nodes[1..] {
        node.signal("STOP");
        metric_becomes(&gateway, "store_up", 0.0).await;
        node.signal("CONT");
        metric_becomes(&gateway, "store_up", 1.0).await;
    }

    join_all(nodes.iter().map(|node| node.command("cluster delslots 0"))).await;
    metric_becomes(&gateway, "store_up", 0.0).await;
    let mut newcomer = replica(&world, &nodes[0]).await;
    newcomer.log_with("the cluster does not serve all of its hash slots").await;
    assert_eq!(metrics(&newcomer).await["store_up"], 0.0);
}
