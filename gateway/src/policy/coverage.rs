//! Making sure that a rule protects what it was written for, also after a spec has changed.

use toolgate_core::Tool;
use toolgate_core::settings::{ConfigError, did_you_mean};

use super::rule::Rule;
use super::rule_name::Effect;
use super::rule_set::Policy;
use super::selector::SelectorKey;
use super::view::{SelectorId, View};
use crate::config::Selector;

impl Policy {
    /// Refuses `deny` and `confirm` rules that have lapsed, and returns warnings about other rules that match nothing.
    pub fn check_coverage(&self, views: &[&View]) -> Result<Vec<ConfigError>, ConfigError> {
        let mut warnings = Vec::new();
        for rule in &self.rules {
            if let Some(warning) = unknown_argument(rule, views) {
                warnings.push(rule.name.locate(warning.at("when")));
            }
            let Some(SelectorId(index)) = rule.tools else { continue };
            let selector = &self.selectors[index];
            let locate = |error: ConfigError| rule.name.locate(error.at("tools"));
            if rule.effect() != Effect::Allow {
                check_restriction(selector, views).map_err(locate)?;
            }
            warnings.extend(selector_warnings(rule, selector, views).into_iter().map(locate));
        }
        Ok(warnings)
    }
}

/// Warns of an argument that the rule's condition reads and none of its tools has.
///
/// `has(args.amount) && ...` is never true where the amount is in the body, and so a `deny` rule would never apply.
fn unknown_argument(rule: &Rule, views: &[&View]) -> Option<ConfigError> {
    let condition = rule.when.as_ref()?;
    let tools = || views.iter().flat_map(|view| view.catalogue.tools_at(view.selected(rule.tools).ones()));
    if views.iter().any(|view| !view.is_complete) || tools().next().is_none() {
        return None;
    }
    let is_declared = |argument: &str| tools().any(|(_, tool)| tool.declares(argument));
    let name = condition.arguments().find(|name| !is_declared(name))?;
    let hint = if is_declared("body") { format!("; a field of the body is `args.body.{name}`") } else { String::new() };
    Some(ConfigError::new(format!("no tool of this rule has the argument `{name}`{hint}")))
}

/// Refuses the selector of a `deny` or `confirm` rule if it misses tools that it was probably written for.
fn check_restriction(selector: &Selector, views: &[&View]) -> Result<(), ConfigError> {
    for view in views {
        check_keys_apply(selector, view)?;
    }
    for key in [SelectorKey::Names, SelectorKey::Tags] {
        if let Some(error) = unmatched_values(selector, key, views).into_iter().next() {
            return Err(error);
        }
    }
    Ok(())
}

fn selector_warnings(rule: &Rule, selector: &Selector, views: &[&View]) -> Vec<ConfigError> {
    let mut warnings = Vec::new();
    for key in [SelectorKey::Names, SelectorKey::Tags, SelectorKey::Paths] {
        warnings.extend(unmatched_values(selector, key, views));
    }
    // Each value may match some tool, while no tool matches all the keys.
    if warnings.is_empty() && views.iter().all(|view| view.is_complete && view.selected(rule.tools).is_clear()) {
        warnings.push(ConfigError::new("this matches no tool"));
    }
    warnings
}

/// An error for each value of `key` that matches no tool, even when it stands alone.
fn unmatched_values(selector: &Selector, key: SelectorKey, views: &[&View]) -> Vec<ConfigError> {
    // Tools that are not known yet come from an MCP server, so they may have any name, but no tag and no path.
    if key == SelectorKey::Names && views.iter().any(|view| !view.is_complete) {
        return Vec::new();
    }
    let mut errors = Vec::new();
    for value in key.get(selector).unwrap_or_default() {
        let mut alone = Selector::default();
        key.set(&mut alone, Some(vec![value.clone()]));
        if !views.iter().any(|view| view.catalogue.has_match(&alone)) {
            let hint = did_you_mean(value, suggestions(key, views).iter().map(String::as_str));
            errors.push(ConfigError::new(format!("`{value}` matches no tool.{hint}")).at(key.as_str()));
        }
    }
    errors
}

/// The values that may be suggested in place of a mistyped value of `key`.
fn suggestions(key: SelectorKey, views: &[&View]) -> Vec<String> {
    let mut values = Vec::new();
    for view in views {
        for (position, tool) in view.catalogue.served() {
            match key {
                SelectorKey::Names => values.push(view.catalogue.name(position)),
                SelectorKey::Tags => values.extend(tool.tags.iter().cloned()),
                SelectorKey::Sources | SelectorKey::Methods | SelectorKey::Paths => {}
            }
        }
    }
    values
}

/// Refuses a selector that would silently pass over a source, as one about methods does if the tools have none.
fn check_keys_apply(selector: &Selector, view: &View) -> Result<(), ConfigError> {
    let catalogue = &view.catalogue;
    let mut remaining = selector.clone();
    let mut inapplicable = None;
    for key in [SelectorKey::Methods, SelectorKey::Paths, SelectorKey::Tags] {
        if key.get(selector).is_some() && !catalogue.served().any(|(_, tool)| has_value_for(key, tool)) {
            key.set(&mut remaining, None);
            inapplicable = Some(key);
        }
    }
    let Some(key) = inapplicable else { return Ok(()) };
    // The rule was not meant for this source if its other keys rule the source's tools out.
    let source = catalogue.source();
    let includes_source = remaining.sources.as_ref().is_none_or(|names| names.iter().any(|name| name == source));
    let may_match_later = !view.is_complete && includes_source && remaining.names.is_none();
    if !may_match_later && !catalogue.has_match(&remaining) {
        return Ok(());
    }
    let key = key.as_str();
    let message = format!(
        "the tools of the source `{source}` have no {key}, so this rule would pass over them; \
         limit it with `sources`, and cover those tools by `names`"
    );
    Err(ConfigError::new(message).at(key))
}

fn has_value_for(key: SelectorKey, tool: &Tool) -> bool {
    match key {
        SelectorKey::Names | SelectorKey::Sources => true,
        SelectorKey::Tags => !tool.tags.is_empty(),
        SelectorKey::Methods | SelectorKey::Paths => tool.endpoint.is_some(),
    }
}
