//! Adding up the scores of one query.

use fixedbitset::FixedBitSet;

/// A tool's score is the sum, over the words of a query, of the best that any form of the word scores.
///
/// Each list has one score for each tool.
pub(super) struct Scores {
    /// The sum over the words that are finished.
    total: Vec<f32>,
    /// The best among the finished forms of the current word.
    word: Vec<f32>,
    /// The score of the current form.
    form: Vec<f32>,
}

impl Scores {
    pub fn new(tools: usize) -> Self {
        Self { total: vec![0.0; tools], word: vec![0.0; tools], form: vec![0.0; tools] }
    }

    pub fn add_to_form(&mut self, tool: usize, score: f32) {
        if let Some(form) = self.form.get_mut(tool) {
            *form += score;
        }
    }

    pub fn end_form(&mut self) {
        for (word, form) in self.word.iter_mut().zip(&mut self.form) {
            *word = word.max(*form);
            *form = 0.0;
        }
    }

    pub fn end_word(&mut self) {
        for (total, word) in self.total.iter_mut().zip(&mut self.word) {
            *total += *word;
            *word = 0.0;
        }
    }

    pub fn boost(&mut self, tools: &FixedBitSet, factor: f32) {
        for tool in tools.ones() {
            if let Some(total) = self.total.get_mut(tool) {
                *total *= factor;
            }
        }
    }

    /// The positions and scores of the best `limit` tools of `among`, best first. Of two equals, the earlier is first.
    pub fn best(&self, among: &FixedBitSet, limit: usize) -> Vec<(usize, f32)> {
        let mut found: Vec<usize> = among.ones().filter(|tool| self.total[*tool] > 0.0).collect();
        let best_first =
            |left: &usize, right: &usize| self.total[*right].total_cmp(&self.total[*left]).then(left.cmp(right));
        if found.len() > limit {
            found.select_nth_unstable_by(limit, best_first);
            found.truncate(limit);
        }
        found.sort_unstable_by(best_first);
        found.into_iter().map(|tool| (tool, self.total[tool])).collect()
    }
}
