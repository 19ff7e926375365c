//! Resources that are tenants of the operator's template.

use serde_json::{Value, json};
use toolgate_tests::{ORDERS_SPEC, eventually, merged};

use super::release::{Release, from_secret, host, readiness, secret, text};

#[tokio::test]
#[ignore = "needs kube-apiserver, etcd, kubectl, helm and redis-server"]
async fn a_resource_is_a_tenant_of_the_templates_that_it_is_granted() {
    let release = Release::prepare().await;
    let world = &release.world;
    let source = world.source(json!({"base_url": {"value": "url"}, "credential": {"bearer": {"value": "token"}}}));
    let values = json!({"url": {"hosts": [host(&world.api)]}, "token": {"secret": true}});
    let template = json!({"values": values, "server": world.server(json!({"sources": [source]}))});
    release
        .install(json!({
            "namespaces": {"team-a": {"templates": ["customer"]}, "team-b": {}},
            "config": {"templates": {"customer": template}},
            "files": {"corp.jwks.json": world.issuer.jwks().to_string(), "orders.yaml": ORDERS_SPEC},
        }))
        .await;
    let gateway = release.replica().await;
    release.cluster.apply(&[secret("team-a", "orders", "of-team-a"), secret("team-b", "orders", "of-team-b")]).await;
    let tenant = |name: &str, changes: Value| {
        let values = merged(json!({"url": world.api.url, "token": from_secret("orders")}), changes);
        merged(release.server(name, json!({})), json!({"spec": {"template": "customer", "values": values}}))
    };

    let granted = tenant("team-a", json!({}));
    release.settle(&granted).await;
    release.status_once(&granted, |status| status["tools"] == 5).await;
    release.call(&gateway, "team-a").await.success();
    assert_eq!(world.api.take_one().header("authorization"), Some("Bearer of-team-a"));

    for (refused, cause) in [
        (tenant("team-b", json!({})), "`templates`"),
        (tenant("team-a.variable", json!({"token": {"env": "OPERATOR_SECRET"}})), "values.token"),
        (tenant("team-a.elsewhere", json!({"url": "http://127.0.0.1:1"})), "values.url"),
    ] {
        let status = release.settle(&refused).await;
        assert_eq!(readiness(&status), ("False", "NotServing"), "{status}");
        assert!(text(&status["error"]).contains(cause), "{status}");
    }

    release.cluster.kubectl("delete -n team-a secret/orders").await;
    eventually("the tenant is withdrawn", async || release.call(&gateway, "team-a").await.status == 503).await;
}
