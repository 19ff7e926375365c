//! Turning names, descriptions and queries into comparable words.

use std::sync::LazyLock;

use foldhash::HashSet;
use frostem::{Algorithm, Stemmer};

const STOP_WORDS: &str = "a an and any are as at be been by can could did do does for from had has have how if in into \
    is it its of on or please s should so some that the their them then there these they this those to us was were what \
    when where which who whose will with would you your";
/// The rest of a longer run of letters and digits is ignored.
const MAX_RUN_LENGTH: usize = 64;
/// Shorter words are not among those that people shorten to initials.
const MIN_TERM_BYTES: usize = 4;

/// The words of `text` in lower case, without stop words.
pub(super) fn words(text: &str) -> impl Iterator<Item = String> {
    static STOP: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.split(' ').collect());
    split(text).filter(|word| !STOP.contains(word.as_str()))
}

/// The forms of a word have the same stem.
pub(super) fn stem(word: &str) -> String {
    Stemmer::new(Algorithm::English).stem(word).into_owned()
}

pub(super) fn stems(text: &str) -> Vec<String> {
    words(text).map(|word| stem(&word)).collect()
}

pub(super) fn ends_in_plural(text: &str) -> bool {
    let last = words(text).last().unwrap_or_default();
    last.ends_with('s') && !["ss", "us", "is"].iter().any(|ending| last.ends_with(ending))
}

/// The words of `text` in lower case. It is split at punctuation and within `camelCase`.
pub fn split(text: &str) -> impl Iterator<Item = String> {
    text.split(|character: char| !character.is_alphanumeric()).flat_map(split_camel_case)
}

fn split_camel_case(run: &str) -> Vec<String> {
    let letters: Vec<char> = run.chars().take(MAX_RUN_LENGTH).collect();
    let mut words: Vec<String> = Vec::new();
    for (position, letter) in letters.iter().enumerate() {
        match words.last_mut() {
            Some(word) if !begins_word(&letters, position) => word.extend(letter.to_lowercase()),
            _ => words.push(letter.to_lowercase().collect()),
        }
    }
    words
}

fn begins_word(letters: &[char], position: usize) -> bool {
    if position == 0 {
        return true;
    }
    if !letters[position].is_uppercase() {
        return false;
    }
    // The last capital of `HTTPServer` begins a word, and that of `URLs` does not.
    let has_word_after = letters.len() > position + 2 && letters[position + 1].is_lowercase();
    !letters[position - 1].is_uppercase() || has_word_after
}

/// The initials of each two or three words in a row, which is how people shorten an API's terms.
pub(super) fn initials(text: &str) -> Vec<String> {
    let letters: Vec<Option<char>> = split(text).map(|word| initial(&word)).collect();
    // A run with a word that has no initial collects to `None`.
    letters
        .windows(2)
        .chain(letters.windows(3))
        .filter_map(|run| run.iter().copied().collect())
        .collect::<Vec<String>>()
}

fn initial(word: &str) -> Option<char> {
    if word.len() >= MIN_TERM_BYTES { word.chars().next() } else { None }
}

/// The words that `query` writes in capitals, in lower case and without a plural's `s`.
pub(super) fn acronyms(query: &str) -> Vec<String> {
    query
        .split(|character: char| !character.is_alphabetic())
        .map(|word| word.trim_end_matches('s'))
        .filter(|word| word.chars().all(char::is_uppercase))
        .map(str::to_lowercase)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_prose_come_to_the_same_stems() {
        assert_eq!(stems("listHTTPServers_v2"), stems("Listing the HTTP server (v2)"));
        assert_eq!(split("getURLs").collect::<Vec<_>>(), ["get", "urls"]);
        assert_eq!(initials("Get a purchase order"), ["po"]);
    }
}
