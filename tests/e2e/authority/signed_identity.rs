//! The JWT in which the gateway tells an API who is calling.

use jsonwebtoken::jwk::JwkSet;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::{Value, json};
use toolgate_core::caller::now;
use toolgate_tests::{Gateway, Issuer, PUBLIC_URL, World, order};

async fn start(world: &World, algorithms: &[Algorithm], settings: Value) -> Gateway {
    let write = |algorithm: &Algorithm| json!({"file": world.write(&format!("{algorithm:?}.pem"), Issuer::new("", *algorithm).pem)});
    let server = world.server(json!({"sources": [world.source(json!({"credential": {"signed_identity": settings}}))]}));
    let keys: Vec<Value> = algorithms.iter().map(write).collect();
    world.gateway_with(json!({"a": server}), json!({"signing_keys": keys})).await
}

/// Calls a tool, and checks the JWT as an API would.
async fn identity(world: &World, gateway: &Gateway, tool: &str, claims: Value) -> (Algorithm, Value) {
    gateway.call("a", tool, order()).token(&world.token("a", claims)).await.success();
    let seen = world.api.take_one();
    let token = seen.header("authorization").unwrap().strip_prefix("Bearer ").unwrap();
    let published: JwkSet = serde_json::from_str(&gateway.get("/.well-known/jwks.json").await.body).unwrap();
    let header = jsonwebtoken::decode_header(token).unwrap();
    let key = DecodingKey::from_jwk(published.find(&header.kid.unwrap()).unwrap()).unwrap();
    let mut validation = Validation::new(header.alg);
    validation.validate_aud = false;
    (header.alg, jsonwebtoken::decode(token, &key, &validation).unwrap().claims)
}

#[tokio::test]
async fn it_names_the_caller_server_and_tool_and_verifies_against_the_published_keys() {
    let world = World::new().await;
    for algorithm in [Algorithm::ES256, Algorithm::ES384, Algorithm::EdDSA, Algorithm::RS256] {
        let gateway = start(&world, &[algorithm], json!({"claims": ["org", "absent"]})).await;
        for (subject, tool) in [("ann", "getOrder"), ("bob", "getOrder"), ("ann", "deleteOrder")] {
            let own = json!({"sub": subject, "org": "acme", "email": "not copied"});
            let (used, claims) = identity(&world, &gateway, tool, own).await;
            let expected = json!({
                "iss": PUBLIC_URL, "aud": world.api.url, "sub": subject, "server": "a", "tool": tool, "org": "acme",
                "sub_id": {"format": "iss_sub", "iss": world.issuer.url, "sub": subject},
                "iat": claims["iat"], "exp": claims["iat"].as_u64().unwrap() + 60,
            });
            assert_eq!((used, claims), (algorithm, expected));
        }
    }
}

#[tokio::test]
async fn the_first_key_signs_all_are_published_and_the_callers_expiry_caps_it() {
    let world = World::new().await;
    let settings = json!({"audience": "orders", "lifetime": "1h"});
    let gateway = start(&world, &[Algorithm::EdDSA, Algorithm::ES256], settings).await;
    let expiry = now() + 600;

    let (used, claims) = identity(&world, &gateway, "getOrder", json!({"exp": expiry})).await;
    assert_eq!((used, &claims["aud"], &claims["exp"]), (Algorithm::EdDSA, &json!("orders"), &json!(expiry)));
    let published = gateway.get("/.well-known/jwks.json").await;
    assert_eq!(published.message()["keys"].as_array().unwrap().len(), 2);
    assert!(!published.body.contains("\"d\""), "{}", published.body);
}
