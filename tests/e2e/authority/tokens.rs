//! Which tokens open a server.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};
use toolgate_core::caller::now;
use toolgate_tests::{Issuer, World, assert_has, eventually, merged};

use super::support::status;

const AUDIENCE: &str = "https://mcp.example/server/a";

#[tokio::test]
async fn a_token_is_checked_claim_by_claim() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"a": world.server(json!({}))})).await;
    let cases = [
        (json!({"aud": ["other", AUDIENCE]}), None),
        (json!({"aud": "HTTPS://MCP.example/server/a"}), None),
        (json!({"exp": now() - 1, "nbf": now() + 20}), None),
        (json!({"exp": 1e300}), None),
        (json!({"aud": "https://mcp.example/server/A"}), Some("not meant for this server")),
        (json!({"aud": "https://mcp.example"}), Some("not meant for this server")),
        (json!({"aud": null}), Some("not meant for this server")),
        (json!({"iss": "https://corp.example/"}), Some("not from an issuer")),
        (json!({"iss": ["https://corp.example"]}), Some("not from an issuer")),
        (json!({"exp": now() - 31}), Some("has expired")),
        (json!({"exp": -1}), Some("has expired")),
        (json!({"exp": null}), Some("has expired")),
        (json!({"exp": "9999999999"}), Some("has expired")),
        (json!({"nbf": now() + 600}), Some("not valid yet")),
        (json!({"sub": null}), Some("no subject")),
        (json!({"sub": ""}), Some("no subject")),
        (json!({"typ": "Refresh"}), Some("not a bearer access token")),
        (json!({"cnf": {"jkt": "thumbprint"}}), Some("not a bearer access token")),
        (json!({"padding": "x".repeat(25_000)}), Some("malformed")),
    ];
    for (position, (mut claims, fault)) in cases.into_iter().enumerate() {
        claims.as_object_mut().unwrap().entry("aud").or_insert(AUDIENCE.into());
        let reply = gateway.list("a").token(&world.issuer.token(claims)).await;
        assert_eq!(reply.status, if fault.is_some() { 401 } else { 200 }, "case {position}");
        assert_has(reply.header("www-authenticate"), fault.unwrap_or_default());
    }
    for (kind, expected) in [("at+jwt", 200), ("application/at+JWT", 200), ("oauth-id-jag+jwt", 401), ("dpop+jwt", 401)]
    {
        let mut issuer = world.issuer.clone();
        issuer.header.typ = Some(kind.into());
        assert_eq!(status(&gateway, "a", &issuer.token(json!({"aud": AUDIENCE}))).await, expected, "{kind}");
    }
}

#[tokio::test]
async fn only_the_issuers_key_with_its_own_algorithm_signs() {
    use Algorithm::{ES256, ES384, EdDSA, HS256, PS256, RS256, RS512};
    let world = World::new().await;
    let signers = [RS256, PS256, ES256, ES384, EdDSA].map(|algorithm| Issuer::new(&world.issuer.url, algorithm));
    let secret = json!({"kty": "oct", "kid": "shared", "k": BASE64_URL_SAFE_NO_PAD.encode("a shared secret")});
    let for_encryption = merged(world.issuer.jwk(), json!({"use": "enc"}));
    let keys: Vec<Value> = signers.iter().map(Issuer::jwk).chain([secret, for_encryption]).collect();
    world.write("corp.jwks.json", json!({"keys": keys}).to_string());
    let gateway = world.gateway(json!({"a": world.server(json!({}))})).await;
    let claims = json!({"iss": world.issuer.url, "sub": "user-1", "aud": AUDIENCE, "exp": now() + 3600});

    for signer in &signers {
        assert_eq!(status(&gateway, "a", &signer.token(claims.clone())).await, 200, "{:?}", signer.header.alg);
    }
    let (mut stranger, mut other_algorithm) = (Issuer::new("", ES256), signers[0].clone());
    stranger.header.kid.clone_from(&signers[2].header.kid);
    other_algorithm.header.alg = RS512;
    let symmetric = |kid, secret: &str| {
        let (header, key) = (Header { kid, ..Header::new(HS256) }, EncodingKey::from_secret(secret.as_bytes()));
        jsonwebtoken::encode(&header, &claims, &key.unwrap()).unwrap()
    };
    let encoded = |part: &Value| BASE64_URL_SAFE_NO_PAD.encode(part.to_string());
    // RFC 9864 gives EdDSA on this curve a name of its own.
    let message = [json!({"alg": "Ed25519"}), claims.clone()].map(|part| encoded(&part)).join(".");
    let key = EncodingKey::from_ed_pem(signers[4].pem.as_bytes()).unwrap();
    let signature = jsonwebtoken::crypto::sign(message.as_bytes(), &key, EdDSA).unwrap();
    assert_eq!(status(&gateway, "a", &format!("{message}.{signature}")).await, 200);
    let as_admin = encoded(&merged(claims.clone(), json!({"sub": "admin"})));
    let genuine = signers[0].token(claims.clone());
    let refused = [
        stranger.token(claims.clone()),
        other_algorithm.token(claims.clone()),
        world.issuer.token(claims.clone()),
        symmetric(Some("shared".into()), "a shared secret"),
        symmetric(signers[0].header.kid.clone(), &signers[0].jwk().to_string()),
        format!("{}.{}.", encoded(&json!({"alg": "none"})), encoded(&claims)),
        genuine.replace(genuine.split('.').nth(1).unwrap(), &as_admin),
        "..".into(),
    ];
    for (position, token) in refused.iter().enumerate() {
        assert_eq!(status(&gateway, "a", token).await, 401, "case {position}");
    }
}

