//! A discriminator picks the variant, so variants may overlap, and a value must fit the one that it names.

use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value, json};
use toolgate_core::json;

use super::Lowerer;
use crate::spec::{Documents, Place};

impl Lowerer {
    pub(super) fn dispatch_by_discriminator(
        &mut self,
        documents: &mut Documents<'_>,
        schema: &Value,
        place: &Place,
        lowered: &mut Map<String, Value>,
    ) -> Result<(), String> {
        let Some(property) = schema["discriminator"]["propertyName"].as_str() else { return Ok(()) };
        let keyword = match ["oneOf", "anyOf", "dependentSchemas"].map(|keyword| lowered.contains_key(keyword)) {
            [true, false, false] => "oneOf",
            [false, true, false] => "anyOf",
            _ => return Ok(()),
        };
        let mut resolve = |reference: &str| documents.resolve(place, reference).ok();
        let variants: IndexSet<Place> =
            json::items(&schema[keyword]).iter().filter_map(|it| resolve(it["$ref"].as_str()?)).collect();
        // Reversed, so that the first of those with one name is kept.
        let by_name: HashMap<&str, &Place> = variants.iter().rev().map(|variant| (name_of(variant), variant)).collect();
        let mut variant_at = |target: &str| match by_name.get(target) {
            Some(variant) => Some(*variant),
            None => variants.get(&resolve(Some(target).filter(|it| it.contains(['#', '/', '.']))?)?),
        };
        let mut by_tag: IndexMap<&str, &Place> = json::members(&schema["discriminator"]["mapping"])
            .filter_map(|(tag, target)| Some((tag.as_str(), variant_at(target.as_str()?)?)))
            .collect();
        let stated = Vec::from_iter(by_tag.keys().copied()).join(", ");
        let mapped: HashSet<&Place> = by_tag.values().copied().collect();
        for variant in variants.iter().filter(|variant| !mapped.contains(variant)) {
            by_tag.entry(name_of(variant)).or_insert(variant);
        }

        let mut cases = Vec::new();
        for (tag, variant) in by_tag {
            documents.count_use(property.len())?;
            let reference = self.reference_to(documents, variant.clone());
            cases.push(json!({"if": {"properties": {property: {"const": tag}}}, "then": reference}));
        }
        let lowered_variants = lowered.shift_remove(keyword).unwrap_or_default();
        lowered.insert("anyOf".into(), lowered_variants);
        if !cases.is_empty() {
            lowered.insert("dependentSchemas".into(), json!({property: {"allOf": cases}}));
            lowered.insert("discriminator".into(), true.into());
        }
        if !stated.is_empty() {
            let own =
                lowered.get("description").and_then(Value::as_str).map(|text| format!("{text} ")).unwrap_or_default();
            lowered.insert("description".into(), format!("{own}`{property}` picks the variant: {stated}.").into());
        }
        Ok(())
    }
}

fn name_of(place: &Place) -> &str {
    place.pointer.rsplit('/').next().unwrap_or_default()
}
