//! Making sure that a rule protects what it was written for, also after a spec has changed.

use fixedbitset::FixedBitSet;
use toolgate_core::Tool;
use toolgate_core::settings::{ConfigError, did_you_mean};
use wildmatch::WildMatch;

use super::features::Feature;
use super::rule::Rule;
use super::rule_name::{Effect, RuleName};
use super::rule_set::Policy;
use super::view::{SelectorId, View};
use crate::catalogue::{SelectorKey, unmatched_values};
use crate::config::Selector;

impl Policy {
    /// Refuses restricting rules that have lapsed, and returns warnings about other rules that match nothing.
    pub fn check_coverage(&self, views: &[&View]) -> Result<Vec<ConfigError>, ConfigError> {
        let mut warnings = Vec::new();
        for rule in &self.rules {
            let selector = rule.tools.map(|id| &self.selectors[id.0]);
            if let Some(warning) = unknown_field(rule, selector, views, |view| view.selected(rule.tools)) {
                warnings.push(rule.name.locate(warning.at("when")));
            }
            let Some(id) = rule.tools else { continue };
            let locate = |error: ConfigError| rule.name.locate(error.at("tools"));
            if rule.effect() != Effect::Allow {
                check_restriction(&self.selectors[id.0], views).map_err(locate)?;
            }
            warnings.extend(self.selector_warnings(id, views).into_iter().map(locate));
        }
        Ok(warnings)
    }

    /// Warns of each value of a selector that matches no tool, or else of a selector that matches none as a whole.
    pub fn selector_warnings(&self, id: SelectorId, views: &[&View]) -> Vec<ConfigError> {
        let selector = &self.selectors[id.0];
        let mut warnings = Vec::new();
        for key in SelectorKey::ALL {
            warnings.extend(unmatched_in_views(selector, key, views));
        }
        // Each value may match some tool, while no tool matches all the keys.
        let matches_nothing = |view: &&View| view.selected(Some(id)).is_clear() && !may_match_later(selector, view);
        if warnings.is_empty() && views.iter().all(matches_nothing) {
            warnings.push(ConfigError::new("this matches no tool"));
        }
        warnings
    }

    /// As [`Self::selector_warnings`], for a limit, which is also of no use on a source that it passes over.
    pub fn limit_warnings(&self, id: SelectorId, views: &[&View]) -> Vec<ConfigError> {
        let mut warnings = self.selector_warnings(id, views);
        if warnings.is_empty() {
            warnings.extend(views.iter().filter_map(|view| check_keys_apply(&self.selectors[id.0], view).err()));
        }
        warnings
    }

    /// The globs that its rules write out for `feature`.
    pub fn stated_globs(&self, feature: Feature) -> StatedGlobs<'_> {
        StatedGlobs::of(&self.rules, feature)
    }

    /// Warnings for a server none of whose sources can have prompts or resources.
    pub fn warnings_without_features(&self) -> Vec<ConfigError> {
        let mut warnings = Vec::new();
        for rule in &self.rules {
            for (feature, key) in [(Feature::Prompts, "prompts"), (Feature::Resources, "resources")] {
                if rule.features.are_stated && !rule.features.globs(feature).is_empty() {
                    let message = format!("this matches nothing, because no source of the server has {key}");
                    warnings.push(rule.name.locate(ConfigError::new(message).at(key)));
                }
            }
        }
        warnings
    }
}

/// The `prompts` or the `resources` of some rules.
pub struct StatedGlobs<'a> {
    feature: Feature,
    globs: Vec<(RuleName, &'a WildMatch)>,
}

impl<'a> StatedGlobs<'a> {
    pub(super) fn of(rules: impl IntoIterator<Item = &'a Rule>, feature: Feature) -> Self {
        let mut globs = Vec::new();
        for rule in rules.into_iter().filter(|rule| rule.features.are_stated) {
            globs.extend(rule.features.globs(feature).iter().map(|glob| (rule.name, glob)));
        }
        Self { feature, globs }
    }

    pub fn is_empty(&self) -> bool {
        self.globs.is_empty()
    }

