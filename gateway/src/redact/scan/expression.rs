//! The `regex` of a rule. The automata are stepped here, because the library cannot be stopped in a search.

use parking_lot::Mutex;
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::{Anchored, Input, MatchKind};
use regex_syntax::hir::{Hir, HirKind, Look, Repetition};
use toolgate_core::budget;

use super::tokens::Span;

const MAX_SOURCE_BYTES: usize = 1024;
const MAX_AUTOMATON_BYTES: usize = 1 << 20;
const TABLE_BYTES: usize = 128 << 10;
/// How many pairs of tables of transitions are kept between searches.
const KEPT_TABLES: usize = 4;
const STEPS_PER_SEARCH: usize = 5;
const STEPS_PER_TRANSITION: usize = 50;
const BYTES_PER_STEP: usize = 4;

pub struct Expression {
    /// Finds where the leftmost match ends.
    forward: DFA,
    /// Finds where that match starts.
    backward: DFA,
    min_length: usize,
    tables: Mutex<Vec<[Cache; 2]>>,
}

impl Expression {
    pub fn new(source: &str) -> Result<Self, String> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(format!("it is longer than {MAX_SOURCE_BYTES} bytes"));
        }
        let syntax = with_ascii_word_boundaries(&regex_syntax::parse(source).map_err(|error| error.to_string())?);
        let min_length = match syntax.properties().minimum_len() {
            None => return Err("it can match nothing".into()),
            Some(0) => return Err("it matches empty text".into()),
            Some(length) => length,
        };
        let config =
            thompson::Config::new().nfa_size_limit(Some(MAX_AUTOMATON_BYTES)).which_captures(WhichCaptures::None);
        let forward = automaton(&syntax, config.clone(), MatchKind::LeftmostFirst)?;
        let backward = automaton(&syntax, config.reverse(true), MatchKind::All)?;
        Ok(Self { forward, backward, min_length, tables: Mutex::default() })
    }

    /// The first match from `from` on. The error is a search that could not be finished.
    pub(super) fn find(&self, text: &[u8], from: usize) -> Result<Option<Span>, Unfinished> {
        if text.len() - from < self.min_length {
            return Ok(None);
        }
        let kept = self.tables.lock().pop();
        let mut tables = kept.unwrap_or_else(|| [self.forward.create_cache(), self.backward.create_cache()]);
        let found = self.search(&mut tables, text, from);
        let mut kept = self.tables.lock();
        if kept.len() < KEPT_TABLES {
            kept.push(tables);
        }
        found
    }

    fn search(&self, tables: &mut [Cache; 2], text: &[u8], from: usize) -> Result<Option<Span>, Unfinished> {
        let [forward, backward] = tables;
        let input = Input::new(text).range(from..);
        let state = self.forward.start_state_forward(forward, &input).map_err(|_| Unfinished)?;
        let Some(length) = run(&self.forward, forward, state, text[from..].iter(), None)? else { return Ok(None) };
        let end = from + length;

        let input = Input::new(text).range(from..end).anchored(Anchored::Yes);
        let state = self.backward.start_state_reverse(backward, &input).map_err(|_| Unfinished)?;
        let length = run(&self.backward, backward, state, text[from..end].iter().rev(), text[..from].last())?;
        Ok(Some(end - length.ok_or(Unfinished)?..end))
    }
}

pub(super) struct Unfinished;

/// How many of `bytes` lead to the last match. An automaton tells of a match one byte late, which may be `beyond` them.
fn run<'a>(
    automaton: &DFA,
    table: &mut Cache,
    mut state: LazyStateID,
    bytes: impl ExactSizeIterator<Item = &'a u8>,
    beyond: Option<&'a u8>,
) -> Result<Option<usize>, Unfinished> {
    let spend = |steps| budget::spend(steps).map_err(|_| Unfinished);
    let total = bytes.len();
    let mut length = None;
    for (count, &byte) in bytes.chain(beyond).enumerate() {
        let known = (!state.is_tagged()).then(|| automaton.next_state_untagged(table, state, byte));
        state = match known {
            Some(known) if !known.is_unknown() => known,
            _ => {
                let size = table.memory_usage();
                let next = automaton.next_state(table, state, byte).map_err(|_| Unfinished)?;
                // The library does not tell whether it knew the way out of a match, but a new state takes memory.
                let is_new = known.is_some() || table.memory_usage() != size;
                spend(if is_new { STEPS_PER_TRANSITION + automaton.get_nfa().states().len() / 4 } else { 1 })?;
                next
            }
        };
        if state.is_match() {
            length = Some(count);
        } else if state.is_dead() {
            spend(STEPS_PER_SEARCH + count / BYTES_PER_STEP)?;
            return Ok(length);
        }
    }
    spend(STEPS_PER_SEARCH + total / BYTES_PER_STEP)?;
    if beyond.is_none() && automaton.next_eoi_state(table, state).map_err(|_| Unfinished)?.is_match() {
        length = Some(total);
    }
    Ok(length)
}

fn automaton(syntax: &Hir, config: thompson::Config, kind: MatchKind) -> Result<DFA, String> {
    let nfa = thompson::Compiler::new().configure(config).build_from_hir(syntax);
    let nfa = nfa.map_err(|_| r"it is too large; write `[0-9]` for `\d`, and `[A-Za-z0-9_]` for `\w`")?;
    let config = DFA::config().match_kind(kind).cache_capacity(TABLE_BYTES).skip_cache_capacity_check(true);
    DFA::builder().configure(config).build_from_nfa(nfa).map_err(|error| error.to_string())
}

/// `\b` then is what it is in RE2 and JavaScript. A DFA cannot tell the boundaries of other words.
fn with_ascii_word_boundaries(syntax: &Hir) -> Hir {
    let parts = || syntax.kind().subs().iter().map(with_ascii_word_boundaries).collect();
    match syntax.kind() {
        HirKind::Look(look) => Hir::look(match look {
            Look::WordUnicode => Look::WordAscii,
            Look::WordUnicodeNegate => Look::WordAsciiNegate,
            Look::WordStartUnicode => Look::WordStartAscii,
            Look::WordEndUnicode => Look::WordEndAscii,
            Look::WordStartHalfUnicode => Look::WordStartHalfAscii,
            Look::WordEndHalfUnicode => Look::WordEndHalfAscii,
            other => *other,
        }),
        HirKind::Repetition(Repetition { min, max, greedy, sub }) => {
            let sub = Box::new(with_ascii_word_boundaries(sub));
            Hir::repetition(Repetition { min: *min, max: *max, greedy: *greedy, sub })
        }
        HirKind::Capture(_) | HirKind::Concat(_) => Hir::concat(parts()),
        HirKind::Alternation(_) => Hir::alternation(parts()),
        HirKind::Empty | HirKind::Literal(_) | HirKind::Class(_) => syntax.clone(),
    }
}
