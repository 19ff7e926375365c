//! What one server offers of one source: its tools renamed, selected, and with some arguments kept from the model.
//!
//! Each step is remembered on its input, so servers that agree on a step share its result. A prefix and a selection
//! cost a server only a bit per tool.

mod curated;
mod curation;
mod draft;
mod listings;
pub mod lock;
mod prepare;
pub mod search;
mod selector;
pub mod trim;

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

pub use curated::{CuratedTool, CuratedTools};
pub use curation::Curation;
use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use foldhash::quality::FixedState;
pub use listings::Listings;
pub use prepare::Unfit;
use selector::Matcher;
use toolgate_core::ToolSet;
use toolgate_core::interner::Interner;
use toolgate_core::settings::{At, ConfigError};
use toolgate_core::tool::{MAX_NAME_LENGTH, OutputForm, is_name_character, with_suffix};

use crate::config::Selector;

const MAX_PREFIX_LENGTH: usize = 40;

/// What has been derived from a [`CuratedTools`].
#[derive(Default)]
pub(crate) struct Memo {
    curated: Interner<String, CuratedTools>,
    names: Arc<Interner<usize, Names>>,
    catalogues: Interner<Choice, Catalogue>,
}

impl Memo {
    /// For tools that have the same names in the same positions.
    pub fn with_same_names(&self) -> Self {
        Self { names: self.names.clone(), ..Self::default() }
    }
}

/// Which of a source's tools are served, and how their names begin.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Choice {
    /// The source's name, for selectors.
    pub source: String,
    pub prefix: String,
    pub include: Option<Box<Selector>>,
    pub exclude: Option<Box<Selector>>,
}

/// Equal for catalogues whose tools differ in nothing but the letters of their prefix.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Content(u64, usize, FixedBitSet);

pub struct Catalogue {
    id: u64,
    tools: Arc<CuratedTools>,
    choice: Choice,
    names: Arc<Names>,
    served: FixedBitSet,
    excludes_nothing: bool,
    selections: Interner<Selector, FixedBitSet>,
    by_security: OnceLock<Vec<(usize, FixedBitSet)>>,
}

/// The tools' names, cut to leave room for a prefix of one length.
struct Names {
    by_position: Vec<Arc<str>>,
    positions: HashMap<Arc<str>, usize>,
}

impl Catalogue {
    pub fn new(tools: &Arc<ToolSet>, curation: &Curation, choice: &Choice) -> Result<Arc<Self>, ConfigError> {
        if choice.prefix.len() > MAX_PREFIX_LENGTH || !choice.prefix.chars().all(is_name_character) {
            let rule = format!("a prefix has at most {MAX_PREFIX_LENGTH} letters, digits, `_` and `-`");
            return Err(ConfigError::new(rule).at("prefix"));
        }
        let tools = &CuratedTools::unchanged(tools);
        let curated = match curation.shape() {
            Some(shape) => tools.memo.curated.get_or_try(shape, || curation.apply(tools))?,
            None => tools.clone(),
        };
        curation.check_fixed_values(tools, &curated)?;
        curated.memo.catalogues.get_or_try(choice.clone(), || Self::choose(curated.clone(), choice.clone()))
    }

    fn choose(tools: Arc<CuratedTools>, choice: Choice) -> Result<Self, ConfigError> {
        let room = MAX_NAME_LENGTH - choice.prefix.len();
        let names = tools.memo.names.get_or_try(room, || Names::new(&tools, room)).at("overrides")?;
        let mut served = FixedBitSet::with_capacity(tools.tools().len());
        served.insert_range(..);
        let id = toolgate_core::unique_id();
        let mut catalogue = Self {
            id,
            tools,
            choice,
            names,
            served,
            excludes_nothing: false,
            selections: Interner::default(),
            by_security: OnceLock::new(),
        };
        if let Some(include) = &catalogue.choice.include {
            catalogue.served = catalogue.matching(include);
        }
        if let Some(exclude) = &catalogue.choice.exclude {
            let excluded = catalogue.matching(exclude);
            catalogue.excludes_nothing = excluded.is_clear();
            catalogue.served.difference_with(&excluded);
        }
        // Serialized now, so that no request has to.
        catalogue.served().for_each(|(_, tool)| _ = tool.listed(OutputForm::Any));
        Ok(catalogue)
    }

