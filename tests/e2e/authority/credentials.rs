//! What goes to the API in place of the caller's token.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use toolgate_core::caller::now;
use toolgate_tests::{Answer, Gateway, MockApi, Rpc, World, assert_has, eventually, merged, order};

const SECRET: &str = "very+secret/1";
const FOR_BOTH: [&str; 2] = ["https://mcp.example/server/a", "https://mcp.example/server/b"];

/// Two servers, `a` and `b`, with one kind of fetched credential. Tokens are numbered as they are issued.
struct Setup {
    world: World,
    provider: MockApi,
    gateway: Gateway,
}

impl Setup {
    async fn new(kind: &str) -> Self {
        let (world, provider) = (World::new().await, MockApi::start().await);
        world.write("secret", SECRET);
        let server = |audience: &str| {
            let request = json!({
                "token_url": provider.url, "client_id": "gate", "client_secret": {"file": "secret"},
                "audience": audience, "scopes": ["read", "write"],
            });
            world.server(json!({"sources": [world.source(json!({"credential": {kind: request}}))]}))
        };
        let config = world.config(json!({"a": server("api-a"), "b": server("api-b")}), json!({}));
        let gateway = Gateway::start(world.folder(), config, &[("TOOLGATE_LOG", "trace")]).await;
        let setup = Self { world, provider, gateway };
        setup.issue(json!(3600));
        setup
    }

    fn issue(&self, expires_in: Value) {
        let mut count = 0;
        self.provider.answer_with(move |_| {
            count += 1;
            let token =
                json!({"access_token": format!("issued-{count}"), "token_type": "Bearer", "expires_in": expires_in});
            Answer::json(token).after(Duration::from_millis(20))
        });
    }

    fn token(&self, claims: Value) -> String {
        self.world.issuer.token(merged(json!({"aud": FOR_BOTH}), claims))
    }

    fn call(&self, server: &str, token: &str) -> Rpc {
        self.gateway.call(server, "getOrder", order()).token(token)
    }

    /// Calls, and returns the token that the API got.
    async fn sent(&self, server: &str, token: &str) -> String {
        self.call(server, token).await.result();
        self.world.api.take_one().header("authorization").unwrap().strip_prefix("Bearer ").unwrap().to_owned()
    }
}

#[tokio::test]
async fn a_static_credential_takes_the_callers_place_and_is_masked_in_replies() {
    let world = World::new().await;
    world.write("secret", format!("{SECRET}\n"));
    let file = json!({"file": "secret"});
    let key = |place: &str| json!({"api_key": {"name": "key", "in": place, "value": file}});
    let cases = [
        (Value::Null, ""),
        (json!({"bearer": file}), "authorization: Bearer very+secret/1"),
        (json!({"basic": {"username": "gate", "password": file}}), "authorization: Basic Z2F0ZTp2ZXJ5K3NlY3JldC8x"),
        (key("header"), "key: very+secret/1"),
        (key("cookie"), "cookie: key=very+secret/1"),
        (key("query"), "key=very%2Bsecret%2F1"),
    ];
    let server = |credential| world.server(json!({"sources": [world.source(json!({"credential": credential}))]}));
    let servers = cases.iter().enumerate().map(|(case, (credential, _))| (case.to_string(), server(credential)));
    let gateway = world.gateway(servers.collect()).await;
    let carried = |seen: &toolgate_tests::Seen| {
        let header = |name: &str| Some(format!("{name}: {}", seen.header(name)?));
        let query = seen.target.split_once('?').map(|(_, query)| query.to_owned());
        ["authorization", "cookie", "key"].into_iter().filter_map(header).chain(query).collect::<String>()
    };
    world.api.answer_with(move |seen| Answer::bytes("text/plain", format!("Refused {}", carried(seen))).status(403));

    for (case, (credential, expected)) in cases.iter().enumerate() {
        let call =
            gateway.call(&case.to_string(), "getOrder", order()).token(&world.token(&case.to_string(), json!({})));
        let echoed = call.header("cookie", "session=1").header("key", "mine").await.failure();
        assert_eq!(carried(&world.api.take_one()), *expected);
        assert_eq!(echoed.contains("[secret]"), !credential.is_null(), "{echoed}");
    }
}

