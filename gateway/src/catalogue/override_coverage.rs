//! Making sure that overrides and a source's `hidden` reach what they were written for, also after a spec has changed.

use foldhash::HashSet;
use toolgate_core::settings::ConfigError;

use super::binding_coverage::CuratedCatalogue;
use super::curation::Curation;
use super::fill::FillValue;
use super::served::Catalogue;
use super::targets::Targets;
use super::tool::CuratedTool;
use crate::config::{OverrideEntry, Selector};

impl Curation {
    fn targets<'a>(&self, catalogue: &'a Catalogue) -> Targets<'a> {
        Targets::new(catalogue.tool_set().original().tools(), self.naming, catalogue.name_prefix())
    }

    /// A warning for each override whose tools `include` or `exclude` leaves out.
    pub fn idle_overrides(&self, catalogue: &Catalogue) -> Vec<ConfigError> {
        if self.overrides.is_empty() {
            return Vec::new();
        }
        let chosen = catalogue.served().chain(catalogue.skipped());
        let in_effect: HashSet<&usize> = chosen.flat_map(|(_, tool)| &tool.overrides).collect();
        let matched: HashSet<&usize> = catalogue.tool_set().tools().iter().flat_map(|tool| &tool.overrides).collect();
        let is_idle =
            |entry: &OverrideEntry<'_>| matched.contains(&entry.position) && !in_effect.contains(&entry.position);
        let message = "this has no effect, because `include` or `exclude` leaves the tool out";
        self.overrides.entries().filter(is_idle).map(|entry| entry.locate(ConfigError::new(message))).collect()
    }

    /// Refuses an override that restricts and has a selector that misses, and returns warnings about others that miss.
    pub fn check_selectors(&self, catalogue: &Catalogue) -> Result<Vec<ConfigError>, ConfigError> {
        let mut warnings = Vec::new();
        if self.overrides.selectors().next().is_none() {
            return Ok(warnings);
        }
        let targets = self.targets(catalogue);
        for (entry, selector) in self.overrides.selectors() {
            for error in targets.unmatched(selector) {
                let error = entry.locate(error.at("tools"));
                if entry.changes.restricts() {
                    return Err(error);
                }
                warnings.push(error);
            }
        }
        Ok(warnings)
    }

    /// Refuses an argument under the source's `hidden` that a served tool cannot do without.
    pub fn check_hidden_are_optional(&self, catalogue: &Catalogue) -> Result<(), ConfigError> {
        if self.hidden.is_empty() {
            return Ok(());
        }
        for (at, tool) in catalogue.served() {
            for fill in tool.fills.iter().filter(|fill| fill.target.is_required) {
                if let FillValue::Hidden { position } = fill.value {
                    let message = format!(
                        "the tool `{}` requires this; give it a value under `fixed` in `overrides`, or `exclude` the tool",
                        catalogue.name(at)
                    );
                    return Err(ConfigError::new(message).at(position).at("hidden"));
                }
            }
        }
        Ok(())
    }

    /// Each key, name or glob by which an override that restricts finds its tools, and whether it finds one here.
    pub fn restricted_names(&self, catalogue: &Catalogue) -> Vec<(&str, bool)> {
        let mut names = Vec::new();
        let mut targets = None;
        for entry in self.overrides.entries().filter(|entry| entry.changes.restricts()) {
            if let Some(key) = entry.key {
                names.push((key, catalogue.tool_set().tools().iter().any(|tool| tool.id == key)));
            }
            for glob in selected_names(entry) {
                let alone = Selector { names: Some(vec![glob.clone()]), ..Selector::default() };
                names.push((glob, targets.get_or_insert_with(|| self.targets(catalogue)).has_match(&alone)));
            }
        }
        names
    }

    /// The served names of the tools that overrides with these `selectors` would be about.
    pub fn names_selected_by(&self, selectors: &[&Selector], catalogue: &Catalogue) -> Vec<String> {
        let targets = self.targets(catalogue);
        selectors.iter().flat_map(|selector| targets.matching(selector)).map(|at| catalogue.name(at)).collect()
    }

    /// Whether the source's `hidden` has `key`, which does not reach `tool`, and no override names the tool as `name`.
    pub fn misses_hidden(&self, key: &String, name: &str, tool: &CuratedTool) -> bool {
        self.hidden.contains(key)
            && !self.hidden_in(tool).any(|own| own == key)
            && !self.overrides_of(tool).any(|entry| names_exactly(entry, name))
    }

    fn overrides_of<'a>(&'a self, tool: &'a CuratedTool) -> impl Iterator<Item = OverrideEntry<'a>> {
        tool.overrides.iter().filter_map(|position| self.overrides.get(*position))
    }

    /// The entries of the source's `hidden` that reach `tool`.
    pub fn hidden_in<'a>(&'a self, tool: &'a CuratedTool) -> impl Iterator<Item = &'a String> {
        tool.fills.iter().filter_map(|fill| match fill.value {
            FillValue::Hidden { position } => self.hidden.get(position),
            _ => None,
        })
    }
}

