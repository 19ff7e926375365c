//! Whose tokens open the management API.

use serde_json::{Value, json};
use toolgate_tests::sign_in::OAuthClient;
use toolgate_tests::{PUBLIC_URL, assert_has, merged};

use super::support::{Saas, send};

#[tokio::test]
async fn every_operation_refuses_every_other_token_and_is_absent_without_management() {
    let saas = Saas::new().await;
    let console = json!({"console": {"auth": {"issuers": ["corp"], "claims": {"groups": "platform"}}}});
    let replica = saas.replica_with(json!({}), console).await;
    let off = saas.replica_with(json!({}), json!({"management": null})).await;
    replica.expect(201, "PUT tenants/acme", saas.tenant("hush")).await;
    let audiences = ["/management", "/server/acme", "/console"].map(|path| format!("{PUBLIC_URL}{path}"));
    let unfit = [
        (401, saas.operator(json!({"aud": audiences[1]}))),
        (401, saas.operator(json!({"aud": audiences[2]}))),
        (401, saas.operator(json!({"aud": audiences[..2]}))),
        (401, replica.new_key("acme").await.1),
        (403, saas.operator(json!({"groups": ["staff"]}))),
    ];
    let document = send(replica.request("GET openapi.json", &Value::Null)).await.message();
    for (path, operations) in document["paths"].as_object().unwrap() {
        for method in operations.as_object().unwrap().keys() {
            let line = format!("{} {}", method.to_uppercase(), path["/api/".len()..].replace("{id}", "acme"));
            let reply = send(replica.request(&line, &Value::Null)).await;
            assert_eq!(reply.header("www-authenticate"), r#"Bearer realm="toolgate management""#, "{line}");
            for (status, token) in &unfit {
                assert_eq!(
                    send(replica.request(&line, &Value::Null).bearer_auth(token)).await.status,
                    *status,
                    "{line}"
                );
            }
            assert_has(off.expect(404, &line, Value::Null).await["message"].as_str().unwrap(), "is off");
        }
    }
    assert_eq!(replica.get("/api/tenants").await.status, 404);
    replica.expect(401, "GET servers", Value::Null).await;
    assert_eq!(replica.audit_events("request", 1).await[0]["subject"], "olga");
}

#[tokio::test]
async fn settings_that_would_let_other_tokens_in_are_refused() {
    let saas = Saas::new().await;
    let auth = |changes| json!({"auth": merged(json!({"issuers": ["corp"], "claims": {"groups": "x"}}), changes)});
    let claiming = |audience: &str| json!({"a": saas.server(auth(json!({"audiences": [audience]})))});
    let own = auth(json!({"audiences": ["api://ops"]}));
    for (servers, changes, cause) in [
        (claiming(&format!("{PUBLIC_URL}/management")), json!({"management": null}), "management API"),
        (claiming("api://ops"), json!({"management": own}), "management API"),
        (json!({}), json!({"management": own, "console": own}), "the console"),
        (json!({}), json!({"management": {"auth": {"issuers": ["corp"]}}}), "`claims`"),
        (json!({}), json!({"management": auth(json!({"api_keys": true}))}), "a key is for one server"),
        (json!({}), json!({"admin_listen": null}), "`admin_listen`"),
    ] {
        let config = saas.config(servers, saas.settings(changes));
        assert_has(&saas.run(&config, "check", &[]).await.failure(), cause);
    }
}

#[tokio::test]
async fn an_operator_signs_in_through_the_gateway_and_is_stopped_by_a_block() {
    let saas = Saas::new().await;
    saas.provider.set_person("pat", json!({"groups": ["platform"]}));
    let replica = saas.replica().await;
    let described = send(replica.http.get(format!("{}/sign-in.json", replica.admin_url()))).await.message();
    let resource = &described["management"]["login"]["resource"];
    assert_eq!(*resource, format!("{PUBLIC_URL}/management"));

    let client = OAuthClient::register(&replica).await;
    let flow = client.flow("", json!({"resource": resource}));
    let tokens = client.finish(&replica, &mut saas.browser("pat", &[&replica]), &flow).await;
    let put = || replica.request("PUT tenants/acme", &saas.tenant("hush")).bearer_auth(&tokens.access);
    assert_eq!(send(put()).await.status, 201);
    assert_eq!(replica.list("acme").token(&tokens.access).await.status, 401);
    assert_eq!(client.refresh(&replica, &tokens).await.status, 200);

    replica.expect(201, "POST blocks", json!({"issuer": "corp", "subject": "pat"})).await;
    assert_eq!(send(put()).await.status, 403);
}

#[tokio::test]
async fn a_tenant_cannot_take_an_audience_that_is_another_s() {
    let saas = Saas::new().await;
    let template = |auth| saas.server(json!({"auth": auth}));
    let named = template(json!({"issuers": ["corp"], "audiences": [{"value": "audience"}]}));
    let templates = json!({
        "named": {"values": {"audience": {}}, "server": named},
        "plain": {"server": template(json!({"issuers": ["corp"]}))},
    });
    let filed = template(json!({"issuers": ["corp"], "audiences": [format!("{PUBLIC_URL}/server/later")]}));
    let without_login = json!({"corp": {"url": saas.issuer.url}});
    let changes = json!({"templates": templates, "issuers": without_login});
    let replica = saas.replica_with(json!({"filed": filed}), changes).await;
    let with = |audience: &str| json!({"template": "named", "values": {"audience": audience}});
    replica.expect(201, "PUT tenants/plain", json!({"template": "plain"})).await;
    replica.expect(201, "PUT tenants/first", with("urn:first")).await;
    replica.expect(200, "PUT tenants/first", with("urn:first")).await;

    for path in ["server/plain", "server/second2", "console", "management", "approvals"] {
        replica.expect(422, "PUT tenants/second", with(&format!("{PUBLIC_URL}/{path}"))).await;
    }
    for (id, body) in [("second", with("urn:first")), ("later", json!({"template": "plain"}))] {
        assert_has(&replica.expect(422, &format!("PUT tenants/{id}"), body).await.to_string(), "would open both");
    }
    replica.expect(201, "PUT tenants/second", with(&format!("{PUBLIC_URL}/server/second"))).await;
}
