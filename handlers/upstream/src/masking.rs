//! Keeping a request's secrets out of its reply. Services repeat them in error messages and in paging links.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue};
use memchr::{memchr, memmem};
use smallvec::SmallVec;

use crate::message::Reply;
use crate::percent::encode_component;

pub(crate) const MASK: &str = "[secret]";
/// A shorter secret may also be a part of ordinary text, which must stay as it is.
const MIN_DISTINCT_LENGTH: usize = 8;
/// A shorter secret may be a word of ordinary text even if it mixes letters with other characters.
const MIN_DISTINCT_WORD_LENGTH: usize = 5;
/// A shorter secret is often the value of a cursor or of a progress token too.
const MIN_LABELLED_LENGTH: usize = 4;
/// Ordinary text often ends in a shorter start of a secret.
const MIN_CUT_LENGTH: usize = 3;
/// What services write before a credential.
const LABELS: [&str; 6] = ["key", "token", "secret", "password", "auth", "authorization"];
/// How far before a secret its label is looked for.
const LABEL_WINDOW: usize = 32;

type Spellings<'a> = SmallVec<[Cow<'a, str>; 4]>;
type Escapes = &'static [(char, &'static str)];

/// What common encoders escape by default beyond what JSON requires: nothing, then PHP, Go, Gson and .NET.
const JSON_ENCODERS: [Escapes; 5] = [
    &[],
    &[('/', r"\/")],
    &[('&', r"\u0026"), ('<', r"\u003c"), ('>', r"\u003e")],
    &[('&', r"\u0026"), ('<', r"\u003c"), ('>', r"\u003e"), ('=', r"\u003d"), ('\'', r"\u0027")],
    &[
        ('&', r"\u0026"),
        ('<', r"\u003C"),
        ('>', r"\u003E"),
        ('+', r"\u002B"),
        ('\'', r"\u0027"),
        ('"', r"\u0022"),
        ('`', r"\u0060"),
    ],
];

/// Replaces each of `secrets` in `bytes` with a mask.
pub fn mask(mut bytes: Bytes, secrets: &[Arc<str>]) -> Bytes {
    for secret in spellings(secrets, [&*bytes]) {
        if let Some(masked) = replace_secret(&bytes, &secret) {
            bytes = masked;
        }
    }
    bytes
}

pub(crate) fn masked(mut reply: Reply, secrets: &[Arc<str>]) -> Reply {
    mask_headers(&mut reply.headers, secrets);
    reply.body = mask(reply.body, secrets);
    if reply.cut_after.is_some() {
        reply.body = without_cut_secret(reply.body, secrets);
    }
    reply
}

/// Takes the start of a secret off the end of a body that was cut, where [`mask`] does not find it.
pub(crate) fn without_cut_secret(mut bytes: Bytes, secrets: &[Arc<str>]) -> Bytes {
    let mut longest = 0;
    for secret in spellings(secrets, [&*bytes]) {
        let is_at_end = |length: &usize| bytes.ends_with(&secret.as_bytes()[..*length]);
        longest = longest.max((MIN_CUT_LENGTH..secret.len()).rfind(is_at_end).unwrap_or(0));
    }
    bytes.truncate(bytes.len() - longest);
    bytes
}

pub(crate) fn mask_headers(headers: &mut HeaderMap, secrets: &[Arc<str>]) {
    for secret in spellings(secrets, headers.values().map(HeaderValue::as_bytes)) {
        for value in headers.values_mut() {
            if let Some(masked) = replace_secret(value.as_bytes(), &secret)
                && let Ok(masked) = HeaderValue::from_maybe_shared(masked)
            {
                *value = masked;
            }
        }
    }
}

/// Each secret as it is, as it would stand in a URL, and as it could stand in the JSON of `texts`.
fn spellings<'a, 'b>(secrets: &'a [Arc<str>], texts: impl IntoIterator<Item = &'b [u8]>) -> Spellings<'a> {
    let has_escapes = !secrets.is_empty() && texts.into_iter().any(|text| memchr(b'\\', text).is_some());
    let mut spellings = Spellings::new();
    for secret in secrets {
        spellings.push(Cow::from(&**secret));
        spellings.extend(url_spelling(secret));
        if has_escapes {
            for escapes in JSON_ENCODERS {
                let spelling = escaped(secret, escapes).into();
                if !spellings.contains(&spelling) {
                    spellings.push(spelling);
                }
            }
        }
    }
    spellings
}