#[tokio::test]
async fn a_server_takes_several_issuers_each_with_its_own_keys() {
    let (world, partner) = (World::new().await, Issuer::new("https://partner.example", Algorithm::EdDSA));
    world.write("partner.json", partner.jwks().to_string());
    let issuers = json!({
        "corp": {"url": world.issuer.url, "jwks_file": "corp.jwks.json"},
        "partner": {"url": partner.url, "jwks_file": "partner.json"},
    });
    let servers =
        json!({"a": world.server(json!({"auth": {"issuers": ["corp", "partner"]}})), "b": world.server(json!({}))});
    let gateway = world.gateway_with(servers, json!({"issuers": issuers})).await;
    let for_both = json!({"aud": [AUDIENCE, "https://mcp.example/server/b"]});
    let of_partner = partner.token(for_both.clone());

    assert_eq!(status(&gateway, "a", &world.token("a", json!({}))).await, 200);
    assert_eq!(status(&gateway, "a", &of_partner).await, 200);
    assert_eq!(status(&gateway, "b", &of_partner).await, 401);
    assert_eq!(status(&gateway, "a", &partner.token(merged(for_both, json!({"iss": world.issuer.url})))).await, 401);
    let metadata = gateway.get("/.well-known/oauth-protected-resource/server/a").await.message();
    assert_eq!(metadata["resource"], AUDIENCE);
    assert_eq!(metadata["authorization_servers"], json!([world.issuer.url, partner.url]));
}

#[tokio::test]
async fn tenants_that_share_an_audience_are_told_apart_by_their_claims() {
    let world = World::new().await;
    let tenant = |id: &str| {
        world.server(json!({"auth": {"issuers": ["corp"], "audiences": ["api://all"], "claims": {"/org/id": id}}}))
    };
    let gateway = world.gateway(json!({"a": tenant("a"), "b": tenant("b")})).await;
    let cases = [
        (json!({"id": "a"}), [200, 403]),
        (json!({"id": ["b", "c"]}), [403, 200]),
        (json!({"id": "a b"}), [403, 403]),
        (json!("a"), [403, 403]),
    ];
    for (org, expected) in cases {
        let token = world.issuer.token(json!({"aud": "api://all", "org": org}));
        assert_eq!([status(&gateway, "a", &token).await, status(&gateway, "b", &token).await], expected, "{org}");
    }
}

#[tokio::test]
async fn a_token_that_was_verified_still_expires() {
    let world = World::new().await;
    let mut config = world.config(json!({"a": world.server(json!({}))}), json!({}));
    config["issuers"]["corp"]["leeway"] = "0s".into();
    let gateway = world.gateway_with(json!({}), config).await;
    let (mut token, mut expiry) = (String::new(), 0);
    eventually("a short-lived token is taken", async || {
        expiry = now() + 2;
        token = world.token("a", json!({"exp": expiry}));
        status(&gateway, "a", &token).await == 200
    })
    .await;
    eventually("its time has come", async || now() >= expiry).await;
    assert_eq!(status(&gateway, "a", &token).await, 401);
}

#[tokio::test]
async fn a_keys_numbers_may_have_a_sign_byte_and_be_in_standard_base64() {
    let world = World::new().await;
    let signers = [Algorithm::RS256, Algorithm::ES256, Algorithm::ES384, Algorithm::EdDSA]
        .map(|algorithm| Issuer::new(&world.issuer.url, algorithm));
    let mut keys: Vec<Value> = signers.iter().map(Issuer::jwk).collect();
    for key in &mut keys {
        for name in ["n", "e", "x", "y"] {
            let Some(number) = key[name].as_str() else { continue };
            let bytes = [vec![0], BASE64_URL_SAFE_NO_PAD.decode(number).unwrap()].concat();
            key[name] = BASE64_STANDARD.encode(bytes).into();
        }
    }
    world.write("corp.jwks.json", json!({"keys": keys}).to_string());
    let gateway = world.gateway(json!({"a": world.server(json!({}))})).await;
    for signer in &signers {
        assert_eq!(
            status(&gateway, "a", &signer.token(json!({"aud": AUDIENCE}))).await,
            200,
            "{:?}",
            signer.header.alg
        );
    }
}

#[tokio::test]
async fn at_hash_is_allowed_only_for_the_issuer_that_says_so() {
    let world = World::new().await;
    let corp = json!({"url": world.issuer.url, "jwks_file": "corp.jwks.json"});
    let issuers = json!({"corp": corp, "dex": merged(corp.clone(), json!({"allow_at_hash": true}))});
    let servers = json!({"a": world.server(json!({})), "dex": world.server(json!({"auth": {"issuers": ["dex"]}}))});
    let gateway = world.gateway_with(servers, json!({"issuers": issuers})).await;
    for (claims, expected) in [
        (json!({"at_hash": "h", "nonce": "n"}), 200),
        (json!({"at_hash": "h", "c_hash": "h"}), 401),
        (json!({"at_hash": "h", "token_use": "id"}), 401),
        (json!({"events": {}}), 401),
    ] {
        let token = world.issuer.token(merged(json!({"aud": [AUDIENCE, "https://mcp.example/server/dex"]}), claims));
        assert_eq!([status(&gateway, "dex", &token).await, status(&gateway, "a", &token).await], [expected, 401]);
    }
}
