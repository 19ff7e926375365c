//! Timeouts for connections that are slow or idle.
//!
//! Requests only update counters, and one slow timer for each connection looks at them. That costs less than a timer
//! for each request. It also tells a half-sent head, which has a short timeout, from a kept-alive connection, which
//! has a long one.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::task::{Context, Poll};
use std::time::Duration;

use http::Version;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::{Mutex, Notify, OwnedMutexGuard};

use crate::config::Limits;

/// A response is making progress while this many bytes go out in each `idle_time`. HTTP/2's control frames add up to
/// far fewer.
const PROGRESS_BYTES: u64 = 16 * 1024;
/// How often a connection is looked at within its shortest timeout.
const CHECKS_PER_TIMEOUT: u32 = 5;
const MIN_CHECK_INTERVAL: Duration = Duration::from_millis(10);

/// What has happened on one connection.
#[derive(Default)]
pub struct Activity {
    requests_begun: AtomicU64,
    /// The requests for which the client is waiting on the gateway.
    requests_at_work: AtomicUsize,
    bytes_written: AtomicU64,
    /// Whether bytes have arrived since the last request that are not yet a request.
    has_partial_head: AtomicBool,
    is_write_blocked: AtomicBool,
    /// HTTP/2 also exchanges frames between requests, and those are not a partial head.
    is_http2: AtomicBool,
    is_proven: AtomicBool,
    eviction: Notify,
}

/// The timeout that a connection ran into.
pub enum Timeout {
    /// The client did not finish a request's head.
    RequestHead,
    /// The client stopped reading a response.
    Write,
    Idle,
}

/// What a connection is doing. The counts make two phases unequal if there was progress between them.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Working,
    AwaitingHead { requests: u64 },
    WriteBlocked { progress: u64 },
    Idle { requests: u64, progress: u64 },
}

impl Activity {
    pub fn begin_request(self: &Arc<Self>, version: Version) -> OpenRequest {
        self.requests_begun.fetch_add(1, Relaxed);
        self.requests_at_work.fetch_add(1, Relaxed);
        self.has_partial_head.store(false, Relaxed);
        self.is_http2.store(version == Version::HTTP_2, Relaxed);
        OpenRequest { activity: self.clone(), is_at_work: true }
    }

    pub fn has_had_request(&self) -> bool {
        self.requests_begun.load(Relaxed) > 0
    }

    pub fn is_write_blocked(&self) -> bool {
        self.is_write_blocked.load(Relaxed)
    }

    pub fn is_at_work(&self) -> bool {
        self.requests_at_work.load(Relaxed) > 0
    }

    /// Whether the connection can be closed without losing a reply.
    pub fn is_idle(&self) -> bool {
        !self.is_at_work() && !self.is_write_blocked()
    }

    /// Returns whether this is the first time.
    pub fn mark_proven(&self) -> bool {
        !self.is_proven.load(Relaxed) && !self.is_proven.swap(true, Relaxed)
    }

    /// Has the connection closed, because another needs its place.
    pub fn evict(&self) {
        self.eviction.notify_one();
    }

    pub async fn evicted(&self) {
        self.eviction.notified().await;
    }

    /// Waits until the connection has been in one phase for longer than that phase's timeout.
    pub async fn timed_out(&self, limits: &Limits, idle_timeout: Duration) -> Timeout {
        let shortest_timeout = limits.request_head_time.0.min(idle_timeout);
        let interval = (shortest_timeout / CHECKS_PER_TIMEOUT).max(MIN_CHECK_INTERVAL);
        let mut phase = self.phase();
        let mut time_in_phase = Duration::ZERO;
        loop {
            tokio::time::sleep(interval).await;
            let current = self.phase();
            if current == phase {
                time_in_phase += interval;
            } else {
                phase = current;
                time_in_phase = Duration::ZERO;
            }
            match phase {
                Phase::AwaitingHead { .. } if time_in_phase >= limits.request_head_time.0 => {
                    return Timeout::RequestHead;
                }
                Phase::WriteBlocked { .. } if time_in_phase >= limits.idle_time.0 => return Timeout::Write,
                Phase::Idle { .. } if time_in_phase >= idle_timeout => return Timeout::Idle,
                _ => {}
            }
        }
    }

    fn phase(&self) -> Phase {
        let requests = self.requests_begun.load(Relaxed);
        let progress = self.bytes_written.load(Relaxed) / PROGRESS_BYTES;
        if self.is_write_blocked() {
            Phase::WriteBlocked { progress }
        } else if self.is_at_work() {
            Phase::Working
        } else if requests == 0 || (self.has_partial_head.load(Relaxed) && !self.is_http2.load(Relaxed)) {
            Phase::AwaitingHead { requests }
        } else {
            Phase::Idle { requests, progress }
        }
    }

    fn record_read(&self) {
        if self.requests_at_work.load(Relaxed) == 0 {
            self.has_partial_head.store(true, Relaxed);
        }
    }

    fn record_write(&self, written: &Poll<io::Result<usize>>) {
        self.is_write_blocked.store(written.is_pending(), Relaxed);
        if let Poll::Ready(Ok(count)) = written {
            self.bytes_written.fetch_add(*count as u64, Relaxed);
        }
    }
}

/// A request that is being answered. While the gateway is at work on it, its connection is not idle.
pub struct OpenRequest {
    activity: Arc<Activity>,
    is_at_work: bool,
}

impl OpenRequest {
    /// Notes that the client is waiting for the gateway.
    pub fn resume_work(&mut self) {
        if !self.is_at_work {
            self.is_at_work = true;
            self.activity.requests_at_work.fetch_add(1, Relaxed);
        }
    }

    /// Notes that the gateway is waiting for the client, so that the timeouts apply.
    pub fn wait_for_client(&mut self) {
        if self.is_at_work {
            self.is_at_work = false;
            self.activity.requests_at_work.fetch_sub(1, Relaxed);
        }
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        self.wait_for_client();
    }
}

/// A stream that reports its reads and writes to an [`Activity`].
///
/// It holds the stream through a lock, because hyper does not give back what it is handed, and a long-lived stream
/// needs the socket after hyper is dropped.
pub struct WatchedStream<S> {
    stream: OwnedMutexGuard<S>,
    activity: Arc<Activity>,
}

impl<S> WatchedStream<S> {
    /// Waits until the previous borrower has been dropped.
    pub async fn borrow(stream: &Arc<Mutex<S>>, activity: &Arc<Activity>) -> Self {
        Self { stream: stream.clone().lock_owned().await, activity: activity.clone() }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for WatchedStream<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut *self.stream).poll_read(context, buffer);
        if read.is_ready() {
            self.activity.record_read();
        }
        read
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for WatchedStream<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut *self.stream).poll_write(context, bytes);
        self.activity.record_write(&written);
        written
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut *self.stream).poll_write_vectored(context, slices);
        self.activity.record_write(&written);
        written
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        // TLS takes a write into its buffer, and waits for the client only here.
        let flushed = Pin::new(&mut *self.stream).poll_flush(context);
        self.activity.is_write_blocked.store(flushed.is_pending(), Relaxed);
        flushed
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream).poll_shutdown(context)
    }
}
