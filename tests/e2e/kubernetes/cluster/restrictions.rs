//! Empty keys, the bounds of a namespace, and a role that is taken away.

use serde_json::{Value, json};
use toolgate_tests::{Answer, Gateway, MockApi, ORDERS_SPEC, eventually, merged};

use super::release::{Release, host, readiness, text};

#[tokio::test]
#[ignore = "needs kube-apiserver, etcd, kubectl, helm and redis-server"]
async fn no_restriction_is_lost_on_the_way() {
    let (release, spec_host) = (Release::prepare().await, MockApi::start().await);
    let grant = json!({"hosts": [host(&release.world.api), host(&spec_host)]});
    let bounds = json!({"max_servers": 2, "total_spec_size": format!("{}B", ORDERS_SPEC.len() * 3 / 2)});
    release.install(json!({"namespaces": {"team-a": grant, "team-b": merged(grant.clone(), bounds)}})).await;
    let mut gateway = release.replica().await;
    an_empty_key_is_refused_however_it_is_sent(&release).await;
    a_namespace_stays_within_its_bounds(&release, &spec_host).await;
    a_replica_that_loses_its_role_stops_serving_that_namespace(&release, &mut gateway).await;
}

async fn an_empty_key_is_refused_however_it_is_sent(release: &Release) {
    let send = async |verb: &str, server: &Value| {
        release.cluster.try_kubectl(&format!("{verb} --filename=-"), &server.to_string()).await.unwrap();
    };
    for (number, verb) in ["create", "apply", "apply --server-side"].into_iter().enumerate() {
        let mut without_scopes = release.server(&format!("team-a.scopes-{number}"), json!({}));
        without_scopes["spec"]["allow"] = json!([{"scopes": null}]);
        let without_claim = release.server(&format!("team-a.bind-{number}"), json!({"bind": {"tenant": null}}));
        for (server, key) in [(without_scopes, "scopes"), (without_claim, "bind")] {
            send(verb, &server).await;
            let status = release.status(&server).await;
            assert_eq!(readiness(&status), ("False", "NotServing"), "{verb}: {status}");
            assert!(text(&status["error"]).contains(key), "{verb}: {status}");
        }
    }
    // In a later apply, a null deletes its key.
    let mut server = release.server("team-a", json!({}));
    for (claims, reason) in
        [(json!({"team": "a"}), "Serving"), (Value::Null, "ServingLastGood"), (json!({}), "Serving")]
    {
        server["spec"]["auth"]["claims"] = claims;
        send("apply", &server).await;
        assert_eq!(readiness(&release.status(&server).await).1, reason);
    }
}

async fn a_namespace_stays_within_its_bounds(release: &Release, spec_host: &MockApi) {
    spec_host.answer(Answer::bytes("application/yaml", ORDERS_SPEC));
    release.settle(&release.server("team-b.a", json!({}))).await;
    let remote = release.server("team-b.b", json!({"openapi": spec_host.url}));
    let status = release.settle(&remote).await;
    assert!(text(&status["error"]).contains("total_spec_size") && status["url"].is_null(), "{status}");
    let status = release.settle(&release.server("team-b.c", json!({}))).await;
    assert!(text(&status["error"]).contains("max_servers") && status["url"].is_null(), "{status}");
    assert_eq!(spec_host.count(), 1);

    release.cluster.kubectl("delete -n team-b mcpserver/team-b.a").await;
    release.status_once(&remote, |status| status["tools"] == 5).await;
}

async fn a_replica_that_loses_its_role_stops_serving_that_namespace(release: &Release, gateway: &mut Gateway) {
    release.call(gateway, "team-b.b").await.success();
    release.cluster.kubectl("delete -n team-b rolebinding/toolgate.gateway").await;
    gateway.log_with("cannot watch the cluster").await;
    eventually("the namespace is gone", async || release.call(gateway, "team-b.b").await.status == 404).await;
    release.call(gateway, "team-a").await.success();
    assert_eq!(gateway.get("/readyz").await.status, 200);
}
