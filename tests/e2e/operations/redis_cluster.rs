//! A real Redis Cluster as the store.

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolgate_tests::{
    Authority, Gateway, RedisServer, World, consented, eventually, free_port, get_order, merged, metric_becomes,
    metrics, with_admin,
};

const SERVERS: usize = 12;

/// Three primaries, each of which goes on serving its own slots without the others. Each also gets `options`.
async fn cluster(world: &World, options: impl Fn() -> String) -> Vec<RedisServer> {
    let mut nodes: Vec<RedisServer> = Vec::new();
    for (epoch, slots) in (1..).zip(["0 5000", "5001 11000", "11001 16383"]) {
        let mut node = RedisServer::new(world.folder());
        let bus = free_port();
        node.start(&format!(
            "--cluster-enabled yes --cluster-port {bus} --cluster-config-file {bus}.conf \
             --cluster-require-full-coverage no {}",
            options()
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

async fn replica(world: &World, url: &str, store: Value) -> Gateway {
    world.write("state.key", "one key for all replicas, of some length");
    let limits = json!([{"per": "server", "requests": 2, "window": "1h"}]);
    let settings = json!({"rate_limits": limits, "confirm": [{}], "sessions": {}, "legacy_sse": true});
    let server = merged(world.open_server(json!({})), settings);
    let servers: Value = (0..SERVERS).map(|number| (format!("s{number}"), server.clone())).collect();
    let file = format!("redis-{}.url", fastrand::u32(..));
    world.write(&file, url);
    let store = merged(json!({"redis_url": {"file": file}}), store);
    let changes = json!({"store": store, "state_keys": [{"file": "state.key"}]});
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
    let nodes = cluster(&world, String::new).await;
    let [first, second] =
        [replica(&world, &nodes[0].url(), json!({})).await, replica(&world, &nodes[1].url(), json!({})).await];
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
    let nodes = cluster(&world, String::new).await;
    let gateway = replica(&world, &nodes[0].url(), json!({})).await;
    metric_becomes(&gateway, "store_up", 1.0).await;
    for node in &nodes[1..] {
        node.signal("STOP");
        metric_becomes(&gateway, "store_up", 0.0).await;
        node.signal("CONT");
        metric_becomes(&gateway, "store_up", 1.0).await;
    }

    join_all(nodes.iter().map(|node| node.command("cluster delslots 0"))).await;
    metric_becomes(&gateway, "store_up", 0.0).await;
    let mut newcomer = replica(&world, &nodes[0].url(), json!({})).await;
    newcomer.log_with("the cluster does not serve all of its hash slots").await;
    assert_eq!(metrics(&newcomer).await["store_up"], 0.0);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn every_node_is_reached_with_tls_and_the_password() {
    let world = World::new().await;
    let authority = Authority::new();
    let (certificate, key) = authority.issue();
    for (name, pem) in [("cert.pem", certificate), ("key.pem", key), ("ca.pem", authority.pem())] {
        world.write(name, pem);
    }
    let tls = "--tls-cluster yes --tls-cert-file cert.pem --tls-key-file key.pem --tls-ca-cert-file ca.pem";
    let nodes = cluster(&world, || format!("--tls-port {} --tls-auth-clients no {tls}", free_port())).await;
    let port = nodes[0].command("config get tls-port").await.lines().last().unwrap().to_owned();
    for node in &nodes {
        node.command("acl setuser gate on >secret ~toolgate:* &toolgate:mail +@all").await;
        node.command("acl setuser default off").await;
    }
    let gateway =
        replica(&world, &format!("rediss://gate:secret@127.0.0.1:{port}"), json!({"ca_file": "ca.pem"})).await;
    for number in 0..SERVERS {
        let call = get_order(&gateway, &format!("s{number}"));
        consented(call.clone()).await(call).await.success();
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_slot_that_moves_is_followed_without_an_outage() {
    let world = World::new().await;
    let nodes = cluster(&world, String::new).await;
    let gateway = replica(&world, &nodes[0].url(), json!({})).await;
    let call = get_order(&gateway, "s0");
    consented(call.clone()).await(call.clone()).await.success();

    let keys = join_all(nodes.iter().map(|node| node.command("keys *windows"))).await;
    let owner = keys.iter().position(|key| key.contains("windows")).unwrap();
    let slot = nodes[0].command(&format!("cluster keyslot {}", keys[owner].trim())).await;
    let (from, to) = (&nodes[owner], &nodes[(owner + 1) % nodes.len()]);
    let (from_id, to_id) = (from.command("cluster myid").await, to.command("cluster myid").await);
    let (slot, from_id, to_id) = (slot.trim(), from_id.trim(), to_id.trim());
    to.command(&format!("cluster setslot {slot} importing {from_id}")).await;
    from.command(&format!("cluster setslot {slot} migrating {to_id}")).await;
    for key in from.command(&format!("cluster getkeysinslot {slot} 100")).await.lines() {
        from.command(&format!("migrate 127.0.0.1 {} {key} 0 5000", to.port)).await;
    }
    for node in [to, from] {
        assert_eq!(node.command(&format!("cluster setslot {slot} node {to_id}")).await.trim(), "OK");
    }

    for status in [200, 429] {
        assert_eq!(consented(call.clone()).await(call.clone()).await.status, status);
    }
    assert!(!gateway.log().contains("Redis is unavailable"));
}
