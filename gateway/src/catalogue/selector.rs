//! Picking tools by what is known about them.

use toolgate_core::Tool;
use wildmatch::WildMatch;

use crate::config::Selector;

pub(super) struct Matcher<'a> {
    selector: &'a Selector,
    names: Option<Vec<WildMatch>>,
    paths: Option<Vec<WildMatch>>,
}

impl<'a> Matcher<'a> {
    pub fn new(selector: &'a Selector) -> Self {
        let globs = |patterns: &Vec<String>| patterns.iter().map(|pattern| WildMatch::new(pattern)).collect();
        Self { selector, names: selector.names.as_ref().map(globs), paths: selector.paths.as_ref().map(globs) }
    }

    pub fn matches(&self, source: &str, name: &str, tool: &Tool) -> bool {
        fn any<T>(wanted: &Option<Vec<T>>, fits: impl Fn(&T) -> bool) -> bool {
            wanted.as_ref().is_none_or(|wanted| wanted.iter().any(fits))
        }
        let (Selector { sources, tags, methods, .. }, endpoint) = (self.selector, tool.endpoint.as_ref());
        any(sources, |wanted| wanted == source)
            && any(methods, |wanted| endpoint.is_some_and(|own| own.method.as_str().eq_ignore_ascii_case(wanted)))
            && any(tags, |wanted| tool.tags.contains(wanted))
            && any(&self.names, |glob| glob.matches(name))
            && any(&self.paths, |glob| endpoint.is_some_and(|own| glob.matches(&own.path)))
    }
}