#[tokio::test]
async fn a_secret_file_is_read_again_when_it_changes() {
    let world = World::new().await;
    world.write("secret", "first");
    let server = world.open_server(json!({"credential": {"bearer": {"file": "secret"}}}));
    let gateway = world.gateway(json!({"a": server})).await;
    for secret in ["first", "second"] {
        world.write("secret", secret);
        eventually("the secret is sent", async || {
            gateway.call("a", "getOrder", order()).await.success();
            world.api.take_one().header("authorization") == Some(&format!("Bearer {secret}"))
        })
        .await;
    }
}

#[tokio::test]
async fn each_grant_asks_as_its_standard_says() {
    const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";
    const BASIC: Option<&str> = Some("Basic Z2F0ZTp2ZXJ5JTJCc2VjcmV0JTJGMQ==");
    let exchange = json!({
        "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange", "subject_token": "CALLER",
        "subject_token_type": ACCESS_TOKEN, "requested_token_type": ACCESS_TOKEN,
    });
    let on_behalf = json!({
        "grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer", "assertion": "CALLER",
        "requested_token_use": "on_behalf_of", "client_id": "gate", "client_secret": SECRET,
    });
    let own = json!({"grant_type": "client_credentials"});
    for (kind, fields, authorization) in
        [("token_exchange", exchange, BASIC), ("on_behalf_of", on_behalf, None), ("client_credentials", own, BASIC)]
    {
        let setup = Setup::new(kind).await;
        let token = setup.token(json!({}));
        assert_eq!(setup.sent("a", &token).await, "issued-1");
        let asked = setup.provider.take_one();
        let form: Value =
            form_urlencoded::parse(&asked.body).map(|(key, it)| (key, it.replace(&token, "CALLER"))).collect();
        assert_eq!(form, merged(fields, json!({"audience": "api-a", "scope": "read write"})));
        assert_eq!(asked.header("authorization"), authorization);
    }
}

#[tokio::test]
async fn only_an_access_token_is_taken_from_an_exchange() {
    let setup = Setup::new("token_exchange").await;
    for (kind, calls) in [("access_token", 1), ("jwt", 1), ("refresh_token", 0), ("id_token", 0)] {
        let issued_type = format!("urn:ietf:params:oauth:token-type:{kind}");
        let issued = json!({"access_token": "issued", "token_type": "Bearer", "issued_token_type": issued_type});
        setup.provider.answer_with(move |_| Answer::json(issued.clone()));
        setup.call("a", &setup.token(json!({"sub": kind}))).await.result();
        assert_eq!(setup.world.api.take().len(), calls, "{kind}");
    }
}

#[tokio::test]
async fn a_fetched_token_is_kept_for_those_it_was_fetched_for() {
    for (kind, expected) in [
        ("token_exchange", [1, 2, 3, 4, 1, 2]),
        ("on_behalf_of", [1, 2, 3, 4, 1, 2]),
        ("client_credentials", [1, 1, 1, 2, 1, 1]),
    ] {
        let setup = Setup::new(kind).await;
        let [ann, bob, lesser_ann] = [("ann", "all"), ("bob", "all"), ("ann", "")]
            .map(|(sub, scope)| setup.token(json!({"sub": sub, "scope": scope})));
        let calls = [("a", &ann), ("a", &bob), ("a", &lesser_ann), ("b", &ann), ("a", &ann), ("a", &bob)];
        for ((server, token), number) in calls.into_iter().zip(expected) {
            assert_eq!(setup.sent(server, token).await, format!("issued-{number}"), "{kind}");
        }
    }
}

#[tokio::test]
async fn concurrent_calls_share_one_fetch_and_a_401_drops_its_token() {
    let setup = Setup::new("token_exchange").await;
    let token = setup.token(json!({}));
    join_all((0..16).map(async |_| setup.call("a", &token).await.success())).await;
    assert_eq!((setup.provider.count(), setup.world.api.take().len()), (1, 16));

    for (status, expected) in [(403, "issued-1"), (401, "issued-1"), (200, "issued-2"), (200, "issued-2")] {
        setup.world.api.answer(Answer::empty(status));
        assert_eq!(setup.sent("a", &token).await, expected);
    }
}

