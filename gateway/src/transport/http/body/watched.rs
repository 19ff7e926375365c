//! A response's body that tells the watchdog who is waiting for whom.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Frame, SizeHint};

use super::response::Body;
use crate::transport::http::watchdog::OpenRequest;

/// A body that counts as work only while its next part is not ready.
///
/// Watching the socket is not enough: an HTTP/2 client can leave a response unread without ever blocking a write, by
/// granting it no window.
pub enum WatchedBody {
    Sending {
        body: Body,
        request: OpenRequest,
    },
    /// Something else sends the body, so this one never yields and never ends.
    Taken,
}

impl WatchedBody {
    pub fn new(body: Body, mut request: OpenRequest) -> Self {
        request.wait_for_client();
        Self::Sending { body, request }
    }

    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::Taken)
    }
}

impl hyper::body::Body for WatchedBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let Self::Sending { body, request } = &mut *self else { return Poll::Pending };
        let frame = Pin::new(body).poll_frame(context);
        if frame.is_pending() {
            request.resume_work();
        } else {
            request.wait_for_client();
        }
        frame
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Sending { body, .. } => body.is_end_stream(),
            Self::Taken => false,
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Sending { body, .. } => body.size_hint(),
            Self::Taken => SizeHint::new(),
        }
    }
}
