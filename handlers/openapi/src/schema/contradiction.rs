//! Finding out that no value fits a schema. Only what a value must have is visited, and in doubt nothing is reported.

use serde_json::Value;
use toolgate_core::json::excerpt;
use toolgate_core::schema::Definitions;
use toolgate_core::schema::pattern::Pattern;
use toolgate_core::{budget, json};

use super::closed::is_closed;
use super::values::{has_type, listed};
use crate::document::MAX_QUOTED_BYTES;

/// The schemas that are looked at for one tool. This bounds the depth too.
const MAX_VISITS: usize = 128;
const MAX_FACETS: usize = 256;
const TYPES: [&str; 7] = ["object", "array", "string", "integer", "number", "boolean", "null"];

/// Why no arguments fit `input`, if that is so.
pub(crate) fn find_contradiction(input: &Value, definitions: &Definitions) -> Option<String> {
    let mut search = Search { definitions, visits_left: MAX_VISITS, open_values: Vec::new() };
    let Contradiction { path, cause } = search.in_value(vec![input])?;
    Some(format!("no value fits `{}`, as {cause}", excerpt(path.trim_start_matches('.'), MAX_QUOTED_BYTES)))
}

struct Contradiction {
    /// The way to the value, such as `.body.lines[]`.
    path: String,
    cause: &'static str,
}

impl Contradiction {
    fn new(cause: &'static str) -> Self {
        Self { path: String::new(), cause }
    }

    fn under(self, step: &str) -> Self {
        Self { path: format!("{step}{}", self.path), ..self }
    }
}

struct Search<'a> {
    definitions: &'a Definitions,
    visits_left: usize,
    /// The addresses of the schemas of each value around the one at hand.
    open_values: Vec<Vec<*const Value>>,
}

impl<'a> Search<'a> {
    /// The value must fit all of `schemas`.
    fn in_value(&mut self, schemas: Vec<&'a Value>) -> Option<Contradiction> {
        let addresses: Vec<_> = schemas.iter().map(|schema| std::ptr::from_ref(*schema)).collect();
        if self.open_values.contains(&addresses) {
            return Some(Contradiction::new("it must contain itself without end"));
        }
        self.open_values.push(addresses);
        let found = self.in_facets(Vec::new(), &schemas);
        self.open_values.pop();
        found
    }

