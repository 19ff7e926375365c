//! Private keys in PEM, JWTs, and tokens with a well-known prefix.

use std::sync::LazyLock;

use memchr::memmem;
use regex_automata::MatchKind;
use regex_automata::util::prefilter::Prefilter;

use super::tokens::run_end;

const PEM_BEGIN: &str = "-----BEGIN ";
const PEM_END: &str = "-----END ";
const PEM_DASHES: &[u8] = b"-----";
/// `{"` in base64.
const JWT_START: &str = "eyJ";
const MIN_JWT_HEADER: usize = 12;
/// Each prefix, with the fewest characters that follow it.
const TOKENS: [(&str, usize); 33] = [
    ("AIza", 35),
    ("AKIA", 16),
    ("ASIA", 16),
    ("GOCSPX-", 20),
    ("SG.", 60),
    ("dop_v1_", 40),
    ("gho_", 30),
    ("ghp_", 30),
    ("ghr_", 30),
    ("ghs_", 30),
    ("ghu_", 30),
    ("github_pat_", 30),
    ("glpat-", 20),
    ("hf_", 30),
    ("hvs.", 24),
    ("npm_", 36),
    ("pypi-", 50),
    ("rk_live_", 16),
    ("rk_test_", 16),
    ("shpat_", 32),
    ("sk-", 32),
    ("sk_live_", 16),
    ("sk_test_", 16),
    ("tg_ac_", 20),
    ("tg_at_", 20),
    ("tg_key_", 20),
    ("tg_rt_", 20),
    ("whsec_", 24),
    ("xapp-", 20),
    ("xoxa-", 10),
    ("xoxb-", 10),
    ("xoxp-", 10),
    ("ya29.", 20),
];

static STARTS: LazyLock<Option<Prefilter>> = LazyLock::new(|| {
    let starts: Vec<&str> = TOKENS.iter().map(|(prefix, _)| *prefix).chain([PEM_BEGIN, JWT_START]).collect();
    Prefilter::new(MatchKind::LeftmostFirst, &starts)
});

/// The first place where a secret could start.
pub fn find(text: &[u8]) -> Option<usize> {
    match &*STARTS {
        Some(starts) => Some(starts.find(text, (0..text.len()).into())?.start),
        None => (!text.is_empty()).then_some(0),
    }
}

/// Where the secret ends that begins at `start`. The error is where to look next, so that no long run is read twice.
pub fn end(text: &[u8], start: usize) -> Result<usize, usize> {
    let rest = &text[start..];
    if rest.starts_with(PEM_BEGIN.as_bytes()) {
        return private_key_end(text, start + PEM_BEGIN.len()).ok_or(start + 1);
    }
    if text[..start].last().is_some_and(u8::is_ascii_alphanumeric) {
        return Err(start + 1);
    }
    if rest.starts_with(JWT_START.as_bytes()) {
        return jwt_end(text, start);
    }
    let (prefix, fewest) = TOKENS.iter().find(|(prefix, _)| rest.starts_with(prefix.as_bytes())).ok_or(start + 1)?;
    let body = start + prefix.len();
    let end = match *prefix {
        "whsec_" => run_end(text, body, |byte| is_base64url(byte) || b"+/=".contains(&byte)),
        "SG." | "ya29." | "glpat-" => dotted_end(text, body).0,
        _ => run_end(text, body, is_base64url),
    };
    if end - body < *fewest {
        return Err(start + 1);
    }
    // Words in lower case, as in `npm_config_...`, are a name.
    let is_name = text[body..end].iter().all(|byte| matches!(byte, b'a'..=b'z' | b'-' | b'_'))
        && text[body..end].iter().filter(|byte| matches!(byte, b'-' | b'_')).count() >= 2;
    if is_name { Err(end) } else { Ok(end) }
}

/// A key without its last line takes the rest of the text.
fn private_key_end(text: &[u8], label: usize) -> Option<usize> {
    let label_end = |start| run_end(text, start, |byte| byte.is_ascii_alphanumeric() || byte == b' ');
    let body = label_end(label);
    memmem::find(&text[label..body], b"PRIVATE KEY")?;
    let Some(offset) = memmem::find(&text[body..], PEM_END.as_bytes()) else { return Some(text.len()) };
    let end = label_end(body + offset + PEM_END.len());
    Some(if text[end..].starts_with(PEM_DASHES) { end + PEM_DASHES.len() } else { end })
}

/// Two parts are enough, since a token may be cut short or have no signature.
fn jwt_end(text: &[u8], start: usize) -> Result<usize, usize> {
    let header_end = run_end(text, start, is_base64url);
    if header_end - start < MIN_JWT_HEADER {
        return Err(start + 1);
    }
    let (end, dots) = dotted_end(text, start);
    if dots > 0 { Ok(end) } else { Err(end) }
}

/// The end of a run of base64url with dots in it, and how many it has. A full stop after it is left.
fn dotted_end(text: &[u8], start: usize) -> (usize, usize) {
    let mut end = run_end(text, start, |byte| is_base64url(byte) || byte == b'.');
    while end > start && text[end - 1] == b'.' {
        end -= 1;
    }
    (end, text[start..end].iter().filter(|byte| **byte == b'.').count())
}

fn is_base64url(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_'
}