    /// Differs between any two catalogues of this process.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn content(&self) -> Content {
        Content(self.tools.id(), self.prefix().len(), self.served.clone())
    }

    /// What about `include` and `exclude` looks like a mistake.
    pub fn warnings(&self) -> Vec<ConfigError> {
        let idle = self.excludes_nothing.then(|| ConfigError::new("this matches no tool").at("exclude"));
        idle.into_iter()
            .chain(self.served.is_clear().then(|| ConfigError::new("this source serves no tools")))
            .collect()
    }

    pub fn source(&self) -> &str {
        &self.choice.source
    }

    /// Every tool of the source after curation, served or not. Positions refer to this.
    pub fn tool_set(&self) -> &Arc<CuratedTools> {
        &self.tools
    }

    pub fn served_positions(&self) -> &FixedBitSet {
        &self.served
    }

    pub fn served(&self) -> impl Iterator<Item = (usize, &CuratedTool)> {
        self.served.ones().filter_map(|position| Some((position, &**self.tools.tools().get(position)?)))
    }

    /// The served tool of this name, and its position.
    pub fn find(&self, name: &str) -> Option<(usize, &CuratedTool)> {
        let position = *self.names.positions.get(name.strip_prefix(&self.choice.prefix)?)?;
        self.served.contains(position).then_some((position, &**self.tools.tools().get(position)?))
    }

    /// The name under which the tool at `position` is served.
    pub fn name(&self, position: usize) -> String {
        [self.prefix(), self.stem(position)].concat()
    }

    pub fn prefix(&self) -> &str {
        &self.choice.prefix
    }

    /// The name without the prefix.
    pub fn stem(&self, position: usize) -> &str {
        self.names.by_position.get(position).map_or("", |name| name)
    }

    /// The positions of the served tools that `selector` matches.
    pub fn select(&self, selector: &Selector) -> Arc<FixedBitSet> {
        self.selections.get_or_make(selector.clone(), || self.matching(selector))
    }

    /// The served tools that state a [`Tool::security`], grouped by it.
    pub fn by_security(&self) -> impl Iterator<Item = (&[Vec<String>], &FixedBitSet)> {
        let group = || {
            let mut groups = HashMap::<&[Vec<String>], (usize, FixedBitSet)>::default();
            for (position, tool) in self.served().filter(|(_, tool)| !tool.security.is_empty()) {
                let fresh = || (position, FixedBitSet::with_capacity(self.served.len()));
                groups.entry(&tool.security).or_insert_with(fresh).1.insert(position);
            }
            groups.into_values().collect()
        };
        let groups = self.by_security.get_or_init(group).iter();
        groups.map(|(first, members)| (&self.tools.tools()[*first].security[..], members))
    }

    /// Changes when the definitions of the tools at `positions` do.
    pub fn fingerprint(&self, positions: impl Iterator<Item = usize>) -> u64 {
        let tools = positions
            .filter_map(|position| Some((self.stem(position), self.tools.tools().get(position)?.fingerprint())));
        tools.fold(0, |so_far, tool| FixedState::default().hash_one((so_far, self.prefix(), tool)))
    }

    pub fn has_match(&self, selector: &Selector) -> bool {
        self.matches(selector).next().is_some()
    }

    fn matching(&self, selector: &Selector) -> FixedBitSet {
        let mut matching = FixedBitSet::with_capacity(self.served.len());
        matching.extend(self.matches(selector));
        matching
    }

    fn matches<'a>(&'a self, selector: &'a Selector) -> impl Iterator<Item = usize> {
        let (matcher, mut name) = (Matcher::new(selector), self.choice.prefix.clone());
        self.served().filter_map(move |(position, tool)| {
            if selector.names.is_some() {
                name.truncate(self.choice.prefix.len());
                name.push_str(self.stem(position));
            }
            matcher.matches(self.source(), &name, tool).then_some(position)
        })
    }

    /// The definitions of the tools at `positions`, as JSON with commas between them.
    pub fn definitions(&self, positions: impl Iterator<Item = usize>, form: OutputForm) -> String {
        self.pieces(positions, form).collect::<Vec<_>>().concat()
    }

    /// The length of the definitions of all served tools.
    pub fn definitions_size(&self, form: OutputForm) -> usize {
        self.pieces(self.served.ones(), form).map(str::len).sum()
    }

    fn pieces(&self, positions: impl Iterator<Item = usize>, form: OutputForm) -> impl Iterator<Item = &str> {
        let tools = positions.filter_map(|position| Some((position, self.tools.tools().get(position)?)));
        tools.enumerate().flat_map(move |(count, (position, tool))| {
            let [common, output] = tool.listed(form);
            let opening = if count == 0 { "{\"name\":\"" } else { ",{\"name\":\"" };
            [opening, self.prefix(), self.stem(position), "\"", common, output, "}"]
        })
    }
}

impl Names {
    fn new(tools: &CuratedTools, room: usize) -> Result<Self, String> {
        let fit = |tool: &Arc<CuratedTool>| match (1..=room).contains(&tool.name.len()) {
            true => Arc::from(tool.name.as_str()),
            false => Arc::from(with_suffix(&tool.name, &tool.suffix(), room)),
        };
        let by_position: Vec<Arc<str>> = tools.tools().iter().map(fit).collect();
        let mut positions = HashMap::default();
        for (position, name) in by_position.iter().enumerate() {
            if let Some(other) = positions.insert(name.clone(), position) {
                let [first, second] = [other, position].map(|position| &tools.tools()[position].id);
                return Err(format!("`{first}` and `{second}` would both be named `{name}`; give one another `name`"));
            }
        }
        Ok(Self { by_position, positions })
    }
}
