//! Writing to sockets in few system calls, and in bursts. Half of a small call's time is the kernel's.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// Copying this much costs less than the system takes for a vectored write.
const JOINED_UP_TO: usize = 4096;

/// Lets the other tasks that are ready go first. Awaited before a write, it makes writes leave together under load, so
/// that their reader is woken once for many.
///
/// Tokio's `yield_now` would cost one more poll: hyper has mostly woken the task already, and a deferred wake-up
/// does not merge with that.
pub async fn yield_to_ready_tasks() {
    let mut has_waited = false;
    poll_fn(|context| {
        if std::mem::replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// A stream that turns a small vectored write into a plain one.
pub struct Coalescing<S>(pub S);

impl<S: AsyncRead + Unpin> AsyncRead for Coalescing<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Coalescing<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match (slices, slices.iter().map(|slice| slice.len()).sum()) {
            ([only], _) => self.poll_write(context, only),
            (_, length @ ..=JOINED_UP_TO) => {
                let mut joined = Vec::with_capacity(length);
                slices.iter().for_each(|slice| joined.extend_from_slice(slice));
                self.poll_write(context, &joined)
            }
            _ => Pin::new(&mut self.0).poll_write_vectored(context, slices),
        }
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