    /// Warns of each glob that matches none of `names`, and could match no URI of one of the `templates`.
    pub fn unmatched(&self, names: &[String], templates: &[String]) -> Vec<ConfigError> {
        let key = match self.feature {
            Feature::Prompts => "prompts",
            Feature::Resources => "resources",
        };
        let mut warnings = Vec::new();
        for (rule, glob) in &self.globs {
            let pattern = glob.pattern();
            if !names.iter().any(|name| glob.matches(name))
                && !templates.iter().any(|template| may_overlap(&pattern, template))
            {
                let hint = did_you_mean(&pattern, names.iter().map(String::as_str));
                let message = format!("`{pattern}` matches none of the {key} that are listed.{hint}");
                warnings.push(rule.locate(ConfigError::new(message).at(key)));
            }
        }
        warnings
    }
}

/// Compares a glob and a URI template up to the first wildcard or variable.
fn may_overlap(glob: &str, template: &str) -> bool {
    let glob = glob.split(['*', '?']).next().unwrap_or_default();
    let template = template.split('{').next().unwrap_or_default();
    glob.starts_with(template) || template.starts_with(glob)
}

/// Whether a tool that is not known yet could match. It comes from an MCP server, and so has only a name.
pub(super) fn may_match_later(selector: &Selector, view: &View) -> bool {
    let source = view.catalogue.source();
    !view.is_complete
        && selector.sources.as_ref().is_none_or(|names| names.iter().any(|name| name == source))
        && selector.tags.is_none()
        && selector.methods.is_none()
        && selector.paths.is_none()
}

/// Warns of an argument or a field that the rule's condition reads and none of its tools has.
///
/// `has(args.amount) && ...` is never true where the amount is in the body, and so a `deny` rule would never apply.
pub(super) fn unknown_field(
    rule: &Rule,
    selector: Option<&Selector>,
    views: &[&View],
    selected: impl Fn(&View) -> &FixedBitSet,
) -> Option<ConfigError> {
    let condition = rule.when.as_ref()?;
    let may_have_other_tools =
        |view: &&View| selector.map_or(!view.is_complete, |selector| may_match_later(selector, view));
    if views.iter().any(may_have_other_tools) || views.iter().all(|view| selected(view).is_clear()) {
        return None;
    }
    let is_known = |path: &[String]| {
        views.iter().any(|view| {
            let selected = selected(view);
            let holders = view.catalogue.tool_set().holders_of(path);
            !holders.declaring.is_disjoint(selected) || !holders.free_form.is_disjoint(selected)
        })
    };
    let path = condition.fields().find(|path| !is_known(path))?;
    let message = match path {
        [name] if is_known(&["body".to_owned()]) => {
            format!("no tool of this rule has the argument `{name}`; a field of the body is `args.body.{name}`")
        }
        [name] => format!("no tool of this rule has the argument `{name}`"),
        _ => format!("no tool of this rule declares the field `{}`", path.join(".")),
    };
    Some(ConfigError::new(message))
}

/// Refuses the selector of a restricting rule if it misses tools that it was probably written for.
fn check_restriction(selector: &Selector, views: &[&View]) -> Result<(), ConfigError> {
    for view in views {
        check_keys_apply(selector, view)?;
    }
    for key in [SelectorKey::Names, SelectorKey::Tags] {
        if let Some(error) = unmatched_in_views(selector, key, views).into_iter().next() {
            return Err(error);
        }
    }
    Ok(())
}

/// An error for each value of `key` that matches no tool of any source.
pub(super) fn unmatched_in_views(selector: &Selector, key: SelectorKey, views: &[&View]) -> Vec<ConfigError> {
    // Tools that are not known yet come from an MCP server, so they may have any name, but no tag and no path.
    if key == SelectorKey::Names && views.iter().any(|view| !view.is_complete) {
        return Vec::new();
    }
    let has_match = |alone: &Selector| views.iter().any(|view| view.catalogue.has_match(alone));
    unmatched_values(selector, key, has_match, || views.iter().flat_map(|view| view.catalogue.named_tools()))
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
    let may_match_any = may_match_later(&remaining, view) && remaining.names.is_none();
    if !may_match_any && !catalogue.has_match(&remaining) {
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
