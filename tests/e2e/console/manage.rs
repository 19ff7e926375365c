//! The management pages in Chromium. The steps and their assertions are in `tests/peers/console/manage`.

use serde_json::json;
use toolgate_tests::{PUBLIC_URL, World, run_peer};

use super::support::{Console, MARKUP, for_platform_team};

#[tokio::test]
#[ignore = "needs node and chromium"]
async fn an_operator_manages_tenants_keys_and_blocks_and_reads_usage() {
    let world = World::new().await;
    let source = json!({"base_url": {"value": "base_url"}, "credential": {"bearer": {"value": "api_token"}}});
    let template = json!({
        "values": {
            "base_url": {"hosts": ["127.0.0.1"]},
            "api_token": {"secret": true, "description": MARKUP},
            "refund_limit": {"default": 100, "description": "The largest refund that needs no approval"},
        },
        "server": {
            "auth": {"issuers": ["corp"], "api_keys": true, "claims": {"tenant": {"value": "id"}}},
            "sources": [world.source(source)],
            "allow": [{"when": "!has(args.body) || args.body.amount <= values.refund_limit"}],
        },
    });
    let config = json!({
        "admin_listen": "127.0.0.1:0",
        "database": {"file": "toolgate.db"},
        "console": for_platform_team(),
        "management": for_platform_team(),
        "templates": {"customer": template},
    });
    let gateway = world.gateway_with(json!({}), config).await;
    let token = |path, group| world.issuer.token(json!({"aud": format!("{PUBLIC_URL}/{path}"), "groups": [group]}));

    let job = json!({
        "url": gateway.admin,
        "gateway": gateway.url("acme").trim_end_matches("/server/acme"),
        "upstream": world.api.url,
        "operator": token("console", "platform"),
        "manager": token("management", "platform"),
        "outsider": token("management", "sales"),
        "markup": MARKUP,
    });
    run_peer("console/manage/pages.ts", &job).await;

    assert_eq!(world.api.take()[0].header("authorization"), Some("Bearer the-next-secret"));
}

#[tokio::test]
#[ignore = "needs node and chromium"]
async fn without_management_none_of_it_shows() {
    let console = Console::start(json!({})).await;

    run_peer("console/manage/off.ts", &json!({"url": console.url})).await;
}