    /// The variants of `facets` have been chosen already, and those of `added` have not.
    fn in_facets(&mut self, mut facets: Vec<&'a Value>, added: &[&'a Value]) -> Option<Contradiction> {
        self.visits_left = self.visits_left.checked_sub(1)?;
        let chosen = facets.len();
        for facet in added.iter().flat_map(|schema| self.definitions.facets(schema, &["allOf"])) {
            if facets.len() == MAX_FACETS {
                return None;
            }
            if !facets.iter().any(|known| std::ptr::eq(*known, facet)) {
                facets.push(facet);
            }
        }
        budget::spend(facets.len() * TYPES.len()).ok()?;
        if let Some(found) = self.in_keywords(&facets) {
            return Some(found);
        }
        let mut lists = facets[chosen..].iter().flat_map(|facet| ["anyOf", "oneOf"].map(|it| json::items(&facet[it])));
        lists.find_map(|variants| self.in_variants(&facets, variants))
    }

    /// That of the first variant, if each has one.
    fn in_variants(&mut self, facets: &[&'a Value], variants: &'a [Value]) -> Option<Contradiction> {
        let mut first = None;
        for variant in variants {
            let found = self.in_facets(facets.to_vec(), &[variant])?;
            first.get_or_insert(found);
        }
        first
    }

    fn in_keywords(&mut self, facets: &[&'a Value]) -> Option<Contradiction> {
        let admits_all = |schema: &Value| *schema == true || schema.as_object().is_some_and(|it| it.is_empty());
        if facets.iter().any(|facet| **facet == false || admits_all(&facet["not"])) {
            return Some(Contradiction::new("it is required and also forbidden"));
        }
        if lists_no_fitting_value(facets) {
            return Some(Contradiction::new("none of its listed values is allowed"));
        }
        let mut first = None;
        for name in TYPES.into_iter().filter(|name| facets.iter().all(|facet| admits_type(facet, name))) {
            let found = match name {
                "object" => self.in_object(facets),
                "array" => self.in_array(facets),
                "string" => in_string(facets),
                "integer" | "number" => in_number(facets),
                _ => None,
            };
            first.get_or_insert(found?);
        }
        first.or(Some(Contradiction::new("its types exclude each other")))
    }

    fn in_object(&mut self, facets: &[&'a Value]) -> Option<Contradiction> {
        if are_crossed(facets, "minProperties", "maxProperties") {
            return Some(Contradiction::new("`minProperties` is above `maxProperties`"));
        }
        for name in facets.iter().flat_map(|facet| json::strings(&facet["required"])) {
            if self.visits_left == 0 || budget::spend(facets.len() * (1 + name.len() / 32)).is_err() {
                return None;
            }
            let forbids = |facet: &&Value| {
                is_closed(facet) && facet["properties"].get(name).is_none() && facet.get("patternProperties").is_none()
            };
            let found = if facets.iter().any(forbids) {
                Some(Contradiction::new("it is required, and `additionalProperties` forbids it"))
            } else {
                self.in_value(facets.iter().filter_map(|facet| facet["properties"].get(name)).collect())
            };
            if let Some(found) = found {
                return Some(found.under(&format!(".{name}")));
            }
        }
        None
    }

    fn in_array(&mut self, facets: &[&'a Value]) -> Option<Contradiction> {
        if are_crossed(facets, "minItems", "maxItems") {
            return Some(Contradiction::new("`minItems` is above `maxItems`"));
        }
        if !numbers(facets, "minItems").any(|count| count > 0.0) {
            return None;
        }
        let lists = facets.iter().filter(|facet| facet.get("prefixItems").is_none());
        Some(self.in_value(lists.filter_map(|facet| facet.get("items")).collect())?.under("[]"))
    }
}

fn in_string(facets: &[&Value]) -> Option<Contradiction> {
    if are_crossed(facets, "minLength", "maxLength") {
        return Some(Contradiction::new("`minLength` is above `maxLength`"));
    }
    let mut patterns = facets.iter().filter_map(|facet| facet["pattern"].as_str());
    let matches_nothing = |source: &str| {
        budget::spend(source.len() / 8).is_ok() && Pattern::compile(source).is_ok_and(|it| it.matches_nothing())
    };
    patterns.any(matches_nothing).then(|| Contradiction::new("its pattern matches no text"))
}

fn in_number(facets: &[&Value]) -> Option<Contradiction> {
    let lowest = |keyword| numbers(facets, keyword).fold(f64::NEG_INFINITY, f64::max);
    let highest = |keyword| numbers(facets, keyword).fold(f64::INFINITY, f64::min);
    let is_empty = are_crossed(facets, "minimum", "maximum")
        || lowest("exclusiveMinimum") >= highest("maximum").min(highest("exclusiveMaximum"))
        || lowest("minimum") >= highest("exclusiveMaximum");
    is_empty.then(|| Contradiction::new("no number lies between its bounds"))
}

fn lists_no_fitting_value(facets: &[&Value]) -> bool {
    let lists: Vec<&[Value]> = facets.iter().filter_map(|facet| listed(facet.as_object()?)).collect();
    let Some((first, others)) = lists.split_first() else { return false };
    let steps = facets.len() + others.iter().map(|list| list.len()).sum::<usize>();
    let may_fit = |option: &Value| {
        // Only texts are compared, since `1` and `1.0` are one value.
        let is_in_all = |text: &str| {
            budget::spend(steps * (text.len() / 64)).is_err() || others.iter().all(|list| list.contains(option))
        };
        let has_each_type = facets.iter().filter_map(|facet| facet.get("type")).all(|types| has_type(option, types));
        budget::spend(steps).is_err() || (has_each_type && option.as_str().is_none_or(is_in_all))
    };
    !first.iter().any(may_fit)
}

fn admits_type(schema: &Value, name: &str) -> bool {
    let Some(types) = schema.get("type") else { return true };
    json::strings(types).any(|stated| stated == name || (stated == "number" && name == "integer"))
}

fn are_crossed(facets: &[&Value], lower: &str, upper: &str) -> bool {
    numbers(facets, lower).fold(f64::NEG_INFINITY, f64::max) > numbers(facets, upper).fold(f64::INFINITY, f64::min)
}

fn numbers(facets: &[&Value], keyword: &str) -> impl Iterator<Item = f64> {
    facets.iter().filter_map(move |facet| facet[keyword].as_f64())
}
