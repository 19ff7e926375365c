//! Tenants' values are sealed, and outlast a change of keys.

use serde_json::{Value, json};
use toolgate_tests::{assert_has, eventually};

use super::support::Saas;

fn with_keys(files: &[&str]) -> Value {
    json!({"state_keys": Vec::from_iter(files.iter().map(|file| json!({"file": file})))})
}

#[tokio::test]
async fn rotating_the_keys_loses_no_tenant_and_a_key_that_went_too_early_can_be_put_back() {
    let saas = Saas::new().await;
    saas.write("new.key", "new".repeat(16));
    saas.replica().await.expect(201, "PUT tenants/acme", saas.tenant("the-tenants-secret")).await;
    let files = ["toolgate.db", "toolgate.db-wal"].map(|name| std::fs::read(saas.folder().join(name)).unwrap());
    let stored = String::from_utf8_lossy(&files.concat()).into_owned();
    assert!(stored.contains("acme") && !stored.contains("the-tenants-secret") && !stored.contains(&saas.api.url));

    let mut too_early = saas.replica_with(json!({}), with_keys(&["new.key"])).await;
    assert_eq!(saas.secret_sent(&too_early, "acme").await, None);
    assert_has(too_early.show("tenants/acme").await["problem"].as_str().unwrap(), "`state_keys`");
    too_early.rewrite_config(saas.config(json!({}), saas.settings(with_keys(&["new.key", "state.key"]))));
    eventually("it is served", async || saas.secret_sent(&too_early, "acme").await.is_some()).await;
    assert_has(&too_early.gateway.log_with("tenant is sealed with the first").await, r#""resealed":1"#);

    let rotated = saas.replica_with(json!({}), with_keys(&["new.key"])).await;
    assert_eq!(saas.secret_sent(&rotated, "acme").await.unwrap(), "the-tenants-secret");
}
