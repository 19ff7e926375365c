//! Running a [`Program`], with every instruction and every character counted.

use fancy_regex::Assertion;

use super::program::{Direction, Enclosure, Instruction, Program};
use crate::budget::{self, OverBudget};

/// One match may take this many steps, and [`MAX_STEPS_PER_BYTE`] more.
const MAX_STEPS: usize = 5_000_000;
const MAX_STEPS_PER_BYTE: usize = 16;
/// Steps are bought from the budget ahead of their use, this many at a time.
const STEPS_PER_PURCHASE: usize = 64;
const MAX_CHOICES: usize = 1 << 20;
const MAX_TRIED_BITS: usize = 1 << 23;
/// Most matches end before this many steps, and so never pay for remembering what they tried.
const STEPS_BEFORE_REMEMBERING: usize = 4096;
const UNSET: usize = usize::MAX;

/// What is left to do when the current path fails.
enum Choice {
    Resume {
        next: u32,
        at: usize,
    },
    /// Resumes one character short of `at`, until `limit` is reached.
    GiveBack {
        next: u32,
        at: usize,
        limit: usize,
    },
    Restore {
        slot: u32,
        value: usize,
    },
}

struct Matcher<'a> {
    program: &'a Program,
    text: &'a str,
    slots: Vec<usize>,
    choices: Vec<Choice>,
    /// A bit for each instruction at each position, outside of enclosures. With it, nested repetitions take linear time.
    tried: Vec<u64>,
    steps_taken: usize,
    steps_bought: usize,
}

