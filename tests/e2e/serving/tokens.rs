//! A token is checked on every request, and its scopes decide both the listing and the call.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::json;
use toolgate_core::caller::now;
use toolgate_tests::{Answer, Gateway, Issuer, LEGACY, MockApi, PUBLIC_URL, Rpc, World, assert_has, get_order, order};

use super::support::{create_order, scoped_server, set};

const METADATA_PATH: &str = "/.well-known/oauth-protected-resource/server/a";

#[tokio::test]
async fn a_challenge_leads_to_the_servers_metadata() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"a": scoped_server(&world), "open": world.open_server(json!({}))})).await;
    let in_query = format!("{}?access_token={}", gateway.url("a"), world.token("a", json!({})));
    let without_token = [
        gateway.rpc("a", "server/discover", json!({})),
        gateway.rpc("a", "initialize", json!({})).revision(LEGACY),
        gateway.list("a").raw_body("not even JSON"),
        gateway.list("a").header("authorization", "Basic YTpi"),
        gateway.list("a").header("authorization", "BearerToken abc"),
        Rpc::new(&gateway.http, &in_query, "tools/list", json!({})),
    ];
    for request in without_token {
        let reply = request.await;
        let challenge = reply.header("www-authenticate");
        assert!(reply.status == 401 && challenge.starts_with("Bearer ") && !challenge.contains("error"), "{reply:?}");
        assert_has(challenge, &format!(r#"resource_metadata="{PUBLIC_URL}{METADATA_PATH}""#));
        assert_has(challenge, r#"scope="read write""#);
    }
    let twice = Rpc::new(&gateway.http, &in_query, "tools/list", json!({})).token(&world.token("a", json!({})));
    for malformed in [gateway.list("a").header("authorization", "Bearer").await, twice.await] {
        assert_eq!(malformed.status, 400);
        assert_has(malformed.header("www-authenticate"), r#"error="invalid_request""#);
    }

    let expected = json!({
        "resource": format!("{PUBLIC_URL}/server/a"),
        "authorization_servers": [world.issuer.url],
        "bearer_methods_supported": ["header"],
        "scopes_supported": ["read", "write"],
    });
    assert_eq!(gateway.get(METADATA_PATH).await.message(), expected);
    assert_eq!(gateway.get("/.well-known/oauth-protected-resource/server/open").await.status, 404);
}

#[tokio::test]
async fn a_token_with_any_fault_is_invalid() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"a": world.server(json!({}))})).await;
    let (token, audience) = (|claims| world.token("a", claims), format!("{PUBLIC_URL}/server/a"));
    let (good, other) = (token(json!({})), token(json!({"sub": "someone-else"})));
    let part = |token: &str, index| token.split('.').nth(index).unwrap().to_owned();
    let mut namesake = Issuer::new(&world.issuer.url, Algorithm::ES256);
    namesake.header = world.issuer.header.clone();
    let symmetric = jsonwebtoken::encode(
        &Header { alg: Algorithm::HS256, ..world.issuer.header.clone() },
        &json!({"iss": world.issuer.url, "sub": "u", "aud": audience, "exp": now() + 600}),
        &EncodingKey::from_secret(world.issuer.jwk().to_string().as_bytes()).unwrap(),
    );

    // These come first, so that the good token is in the cache when its parts are used again.
    let within_leeway = [token(json!({"exp": now() - 1})), token(json!({"nbf": now() + 20}))];
    for token in [good.clone(), token(json!({"aud": ["other", audience]}))].iter().chain(&within_leeway) {
        assert_eq!(gateway.list("a").token(token).await.status, 200);
    }
    let faulty = [
        ("not a JWT", "opaque".to_owned()),
        ("expired", token(json!({"exp": now() - 60}))),
        ("not valid yet", token(json!({"nbf": now() + 600}))),
        ("no expiry", world.issuer.token(json!({"aud": audience, "exp": null}))),
        ("no subject", world.issuer.token(json!({"aud": audience, "sub": null}))),
        ("no audience", world.issuer.token(json!({}))),
        ("another audience", world.token("ab", json!({}))),
        ("another issuer", token(json!({"iss": "https://other.example"}))),
        ("another key", namesake.token(json!({"aud": audience}))),
        ("changed claims", [part(&good, 0), part(&other, 1), part(&good, 2)].join(".")),
        ("unsigned", format!("{}.{}.", BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#), part(&good, 1))),
        ("symmetric", symmetric.unwrap()),
    ];
    for (fault, token) in faulty {
        let reply = get_order(&gateway, "a").token(&token).await;
        assert_eq!(reply.status, 401, "{fault}");
        assert_has(reply.header("www-authenticate"), r#"error="invalid_token""#);
    }
    assert_eq!(world.api.count(), 0);
}

#[tokio::test]
async fn a_cached_token_is_judged_again_by_each_server() {
    let world = World::new().await;
    let tenant =
        |name| world.server(json!({"auth": {"issuers": ["corp"], "audiences": ["api"], "claims": {"tenant": name}}}));
    let gateway = world.gateway(json!({"a": tenant("a"), "b": tenant("b"), "c": world.server(json!({}))})).await;
    let token = world.issuer.token(json!({"aud": "api", "tenant": "a"}));
    for (server, status) in [("a", 200), ("b", 403), ("c", 401), ("a", 200)] {
        assert_eq!(gateway.list(server).token(&token).await.status, status, "{server}");
    }
    let challenge = format!(r#"Bearer resource_metadata="{PUBLIC_URL}/.well-known/oauth-protected-resource/server/b""#);
    assert_eq!(gateway.list("b").token(&token).await.header("www-authenticate"), challenge);
}

#[tokio::test]
async fn keys_come_from_discovery_or_a_url_and_are_not_fetched_for_each_token() {
    let cases: [(_, _, &[&str]); 3] = [
        (Algorithm::RS256, None, &["/.well-known/openid-configuration", "/keys"]),
        (
            Algorithm::ES384,
            None,
            &["/.well-known/openid-configuration", "/.well-known/oauth-authorization-server", "/keys"],
        ),
        (Algorithm::EdDSA, Some("/keys"), &["/keys"]),
    ];
    for (algorithm, keys_path, fetched) in cases {
        let (mut world, provider) = (World::new().await, MockApi::start().await);
        world.issuer = Issuer::new(&provider.url, algorithm);
        let (keys, metadata_path) = (world.issuer.jwks(), fetched.iter().rev().nth(1).copied());
        let metadata = json!({"issuer": provider.url, "jwks_uri": format!("{}/keys", provider.url)});
        provider.answer_with(move |seen| match &*seen.target {
            "/keys" => Answer::json(keys.clone()),
            path if Some(path) == metadata_path => Answer::json(metadata.clone()),
            _ => Answer::empty(404),
        });
        let issuer = json!({"url": provider.url, "jwks_url": keys_path.map(|path| format!("{}{path}", provider.url))});
        let gateway =
            world.gateway_with(json!({"a": world.server(json!({}))}), json!({"issuers": {"corp": issuer}})).await;

        for subject in ["one", "two"] {
            get_order(&gateway, "a").token(&world.token("a", json!({"sub": subject}))).await.success();
        }
        assert_eq!(provider.take().iter().map(|seen| &seen.target).collect::<Vec<_>>(), fetched);
    }
}

#[tokio::test]
async fn scopes_shape_the_listing() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"a": scoped_server(&world)})).await;
    let (reads, with_write) = (["listOrders", "getOrder"], ["listOrders", "getOrder", "createOrder"]);
    let cases: [(_, &[&str]); 6] = [
        (json!({"scope": "read write"}), &with_write),
        (json!({"scp": ["write", "read"]}), &with_write),
        (json!({"scope": ["read"]}), &reads),
        (json!({"scp": "other read"}), &reads),
        (json!({"scope": "write reader"}), &[]),
        (json!({}), &[]),
    ];
    for (claims, shown) in cases {
        let listing = gateway.list("a").token(&world.token("a", claims.clone())).await;
        assert_eq!(
            (listing.tool_names(), &listing.result()["cacheScope"]),
            (set(shown), &json!("private")),
            "{claims}"
        );
    }
}

