//! How a call reaches its API: headers, TLS, a proxy, retries and redirects.

use std::time::Duration;

use http::Version;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use toolgate_tests::{
    Answer, Authority, FOREVER, Gateway, MockApi, Rpc, World, assert_has, eventually, get_order, merged, order,
    server_tls,
};

fn delete_order(gateway: &Gateway, server: &str) -> Rpc {
    gateway.call(server, "deleteOrder", order())
}

async fn serve_orders(world: &World, source: Value) -> Gateway {
    world.gateway(json!({"s": world.open_server(source)})).await
}

#[tokio::test]
async fn configured_headers_are_sent_and_the_callers_are_not() {
    let world = World::new().await;
    world.write("key", "long-enough-secret\n");
    let gateway = serve_orders(&world, json!({"headers": {"X-Version": "2", "X-Key": {"file": "key"}}})).await;
    world.api.answer(Answer::bytes("text/plain", "bad key long-enough-secret").status(403));
    let text = get_order(&gateway, "s").header("cookie", "a=b").header("x-version", "9").await.failure();
    assert_eq!(text, "HTTP 403 Forbidden\nbad key [secret]");
    let seen = world.api.take_one();
    let sent = ["x-version", "x-key", "cookie"].map(|name| seen.header(name));
    assert_eq!(sent, [Some("2"), Some("long-enough-secret"), None]);
    assert_has(seen.header("user-agent").unwrap(), "toolgate/");
}

/// Writes `ca.pem`, `client.pem` and `client.key`, and starts an API that demands that certificate.
async fn private_api(world: &World, protocol: &str) -> MockApi {
    let authority = Authority::new();
    let (certificate, key) = authority.issue();
    for (name, pem) in [("ca.pem", authority.pem()), ("client.pem", certificate), ("client.key", key)] {
        world.write(name, pem);
    }
    let mut tls = server_tls(&authority.issue(), Some(&authority));
    tls.alpn_protocols = vec![protocol.into()];
    MockApi::with_tls(tls).await
}

#[tokio::test]
async fn a_private_api_needs_its_authority_and_a_certificate_and_gets_http_2_if_it_offers_it() {
    for (protocol, version) in [("h2", Version::HTTP_2), ("http/1.1", Version::HTTP_11)] {
        let world = World::new().await;
        let api = private_api(&world, protocol).await;
        let server = |tls| world.open_server(json!({"base_url": api.url, "tls": tls}));
        let servers = json!({
            "both": server(json!({"ca_file": "ca.pem", "cert_file": "client.pem", "key_file": "client.key"})),
            "no-authority": server(json!({"cert_file": "client.pem", "key_file": "client.key"})),
            "no-certificate": server(json!({"ca_file": "ca.pem"})),
        });
        let gateway = world.gateway(servers).await;
        get_order(&gateway, "both").await.success();
        assert_eq!(api.take_one().version, version);
        // After the success, so that a connection is there to be wrongly shared.
        for server in ["no-authority", "no-certificate"] {
            assert!(!get_order(&gateway, server).await.failure().contains("localhost"));
        }
        assert_eq!(api.count(), 0);
    }
}

#[tokio::test]
async fn an_http_2_connection_has_one_call_at_a_time_and_ends_with_one_that_is_given_up() {
    let world = World::new().await;
    let api = private_api(&world, "h2").await;
    let tls = json!({"ca_file": "ca.pem", "cert_file": "client.pem", "key_file": "client.key"});
    let server = |more| world.open_server(merged(json!({"base_url": api.url, "tls": tls}), more));
    let servers =
        json!({"slow": server(json!({"timeout": "1s"})), "named": server(json!({"headers": {"Host": "api.test"}}))});
    let gateway = world.gateway(servers).await;

    api.answer_with(move |seen| {
        Answer::empty(200).after(if seen.method == "DELETE" { FOREVER } else { Duration::ZERO })
    });
    let other = async {
        eventually("the slow call arrives", async || api.count() == 1).await;
        get_order(&gateway, "named").await.success();
    };
    let (slow, ()) = tokio::join!(async { delete_order(&gateway, "slow").await }, other);
    assert_has(&slow.failure(), "did not answer within 1s");
    get_order(&gateway, "named").await.success();
    let seen = api.take();
    assert_eq!(seen.iter().map(|seen| seen.connection).collect::<Vec<_>>(), [0, 1, 1]);
    assert_eq!((seen[2].authority.as_deref(), seen[2].header("host")), (Some("api.test"), None));
}

