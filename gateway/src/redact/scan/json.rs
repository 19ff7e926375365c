//! Finding the keys and values of well-formed JSON that could hold a match, without reading the others.

use memchr::{memchr_iter, memchr2, memrchr};
use toolgate_core::budget;

use super::matcher::{BYTES_PER_STEP, Matcher};
use super::tokens::{Span, is_punctuation, string_end, value_end};

const STEPS_PER_TOKEN: usize = 5;
const NO_MORE: usize = usize::MAX;

pub struct Suspects<'a> {
    json: &'a [u8],
    /// Each matcher, with its next candidate.
    candidates: Vec<(&'a Matcher, usize)>,
    /// The next `\` or `%`, behind which anything may be.
    escape: usize,
    /// It is never inside a string.
    position: usize,
}

impl<'a> Suspects<'a> {
    pub fn new(json: &'a [u8], matchers: &'a [Matcher]) -> Self {
        let candidates = matchers.iter().map(|matcher| (matcher, matcher.find_candidate(json).unwrap_or(NO_MORE)));
        Self { json, candidates: candidates.collect(), escape: find_escape(json).unwrap_or(NO_MORE), position: 0 }
    }

    /// `position` is the end of a value.
    pub fn skip_to(&mut self, position: usize) {
        self.position = position;
    }

    fn next_candidate(&mut self) -> Option<usize> {
        let (position, rest) = (self.position, &self.json[self.position..]);
        let in_json = |offset: Option<usize>| offset.map_or(NO_MORE, |offset| position + offset);
        if self.escape < position {
            self.escape = in_json(find_escape(rest));
        }
        let mut first = self.escape;
        for (matcher, candidate) in &mut self.candidates {
            if *candidate < position {
                *candidate = in_json(matcher.find_candidate(rest));
            }
            first = first.min(*candidate);
        }
        (first != NO_MORE).then_some(first)
    }
}

impl Iterator for Suspects<'_> {
    /// A string with its quotes, a number or a literal.
    type Item = Span;

    fn next(&mut self) -> Option<Span> {
        loop {
            let candidate = self.next_candidate()?;
            let skipped = &self.json[self.position..candidate];
            budget::spend(STEPS_PER_TOKEN + skipped.len() / BYTES_PER_STEP).ok()?;
            // What is skipped has no backslash, so each of its quotes opens or closes a string.
            let span = if memchr_iter(b'"', skipped).count() % 2 == 1 {
                let start = self.position + memrchr(b'"', skipped)?;
                start..string_end(self.json, start)
            } else if is_punctuation(self.json[candidate]) {
                self.position = candidate + 1;
                continue;
            } else {
                let start = candidate - skipped.iter().rev().take_while(|byte| !is_punctuation(**byte)).count();
                start..value_end(self.json, start)
            };
            self.position = span.end.max(candidate + 1);
            return Some(span);
        }
    }
}

fn find_escape(json: &[u8]) -> Option<usize> {
    memchr2(b'\\', b'%', json)
}
