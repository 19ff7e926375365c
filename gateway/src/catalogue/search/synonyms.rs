//! Phrases that mean the same.

use std::sync::LazyLock;

use indexmap::IndexMap;

use super::words::Analyzer;

/// Words that people use for one another whatever the API. The first of each is what APIs mostly say.
const COMMON_SYNONYMS: [&str; 14] = [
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

static COMMON: LazyLock<Synonyms> =
    LazyLock::new(|| Synonyms::of_groups(COMMON_SYNONYMS.iter().map(|group| group.split(','))));

/// The stems of one or more words.
type Phrase = Vec<String>;

/// Groups of phrases that mean the same.
#[derive(Default)]
pub struct Synonyms(Vec<Vec<Phrase>>);

impl Synonyms {
    /// `groups` has each phrase with the phrases that mean the same.
    pub fn new(groups: &IndexMap<String, Vec<String>>) -> Self {
        Self::of_groups(groups.iter().map(|(phrase, others)| std::iter::once(phrase).chain(others).map(String::as_str)))
    }

    /// The synonyms that hold for any API.
    pub(super) fn common() -> &'static Self {
        &COMMON
    }

    fn of_groups<'a>(groups: impl Iterator<Item = impl Iterator<Item = &'a str>>) -> Self {
        let mut analyzer = Analyzer::new();
        let mut stemmed = Vec::new();
        for group in groups {
            stemmed.push(group.map(|phrase| analyzer.stems(phrase)).filter(|stems| !stems.is_empty()).collect());
        }
        Self(stemmed)
    }

    /// The other phrases for any phrase that `stems` begins with.
    pub(super) fn alternatives<'a>(&'a self, stems: &'a [String]) -> impl Iterator<Item = &'a Phrase> {
        self.0
            .iter()
            .filter(|group| group.iter().any(|phrase| stems.starts_with(phrase)))
            .flatten()
            .filter(|phrase| !stems.starts_with(phrase))
    }
}