#[tokio::test]
async fn a_read_is_tried_again_on_a_new_connection() {
    let world = World::new().await;
    let gateway = serve_orders(&world, json!({})).await;
    world.api.answer(Answer::empty(200).after(Duration::from_millis(300)));
    tokio::join!(async { get_order(&gateway, "s").await }, async { get_order(&gateway, "s").await });
    let kept = world.api.take().iter().map(|seen| seen.connection).max().unwrap();
    world.api.answer_with(move |seen| if seen.connection <= kept { Answer::hang_up() } else { Answer::empty(200) });
    get_order(&gateway, "s").await.success();
}

#[tokio::test]
async fn a_proxy_password_follows_its_file() {
    let (world, proxy) = (World::new().await, MockApi::start().await);
    world.write("password", "old");
    let settings = json!({"url": proxy.url, "username": "me", "password": {"file": "password"}});
    let gateway = serve_orders(&world, json!({"proxy": settings})).await;
    world.write("password", "pw");
    let is_rotated = async || {
        get_order(&gateway, "s").await.success();
        proxy.take_one().header("proxy-authorization") == Some("Basic bWU6cHc=")
    };
    eventually("the new password is sent", is_rotated).await;
}

#[tokio::test]
async fn only_a_configured_proxy_is_used() {
    let (world, proxy) = (World::new().await, MockApi::start().await);
    let settings = json!({"url": proxy.url, "username": "me", "password": {"env": "PASSWORD"}});
    let servers = json!({"direct": world.open_server(json!({})), "via": world.open_server(json!({"proxy": settings}))});
    let variables = [("PASSWORD", "pw"), ("HTTP_PROXY", &proxy.url), ("NO_PROXY", ""), ("no_proxy", "")];
    let gateway = Gateway::start(world.folder(), world.config(servers, json!({})), &variables).await;

    get_order(&gateway, "direct").await.success();
    assert_eq!((world.api.take().len(), proxy.count()), (1, 0));
    get_order(&gateway, "via").await.success();
    let seen = proxy.take_one();
    assert_eq!(seen.header("host"), world.api.url.strip_prefix("http://"));
    assert_eq!((seen.header("proxy-authorization"), world.api.count()), (Some("Basic bWU6cHc="), 0));
}

