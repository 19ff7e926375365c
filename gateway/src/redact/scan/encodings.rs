//! Reading through percent-encoding and JSON's escapes in text, and finding the way back.

use memchr::memchr2;

use super::tokens::Span;

/// `None` if nothing in `text` is encoded.
pub fn decode(text: &[u8]) -> Option<Vec<u8>> {
    let mut escapes = escapes(text).peekable();
    escapes.peek()?;
    let mut decoded = Vec::with_capacity(text.len());
    let mut copied = 0;
    for escape in escapes {
        decoded.extend_from_slice(&text[copied..escape.span.start]);
        decoded.extend_from_slice(&escape.bytes[..escape.length]);
        copied = escape.span.end;
    }
    decoded.extend_from_slice(&text[copied..]);
    Some(decoded)
}

/// Turns spans of what [`decode`] gave into spans of `text`.
pub fn locate(text: &[u8], spans: &mut [Span]) {
    let mut positions: Vec<&mut usize> = spans.iter_mut().flat_map(|span| [&mut span.start, &mut span.end]).collect();
    positions.sort_unstable();
    let mut escapes = escapes(text).peekable();
    // How much longer `text` is up to here.
    let mut shift = 0;
    for position in positions {
        while let Some(escape) = escapes.next_if(|escape| escape.span.start < *position + shift) {
            shift += escape.span.len() - escape.length;
        }
        *position += shift;
    }
}

struct Escape {
    span: Span,
    /// The first `length` are what it stands for.
    bytes: [u8; 4],
    length: usize,
}

fn escapes(text: &[u8]) -> impl Iterator<Item = Escape> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            at += memchr2(b'%', b'\\', &text[at..])?;
            if let Some(escape) = escape_at(text, at) {
                at = escape.span.end;
                return Some(escape);
            }
            at += 1;
        }
    })
}

fn escape_at(text: &[u8], start: usize) -> Option<Escape> {
    let of_byte = |size, byte| Some(Escape { span: start..start + size, bytes: [byte, 0, 0, 0], length: 1 });
    match &text[start..] {
        [b'%', digits @ ..] => of_byte(3, hexadecimal(digits.get(..2)?)? as u8),
        [_, b'u', digits @ ..] => {
            let mut bytes = [0; 4];
            let length = char::from_u32(hexadecimal(digits.get(..4)?)?)?.encode_utf8(&mut bytes).len();
            Some(Escape { span: start..start + 6, bytes, length })
        }
        [_, b'n' | b'r' | b't' | b'b' | b'f', ..] => of_byte(2, b'\n'),
        [_, byte @ (b'"' | b'/' | b'\\'), ..] => of_byte(2, *byte),
        _ => None,
    }
}

fn hexadecimal(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |value, digit| Some(value * 16 + char::from(*digit).to_digit(16)?))
}
