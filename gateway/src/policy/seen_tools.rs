//! Keeping protections in force on a source that lists its tools for each caller.
//!
//! No such listing is complete, so a tool that it lacks may have been renamed, or may just not be for this caller. Each
//! is therefore compared with all that the source has listed so far, and only the tools in doubt are restricted.

use std::hash::BuildHasher;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use toolgate_core::settings::ConfigError;
use wildmatch::WildMatch;

use super::coverage::may_match_later;
use super::rule_name::Effect;
use super::rule_set::Policy;
use super::view::View;
use crate::catalogue::{CuratedCatalogue, CuratedTool};
use crate::config::Selector;

/// How many tools and names of fields are remembered for one source.
const MAX_ENTRIES: usize = 50_000;

/// The tools that a source has listed to any caller, and that were not in doubt.
#[derive(Default)]
pub struct SeenTools {
    by_name: HashMap<String, SeenTool>,
    /// The keys of the restricting overrides that have matched a tool.
    overridden: HashSet<String>,
    entries: usize,
    hasher: RandomState,
}

#[derive(Default)]
struct SeenTool {
    unadjusted_name: Option<String>,
    /// The key and the claim of each binding that reached it.
    bindings: Vec<(String, String)>,
    /// The entries of the source's `hidden` that reached it.
    hidden: HashSet<String>,
    /// Those of its fields that conditions read.
    read_fields: HashSet<Vec<String>>,
    /// The hashes of the names of all its fields, if conditions read any or any is hidden.
    field_names: HashSet<u64>,
}

/// What came of comparing one listing.
#[derive(Default)]
pub struct Review {
    /// Why each tool that is in doubt is so.
    pub doubts: Vec<ConfigError>,
    /// Whether the listing had a new tool that is not in doubt, which may clear it in other listings too.
    pub has_news: bool,
}

impl SeenTools {
    /// Restricts the tools of `view` that may have escaped a protection, and remembers the others.
    pub fn review(&mut self, policy: &Policy, bound: &CuratedCatalogue, view: &mut View) -> Review {
        let catalogue = &bound.catalogue;
        let mut unknown = FixedBitSet::with_capacity(catalogue.served_positions().len());
        unknown.extend(catalogue.served_positions().ones().filter(|position| {
            let name = catalogue.name(*position);
            !self.by_name.contains_key(&name) && !policy.names_exactly(&name)
        }));
        let mut review = Review::default();
        let has_lapsed_rule = self.extend_lapsed_rules(policy, view, &unknown, &mut review);
        let lapsed_override = self.lapsed_override(bound);
        let mut held = view.held.as_deref().cloned().unwrap_or_default();
        for (position, tool) in catalogue.served() {
            let name = catalogue.name(position);
            let read_fields = read_fields(policy, view, position);
            let reason = match lapsed_override {
                Some(key) if unknown.contains(position) => {
                    Some(format!("it may be `{key}` without its override; put its name in an `allow` rule"))
                }
                _ => self.loss(&name, bound, position, tool, &read_fields),
            };
            if let Some(reason) = reason {
                held.grow_and_insert(position);
                review.doubts.push(ConfigError::new(format!("the tool `{name}` is not served: {reason}")));
            } else if !has_lapsed_rule || !unknown.contains(position) {
                review.has_news |= self.remember(name, bound, tool, read_fields);
            }
        }
        if !held.is_clear() {
            view.held = Some(Arc::new(held));
        }
        review
    }

    /// A rule that names a tool which has gone applies to the `unknown` tools. Returns whether there is such a rule.
    fn extend_lapsed_rules(
        &self,
        policy: &Policy,
        view: &mut View,
        unknown: &FixedBitSet,
        review: &mut Review,
    ) -> bool {
        let Some(first) = unknown.minimum() else { return false };
        let mut has_lapsed_rule = false;
        for rule in policy.rules.iter().filter(|rule| rule.effect() != Effect::Allow) {
            let Some(id) = rule.tools else { continue };
            let Some(gone) = self.lapsed_name(&policy.selectors[id.0], view) else { continue };
            Arc::make_mut(&mut view.selections[id.0]).union_with(unknown);
            has_lapsed_rule = true;
            let example = view.catalogue.name(first);
            let message = format!(
                "`{gone}` is missing from a caller's listing and may have been renamed, so this rule also applies to \
                 the new tools there, such as `{example}`; put their names in a `deny`, `confirm` or `allow` rule"
            );
            review.doubts.push(rule.name.locate(ConfigError::new(message).at("tools")));
        }
        has_lapsed_rule
    }

