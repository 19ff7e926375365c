//! Picking tools by what is known about them.

use toolgate_core::Tool;
use wildmatch::WildMatch;

use crate::config::Selector;

/// A selector with its globs compiled.
pub(super) struct Matcher<'a> {
    selector: &'a Selector,
    names: Option<Vec<WildMatch>>,
    paths: Option<Vec<WildMatch>>,
}

impl<'a> Matcher<'a> {
    pub fn new(selector: &'a Selector) -> Self {
        Self {
            selector,
            names: selector.names.as_deref().map(compile_globs),
            paths: selector.paths.as_deref().map(compile_globs),
        }
    }

    /// Whether the selector matches `tool`, which `source` serves as `name`.
    pub fn matches(&self, source: &str, name: &str, tool: &Tool) -> bool {
        let Selector { sources, tags, methods, .. } = self.selector;
        let method = tool.endpoint.as_ref().map(|endpoint| endpoint.method.as_str());
        let path = tool.endpoint.as_ref().map(|endpoint| endpoint.path.as_str());
        is_absent_or_any(sources, |wanted| wanted == source)
            && is_absent_or_any(methods, |wanted| method.is_some_and(|method| method.eq_ignore_ascii_case(wanted)))
            && is_absent_or_any(tags, |wanted| tool.tags.contains(wanted))
            && is_absent_or_any(&self.names, |glob| glob.matches(name))
            && is_absent_or_any(&self.paths, |glob| path.is_some_and(|path| glob.matches(path)))
    }
}

fn compile_globs(patterns: &[String]) -> Vec<WildMatch> {
    patterns.iter().map(|pattern| WildMatch::new(pattern)).collect()
}

/// A key that a selector leaves out matches every tool. One that it gives needs one value that matches.
fn is_absent_or_any<T>(values: &Option<Vec<T>>, matches: impl Fn(&T) -> bool) -> bool {
    values.as_ref().is_none_or(|values| values.iter().any(matches))
}
