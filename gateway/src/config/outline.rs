//! The line on which each key of a YAML document stands. What an alias or `<<` repeats stands at its anchor.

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
            self.children.insert(position.to_string(), Child { line: item.defined.line(), outline: item.value });
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Self, A::Error> {
        while let Some((key, outline)) = members.next_entry::<Spanned<String>, Self>()? {
            self.children.insert(key.value, Child { line: key.defined.line(), outline });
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_rule_is_found_where_it_is_written() {
        let text =
            "a: &shared\n  allow:\n    - first\n    - second\nmerged:\n  <<: *shared\n  own: 1\naliased: *shared\n";
        let outline: Outline = serde_saphyr::from_str(text).unwrap();
        let line = |path: &str| outline.line_of(&Vec::from_iter(path.split('.').map(String::from)));
        let paths = ["merged.allow.0", "merged.allow.1", "merged.own", "aliased", "aliased.allow.1"];
        assert_eq!(paths.map(line), [3, 4, 7, 8, 4].map(Some));
    }
}
