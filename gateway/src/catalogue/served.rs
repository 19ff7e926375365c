//! The tools that a server serves of one source, and their names.

use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock, OnceLock};

use fixedbitset::FixedBitSet;
use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use toolgate_core::interner::Interner;
use toolgate_core::settings::{At, ConfigError};
use toolgate_core::tool::OutputForm;
use toolgate_core::{Tool, ToolSet, unique_id};

use super::curated::CuratedTools;
use super::curation::Curation;
use super::names::{NameRoom, Names, Prefix};
use super::selector::Matcher;
use super::targets::{Targets, override_keys};
use super::tool::CuratedTool;
use super::unmatched::{SelectorKey, served_as, unmatched_values};
use crate::config::Selector;

/// How many skipped tools a warning names.
const MAX_NAMED: usize = 10;

/// Servers that make the same choice among the same tools share one catalogue.
static CATALOGUES: LazyLock<Interner<CatalogueKey, Catalogue>> = LazyLock::new(Interner::default);

#[derive(PartialEq, Eq, Hash)]
struct CatalogueKey {
    tool_set: u64,
    choice: Choice,
}

/// Which of a source's tools are served, and how their names begin.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Choice {
    /// The source's name, which selectors can ask for.
    pub source: String,
    pub prefix: String,
    pub max_name_length: Option<usize>,
    pub include: Option<Box<Selector>>,
    pub exclude: Option<Box<Selector>>,
    /// The tools that are served even if no binding reaches them.
    pub unbound: Option<Box<Selector>>,
}

/// A key that is equal for catalogues whose tools differ in nothing but the letters of their prefix.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ContentKey {
    tool_set: u64,
    /// A longer prefix leaves less room, and so may shorten the names.
    room: NameRoom,
    served: FixedBitSet,
}

pub struct Catalogue {
    id: u64,
    tools: Arc<CuratedTools>,
    choice: Choice,
    prefix: Prefix,
    names: Arc<Names>,
    served: FixedBitSet,
    /// What in `include`, `exclude` and `unbound` matches no tool.
    unmatched: Vec<ConfigError>,
    /// The tools that would be served if a binding reached them.
    skipped: FixedBitSet,
    selections: Interner<Selector, FixedBitSet>,
    security_groups: OnceLock<Vec<SecurityGroup>>,
    definitions_size: OnceLock<usize>,
    longest_name: OnceLock<usize>,
}

/// The served tools that need the same scopes.
struct SecurityGroup {
    /// The position of one member, from which the scopes are read.
    example: usize,
    members: FixedBitSet,
}

impl Catalogue {
    pub fn new(tools: &Arc<ToolSet>, curation: &Curation, choice: &Choice) -> Result<Arc<Self>, ConfigError> {
        let prefix = Prefix::new(&choice.prefix, choice.max_name_length)?;
        let curated = curation.apply(tools, &prefix)?;
        let key = CatalogueKey { tool_set: curated.id(), choice: choice.clone() };
        CATALOGUES.get_or_try(key, || Self::choose(curated, curation, choice.clone(), prefix))
    }

    fn choose(
        tools: Arc<CuratedTools>,
        curation: &Curation,
        choice: Choice,
        prefix: Prefix,
    ) -> Result<Self, ConfigError> {
        let names = tools.names(prefix.room).at("overrides")?;
        let mut served = FixedBitSet::with_capacity(tools.tools().len());
        served.insert_range(..);
        let mut catalogue = Self {
            id: unique_id(),
            tools,
            choice,
            prefix,
            names,
            served,
            unmatched: Vec::new(),
            skipped: FixedBitSet::new(),
            selections: Interner::default(),
            security_groups: OnceLock::new(),
            definitions_size: OnceLock::new(),
            longest_name: OnceLock::new(),
        };
        // Every tool still counts as served here, so a value is not blamed for what another selector leaves out.
        let mut unmatched = Vec::new();
        let Choice { include, exclude, unbound, .. } = &catalogue.choice;
        for (key, selector) in [("include", include), ("exclude", exclude), ("unbound", unbound)] {
            if let Some(selector) = selector {
                unmatched
                    .extend(catalogue.unmatched_values(selector, curation).into_iter().map(|warning| warning.at(key)));
            }
        }
        if let Some(include) = &catalogue.choice.include {
            catalogue.served = catalogue.matching_set(include);
        }
        if let Some(exclude) = &catalogue.choice.exclude {
            let excluded = catalogue.matching_set(exclude);
            if excluded.is_clear() && unmatched.is_empty() {
                unmatched.push(ConfigError::new("this matches no tool").at("exclude"));
            }
            catalogue.served.difference_with(&excluded);
        }
        if let Some(unbound) = &catalogue.choice.unbound
            && !catalogue.has_match(unbound)
            && unmatched.is_empty()
        {
            unmatched.push(ConfigError::new("this matches no tool").at("unbound"));
        }
        unmatched.extend(curation.needless_waivers(&catalogue));
        catalogue.unmatched = unmatched;
        if curation.has_bindings() {
            catalogue.skip_unbound();
        }
        // A tool caches its serialized definition. It is made now, so that no request has to.
        for (_, tool) in catalogue.served() {
            tool.listed(OutputForm::Any);
        }
        Ok(catalogue)
    }

