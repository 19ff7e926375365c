//! Counting an answer against its request's memory until it has been written.

use bytes::Bytes;
use http::StatusCode;
use toolgate_core::memory::{NoRoom, Reservation};

use super::envelope::{Incoming, Method};
use super::error::RpcError;
use super::render::Answer;

/// What is needed of a request to answer it with an error instead.
pub(super) struct Asked {
    id: Option<Bytes>,
    may_write: bool,
}

impl Asked {
    pub fn of(incoming: &Incoming) -> Self {
        match incoming.request() {
            Some(request) => Self { id: request.id.clone(), may_write: request.method == Method::CallTool },
            None => Self { id: None, may_write: true },
        }
    }
}

/// An answer for which there is no room is dropped at once. To wait with it would hold the memory anyway.
pub(super) fn within_reservation(mut answer: Answer, asked: &Asked, reservation: &Reservation) -> Answer {
    if reservation.try_resize(answer.payload.len()).is_err() {
        let mut error = RpcError::from(NoRoom);
        if asked.may_write {
            let message = "This ran, but the gateway has no room for its result. Check before sending a write again.";
            error = RpcError::internal(message).with_status(StatusCode::OK);
        }
        answer = Answer::error(asked.id.as_ref(), error);
    }
    answer.payload.keep(reservation.clone());
    answer
}
