//! Telling a file that was cut off from one that was edited.
//!
//! The first half of a YAML file is often valid, and lacks just the rules that stood at its end. A writer that pauses,
//! dies or runs out of disk leaves such a file. One that was put in place by renaming was finished first.

use toolgate_core::files::Stamp;
use toolgate_core::settings::WordOr;

use crate::config::{RuleConfig, ServerConfig};

pub const CUT_OFF: &str = "the file was written in place and now ends before restrictions that it had, as if cut off; \
    if it is whole, add a last line `...`, or replace it by renaming";

/// A file as it was read.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub stamp: &'a Stamp,
    pub text: &'a str,
}

/// How a file that may be cut off differs from its last whole version.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    /// It is the beginning of that version.
    Prefix,
    /// It ends with another line.
    OtherEnd,
}

impl Cut {
    /// `None` if `new` is known to be whole.
    pub fn between(old: Reading<'_>, new: Reading<'_>) -> Option<Self> {
        if !new.stamp.is_same_file(old.stamp)
            || marks_its_end(new.text)
            || content_lines(old.text).eq(content_lines(new.text))
        {
            None
        } else if old.text.starts_with(new.text) {
            Some(Self::Prefix)
        } else if content_lines(old.text).next_back() != content_lines(new.text).next_back() {
            Some(Self::OtherEnd)
        } else {
            None
        }
    }

    /// Whether the cut may have taken some of the top-level `deny` rules.
    pub fn loses_rules(self, old: &[RuleConfig], new: &[RuleConfig]) -> bool {
        match self {
            Self::OtherEnd => new.len() < old.len(),
            Self::Prefix => new != old,
        }
    }

    /// Whether the cut may have left the server more open. Losing whole grants or sources only closes it.
    pub fn opens(self, old: &ServerConfig, new: &ServerConfig) -> bool {
        let has_fewer_restrictions =
            count_restrictions(new).iter().zip(count_restrictions(old)).any(|(new, old)| *new < old);
        match self {
            Self::OtherEnd => has_fewer_restrictions,
            Self::Prefix => {
                let grants_no_more = match (&old.allow, &new.allow) {
                    (Some(WordOr::Other(old)), Some(WordOr::Other(new))) => old.starts_with(new),
                    (old, new) => old == new,
                };
                let keeps_rules = old.deny == new.deny
                    && old.confirm == new.confirm
                    && old.approve == new.approve
                    && old.redact == new.redact
                    && old.rate_limits == new.rate_limits;
                !(grants_no_more
                    && keeps_rules
                    && old.auth == new.auth
                    && old.values == new.values
                    && old.sources.starts_with(&new.sources))
            }
        }
    }
}

fn count_restrictions(config: &ServerConfig) -> [usize; 5] {
    [config.deny.len(), config.confirm.len(), config.approve.len(), config.redact.len(), config.rate_limits.len()]
}

/// JSON does not parse without its last bracket, and YAML can end a document with `...`.
fn marks_its_end(text: &str) -> bool {
    content_lines(text).next().is_some_and(|line| line.starts_with('{'))
        || content_lines(text).next_back() == Some("...")
}

fn content_lines(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.lines()
        .map(str::trim_end)
        .filter(|line| !line.is_empty() && *line != "---" && !line.trim_start().starts_with('#'))
}
