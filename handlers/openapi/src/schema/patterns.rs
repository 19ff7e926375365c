//! Finding out, once for each, which of a spec's regular expressions can be enforced.

use foldhash::HashMap;
use toolgate_core::json::excerpt;
use toolgate_core::schema::pattern::{self, Support};

use crate::document::MAX_QUOTED_BYTES;

#[derive(Default)]
pub(super) struct PatternChecker {
    checked: HashMap<String, Support>,
    /// The patterns that the gateway can enforce, but that a client might not be able to compile.
    pub unportable: Vec<String>,
    pub warnings: Vec<String>,
}

impl PatternChecker {
    pub fn is_enforceable(&mut self, pattern: &str) -> bool {
        if let Some(support) = self.checked.get(pattern) {
            return *support != Support::Invalid;
        }
        let support = pattern::support(pattern);
        match support {
            Support::Portable => {}
            Support::EnforcedOnly => self.unportable.push(pattern.to_owned()),
            Support::Invalid => {
                let quoted = excerpt(pattern, MAX_QUOTED_BYTES);
                self.warnings.push(format!("the pattern `{quoted}` cannot be compiled, so it is ignored"));
            }
        }
        self.checked.insert(pattern.to_owned(), support);
        support != Support::Invalid
    }
}
