//! One thing that a rule looks for.

use std::sync::Arc;

use memchr::memchr;
use toolgate_core::budget;

use super::expression::Expression;
use super::fields::Fields;
use super::tokens::{Span, is_punctuation};
use super::{digits, email, secret};

const STEPS_PER_CANDIDATE: usize = 5;
/// More than its time, so that the budget also bounds the memory that masks take.
pub(super) const STEPS_PER_MATCH: usize = 150;
pub(super) const BYTES_PER_STEP: usize = 128;
/// With many names, the search for them is no faster than that for any other expression.
const BYTES_PER_STEP_FOR_NAMES: usize = 32;

#[derive(Clone)]
pub enum Matcher {
    Fields(Arc<Fields>),
    Email,
    Card,
    Iban,
    UsSsn,
    Secret,
    Expression(Arc<Expression>),
}

impl Matcher {
    /// The first place in `text` that needs a closer look. Every match that is not encoded has one inside it.
    pub(super) fn find_candidate(&self, text: &[u8]) -> Option<usize> {
        let found = match self {
            Self::Fields(fields) => fields.find_name(text).map(|name| name.start),
            Self::Email => memchr(b'@', text),
            Self::Card | Self::UsSsn => digits::find_number(text),
            Self::Iban => digits::find_iban(text),
            Self::Secret => secret::find(text),
            Self::Expression(_) => text.iter().position(|byte| !is_punctuation(*byte)),
        };
        let pace = if matches!(self, Self::Fields(_)) { BYTES_PER_STEP_FOR_NAMES } else { BYTES_PER_STEP };
        budget::spend(STEPS_PER_CANDIDATE + found.unwrap_or(text.len()) / pace).ok()?;
        found
    }

    /// Adds what is to be masked in running text.
    pub(super) fn find_all(&self, text: &[u8], spans: &mut Vec<Span>) {
        let mut from = 0;
        while let Some(span) = self.find(text, &mut from)
            && budget::spend(STEPS_PER_MATCH).is_ok()
        {
            spans.push(span);
        }
    }

    /// Moves `from` to where the next search is to begin.
    fn find(&self, text: &[u8], from: &mut usize) -> Option<Span> {
        if let Self::Expression(expression) = self {
            // A search that was not finished vouches for nothing.
            let span = expression.find(text, *from).unwrap_or(Some(*from..text.len()))?;
            *from = span.end;
            return Some(span);
        }
        loop {
            let start = *from + self.find_candidate(&text[*from..])?;
            // Numbers may overlap, and a chance match must not hide the start of a real one.
            *from = start + 1;
            let span = match self {
                Self::Fields(fields) => fields.labelled_value(text, start).inspect(|value| *from = value.end),
                Self::Email => email::around(text, start),
                Self::Card => digits::card_end(text, start).map(|end| start..end),
                Self::UsSsn => digits::us_ssn_end(text, start).map(|end| start..end),
                Self::Iban => digits::iban_end(text, start).map(|end| start..end),
                Self::Secret => {
                    let end = secret::end(text, start);
                    *from = end.unwrap_or_else(|next| next);
                    end.ok().map(|end| start..end)
                }
                Self::Expression(_) => None,
            };
            if span.is_some() {
                return span;
            }
        }
    }
}
