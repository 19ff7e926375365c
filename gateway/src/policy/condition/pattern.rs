//! The regular expressions of `matches`. The library compiles one anew for each match, and cannot be stopped in it.

use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};
use regex_automata::Input;
use regex_automata::hybrid::dfa::{self, DFA};
use regex_automata::nfa::thompson::pikevm::PikeVM;
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_syntax::hir::{Hir, HirKind};
use toolgate_core::budget::{self, OverBudget};

const MAX_PATTERN_BYTES: usize = 4096;
const MAX_AUTOMATON_BYTES: usize = 10 << 20;
/// For the patterns of all servers. One that has had to make room is compiled again.
const KEPT_BYTES: u64 = 64 << 20;
const EXPECTED_PATTERNS: usize = 1000;
/// A pattern keeps this many tables of transitions between matches, each of at most this size beyond its automaton's.
const KEPT_TABLES: usize = 2;
const KEPT_TABLE_BYTES: usize = 32 << 10;

/// More than an I/O worker may spend, because compiling cannot be stopped.
const STEPS_TO_COMPILE: usize = 100_000;
/// A few bytes can name a large Unicode class, and a flag can have the case of each of its characters folded.
const STEPS_PER_PATTERN_BYTE: usize = 1000;
const STEPS_PER_FLAGGED_PATTERN_BYTE: usize = 50_000;
const STEPS_PER_STATE: usize = 50;
const TEXT_BYTES_PER_STEP: usize = 4;
const TEXT_BYTES_PER_CHARGE: usize = 4096;

static COMPILED: LazyLock<Cache<String, Arc<Pattern>, BySize>> = LazyLock::new(|| {
    // In one shard, the largest pattern fits.
    let mut options = OptionsBuilder::new();
    match options.shards(1).estimated_items_capacity(EXPECTED_PATTERNS).weight_capacity(KEPT_BYTES).build() {
        Ok(options) => Cache::with_options(options, BySize, Default::default(), DefaultLifecycle::default()),
        Err(_) => Cache::with_weighter(EXPECTED_PATTERNS, KEPT_BYTES, BySize),
    }
});

#[derive(Debug, thiserror::Error)]
pub(super) enum PatternError {
    #[error("not a valid regular expression: {0}")]
    Invalid(String),
    #[error(transparent)]
    OverBudget(#[from] OverBudget),
}

impl PatternError {
    fn invalid(reason: impl ToString) -> Self {
        Self::Invalid(reason.to_string())
    }
}

pub(super) struct Pattern {
    dfa: DFA,
    /// About the most states that are active at once, which is what one new transition costs.
    width: usize,
    tables: Mutex<Vec<dfa::Cache>>,
}

impl Pattern {
    pub fn compiled(source: &str) -> Result<Arc<Self>, PatternError> {
        if source.len() > MAX_PATTERN_BYTES {
            return Err(PatternError::invalid(format!("it is longer than {MAX_PATTERN_BYTES} bytes")));
        }
        if let Some(pattern) = COMPILED.get(source) {
            return Ok(pattern);
        }
        let pattern = Arc::new(Self::new(source)?);
        COMPILED.insert(source.to_owned(), pattern.clone());
        Ok(pattern)
    }

    fn new(source: &str) -> Result<Self, PatternError> {
        let steps_per_byte =
            if source.contains("(?") { STEPS_PER_FLAGGED_PATTERN_BYTE } else { STEPS_PER_PATTERN_BYTE };
        budget::spend(STEPS_TO_COMPILE + source.len() * steps_per_byte)?;
        let syntax = regex_syntax::parse(source).map_err(PatternError::invalid)?;
        let config =
            thompson::Config::new().nfa_size_limit(Some(MAX_AUTOMATON_BYTES)).which_captures(WhichCaptures::Implicit);
        let built = thompson::Compiler::new().configure(config).build_from_hir(&syntax);
        // One that turns out too large has taken the longest.
        let states = built.as_ref().map_or(MAX_AUTOMATON_BYTES / 16, |nfa| nfa.states().len());
        budget::spend(states * STEPS_PER_STATE)?;
        let nfa = built.map_err(PatternError::invalid)?;
        let config = DFA::config().unicode_word_boundary(true).skip_cache_capacity_check(true);
        let dfa = DFA::builder().configure(config).build_from_nfa(nfa).map_err(PatternError::invalid)?;
        Ok(Self { dfa, width: width(&syntax).min(states), tables: Mutex::default() })
    }

