//! Sending requests, checking their replies, and measuring what they cost.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::join_all;
use http::{HeaderMap, Method};
use serde_json::Value;
use toolgate_tests::{Reply, Rpc};

use crate::process::Process;
use crate::report::{count, size, time};

pub const COLUMNS: &[&str] = &["CPU per request", "Relative to plain read", "Requests/s", "p99", "Memory"];
pub const IN_FLIGHT: usize = 16;

/// How long each workload is measured.
pub static WINDOW: LazyLock<Duration> = LazyLock::new(|| {
    let seconds = std::env::var("TOOLGATE_BENCH_SECONDS").map_or(1.0, |seconds| seconds.parse().unwrap());
    Duration::from_secs_f64(seconds)
});
/// The CPU time of the plain read, unless it was filtered out.
pub static PLAIN_READ: OnceLock<Duration> = OnceLock::new();

/// What a correct reply holds.
#[derive(Clone)]
pub enum Expect {
    /// A tool's result with this structured content.
    Content(Rc<Value>),
    /// An array of this length, at this JSON Pointer.
    Length(&'static str, usize),
    /// This text, anywhere in the body.
    Text(String),
}

impl Expect {
    pub fn check(&self, reply: &Reply) {
        assert!(reply.status == 200 && self.is_met_by(reply), "a wrong reply: {} {:.600}", reply.status, reply.body);
    }

    pub fn is_met_by(&self, reply: &Reply) -> bool {
        match self {
            Self::Content(content) => reply.message()["result"]["structuredContent"] == **content,
            Self::Length(pointer, length) => {
                reply.message().pointer(pointer).and_then(Value::as_array).is_some_and(|items| items.len() == *length)
            }
            Self::Text(text) => reply.body.contains(text),
        }
    }
}

/// A request that is ready to be sent many times.
pub struct Prepared {
    method: Method,
    url: reqwest::Url,
    headers: HeaderMap,
    body: Bytes,
    expect: Expect,
    /// The length of the last reply that was checked by value. Parsing every reply would leave the gateway waiting
    /// for requests, so a reply of the same length is accepted unread.
    checked_length: Cell<Option<usize>>,
}

impl Prepared {
    pub fn rpc(url: &str, rpc: &Rpc, expect: Expect) -> Self {
        Self { headers: rpc.headers(), ..Self::plain(url, Some(&rpc.body()), expect) }
    }

    /// A POST with a `body`, and otherwise a GET.
    pub fn plain(url: &str, body: Option<&Value>, expect: Expect) -> Self {
        Self {
            method: if body.is_some() { Method::POST } else { Method::GET },
            url: url.parse().unwrap(),
            headers: HeaderMap::new(),
            body: body.map(Value::to_string).unwrap_or_default().into(),
            expect,
            checked_length: Cell::new(None),
        }
    }

    /// Returns the time until the whole reply has arrived.
    pub async fn send(&self, http: &reqwest::Client) -> Duration {
        let request = http.request(self.method.clone(), self.url.clone()).headers(self.headers.clone());
        let started = Instant::now();
        let mut response = request.body(self.body.clone()).send().await.unwrap();
        let status = response.status().as_u16();
        let headers = std::mem::take(response.headers_mut());
        let body = response.bytes().await.unwrap();
        let latency = started.elapsed();
        if status != 200 || self.checked_length.get() != Some(body.len()) {
            self.checked_length.set(Some(body.len()));
            self.expect.check(&Reply { status, headers, body: String::from_utf8(body.into()).unwrap() });
        }
        latency
    }
}

/// Runs `operation` with 0, 1, 2 and so on for as long as `should_continue` holds, and returns its latencies.
pub async fn drive(
    in_flight: usize,
    should_continue: impl Fn(usize) -> bool,
    operation: impl AsyncFn(usize) -> Duration,
) -> Vec<Duration> {
    let next = Cell::new(0);
    let latencies = RefCell::new(Vec::new());
    let client = async |_| {
        while should_continue(next.get()) {
            let index = next.get();
            next.set(index + 1);
            let latency = operation(index).await;
            latencies.borrow_mut().push(latency);
        }
    };
    join_all((0..in_flight).map(client)).await;
    latencies.into_inner()
}

pub fn for_a_window() -> impl Fn(usize) -> bool {
    let end = Instant::now() + *WINDOW;
    move |_| Instant::now() < end
}

pub fn p99(mut latencies: Vec<Duration>) -> Duration {
    latencies.sort_unstable();
    latencies[latencies.len() * 99 / 100]
}

pub struct Figures {
    pub cpu_each: Duration,
    per_second: f64,
    p99: Duration,
    memory: usize,
}

impl Figures {
    pub async fn of(process: Process, load: impl Future<Output = Vec<Duration>>) -> Self {
        let mark = process.cpu_mark();
        let started = Instant::now();
        let latencies = load.await;
        Self {
            per_second: latencies.len() as f64 / started.elapsed().as_secs_f64(),
            cpu_each: process.cpu_since(&mark) / latencies.len() as u32,
            p99: p99(latencies),
            memory: process.memory(),
        }
    }

    /// In the order of [`COLUMNS`].
    pub fn cells(&self) -> Vec<String> {
        let ratio = PLAIN_READ.get().map(|plain| format!("{:.1}", self.cpu_each.div_duration_f64(*plain)));
        let rate = count(self.per_second as usize);
        vec![time(self.cpu_each), ratio.unwrap_or_default(), rate, time(self.p99), size(self.memory)]
    }
}
