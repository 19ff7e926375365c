//! Making sure that a rule protects what it was written for, also after a spec has changed.

use toolgate_core::Tool;
use toolgate_core::settings::{ConfigError, nearest};

use super::{Effect, Policy, Rule, SelectorId, View};
use crate::config::Selector;

/// The keys of a selector, each with a way to reach its values.
type Key = (&'static str, fn(&mut Selector) -> &mut Option<Vec<String>>);
const NAMES: Key = ("names", |selector| &mut selector.names);
const SOURCES: Key = ("sources", |selector| &mut selector.sources);
const TAGS: Key = ("tags", |selector| &mut selector.tags);
const METHODS: Key = ("methods", |selector| &mut selector.methods);
const PATHS: Key = ("paths", |selector| &mut selector.paths);

fn values(selector: &Selector, key: Key) -> Option<Vec<String>> {
    key.1(&mut selector.clone()).take()
}

/// What can be checked without any tools.
pub fn check_selector(selector: &Selector, source_names: &[&str]) -> Result<(), ConfigError> {
    if let Some((name, _)) =
        [NAMES, SOURCES, TAGS, METHODS, PATHS].into_iter().find(|key| values(selector, *key) == Some(Vec::new()))
    {
        return Err(ConfigError::new("an empty list matches no tool; give it a value, or remove it").at(name));
    }
    let is_near = |method: &str| {
        ["GET", "PUT", "POST", "HEAD", "PATCH", "DELETE", "OPTIONS", "QUERY", "TRACE"]
            .into_iter()
            .map(|known| (strsim::damerau_levenshtein(&method.to_uppercase(), known), known))
            .min()
    };
    // OpenAPI 3.2 allows any method, so only what is one slip away from a usual one is refused.
    if let Some((method, (_, known))) =
        selector.methods.iter().flatten().find_map(|it| Some((it, is_near(it).filter(|(slips, _)| *slips == 1)?)))
    {
        return Err(ConfigError::new(format!("`{method}` is not a method. Did you mean `{known}`?")).at("methods"));
    }
    match selector.sources.iter().flatten().find(|name| !source_names.contains(&name.as_str())) {
        Some(name) => {
            let hint = nearest(name, source_names.iter().copied());
            Err(ConfigError::new(format!("no source has the `name` `{name}`.{hint}")).at("sources"))
        }
        None => Ok(()),
    }
}

impl Policy {
    /// Refuses `deny` and `confirm` rules that have lapsed, and returns warnings about other rules that match nothing.
    pub fn check_coverage(&self, views: &[&View]) -> Result<Vec<ConfigError>, ConfigError> {
        let mut warnings = Vec::new();
        for rule in &self.rules {
            warnings.extend(unknown_argument(rule, views).map(|mistake| rule.name.blame(mistake.at("when"))));
            let Some(SelectorId(index)) = rule.tools else { continue };
            let selector = &self.selectors[index];
            let blame = |mistake: ConfigError| rule.name.blame(mistake.at("tools"));
            let mut unmatched = [NAMES, TAGS, PATHS].into_iter().flat_map(|key| unmatched_values(selector, key, views));
            if rule.name.0 != Effect::Allow {
                views.iter().try_for_each(|view| check_blind_spot(selector, view)).map_err(blame)?;
                if let Some(mistake) = unmatched.find(|mistake| mistake.path != [PATHS.0]) {
                    return Err(blame(mistake));
                }
            }
            let known = warnings.len();
            warnings.extend(
                [NAMES, TAGS, PATHS].into_iter().flat_map(|key| unmatched_values(selector, key, views)).map(blame),
            );
            if warnings.len() == known && views.iter().all(|view| view.is_whole && view.selections[index].is_clear()) {
                warnings.push(blame(ConfigError::new("this matches no tool")));
            }
        }
        Ok(warnings)
    }
}

/// `has(args.amount) && ...` is never true where the amount is in the body, and so a `deny` rule would never apply.
fn unknown_argument(rule: &Rule, views: &[&View]) -> Option<ConfigError> {
    let tools = || {
        views.iter().flat_map(|view| view.selected(rule.tools).ones().map(|it| &view.catalogue.tool_set().tools()[it]))
    };
    let has = |name: &str| tools().flat_map(|tool| &tool.parameters).any(|parameter| parameter.argument == name);
    let when = rule.when.as_ref().filter(|_| views.iter().all(|view| view.is_whole) && tools().next().is_some())?;
    let name = when.arguments().find(|name| !has(name))?;
    let hint = if has("body") { format!("; a field of the body is `args.body.{name}`") } else { String::new() };
    Some(ConfigError::new(format!("no tool of this rule has the argument `{name}`{hint}")))
}

fn unmatched_values(selector: &Selector, key: Key, views: &[&View]) -> Vec<ConfigError> {
    let is_unmatched = |value: &String| {
        let mut alone = Selector::default();
        *key.1(&mut alone) = Some(vec![value.clone()]);
        // Tools that are not known yet come from an MCP server, so they may have the name, but no tag and no path.
        views.iter().all(|view| !view.catalogue.has_match(&alone) && (view.is_whole || key.0 != NAMES.0))
    };
    let describe = |value: String| {
        let tools = || {
            views.iter().flat_map(|view| view.catalogue.served().map(move |(position, tool)| (view, position, tool)))
        };
        let known: Vec<String> = match key.0 {
            "names" => tools().map(|(view, position, _)| view.catalogue.name(position)).collect(),
            "tags" => tools().flat_map(|(.., tool)| tool.tags.clone()).collect(),
            _ => Vec::new(),
        };
        ConfigError::new(format!("`{value}` matches no tool.{}", nearest(&value, known.iter().map(String::as_str))))
            .at(key.0)
    };
    values(selector, key).into_iter().flatten().filter(is_unmatched).map(describe).collect()
}

/// A rule about methods, say, would silently pass over a source whose tools have none.
fn check_blind_spot(selector: &Selector, view: &View) -> Result<(), ConfigError> {
    let none_has = |has: fn(&Tool) -> bool| !view.catalogue.served().any(|(_, tool)| has(tool));
    let (mut without, mut missing) = (selector.clone(), None);
    let has_endpoint: fn(&Tool) -> bool = |tool| tool.endpoint.is_some();
    for (key, has) in [(METHODS, has_endpoint), (PATHS, has_endpoint), (TAGS, |tool| !tool.tags.is_empty())] {
        if key.1(&mut without).is_some() && none_has(has) {
            (*key.1(&mut without), missing) = (None, Some(key.0));
        }
    }
    let is_of_source =
        without.sources.as_ref().is_none_or(|names| names.iter().any(|name| name == view.catalogue.source()));
    let may_match_later = !view.is_whole && is_of_source && without.names.is_none();
    match missing.filter(|_| may_match_later || view.catalogue.has_match(&without)) {
        Some(key) => Err(ConfigError::new(format!(
            "the tools of the source `{}` have no {key}, so this rule would pass over them; \
             limit it with `sources`, and cover those tools by `names`",
            view.catalogue.source()
        ))
        .at(key)),
        None => Ok(()),
    }
}
