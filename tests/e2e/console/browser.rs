//! The page in Chromium. The steps and their assertions are in `tests/peers/console`.

mod trials;

use serde_json::{Map, Value, json};
use toolgate_tests::{Answer, World, merged, published, run_peer};

use super::support::{Console, MARKUP, for_platform_team};

async fn browse(console: &Console, script: &str, given: Value) {
    let tokens = json!({"reader": console.acme_token("read"), "writer": console.acme_token("read write")});
    run_peer(&format!("console/{script}.ts"), &merged(merged(json!({"url": console.url}), tokens), given)).await;
}

#[tokio::test]
#[ignore = "needs node and chromium"]
async fn an_operator_finds_what_is_wrong_and_sees_markup_as_text() {
    let console = Console::start(json!({})).await;
    console.world.api.answer(Answer::bytes("text/html", MARKUP));
    let token = console.world.token("acme", json!({"sub": MARKUP}));
    console.gateway.call("acme", "<b>tool</b>", json!({})).token(&token).await;

    browse(&console, "servers", json!({"markup": MARKUP})).await;
}

#[tokio::test]
#[ignore = "needs node and chromium"]
async fn an_operator_signs_in_views_as_a_caller_and_tries_calls() {
    let console = Console::start(json!({"console": for_platform_team()})).await;
    console.world.api.answer(Answer::json(json!({"id": 9_007_199_254_740_993_u64})));

    browse(&console, "calls", json!({"operator": console.console_token("platform")})).await;

    let sent: Vec<_> = console.world.api.take().iter().map(|it| format!("{} {}", it.method, it.target)).collect();
    assert_eq!(sent, ["GET /tenants/acme/orders/9007199254740993", "DELETE /tenants/acme/orders/2"]);
}

#[tokio::test]
#[ignore = "needs node and chromium"]
async fn no_double_click_or_repeated_key_confirms_or_repeats_a_write() {
    let console = Console::start(json!({})).await;

    browse(&console, "presses", json!({})).await;

    let sent: Vec<_> = console.world.api.take().iter().map(|it| format!("{} {}", it.method, it.target)).collect();
    assert_eq!(sent, ["DELETE /tenants/acme/orders/3", "POST /tenants/acme/orders", "POST /tenants/acme/orders"]);
}

#[tokio::test]
#[ignore = "needs node and chromium"]
async fn a_thousand_servers_are_paged_and_filtered() {
    let world = World::new().await;
    let servers: Map<_, _> = (0..1000).map(|it| (format!("tenant-{it:03}"), world.open_server(json!({})))).collect();

    browse(&Console::start_with(world, json!({"servers": servers})).await, "fleet", json!({})).await;
}

#[tokio::test]
#[ignore = "needs node, chromium and TOOLGATE_SPECS"]
async fn githubs_catalogue_is_paged_and_searched() {
    let (world, spec) = (World::new().await, published("github.json.gz"));
    let servers = json!({"github": world.open_server(json!({"openapi": world.write("github.json", spec)}))});

    browse(&Console::start_with(world, json!({"servers": servers})).await, "catalogue", json!({})).await;
}
