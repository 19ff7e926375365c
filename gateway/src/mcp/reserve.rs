//! Counting an answer against its request's memory until it has been written.

use bytes::Bytes;
use http::StatusCode;
use toolgate_core::memory::{COPIES_OF_A_REPLY, NoRoom, Reservation};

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
    // It is that of a call which goes on as a task.
    if answer.payload.has_reservation() {
        return answer;
    }
    // A small part of a large reply would keep all of it in memory, while only the part is counted.
    if reservation.used() / COPIES_OF_A_REPLY > answer.payload.len() {
        answer.payload.unshare();
    }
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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use toolgate_core::memory::Amount;

    use super::*;
    use crate::mcp::Payload;

    #[test]
    fn a_small_answer_does_not_keep_the_large_reply_that_it_is_part_of() {
        let limit = Amount { bytes: 64 << 20, requests: 10 };
        let reservation = Reservation::take(&Arc::default(), &Arc::default(), None, limit).unwrap();
        let reply = Bytes::from(vec![b' '; 1 << 20]);
        reservation.try_grow(reply.len() * COPIES_OF_A_REPLY).unwrap();
        let mut payload = Payload::default();
        payload.shared(&reply.slice(..Payload::MIN_SHARED_BYTES));

        let answer = Answer { status: StatusCode::OK, header: None, payload };
        let answer = within_reservation(answer, &Asked { id: None, may_write: false }, &reservation);
        assert_eq!(answer.payload.len(), Payload::MIN_SHARED_BYTES);
        assert!(reply.is_unique());
    }
}
