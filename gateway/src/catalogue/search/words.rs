//! Turning names, descriptions and queries into comparable words.

use tantivy::tokenizer::{Language, Stemmer, TextAnalyzer, WhitespaceTokenizer};

const STOP_WORDS: &str = "a an and any are as at be been by can could did do does for from had has have how if in into \
    is it its of on or please s should so some that the their them then there these they this those to us was were what \
    when where which who whose will with would you your";

/// Words that people use for one another whatever the API. The first of each is what APIs mostly say.
pub(super) const COMMON_SYNONYMS: [&str; 14] = [
    "list, show, all, browse, see, view",
    "get, show, fetch, retrieve, read, view, see, info, details",
    "create, new, make, add, open, start, post",
    "add, put, attach, append, insert",
    "update, edit, change, modify, rename, set",
    "delete, remove, drop, erase, destroy",
    "search, find, look up, query",
    "cancel, stop, abort",
    "enable, activate",
    "disable, turn off, deactivate",
    "restore, undelete, recover",
    "download, export",
    "user, person, people, someone, account",
    "authenticated user, current user, my, mine",
];

pub(super) fn is_question(query: &str) -> bool {
    const OPENINGS: [&str; 12] =
        ["what", "which", "who", "whose", "when", "where", "is", "are", "does", "did", "has", "was"];
    split(query).next().is_some_and(|first| OPENINGS.contains(&first.as_str()))
}

pub(super) struct Words(TextAnalyzer);

impl Words {
    pub fn new() -> Self {
        Self(TextAnalyzer::builder(WhitespaceTokenizer::default()).filter(Stemmer::new(Language::English)).build())
    }

    /// The stems of the words that say something.
    pub fn stems(&mut self, text: &str) -> Vec<String> {
        let telling: Vec<String> = split(text).filter(|word| !STOP_WORDS.split(' ').any(|stop| stop == word)).collect();
        let (joined, mut stems) = (telling.join(" "), Vec::new());
        self.0.token_stream(&joined).process(&mut |token| stems.push(token.text.clone()));
        stems
    }
}

/// Splits at punctuation and within `camelCase`, into lower case.
pub(super) fn split(text: &str) -> impl Iterator<Item = String> {
    text.split(|character: char| !character.is_alphanumeric()).flat_map(|run| {
        let letters: Vec<char> = run.chars().take(64).collect();
        let begins_word = |at: usize| {
            // The last capital of `HTTPServer` begins a word, and that of `URLs` does not.
            let before_word = letters.get(at + 1).is_some_and(|it| it.is_lowercase()) && letters.len() > at + 2;
            at > 0 && letters[at].is_uppercase() && (!letters[at - 1].is_uppercase() || before_word)
        };
        let mut words: Vec<String> = Vec::new();
        for (at, letter) in letters.iter().enumerate() {
            match words.last_mut().filter(|_| !begins_word(at)) {
                Some(word) => word.extend(letter.to_lowercase()),
                None => words.push(letter.to_lowercase().collect()),
            }
        }
        words
    })
}

/// The initials of each two or three words in a row, which is how people shorten an API's terms.
pub(super) fn initials(text: &str) -> Vec<String> {
    let firsts: Vec<char> =
        split(text).map(|word| word.chars().next().filter(|_| word.len() > 3).unwrap_or(' ')).collect();
    firsts.windows(2).chain(firsts.windows(3)).filter(|run| !run.contains(&' ')).map(String::from_iter).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_prose_come_to_the_same_stems() {
        let mut words = Words::new();
        assert_eq!(words.stems("listHTTPServers_v2"), words.stems("Listing the HTTP server (v2)"));
        assert_eq!(split("getURLs").collect::<Vec<_>>(), ["get", "urls"]);
        assert_eq!(initials("Get a purchase order"), ["po"]);
    }
}
