//! The dashboard and the alerts ask for what the gateway exports.

use serde_json::{Value, json};
use toolgate_tests::{RedisServer, World, with_admin};

use super::programs::{CHART, read_yaml};

#[tokio::test]
async fn the_dashboard_and_the_alerts_name_only_metrics_that_exist() {
    let world = World::new().await;
    // A store has its metric whether or not it answers.
    let changes = with_admin(
        json!({"store": world.store(&RedisServer::new(world.folder()).url()), "database": {"file": "toolgate.db"}}),
    );
    let gateway = world.gateway_with(json!({"a": world.open_server(json!({}))}), changes).await;
    gateway.call("a", "listOrders", json!({"tenant": "t"})).await.success();
    gateway.audit(1).await;
    let scrape = gateway.http.get(format!("{}/metrics", gateway.admin.as_ref().unwrap())).send().await.unwrap();
    let scrape = scrape.text().await.unwrap();
    let exported: Vec<&str> = scrape.lines().filter_map(|line| line.split(['{', ' ']).next()).collect();

    for file in ["dashboard.json", "alerts.yaml"] {
        let content: Value = read_yaml(format!("{CHART}/monitoring/{file}"));
        let text = content.to_string();
        let words = text.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
        let named: Vec<&str> = words.filter(|word| word.starts_with("toolgate_")).collect();
        assert!(!named.is_empty());
        for name in named {
            assert!(exported.contains(&name), "{file} names {name}, which is not in:\n{scrape}");
        }
    }
}