/// Returns `None` if a URL spells the secret as it is.
fn url_spelling(secret: &str) -> Option<Cow<'_, str>> {
    let encoded = Cow::from(encode_component(secret));
    if encoded.len() == secret.len() { None } else { Some(encoded) }
}

fn escaped(secret: &str, escapes: Escapes) -> String {
    let mut text = String::with_capacity(secret.len());
    for character in secret.chars() {
        match escapes.iter().find(|(escaped, _)| *escaped == character) {
            Some((_, escape)) => text.push_str(escape),
            None if matches!(character, '"' | '\\') => text.extend(['\\', character]),
            None => text.push(character),
        }
    }
    text
}

/// Returns `None` if there is nothing to mask, and allocates nothing if `secret` is not in `bytes`.
fn replace_secret(bytes: &[u8], secret: &str) -> Option<Bytes> {
    // Preparing a search takes time in proportion to the secret's length, and most headers are too short to hold it.
    if bytes.len() < secret.len() || memmem::find(bytes, secret.as_bytes()).is_none() {
        return None;
    }
    let mut masked = Vec::with_capacity(bytes.len());
    let mut copied = 0;
    for start in memmem::find_iter(bytes, secret.as_bytes()) {
        if secret.len() < MIN_DISTINCT_LENGTH && !is_echo(&bytes[..start], secret, &bytes[start + secret.len()..]) {
            continue;
        }
        masked.extend_from_slice(&bytes[copied..start]);
        masked.extend_from_slice(MASK.as_bytes());
        copied = start + secret.len();
    }
    if copied == 0 {
        return None;
    }
    masked.extend_from_slice(&bytes[copied..]);
    Some(masked.into())
}

/// Whether a short secret stands for itself between `before` and `after`, and not for the data that it is spelt like.
fn is_echo(before: &[u8], secret: &str, after: &[u8]) -> bool {
    let before = &before[before.len().saturating_sub(LABEL_WINDOW)..];
    if after.first().is_some_and(is_in_word) || (before.last().is_some_and(is_in_word) && !ends_in_escape(before)) {
        return false;
    }
    let is_distinct = secret.len() >= MIN_DISTINCT_WORD_LENGTH
        && secret.contains(char::is_alphabetic)
        && !secret.chars().all(char::is_alphabetic)
        && secret.parse::<f64>().is_err();
    is_distinct
        || before.to_ascii_lowercase().ends_with(b"bearer ")
        || (secret.len() >= MIN_LABELLED_LENGTH && ends_in_label(before))
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}

fn ends_in_escape(text: &[u8]) -> bool {
    matches!(text, [.., b'%', _, _] | [.., b'\\', b'n' | b'r' | b't'] | [.., b'\\', b'u', _, _, _, _])
}

fn ends_in_label(text: &[u8]) -> bool {
    // A number or a literal of JSON follows, and a mask in its place would break the document.
    if text.trim_ascii_end().strip_suffix(b":").is_some_and(|name| name.trim_ascii_end().ends_with(b"\"")) {
        return false;
    }
    let text = String::from_utf8_lossy(text).to_ascii_lowercase().replace("%3d", "=");
    let label = text.trim_end_matches([' ', ':', '=', '"', '\'', '\\', '[']);
    let separator = &text[label.len()..];
    let is_assigned = separator.contains([':', '=']) && !separator.ends_with('[');
    LABELS.iter().any(|known| label.ends_with(known)) && is_assigned
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_however_an_encoder_escapes_it() {
        let secret: Arc<str> = r#"0123456789/a+b&c"d=="#.into();
        for echo in [
            r#"0123456789/a+b&c\"d=="#,
            r#"0123456789\/a+b&c\"d=="#,
            r#"0123456789/a+b\u0026c\"d=="#,
            r#"0123456789/a+b\u0026c\"d\u003d\u003d"#,
            r#"0123456789/a\u002Bb\u0026c\u0022d=="#,
        ] {
            assert_eq!(mask(echo.into(), std::slice::from_ref(&secret)), MASK, "{echo}");
        }
    }
}