    /// A tool that no binding reaches would act for any tenant, so it is served only where `unbound` says so.
    fn skip_unbound(&mut self) {
        let mut skipped = FixedBitSet::with_capacity(self.served.len());
        skipped.extend(self.served().filter(|(_, tool)| !tool.is_bound()).map(|(position, _)| position));
        if let Some(unbound) = &self.choice.unbound {
            skipped.difference_with(&self.matching_set(unbound));
        }
        self.served.difference_with(&skipped);
        self.skipped = skipped;
    }

    /// The tools that are skipped because no binding reaches them, each with its position.
    pub fn skipped(&self) -> impl Iterator<Item = (usize, &CuratedTool)> {
        self.tools_at(self.skipped.ones())
    }

    pub fn skipped_warning(&self) -> Option<ConfigError> {
        let count = self.skipped.count_ones(..);
        if count == 0 {
            return None;
        }
        let names: Vec<String> = self.skipped.ones().take(MAX_NAMED).map(|position| self.name(position)).collect();
        let more = if count > MAX_NAMED { format!(" and {} more", count - MAX_NAMED) } else { String::new() };
        let message = format!(
            "skipped, as no binding reaches them: {}{more}; name them under `unbound` or `exclude`",
            names.join(", ")
        );
        Some(ConfigError::new(message).at("bind"))
    }

    /// Whether `unbound` has the very name of the tool at `position`, and not just a glob that matches it.
    pub(super) fn is_unbound_by_name(&self, position: usize) -> bool {
        let names = self.choice.unbound.as_ref().and_then(|unbound| unbound.names.as_ref());
        names.is_some_and(|names| {
            names.contains(&self.name(position))
                || self.unadjusted_name(position).is_some_and(|name| names.contains(&name))
        })
    }

