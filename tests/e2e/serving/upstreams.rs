//! What an API is sent, and what the model is told when it fails.

use serde_json::json;
use toolgate_tests::{Answer, Gateway, MockApi, World, assert_has, get_order, order, server_tls};

use super::support::{TRACEPARENT, create_order, open_gateway, set};

#[tokio::test]
async fn of_the_callers_headers_only_trace_context_goes_upstream() {
    let world = World::new().await;
    let gateway = world.gateway(json!({"a": world.server(json!({}))})).await;
    let headers = [
        ("cookie", "session=1"),
        ("x-forwarded-for", "192.0.2.1"),
        ("baggage", "user=1"),
        ("user-agent", "caller"),
        ("traceparent", TRACEPARENT),
        ("tracestate", "vendor=1"),
    ];
    let call = get_order(&gateway, "a").token(&world.token("a", json!({})));
    let call = headers.iter().fold(call, |call, (name, value)| call.header(name, value));

    call.clone().await.success();
    let seen = world.api.take_one();
    let names: Vec<&str> = seen.headers.keys().map(|name| name.as_str()).collect();
    assert_eq!(set(&names), set(&["accept", "host", "traceparent", "tracestate", "user-agent"]));
    assert_has(seen.header("user-agent").unwrap(), "toolgate/");
    assert_has(seen.header("traceparent").unwrap(), &TRACEPARENT[..36]);
    assert_eq!(seen.header("tracestate"), Some("vendor=1"));

    let of_body = TRACEPARENT.replace("4bf9", "aaaa");
    call.clone().param("_meta", json!({"traceparent": of_body})).await.success();
    assert_has(world.api.take_one().header("traceparent").unwrap(), &of_body[..36]);

    call.header("traceparent", "malformed").await.success();
    assert_eq!(world.api.take_one().header("traceparent"), None);
}

#[tokio::test]
async fn a_static_bearer_takes_the_place_of_the_callers_token_and_never_comes_back() {
    let world = World::new().await;
    let source = world.source(json!({"credential": {"bearer": {"env": "ORDERS_TOKEN"}}}));
    let config = world.config(json!({"a": world.server(json!({"sources": [source]}))}), json!({}));
    let gateway = Gateway::start(world.folder(), config, &[("ORDERS_TOKEN", "service-token")]).await;
    world.api.answer_with(|seen| Answer::json(json!({"refused": seen.header("authorization")})).status(401));

    let text = get_order(&gateway, "a").token(&world.token("a", json!({}))).await.failure();
    assert_eq!(world.api.take_one().header("authorization"), Some("Bearer service-token"));
    assert_eq!(text, "HTTP 401 Unauthorized\n{\"refused\":\"Bearer [secret]\"}");
}

#[tokio::test]
async fn an_error_status_is_a_result_with_the_status_and_the_body() {
    let (world, gateway) = open_gateway(json!({})).await;
    let cases = [
        (Answer::json(json!({"why": "gone"})).status(404), "HTTP 404 Not Found\n{\"why\":\"gone\"}"),
        (Answer::bytes("text/html", "<p>Oh").status(502), "HTTP 502 Bad Gateway\n<p>Oh"),
        (Answer::empty(401).header("www-authenticate", "Bearer"), "HTTP 401 Unauthorized"),
        (
            Answer::empty(429).header("retry-after", "9"),
            "HTTP 429 Too Many Requests\nResponse headers:\nretry-after: 9",
        ),
    ];
    for (answer, text) in cases {
        world.api.answer(answer);
        let reply = get_order(&gateway, "a").await;
        assert_eq!(reply.failure(), text);
        assert_eq!((reply.result().get("structuredContent"), reply.header("www-authenticate")), (None, ""));
    }
}

#[tokio::test]
async fn a_broken_connection_says_what_to_do_and_names_no_address() {
    let world = World::new().await;
    // Bound but not listening, so it refuses connections and no other test can take its port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let absent = world.open_server(json!({"base_url": format!("http://{}", socket.local_addr().unwrap())}));
    let gateway = world.gateway(json!({"a": world.open_server(json!({})), "absent": absent})).await;
    // The write below then goes over a pooled connection, which is where clients tend to retry.
    get_order(&gateway, "a").await.success();
    world.api.answer(Answer::hang_up());
    let cases = [
        (create_order(&gateway), "The outcome is unknown"),
        (get_order(&gateway, "a"), "Try again later"),
        (gateway.call("absent", "deleteOrder", order()), "Nothing was sent"),
    ];
    for (call, advice) in cases {
        let text = call.await.failure();
        assert!(text.contains(advice) && !text.contains("127.0.0.1"), "{text}");
    }
    assert_eq!(world.api.take().iter().filter(|seen| seen.method == "POST").count(), 1);

    world.api.answer(Answer::json(json!({})));
    get_order(&gateway, "a").await.success();
}

#[tokio::test]
async fn an_api_over_https_is_called_only_if_its_certificate_is_trusted() {
    let own = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let tls = server_tls(&(own.cert.pem(), own.signing_key.serialize_pem()), None);
    let (world, api) = (World::new().await, MockApi::with_tls(tls).await);
    world.write("ca.pem", own.cert.pem());
    let trusting = world.open_server(json!({"base_url": api.url, "tls": {"ca_file": "ca.pem"}}));
    let gateway = world.gateway(json!({"a": trusting, "b": world.open_server(json!({"base_url": api.url}))})).await;

    get_order(&gateway, "a").await.success();
    // The first server's connection is in a pool by now, and must not be lent to the second.
    assert_has(&gateway.call("b", "getOrder", order()).await.failure(), "Nothing was sent");
    assert_eq!(api.count(), 1);
}
