//! Handing a request, with its small body, to the authorization server, a page or the registry.

use std::collections::VecDeque;
use std::net::IpAddr;

use http::Request;
use hyper::body::Incoming;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use toolgate_core::memory::NoRoom;
use toolgate_core::settings::Size;

use super::body::{Response, read_unreserved};
use crate::config::Limits;
use crate::limits::max_connections;
use crate::pages;

/// Anyone may send one, and no memory is reserved for it. An assertion with many claims fits.
const MAX_FORM: Size = Size(48 << 10);
const MAX_WAITING: usize = 512;

pub(super) async fn respond<F: Future<Output = pages::Reply>>(
    request: Request<Incoming>,
    peer: IpAddr,
    limits: Limits,
    answer: impl FnOnce(pages::Request) -> F,
) -> Response {
    let (mut head, body) = request.into_parts();
    head.extensions.insert(peer);
    let limits = Limits { request_body: MAX_FORM, ..limits };
    let body = tokio::select! {
        biased;
        body = read_unreserved(body, &limits) => body,
        () = displaced() => Err(NoRoom.into()),
    };
    match body {
        Ok(body) => answer(Request::from_parts(head, body)).await.map(Into::into),
        Err(error) => error.into(),
    }
}

/// Returns once too many later forms are waiting for their bodies. The oldest gives way, so that those who send slowly
/// keep out nobody who does not.
async fn displaced() {
    static WAITING: Mutex<VecDeque<oneshot::Sender<()>>> = Mutex::new(VecDeque::new());
    let (sender, receiver) = oneshot::channel();
    {
        let mut waiting = WAITING.lock();
        waiting.retain(|sender| !sender.is_closed());
        if waiting.len() >= MAX_WAITING.min(max_connections() / 8) {
            waiting.pop_front();
        }
        waiting.push_back(sender);
    }
    let _ = receiver.await;
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn the_oldest_waiting_form_gives_way() {
        let mut forms: Vec<_> = (0..=MAX_WAITING).map(|_| Box::pin(displaced())).collect();
        assert!(forms.iter_mut().all(|form| form.now_or_never().is_none()));
        assert!(forms.pop().unwrap().now_or_never().is_none());
        assert!(forms.remove(0).now_or_never().is_some());
    }
}
