//! A discriminator picks the variant, so variants may overlap, and a value must fit the one that it names.

use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value, json};
use toolgate_core::json::{self, weight};

use super::references::ReferenceTargets;
use crate::document::{DocumentPosition, Documents, SpecError};

const NODES_PER_CASE: usize = 7;

/// Restates the discriminator of `original`, if it has one, as conditions in `lowered`.
pub(super) fn apply(
    lowered: &mut Map<String, Value>,
    original: &Value,
    position: &DocumentPosition,
    targets: &mut ReferenceTargets,
    documents: &mut Documents<'_>,
) -> Result<(), SpecError> {
    let discriminator = &original["discriminator"];
    let Some(property) = discriminator["propertyName"].as_str() else { return Ok(()) };
    let Some(keyword) = variants_keyword(lowered) else { return Ok(()) };
    let references = json::items(&original[keyword]).iter().filter_map(|variant| variant["$ref"].as_str());
    let variants: IndexSet<DocumentPosition> =
        references.filter_map(|reference| documents.resolve(position, reference).ok()).collect();

    let mut by_tag = mapped_variants(&discriminator["mapping"], &variants, position, documents);
    let stated_tags = Vec::from_iter(by_tag.keys().copied()).join(", ");
    // A variant that the mapping leaves out has its own name as its tag.
    let mapped: HashSet<&DocumentPosition> = by_tag.values().copied().collect();
    for variant in variants.iter().filter(|variant| !mapped.contains(variant)) {
        by_tag.entry(variant.last_key()).or_insert(variant);
    }

    let mut cases = Vec::new();
    for (tag, variant) in by_tag {
        documents.budget.count_use(property.len())?;
        documents.budget.count_parsed(NODES_PER_CASE * weight::of_bytes(property.len()))?;
        let reference = targets.refer_to(variant.clone(), documents)?;
        cases.push(json!({"if": {"properties": {property: {"const": tag}}}, "then": reference}));
    }
    let lowered_variants = lowered.shift_remove(keyword).unwrap_or_default();
    lowered.insert("anyOf".into(), lowered_variants);
    if !cases.is_empty() {
        lowered.insert("dependentSchemas".into(), json!({property: {"allOf": cases}}));
        lowered.insert("discriminator".into(), true.into());
    }
    if !stated_tags.is_empty() {
        let mut description = format!("`{property}` picks the variant: {stated_tags}.");
        if let Some(existing) = lowered.get("description").and_then(Value::as_str) {
            description = format!("{existing} {description}");
        }
        lowered.insert("description".into(), description.into());
    }
    Ok(())
}

/// The one keyword that lists the variants. The conditions go under `dependentSchemas`, so that must be free.
fn variants_keyword(lowered: &Map<String, Value>) -> Option<&'static str> {
    let has_one_of = lowered.contains_key("oneOf");
    let has_any_of = lowered.contains_key("anyOf");
    if has_one_of == has_any_of || lowered.contains_key("dependentSchemas") {
        return None;
    }
    Some(if has_one_of { "oneOf" } else { "anyOf" })
}

/// The variant of each tag in `mapping`, which gives it by name or by reference.
fn mapped_variants<'a>(
    mapping: &'a Value,
    variants: &'a IndexSet<DocumentPosition>,
    position: &DocumentPosition,
    documents: &mut Documents<'_>,
) -> IndexMap<&'a str, &'a DocumentPosition> {
    let mut by_name = HashMap::default();
    for variant in variants {
        by_name.entry(variant.last_key()).or_insert(variant);
    }
    let mut by_tag = IndexMap::new();
    for (tag, target) in json::members(mapping) {
        let Some(target) = target.as_str() else { continue };
        if let Some(&variant) = by_name.get(target) {
            by_tag.insert(tag.as_str(), variant);
        } else if target.contains(['#', '/', '.'])
            && let Ok(resolved) = documents.resolve(position, target)
            && let Some(variant) = variants.get(&resolved)
        {
            by_tag.insert(tag.as_str(), variant);
        }
    }
    by_tag
}
