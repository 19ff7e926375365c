//! Where each key and each value stands in a checked JSON text.

use std::sync::Arc;

use bytes::Bytes;
use yoke::Yoke;

#[derive(Clone, Debug)]
pub(super) struct Index {
    /// Known to be UTF-8, so that reading a string does not check it again.
    text: Yoke<&'static str, Arc<Bytes>>,
    pub tokens: Tokens,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Tokens {
    /// One for each key and each value, in the order of the text.
    pub all: Vec<Token>,
    pub has_rounded_numbers: bool,
}

impl Index {
    pub fn new(text: Bytes, tokens: Tokens) -> Self {
        let text = Yoke::attach_to_cart(Arc::new(text), |text| simdutf8::basic::from_utf8(text).unwrap_or_default());
        Self { text, tokens }
    }

    #[inline]
    pub fn text(&self) -> &str {
        self.text.get()
    }

    pub fn bytes(&self) -> &Bytes {
        self.text.backing_cart()
    }
}

/// Positions fit in 31 bits, so the highest bit of each field is a flag.
#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    start: u32,
    extent: u32,
}

impl Token {
    const FLAG: u32 = 1 << 31;

    /// `is_marked` is for a string with escapes, or a number that parsing would round.
    #[inline]
    pub fn scalar(start: usize, bytes: usize, is_marked: bool) -> Self {
        Self { start: start as u32, extent: bytes as u32 | if is_marked { Self::FLAG } else { 0 } }
    }

    #[inline]
    pub fn container(start: usize, tokens: usize) -> Self {
        Self { start: start as u32 | Self::FLAG, extent: tokens as u32 }
    }

    /// Where its first byte is in the text.
    #[inline]
    pub fn start(self) -> usize {
        (self.start & !Self::FLAG) as usize
    }

    /// For an array or an object, how many tokens it has, its own included. For the rest, how many bytes.
    #[inline]
    pub fn extent(self) -> usize {
        (self.extent & !Self::FLAG) as usize
    }

    #[inline]
    pub fn is_container(self) -> bool {
        self.start & Self::FLAG != 0
    }

    #[inline]
    pub fn is_marked(self) -> bool {
        self.extent & Self::FLAG != 0
    }
}