#[tokio::test]
async fn a_fetched_token_outlives_neither_itself_nor_the_callers() {
    let setup = Setup::new("token_exchange").await;
    let within_leeway = setup.token(json!({"exp": now() - 1}));
    assert_eq!(setup.sent("a", &within_leeway).await, "issued-1");
    assert_eq!(setup.sent("a", &within_leeway).await, "issued-2");

    setup.issue(json!("1"));
    let token = setup.token(json!({}));
    eventually("a second token is fetched", async || setup.sent("a", &token).await == "issued-2").await;
}

#[tokio::test]
async fn a_failed_exchange_refuses_the_call_and_gives_nothing_away() {
    let mut setup = Setup::new("token_exchange").await;
    let elsewhere = setup.world.api.url.clone();
    let failures: [&dyn Fn(&str) -> Answer; 7] = [
        &|token| Answer::json(json!({"error": "invalid_grant", "error_description": [token, SECRET]})).status(400),
        &|_| Answer::json(json!({"error": SECRET})).status(401),
        &|_| Answer::json(json!({"access_token": ""})),
        &|_| Answer::json(json!({"access_token": "bound", "token_type": "DPoP"})),
        &|token| Answer::json(json!({"access_token": token})),
        &|_| Answer::empty(307).header("location", &elsewhere),
        &|_| Answer::hang_up(),
    ];
    let mut shown = String::new();
    for (case, failure) in failures.into_iter().enumerate() {
        let token = setup.token(json!({"jti": case}));
        setup.provider.answer(failure(&token));
        let text = setup.call("a", &token).await.failure();
        assert_has(&text, "no credential for the API, so nothing was sent");
        shown += &text;
    }
    assert_eq!(setup.world.api.count(), 0);
    assert_has(&shown, "answered 400 (invalid_grant)");
    assert!(!shown.contains("127.0.0.1"), "{shown}");
    let written =
        [setup.gateway.log_with("invalid_grant").await, json!(setup.gateway.audit(7).await).to_string(), shown];
    assert!(written.iter().all(|text| !text.contains(SECRET) && !text.contains("eyJ")), "{written:?}");
}

#[tokio::test]
async fn a_short_secret_is_masked_where_it_is_echoed_and_data_that_is_spelt_like_it_stays() {
    // `@` is the secret where it is to be masked, and `#` where it is to stay.
    let cases = [
        ("s3cret", r##"{"error":"@ is wrong\n@","url":"/a?k%3D@","id":"a#","sku":"#-1"}"##),
        ("admin", r##"{"role":"#","text":"the key # has","X-Api-Key": "@","sent":"Bearer @","url":"/#?api_key=@"}"##),
        ("1234", r##"{"key": #,"total":"#","token":"#5","password":"@"}"##),
        ("1", r##"{"progressToken":"#","sent":"Bearer @"}"##),
    ];
    let world = World::new().await;
    let server =
        |secret: &str| world.open_server(json!({"credential": {"bearer": {"file": world.write(secret, secret)}}}));
    let gateway = world.gateway(cases.iter().map(|(secret, _)| (*secret, server(secret))).collect()).await;
    for (secret, template) in cases {
        world.api.answer(Answer::bytes("application/json", template.replace(['@', '#'], secret)));
        let shown = gateway.call(secret, "getOrder", order()).await.success();
        assert_eq!(shown, template.replace('#', secret).replace('@', "[secret]"));
    }
}

#[tokio::test]
async fn a_bearer_token_is_known_under_vendors_names() {
    let setup = Setup::new("token_exchange").await;
    for kind in ["BearerToken", "bearer", "Bearer Token", ""] {
        let issued = json!({"access_token": "issued", "token_type": kind, "expires_in": "1799"});
        setup.provider.answer_with(move |_| Answer::json(issued.clone()));
        assert_eq!(setup.sent("a", &setup.token(json!({"jti": kind}))).await, "issued");
    }
}