    pub fn is_match(&self, text: &str) -> Result<bool, PatternError> {
        let kept = self.tables.lock().pop();
        let mut table = match kept {
            Some(table) => table,
            None => {
                budget::spend(self.steps_to_set_up())?;
                self.dfa.create_cache()
            }
        };
        let outcome = self.run_dfa(&mut table, text);
        if table.memory_usage() <= self.kept_table_bytes() {
            let mut tables = self.tables.lock();
            if tables.len() < KEPT_TABLES {
                tables.push(table);
            }
        }
        match outcome? {
            Some(is_match) => Ok(is_match),
            None => self.run_nfa(text),
        }
    }

    /// Returns `None` where a DFA cannot tell, which is at a word boundary in text that is not ASCII.
    fn run_dfa(&self, table: &mut dfa::Cache, text: &str) -> Result<Option<bool>, OverBudget> {
        budget::spend(self.width)?;
        let Ok(mut state) = self.dfa.start_state_forward(table, &Input::new(text)) else { return Ok(None) };
        'text: for chunk in text.as_bytes().chunks(TEXT_BYTES_PER_CHARGE) {
            budget::spend(chunk.len() / TEXT_BYTES_PER_STEP)?;
            for &byte in chunk {
                if state.is_tagged() {
                    break 'text;
                }
                let known = self.dfa.next_state_untagged(table, state, byte);
                if known.is_unknown() {
                    budget::spend(STEPS_PER_STATE + self.width)?;
                    let Ok(computed) = self.dfa.next_state(table, state, byte) else { return Ok(None) };
                    state = computed;
                } else {
                    state = known;
                }
            }
        }
        if !state.is_tagged() {
            let Ok(last) = self.dfa.next_eoi_state(table, state) else { return Ok(None) };
            state = last;
        }
        if state.is_quit() { Ok(None) } else { Ok(Some(state.is_match())) }
    }

    /// This cannot be stopped, so it pays for the worst case first.
    fn run_nfa(&self, text: &str) -> Result<bool, PatternError> {
        budget::spend(text.len().saturating_mul(self.width).saturating_add(self.steps_to_set_up()))?;
        let engine = PikeVM::new_from_nfa(self.dfa.get_nfa().clone()).map_err(PatternError::invalid)?;
        Ok(engine.is_match(&mut engine.create_cache(), text))
    }

    fn steps_to_set_up(&self) -> usize {
        STEPS_PER_STATE + self.dfa.get_nfa().states().len() / 4
    }

    fn kept_table_bytes(&self) -> usize {
        KEPT_TABLE_BYTES + self.dfa.get_nfa().memory_usage()
    }
}

/// The parts of `syntax`, with its repetitions written out.
fn width(syntax: &Hir) -> usize {
    match syntax.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Repetition(repetition) => {
            let copies = repetition.max.unwrap_or(repetition.min).max(1);
            width(&repetition.sub).saturating_add(1).saturating_mul(copies as usize)
        }
        other => other.subs().iter().map(width).fold(1, usize::saturating_add),
    }
}

#[derive(Clone)]
struct BySize;

impl Weighter<String, Arc<Pattern>> for BySize {
    fn weight(&self, source: &String, pattern: &Arc<Pattern>) -> u64 {
        (source.len() + pattern.dfa.get_nfa().memory_usage() + KEPT_TABLES * pattern.kept_table_bytes()) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_anywhere_in_a_text() {
        for (source, text, expected) in [
            ("", "", true),
            ("b", "abc", true),
            ("c$", "abc", true),
            ("^b", "abc", false),
            ("^a$", "a\n", false),
            ("^$", "", true),
            ("[^\\s\\S]", "a", false),
            (r"^\w+$", "grüße", true),
            ("(?i)^Ü", "über", true),
            (r"\bber\b", "über", false),
            (r"\bber\b", "ü ber", true),
        ] {
            assert_eq!(Pattern::compiled(source).unwrap().is_match(text).unwrap(), expected, "{source} in {text}");
        }
    }

    #[test]
    fn a_match_costs_what_its_automaton_has_to_do() {
        let mut random = fastrand::Rng::with_seed(1);
        let text: String = (0..400_000).map(|_| if random.bool() { 'a' } else { 'b' }).collect();
        let within_budget = |source| {
            let pattern = Pattern::compiled(source).unwrap();
            budget::within(200_000, || pattern.is_match(&text).ok())
        };
        assert_eq!(within_budget("password|secret|token"), Ok(Some(false)));
        assert_eq!(within_budget("a[ab]{500}c"), Err(OverBudget));
    }
}