pub(super) fn is_match(program: &Program, text: &str) -> Result<bool, OverBudget> {
    let slots = vec![UNSET; program.slot_count];
    let mut matcher =
        Matcher { program, text, slots, choices: Vec::new(), tried: Vec::new(), steps_taken: 0, steps_bought: 0 };
    matcher.pay(program.slot_count / 16)?;
    let is_anchored = matches!(program.instructions[0], Instruction::Assert(Assertion::StartText));
    let last_start = if is_anchored { 0 } else { text.len() };
    for start in 0..=last_start {
        if text.is_char_boundary(start) && matcher.run(0, start, Direction::Forward)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Matcher<'_> {
    fn pay(&mut self, steps: usize) -> Result<(), OverBudget> {
        self.steps_taken += steps;
        if self.steps_taken <= self.steps_bought {
            return Ok(());
        }
        let max_steps = MAX_STEPS.saturating_add(self.text.len().saturating_mul(MAX_STEPS_PER_BYTE));
        if self.steps_taken > max_steps || self.choices.len() > MAX_CHOICES {
            return Err(OverBudget);
        }
        budget::spend(self.steps_taken - self.steps_bought + STEPS_PER_PURCHASE)?;
        self.steps_bought = self.steps_taken + STEPS_PER_PURCHASE;
        Ok(())
    }

    /// Where the match that starts with the instruction `entry` ends. It recurses only as deep as enclosures nest.
    fn run(&mut self, entry: usize, start: usize, direction: Direction) -> Result<Option<usize>, OverBudget> {
        let floor = self.choices.len();
        let mut path = Some((entry, start));
        while let Some((current, at)) = path {
            self.pay(1)?;
            if matches!(self.program.instructions[current], Instruction::Match) {
                return Ok(Some(at));
            }
            path = if entry == 0 && self.was_tried(current, at)? { None } else { self.step(current, at, direction)? };
            if path.is_none() {
                path = self.backtrack(floor, direction);
            }
        }
        Ok(None)
    }

    /// Marks an instruction as tried at a position. With backreferences, a second try could end differently.
    fn was_tried(&mut self, current: usize, at: usize) -> Result<bool, OverBudget> {
        let width = self.program.instructions.len();
        if self.tried.is_empty() {
            let bits = width.saturating_mul(self.text.len() + 1);
            if self.steps_taken < STEPS_BEFORE_REMEMBERING || bits > MAX_TRIED_BITS || !self.program.groups.is_empty() {
                return Ok(false);
            }
            self.pay(bits / 1024)?;
            self.tried = vec![0; bits.div_ceil(64)];
        }
        let index = at * width + current;
        let (word, bit) = (&mut self.tried[index / 64], 1 << (index % 64));
        let was_set = *word & bit != 0;
        *word |= bit;
        Ok(was_set)
    }

    /// The next instruction and position, unless this one fails.
    fn step(&mut self, current: usize, at: usize, direction: Direction) -> Result<Option<(usize, usize)>, OverBudget> {
        let mut next = current + 1;
        let end = match self.program.instructions[current] {
            Instruction::Take { class, min, max } => {
                let (limit, count) = self.take(class, min, at, direction)?;
                if count < min {
                    return Ok(None);
                }
                let (end, _) = self.take(class, max - min, limit, direction)?;
                if end != limit {
                    self.choices.push(Choice::GiveBack { next: next as u32, at: end, limit });
                }
                Some(end)
            }
            Instruction::Split { first, second } => {
                self.choices.push(Choice::Resume { next: second as u32, at });
                next = first;
                Some(at)
            }
            Instruction::Jump(target) => {
                next = target;
                Some(at)
            }
            Instruction::Assert(assertion) => self.holds(assertion, at).then_some(at),
            Instruction::Save(slot) => {
                self.choices.push(Choice::Restore { slot: slot as u32, value: self.slots[slot] });
                self.slots[slot] = at;
                Some(at)
            }
            Instruction::Advanced(slot) => (self.slots[slot] != at).then_some(at),
            Instruction::Backreference(slot) => self.take_again(slot, at, direction)?,
            Instruction::IfSet { slot, otherwise } => {
                if self.slots[slot] == UNSET {
                    next = otherwise;
                }
                Some(at)
            }
            Instruction::Enclosed { enclosure, end } => {
                next = end;
                match enclosure {
                    Enclosure::MustMatch(inner) => self.run_enclosed(current + 1, at, inner)?.map(|_| at),
                    Enclosure::MustNotMatch(inner) => {
                        self.run_enclosed(current + 1, at, inner)?.is_none().then_some(at)
                    }
                    Enclosure::Atomic => self.run_enclosed(current + 1, at, direction)?,
                }
            }
            Instruction::Match => Some(at),
        };
        Ok(end.map(|end| (next, end)))
    }

    /// Drops the choices inside an enclosure once it has matched. What it captured can still be undone.
    fn run_enclosed(&mut self, entry: usize, at: usize, direction: Direction) -> Result<Option<usize>, OverBudget> {
        let floor = self.choices.len();
        let end = self.run(entry, at, direction)?;
        self.pay((self.choices.len() - floor) / 4)?;
        self.choices.extract_if(floor.., |choice| !matches!(choice, Choice::Restore { .. })).for_each(drop);
        Ok(end)
    }

    fn backtrack(&mut self, floor: usize, direction: Direction) -> Option<(usize, usize)> {
        while self.choices.len() > floor {
            match self.choices.pop()? {
                Choice::Resume { next, at } => return Some((next as usize, at)),
                Choice::GiveBack { next, at, limit } => {
                    let at = match direction {
                        Direction::Forward => self.text.floor_char_boundary(at - 1),
                        Direction::Backward => self.text.ceil_char_boundary(at + 1),
                    };
                    if at != limit {
                        self.choices.push(Choice::GiveBack { next, at, limit });
                    }
                    return Some((next as usize, at));
                }
                Choice::Restore { slot, value } => self.slots[slot as usize] = value,
            }
        }
        None
    }

    /// Takes up to `most` characters of a class. Returns where they end, and how many they are.
    fn take(
        &mut self,
        class: usize,
        most: usize,
        at: usize,
        direction: Direction,
    ) -> Result<(usize, usize), OverBudget> {
        let class = &self.program.classes[class];
        let (mut end, mut count) = (at, 0);
        while count < most {
            let character = if direction == Direction::Forward { self.after(end) } else { self.before(end) };
            let Some(character) = character.filter(|character| class.contains(*character)) else { break };
            self.pay(1)?;
            end = if direction == Direction::Forward { end + character.len_utf8() } else { end - character.len_utf8() };
            count += 1;
        }
        Ok((end, count))
    }

    /// Takes what a group captured.
    fn take_again(&mut self, slot: usize, at: usize, direction: Direction) -> Result<Option<usize>, OverBudget> {
        let captured = self.text.get(self.slots[slot]..self.slots[slot + 1]).unwrap_or_default();
        self.pay(captured.len() / 16)?;
        Ok(match direction {
            Direction::Forward => self.text[at..].strip_prefix(captured).map(|_| at + captured.len()),
            Direction::Backward => self.text[..at].strip_suffix(captured).map(str::len),
        })
    }

    fn before(&self, at: usize) -> Option<char> {
        self.text[..at].chars().next_back()
    }

    fn after(&self, at: usize) -> Option<char> {
        self.text[at..].chars().next()
    }

    fn holds(&self, assertion: Assertion, at: usize) -> bool {
        let (before, after) = (self.before(at), self.after(at));
        let is_word = |character: Option<char>| character.is_some_and(|it| it.is_ascii_alphanumeric() || it == '_');
        let is_line_end =
            |character: Option<char>, crlf: bool| character.is_none_or(|it| it == '\n' || (crlf && it == '\r'));
        match assertion {
            Assertion::StartText => before.is_none(),
            Assertion::EndText => after.is_none(),
            Assertion::EndTextIgnoreTrailingNewlines { .. } => matches!(&self.text[at..], "" | "\n" | "\r\n"),
            Assertion::StartLine { crlf } | Assertion::StartLineOniguruma { crlf } => is_line_end(before, crlf),
            Assertion::EndLine { crlf } => is_line_end(after, crlf),
            Assertion::LeftWordBoundary => !is_word(before) && is_word(after),
            Assertion::LeftWordHalfBoundary => !is_word(before),
            Assertion::RightWordBoundary => is_word(before) && !is_word(after),
            Assertion::RightWordHalfBoundary => !is_word(after),
            Assertion::WordBoundary => is_word(before) != is_word(after),
            Assertion::NotWordBoundary => is_word(before) == is_word(after),
        }
    }
}
