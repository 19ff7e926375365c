//! The OpenAPI document.

use serde_json::{Value, json};
use toolgate_tests::{World, peer_path, run};

use super::support::{Saas, link_in, with_connections_and_approvals};

const KEPT: &str = include_str!("../../../../openapi-specs/management.json");

#[tokio::test]
async fn the_kept_document_is_the_one_that_is_printed_and_served() {
    let printed = run(World::new().await.folder(), &["schema", "--management"], &[]).await.success();
    assert!(printed == KEPT, "run `toolgate schema --management > openapi-specs/management.json`");
    let served = Saas::new().await.replica().await.show("openapi.json").await;
    assert_eq!(served, serde_json::from_str::<Value>(KEPT).unwrap());
}

#[tokio::test]
async fn toolgate_serves_its_own_management_as_tools() {
    let saas = Saas::new().await;
    let managed = saas.replica().await;
    saas.write("operator.token", &managed.token);
    let url = format!("{}/api/openapi.json", managed.admin_url());
    let source =
        json!({"openapi": url, "base_url": managed.admin_url(), "credential": {"bearer": {"file": "operator.token"}}});
    let front = World::gateway(&saas, json!({"manage": {"auth": "anonymous", "sources": [source]}})).await;
    assert_eq!(front.list("manage").await.tool_names().len(), KEPT.matches("operationId").count());

    front.call("manage", "putTenant", json!({"id": "acme", "body": saas.tenant("by-a-tool")})).await.success();
    assert_eq!(saas.secret_sent(&managed, "acme").await.unwrap(), "by-a-tool");
    front.call("manage", "listTenants", json!({"limit": 1})).await.success();
    front.call("manage", "deleteTenant", json!({"id": "acme"})).await.success();
    assert_eq!(saas.secret_sent(&managed, "acme").await, None);
}

#[tokio::test]
#[ignore = "needs Python"]
async fn schemathesis_finds_no_fault() {
    let mut saas = Saas::new().await;
    with_connections_and_approvals(&mut saas);
    // With a default for each value, a generated body can make a tenant.
    let mut settings = saas.settings(json!({}));
    let auth = json!({"issuers": ["corp"], "claims": {}, "api_keys": true});
    settings["templates"]["plain"] = json!({"server": saas.server(json!({"auth": auth}))});
    let replica = saas.replica_with(json!({}), settings).await;
    replica.expect(201, "PUT tenants/acme", saas.tenant("hush")).await;
    super::support::connect_ann(&saas, &replica, "acme").await;
    replica.new_key("acme").await;
    link_in(&saas.refund(&replica, "acme", 1).await);

    let mut command = tokio::process::Command::new("schemathesis");
    command.current_dir(saas.folder()).arg("--config-file").arg(peer_path("management/schemathesis.toml"));
    command.args(["run", &format!("{}/api/openapi.json", replica.admin_url())]).env("TOKEN", &replica.token);
    let output = command.kill_on_drop(true).output().await.unwrap();
    assert!(
        output.status.success(),
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    assert!(!replica.log().contains("panicked"));
}
