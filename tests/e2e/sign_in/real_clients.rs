//! Real clients, the conformance suite and Chromium, with an oidc-provider that refuses registration and `resource`.

use serde_json::{Value, json};
use toolgate_tests::sign_in::{Browser, RealProvider, form_of};
use toolgate_tests::{Gateway, Reply, World, assert_has, free_port, merged, order, run_peer};

const LOGO: &str =
    r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 2 2"><circle cx="1" cy="1" r="1" fill="#c2410c"/></svg>"##;

struct Company {
    world: World,
    gateway: Gateway,
    provider: RealProvider,
}

impl Company {
    async fn start(changes: Value) -> Self {
        let listen = format!("127.0.0.1:{}", free_port());
        let provider = RealProvider::start(&listen).await;
        let issuer = &provider.url;

        let world = World::new().await;
        world.write("client.secret", "secret");
        world.write("logo.svg", LOGO);
        let suite = json!({"client_id": "suite", "redirect_uris": ["http://127.0.0.1/callback"], "server": "orders"});
        let login = json!({"client_id": "toolgate", "client_secret": {"file": "client.secret"}});
        let issuers = json!({
            "corp": {"url": issuer, "login": merged(login.clone(), json!({"clients": [suite]}))},
            "down": {"url": format!("{issuer}/nowhere"), "login": login},
        });
        let server =
            |issuer: &str, claims: Value| world.server(json!({"auth": {"issuers": [issuer], "claims": claims}}));
        let servers = json!({
            "orders": server("corp", json!({})),
            "closed": server("corp", json!({"groups": "finance"})),
            "stranded": server("down", json!({})),
        });
        let settings =
            json!({"listen": listen, "public_url": null, "issuers": issuers, "database": {"file": "toolgate.db"}});
        let gateway = world.gateway_with(servers, merged(settings, changes)).await;
        Self { world, gateway, provider }
    }

    /// What a client is told.
    fn job(&self, changes: Value) -> Value {
        merged(json!({"url": self.gateway.url("orders"), "home": self.world.folder().join("home")}), changes)
    }

    async fn at_provider(&self, path: &str) -> Reply {
        Reply::read(self.gateway.http.get(format!("{}{path}", self.provider.url)).send().await.unwrap()).await
    }

    async fn assert_grants(&self, expected: &[&str]) {
        assert_eq!(serde_json::from_str::<Vec<String>>(&self.at_provider("/grants").await.body).unwrap(), expected);
    }

    async fn assert_calls_of_ann(&self, count: usize) {
        let targets: Vec<String> = self.world.api.take().into_iter().map(|seen| seen.target).collect();
        assert_eq!(targets, vec!["/tenants/acme/orders/7"; count]);
        let audit = self.gateway.audit(count).await;
        assert!(audit.iter().any(|record| record["subject"] == "ann"), "{audit:?}");
    }
}

