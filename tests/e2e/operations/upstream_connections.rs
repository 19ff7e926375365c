//! Connections to services when descriptors are few, and when HTTP/2 turns a request away.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::{join_all, select_all};
use serde_json::{Map, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use toolgate_tests::{Answer, Authority, FOREVER, MockApi, World, assert_has, get_order, order, server_tls};

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs prlimit")]
async fn one_servers_slow_calls_leave_connections_for_another() {
    let (world, slow) = (World::new().await, MockApi::start().await);
    slow.answer(Answer::empty(200).after(FOREVER));
    let servers = json!({"slow": world.open_server(json!({"base_url": slow.url})), "b": world.open_server(json!({}))});
    let gateway = world.gateway(servers).await;
    gateway.limit_descriptors(256);

    let calls = (0..100).map(|_| Box::pin(async { gateway.call("slow", "deleteOrder", order()).await }));
    let (refused, _, _running) = select_all(calls).await;
    assert_has(&refused.failure(), "no connection to spare for it. Nothing was sent.");
    join_all((0..10).map(async |_| get_order(&gateway, "b").await.success())).await;
    assert!(slow.count() <= 54, "{}", slow.count());
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs prlimit")]
async fn idle_connections_give_way_to_new_ones() {
    let (world, proxy) = (World::new().await, MockApi::start().await);
    let apis = join_all((0..16).map(|_| MockApi::start())).await;
    let mut servers = Map::new();
    for (number, api) in apis.iter().enumerate() {
        let proxied = json!({"base_url": api.url, "proxy": {"url": proxy.url}});
        let source = if number % 2 == 0 { json!({"base_url": api.url}) } else { proxied };
        servers.insert(format!("s{number}"), world.open_server(source));
    }
    for api in apis.iter().chain([&proxy]) {
        api.answer(Answer::empty(200).after(Duration::from_millis(100)));
    }
    let gateway = world.gateway(servers.clone().into()).await;
    gateway.limit_descriptors(128);

    for server in servers.keys() {
        join_all((0..20).map(async |_| get_order(&gateway, server).await.success())).await;
    }
}

const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const GOAWAY: u8 = 7;

/// What an HTTP/2 server does about a request.
#[derive(Clone, Copy, Debug)]
enum Act {
    Answer,
    Reset {
        code: u32,
    },
    /// GOAWAY that names an earlier stream as its last.
    LeaveBefore,
    /// GOAWAY that names this stream as its last, and then no answer.
    LeaveAfter {
        code: u32,
    },
}

const REFUSE: Act = Act::Reset { code: 7 };

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

async fn serve_http2(
    mut socket: impl AsyncRead + AsyncWrite + Unpin,
    acts: &[Act],
    requests: &AtomicUsize,
) -> std::io::Result<()> {
    socket.read_exact(&mut [0; 24]).await?;
    socket.write_all(&[frame(SETTINGS, 0, 0, &[]), frame(SETTINGS, 1, 0, &[])].concat()).await?;
    loop {
        let [_, high, low, kind] = socket.read_u32().await?.to_be_bytes();
        let (_flags, stream) = (socket.read_u8().await?, socket.read_u32().await?);
        socket.read_exact(&mut vec![0; u16::from_be_bytes([high, low]).into()]).await?;
        if kind != HEADERS {
            continue;
        }
        let act = acts[requests.fetch_add(1, Ordering::Relaxed)];
        let go_away = |last: u32, code: u32| frame(GOAWAY, 0, 0, &[last.to_be_bytes(), code.to_be_bytes()].concat());
        let reply = match act {
            // The whole reply is the status 200, from HPACK's static table.
            Act::Answer => frame(HEADERS, 5, stream, &[0x88]),
            Act::Reset { code } => frame(RST_STREAM, 0, stream, &code.to_be_bytes()),
            Act::LeaveBefore => go_away(stream.saturating_sub(2), 0),
            Act::LeaveAfter { code } => go_away(stream, code),
        };
        socket.write_all(&reply).await?;
        if matches!(act, Act::LeaveBefore | Act::LeaveAfter { .. }) {
            socket.shutdown().await?;
        }
    }
}

#[tokio::test]
async fn a_write_is_sent_again_only_if_http_2_says_that_it_did_not_run() {
    // Each case has the server's acts, and words of the error if there is one. The second has a pooled connection.
    const CASES: [(&[Act], Option<&str>); 8] = [
        (&[Act::LeaveBefore, Act::Answer], None),
        (&[Act::LeaveBefore, Act::Answer], None),
        (&[REFUSE, REFUSE, Act::Answer], None),
        (&[REFUSE, Act::LeaveBefore, REFUSE], Some("Nothing was sent")),
        (&[Act::Reset { code: 2 }], Some("outcome is unknown")),
        (&[Act::LeaveAfter { code: 0 }], Some("outcome is unknown")),
        (&[Act::LeaveAfter { code: 2 }], Some("outcome is unknown")),
        (&[Act::LeaveAfter { code: 7 }], Some("outcome is unknown")),
    ];
    let (world, authority) = (World::new().await, Authority::new());
    world.write("ca.pem", authority.pem());
    let mut tls = server_tls(&authority.issue(), None);
    tls.alpn_protocols = vec![b"h2".to_vec()];
    let (tls, listener) = (TlsAcceptor::from(Arc::new(tls)), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let url = format!("https://localhost:{}", listener.local_addr().unwrap().port());
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    tokio::spawn(async move {
        loop {
            let (accepting, counter) = (tls.accept(listener.accept().await.unwrap().0), counter.clone());
            let acts = CASES.map(|(acts, _)| acts).concat();
            tokio::spawn(async move { serve_http2(accepting.await?, &acts, &counter).await });
        }
    });
    let source = json!({"base_url": url, "tls": {"ca_file": "ca.pem"}});
    let gateway = world.gateway(json!({"a": world.open_server(source)})).await;

    let mut expected_requests = 0;
    for (acts, error) in CASES {
        let reply = gateway.call("a", "deleteOrder", order()).await;
        match error {
            Some(words) => assert_has(&reply.failure(), words),
            None => drop(reply.success()),
        }
        expected_requests += acts.len();
        assert_eq!(requests.load(Ordering::Relaxed), expected_requests, "{acts:?}");
    }
}

#[tokio::test]
async fn a_write_goes_by_http_1_if_http_2_demands_that() {
    const HTTP_1_1_REQUIRED: Act = Act::Reset { code: 13 };
    let (world, authority) = (World::new().await, Authority::new());
    world.write("ca.pem", authority.pem());
    let mut tls = server_tls(&authority.issue(), None);
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    let (tls, listener) = (TlsAcceptor::from(Arc::new(tls)), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let url = format!("https://localhost:{}", listener.local_addr().unwrap().port());
    let gateway =
        world.gateway(json!({"a": world.open_server(json!({"base_url": url, "tls": {"ca_file": "ca.pem"}}))})).await;

    let api = async {
        let accept = async || tls.accept(listener.accept().await.unwrap().0).await.unwrap();
        let first = accept().await;
        tokio::spawn(async move { serve_http2(first, &[HTTP_1_1_REQUIRED], &AtomicUsize::new(0)).await });
        let mut second = BufReader::new(accept().await);
        assert_ne!(second.get_ref().get_ref().1.alpn_protocol(), Some(&b"h2"[..]));
        for _ in 0..2 {
            while second.read_line(&mut String::new()).await.unwrap() > 2 {}
            second.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
        }
        second
    };
    let calls = async {
        for _ in 0..2 {
            gateway.call("a", "deleteOrder", order()).await.success();
        }
    };
    tokio::join!(api, calls);
}
