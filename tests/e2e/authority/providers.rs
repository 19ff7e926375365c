//! Tokens shaped as each provider issues them, with the settings that `docs/reference/providers.md` gives for it.

use jsonwebtoken::Algorithm;
use serde_json::{Value, json};
use toolgate_tests::{Issuer, UNKNOWN_TOOL, World, assert_has, merged, names, order};

use super::support::status;

struct Provider {
    url: &'static str,
    settings: Value,
    auth: Value,
    rule: Value,
    access_token: Value,
    /// Changes to the access token, after which the rule no longer applies.
    lesser: Value,
    /// Changes that make it the provider's ID token, with an audience that would pass.
    id_token: Option<Value>,
}

fn providers() -> [(&'static str, Provider); 6] {
    let keycloak = Provider {
        url: "https://keycloak.example/realms/corp",
        settings: json!({}),
        auth: json!({"audiences": ["toolgate"]}),
        rule: json!({"scopes": ["orders:read"], "claims": {"/realm_access/roles": "support"}}),
        access_token: json!({
            "aud": ["toolgate", "account"], "typ": "Bearer", "azp": "agent", "nonce": "n",
            "scope": "openid orders:read", "realm_access": {"roles": ["offline_access", "support"]},
        }),
        lesser: json!({"realm_access": {"roles": []}, "resource_access": {"other": {"roles": ["support"]}}}),
        id_token: Some(json!({"typ": "ID", "scope": null, "nonce": null})),
    };
    let entra = Provider {
        url: "https://entra.example/tenant-id/v2.0",
        settings: json!({}),
        auth: json!({"audiences": ["api-client-id"], "claims": {"tid": "tenant-id"}}),
        rule: json!({"scopes": ["Orders.Read"], "claims": {"roles": "Support"}}),
        access_token: json!({
            "aud": "api-client-id", "ver": "2.0", "tid": "tenant-id", "oid": "object-id", "nbf": 1,
            "scp": "Orders.Read User.Read", "roles": ["Support"],
        }),
        lesser: json!({"scp": "User.Read"}),
        id_token: Some(json!({"scp": null, "nonce": "n"})),
    };
    let okta = Provider {
        url: "https://okta.example/oauth2/default",
        settings: json!({}),
        auth: json!({"audiences": ["api://default"]}),
        rule: json!({"scopes": ["orders:read"]}),
        access_token: json!({"aud": "api://default", "ver": 1, "cid": "agent", "scp": ["openid", "orders:read"]}),
        lesser: json!({"scp": ["openid"]}),
        id_token: Some(json!({"scp": null, "at_hash": "h"})),
    };
    let auth0 = Provider {
        url: "https://auth0.example/",
        settings: json!({}),
        auth: json!({"claims": {"org_id": "org_1"}}),
        rule: json!({"claims": {"permissions": "orders:read", "https://corp.example/team": "support"}}),
        access_token: json!({
            "aud": ["https://mcp.example/server/auth0", "https://auth0.example/userinfo"], "sub": "auth0|1",
            "scope": "openid", "permissions": ["orders:read"], "org_id": "org_1", "https://corp.example/team": "support",
        }),
        lesser: json!({"permissions": []}),
        id_token: Some(json!({"scope": null, "nonce": "n"})),
    };
    let cognito = Provider {
        url: "https://cognito.example/eu-west-1_Pool",
        settings: json!({"audience_claim": "client_id"}),
        auth: json!({"audiences": ["app-client"]}),
        rule: json!({"scopes": ["orders/read"], "claims": {"cognito:groups": "support"}}),
        access_token: json!({
            "client_id": "app-client", "token_use": "access", "scope": "orders/read", "cognito:groups": ["support"],
        }),
        lesser: json!({"cognito:groups": null}),
        id_token: Some(json!({"token_use": "id", "scope": null})),
    };
    let kubernetes = Provider {
        url: "https://kubernetes.example",
        settings: json!({}),
        auth: json!({"audiences": ["toolgate"]}),
        rule: json!({"claims": {"/kubernetes.io/namespace": "agents"}}),
        access_token: json!({
            "aud": ["toolgate"], "sub": "system:serviceaccount:agents:bot",
            "kubernetes.io": {"namespace": "agents", "serviceaccount": {"name": "bot"}},
        }),
        lesser: json!({"kubernetes.io": {"namespace": "default"}}),
        id_token: None,
    };
    [
        ("keycloak", keycloak),
        ("entra", entra),
        ("okta", okta),
        ("auth0", auth0),
        ("cognito", cognito),
        ("k8s", kubernetes),
    ]
}

#[tokio::test]
async fn each_providers_access_token_opens_its_own_server_and_its_id_token_does_not() {
    let (world, mut signer) = (World::new().await, Issuer::new("", Algorithm::RS256));
    world.write("rsa.json", signer.jwks().to_string());
    let (mut issuers, mut servers) = (json!({}), json!({}));
    for (name, provider) in providers() {
        issuers[name] = merged(json!({"url": provider.url, "jwks_file": "rsa.json"}), provider.settings);
        let auth = merged(json!({"issuers": [name]}), provider.auth);
        servers[name] = world.server(json!({"auth": auth, "allow": [provider.rule]}));
    }
    let gateway = world.gateway_with(servers, json!({"issuers": issuers})).await;

    for (name, provider) in providers() {
        signer.url = provider.url.into();
        let token = |changes: Value| signer.token(merged(provider.access_token.clone(), changes));
        let good = token(json!({}));
        gateway.call(name, "getOrder", order()).token(&good).await.success();
        assert_eq!(names(&gateway.list(name).token(&token(provider.lesser)).await), "", "{name}");
        if let Some(changes) = provider.id_token {
            let reply = gateway.list(name).token(&token(changes)).await;
            assert_has(reply.header("www-authenticate"), "not a bearer access token");
        }
        for (other, _) in providers().into_iter().filter(|(other, _)| *other != name) {
            assert_eq!(status(&gateway, other, &good).await, 401, "{name} at {other}");
        }
    }
}

#[tokio::test]
async fn groups_that_entra_left_out_count_against_the_caller() {
    let world = World::new().await;
    let rules = json!({
        "allow": [{"tools": {"names": ["getOrder", "deleteOrder", "listOrders"]}}, {"claims": {"groups": "staff"}}],
        "deny": [
            {"tools": {"names": ["deleteOrder"]}, "claims": {"groups": "contractors"}},
            {"tools": {"names": ["getOrder"]}, "when": "has(claims.groups) && 'contractors' in claims.groups"},
        ],
    });
    let gateway = world.gateway(json!({"a": world.server(rules)})).await;

    for overage in [json!({"_claim_names": {"groups": "src1"}}), json!({"hasgroups": true})] {
        let token = world.token("a", overage);
        assert_eq!(names(&gateway.list("a").token(&token).await), "getOrder listOrders");
        assert_eq!(gateway.call("a", "deleteOrder", order()).token(&token).await.error(), UNKNOWN_TOOL);
        assert_has(
            &gateway.call("a", "getOrder", order()).token(&token).await.failure(),
            "left the claim `groups` out",
        );
    }
    assert_eq!(world.api.count(), 0);
    let in_no_group = world.token("a", json!({}));
    for tool in ["getOrder", "deleteOrder"] {
        gateway.call("a", tool, order()).token(&in_no_group).await.success();
    }
}