#[tokio::test]
async fn a_call_names_the_scopes_that_would_help_and_hides_the_other_tools() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"a": scoped_server(&world)})).await;
    let (reader, writer) =
        (world.token("a", json!({"scope": "read"})), world.token("a", json!({"scope": "read write"})));

    let refused = create_order(&gateway).token(&reader).await;
    assert_eq!(refused.status, 403);
    for fragment in [r#"error="insufficient_scope""#, r#"scope="read write""#, METADATA_PATH] {
        assert_has(refused.header("www-authenticate"), fragment);
    }
    let hidden = gateway.call("a", "deleteOrder", order()).token(&writer).await;
    let unknown = gateway.call("a", "eraseOrder", order()).token(&writer).await;
    assert_eq!((hidden.status, hidden.body.replace("delete", "erase")), (unknown.status, unknown.body));

    create_order(&gateway).token(&writer).await.success();
    assert_eq!(world.api.take_one().method, "POST");
}

#[tokio::test]
async fn an_issuer_without_keys_is_not_the_tokens_fault() {
    let (world, provider) = (World::new().await, MockApi::start().await);
    provider.answer(Answer::empty(500));
    let issuers = json!({"corp": {"url": world.issuer.url, "jwks_url": provider.url}});
    let changes = json!({"listen": "127.0.0.1:0", "issuers": issuers});
    world.write("toolgate.yaml", world.config(json!({"a": world.server(json!({}))}), changes).to_string());
    // It never gets ready, so that is not waited for.
    let gateway = Gateway::launch(world.folder(), &["serve", "--config", "toolgate.yaml"], &[]).await;
    let reply = get_order(&gateway, "a").token(&world.token("a", json!({}))).await;
    assert_eq!((reply.status, reply.header("retry-after"), reply.header("www-authenticate")), (503, "5", ""));
}
