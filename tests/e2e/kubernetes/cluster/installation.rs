//! What the API server makes of the chart.

use serde_json::{Value, json};
use toolgate_tests::{Answer, Gateway, ORDERS_SPEC, consented};

use super::release::{Release, host, readiness, text};
use crate::kubernetes::programs::{deploy_path, every_option, read_yaml, render};

#[tokio::test]
#[ignore = "needs kube-apiserver, etcd, kubectl, helm and redis-server"]
async fn an_installation_leads_to_a_tenant() {
    let release = Release::prepare().await;
    every_option_is_valid(&release).await;
    let values = json!({"namespaces": {"team-a": {"hosts": [host(&release.world.api)]}}});
    let notes = release.install(values).await;
    the_notes_and_the_example_each_make_a_tenant(&release, &notes).await;
    the_account_may_do_only_what_it_needs(&release).await;
    one_consent_runs_one_write_among_all_replicas(&release).await;
    the_pods_meet_the_restricted_standard(&release).await;
    an_upgrade_leaves_valkey_and_its_password_alone(&release).await;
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

async fn one_consent_runs_one_write_among_all_replicas(release: &Release) {
    let id = "team-a.confirmed";
    let mut server = release.server(id, json!({}));
    server["spec"]["confirm"] = json!([{"tools": {"names": ["deleteOrder"]}}]);
    release.cluster.apply(&[server]).await;
    let (first, second) = (release.replica().await, release.replica().await);
    let token = release.world.token(id, json!({}));
    let call = |replica: &Gateway| replica.call(id, "deleteOrder", json!({"tenant": "t", "id": 1})).token(&token);
    let consent = consented(call(&first)).await;
    let writes = || release.world.api.take().iter().filter(|seen| seen.method == "DELETE").count();

    consent(call(&second)).await;
    assert_eq!(writes(), 1);
    let restarted = release.replica().await;
    for replica in [&first, &second, &restarted] {
        consent(call(replica)).await;
        assert_eq!(writes(), 0);
    }
}

async fn the_pods_meet_the_restricted_standard(release: &Release) {
    release.cluster.kubectl("label namespace gateway pod-security.kubernetes.io/enforce=restricted").await;
    for name in ["toolgate", "toolgate-valkey"] {
        let mut spec = release.pod(name).await;
        // No controller runs here to create a namespace's default account.
        spec["serviceAccountName"] = json!("toolgate");
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec});
        release.cluster.try_kubectl("create -n gateway --dry-run=server -f -", &pod.to_string()).await.unwrap();
    }
}

async fn an_upgrade_leaves_valkey_and_its_password_alone(release: &Release) {
    let secret = async || release.cluster.get("-n gateway secret/toolgate-valkey").await["data"].take();
    let deployment = async || release.cluster.get("-n gateway deployment/toolgate-valkey").await["spec"].take();
    let before = (secret().await, deployment().await);
    release.install(json!({"replicas": 3})).await;
    assert_eq!((secret().await, deployment().await), before);
}

async fn the_state_key_survives_an_upgrade(release: &Release) {
    let keys = async || release.cluster.get("-n gateway secret/toolgate-state-keys").await["data"].take();
    let before = keys().await;
    release.install(json!({"stateKeys": {"keys": ["next", "key"]}})).await;
    let after = keys().await;
    assert_eq!(text(&after["key"]), text(&before["key"]));
    assert_ne!(text(&after["next"]), text(&before["key"]));
}
