//! A compiled pattern, which all schemas that state it share.

use std::sync::{Arc, LazyLock};

use fancy_regex::Expr;

use super::backtrack;
use super::error::PatternError;
use super::legacy::modernized;
use super::program::Program;
use super::table::Table;
use crate::budget::{self, OverBudget};
use crate::interner::Interner;
use crate::json::weight;

const MAX_SOURCE_BYTES: usize = 32 * 1024;
const PARSING_STEPS_PER_BYTE: usize = 64;
/// The translation parses the whole pattern again for each of these.
const REPARSED_ESCAPES: [&str; 3] = [r"\c", r"\0", r"\b"];

/// What the validator library's engine takes for any pattern, and for each range in it.
const LIBRARY_BYTES: usize = 64 * 1024;
const LIBRARY_BYTES_PER_RANGE: usize = 80;

static COMPILED: LazyLock<Interner<String, Pattern>> = LazyLock::new(Interner::default);

/// An ECMA-262 regular expression, as JSON Schema has them.
pub struct Pattern {
    engine: Engine,
    weight: usize,
    library_weight: usize,
}

enum Engine {
    Table(Table),
    /// For lookarounds and backreferences, and where a table would be large.
    Backtracking(Program),
}

impl Pattern {
    /// Spends the thread's budget, unless somebody holds the same pattern already.
    pub fn compile(source: &str) -> Result<Arc<Self>, PatternError> {
        check_length(source)?;
        COMPILED.get_or_try(source.to_owned(), || Self::new(source))
    }

    fn new(source: &str) -> Result<Self, PatternError> {
        let program = Program::new(&parse(source)?)?;
        let table = if program.suits_a_table() { Table::new(&modernized(source))? } else { None };
        let library_bytes = program.expanded_ranges().saturating_mul(LIBRARY_BYTES_PER_RANGE);
        let library_weight = weight::of_bytes(library_bytes.saturating_add(LIBRARY_BYTES));
        let (bytes, engine) = match table {
            Some(table) => (table.bytes(), Engine::Table(table)),
            None => (program.bytes(), Engine::Backtracking(program)),
        };
        Ok(Self { engine, weight: weight::of_bytes(source.len() + bytes), library_weight })
    }

    /// Its memory, in [nodes](crate::json::weight).
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Its memory under `patternProperties`, where the validator library compiles it too.
    pub fn weight_for_keys(&self) -> usize {
        self.weight + self.library_weight
    }

    /// Whether it is known that no text fits it.
    pub fn matches_nothing(&self) -> bool {
        matches!(&self.engine, Engine::Table(table) if table.matches_nothing())
    }

    /// Whether it matches anywhere in `text`. Each step is spent before it is taken. A match that cannot be finished
    /// spends the whole budget, so that no `not` around it can turn it into a pass.
    pub fn is_match(&self, text: &str) -> Result<bool, OverBudget> {
        match &self.engine {
            Engine::Table(table) => table.is_match(text),
            Engine::Backtracking(program) => backtrack::is_match(program, text).inspect_err(|_| {
                let _ = budget::spend(usize::MAX);
            }),
        }
    }
}

fn check_length(source: &str) -> Result<(), PatternError> {
    if source.len() > MAX_SOURCE_BYTES { Err(PatternError::TooLarge) } else { Ok(()) }
}

