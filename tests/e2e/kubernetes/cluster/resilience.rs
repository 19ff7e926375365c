//! Neither the API server's absence nor one tenant's doings stop the others from being served.

use std::time::Duration;

use serde_json::{Value, json};
use toolgate_tests::{Answer, Gateway, MockApi, ORDERS_SPEC, eventually};

use super::release::{Release, host, readiness, text};

#[tokio::test]
#[ignore = "needs kube-apiserver, etcd, kubectl, helm and redis-server"]
async fn tenants_are_served_through_trouble() {
    let (mut release, spec_host) = (Release::prepare().await, MockApi::start().await);
    let grant = json!({"hosts": [host(&release.world.api), host(&spec_host)]});
    release.install(json!({"namespaces": {"team-a": grant, "team-b": grant}})).await;
    let mut gateway = release.replica().await;
    release.settle(&release.server("team-a", json!({}))).await;
    a_resource_that_nests_too_deeply_stops_only_itself(&release, &gateway).await;
    another_gateways_status_is_left_alone(&release).await;
    a_replica_that_starts_leaves_a_status_alone(&release, &spec_host).await;
    the_api_server_restarts(&mut release, &mut gateway).await;
    a_replica_starts_though_a_tenant_took_its_role_away(&release).await;
}

async fn a_resource_that_nests_too_deeply_stops_only_itself(release: &Release, gateway: &Gateway) {
    let deep = (0..200).fold(json!(1), |inner, _| Value::from_iter([("a", inner)]));
    let status = release.settle(&release.server("team-a.deep", json!({"extra": deep}))).await;
    assert!(text(&status["error"]).contains("recursion limit"), "{status}");
    release.settle(&release.server("team-a.later", json!({}))).await;
    release.call(gateway, "team-a.later").await.success();
}

async fn another_gateways_status_is_left_alone(release: &Release) {
    // This gateway does not grant the name.
    let mut server = release.server("elsewhere", json!({}));
    server["metadata"]["namespace"] = json!("team-a");
    release.settle(&server).await;
    let url = "https://other.example/server/elsewhere";
    let theirs = json!({"status": {"url": url, "observedGeneration": 2}});
    release
        .cluster
        .kubectl(&format!("patch -n team-a mcpserver/elsewhere --subresource=status --type=merge -p {theirs}"))
        .await;
    server["spec"]["instructions"] = json!("Changed.");
    release.cluster.apply(std::slice::from_ref(&server)).await;
    // Once these have their status, the round that the change began is over.
    for name in ["team-a.one", "team-a.two"] {
        release.settle(&release.server(name, json!({}))).await;
    }
    assert_eq!(release.status(&server).await["url"], url);
}

async fn a_replica_that_starts_leaves_a_status_alone(release: &Release, spec_host: &MockApi) {
    let spec = Answer::bytes("application/yaml", ORDERS_SPEC);
    spec_host.answer(spec.clone());
    let server = release.server("team-a.slow", json!({"openapi": spec_host.url}));
    assert_eq!(readiness(&release.settle(&server).await), ("True", "Serving"));
    let version =
        async || release.cluster.get("-n team-a mcpserver/team-a.slow").await["metadata"]["resourceVersion"].take();
    let before = version().await;
    // Longer than the loader waits before it publishes a server as pending.
    spec_host.answer(spec.clone().after(Duration::from_secs(2)));
    release.call(&release.replica().await, "team-a.slow").await.success();
    assert_eq!(version().await, before);
    spec_host.answer(spec);
}

async fn the_api_server_restarts(release: &mut Release, gateway: &mut Gateway) {
    release.cluster.kill_api_server();
    gateway.log_with("cannot watch the cluster").await;
    release.call(gateway, "team-a").await.success();
    assert_eq!(gateway.get("/readyz").await.status, 200);

    release.cluster.start_api_server().await;
    release.call(gateway, "team-a").await.success();
    release.cluster.kubectl("delete -n team-a mcpserver/team-a.later").await;
    let status = release.settle(&release.server("team-a", json!({"include": {"names": ["listOrders"]}}))).await;
    assert_eq!(status["tools"], 1);
    release.call(gateway, "team-a").await.success();
    assert_eq!(release.call(gateway, "team-a.later").await.status, 404);
}

async fn a_replica_starts_though_a_tenant_took_its_role_away(release: &Release) {
    release.cluster.apply(&[release.server("team-b", json!({}))]).await;
    let binding = "-n team-b rolebinding/toolgate.gateway";
    let mut kept = release.cluster.get(binding).await;
    release.cluster.kubectl(&format!("delete {binding}")).await;
    let gateway = release.replica().await;
    release.call(&gateway, "team-a").await.success();
    assert_eq!(release.call(&gateway, "team-b").await.status, 404);

    kept["metadata"] = json!({"namespace": "team-b", "name": "toolgate.gateway"});
    release.cluster.apply(&[kept]).await;
    eventually("the namespace is served again", async || release.call(&gateway, "team-b").await.status == 200).await;
}