    /// Differs between any two catalogues of this process.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn content_key(&self) -> ContentKey {
        ContentKey { tool_set: self.tools.id(), room: self.prefix.room, served: self.served.clone() }
    }

    /// What the operator probably did not mean by `include`, `exclude` and `unbound`.
    pub fn warnings(&self) -> Vec<ConfigError> {
        let mut warnings = self.unmatched.clone();
        if self.served.is_clear() {
            warnings.push(ConfigError::new("this source serves no tools"));
        }
        warnings
    }

    /// The names of the served tools that overrides with these `keys` are about.
    pub fn names_overridden_by(&self, keys: &HashSet<&str>) -> Vec<String> {
        let tools =
            self.served().filter(move |(_, tool)| override_keys(tool).iter().any(|key| keys.contains(key.as_str())));
        tools.map(|(position, _)| self.name(position)).collect()
    }

    pub fn source(&self) -> &str {
        &self.choice.source
    }

    pub fn prefix(&self) -> &str {
        &self.prefix.served
    }

    pub(super) fn name_prefix(&self) -> &Prefix {
        &self.prefix
    }

    /// Every tool of the source after curation, served or not. Positions refer to this set.
    pub fn tool_set(&self) -> &Arc<CuratedTools> {
        &self.tools
    }

    pub fn served_positions(&self) -> &FixedBitSet {
        &self.served
    }

    /// The served tools, each with its position.
    pub fn served(&self) -> impl Iterator<Item = (usize, &CuratedTool)> {
        self.tools_at(self.served.ones())
    }

    /// The tools at `positions`, each with its position.
    pub fn tools_at(&self, positions: impl Iterator<Item = usize>) -> impl Iterator<Item = (usize, &CuratedTool)> {
        positions.filter_map(|position| Some((position, self.tool(position)?)))
    }

    fn tool(&self, position: usize) -> Option<&CuratedTool> {
        self.tools.tools().get(position).map(Arc::as_ref)
    }

    /// The served tool of this name, with its position.
    pub fn find(&self, name: &str) -> Option<(usize, &CuratedTool)> {
        let position = self.names.position(name.strip_prefix(self.prefix())?)?;
        if !self.served.contains(position) {
            return None;
        }
        Some((position, self.tool(position)?))
    }

    /// The name under which the tool at `position` is served.
    pub fn name(&self, position: usize) -> String {
        [self.prefix(), self.unprefixed_name(position)].concat()
    }

    pub fn unprefixed_name(&self, position: usize) -> &str {
        self.names.get(position).unwrap_or_default()
    }

    /// The name without an added `_` and before `max_name_length`, where that is not the served one.
    pub fn unadjusted_name(&self, position: usize) -> Option<String> {
        if self.names.unadjusted(position).is_none() && self.prefix.served == self.prefix.unadjusted {
            return None;
        }
        Some([&self.prefix.unadjusted, self.unadjusted_unprefixed_name(position)].concat())
    }

    pub fn unadjusted_unprefixed_name(&self, position: usize) -> &str {
        self.names.unadjusted(position).unwrap_or_else(|| self.unprefixed_name(position))
    }

    /// The positions of the served tools that `selector` matches. Servers with the same selector share them.
    pub fn select(&self, selector: &Selector) -> Arc<FixedBitSet> {
        self.selections.get_or_make(selector.clone(), || self.matching_set(selector))
    }

    /// Skipped tools count too: a rule that names one is not mistyped, and applies once the tool is served.
    pub fn has_match(&self, selector: &Selector) -> bool {
        self.matching(selector, self.served.ones().chain(self.skipped.ones())).next().is_some()
    }

    /// A warning for each value of `selector` that matches no served tool.
    fn unmatched_values(&self, selector: &Selector, curation: &Curation) -> Vec<ConfigError> {
        let mut warnings = Vec::new();
        let mut others = selector.clone();
        if let Some(names) = &mut others.names {
            names.retain(|name| {
                let Some(position) = self.renamed_from(name, curation) else { return true };
                warnings.push(served_as(name, &self.name(position)));
                false
            });
        }
        let of_key = |key| unmatched_values(&others, key, |alone| self.has_match(alone), || self.named_tools());
        warnings.extend(SelectorKey::ALL.into_iter().flat_map(of_key));
        warnings
    }

    /// If `name` matches no tool, the position of one that it would match but for an override's `name`.
    fn renamed_from(&self, name: &str, curation: &Curation) -> Option<usize> {
        let alone = Selector { names: Some(vec![name.to_owned()]), ..Selector::default() };
        if curation.overrides.entries().all(|entry| entry.changes.name.is_none()) || self.has_match(&alone) {
            return None;
        }
        Targets::new(self.tools.original().tools(), curation.naming, &self.prefix).matching(&alone).next()
    }

    /// The served tools, each with its name.
    pub fn named_tools(&self) -> impl Iterator<Item = (String, &Tool)> {
        self.served().map(|(position, tool)| (self.name(position), &*tool.definition))
    }

    fn matching_set(&self, selector: &Selector) -> FixedBitSet {
        let mut positions = FixedBitSet::with_capacity(self.served.len());
        positions.extend(self.matching(selector, self.served.ones()));
        positions
    }

    fn matching<'a>(
        &'a self,
        selector: &'a Selector,
        among: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = usize> {
        let matcher = Matcher::new(selector);
        // One buffer holds each name in turn, and only if the selector looks at names.
        let mut name = self.prefix().to_owned();
        self.tools_at(among).filter_map(move |(position, tool)| {
            if selector.names.is_some() {
                name.truncate(self.prefix().len());
                name.push_str(self.unprefixed_name(position));
            }
            let matches = |name: &str| matcher.matches(self.source(), name, tool);
            let is_match = matches(&name) || self.unadjusted_name(position).is_some_and(|name| matches(&name));
            if is_match { Some(position) } else { None }
        })
    }

    /// Each [`toolgate_core::Tool::security`] that served tools state, with the positions of those tools.
    pub fn by_security(&self) -> impl Iterator<Item = (&[Vec<String>], &FixedBitSet)> {
        let groups = self.security_groups.get_or_init(|| self.group_by_security());
        groups.iter().map(|group| (&self.tools.tools()[group.example].security[..], &group.members))
    }

    fn group_by_security(&self) -> Vec<SecurityGroup> {
        let mut groups = HashMap::<&[Vec<String>], SecurityGroup>::default();
        for (position, tool) in self.served().filter(|(_, tool)| !tool.security.is_empty()) {
            let group = groups.entry(&tool.security).or_insert_with(|| SecurityGroup {
                example: position,
                members: FixedBitSet::with_capacity(self.served.len()),
            });
            group.members.insert(position);
        }
        groups.into_values().collect()
    }

    /// A hash that changes when the definitions of the tools at `positions` do.
    pub fn fingerprint(&self, positions: impl Iterator<Item = usize>) -> u64 {
        let mut hash = 0_u64;
        for (position, tool) in self.tools_at(positions) {
            let name = self.unprefixed_name(position);
            hash = FixedState::default().hash_one((hash, self.prefix(), name, tool.fingerprint()));
        }
        hash
    }

    /// The definitions of the tools at `positions`, as JSON with commas between them.
    pub fn definitions(&self, positions: impl Iterator<Item = usize>, form: OutputForm) -> String {
        // The pieces are collected first, so that the text is allocated once and at its exact size.
        self.definition_pieces(positions, form).collect::<Vec<_>>().concat()
    }

    /// The length of the definitions of all served tools.
    pub fn definitions_size(&self) -> usize {
        let measure = || self.definition_pieces(self.served.ones(), OutputForm::Any).map(str::len).sum();
        *self.definitions_size.get_or_init(measure)
    }

    pub fn name_length(&self, position: usize) -> usize {
        self.prefix().len() + self.unprefixed_name(position).len()
    }

    /// The length of the longest name of a served tool.
    pub fn longest_name(&self) -> usize {
        *self.longest_name.get_or_init(|| self.served.ones().map(|it| self.name_length(it)).max().unwrap_or(0))
    }

    fn definition_pieces(
        &self,
        positions: impl Iterator<Item = usize>,
        form: OutputForm,
    ) -> impl Iterator<Item = &str> {
        self.tools_at(positions).enumerate().flat_map(move |(count, (position, tool))| {
            let [common, output] = tool.listed(form);
            let opening = if count == 0 { "{\"name\":\"" } else { ",{\"name\":\"" };
            [opening, self.prefix(), self.unprefixed_name(position), "\"", common, output, "}"]
        })
    }
}

