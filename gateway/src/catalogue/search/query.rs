//! Reading a query: its words, the forms in which a tool may have each, and the action that it asks for.

use toolgate_core::json::excerpt;

use super::action::{self, Action};
use super::index::SearchIndex;
use super::synonyms::Synonyms;
use super::words::{self, stem};

pub const MAX_QUERY_BYTES: usize = 1024;
const MAX_QUERY_WORDS: usize = 32;
/// The weight of the query's own word, and of the synonyms that the operator gave for it.
pub(super) const EXACT_WEIGHT: f32 = 1.0;
const COMMON_SYNONYM_WEIGHT: f32 = 0.7;
/// The weight of a word that is the beginning of another, as `config` is of `configuration`.
const ABBREVIATION_WEIGHT: f32 = 0.6;

/// Phrases that would lose their meaning with their stop words.
const IDIOMS: [(&str, &str); 8] = [
    ("who am i", "get current user"),
    ("get rid of", "delete"),
    ("log in", "login"),
    ("sign in", "login"),
    ("log out", "logout"),
    ("sign out", "logout"),
    ("turn on", "enable"),
    ("turn off", "disable"),
];

pub(super) struct Query {
    pub words: Vec<QueryWord>,
    pub wanted: &'static [Action],
}

pub(super) struct QueryWord {
    pub text: String,
    /// The first is the word's own stem.
    pub forms: Vec<Form>,
    /// The word without a plural's `s`, if it is written in capitals.
    pub acronym: Option<String>,
    /// If the word is the query's verb, a tool with one of these actions has it.
    pub actions: &'static [Action],
    pub rarity: f32,
}

/// A tool has a form if it has all of its stems.
pub(super) struct Form {
    pub stems: Vec<String>,
    pub weight: f32,
}

impl Query {
    pub fn read(text: &str, synonyms: &Synonyms, index: &SearchIndex) -> Self {
        let text = excerpt(text, MAX_QUERY_BYTES);
        let acronyms = words::acronyms(&text);
        let text = without_idioms(&text);
        let texts: Vec<String> = words::words(&text).take(MAX_QUERY_WORDS).collect();
        let stems: Vec<String> = texts.iter().map(|word| stem(word)).collect();
        let wanted = action::wanted_by(&text);
        let mut words = Vec::new();
        for (position, (text, stem)) in texts.into_iter().zip(&stems).enumerate() {
            if stems[..position].contains(stem) {
                continue;
            }
            let forms = forms(&stems[position..], synonyms, index);
            words.push(QueryWord {
                acronym: acronyms.iter().find(|acronym| *acronym == text.trim_end_matches('s')).cloned(),
                actions: if position == 0 && !action::actions_of(stem).is_empty() { wanted } else { &[] },
                rarity: rarity(&forms, index),
                forms,
                text,
            });
        }
        Self { words, wanted }
    }
}

fn without_idioms(text: &str) -> String {
    let mut words = Vec::from_iter(words::split(text));
    // "sign a user out" is "sign out a user".
    if let [first, .., last] = &words[..]
        && IDIOMS.iter().any(|(idiom, _)| idiom.split_once(' ') == Some((first, last)))
    {
        words[1..].rotate_right(1);
    }
    let mut spaced = format!(" {} ", words.join(" "));
    for (idiom, meaning) in IDIOMS {
        spaced = spaced.replace(&format!(" {idiom} "), &format!(" {meaning} "));
    }
    spaced
}

/// The forms of the first of `stems`. With those that follow, it may begin a phrase that has synonyms.
fn forms(stems: &[String], synonyms: &Synonyms, index: &SearchIndex) -> Vec<Form> {
    let Some(stem) = stems.first() else { return Vec::new() };
    let mut forms = vec![Form { stems: vec![stem.clone()], weight: EXACT_WEIGHT }];
    for (synonyms, weight) in [(synonyms, EXACT_WEIGHT), (Synonyms::common(), COMMON_SYNONYM_WEIGHT)] {
        forms.extend(synonyms.alternatives(stems).map(|phrase| Form { stems: phrase.clone(), weight }));
    }
    for related in index.related_by_prefix(stem) {
        forms.push(Form { stems: vec![related.to_owned()], weight: ABBREVIATION_WEIGHT });
    }
    forms
}

/// That of the word itself or, if no label has it, that of its most common form.
fn rarity(forms: &[Form], index: &SearchIndex) -> f32 {
    let count = |form: &Form| form.stems.iter().map(|stem| index.labelled(stem)).min().unwrap_or_default();
    match forms.first().map(count) {
        Some(own) if own > 0 => index.rarity(own),
        _ => index.rarity(forms.iter().map(count).max().unwrap_or_default()),
    }
}
