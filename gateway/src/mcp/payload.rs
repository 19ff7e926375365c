//! A message under construction. Large parts that already exist are shared, not copied.

use std::collections::VecDeque;

use bytes::Bytes;
use serde_json::Value;
use toolgate_core::json;
use toolgate_core::memory::Reservation;

#[derive(Debug, Default)]
pub struct Payload {
    /// The finished parts at the front of the message.
    chunks: VecDeque<Bytes>,
    /// The end of the message, to which small parts are copied.
    tail: Vec<u8>,
    /// The memory that the message counts against, until its last part has been written.
    reservation: Option<Reservation>,
}

impl Payload {
    /// A part of at least this many bytes is shared. Below it, copying costs less than another entry in a vectored write.
    pub const MIN_SHARED_BYTES: usize = 16 * 1024;

    pub fn with_capacity(bytes: usize) -> Self {
        Self { tail: Vec::with_capacity(bytes), ..Self::default() }
    }

    pub fn keep(&mut self, reservation: Reservation) {
        self.reservation = Some(reservation);
    }

    pub fn has_reservation(&self) -> bool {
        self.reservation.is_some()
    }

    /// Appends JSON text as it is.
    pub fn raw(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.tail.extend_from_slice(text.as_ref());
        self
    }

    /// Appends JSON text as it is, without copying it if it is large.
    pub fn shared(&mut self, text: &Bytes) -> &mut Self {
        if text.len() < Self::MIN_SHARED_BYTES {
            return self.raw(text);
        }
        let tail = self.take_tail();
        self.chunks.extend([tail, text.clone()]);
        self
    }

    /// Appends `text` as a JSON string.
    pub fn string(&mut self, text: &str) -> &mut Self {
        json::push_string(&mut self.tail, text);
        self
    }

    /// Appends a JSON string whose content is the JSON `text`.
    pub fn quoted(&mut self, text: &json::JsonText) -> &mut Self {
        text.push_quoted(&mut self.tail);
        self
    }

    pub fn value(&mut self, value: &Value) -> &mut Self {
        json::push_value(&mut self.tail, value);
        self
    }

    pub fn append(&mut self, mut other: Self) {
        while let Some(chunk) = other.next_chunk() {
            self.shared(&chunk);
        }
    }

    /// Copies the shared parts, so that the buffers of which they are slices can be freed.
    pub fn unshare(&mut self) {
        if !self.chunks.is_empty() {
            *self =
                Self { reservation: self.reservation.take(), tail: std::mem::take(self).into_vec(), chunks: [].into() };
        }
    }

    pub fn len(&self) -> usize {
        self.chunks.iter().map(Bytes::len).sum::<usize>() + self.tail.len()
    }

    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty() && self.tail.is_empty()
    }

    /// Takes the next part off the front.
    pub fn next_chunk(&mut self) -> Option<Bytes> {
        let chunk = match self.chunks.pop_front() {
            Some(chunk) => chunk,
            None if self.tail.is_empty() => return None,
            None => self.take_tail(),
        };
        // hyper drops a body once it has its parts, and those may then wait long for a client that does not read.
        match &self.reservation {
            Some(reservation) if chunk.len() >= Self::MIN_SHARED_BYTES => Some(reservation.clone().attach_to(chunk)),
            _ => Some(chunk),
        }
    }

    /// The whole message in one piece, which keeps its reservation.
    pub fn into_bytes(mut self) -> Bytes {
        match self.reservation.take() {
            Some(reservation) => reservation.attach_to(self.into_vec().into()),
            None => self.into_vec().into(),
        }
    }

    fn take_tail(&mut self) -> Bytes {
        std::mem::take(&mut self.tail).into()
    }

    pub fn into_vec(mut self) -> Vec<u8> {
        if self.chunks.is_empty() {
            return self.tail;
        }
        let mut all = Vec::with_capacity(self.len());
        while let Some(chunk) = self.next_chunk() {
            all.extend_from_slice(&chunk);
        }
        all
    }
}

impl From<String> for Payload {
    fn from(text: String) -> Self {
        Self { tail: text.into_bytes(), ..Self::default() }
    }
}
