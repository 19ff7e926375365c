//! The API keys of a resource, in the PostgreSQL that the chart is given.

use serde_json::json;
use toolgate_tests::{PostgresServer, eventually, get_order, run};

use super::release::{Release, host, readiness, secret};

#[tokio::test]
#[ignore = "needs kube-apiserver, etcd, kubectl, helm, redis-server and PostgreSQL"]
async fn a_namespace_that_takes_over_an_id_inherits_no_key() {
    let (release, postgres) = (Release::prepare().await, PostgresServer::running().await);
    release.cluster.apply(&[secret("gateway", "postgres", &postgres.url())]).await;
    let grant = json!({"hosts": [host(&release.world.api)], "servers": ["shared"]});
    let database = json!({"existingSecret": "postgres", "key": "key"});
    release.install(json!({"namespaces": {"team-a": grant, "team-b": grant}, "database": database})).await;
    let replica = release.replica().await;
    let key_of = async |namespace| {
        let config = replica.config_file.to_str().unwrap();
        let command =
            ["keys", "create", "--config", config, "--server=shared", "--subject=bot", "--namespace", namespace];
        let created = run(release.world.folder(), &command, &[]).await;
        assert_eq!(created.code, 0, "{created:?}");
        created.stdout.trim().to_owned()
    };
    let (of_a, of_b) = (key_of("team-a").await, key_of("team-b").await);
    let status = async |key: &str| get_order(&replica, "shared").token(key).await.status;

    for (namespace, own, foreign) in [("team-a", &of_a, &of_b), ("team-b", &of_b, &of_a)] {
        let mut server = release.server("shared", json!({}));
        server["metadata"]["namespace"] = json!(namespace);
        server["spec"]["auth"]["api_keys"] = json!(true);
        let settled = release.settle(&server).await;
        assert_eq!(readiness(&settled), ("True", "Serving"), "{settled}");
        eventually("the namespace's own key is taken", async || status(own).await == 200).await;
        assert_eq!(status(foreign).await, 401);
        release.cluster.kubectl(&format!("delete -n {namespace} mcpserver/shared")).await;
    }
}
