//! Finding the tools that each override is about.

use std::sync::Arc;

use toolgate_core::Tool;
use toolgate_core::settings::ConfigError;

use super::names::Prefix;
use super::naming::names_by;
use super::selector::Matcher;
use super::tool::CuratedTool;
use super::unmatched::{SelectorKey, unmatched_values};
use crate::config::{Naming, OverrideEntry, Overrides, Selector};

/// The tools of a source as overrides find them: with the names that they have unless an override gives them another.
pub(super) struct Targets<'a> {
    tools: &'a [Arc<CuratedTool>],
    /// Without the prefix.
    pub names: Vec<String>,
    whole_names: Vec<[String; 2]>,
}

impl<'a> Targets<'a> {
    pub fn new(tools: &'a [Arc<CuratedTool>], naming: Naming, prefix: &Prefix) -> Self {
        let names = names_by(naming, tools);
        let whole_names = tools.iter().zip(&names).map(|(tool, name)| prefix.whole_names(name, tool)).collect();
        Self { tools, names, whole_names }
    }

    /// For each tool, the overrides that apply to it. A later one takes precedence.
    pub fn overrides_of_each<'o>(&self, overrides: &'o Overrides) -> Vec<Vec<OverrideEntry<'o>>> {
        let by_key = |tool: &Tool| override_keys(tool).iter().filter_map(|key| overrides.with_key(key)).collect();
        let mut of_each: Vec<Vec<_>> = self.tools.iter().map(|tool| by_key(tool)).collect();
        for (entry, selector) in overrides.selectors() {
            for position in self.matching(selector) {
                of_each[position].push(entry);
            }
        }
        of_each
    }

    /// The positions of the tools that `selector` matches.
    pub fn matching(&self, selector: &Selector) -> impl Iterator<Item = usize> {
        let matcher = Matcher::new(selector);
        (0..self.tools.len()).filter(move |&position| {
            self.whole_names[position].iter().any(|name| matcher.matches("", name, &self.tools[position]))
        })
    }

    pub fn has_match(&self, selector: &Selector) -> bool {
        self.matching(selector).next().is_some()
    }

    /// An error for each value of `selector` that matches no tool, or else for a selector that matches none as a whole.
    pub fn unmatched(&self, selector: &Selector) -> Vec<ConfigError> {
        let named =
            || self.whole_names.iter().zip(self.tools).map(|([name, _], tool)| (name.clone(), &*tool.definition));
        let of_key = |key| unmatched_values(selector, key, |alone| self.has_match(alone), named);
        let mut errors: Vec<_> = SelectorKey::ALL.into_iter().flat_map(of_key).collect();
        if errors.is_empty() && !self.has_match(selector) {
            errors.push(ConfigError::new("this matches no tool"));
        }
        errors
    }
}

/// In a map, an override names a tool by its id, or by its method and path.
pub(super) fn override_keys(tool: &Tool) -> Vec<String> {
    let mut keys = vec![tool.id.clone()];
    keys.extend(tool.endpoint.as_ref().map(ToString::to_string));
    keys.dedup();
    keys
}
