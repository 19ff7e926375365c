//! Where each key and each value stands in a checked JSON text.

use super::number::is_rounded;

#[derive(Clone, Debug)]
pub(super) struct Index {
    /// One for each key and each value, in the order of the text.
    pub tokens: Vec<Token>,
    pub has_rounded_numbers: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    start: u32,
    extent: u32,
}

impl Token {
    /// In `extent`, this marks a string with escapes, or a number that parsing would round.
    const MARK: u32 = 1 << 31;

    /// Where its first byte is in the text.
    #[inline]
    pub fn start(self) -> usize {
        self.start as usize
    }

    /// For an array or an object, how many tokens it has, its own included. For the rest, how many bytes.
    #[inline]
    pub fn extent(self) -> usize {
        (self.extent & !Self::MARK) as usize
    }

    #[inline]
    pub fn is_marked(self) -> bool {
        self.extent & Self::MARK != 0
    }
}

impl Index {
    pub fn of(text: &[u8]) -> Self {
        // Positions in a longer text would not fit a token, so it is read as null. `Reader` lets none through.
        let text = if text.len() < Token::MARK as usize { text } else { &[] };
        let mut tokens: Vec<Token> = Vec::with_capacity(most_tokens_in(text));
        let mut has_rounded_numbers = false;
        // The innermost container that is open. Until it is closed, its `extent` leads to the one around it.
        let mut open = 0;
        let mut position = 0;
        while let Some(&byte) = text.get(position) {
            let start = position as u32;
            let mut length = 1;
            match byte {
                b'[' | b'{' => {
                    tokens.push(Token { start, extent: open as u32 });
                    open = tokens.len() - 1;
                }
                b']' | b'}' => {
                    let extent = tokens.len().saturating_sub(open) as u32;
                    if let Some(container) = tokens.get_mut(open) {
                        open = std::mem::replace(&mut container.extent, extent) as usize;
                    }
                }
                b',' | b':' | b' ' | b'\t' | b'\r' | b'\n' => {}
                b'"' => {
                    let extent = string_extent(&text[position..]);
                    tokens.push(Token { start, extent });
                    length = (extent & !Token::MARK) as usize;
                }
                _ => {
                    let rest = &text[position..];
                    let is_past_end = |byte: &u8| matches!(byte, b',' | b']' | b'}' | b' ' | b'\t' | b'\r' | b'\n');
                    length = rest.iter().position(is_past_end).unwrap_or(rest.len());
                    let mut extent = length as u32;
                    if !byte.is_ascii_alphabetic() && is_rounded(&rest[..length]) {
                        extent |= Token::MARK;
                        has_rounded_numbers = true;
                    }
                    tokens.push(Token { start, extent });
                }
            }
            position += length;
        }
        Self { tokens, has_rounded_numbers }
    }
}

/// A list that grew as it was filled would take three times its size while it is moved, so room is made at once.
fn most_tokens_in(text: &[u8]) -> usize {
    // Every token but the first follows one of these, and takes two bytes with its comma or closing bracket.
    let openings = text.iter().filter(|byte| matches!(byte, b',' | b':' | b'[' | b'{')).count();
    1 + openings.min(text.len() / 2)
}

/// The `extent` of the string with which `text` begins.
#[inline]
fn string_extent(text: &[u8]) -> u32 {
    let mut mark = 0;
    let mut position = 1;
    while let Some(found) = text.get(position..).and_then(find_quote_or_backslash) {
        position += found;
        if text[position] == b'"' {
            return (position + 1) as u32 | mark;
        }
        mark = Token::MARK;
        position += 2;
    }
    text.len() as u32
}

/// Most strings end before a vectorized search would have got going.
#[inline]
fn find_quote_or_backslash(text: &[u8]) -> Option<usize> {
    let (head, rest) = text.split_at(text.len().min(16));
    if let Some(position) = head.iter().position(|byte| matches!(byte, b'"' | b'\\')) {
        return Some(position);
    }
    Some(head.len() + memchr::memchr2(b'"', b'\\', rest)?)
}
