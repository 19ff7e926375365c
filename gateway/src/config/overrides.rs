//! The two forms of a source's `overrides`.

use std::fmt;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use toolgate_core::settings::ConfigError;

use super::curation::{Override, Selector};

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(100);

// `Deserialize` is written out, because serde's untagged enums would hide why an entry is wrong, and where.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Overrides {
    Map(IndexMap<String, Override>),
    List(Vec<Override>),
}

/// An override, and where it stands.
#[derive(Clone, Copy)]
pub struct OverrideEntry<'a> {
    pub position: usize,
    /// `None` in a list.
    pub key: Option<&'a str>,
    pub changes: &'a Override,
}

impl Default for Overrides {
    fn default() -> Self {
        Self::Map(IndexMap::new())
    }
}

impl Overrides {
    pub fn is_empty(&self) -> bool {
        self.get(0).is_none()
    }

    pub fn get(&self, position: usize) -> Option<OverrideEntry<'_>> {
        let (key, changes) = match self {
            Self::Map(map) => map.get_index(position).map(|(key, changes)| (Some(key.as_str()), changes))?,
            Self::List(list) => (None, list.get(position)?),
        };
        Some(OverrideEntry { position, key, changes })
    }

    pub fn with_key(&self, key: &str) -> Option<OverrideEntry<'_>> {
        match self {
            Self::Map(map) => self.get(map.get_index_of(key)?),
            Self::List(_) => None,
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = OverrideEntry<'_>> {
        (0..).map_while(|position| self.get(position))
    }

    /// The entries of a list, each with its selector.
    pub fn selectors(&self) -> impl Iterator<Item = (OverrideEntry<'_>, &Selector)> {
        self.entries().filter_map(|entry| Some((entry, entry.changes.tools.as_ref()?)))
    }

    /// Whether a selector asks for output schemas. Its tools are known only once the spec is loaded.
    pub fn select_output_schemas(&self) -> bool {
        self.selectors().any(|(entry, _)| entry.changes.output_schema == Some(true))
    }

    /// Refuses an entry that does not say in exactly one way which tools it is about, or whose times cannot work.
    pub(super) fn check(&self) -> Result<(), ConfigError> {
        for entry in self.entries() {
            let error = match (entry.key, &entry.changes.tools) {
                (Some(_), Some(_)) => ConfigError::new("this is only for `overrides` that are a list").at("tools"),
                (None, None) => ConfigError::new("say which tools this changes, as in `tools: {names: [listOrders]}`"),
                (None, Some(selector)) if selector.sources.is_some() => {
                    ConfigError::new("an override reaches only the tools of its own source").at("sources").at("tools")
                }
                _ if entry.changes.timeout.is_some_and(|timeout| timeout.0.is_zero()) => {
                    ConfigError::new("no call could finish in no time").at("timeout")
                }
                _ if entry.changes.poll.as_ref().is_some_and(|poll| poll.every.0 < MIN_POLL_INTERVAL) => {
                    ConfigError::new("give at least 100ms").at("every").at("poll")
                }
                _ => continue,
            };
            return Err(entry.locate(error));
        }
        Ok(())
    }
}

impl OverrideEntry<'_> {
    /// Says that `error` is under this entry of a source.
    pub fn locate(&self, error: ConfigError) -> ConfigError {
        match self.key {
            Some(key) => error.at(key).at("overrides"),
            None => error.at(self.position).at("overrides"),
        }
    }

    /// Whether both say in the same words which tools they are about.
    pub fn has_tools_of(&self, other: &OverrideEntry<'_>) -> bool {
        self.key == other.key && self.changes.tools == other.changes.tools
    }
}

impl<'de> Deserialize<'de> for Overrides {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OverridesVisitor)
    }
}

struct OverridesVisitor;

impl<'de> Visitor<'de> for OverridesVisitor {
    type Value = Overrides;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a mapping or a list")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Overrides, E> {
        Ok(Overrides::default())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Overrides, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Overrides::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<Overrides, A::Error> {
        IndexMap::deserialize(MapAccessDeserializer::new(members)).map(Overrides::Map)
    }
}
