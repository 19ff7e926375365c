//! The noisy tenant's clients and API. They have a thread of their own, so that their work is not in the quiet
//! tenant's latencies.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, sleep_until};
use toolgate_tests::{FOREVER, MockApi, Rpc};

use crate::noise::{Noise, ORDINARY_ID};

/// Clients that repeated refused calls at once would take the CPUs from the gateway.
const MIN_REQUEST_INTERVAL: Duration = Duration::from_millis(100);

/// Everything stops when this is dropped.
pub struct NoisyTenant {
    /// Of the API.
    pub url: String,
    noise: Noise,
    runtime: Handle,
    replies: Arc<Replies>,
    _stop: oneshot::Sender<()>,
}

#[derive(Default)]
struct Replies {
    served: AtomicUsize,
    refused: AtomicUsize,
}

impl NoisyTenant {
    /// Starts the API.
    pub async fn start(noise: Noise) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let handle = runtime.handle().clone();
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || runtime.block_on(stopped));
        let url = match noise {
            Noise::TinyChunks => handle.spawn(start_chunking_api()).await,
            _ => handle.spawn(start_api(noise)).await,
        };
        Self { url: url.unwrap(), noise, runtime: handle, replies: Arc::default(), _stop: stop }
    }

    /// Starts the clients, which each repeat `request`.
    pub fn make_noise(&self, request: Rpc) {
        for _ in 0..self.noise.clients() {
            self.runtime.spawn(repeat(self.noise, request.clone(), self.replies.clone()));
        }
    }

    pub fn served(&self) -> usize {
        self.replies.served.load(Ordering::Relaxed)
    }

    pub fn refused(&self) -> usize {
        self.replies.refused.load(Ordering::Relaxed)
    }
}

async fn repeat(noise: Noise, request: Rpc, replies: Arc<Replies>) {
    loop {
        let next = Instant::now() + MIN_REQUEST_INTERVAL;
        let request = match noise {
            Noise::JunkTokens => request.clone().token(&format!("junk-{}", fastrand::u64(..))),
            _ => request.clone(),
        };
        let is_served = match request.open().await {
            Ok(response) if noise == Noise::UnreadReplies && is_large(&response) => {
                replies.served.fetch_add(1, Ordering::Relaxed);
                return sleep(FOREVER).await;
            }
            Ok(response) => response.text().await.is_ok_and(|text| text.contains(r#""isError":false"#)),
            Err(_) => false,
        };
        let counter = if is_served { &replies.served } else { &replies.refused };
        counter.fetch_add(1, Ordering::Relaxed);
        sleep_until(next).await;
    }
}

/// A refusal is short, and states its length.
fn is_large(response: &reqwest::Response) -> bool {
    response.content_length().is_none_or(|length| length > 1 << 20)
}

/// Returns its URL.
async fn start_api(noise: Noise) -> String {
    let api = MockApi::start().await;
    api.answer_with(noise.script());
    let url = api.url.clone();
    tokio::spawn(async move {
        loop {
            sleep(MIN_REQUEST_INTERVAL).await;
            // The mock would otherwise keep every request.
            api.take();
        }
    });
    url
}

/// Returns its URL.
async fn start_chunking_api() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(reply_in_single_bytes(stream));
        }
    });
    url
}

/// Only the reply to the ordinary call has an end.
async fn reply_in_single_bytes(stream: TcpStream) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await? > 0 {}
    let reply_head = "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/plain\r\ntransfer-encoding: chunked";
    stream.write_all(format!("{reply_head}\r\n\r\n1\r\nx\r\n").as_bytes()).await?;
    if head.contains(&format!("/{ORDINARY_ID}?")) {
        return stream.write_all(b"0\r\n\r\n").await;
    }
    let chunks = "1\r\nx\r\n".repeat(10_000);
    loop {
        stream.write_all(chunks.as_bytes()).await?;
    }
}
