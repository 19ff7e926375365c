//! A pattern as instructions for a backtracking matcher. They read whole characters, so a class is stored only once.

use fancy_regex::{Assertion, Expr, LookAround};
use indexmap::IndexMap;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{self, ClassUnicodeRange, HirKind};

use super::error::PatternError;
use crate::budget;

const MAX_BYTES: usize = 1 << 20;
/// Repeating an empty group adds no instruction, so the parts that are visited have a limit too.
const MAX_PARTS: usize = 200_000;
/// The parser of a table copies a class at each use.
const MAX_RANGES_FOR_TABLE: usize = 4096;
const STEPS_PER_PART: usize = 16;
const STEPS_PER_CLASS_BYTE: usize = 200;
/// Ignoring case visits each character of a range.
const STEPS_PER_FOLDED_CLASS_BYTE: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Forward,
    Backward,
}

/// What is done with the outcome of the instructions inside a group that is never backtracked into.
#[derive(Clone, Copy)]
pub(super) enum Enclosure {
    MustMatch(Direction),
    MustNotMatch(Direction),
    Atomic,
}

#[derive(Clone, Copy)]
pub(super) enum Instruction {
    /// Takes as many characters of a class as it may, and gives them back one by one.
    Take {
        class: usize,
        min: usize,
        max: usize,
    },
    /// Tries `first`, and then `second`.
    Split {
        first: usize,
        second: usize,
    },
    Jump(usize),
    Assert(Assertion),
    /// Writes the position to a slot.
    Save(usize),
    /// Fails at the position that a slot holds, which ends a loop that takes nothing.
    Advanced(usize),
    /// Takes the text between this slot and the next.
    Backreference(usize),
    /// Goes on at `otherwise` unless the slot is set.
    IfSet {
        slot: usize,
        otherwise: usize,
    },
    /// What follows up to `end` is matched by itself.
    Enclosed {
        enclosure: Enclosure,
        end: usize,
    },
    Match,
}

pub(super) struct Class {
    ascii: u128,
    ranges: Box<[ClassUnicodeRange]>,
}

impl Class {
    pub fn parse(source: &str, is_folded: bool) -> Result<Self, PatternError> {
        budget::spend(source.len() * if is_folded { STEPS_PER_FOLDED_CLASS_BYTE } else { STEPS_PER_CLASS_BYTE })?;
        let parsed = ParserBuilder::new().case_insensitive(is_folded).build().parse(source);
        let ranges: Box<[_]> = match parsed.map_err(|_| PatternError::Invalid)?.into_kind() {
            HirKind::Class(hir::Class::Unicode(class)) => class.ranges().into(),
            HirKind::Class(hir::Class::Bytes(class)) => {
                class.to_unicode_class().ok_or(PatternError::Invalid)?.ranges().into()
            }
            HirKind::Literal(literal) => {
                String::from_utf8_lossy(&literal.0).chars().map(|only| ClassUnicodeRange::new(only, only)).collect()
            }
            _ => return Err(PatternError::Invalid),
        };
        let codes = ranges.iter().flat_map(|range| u32::from(range.start())..=u32::from(range.end()).min(127));
        Ok(Self { ascii: codes.fold(0, |bits, code| bits | 1 << code), ranges })
    }

    pub fn contains(&self, character: char) -> bool {
        if character.is_ascii() {
            return self.ascii >> u32::from(character) & 1 == 1;
        }
        let index = self.ranges.partition_point(|range| range.end() < character);
        self.ranges.get(index).is_some_and(|range| range.start() <= character)
    }
}

#[derive(Default)]
pub(super) struct Program {
    pub instructions: Vec<Instruction>,
    /// By their source, and whether case is ignored.
    pub classes: IndexMap<(String, bool), Class>,
    /// Each group that is referred to has two slots, and each loop has one.
    pub slot_count: usize,
    /// The groups in order, by their address in the tree. It is empty if there are no backreferences.
    pub groups: Vec<usize>,
    class_bytes: usize,
    ranges_used: usize,
    parts: usize,
}

