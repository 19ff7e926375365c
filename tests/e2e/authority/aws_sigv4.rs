//! Requests that are signed for AWS.

use serde_json::{Value, json};
use toolgate_tests::{
    Answer, Gateway, MockApi, Seen, World, assert_has, get_order, mcp_tool, merged, refund, run_peer, serve_mcp,
};

const KEYS: [&str; 3] = ["AKIDEXAMPLE", "a/secret+key", "a-session-token"];

fn with_keys(world: &World, service: &str) -> Value {
    let mut settings = json!({"region": "eu-west-1", "service": service});
    for (name, key) in ["access_key_id", "secret_access_key", "session_token"].into_iter().zip(KEYS) {
        settings[name] = json!({"file": world.write(name, key)});
    }
    json!({"aws_sigv4": settings})
}

async fn with_role(world: &World, sts: &MockApi) -> Gateway {
    world.write("token", "a-web-identity");
    let identity = json!({"role_arn": "arn:aws:iam::1:role/gate", "token_file": "token", "sts_url": sts.url});
    let credential = json!({"aws_sigv4": {"region": "eu-west-1", "service": "s3", "web_identity": identity}});
    world.gateway(json!({"a": world.open_server(json!({"credential": credential}))})).await
}

fn assumed(id: &str, expiration: &str) -> Answer {
    let keys = format!(
        "<Credentials><AccessKeyId>{id}</AccessKeyId><SecretAccessKey>secret</SecretAccessKey>\
         <SessionToken>session-of-{id}</SessionToken><Expiration>{expiration}</Expiration></Credentials>"
    );
    Answer::bytes("text/xml", keys)
}

#[tokio::test]
async fn a_roles_keys_are_kept_until_they_expire_and_never_come_back() {
    let (world, sts) = (World::new().await, MockApi::start().await);
    let gateway = with_role(&world, &sts).await;
    world.api.answer_with(|seen| Answer::json(json!({"token": seen.header("x-amz-security-token")})));

    sts.answer(assumed("OLD", "2020-01-01T00:00:00Z"));
    get_order(&gateway, "a").await.success();
    assert_has(world.api.take_one().header("authorization").unwrap(), "Credential=OLD/");
    sts.take_one();

    sts.answer(assumed("NEW", "2100-01-01T00:00:00Z"));
    for _ in 0..2 {
        assert_has(&get_order(&gateway, "a").await.success(), "[secret]");
        let seen = world.api.take_one();
        assert_has(seen.header("authorization").unwrap(), "Credential=NEW/");
        assert_eq!(seen.header("x-amz-security-token"), Some("session-of-NEW"));
    }
    let asked = sts.take_one();
    assert_eq!(asked.field("WebIdentityToken").unwrap(), "a-web-identity");
    assert_eq!(asked.field("RoleArn").unwrap(), "arn:aws:iam::1:role/gate");
}

#[tokio::test]
async fn nothing_is_sent_when_sts_refuses() {
    let (world, sts) = (World::new().await, MockApi::start().await);
    let gateway = with_role(&world, &sts).await;
    sts.answer(Answer::bytes("text/xml", "<Error><Code>AccessDenied</Code></Error>").status(403));

    assert_has(&get_order(&gateway, "a").await.failure(), "403 (AccessDenied)");
    assert_eq!(world.api.count(), 0);
}

#[tokio::test]
async fn keys_must_be_named() {
    let world = World::new().await;
    for (changes, reason) in [(json!({}), "does not look for keys"), (json!({"region": "a/b"}), "letters, digits")] {
        let settings = merged(json!({"region": "eu-west-1", "service": "s3"}), changes);
        let servers = json!({"a": world.open_server(json!({"credential": {"aws_sigv4": settings}}))});
        assert_has(&world.run(&world.config(servers, json!({})), "check", &[]).await.failure(), reason);
    }
}

/// Calls with random text in the path, the query and a header, then a redirect and a job.
async fn call_at_random(world: &World, gateway: &Gateway) {
    let mut random = fastrand::Rng::with_seed(20);
    let alphabet: Vec<char> = "abZ09 -_~+*%&=?#:@!$'(),;é語".chars().collect();
    let mut text = || String::from_iter((0..random.usize(1..9)).map(|_| random.choice(&alphabet).unwrap()));
    for _ in 0..100 {
        let arguments = json!({"key": text(), "a": [text(), text()], "a-b": text(), "body": {"note": text()}});
        gateway.call("a", "put", arguments).await.success();
    }
    world.api.answer_with(|seen| match seen.target.as_str() {
        "/objects/job" => Answer::empty(202).header("location", "/jobs//1/?b&a=1+2"),
        "/rows" => Answer::json(json!({})),
        _ => Answer::empty(303).header("location", "/rows"),
    });
    gateway.call("a", "put", json!({"key": "job", "body": refund(1)})).await.success();
}

fn for_botocore(origin: &str, seen: &Seen) -> Value {
    let mut headers = json!({});
    for name in ["content-type", "x-amz-meta-note"] {
        if let Some(value) = seen.header(name) {
            headers[name] = value.into();
        }
    }
    let (url, body) = (format!("{origin}{}", seen.target), str::from_utf8(&seen.body).unwrap());
    json!({"method": seen.method, "url": url, "headers": headers, "body": body, "time": seen.header("x-amz-date")})
}

#[tokio::test]
#[ignore = "needs botocore"]
async fn signatures_agree_with_botocore() {
    let parameters = json!([
        {"name": "key", "in": "path", "required": true, "schema": {"type": "string"}},
        {"name": "a-b", "in": "query", "schema": {"type": "string"}},
        {"name": "a", "in": "query", "schema": {"type": "array", "items": {"type": "string"}}},
    ]);
    let body = json!({"content": {"application/json": {"schema": {"type": "object"}}}});
    let put = json!({"operationId": "put", "parameters": parameters, "requestBody": body, "responses": {}});
    let spec = json!({"openapi": "3.1.0", "info": {"title": "Objects"}, "paths": {"/objects/{key}": {"put": put}}});
    for service in ["execute-api", "s3"] {
        let world = World::new().await;
        let credential = with_keys(&world, service);
        let source = json!({
            "openapi": world.write("objects.json", spec.to_string()),
            "credential": credential,
            "headers": {"x-amz-meta-note": "two   words"},
            "overrides": {"put": {"poll": {"every": "100ms"}}},
        });
        let gateway = world.gateway(json!({"a": world.open_server(source)})).await;
        call_at_random(&world, &gateway).await;
        serve_mcp(&world.api, json!([mcp_tool("echo", "Echoes.")]), json!({"result": {"content": []}}));
        let source =
            json!({"mcp": format!("{}/runtimes/arn%3Aaws?qualifier=A", world.api.url), "credential": credential});
        let gateway = world.gateway(json!({"a": {"auth": "anonymous", "sources": [source]}})).await;
        gateway.call("a", "echo", json!({})).await.result();

        let seen = world.api.take();
        assert!(seen.len() > 104, "{}", seen.len());
        let requests = Vec::from_iter(seen.iter().map(|seen| for_botocore(&world.api.url, seen)));
        let job = world.write("job.json", json!({"service": service, "keys": KEYS, "requests": requests}).to_string());
        let expected = run_peer("authority/sigv4.py", &json!(job)).await;
        for (position, seen) in seen.iter().enumerate() {
            assert_eq!(seen.header("authorization"), expected[position].as_str(), "{service}: {seen:?}");
        }
    }
}