    /// One of the selector's names that matched a tool of the source, and matches none in `view`.
    fn lapsed_name<'a>(&self, selector: &'a Selector, view: &View) -> Option<&'a String> {
        if !may_match_later(selector, view) {
            return None;
        }
        selector.names.as_ref()?.iter().find(|value| {
            let glob = WildMatch::new(value);
            let alone = Selector { names: Some(vec![value.to_string()]), ..Selector::default() };
            // What could not be remembered may have matched.
            let has_matched = self.is_full() || self.names().any(|name| glob.matches(name));
            has_matched && !view.catalogue.has_match(&alone)
        })
    }

    /// The key of a restricting override whose tool has gone.
    fn lapsed_override<'a>(&mut self, bound: &'a CuratedCatalogue) -> Option<&'a str> {
        let mut lapsed = None;
        for (key, has_match) in bound.curation.restricted_names(&bound.catalogue) {
            if has_match {
                self.overridden.insert(key.to_owned());
            } else if self.overridden.contains(key) {
                lapsed = Some(key);
            }
        }
        lapsed
    }

    /// Says what the tool at `position` had for another caller, or earlier, and must still have.
    fn loss(
        &self,
        name: &str,
        bound: &CuratedCatalogue,
        position: usize,
        tool: &CuratedTool,
        read_fields: &[ReadField<'_>],
    ) -> Option<String> {
        let seen = self.by_name.get(name)?;
        let had = seen.bindings.iter().map(|(key, claim)| (key.as_str(), claim.as_str())).collect();
        if let Some(key) = bound.lost_binding(position, &had) {
            return Some(format!(
                "the binding `{key}` no longer reaches it; bind what has taken its place, or put its name under `unbound`"
            ));
        }
        if let Some(key) = seen.hidden.iter().filter(|key| bound.curation.misses_hidden(key, name, tool)).min()
            && !self.hashed_field_names(tool).is_subset(&seen.field_names)
        {
            return Some(format!(
                "it has a new argument and no longer `{key}`; hide what has taken its place, or name it in an override"
            ));
        }
        let was_declared = |field: &ReadField<'_>| seen.read_fields.contains(field.path);
        let lost: Vec<_> = read_fields.iter().filter(|field| !field.is_declared && was_declared(field)).collect();
        let gained = read_fields.iter().filter(|field| field.is_declared && !was_declared(field)).count();
        let field = lost.first()?.path.join(".");
        // Some callers may be offered fewer fields than others. Only a new one can be an old one under another name.
        if lost.len() <= gained || self.hashed_field_names(tool).is_subset(&seen.field_names) {
            return None;
        }
        Some(format!("it no longer has `{field}`; have the condition read what has taken its place"))
    }

    /// Returns whether the tool is new.
    fn remember(
        &mut self,
        name: String,
        bound: &CuratedCatalogue,
        tool: &CuratedTool,
        fields: Vec<ReadField<'_>>,
    ) -> bool {
        if self.is_full() {
            return false;
        }
        let declared: Vec<_> =
            fields.iter().filter(|field| field.is_declared).map(|field| field.path.to_vec()).collect();
        let hidden: Vec<String> = bound.curation.hidden_in(tool).cloned().collect();
        let field_names =
            if declared.is_empty() && hidden.is_empty() { HashSet::default() } else { self.hashed_field_names(tool) };
        let is_new = !self.by_name.contains_key(&name);
        let seen = self.by_name.entry(name).or_default();
        seen.unadjusted_name = bound.catalogue.unadjusted_name(tool.index);
        let bindings = bound.curation.bindings_of(tool);
        seen.bindings = bindings.into_iter().map(|(key, claim)| (key.to_owned(), claim.to_owned())).collect();
        seen.hidden.extend(hidden);
        seen.read_fields.extend(declared);
        let known_names = seen.field_names.len();
        seen.field_names.extend(field_names);
        self.entries += usize::from(is_new) + seen.field_names.len() - known_names;
        is_new
    }

    /// Every name by which a rule could know one of the tools.
    fn names(&self) -> impl Iterator<Item = &String> {
        self.by_name.keys().chain(self.by_name.values().filter_map(|tool| tool.unadjusted_name.as_ref()))
    }

    fn hashed_field_names(&self, tool: &CuratedTool) -> HashSet<u64> {
        tool.input.field_names().iter().map(|name| self.hasher.hash_one(name)).collect()
    }

    fn is_full(&self) -> bool {
        self.entries >= MAX_ENTRIES
    }
}

/// A field that a condition reads in the calls of one tool.
struct ReadField<'a> {
    path: &'a [String],
    is_declared: bool,
}

fn read_fields<'a>(policy: &'a Policy, view: &View, position: usize) -> Vec<ReadField<'a>> {
    let rules = policy.rules.iter().filter(|rule| view.selected(rule.tools).contains(position));
    let paths: HashSet<&[String]> =
        rules.flat_map(|rule| &rule.when).flat_map(|condition| condition.fields()).collect();
    let is_declared = |path: &[String]| view.catalogue.tool_set().holders_of(path).declaring.contains(position);
    paths.into_iter().map(|path| ReadField { path, is_declared: is_declared(path) }).collect()
}