#[cfg(test)]
mod tests {
    use indexmap::IndexMap;
    use serde_json::json;
    use toolgate_core::Tool;

    use super::*;
    use crate::config::{Override, Overrides};

    fn tool_set() -> Arc<ToolSet> {
        let schema = json!({"type": "object", "properties": {"tenant": {"type": "string"}}});
        Arc::new(ToolSet::new(vec![Tool::new("list", "", &schema)]))
    }

    fn with_fixed_tenant(tenant: &str) -> Curation {
        let changes = Override { fixed: IndexMap::from([("tenant".into(), json!(tenant))]), ..Override::default() };
        Curation::new(Overrides::Map(IndexMap::from([("list".into(), changes)])), IndexMap::new(), Vec::new())
    }

    #[test]
    fn servers_share_each_step_that_they_agree_on() {
        let tools = tool_set();
        let first = Catalogue::new(&tools, &with_fixed_tenant("a"), &Choice::default()).unwrap();

        let other_value = Catalogue::new(&tools, &with_fixed_tenant("b"), &Choice::default()).unwrap();
        assert!(Arc::ptr_eq(&first, &other_value));

        let prefixed = Choice { prefix: "b_".into(), ..Choice::default() };
        let other_prefix = Catalogue::new(&tools, &with_fixed_tenant("b"), &prefixed).unwrap();
        assert_eq!(other_prefix.name(0), "b_list");
        assert!(Arc::ptr_eq(first.tool_set(), other_prefix.tool_set()));

        let uncurated = Catalogue::new(&tools, &Curation::default(), &Choice::default()).unwrap();
        assert!(!Arc::ptr_eq(&first, &uncurated));
        assert!(Arc::ptr_eq(&first.names, &uncurated.names));

        let other_source = Catalogue::new(&tool_set(), &with_fixed_tenant("a"), &Choice::default()).unwrap();
        assert!(!Arc::ptr_eq(&first, &other_source));
    }
}
