//! Ranking tools against a query.
//!
//! BM25 rewards a tool for having the query's words. Here it also loses for each word of its own that the query lacks,
//! so "create issue" finds "Create an issue" before "Create an issue's comment". Each part of a score is a share from 0
//! to 1, so the scores of different sources can be compared.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;
use toolgate_core::budget;

use super::index::{IndexedTool, SearchIndex};
use super::query::{EXACT_WEIGHT, Form, Query, QueryWord};
use super::synonyms::Synonyms;
use super::tool_text::LABELS;

/// For a label that has all of the query, and nothing else.
const SAME_LABEL_WEIGHT: f32 = 10.0;
/// For having all of the query anywhere.
const COVERAGE_WEIGHT: f32 = 5.0;
/// For having the very words of the query, and not just their stems or synonyms.
const SAME_WORDS_WEIGHT: f32 = 3.0;
const WANTED_ACTION_WEIGHT: f32 = 1.0;
const DEPRECATED_WEIGHT: f32 = -2.0;

/// How much of a word, or of all words, a tool has.
#[derive(Clone, Copy, Default)]
struct Coverage {
    in_labels: f32,
    anywhere: f32,
}

impl Coverage {
    fn raise(&mut self, weight: f32, is_in_label: bool) {
        self.anywhere = self.anywhere.max(weight);
        if is_in_label {
            self.in_labels = self.in_labels.max(weight);
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Match {
    coverage: Coverage,
    same_words: f32,
}

impl SearchIndex {
    /// The positions and scores of the best `limit` tools of those at the positions `among`, best first. Of two equals,
    /// the earlier is first.
    pub fn search(&self, query: &str, synonyms: &Synonyms, among: &FixedBitSet, limit: usize) -> Vec<(usize, f32)> {
        let query = Query::read(query, synonyms, self);
        let matches = self.matches(&query);
        let label_weights = self.label_weights_in(&query);
        let mut found = Vec::new();
        for (position, tool) in self.tools.iter().enumerate() {
            if among.contains(position) && matches[position].coverage.anywhere > 0.0 {
                found.push((position, score(tool, &query, matches[position], label_weights[position])));
            }
        }
        let best_first = |one: &(usize, f32), other: &(usize, f32)| other.1.total_cmp(&one.1).then(one.0.cmp(&other.0));
        if found.len() > limit {
            found.select_nth_unstable_by(limit, best_first);
            found.truncate(limit);
        }
        found.sort_unstable_by(best_first);
        found
    }

    /// The share of the query that each tool has. Anywhere in a tool, rare words count for more.
    fn matches(&self, query: &Query) -> Vec<Match> {
        let mut matches = vec![Match::default(); self.tools.len()];
        let share_of_a_word = 1.0 / query.words.len() as f32;
        let total_rarity: f32 = query.words.iter().map(|word| word.rarity).sum();
        for word in &query.words {
            if budget::spend(self.tools.len() * word.forms.len()).is_err() {
                break;
            }
            for (sum, of_word) in matches.iter_mut().zip(self.coverage_of(word)) {
                sum.coverage.in_labels += of_word.in_labels * share_of_a_word;
                sum.coverage.anywhere += of_word.anywhere * word.rarity / total_rarity;
            }
            for &tool in self.with_word(&word.text) {
                matches[tool as usize].same_words += share_of_a_word;
            }
        }
        matches
    }

    /// A word counts once, in whichever of its forms fits a tool best.
    fn coverage_of(&self, word: &QueryWord) -> Vec<Coverage> {
        let mut coverage = vec![Coverage::default(); self.tools.len()];
        for form in &word.forms {
            self.add_form(form, &mut coverage);
        }
        for &tool in word.acronym.iter().flat_map(|letters| self.with_initials(letters)) {
            coverage[tool as usize].raise(EXACT_WEIGHT, true);
        }
        for (coverage, tool) in coverage.iter_mut().zip(&self.tools) {
            if word.actions.contains(&tool.action) {
                coverage.raise(EXACT_WEIGHT, true);
            }
        }
        coverage
    }

    fn add_form(&self, form: &Form, coverage: &mut [Coverage]) {
        let Some((first, others)) = form.stems.split_first() else { return };
        let others: Vec<_> = others.iter().map(|stem| self.postings(stem)).collect();
        'tools: for posting in self.postings(first) {
            let mut is_in_label = posting.is_in_label();
            for postings in &others {
                let Ok(found) = postings.binary_search_by_key(&posting.tool, |other| other.tool) else {
                    continue 'tools;
                };
                is_in_label &= postings[found].is_in_label();
            }
            coverage[posting.tool as usize].raise(form.weight, is_in_label);
        }
    }

    /// For each label of each tool, the weight of those of its stems that the query has.
    fn label_weights_in(&self, query: &Query) -> Vec<[f32; LABELS]> {
        // Ordered, so that every replica adds them up alike.
        let mut shares = BTreeMap::<&str, f32>::new();
        for form in query.words.iter().flat_map(|word| &word.forms) {
            for stem in &form.stems {
                let share = shares.entry(stem).or_default();
                *share = share.max(form.weight);
            }
        }
        let mut weights = vec![[0.0; LABELS]; self.tools.len()];
        for (stem, share) in shares {
            self.add_label_weight(stem, share, &mut weights);
        }
        weights
    }
}

fn score(tool: &IndexedTool, query: &Query, found: Match, weights_in_query: [f32; LABELS]) -> f32 {
    let shares = weights_in_query.into_iter().zip(tool.label_weights).filter(|(_, whole)| *whole > 0.0);
    let best_label = shares.map(|(in_query, whole)| in_query / whole).fold(0.0, f32::max);
    let mut score = SAME_LABEL_WEIGHT * found.coverage.in_labels * best_label
        + COVERAGE_WEIGHT * found.coverage.anywhere
        + SAME_WORDS_WEIGHT * found.same_words;
    if query.wanted.contains(&tool.action) {
        score += WANTED_ACTION_WEIGHT;
    }
    if tool.is_deprecated {
        score += DEPRECATED_WEIGHT;
    }
    score
}
