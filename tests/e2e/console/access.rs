//! Who gets to the console, and what its replies ask of a browser.

use std::path::Path;

use http::Method;
use serde_json::json;
use toolgate_tests::{Reply, World};

use super::support::{Console, for_platform_team};

const API_PATHS: [&str; 6] = [
    "/api/servers",
    "/api/servers/acme",
    "/api/servers/acme/tools",
    "/api/servers/acme/tool?tool=getOrder",
    "/api/calls",
    "/api/history",
];

#[tokio::test]
async fn off_loopback_and_without_auth_only_metrics_are_served() {
    let console = Console::start(json!({"admin_listen": "0.0.0.0:0"})).await;

    assert_eq!(console.get("/metrics").await.status, 200);
    for path in API_PATHS.into_iter().chain(["/", "/main.js"]) {
        let reply = console.get(path).await;
        assert!(reply.status == 404 && reply.body.contains("console.auth"), "{path}: {reply:?}");
    }
    assert_eq!(console.try_call("odd", "marked", json!({})).await.status, 404);
    assert_eq!(console.world.api.count(), 0);
}

#[tokio::test]
async fn on_loopback_it_answers_only_its_own_page_on_a_loopback_host() {
    let console = Console::start(json!({})).await;
    let cases: [(&[(&str, &str)], u16); 10] = [
        (&[], 200),
        (&[("origin", &console.url)], 200),
        (&[("host", "localhost:9090"), ("origin", "http://localhost:9090")], 200),
        (&[("host", "[::1]:9090")], 200),
        (&[("host", "rebound.example"), ("origin", "http://rebound.example")], 403),
        (&[("host", "mcp.example")], 403),
        (&[("origin", "http://127.0.0.1:1")], 403),
        (&[("origin", "null")], 403),
        (&[("origin", "http://bücher.example")], 403),
        (&[("origin", &console.url), ("origin", "https://other.example")], 403),
    ];
    for (headers, status) in cases {
        for path in ["/", "/api/servers"] {
            let reply = console.send(Method::GET, path, headers, "").await;
            assert_eq!((reply.status, reply.header("access-control-allow-origin")), (status, ""), "{headers:?}");
        }
    }
    let from_elsewhere = console.try_call("odd", "marked", json!({})).header("origin", "https://other.example");
    assert_eq!((from_elsewhere.await.status, console.world.api.count()), (403, 0));
}

#[tokio::test]
async fn with_auth_only_a_token_for_the_console_opens_the_api() {
    for address in ["127.0.0.1:0", "0.0.0.0:0"] {
        let console = Console::start(json!({"admin_listen": address, "console": for_platform_team()})).await;
        let tenants = console.world.token("acme", json!({"groups": ["platform"], "scope": "read"}));
        let cases = [
            (String::new(), 401),
            ("Bearer nonsense".into(), 401),
            (format!("Bearer {tenants}"), 401),
            (format!("Bearer {}", console.console_token("sales")), 403),
            (format!("Bearer {}", console.console_token("platform")), 200),
            (format!("bearer {}", console.console_token("platform")), 200),
        ];
        for (authorization, status) in &cases {
            for path in API_PATHS {
                let reply = console.send(Method::GET, path, &[("authorization", authorization)], "").await;
                let challenge = if *status == 200 { "" } else { r#"Bearer realm="toolgate console""# };
                assert_eq!((reply.status, reply.header("www-authenticate")), (*status, challenge), "{path}");
            }
        }
        assert_eq!(console.try_call("odd", "marked", json!({})).await.status, 401);
        for path in ["/", "/metrics"] {
            assert_eq!(console.get(path).await.status, 200, "{path}");
        }
    }
}

#[tokio::test]
async fn the_consoles_token_is_never_the_callers() {
    let console = Console::start(json!({"console": for_platform_team()})).await;
    // Even one that the server would accept.
    let audiences = ["https://mcp.example/console", "https://mcp.example/server/acme"];
    let both = json!({"aud": audiences, "groups": ["platform"], "tenant": "acme", "scope": "read", "sub": "operator"});
    let call = console.try_call("acme", "getOrder", json!({"id": 1})).token(&console.world.issuer.token(both));

    let alone = call.clone().await;
    assert!(alone.status == 401 && alone.header("www-authenticate").contains("/server/acme"), "{alone:?}");
    assert_eq!(console.world.api.count(), 0);

    call.header("toolgate-caller-authorization", &format!("Bearer {}", console.acme_token("read"))).await.success();
    assert_eq!(console.gateway.audit(2).await[1]["subject"], "user-1");
    assert!(!format!("{:?}", console.world.api.take_one()).contains("eyJ"));
}

#[tokio::test]
async fn auth_that_cannot_work_or_names_nobody_is_refused() {
    let world = World::new().await;
    let of_any_tenant = json!({"issuers": ["corp"], "audiences": ["api://tools"], "claims": {}});
    let cases = [
        (json!({"console": for_platform_team()}), "`admin_listen`"),
        (json!({"admin_listen": "127.0.0.1:0", "console": {"auth": {"issuers": ["corp"]}}}), "`claims`"),
        (json!({"admin_listen": "127.0.0.1:0", "console": {"auth": of_any_tenant}}), "`claims`"),
    ];
    for (changes, fragment) in cases {
        let output = world.run(&world.config(json!({"a": world.server(json!({}))}), changes), "check", &[]).await;
        assert!(output.code == 1 && format!("{output:?}").contains(fragment), "{output:?}");
    }
}

#[tokio::test]
async fn every_file_of_the_page_is_served_under_a_strict_policy() {
    let console = Console::start(json!({})).await;
    let assert_strict = |reply: &Reply| {
        let policy = reply.header("content-security-policy");
        for directive in ["default-src 'none'", "script-src 'self';", "frame-ancestors 'none'", "trusted-types 'none'"]
        {
            assert!(policy.contains(directive) && !policy.contains("unsafe"), "{policy}");
        }
        assert_eq!((reply.header("x-content-type-options"), reply.header("cache-control")), ("nosniff", "no-store"));
    };
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../gateway/src/admin/console");
    let paths = [&folder, &folder.join("manage")].map(|folder| folder.read_dir().unwrap());
    let paths = paths.into_iter().flatten().map(|file| file.unwrap().path());
    for path in paths.filter(|path| path.is_file() && !path.ends_with("types.js")) {
        let name = path.strip_prefix(&folder).unwrap().to_str().unwrap();
        let reply = console.get(&format!("/{name}")).await;
        let kind = name.rsplit_once('.').unwrap().1.replace("js", "javascript");
        assert!(reply.status == 200 && reply.header("content-type").contains(&kind), "{name}: {reply:?}");
        assert_strict(&reply);
    }
    for path in ["/", "/api/servers", "/api/nothing", "/nothing"] {
        assert_strict(&console.get(path).await);
    }
    assert_eq!(console.send(Method::POST, "/", &[], "").await.status, 405);
    assert_eq!(console.gateway.get("/api/servers").await.status, 404);
}