impl CuratedCatalogue {
    /// Refuses a tool that is still served, but has slipped out from under a restriction that it had `before`.
    pub fn check_keeps_restrictions(&self, before: &Self) -> Result<(), ConfigError> {
        let can_lapse = !self.curation.hidden.is_empty()
            || self.curation.overrides.selectors().any(|(entry, _)| entry.changes.restricts());
        if !can_lapse || self.catalogue.id() == before.catalogue.id() {
            return Ok(());
        }
        for (position, earlier) in self.catalogue.kept_from(&before.catalogue) {
            let name = self.catalogue.name(position);
            let new = &self.catalogue.tool_set().tools()[position];
            let old = &before.catalogue.tool_set().tools()[earlier];
            if !self.is_newly_named(&name, new, before) {
                self.check_keeps_overrides(&name, new, old, before)?;
                self.check_keeps_hidden(&name, new, old, before)?;
            }
        }
        Ok(())
    }

    /// Whether the operator has just written an override for this very tool, and so knows what has become of it.
    fn is_newly_named(&self, name: &str, tool: &CuratedTool, before: &Self) -> bool {
        self.curation.overrides_of(tool).any(|entry| {
            names_exactly(entry, name) && !before.curation.overrides.entries().any(|old| old.has_tools_of(&entry))
        })
    }

    fn check_keeps_overrides(
        &self,
        name: &str,
        new: &CuratedTool,
        old: &CuratedTool,
        before: &Self,
    ) -> Result<(), ConfigError> {
        for had in before.curation.overrides_of(old) {
            let wanted = self.curation.overrides.selectors().map(|(entry, _)| entry);
            for entry in wanted.filter(|entry| entry.has_tools_of(&had) && entry.changes.restricts()) {
                if self.curation.overrides_of(new).all(|has| entry.changes.restricts_beyond(has.changes)) {
                    let message = format!(
                        "this would no longer match the tool `{name}`; \
                         select it here, name it in an override of its own, or put it under `exclude`"
                    );
                    return Err(entry.locate(ConfigError::new(message).at("tools")));
                }
            }
        }
        Ok(())
    }

    /// An argument may simply have gone. Only a new one can be the old one under another name.
    fn check_keeps_hidden(
        &self,
        name: &str,
        new: &CuratedTool,
        old: &CuratedTool,
        before: &Self,
    ) -> Result<(), ConfigError> {
        if self.catalogue.tool_set().has_origin_of(before.catalogue.tool_set()) {
            return Ok(());
        }
        for key in before.curation.hidden_in(old) {
            let Some(position) = self.curation.hidden.iter().position(|own| own == key) else { continue };
            if self.curation.hidden_in(new).any(|own| own == key) {
                continue;
            }
            let known = HashSet::from_iter(old.input.field_names());
            if let Some(gained) = new.input.field_names().iter().filter(|field| !known.contains(*field)).min() {
                let message = format!(
                    "the tool `{name}` would have `{gained}` and no longer `{key}`; \
                     hide what has taken its place, or name the tool in an override of its own"
                );
                return Err(ConfigError::new(message).at(position).at("hidden"));
            }
        }
        Ok(())
    }
}

/// Whether `entry`, which applies to the tool that is served as `name`, was written for that very tool.
fn names_exactly(entry: OverrideEntry<'_>, name: &str) -> bool {
    entry.key.is_some() || entry.changes.name.is_some() || selected_names(entry).any(|own| own == name)
}

fn selected_names(entry: OverrideEntry<'_>) -> impl Iterator<Item = &String> {
    entry.changes.tools.iter().flat_map(|selector| selector.names.iter().flatten())
}
