//! The home page in a real browser.

use serde_json::{Value, json};
use toolgate_tests::sign_in::SignInWorld;
use toolgate_tests::{free_port, run_peer};

#[tokio::test]
#[ignore = "needs node and chromium"]
async fn the_home_page_works_by_keyboard_without_scripts_and_fits_a_phone() {
    let world = SignInWorld::new().await;
    let server = |instructions: &str| world.server(json!({"instructions": instructions}));
    let mut servers: Value = (0..20).map(|number| (format!("warehouse-{number:02}"), server("Stock levels"))).collect();
    servers["orders"] = server("Look up, create and refund the orders of your company.");
    let own_token = world.source(json!({"credential": {"user_token": {"help": "Look under Settings."}}}));
    servers["payroll"] = world.server(json!({"sources": [own_token]}));
    servers[format!("w{}", "W".repeat(120))] = server(&"W".repeat(500));
    let replica = world.gateway(servers.clone()).await;
    world.sign_in(&replica, "ann", "orders").await;
    world.sign_in(&replica, "ann", "payroll").await;

    let listen = format!("127.0.0.1:{}", free_port());
    let settings = json!({"listen": listen, "public_url": null, "branding": {"name": "Acme"}});
    let gateway = world.gateway_with(servers, settings).await;
    run_peer("sign_in/home.ts", &json!({"url": gateway.base, "provider": world.provider.api.url})).await;
}
