//! An approval from end to end, with an official client and a real browser.

use serde_json::json;
use toolgate_tests::{free_port, run_peer};

use super::support::Company;

#[tokio::test]
#[ignore = "needs node and chromium"]
async fn one_persons_client_asks_a_second_person_approves_and_the_call_runs_once() {
    let world = Company::new().await;
    let settings =
        json!({"listen": format!("127.0.0.1:{}", free_port()), "public_url": null, "branding": {"name": "Acme"}});
    let gateway = world.gateway_with(world.servers(json!({})), settings).await;
    run_peer("governance/approve.ts", &json!({"url": gateway.base, "provider": world.provider.api.url})).await;
    assert_eq!(world.api.take_one().json(), json!({"amount": 900}));
}
