//! Converting one schema and those nested in it. What it refers to is only queued.
//!
//! Keywords that are unknown or ill-formed are left out, so the result is always a valid schema.

use serde_json::{Map, Value, json};
use toolgate_core::json;
use toolgate_core::schema::{also_fit, pattern};

use super::patterns::PatternChecker;
use super::references::ReferenceTargets;
use super::{Direction, discriminator, keywords, shape};
use crate::document::{Dialect, DocumentPosition, Documents, SpecError, is_true};

const REFERENCE_KEYWORDS: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];

pub(super) struct SchemaConverter {
    direction: Direction,
    dialect: Dialect,
    pub targets: ReferenceTargets,
    pub patterns: PatternChecker,
    /// Whether any request schema so far had `readOnly`. Until one does, nothing needs to be searched for it.
    pub has_read_only: bool,
}

impl SchemaConverter {
    pub fn new(direction: Direction, dialect: Dialect) -> Self {
        Self {
            direction,
            dialect,
            targets: ReferenceTargets::default(),
            patterns: PatternChecker::default(),
            has_read_only: false,
        }
    }

    /// `position` is that of `schema`, or of something around it that has the same base for references.
    pub fn convert(
        &mut self,
        documents: &mut Documents<'_>,
        schema: &Value,
        position: &DocumentPosition,
    ) -> Result<Value, SpecError> {
        let Value::Object(members) = schema else {
            let admits_nothing = *schema == false && self.direction == Direction::Request;
            return Ok(if admits_nothing { false.into() } else { json!({}) });
        };
        let reference = REFERENCE_KEYWORDS.iter().find_map(|keyword| schema[*keyword].as_str());
        let keeps_only_annotations = reference.is_some() && self.dialect.ignores_ref_siblings();
        if self.direction == Direction::Request && !keeps_only_annotations {
            for pattern in keywords::patterns_of(schema) {
                self.patterns.check(pattern, &mut documents.budget)?;
            }
        }
        let mut lowered = Map::new();
        for (keyword, value) in members {
            if keeps_only_annotations && !shape::is_annotation(keyword) {
                continue;
            }
            if let Some((name, kept)) = keywords::plain(keyword, value, schema, self.direction, &self.patterns) {
                lowered.insert(name.to_owned(), kept);
            } else if let Some(name) = keywords::nested(keyword, schema, self.direction, &self.patterns)
                && let Some(kept) = self.convert_nested(documents, name, value, &position.child_or_self(keyword))?
            {
                lowered.insert(name.to_owned(), kept);
            }
        }
        if let Some(reference) = reference {
            let target = documents.resolve(position, reference)?;
            // This puts it under `allOf`, and `shape::finish` makes it a plain `$ref` again where it can.
            also_fit(&mut lowered, self.targets.refer_to(target, documents)?);
        }
        if self.direction == Direction::Request {
            self.has_read_only |= lowered.contains_key("readOnly");
            discriminator::apply(&mut lowered, schema, position, &mut self.targets, documents)?;
        }
        Ok(shape::finish(lowered, schema, self.direction))
    }

    /// Converts the value of a keyword that holds schemas. It is `None` if the value has the wrong form.
    fn convert_nested(
        &mut self,
        documents: &mut Documents<'_>,
        keyword: &str,
        value: &Value,
        position: &DocumentPosition,
    ) -> Result<Option<Value>, SpecError> {
        match keyword {
            "allOf" | "anyOf" | "oneOf" | "prefixItems" => self.convert_list(documents, value, position),
            "properties" | "patternProperties" | "dependentSchemas" => {
                self.convert_named(documents, keyword, value, position)
            }
            _ if value.is_boolean() => Ok(Some(value.clone())),
            _ if value.is_object() => Ok(Some(self.convert(documents, value, position)?)),
            _ => Ok(None),
        }
    }

    fn convert_list(
        &mut self,
        documents: &mut Documents<'_>,
        list: &Value,
        position: &DocumentPosition,
    ) -> Result<Option<Value>, SpecError> {
        let mut lowered = Vec::new();
        for (index, item) in json::items(list).iter().enumerate() {
            lowered.push(self.convert(documents, item, &position.child_or_self(&index.to_string()))?);
        }
        if lowered.is_empty() { Ok(None) } else { Ok(Some(lowered.into())) }
    }

    fn convert_named(
        &mut self,
        documents: &mut Documents<'_>,
        keyword: &str,
        named: &Value,
        position: &DocumentPosition,
    ) -> Result<Option<Value>, SpecError> {
        let Value::Object(members) = named else { return Ok(None) };
        let mut lowered = Map::new();
        for (name, member) in members {
            // A name with nothing after it is null in YAML, and stands for any value.
            if !matches!(member, Value::Object(_) | Value::Bool(_) | Value::Null) {
                continue;
            }
            let is_kept = match self.direction {
                Direction::Response => !is_true(&member["writeOnly"]),
                Direction::Request => keyword != "patternProperties" || self.patterns.is_enforceable(name),
            };
            if is_kept {
                // The validator library compiles the patterns of keys by itself.
                let key = if keyword == "patternProperties" { pattern::modernized(name) } else { name.clone() };
                lowered.insert(key, self.convert(documents, member, &position.child_or_self(name))?);
            }
        }
        Ok(Some(lowered.into()))
    }
}