pub(super) fn parse(source: &str) -> Result<Expr, PatternError> {
    check_length(source)?;
    let source = modernized(source);
    let reparsed: usize = REPARSED_ESCAPES.iter().map(|escape| source.matches(escape).count()).sum();
    budget::spend((source.len() * PARSING_STEPS_PER_BYTE).saturating_mul(1 + reparsed))?;
    let translated = jsonschema_regex::to_rust_regex(&source).map_err(|()| PatternError::Invalid)?;
    Ok(Expr::parse_tree(&translated).map_err(|_| PatternError::Invalid)?.expr)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_match(source: &str, text: &str) -> Result<bool, OverBudget> {
        Pattern::compile(source).expect(source).is_match(text)
    }

    fn random_pattern(random: &mut fastrand::Rng, depth: usize) -> String {
        const ATOMS: [&str; 12] = ["a", "b", "é", ".", "[ab]", "[^a]", r"\w", r"\s", r"\d", "[à-ü]", "1", " "];
        const REPEATS: [&str; 10] = ["", "", "", "*", "+", "?", "{2}", "{1,3}", "*?", "{2,}"];
        let mut pattern = String::new();
        for _ in 0..random.usize(1..4) {
            let repeat = random.choice(REPEATS).unwrap();
            let kind = random.usize(..if depth == 0 { 5 } else { 8 });
            let mut inner = || random_pattern(random, depth - 1);
            pattern += &match kind {
                0..4 => format!("{}{repeat}", random.choice(ATOMS).unwrap()),
                4 => random.choice(["^", "$", r"\b"]).unwrap().to_owned(),
                5 => format!("({}){repeat}", inner()),
                6 => format!("(?:{}|{}){repeat}", inner(), inner()),
                _ => format!("(?{1}{0})", inner(), random.choice(["=", "!", "<=", "<!"]).unwrap()),
            };
        }
        pattern
    }

    #[test]
    fn both_engines_agree_with_the_validator_library() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut compared = 0;
        for _ in 0..200 {
            let source = random_pattern(&mut random, 2);
            // It refuses some lookbehinds.
            let Ok(library) = jsonschema::validator_for(&serde_json::json!({"pattern": source})) else { continue };
            compared += 1;
            // The empty lookahead keeps a pattern from becoming a table.
            let patterns = [source.clone(), format!("(?=){source}")].map(|it| Pattern::compile(&it).expect(&it));
            for _ in 0..20 {
                let text: String =
                    (0..random.usize(..7)).filter_map(|_| random.choice(['a', 'b', 'é', '1', ' '])).collect();
                // Unlike JavaScript, it takes `é` for a character of a word.
                if source.contains(r"\b") && !text.is_ascii() {
                    continue;
                }
                for pattern in &patterns {
                    assert_eq!(
                        pattern.is_match(&text),
                        Ok(library.is_valid(&text.as_str().into())),
                        "{source} on {text:?}"
                    );
                }
            }
        }
        assert!(compared > 100, "{compared}");
    }

    #[test]
    fn backreferences_flags_and_atomic_groups_are_enforced() {
        for (source, fitting, other) in [
            (r"^(\w+)-\1$", "ab-ab", "ab-a"),
            (r#"^(?<quote>['"]).*\k<quote>$"#, "'a'", "'a\""),
            (r"^(?:(a)|b)\1c$", "bc", "ac"),
            (r"^(?!.*(.)\1)", "aba", "abb"),
            (r"(?i)^(?!tmp)[a-z]+$", "Abc", "TMPx"),
            (r"^a++a?b$|^c++c$", "aab", "cc"),
            (r"^a\b", "aé", "ab"),
            (r"^(?=a\b)", "aé", "ab"),
            (r"^[\w/-]*$", "a-/", "é"),
        ] {
            assert_eq!([is_match(source, fitting), is_match(source, other)], [Ok(true), Ok(false)], "{source}");
        }
    }

    #[test]
    fn a_repeated_unicode_class_is_small_and_is_not_searched_twice() {
        let pattern = Pattern::compile(r"^(\p{L}{1,100} ?)+x$").unwrap();
        assert!(pattern.weight() * weight::NODE_BYTES < 16 * 1024, "{}", pattern.weight());
        assert_eq!(pattern.is_match("Zoë Zoëx"), Ok(true));
        assert_eq!(budget::within(100_000, || pattern.is_match(&"ë".repeat(80))), Ok(Ok(false)));
    }

    #[test]
    fn long_texts_take_a_few_steps_for_each_byte() {
        let text = "abcd".repeat(50_000);
        for source in [r"^(?:[a-z+/]{4})*$", r"^(?!\s*$).+$", r"^\p{L}{1,1000000}$", r"^((?!tmp).)*$"] {
            let pattern = Pattern::compile(source).unwrap();
            assert_eq!(budget::within(16 * text.len(), || pattern.is_match(&text)), Ok(Ok(true)), "{source}");
            assert_eq!(budget::within(1000, || pattern.is_match(&text)), Err(OverBudget), "{source}");
        }
    }

    #[test]
    fn backtracking_ends_without_a_budget_and_spends_all_of_one() {
        assert_eq!(is_match(r"(?=.*[A-Z])", &"a".repeat(200_000)), Err(OverBudget));
        assert_eq!(budget::within(usize::MAX, || is_match(r"^(a*)*\1b", &"a".repeat(60))), Err(OverBudget));
    }

    #[test]
    fn patterns_that_are_invalid_or_huge_are_told_apart() {
        for source in ["^([a-z+$", r"(a)\2", r"\p{Nothing}"] {
            assert_eq!(Pattern::compile(source).err(), Some(PatternError::Invalid), "{source}");
        }
        for source in ["a".repeat(40_000), "(((ab){100}){100}){100}".to_owned(), "(((){9999}){9999}){9999}".to_owned()]
        {
            assert_eq!(Pattern::compile(&source).err(), Some(PatternError::TooLarge));
        }
    }
}
