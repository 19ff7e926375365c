//! A pattern as a whole DFA, which takes one lookup for each byte and needs neither a lock nor a cache.

use indexmap::IndexSet;
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::util::alphabet::ByteClasses;
use regex_automata::util::look::Look;
use regex_automata::util::start;

use crate::budget::{self, OverBudget};

const MAX_NFA_BYTES: usize = 64 * 1024;
const MAX_CACHE_BYTES: usize = 256 * 1024;
const MAX_TRANSITIONS: usize = 16 * 1024;
const MAX_STEPS: usize = 300_000;
const NFA_STEPS: usize = 20_000;
const STEPS_PER_TRANSITION: usize = 16;
const BYTES_PER_STEP: usize = 4;

/// A state is the position of its row. These two have none, because they end the search.
const MATCHED: u16 = u16::MAX;
const DEAD: u16 = u16::MAX - 1;

pub(super) struct Table {
    classes: Box<ByteClasses>,
    /// A row for each state, with a column for each class of bytes and one for the end of the text.
    transitions: Box<[u16]>,
    matches_nothing: bool,
}

impl Table {
    /// It is `None` if the table would be large, or slow to build.
    pub fn new(source: &str) -> Result<Option<Self>, OverBudget> {
        budget::spend(NFA_STEPS)?;
        let table = budget::within(MAX_STEPS, || explore(&lazy_dfa(source)?)).unwrap_or_default();
        if budget::is_spent() { Err(OverBudget) } else { Ok(table) }
    }

    pub fn bytes(&self) -> usize {
        size_of::<ByteClasses>() + size_of_val(&*self.transitions)
    }

    pub fn matches_nothing(&self) -> bool {
        self.matches_nothing
    }

    pub fn is_match(&self, text: &str) -> Result<bool, OverBudget> {
        budget::spend(1 + text.len() / BYTES_PER_STEP)?;
        let mut state = 0;
        for &byte in text.as_bytes() {
            state = self.transitions[usize::from(state) + usize::from(self.classes.get(byte))];
            if state >= DEAD {
                return Ok(state == MATCHED);
            }
        }
        Ok(self.transitions[usize::from(state) + self.classes.eoi().as_usize()] == MATCHED)
    }
}

fn lazy_dfa(source: &str) -> Option<DFA> {
    let translated = jsonschema_regex::to_standard_regex(source).ok()?;
    let nfa = thompson::Config::new().nfa_size_limit(Some(MAX_NFA_BYTES)).which_captures(WhichCaptures::None);
    // Clearing the cache would renumber the states, so a full one is an error.
    let dfa = DFA::config().cache_capacity(MAX_CACHE_BYTES).minimum_cache_clear_count(Some(0));
    let dfa = DFA::builder().thompson(nfa).configure(dfa).build(&translated).ok()?;
    // Between the bytes of one character, `\B` would hold.
    if dfa.get_nfa().look_set_any().contains(Look::WordAsciiNegate) {
        return None;
    }
    Some(dfa)
}

/// Follows every transition of `dfa`, breadth first.
fn explore(dfa: &DFA) -> Option<Table> {
    let classes = *dfa.byte_classes();
    let width = classes.alphabet_len();
    let mut cache = Cache::new(dfa);
    let mut states = IndexSet::from([dfa.start_state(&mut cache, &start::Config::new()).ok()?]);
    let mut transitions = Vec::new();
    while let Some(&state) = states.get_index(transitions.len() / width) {
        if states.len() * width > MAX_TRANSITIONS {
            return None;
        }
        // A transition may visit every state of the NFA, though few come near that.
        budget::spend(width * (STEPS_PER_TRANSITION + dfa.get_nfa().states().len() / 8)).ok()?;
        for unit in classes.representatives(..) {
            let next = match unit.as_u8() {
                Some(byte) => dfa.next_state(&mut cache, state, byte),
                None => dfa.next_eoi_state(&mut cache, state),
            };
            transitions.push(row_of(next.ok()?, &mut states, width)?);
        }
    }
    let matches_nothing = !transitions.contains(&MATCHED);
    Some(Table { classes: Box::new(classes), transitions: transitions.into(), matches_nothing })
}

fn row_of(state: LazyStateID, states: &mut IndexSet<LazyStateID>, width: usize) -> Option<u16> {
    if state.is_match() {
        return Some(MATCHED);
    }
    if state.is_dead() {
        return Some(DEAD);
    }
    let (index, _) = states.insert_full(state);
    u16::try_from(index * width).ok()
}