#[tokio::test]
async fn a_read_is_tried_once_more_when_its_connection_fails_and_a_write_never_is() {
    let world = World::new().await;
    let gateway = serve_orders(&world, json!({})).await;
    let mut answers = [Answer::hang_up(), Answer::json(json!({"id": 7}))].into_iter();
    world.api.answer_with(move |_| answers.next().unwrap());
    assert_eq!((get_order(&gateway, "s").await.success(), world.api.take().len()), (r#"{"id":7}"#.into(), 2));

    world.api.answer(Answer::hang_up());
    assert_has(&get_order(&gateway, "s").await.failure(), "Try again later");
    assert_eq!(world.api.take().len(), 2);
    assert_has(&delete_order(&gateway, "s").await.failure(), "The outcome is unknown");
    assert_eq!(world.api.take().len(), 1);

    world.api.answer(Answer::empty(503));
    assert_has(&get_order(&gateway, "s").await.failure(), "HTTP 503");
    assert_eq!(world.api.take().len(), 1);
}

#[tokio::test]
async fn only_a_read_follows_redirects_at_most_five_and_within_its_origin() {
    let (world, elsewhere) = (World::new().await, MockApi::start().await);
    let gateway = serve_orders(&world, json!({})).await;
    let away = format!("{}/next", elsewhere.url);
    let table = [
        (get_order(&gateway, "s"), "/next", 6),
        (get_order(&gateway, "s"), &away, 1),
        (delete_order(&gateway, "s"), "/next", 1),
    ];
    for (call, location, requests) in table {
        world.api.answer(Answer::empty(307).header("location", location));
        let text = call.await.failure();
        assert_has(&text, "The gateway did not follow this redirect");
        assert_has(&text, &format!("location: {location}"));
        assert_eq!((world.api.take().len(), elsewhere.count()), (requests, 0));
    }
}

#[tokio::test]
async fn a_key_in_the_query_follows_a_redirect_once() {
    let world = World::new().await;
    world.write("key", "long enough secret");
    let credential = json!({"api_key": {"name": "the key", "in": "query", "value": {"file": "key"}}});
    let gateway = serve_orders(&world, json!({"credential": credential})).await;
    let mut locations = ["/a", "/b?page=2", "/c?the+key=another", "/d"].into_iter();
    world.api.answer_with(move |_| match locations.next() {
        Some(location) => Answer::empty(302).header("location", location),
        None => Answer::json(json!({})),
    });
    get_order(&gateway, "s").await.success();
    let targets = world.api.take().into_iter().skip(1).map(|seen| seen.target.replace("long%20enough%20secret", "K"));
    assert_eq!(
        Vec::from_iter(targets),
        ["/a?the%20key=K", "/b?page=2&the%20key=K", "/c?the+key=another", "/d?the%20key=K"]
    );
}

/// An API that gives each connection two replies, in many chunks, and then closes it without notice. It tells the
/// number of each connection that it has closed.
async fn two_replies_a_connection() -> (String, mpsc::UnboundedReceiver<usize>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, (closed, receiver)) = (format!("http://{}", listener.local_addr().unwrap()), mpsc::unbounded_channel());
    tokio::spawn(async move {
        for number in 0.. {
            let mut stream = BufReader::new(listener.accept().await.unwrap().0);
            for _ in 0..2 {
                while stream.read_line(&mut String::new()).await.unwrap() > 2 {}
                let chunks = format!("1\r\n{number}\r\n").repeat(1000);
                let reply = format!(
                    "HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\ntransfer-encoding: chunked\r\n\r\n{chunks}0\r\n\r\n"
                );
                stream.write_all(reply.as_bytes()).await.unwrap();
            }
            stream.shutdown().await.unwrap();
            closed.send(number).unwrap();
        }
    });
    (url, receiver)
}

#[tokio::test]
async fn a_connection_is_used_again_unless_the_api_has_closed_it() {
    let (world, (url, mut closed)) = (World::new().await, two_replies_a_connection().await);
    let gateway = serve_orders(&world, json!({"base_url": url})).await;
    for number in 0..3 {
        for _ in 0..2 {
            assert_eq!(delete_order(&gateway, "s").await.success(), number.to_string().repeat(1000));
        }
        assert_eq!(closed.recv().await, Some(number));
    }
}

#[tokio::test]
async fn an_argument_too_long_for_a_url_is_no_failure_of_the_api() {
    let world = World::new().await;
    let gateway = serve_orders(&world, json!({})).await;
    for _ in 0..12 {
        let call = gateway.call("s", "getOrder", json!({"tenant": "t".repeat(70_000), "id": 7}));
        assert_has(&call.await.failure(), "give shorter arguments");
    }
    get_order(&gateway, "s").await.success();
    world.api.take_one();
}

#[tokio::test]
async fn an_api_that_accepts_an_upload_before_reading_it_gets_all_of_it() {
    let (world, listener) = (World::new().await, tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    world.write("orders.yaml", toolgate_tests::ORDERS_SPEC.replace(", maxLength: 200", ""));
    let gateway = serve_orders(&world, json!({"base_url": format!("http://{}", listener.local_addr().unwrap())})).await;
    let body = json!({"item": "x".repeat(7 << 20), "total": 1});
    let api = async {
        let mut stream = BufReader::new(listener.accept().await.unwrap().0);
        while stream.read_line(&mut String::new()).await.unwrap() > 2 {}
        stream.write_all(b"HTTP/1.1 202 Accepted\r\ncontent-length: 0\r\n\r\n").await.unwrap();
        // Long enough for the gateway to have taken the reply.
        tokio::time::sleep(Duration::from_millis(200)).await;
        stream.read_exact(&mut vec![0; body.to_string().len()]).await.unwrap();
    };
    let call = async { gateway.call("s", "createOrder", json!({"tenant": "t", "body": body})).await.success() };
    tokio::join!(api, call);
}

#[tokio::test]
async fn a_connection_is_not_used_within_a_second_of_its_keep_alive_timeout() {
    for (keep_alive, pause, second_connection) in [
        ("timeout=600, max=100", 0, 0),
        ("timeout=soon", 0, 0),
        ("max=5, Timeout=1", 0, 1),
        ("timeout=0", 0, 1),
        ("timeout=2", 1100, 1),
    ] {
        let world = World::new().await;
        let gateway = serve_orders(&world, json!({})).await;
        world.api.answer(Answer::empty(204).header("keep-alive", keep_alive));
        delete_order(&gateway, "s").await.success();
        tokio::time::sleep(Duration::from_millis(pause)).await;
        delete_order(&gateway, "s").await.success();
        assert_eq!(world.api.take()[1].connection, second_connection, "{keep_alive}");
    }
}
