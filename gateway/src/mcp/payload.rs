//! A message under construction. Large parts that already exist are shared, not copied.

use std::collections::VecDeque;

use bytes::Bytes;
use serde_json::Value;
use toolgate_core::json;

#[derive(Debug, Default)]
pub struct Payload {
    done: VecDeque<Bytes>,
    open: Vec<u8>,
}

impl Payload {
    /// Below this, copying costs less than another entry in a vectored write.
    pub const SHARED_FROM: usize = 16 * 1024;

    pub fn with_capacity(bytes: usize) -> Self {
        Self { done: VecDeque::new(), open: Vec::with_capacity(bytes) }
    }

    /// Appends JSON text as it is.
    pub fn raw(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.open.extend_from_slice(text.as_ref());
        self
    }

    /// As [`Payload::raw`], for text that may be large.
    pub fn shared(&mut self, text: &Bytes) -> &mut Self {
        if text.len() < Self::SHARED_FROM {
            return self.raw(text);
        }
        self.done.extend([std::mem::take(&mut self.open).into(), text.clone()]);
        self
    }

    pub fn string(&mut self, text: &str) -> &mut Self {
        json::push_string(&mut self.open, text);
        self
    }

    pub fn quoted(&mut self, text: &json::JsonText) -> &mut Self {
        text.push_quoted(&mut self.open);
        self
    }

    pub fn value(&mut self, value: &Value) -> &mut Self {
        json::push_value(&mut self.open, value);
        self
    }

    pub fn append(&mut self, mut other: Self) {
        while let Some(chunk) = other.next_chunk() {
            self.shared(&chunk);
        }
    }

    pub fn len(&self) -> usize {
        self.done.iter().map(Bytes::len).sum::<usize>() + self.open.len()
    }

    pub fn is_empty(&self) -> bool {
        self.done.is_empty() && self.open.is_empty()
    }

    /// Takes the next part off the front.
    pub fn next_chunk(&mut self) -> Option<Bytes> {
        self.done.pop_front().or_else(|| (!self.open.is_empty()).then(|| std::mem::take(&mut self.open).into()))
    }

    pub fn into_vec(mut self) -> Vec<u8> {
        if self.done.is_empty() {
            return self.open;
        }
        let mut all = Vec::with_capacity(self.len() + 2);
        while let Some(chunk) = self.next_chunk() {
            all.extend_from_slice(&chunk);
        }
        all
    }
}

impl From<String> for Payload {
    fn from(text: String) -> Self {
        Self { done: VecDeque::new(), open: text.into_bytes() }
    }
}
