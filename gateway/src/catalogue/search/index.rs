//! The inverted index of a source's tools.

use std::collections::BTreeMap;
use std::ops::Bound;

use foldhash::HashMap;
use toolgate_core::Tool;

use super::action::{Action, actions_of};
use super::tool_text::{LABELS, ToolText};
use super::words::stem;

const MIN_ABBREVIATION_BYTES: usize = 3;
/// Longer words are looked for only until this many related words are found.
const MAX_COMPLETIONS: usize = 4;

/// Tools are known by their positions, and each list of them is in that order.
#[derive(Default)]
pub struct SearchIndex {
    pub(super) tools: Vec<IndexedTool>,
    by_stem: BTreeMap<String, Term>,
    /// The words of summaries and names, as they are written.
    by_word: HashMap<String, Vec<u32>>,
    by_initials: HashMap<String, Vec<u32>>,
}

pub(super) struct IndexedTool {
    pub action: Action,
    pub is_deprecated: bool,
    /// The sum of [`SearchIndex::label_weight`] over the stems of each label.
    pub label_weights: [f32; LABELS],
}

#[derive(Default)]
struct Term {
    postings: Vec<Posting>,
    /// How many tools have it in a label.
    labelled: usize,
}

/// A tool that has a stem: in the labels that are marked, or else in its details.
#[derive(Clone, Copy)]
pub(super) struct Posting {
    pub tool: u32,
    pub in_labels: [bool; LABELS],
}

impl Posting {
    pub fn is_in_label(self) -> bool {
        self.in_labels.contains(&true)
    }
}

impl SearchIndex {
    pub fn build<'a>(tools: impl Iterator<Item = &'a Tool>) -> Self {
        let mut index = Self::default();
        // Most words come again and again, and stemming is the larger part of the work.
        let mut stems = HashMap::default();
        for (position, tool) in (0..).zip(tools) {
            index.add(position, ToolText::of(tool), &mut stems);
        }
        let mut label_weights = vec![[0.0; LABELS]; index.tools.len()];
        for stem in index.by_stem.keys() {
            index.add_label_weight(stem, 1.0, &mut label_weights);
        }
        for (tool, weights) in index.tools.iter_mut().zip(label_weights) {
            tool.label_weights = weights;
        }
        index
    }

    fn add(&mut self, tool: u32, text: ToolText, stems: &mut HashMap<String, String>) {
        let ToolText { labels, details, initials, action, is_deprecated } = text;
        self.tools.push(IndexedTool { action, is_deprecated, label_weights: [0.0; LABELS] });
        let [summary, name, _] = &labels;
        for word in summary.iter().chain(name) {
            push_once(self.by_word.entry(word.clone()).or_default(), tool);
        }
        for letters in initials {
            push_once(self.by_initials.entry(letters).or_default(), tool);
        }

        let mut postings = HashMap::<String, Posting>::default();
        for (place, words) in labels.into_iter().chain([details]).enumerate() {
            for word in words {
                let stem = stems.entry(word).or_insert_with_key(|word| stem(word)).clone();
                let posting = postings.entry(stem).or_insert(Posting { tool, in_labels: [false; LABELS] });
                if let Some(is_in_label) = posting.in_labels.get_mut(place) {
                    *is_in_label = true;
                }
            }
        }
        for (stem, posting) in postings {
            let term = self.by_stem.entry(stem).or_default();
            term.postings.push(posting);
            term.labelled += usize::from(posting.is_in_label());
        }
    }

    pub(super) fn postings(&self, stem: &str) -> &[Posting] {
        self.by_stem.get(stem).map_or(&[], |term| &term.postings)
    }

    pub(super) fn with_word(&self, word: &str) -> &[u32] {
        self.by_word.get(word).map_or(&[], Vec::as_slice)
    }

    pub(super) fn with_initials(&self, letters: &str) -> &[u32] {
        self.by_initials.get(letters).map_or(&[], Vec::as_slice)
    }

    /// How many tools have `stem` in a label.
    pub(super) fn labelled(&self, stem: &str) -> usize {
        self.by_stem.get(stem).map_or(0, |term| term.labelled)
    }

    /// The inverse document frequency of a word that `count` tools have.
    pub(super) fn rarity(&self, count: usize) -> f32 {
        (1.0 + (self.tools.len() as f32 + 0.5) / (count as f32 + 1.0)).ln()
    }

    /// What `stem` counts for in a label. Common verbs count for nothing, as each tool's [`Action`] stands for them.
    fn label_weight(&self, stem: &str) -> f32 {
        if actions_of(stem).is_empty() { self.rarity(self.labelled(stem)) } else { 0.0 }
    }

    /// Adds a `share` of the weight of `stem` to each label that has it. `sums` has an entry for each tool.
    pub(super) fn add_label_weight(&self, stem: &str, share: f32, sums: &mut [[f32; LABELS]]) {
        let weight = share * self.label_weight(stem);
        for posting in self.postings(stem) {
            for (sum, is_in_label) in sums[posting.tool as usize].iter_mut().zip(posting.in_labels) {
                if is_in_label {
                    *sum += weight;
                }
            }
        }
    }

    /// The stems in labels that `stem` begins with, and those that begin with it.
    pub(super) fn related_by_prefix<'a>(&'a self, stem: &'a str) -> Vec<&'a str> {
        if stem.len() < MIN_ABBREVIATION_BYTES || !stem.is_ascii() {
            return Vec::new();
        }
        let shorter = (MIN_ABBREVIATION_BYTES..stem.len() - 1).map(|end| &stem[..end]);
        let after = self.by_stem.range::<str, _>((Bound::Excluded(stem), Bound::Unbounded));
        let longer = after.map(|(other, _)| other.as_str()).take_while(|other| other.starts_with(stem));
        shorter.chain(longer).filter(|other| self.labelled(other) > 0).take(MAX_COMPLETIONS).collect()
    }
}

fn push_once(tools: &mut Vec<u32>, tool: u32) {
    if tools.last() != Some(&tool) {
        tools.push(tool);
    }
}
