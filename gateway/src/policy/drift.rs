//! Comparing a source's new tools with those that were served, so that none of them slips out from under a rule.

use toolgate_core::settings::ConfigError;

use super::rule::Rule;
use super::rule_name::Effect;
use super::rule_set::Policy;
use super::view::View;
use crate::catalogue::Catalogue;

impl Policy {
    /// Refuses a tool that is still served, but has left a restricting rule, or lost what a condition reads.
    pub fn check_keeps_rules(&self, view: &View, before: &Catalogue) -> Result<(), ConfigError> {
        let can_lapse = |rule: &Rule| rule.when.is_some() || (rule.effect() != Effect::Allow && rule.tools.is_some());
        if view.catalogue.tool_set().has_origin_of(before.tool_set()) || !self.rules.iter().any(can_lapse) {
            return Ok(());
        }
        let kept = view.catalogue.kept_from(before);
        for rule in &self.rules {
            self.check_keeps_tools(rule, view, before, &kept).map_err(|error| rule.name.locate(error.at("tools")))?;
            check_keeps_fields(rule, view, before, &kept).map_err(|error| rule.name.locate(error.at("when")))?;
        }
        Ok(())
    }

    /// Whether a rule has this very name, and not just a glob that matches it. The operator then knows the tool.
    pub(super) fn names_exactly(&self, name: &str) -> bool {
        let selectors = self.rules.iter().filter_map(|rule| Some(&self.selectors[rule.tools?.0]));
        selectors.flat_map(|selector| selector.names.iter().flatten()).any(|own| own == name)
    }

    fn check_keeps_tools(
        &self,
        rule: &Rule,
        view: &View,
        before: &Catalogue,
        kept: &[(usize, usize)],
    ) -> Result<(), ConfigError> {
        let Some(id) = rule.tools else { return Ok(()) };
        if rule.effect() == Effect::Allow {
            return Ok(());
        }
        let selected_before = before.select(&self.selectors[id.0]);
        for &(position, earlier) in kept {
            if !selected_before.contains(earlier) || view.selected(rule.tools).contains(position) {
                continue;
            }
            let name = view.catalogue.name(position);
            if !self.names_exactly(&name) {
                return Err(ConfigError::new(format!(
                    "this would no longer match the tool `{name}`; \
                     put its name in a `deny`, `confirm` or `allow` rule, or under `exclude`"
                )));
            }
        }
        Ok(())
    }
}

/// `has(args.force)` is simply false once `force` has another name.
fn check_keeps_fields(
    rule: &Rule,
    view: &View,
    before: &Catalogue,
    kept: &[(usize, usize)],
) -> Result<(), ConfigError> {
    let Some(condition) = &rule.when else { return Ok(()) };
    let (old_tools, new_tools) = (before.tool_set(), view.catalogue.tool_set());
    let fields: Vec<_> =
        condition.fields().map(|path| (path, old_tools.holders_of(path), new_tools.holders_of(path))).collect();
    for &(position, earlier) in kept.iter().filter(|(position, _)| view.selected(rule.tools).contains(*position)) {
        let mut lost = Vec::new();
        let mut gained = 0;
        for (path, old, new) in &fields {
            match (old.declaring.contains(earlier), new.declaring.contains(position)) {
                (true, false) => lost.push(path),
                (false, true) => gained += 1,
                _ => {}
            }
        }
        // A condition may read both the old name and the new one.
        if let Some(path) = lost.first()
            && lost.len() > gained
        {
            let (name, field) = (view.catalogue.name(position), path.join("."));
            return Err(ConfigError::new(format!(
                "the tool `{name}` would no longer have `{field}`; \
                 have the condition read what has taken its place, or take the tool out of the rule"
            )));
        }
    }
    Ok(())
}