/// The agent's access token is spoilt before its call, so that it has to refresh.
async fn an_agent_signs_in_refreshes_and_calls(agent: &str, client_id: &str) {
    let company = Company::start(json!({})).await;
    let report = run_peer("sign_in/programs.ts", &company.job(json!({"client": agent}))).await;
    assert_eq!(report["clientIds"], json!([client_id]));

    let credentials = company.world.folder().join(format!("home/.{agent}/.credentials.json"));
    let spoilt = std::fs::read_to_string(&credentials).unwrap().replace("tg_at_", "tg_at_x");
    std::fs::write(credentials, spoilt).unwrap();
    let calls = json!([{"server": "orders", "tool": "getOrder", "arguments": order()}]);
    let job = json!({"agent": agent, "servers": {"orders": company.gateway.url("orders")}, "calls": calls});
    run_peer("agents/run.ts", &company.job(job)).await;
    company.assert_calls_of_ann(1).await;
    let grants = company.at_provider("/grants").await.body;
    assert_has(&grants, r#"["authorization_code","refresh_token""#);
}

#[tokio::test]
#[ignore = "needs node"]
async fn claude_code_goes_from_the_url_to_a_call_and_refreshes() {
    an_agent_signs_in_refreshes_and_calls("claude", "https://claude.ai/oauth/claude-code-client-metadata").await;
}

#[tokio::test]
#[ignore = "needs node"]
async fn codex_goes_from_the_url_to_a_call_and_refreshes() {
    an_agent_signs_in_refreshes_and_calls("codex", "https://chatgpt.com/oauth/codex/client.json").await;
}

#[tokio::test]
#[ignore = "needs node"]
async fn mcp_remote_goes_from_the_url_to_a_listing() {
    let company = Company::start(json!({})).await;
    let report = run_peer("sign_in/programs.ts", &company.job(json!({"client": "mcp-remote"}))).await;
    assert_has(report["output"].as_str().unwrap(), r#""name": "getOrder""#);
    company.assert_grants(&["authorization_code"]).await;
}

#[tokio::test]
#[ignore = "needs node"]
async fn the_inspector_goes_from_the_url_to_a_call() {
    let company = Company::start(json!({})).await;
    run_peer("sign_in/programs.ts", &company.job(json!({"client": "inspector"}))).await;
    company.assert_calls_of_ann(1).await;
}

#[tokio::test]
#[ignore = "needs node"]
async fn the_typescript_sdk_goes_from_the_url_to_a_call_and_refreshes_at_the_provider() {
    let company = Company::start(json!({})).await;
    run_peer("sign_in/sdk.ts", &company.job(json!({}))).await;
    company.assert_calls_of_ann(2).await;
    company.assert_grants(&["authorization_code", "refresh_token"]).await;
}

#[tokio::test]
#[ignore = "needs node and python"]
async fn the_python_sdk_goes_from_the_url_to_a_call() {
    let company = Company::start(json!({})).await;
    run_peer("sign_in/sdk.py", &company.job(json!({}))).await;
    company.assert_calls_of_ann(1).await;
}

#[tokio::test]
#[ignore = "needs node"]
async fn the_provider_of_these_tests_refuses_registration_and_resource() {
    let company = Company::start(json!({})).await;
    let metadata = company.at_provider("/.well-known/openid-configuration").await.message();
    assert_eq!((&metadata["issuer"], &metadata["registration_endpoint"]), (&json!(company.provider.url), &Value::Null));
    let query = json!({
        "client_id": "toolgate", "response_type": "code", "scope": "openid", "resource": company.gateway.url("orders"),
    });
    let mut browser = Browser::new("ann", &[], &[&company.provider.url]);
    let page = browser.open(&format!("{}/auth?{}", company.provider.url, form_of(&query))).await;
    assert_eq!(page.told("error").as_deref(), Some("invalid_target"), "{page:?}");
}

#[tokio::test]
#[ignore = "needs node"]
async fn the_conformance_suites_authorization_scenarios_pass() {
    let company = Company::start(json!({})).await;
    let job = company.job(json!({"issuer": company.gateway.base, "clientId": "suite", "port": free_port()}));
    let report = run_peer("sign_in/conformance.ts", &job).await;
    for line in ["✓ authorization-server-metadata-endpoint: 2 passed", "✓ authorization-code-grant: 1 passed"] {
        assert_has(report.as_str().unwrap(), line);
    }
}

#[tokio::test]
#[ignore = "needs node and chromium"]
async fn the_pages_work_by_keyboard_and_fit_a_phone_with_and_without_branding() {
    let branded = json!({"branding": {"name": "Acme", "logo": "logo.svg"}});
    for (changes, brand, has_logo) in [(json!({}), "toolgate", false), (branded, "Acme", true)] {
        let company = Company::start(changes).await;
        run_peer("sign_in/pages.ts", &json!({"url": company.gateway.base, "brand": brand, "hasLogo": has_logo})).await;
        // One for the sign-in that was allowed, and one for the person who was not admitted.
        company.assert_grants(&["authorization_code"; 2]).await;
    }
}
