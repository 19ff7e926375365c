//! Turning names, descriptions and queries into comparable words.

use tantivy::tokenizer::{Language, Stemmer, TextAnalyzer, WhitespaceTokenizer};

const STOP_WORDS: &str = "a an and any are as at be been by can could did do does for from had has have how if in into \
    is it its of on or please s should so some that the their them then there these they this those to us was were what \
    when where which who whose will with would you your";
const QUESTION_WORDS: [&str; 12] =
    ["what", "which", "who", "whose", "when", "where", "is", "are", "does", "did", "has", "was"];
/// The rest of a longer run of letters and digits is ignored.
const MAX_RUN_LENGTH: usize = 64;
/// Shorter words are not among those that people shorten to initials.
const MIN_TERM_BYTES: usize = 4;

/// Reduces text to stems, so that the forms of a word compare as equal.
pub(super) struct Analyzer(TextAnalyzer);

impl Analyzer {
    pub fn new() -> Self {
        Self(TextAnalyzer::builder(WhitespaceTokenizer::default()).filter(Stemmer::new(Language::English)).build())
    }

    /// The stems of the words in `text`, without stop words.
    pub fn stems(&mut self, text: &str) -> Vec<String> {
        let words: Vec<String> = split(text).filter(|word| !is_stop_word(word)).collect();
        let mut stems = Vec::new();
        self.0.token_stream(&words.join(" ")).process(&mut |token| stems.push(token.text.clone()));
        stems
    }
}

fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.split(' ').any(|stop_word| stop_word == word)
}

pub(super) fn is_question(query: &str) -> bool {
    split(query).next().is_some_and(|first| QUESTION_WORDS.contains(&first.as_str()))
}

/// The words of `text` in lower case. It is split at punctuation and within `camelCase`.
fn split(text: &str) -> impl Iterator<Item = String> {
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
        let mut analyzer = Analyzer::new();
        assert_eq!(analyzer.stems("listHTTPServers_v2"), analyzer.stems("Listing the HTTP server (v2)"));
        assert_eq!(split("getURLs").collect::<Vec<_>>(), ["get", "urls"]);
        assert_eq!(initials("Get a purchase order"), ["po"]);
    }
}
