//! The line on which each key of a YAML document stands.

use std::fmt;

use foldhash::HashMap;
use serde::Deserialize;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

/// The shape of a value without its data. A scalar has no children.
#[derive(Default)]
pub(super) struct Outline {
    /// A mapping's children are found by key, and a list's by their position as text.
    children: HashMap<String, Child>,
}

struct Child {
    line: u64,
    outline: Outline,
}

impl Outline {
    /// Follows `keys` as far as they exist, and returns the line of the last one that does.
    pub fn line_of(&self, keys: &[String]) -> Option<u64> {
        let mut outline = self;
        let mut line = None;
        for key in keys {
            let Some(child) = outline.children.get(key) else { break };
            outline = &child.outline;
            line = Some(child.line);
        }
        line
    }
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

/// An empty outline is its own visitor, and fills itself with the children that it is shown.
impl<'de> Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Spanned<Self>>()? {
            let position = self.children.len();
            self.children.insert(position.to_string(), Child { line: item.referenced.line(), outline: item.value });
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Self, A::Error> {
        while let Some((key, outline)) = members.next_entry::<Spanned<String>, Self>()? {
            self.children.insert(key.value, Child { line: key.referenced.line(), outline });
        }
        Ok(self)
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_none<E: de::Error>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E: de::Error>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E: de::Error>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u64<E: de::Error>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E: de::Error>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }
}
