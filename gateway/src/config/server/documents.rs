//! How a source names the documents that its tools are made of.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use toolgate_core::settings::{KeyReference, WordOr};

/// A path or a URL, or else a document that comes with the configuration.
pub type DocumentSetting = WordOr<String, SpecReference>;

/// A document that comes with the configuration.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum SpecReference {
    /// The document's text. A spec may also be a mapping.
    Inline(WordOr<String, Map<String, Value>>),
    /// A ConfigMap in the namespace of an `McpServer`. A spec may refer to its other keys as files.
    ConfigMap(KeyReference),
}

#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum DocumentList {
    One(DocumentSetting),
    Several(Vec<DocumentSetting>),
}

impl DocumentList {
    pub fn as_slice(&self) -> &[DocumentSetting] {
        match self {
            Self::One(document) => std::slice::from_ref(document),
            Self::Several(documents) => documents,
        }
    }

    /// The paths and URLs among them.
    pub fn locations(&self) -> impl Iterator<Item = &str> {
        self.as_slice().iter().filter_map(|document| match document {
            WordOr::Word(location) => Some(location.as_str()),
            WordOr::Other(_) => None,
        })
    }
}

// Serde's untagged enums would hide why a document is wrong.
impl<'de> Deserialize<'de> for DocumentList {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ListVisitor)
    }
}

struct ListVisitor;

impl<'de> Visitor<'de> for ListVisitor {
    type Value = DocumentList;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a path, a URL, `inline` or a list of those")
    }

    fn visit_str<E: de::Error>(self, location: &str) -> Result<DocumentList, E> {
        Ok(DocumentList::One(WordOr::Word(location.to_owned())))
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<DocumentList, A::Error> {
        Deserialize::deserialize(MapAccessDeserializer::new(members)).map(DocumentList::One)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<DocumentList, A::Error> {
        let documents = Vec::deserialize(SeqAccessDeserializer::new(items))?;
        if documents.is_empty() {
            return Err(de::Error::custom("the list names no document"));
        }
        Ok(DocumentList::Several(documents))
    }
}
