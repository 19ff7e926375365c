//! Suggesting what a mistyped word was meant to be.

use crate::json::excerpt;

/// A candidate is suggested only if its Jaro-Winkler similarity to the word is above this.
const SIMILARITY_THRESHOLD: f64 = 0.75;
/// Only the start of a long word is compared, which bounds the work.
pub(crate) const MAX_WORD_BYTES: usize = 128;

/// A sentence that suggests the candidate closest to a mistyped `word`, or nothing if none is close.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let word = excerpt(word, MAX_WORD_BYTES).to_lowercase();
    let mut closest = None;
    let mut best_similarity = 0.0;
    for candidate in candidates {
        let similarity = strsim::jaro_winkler(&word, &candidate.to_lowercase());
        if similarity > SIMILARITY_THRESHOLD && similarity >= best_similarity {
            closest = Some(candidate);
            best_similarity = similarity;
        }
    }
    match closest {
        Some(candidate) => format!(" Did you mean `{candidate}`?"),
        None => String::new(),
    }
}
