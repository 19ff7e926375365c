//! Proof Key for Code Exchange (RFC 7636), with S256 alone.

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use toolgate_core::crypto::random;

/// 256 random bits, as 43 characters that any URL or cookie can hold.
pub fn random_text() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(random::<32>())
}

pub fn challenge_of(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes()))
}

pub(super) fn is_challenge(text: &str) -> bool {
    BASE64_URL_SAFE_NO_PAD.decode(text).is_ok_and(|bytes| bytes.len() == SHA256.output_len())
}

/// A short verifier could be guessed from its challenge.
pub fn proves(verifier: &str, challenge: &str) -> bool {
    (43..=128).contains(&verifier.len()) && challenge_of(verifier) == challenge
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_of_rfc_7636_holds() {
        let challenge = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";
        assert!(is_challenge(challenge) && proves("dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk", challenge));
        assert!(!proves(challenge, challenge) && !proves("short", &challenge_of("short")));
    }
}
