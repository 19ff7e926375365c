//! Ranking tools against a query.

use std::slice;

use fixedbitset::FixedBitSet;
use tantivy::schema::Field;
use toolgate_core::budget;
use toolgate_core::json::excerpt;

use super::index::SearchIndex;
use super::scores::Scores;
use super::synonyms::Synonyms;
use super::words::{self, Analyzer};

/// What names a tool counts for more than what is said about it.
const TITLE_WEIGHT: f32 = 1.0;
const TEXT_WEIGHT: f32 = 0.35;
/// The weight of the query's own word, and of the synonyms that the operator gave for it.
const EXACT_WEIGHT: f32 = 1.0;
const COMMON_SYNONYM_WEIGHT: f32 = 0.6;
/// The weight of a word that is the beginning of another, as `config` is of `configuration`.
const ABBREVIATION_WEIGHT: f32 = 0.6;
/// A question is more likely answered by a tool that reads.
const READ_WEIGHT: f32 = 1.3;
pub const MAX_QUERY_BYTES: usize = 1024;
const MAX_QUERY_WORDS: usize = 32;
/// With one of these stems in a query, each word is also tried after `un`: "remove the lock" finds "unlock".
const UNDOING_STEMS: [&str; 5] = ["remov", "delet", "cancel", "stop", "undo"];

impl SearchIndex {
    /// The positions and scores of the best `limit` tools of those at the positions `among`, best first.
    pub fn search(&self, query: &str, synonyms: &Synonyms, among: &FixedBitSet, limit: usize) -> Vec<(usize, f32)> {
        let query = excerpt(query, MAX_QUERY_BYTES);
        let mut stems = Analyzer::new().stems(&query);
        stems.truncate(MAX_QUERY_WORDS);
        let acronyms = words::acronyms(&query);
        let is_undoing = stems.iter().any(|stem| UNDOING_STEMS.contains(&stem.as_str()));
        let mut scores = Scores::new(among.len());
        for (position, stem) in stems.iter().enumerate() {
            if budget::spend(among.len()).is_err() {
                break;
            }
            // A word counts once, in whichever of its forms fits a tool best.
            if stems[..position].contains(stem) {
                continue;
            }
            self.score_form(slice::from_ref(stem), EXACT_WEIGHT, &mut scores);
            for phrase in synonyms.alternatives(&stems[position..]) {
                self.score_form(phrase, EXACT_WEIGHT, &mut scores);
            }
            for phrase in Synonyms::common().alternatives(&stems[position..]) {
                self.score_form(phrase, COMMON_SYNONYM_WEIGHT, &mut scores);
            }
            for related in self.related_by_prefix(stem) {
                self.score_form(&[related], ABBREVIATION_WEIGHT, &mut scores);
            }
            if is_undoing {
                self.score_form(&[format!("un{stem}")], ABBREVIATION_WEIGHT, &mut scores);
            }
            if let Some(acronym) = acronyms.iter().find(|acronym| *acronym == stem.trim_end_matches('s')) {
                self.score_field(self.fields.initials, acronym, TITLE_WEIGHT, &mut scores);
                scores.end_form();
            }
            scores.end_word();
        }
        if words::is_question(&query) {
            scores.boost(&self.read_only, READ_WEIGHT);
        }
        scores.best(among, limit)
    }

    /// Scores one form of a word. The stems of `phrase` share `weight`, so that a long phrase has no advantage.
    fn score_form(&self, phrase: &[String], weight: f32, scores: &mut Scores) {
        let length = phrase.len() as f32;
        for stem in phrase {
            self.score_field(self.fields.title, stem, weight * TITLE_WEIGHT / length, scores);
            self.score_field(self.fields.text, stem, weight * TEXT_WEIGHT / length, scores);
        }
        scores.end_form();
    }

    fn score_field(&self, field: Field, stem: &str, weight: f32, scores: &mut Scores) {
        self.for_each_match(field, stem, |tool, score| scores.add_to_form(tool, weight * score));
    }
}
