//! Closing connections that are slow or idle.
//!
//! Requests only bump counters. One slow timer for each connection looks at them, which costs less than a timer for
//! each request, and tells a half-sent head (a short limit) from a kept-alive connection (a long one).

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::body::{Frame, SizeHint};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::body::Body;
use crate::config::Limits;

/// A reply is making progress while so many bytes go out in each `idle_time`. HTTP/2's own frames are far fewer.
const PROGRESS_BYTES: u64 = 16 * 1024;

#[derive(Default)]
pub struct Activity {
    requests: AtomicU64,
    open_requests: AtomicUsize,
    bytes_written: AtomicU64,
    /// Bytes have arrived since the last request, and are not a request yet.
    has_partial_head: AtomicBool,
    is_write_blocked: AtomicBool,
    /// HTTP/2 exchanges frames between requests too.
    is_multiplexed: AtomicBool,
}

/// A request that is being answered.
pub struct Busy {
    activity: Arc<Activity>,
    /// False while it is the client that is waited for.
    is_working: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Working,
    AwaitingHead { after_request: u64 },
    Unread { progress: u64 },
    Idle { after: u64 },
}

impl Activity {
    pub fn begin_request(self: &Arc<Self>, is_multiplexed: bool) -> Busy {
        self.requests.fetch_add(1, Relaxed);
        self.open_requests.fetch_add(1, Relaxed);
        self.has_partial_head.store(false, Relaxed);
        self.is_multiplexed.store(is_multiplexed, Relaxed);
        Busy { activity: self.clone(), is_working: true }
    }

    pub fn has_had_request(&self) -> bool {
        self.requests.load(Relaxed) > 0
    }

    pub fn is_write_blocked(&self) -> bool {
        self.is_write_blocked.load(Relaxed)
    }

    fn phase(&self) -> Phase {
        let (requests, progress) = (self.requests.load(Relaxed), self.bytes_written.load(Relaxed) / PROGRESS_BYTES);
        let is_multiplexed = self.is_multiplexed.load(Relaxed);
        if self.is_write_blocked() {
            Phase::Unread { progress }
        } else if self.open_requests.load(Relaxed) > 0 {
            Phase::Working
        } else if requests == 0 || (self.has_partial_head.load(Relaxed) && !is_multiplexed) {
            Phase::AwaitingHead { after_request: requests }
        } else {
            Phase::Idle { after: requests + progress }
        }
    }

    /// Returns when the connection has overstayed a limit, and tells whether it was merely idle.
    pub async fn overstayed(&self, limits: &Limits, longest_idle: Duration) -> bool {
        let tick = (limits.request_head_time.0.min(longest_idle) / 5).max(Duration::from_millis(10));
        let (mut phase, mut lasted) = (self.phase(), Duration::ZERO);
        loop {
            tokio::time::sleep(tick).await;
            lasted = if std::mem::replace(&mut phase, self.phase()) == phase { lasted + tick } else { Duration::ZERO };
            match phase {
                Phase::AwaitingHead { .. } if lasted >= limits.request_head_time.0 => return false,
                Phase::Unread { .. } if lasted >= limits.idle_time.0 => return false,
                Phase::Idle { .. } if lasted >= longest_idle => return true,
                _ => {}
            }
        }
    }
}

impl Busy {
    fn set_working(&mut self, is_working: bool) {
        match (std::mem::replace(&mut self.is_working, is_working), is_working) {
            (false, true) => _ = self.activity.open_requests.fetch_add(1, Relaxed),
            (true, false) => _ = self.activity.open_requests.fetch_sub(1, Relaxed),
            _ => {}
        }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.set_working(false);
    }
}

/// A reply that counts as work only while its next part is not ready. An HTTP/2 client can leave a reply unread
/// without ever blocking a write, by granting it no window.
///
/// The default is a body that never comes, for when something else sends it.
#[derive(Default)]
pub struct WatchedBody(Option<Body>);

impl WatchedBody {
    pub fn new(mut body: Body, mut busy: Busy) -> Self {
        busy.set_working(false);
        body.busy = Some(busy);
        Self(Some(body))
    }
}

impl hyper::body::Body for WatchedBody {
    type Data = <Body as hyper::body::Body>::Data;
    type Error = <Body as hyper::body::Body>::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Self::Data>, Self::Error>>> {
        let Some(body) = &mut self.0 else { return Poll::Pending };
        let frame = Pin::new(&mut *body).poll_frame(context);
        body.busy.iter_mut().for_each(|busy| busy.set_working(frame.is_pending()));
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.0.as_ref().is_some_and(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.0.as_ref().map(Body::size_hint).unwrap_or_default()
    }
}

/// A stream that reports to an [`Activity`]. It is lent, since hyper does not give back what it is handed.
pub struct Watched<S>(OwnedMutexGuard<S>, pub Arc<Activity>);

impl<S> Watched<S> {
    /// Waits until the last borrower has been dropped.
    pub async fn borrow(stream: &Arc<Mutex<S>>, activity: &Arc<Activity>) -> Self {
        Self(stream.clone().lock_owned().await, activity.clone())
    }

    fn note_write(&self, written: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        self.1.is_write_blocked.store(written.is_pending(), Relaxed);
        if let Poll::Ready(Ok(count)) = written {
            self.1.bytes_written.fetch_add(count as u64, Relaxed);
        }
        written
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut *self.0).poll_read(context, buffer);
        if read.is_ready() && self.1.open_requests.load(Relaxed) == 0 {
            self.1.has_partial_head.store(true, Relaxed);
        }
        read
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut *self.0).poll_write(context, bytes);
        self.note_write(written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut *self.0).poll_write_vectored(context, slices);
        self.note_write(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.0).poll_shutdown(context)
    }
}
