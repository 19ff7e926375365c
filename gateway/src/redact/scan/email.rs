//! Email addresses.

use super::tokens::Span;

/// The address whose `@` is at `at`.
pub fn around(text: &[u8], at: usize) -> Option<Span> {
    let mut start = at;
    while let Some(length) = last_local_character(&text[..start]) {
        start -= length;
    }
    // These belong to the sentence.
    while matches!(text[start], b'.' | b'\'') {
        start += 1;
    }
    if start == at {
        return None;
    }
    Some(start..domain_end(text, at + 1)?)
}

fn last_local_character(text: &[u8]) -> Option<usize> {
    match text {
        [.., byte] if byte.is_ascii_alphanumeric() || b"._+-'".contains(byte) => Some(1),
        [.., first, second] if is_wide_letter(*first, *second) => Some(2),
        _ => None,
    }
}

/// The end of the last label that begins with two letters, and is not the first.
fn domain_end(text: &[u8], start: usize) -> Option<usize> {
    let (mut at, mut end) = (start, None);
    loop {
        let label = at;
        let mut letters = 0;
        while let Some(length) = first_letter(&text[at..]) {
            (at, letters) = (at + length, letters + 1);
        }
        if label > start && letters >= 2 {
            end = Some(at);
        }
        while let Some(length) = first_label_character(&text[at..]) {
            at += length;
        }
        if at == label || text.get(at) != Some(&b'.') {
            return end;
        }
        at += 1;
    }
}

fn first_label_character(text: &[u8]) -> Option<usize> {
    if matches!(text, [b'0'..=b'9' | b'-' | b'_', ..]) { Some(1) } else { first_letter(text) }
}

fn first_letter(text: &[u8]) -> Option<usize> {
    match text {
        [byte, ..] if byte.is_ascii_alphabetic() => Some(1),
        [first, second, ..] if is_wide_letter(*first, *second) => Some(2),
        _ => None,
    }
}

/// UTF-8 has two bytes for the alphabets from Latin to Arabic. Scripts with more often put no space around an address.
fn is_wide_letter(first: u8, second: u8) -> bool {
    matches!((first, second), (0xc3..=0xdf, 0x80..=0xbf))
}
