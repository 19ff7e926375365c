//! Tokens that a client gets for itself, without `sub`.

use serde_json::{Value, json};
use toolgate_tests::{World, get_order, merged, names};

use super::support::status;

fn of_client(world: &World, id: &str, claims: Value) -> String {
    let mut claims = merged(json!({"client_id": id}), claims);
    claims.as_object_mut().unwrap().entry("sub").or_insert(Value::Null);
    claims["aud"] = "https://mcp.example/server/a".into();
    world.issuer.token(claims)
}

#[tokio::test]
async fn a_client_is_a_caller_of_its_own_whatever_users_are_named() {
    let world = World::new().await;
    let limits = json!({"rate_limits": [{"per": "caller", "requests": 1, "window": "1h"}]});
    let gateway = world.gateway(json!({"a": world.server(limits)})).await;
    let of_user = |sub: &str| world.token("a", json!({"sub": sub, "client_id": "job"}));
    let callers = [
        (of_client(&world, "job", json!({})), "client_id:job"),
        (of_client(&world, "other", json!({"client_team": "a", "scope": ["read"], "iat": 1})), "client_id:other"),
        (of_user("job"), "job"),
        (of_user("via_client:job:x"), "sub:via_client:job:x"),
        (of_user("client_id:job"), "sub:client_id:job"),
        (of_user("sub:client_id:job"), "sub:sub:client_id:job"),
    ];
    for (token, _) in &callers {
        get_order(&gateway, "a").token(token).await.success();
    }
    for (record, (_, subject)) in gateway.audit(callers.len()).await.iter().zip(&callers) {
        assert_eq!(record["subject"], *subject);
    }
    assert_eq!(get_order(&gateway, "a").token(&of_client(&world, "job", json!({"jti": "2"}))).await.status, 429);
}

#[tokio::test]
async fn a_users_token_does_not_pass_for_its_clients() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"a": world.server(json!({}))})).await;
    for claims in [
        json!({"sub": ""}),
        json!({"sub": 7}),
        json!({"email": "ann@example.com"}),
        json!({"auth_time": 1}),
        json!({"Username": "ann"}),
        json!({"userId": 7}),
        json!({"cognito:username": "ann"}),
        json!({"ext": {"person": "ann"}}),
        json!({"grant_type": "password"}),
        json!({"client_id": ""}),
        json!({"client_id": ["job"]}),
    ] {
        assert_eq!(status(&gateway, "a", &of_client(&world, "job", claims.clone())).await, 401, "{claims}");
    }
}

#[tokio::test]
async fn a_rule_on_sub_grants_a_client_nothing_and_still_restricts_it() {
    let world = World::new().await;
    let rules = json!({
        "allow": [
            {"tools": {"names": ["createOrder"]}, "claims": {"sub": ["ann", "client_id:ann"]}},
            {"tools": {"names": ["getOrder", "deleteOrder"]}, "claims": {"client_id": ["ann", "job"]}},
        ],
        "deny": [{"tools": {"names": ["deleteOrder"]}, "claims": {"sub": "ann"}}],
    });
    let gateway = world.gateway(json!({"a": world.server(rules)})).await;
    assert_eq!(names(&gateway.list("a").token(&of_client(&world, "ann", json!({}))).await), "getOrder");
    assert!(names(&gateway.list("a").token(&of_client(&world, "job", json!({}))).await).contains("deleteOrder"));
}
