//! Assertions from the identity provider (ID-JAG).

use jsonwebtoken::Algorithm;
use serde_json::{Value, json};
use toolgate_core::caller::now;
use toolgate_tests::sign_in::{OAuthClient, SignInWorld, Tokens};
use toolgate_tests::{Answer, Gateway, Issuer, MockApi, PUBLIC_URL, Reply, merged};

use super::steps::*;

fn login() -> Value {
    json!({"clients": [{"client_id": "bot"}], "grants": [{"scopes": ["granted"], "claims": {}}]})
}

fn claims(changes: Value) -> Value {
    let resource = format!("{PUBLIC_URL}/server/a");
    merged(
        json!({"aud": PUBLIC_URL, "client_id": "bot", "resource": resource, "jti": "1", "exp": now() + 300}),
        changes,
    )
}

fn assertion(issuer: &Issuer, changes: Value) -> String {
    let mut issuer = issuer.clone();
    issuer.header.typ = Some("oauth-id-jag+jwt".into());
    issuer.token(claims(changes))
}

async fn redeem(gateway: &Gateway, assertion: &str, changes: Value) -> Reply {
    let form = json!({"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer", "assertion": assertion});
    OAuthClient::with_id("bot").post(gateway, "/token", merged(form, changes)).await
}

#[tokio::test]
async fn an_assertion_gives_a_token_for_its_server_and_scopes_alone() {
    let (world, gateway) = start(login()).await;
    let scoped = assertion(&world.issuer, json!({"scope": "read write"}));
    let tokens = Tokens::of(&redeem(&gateway, &scoped, json!({"scope": "read granted"})).await);
    assert_eq!((&*tokens.scope, &*tokens.refresh), ("read", ""));
    assert_eq!(status_with(&gateway, &tokens.access).await, 200);
    assert_eq!(gateway.list("b").token(&tokens.access).await.status, 401);

    let unscoped = assertion(&world.issuer, json!({"jti": "2"}));
    assert_eq!(Tokens::of(&redeem(&gateway, &unscoped, json!({})).await).scope, "granted");
    let as_bearer = assertion(&world.issuer, json!({"aud": format!("{PUBLIC_URL}/server/a")}));
    assert_eq!(status_with(&gateway, &as_bearer).await, 401);
}

#[tokio::test]
async fn an_assertion_works_once_across_replicas() {
    let (world, gateway) = start(login()).await;
    let other = replica(&world).await;
    for jti in 0..10 {
        let assertion = assertion(&world.issuer, json!({"jti": jti.to_string()}));
        let (here, there) =
            tokio::join!(redeem(&gateway, &assertion, json!({})), redeem(&other, &assertion, json!({})));
        let (won, lost) = if here.status == 200 { (here, there) } else { (there, here) };
        Tokens::of(&won);
        assert_refused(&lost, "invalid_grant");
    }
}

#[tokio::test]
async fn a_bad_assertion_is_refused_and_spends_nothing() {
    let (world, gateway) = start(login()).await;
    let mut other_key = Issuer::new(&world.issuer.url, Algorithm::ES256);
    other_key.header = world.issuer.header.clone();
    let wrong_claims = [
        json!({"iss": "https://another.example"}),
        json!({"aud": "https://another.example"}),
        json!({"aud": [PUBLIC_URL, "https://another.example"]}),
        json!({"client_id": "another"}),
        json!({"exp": 1}),
        json!({"exp": now() + 7 * 24 * 3600}),
        json!({"jti": null}),
        json!({"sub": ""}),
        json!({"cnf": {"jkt": "a"}}),
    ];
    let (untyped, wrongly_signed) = (world.issuer.token(claims(json!({}))), assertion(&other_key, json!({})));
    for bad in
        wrong_claims.map(|changes| assertion(&world.issuer, changes)).into_iter().chain([untyped, wrongly_signed])
    {
        assert_refused(&redeem(&gateway, &bad, json!({})).await, "invalid_grant");
    }
    let good = assertion(&world.issuer, json!({}));
    assert_refused(
        &redeem(&gateway, &good, json!({"resource": format!("{PUBLIC_URL}/server/b")})).await,
        "invalid_target",
    );
    assert_refused(&redeem(&gateway, &good, json!({"client_id": "unknown"})).await, "invalid_client");
    Tokens::of(&redeem(&gateway, &good, json!({})).await);
}

#[tokio::test]
async fn an_assertion_without_a_resource_opens_a_server_but_not_the_console() {
    let mut world = SignInWorld::new().await;
    world.login = merged(world.login.clone(), login());
    let settings =
        json!({"admin_listen": "127.0.0.1:0", "console": {"auth": {"issuers": ["corp"], "claims": {"sub": "user-1"}}}});
    let gateway = world.gateway_with(servers(&world), settings).await;
    let (open, console) = (assertion(&world.issuer, json!({"resource": null})), format!("{PUBLIC_URL}/console"));
    assert_refused(&redeem(&gateway, &open, json!({"resource": console})).await, "invalid_target");
    Tokens::of(&redeem(&gateway, &open, json!({"resource": format!("{PUBLIC_URL}/server/b")})).await);
    Tokens::of(&redeem(&gateway, &assertion(&world.issuer, json!({"resource": console, "jti": "2"})), json!({})).await);
}

#[tokio::test]
async fn an_assertion_is_no_way_around_a_document_that_asks_for_client_authentication() {
    let (world, gateway) = start(json!({"metadata_hosts": ["127.0.0.1"]})).await;
    let host = MockApi::start().await;
    let client = json!({"client_id": format!("{}/client.json", host.url)});
    let assertion = assertion(&world.issuer, client.clone());
    for (methods, status) in [(json!(["private_key_jwt"]), 401), (json!(["private_key_jwt", "none"]), 200)] {
        host.answer(Answer::json(merged(client.clone(), json!({"token_endpoint_auth_methods_supported": methods}))));
        assert_eq!(redeem(&gateway, &assertion, client.clone()).await.status, status);
    }
}
