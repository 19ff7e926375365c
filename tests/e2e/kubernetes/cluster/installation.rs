//! What the API server makes of the chart.

use serde_json::{Value, json};
use toolgate_tests::{Answer, ORDERS_SPEC};

use super::release::{Release, host, readiness, text};
use crate::kubernetes::programs::{deploy_path, every_option, read_yaml, render};

#[tokio::test]
#[ignore = "needs kube-apiserver, etcd, kubectl and helm"]
async fn an_installation_leads_to_a_tenant() {
    let release = Release::prepare().await;
    every_option_is_valid(&release).await;
    let values = json!({"namespaces": {"team-a": {"hosts": [host(&release.world.api)]}}});
    let notes = release.install(values).await;
    the_notes_and_the_example_each_make_a_tenant(&release, &notes).await;
    the_account_may_do_only_what_it_needs(&release).await;
    the_pod_meets_the_restricted_standard(&release).await;
    the_state_key_survives_an_upgrade(&release).await;
}

async fn every_option_is_valid(release: &Release) {
    let needs_other_crds = |it: &Value| ["HTTPRoute", "ServiceMonitor", "PrometheusRule"].contains(&text(&it["kind"]));
    let objects = render(&every_option()).await.unwrap();
    let all: String = objects.iter().filter(|it| !needs_other_crds(it)).map(Value::to_string).collect();
    release.cluster.try_kubectl("create --dry-run=server --validate=strict -f -", &all).await.unwrap();
}

async fn the_notes_and_the_example_each_make_a_tenant(release: &Release, notes: &str) {
    let (gateway, api) = (release.replica().await, &release.world.api);
    api.answer(Answer::bytes("application/yaml", ORDERS_SPEC));
    let suggested = notes.split_once("<<'END'\n").unwrap().1.split_once("\nEND").unwrap().0;
    let example = read_yaml(deploy_path("kubernetes/mcpserver.yaml")).to_string();
    for server in [suggested, &example.replace("orders.team-a.svc", host(api))] {
        let server: Value = serde_saphyr::from_str(server).unwrap();
        assert_eq!(readiness(&release.settle(&server).await), ("True", "Serving"));
        let id = text(&server["metadata"]["name"]);
        let token = release.world.token(id, json!({"scope": "orders:read", "tenant": "t"}));
        assert!(gateway.list(id).token(&token).await.tool_names().contains("listOrders"));
    }
}

async fn the_account_may_do_only_what_it_needs(release: &Release) {
    for (deed, is_allowed) in [
        ("watch secrets -n team-a", true),
        ("patch mcpservers --subresource=status -n team-a", true),
        ("patch mcpservers -n team-a", false),
        ("create secrets -n team-a", false),
        ("list secrets -n team-b", false),
        ("list secrets -n gateway", false),
        ("list mcpservers --all-namespaces", false),
    ] {
        let question = format!("auth can-i {deed} --as=system:serviceaccount:gateway:toolgate");
        assert_eq!(release.cluster.try_kubectl(&question, "").await.is_ok(), is_allowed, "{deed}");
    }
}

async fn the_pod_meets_the_restricted_standard(release: &Release) {
    release.cluster.kubectl("label namespace gateway pod-security.kubernetes.io/enforce=restricted").await;
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one"}, "spec": release.pod().await});
    release.cluster.try_kubectl("create -n gateway --dry-run=server -f -", &pod.to_string()).await.unwrap();
}

async fn the_state_key_survives_an_upgrade(release: &Release) {
    let keys = async || release.cluster.get("-n gateway secret/toolgate-state-keys").await["data"].take();
    let before = keys().await;
    release.install(json!({"stateKeys": {"keys": ["next", "key"]}})).await;
    let after = keys().await;
    assert_eq!(text(&after["key"]), text(&before["key"]));
    assert_ne!(text(&after["next"]), text(&before["key"]));
}
