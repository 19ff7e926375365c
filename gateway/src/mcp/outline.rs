//! Finding the `id` and `method` of a message for which there is no room, as its bytes go by.

use super::envelope::{Incoming, Message, Method, parse};
use super::error::RpcError;

/// Far more than `jsonrpc`, `id`, `method` and an empty `params` take.
const MAX_BYTES: usize = 1024;

/// The top level of a message, with every array and object in it left empty.
#[derive(Default)]
pub struct Outline {
    kept: Vec<u8>,
    depth: usize,
    place: Place,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    OutsideString,
    InString,
    AfterBackslash,
}

impl Outline {
    pub fn push(&mut self, mut bytes: &[u8]) {
        while self.kept.len() < MAX_BYTES {
            // Most of a large message is the text of its strings.
            if self.depth > 1 && self.place == Place::InString {
                bytes = &bytes[memchr::memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len())..];
            }
            let Some((&byte, rest)) = bytes.split_first() else { return };
            bytes = rest;
            let depth_before = self.depth;
            match (self.place, byte) {
                (Place::OutsideString, b' ' | b'\t' | b'\r' | b'\n') => continue,
                (Place::OutsideString, b'{' | b'[') => self.depth += 1,
                (Place::OutsideString, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
                (Place::OutsideString, b'"') | (Place::AfterBackslash, _) => self.place = Place::InString,
                (Place::InString, b'"') => self.place = Place::OutsideString,
                (Place::InString, b'\\') => self.place = Place::AfterBackslash,
                _ => {}
            }
            if depth_before.min(self.depth) <= 1 {
                self.kept.push(byte);
            }
        }
    }

    /// A message that is answered with `error` under the right id, if this is the outline of a tool call.
    pub fn into_refused_call(self, error: &RpcError) -> Option<Incoming> {
        match parse(&self.kept.into(), 2).ok()? {
            Incoming::One(Message::Request(request)) if request.method == Method::CallTool && request.id.is_some() => {
                Some(Incoming::One(Message::Invalid(request, error.clone())))
            }
            _ => None,
        }
    }
}