impl Program {
    pub fn new(tree: &Expr) -> Result<Self, PatternError> {
        let mut program = Self::default();
        if tree.has_descendant_or_self(|part| matches!(part, Expr::Backref { .. })) {
            collect_groups(tree, &mut program.groups);
            program.slot_count = 2 * program.groups.len();
        }
        program.add(tree, Direction::Forward)?;
        program.push(Instruction::Match);
        program.instructions.shrink_to_fit();
        Ok(program)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.instructions.as_slice()) + self.class_bytes
    }

    pub fn suits_a_table(&self) -> bool {
        let is_enclosed = |instruction: &Instruction| matches!(instruction, Instruction::Enclosed { .. });
        self.groups.is_empty() && self.ranges_used <= MAX_RANGES_FOR_TABLE && !self.instructions.iter().any(is_enclosed)
    }

    /// The ranges of an automaton that has a copy of a class for each repetition.
    pub fn expanded_ranges(&self) -> usize {
        let ranges = self.instructions.iter().map(|instruction| match *instruction {
            Instruction::Take { class, min, max } => {
                let copies = if max == usize::MAX { min.saturating_add(1) } else { max };
                self.classes[class].ranges.len().saturating_mul(copies)
            }
            _ => 1,
        });
        ranges.fold(0, usize::saturating_add)
    }

    /// Returns the instruction's position.
    fn push(&mut self, instruction: Instruction) -> usize {
        self.instructions.push(instruction);
        self.instructions.len() - 1
    }

    /// Keeps a place for an instruction that names a later one.
    fn reserve(&mut self) -> usize {
        self.push(Instruction::Match)
    }

    fn end(&self) -> usize {
        self.instructions.len()
    }

    fn add(&mut self, part: &Expr, direction: Direction) -> Result<(), PatternError> {
        budget::spend(STEPS_PER_PART)?;
        self.parts += 1;
        if self.parts > MAX_PARTS || self.bytes() > MAX_BYTES {
            return Err(PatternError::TooLarge);
        }
        if let Some(class) = self.class_of(part)? {
            self.push(Instruction::Take { class, min: 1, max: 1 });
            return Ok(());
        }
        match part {
            Expr::Empty => {}
            Expr::Assertion(assertion) => {
                self.push(Instruction::Assert(*assertion));
            }
            Expr::Literal { val, casei } => {
                let characters = val.chars().map(|character| Expr::Literal { val: character.into(), casei: *casei });
                self.add(&Expr::Concat(characters.collect()), direction)?;
            }
            Expr::Concat(parts) if direction == Direction::Forward => {
                parts.iter().try_for_each(|part| self.add(part, direction))?;
            }
            Expr::Concat(parts) => parts.iter().rev().try_for_each(|part| self.add(part, direction))?,
            Expr::Alt(alternatives) => self.add_alternatives(alternatives, direction)?,
            Expr::Group(inner) => self.add_group(part, inner, direction)?,
            Expr::Repeat { child, lo, hi, greedy } => {
                if lo > hi {
                    return Err(PatternError::Invalid);
                }
                if *greedy && let Some(class) = self.class_of(child)? {
                    self.push(Instruction::Take { class, min: *lo, max: *hi });
                } else {
                    (0..*lo).try_for_each(|_| self.add(child, direction))?;
                    let most = if *hi == usize::MAX { None } else { Some(hi - lo) };
                    self.add_optional(child, most, *greedy, direction)?;
                }
            }
            Expr::LookAround(inner, kind) => {
                let enclosure = match kind {
                    LookAround::LookAhead => Enclosure::MustMatch(Direction::Forward),
                    LookAround::LookAheadNeg => Enclosure::MustNotMatch(Direction::Forward),
                    LookAround::LookBehind => Enclosure::MustMatch(Direction::Backward),
                    LookAround::LookBehindNeg => Enclosure::MustNotMatch(Direction::Backward),
                };
                self.add_enclosed(inner, enclosure, direction)?;
            }
            Expr::AtomicGroup(inner) => self.add_enclosed(inner, Enclosure::Atomic, direction)?,
            Expr::Backref { group, casei: false } => {
                self.push(Instruction::Backreference(self.slot_of(*group)?));
            }
            // This is how a backreference is translated, since one to a group that did not match takes nothing.
            Expr::Conditional { condition, true_branch, false_branch } => {
                let Expr::BackrefExistsCondition { group, .. } = **condition else { return Err(PatternError::Invalid) };
                let test = self.reserve();
                self.add(true_branch, direction)?;
                let jump = self.reserve();
                self.instructions[test] = Instruction::IfSet { slot: self.slot_of(group)? + 1, otherwise: self.end() };
                self.add(false_branch, direction)?;
                self.instructions[jump] = Instruction::Jump(self.end());
            }
            _ => return Err(PatternError::Invalid),
        }
        Ok(())
    }

    /// The class of `part`, if that takes exactly one character.
    fn class_of(&mut self, part: &Expr) -> Result<Option<usize>, PatternError> {
        let is_folded = match part {
            Expr::Any { .. } => false,
            Expr::Delegate { casei, .. } => *casei,
            Expr::Literal { val, casei } if val.chars().count() == 1 => *casei,
            _ => return Ok(None),
        };
        let mut source = String::new();
        part.to_str(&mut source, 0);
        budget::spend(source.len())?;
        let key = (source, is_folded);
        let index = match self.classes.get_index_of(&key) {
            Some(index) => index,
            None => {
                let class = Class::parse(&key.0, is_folded)?;
                self.class_bytes += size_of::<(String, Class)>() + key.0.len() + size_of_val(&*class.ranges);
                self.classes.insert_full(key, class).0
            }
        };
        self.ranges_used += self.classes[index].ranges.len();
        Ok(Some(index))
    }

    fn add_alternatives(&mut self, alternatives: &[Expr], direction: Direction) -> Result<(), PatternError> {
        let Some((last, others)) = alternatives.split_last() else { return Ok(()) };
        let mut jumps = Vec::new();
        for alternative in others {
            let split = self.reserve();
            self.add(alternative, direction)?;
            jumps.push(self.reserve());
            self.instructions[split] = Instruction::Split { first: split + 1, second: self.end() };
        }
        self.add(last, direction)?;
        for jump in jumps {
            self.instructions[jump] = Instruction::Jump(self.end());
        }
        Ok(())
    }

    fn add_group(&mut self, group: &Expr, inner: &Expr, direction: Direction) -> Result<(), PatternError> {
        budget::spend(self.groups.len() / 16)?;
        let Some(index) = self.groups.iter().position(|known| *known == address_of(group)) else {
            return self.add(inner, direction);
        };
        let (start, end) = (2 * index, 2 * index + 1);
        let (before, after) = if direction == Direction::Forward { (start, end) } else { (end, start) };
        self.push(Instruction::Save(before));
        self.add(inner, direction)?;
        self.push(Instruction::Save(after));
        Ok(())
    }

    /// Adds up to `most` repetitions of `part`, or any number.
    fn add_optional(
        &mut self,
        part: &Expr,
        most: Option<usize>,
        is_greedy: bool,
        direction: Direction,
    ) -> Result<(), PatternError> {
        let mut splits = Vec::new();
        if let Some(most) = most {
            for _ in 0..most {
                splits.push(self.reserve());
                self.add(part, direction)?;
            }
        } else {
            let (split, slot) = (self.reserve(), self.slot_count);
            splits.push(split);
            self.slot_count += 1;
            self.push(Instruction::Save(slot));
            self.add(part, direction)?;
            self.push(Instruction::Advanced(slot));
            self.push(Instruction::Jump(split));
        }
        for split in splits {
            let (first, second) = if is_greedy { (split + 1, self.end()) } else { (self.end(), split + 1) };
            self.instructions[split] = Instruction::Split { first, second };
        }
        Ok(())
    }

    fn add_enclosed(&mut self, inner: &Expr, enclosure: Enclosure, outer: Direction) -> Result<(), PatternError> {
        let start = self.reserve();
        match enclosure {
            Enclosure::MustMatch(direction) | Enclosure::MustNotMatch(direction) => self.add(inner, direction)?,
            Enclosure::Atomic => self.add(inner, outer)?,
        }
        self.push(Instruction::Match);
        self.instructions[start] = Instruction::Enclosed { enclosure, end: self.end() };
        Ok(())
    }

    /// The first slot of a group. They are numbered from 1.
    fn slot_of(&self, group: usize) -> Result<usize, PatternError> {
        if (1..=self.groups.len()).contains(&group) { Ok(2 * (group - 1)) } else { Err(PatternError::Invalid) }
    }
}

fn collect_groups(part: &Expr, groups: &mut Vec<usize>) {
    if matches!(part, Expr::Group(_)) {
        groups.push(address_of(part));
    }
    for child in part.children_iter() {
        collect_groups(child, groups);
    }
}

fn address_of(part: &Expr) -> usize {
    std::ptr::from_ref(part).addr()
}
