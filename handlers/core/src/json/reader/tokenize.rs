//! Checking a value and noting where each of its parts stands, in one pass.

use std::ops::Range;

use jiter::Peek;
use memchr::memchr;

use super::{JsonError, Reader};
use crate::json::display::excerpt;
use crate::json::index::{Token, Tokens};
use crate::json::number;

/// Spare room for this many tokens is not worth giving back.
const KEPT_CAPACITY: usize = 512;

impl Reader<'_> {
    /// Like [`Reader::skip`], but also refuses the numbers of a caller's that could not be read later. Positions count
    /// from the start of the value.
    pub(in crate::json) fn tokenize(&mut self) -> Result<Tokens, JsonError> {
        let peek = self.parser.peek()?;
        let origin = self.parser.current_index();
        // A list that grew as it was filled would take three times its size while it is moved.
        let all = Vec::with_capacity(most_tokens_in(&self.text.as_bytes()[origin..]));
        let tokens = Tokens { all, has_rounded_numbers: false };
        let mut tokenizer = Tokenizer { reader: self, origin, next_backslash: origin, tokens };
        tokenizer.value(peek)?;
        let mut tokens = tokenizer.tokens;
        if tokens.all.capacity() > KEPT_CAPACITY + 2 * tokens.all.len() {
            tokens.all.shrink_to_fit();
        }
        self.node_count += tokens.all.len() - 1;
        Ok(tokens)
    }
}

/// Every token but the first follows one of four characters, and takes two bytes with its comma or closing bracket.
fn most_tokens_in(text: &[u8]) -> usize {
    // Without branches, and with sums that fit in a byte, the compiler uses vector instructions.
    let is_opening = |byte: u8| (byte == b',') | (byte == b':') | (byte == b'[') | (byte == b'{');
    let count_in = |chunk: &[u8]| chunk.iter().map(|byte| u8::from(is_opening(*byte))).sum::<u8>();
    let openings: usize = text.chunks(128).map(|chunk| usize::from(count_in(chunk))).sum();
    1 + openings.min(text.len() / 2)
}

struct Tokenizer<'r, 'a> {
    reader: &'r mut Reader<'a>,
    origin: usize,
    /// No string before this position has an escape that has not been seen.
    next_backslash: usize,
    tokens: Tokens,
}

impl Tokenizer<'_, '_> {
    #[inline(always)]
    fn value(&mut self, peek: Peek) -> Result<(), JsonError> {
        let parser = &mut self.reader.parser;
        let start = parser.current_index();
        match peek {
            Peek::Object | Peek::Array => self.container(peek)?,
            Peek::String => {
                parser.known_bytes()?;
                let end = parser.current_index();
                self.string(start..end);
            }
            Peek::Null | Peek::True | Peek::False => {
                parser.known_skip(peek)?;
                self.tokens.all.push(Token::scalar(start - self.origin, parser.current_index() - start, false));
            }
            _ => {
                let length = parser.known_number_bytes(peek)?.len();
                self.number(start..start + length)?;
            }
        }
        Ok(())
    }

    fn container(&mut self, peek: Peek) -> Result<(), JsonError> {
        self.reader.descend()?;
        let (start, position) = (self.reader.parser.current_index() - self.origin, self.tokens.all.len());
        self.tokens.all.push(Token::container(start, 1));
        if peek == Peek::Object {
            self.members()?;
        } else {
            let mut next = self.reader.parser.known_array()?;
            while let Some(peek) = next {
                self.value(peek)?;
                next = self.reader.parser.array_step()?;
            }
        }
        self.tokens.all[position] = Token::container(start, self.tokens.all.len() - position);
        self.reader.depth -= 1;
        Ok(())
    }

    #[inline]
    fn members(&mut self) -> Result<(), JsonError> {
        let text = self.reader.text;
        let span_of = |key: &[u8]| {
            let inside = key.as_ptr().addr() - text.as_ptr().addr();
            inside - 1..inside + key.len() + 1
        };
        let first_key = self.reader.keys.len();
        let mut next = self.reader.parser.next_object_bytes()?.map(span_of);
        while let Some(key) = next {
            let has_escapes = self.string(key.clone());
            if !self.reader.allows_repeated_keys {
                if has_escapes {
                    let decoded: String = serde_json::from_str(&text[key]).unwrap_or_default();
                    self.reader.remember(&decoded);
                } else {
                    self.reader.remember(&text[key.start + 1..key.end - 1]);
                }
            }
            let peek = self.reader.parser.peek()?;
            self.value(peek)?;
            next = self.reader.parser.next_key_bytes()?.map(span_of);
        }
        self.reader.refuse_duplicates(first_key)?;
        self.reader.keys.truncate(first_key);
        Ok(())
    }

    /// Returns whether it has escapes. Few strings do, so one search serves many.
    #[inline]
    fn string(&mut self, span: Range<usize>) -> bool {
        if self.next_backslash <= span.start {
            let rest = &self.reader.text.as_bytes()[span.start..];
            self.next_backslash = span.start + memchr(b'\\', rest).unwrap_or(rest.len());
        }
        let has_escapes = self.next_backslash < span.end;
        self.tokens.all.push(Token::scalar(span.start - self.origin, span.len(), has_escapes));
        has_escapes
    }

    #[inline]
    fn number(&mut self, span: Range<usize>) -> Result<(), JsonError> {
        let literal = &self.reader.text.as_bytes()[span.clone()];
        let is_rounded = number::is_rounded(literal);
        if is_rounded {
            // Only an upstream's text may have repeated keys, and it is taken as it is.
            if !self.reader.allows_repeated_keys && number::parse(literal).is_none() {
                let literal = excerpt(&self.reader.text[span], 40);
                return Err(JsonError::Syntax(format!("the number {literal} is out of range")));
            }
            self.tokens.has_rounded_numbers = true;
        }
        self.tokens.all.push(Token::scalar(span.start - self.origin, span.len(), is_rounded));
        Ok(())
    }
}
