//! Picking tools by what is known about them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::Tool;
use crate::settings::not_null;

/// A tool matches when it matches every key given, and any one value within a key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Selector {
    /// Globs over the served name, prefix included.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub names: Option<Vec<String>>,
    /// Names of the server's sources.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub sources: Option<Vec<String>>,
    /// Tags of the operation.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub tags: Option<Vec<String>>,
    /// HTTP methods.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub methods: Option<Vec<String>>,
    /// Globs over the path as the spec writes it.
    #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<String>>,
}

pub(super) struct Matcher<'a> {
    selector: &'a Selector,
    names: Option<Vec<WildMatch>>,
    paths: Option<Vec<WildMatch>>,
}

impl Selector {
    pub(super) fn compile(&self) -> Matcher<'_> {
        let globs = |patterns: &Vec<String>| patterns.iter().map(|pattern| WildMatch::new(pattern)).collect();
        Matcher { selector: self, names: self.names.as_ref().map(globs), paths: self.paths.as_ref().map(globs) }
    }
}

impl Matcher<'_> {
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
