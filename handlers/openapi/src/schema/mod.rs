//! Schemas of every OpenAPI dialect, lowered to JSON Schema 2020-12.
//!
//! Each target of a reference is lowered once, into a named definition, from a queue. So recursion and long chains
//! take no stack, and the work is linear in what the tools reach.

mod discriminator;
mod keywords;
mod overlap;
mod read_only;
mod shape;

use foldhash::HashMap;
use serde_json::{Value, json};
use toolgate_core::json;
use toolgate_core::schema::pattern::Support;
use toolgate_core::schema::{Definitions, REFERENCE_PREFIX, definition_name, in_place, pattern, subschemas};
use toolgate_core::tool::{is_name_character, replace_runs};

use super::spec::{Documents, Located, Place};

pub(super) const COMPOSITIONS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// How many schemas may describe one value through references and composition, one inside the other.
const MOST_LAYERS: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Request,
    /// Keeps only the shape: APIs depart from their specs, and a client throws on a result that does not fit.
    Response,
}

pub(super) struct Lowerer {
    direction: Direction,
    /// Before 3.1, whatever stands beside a `$ref` is ignored.
    applies_siblings: bool,
    definitions: Definitions,
    names: HashMap<Place, String>,
    name_uses: HashMap<String, usize>,
    queue: Vec<(String, Place)>,
    /// The definitions that cannot be used, and why.
    broken: HashMap<String, String>,
    layers: HashMap<String, usize>,
    patterns: HashMap<String, Support>,
    has_read_only: bool,
    pub warnings: Vec<String>,
}

impl Lowerer {
    pub fn new(direction: Direction, applies_siblings: bool) -> Self {
        Self {
            direction,
            applies_siblings,
            definitions: Definitions::default(),
            names: HashMap::default(),
            name_uses: HashMap::default(),
            queue: Vec::new(),
            broken: HashMap::default(),
            layers: HashMap::default(),
            patterns: HashMap::default(),
            has_read_only: false,
            warnings: Vec::new(),
        }
    }

    pub fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    pub fn into_definitions(self) -> Definitions {
        self.definitions
    }

    /// Lowers `schema` and all that it reaches. It fails if any of that does.
    pub fn lower(&mut self, documents: &mut Documents<'_>, schema: &Located) -> Result<Value, String> {
        let root = self.convert(documents, &schema.value, &schema.place);
        let mut added = Vec::new();
        while let Some((name, place)) = self.queue.pop() {
            match documents.get(&place).and_then(|target| self.convert(documents, &target.value, &place)) {
                Ok(lowered) => _ = self.definitions.schemas.insert(name.clone(), lowered),
                Err(why) => _ = self.broken.insert(name.clone(), why),
            }
            added.push(name);
        }
        for name in &added {
            let reference = json!({"$ref": format!("{REFERENCE_PREFIX}{name}")});
            let mut aliases = std::iter::successors(Some(&reference), |alias| self.definitions.target(alias));
            if aliases.nth(MOST_LAYERS).is_some() || self.layers_of(&reference, 0) > MOST_LAYERS {
                self.broken.insert(
                    name.clone(),
                    format!("`{name}` is composed over {MOST_LAYERS} levels deep, or is only itself"),
                );
            }
        }
        self.spread_brokenness(&added);
        for name in &added {
            if let Some((name, mut definition)) = self.definitions.schemas.remove_entry(name) {
                self.allow_overlaps(&mut definition);
                self.definitions.schemas.insert(name, definition);
            }
        }
        for name in added.iter().filter(|_| self.has_read_only) {
            if let Some(definition) = self.definitions.schemas.get(name) {
                let marked = read_only::applied(definition, &self.definitions);
                self.definitions.schemas.insert(name.clone(), marked);
            }
        }
        let mut root = root?;
        if let Some(why) = references_in(&root).into_iter().find_map(|name| self.broken.get(name)) {
            return Err(why.clone());
        }
        self.allow_overlaps(&mut root);
        Ok(if self.has_read_only { read_only::applied(&root, &self.definitions) } else { root })
    }

    fn allow_overlaps(&self, schema: &mut Value) {
        if self.direction == Direction::Request {
            overlap::allow(schema, &self.definitions);
        }
    }

    /// How many schemas deep a validator goes before it steps into the value. Each takes stack.
    fn layers_of(&mut self, schema: &Value, depth: usize) -> usize {
        let Some(name) = definition_name(schema) else {
            return in_place(schema).map(|inner| 1 + self.layers_of(inner, depth + 1)).max().unwrap_or(0);
        };
        if let Some(known) = self.layers.get(name).copied().or((depth > MOST_LAYERS).then_some(depth)) {
            return known;
        }
        // Taken out meanwhile, which ends a circle: a parent may list the children that extend it.
        let Some(target) = self.definitions.schemas.remove(name) else {
            if self.direction == Direction::Response {
                // A client's validator would go round it until its stack ends.
                self.broken.entry(name.to_owned()).or_insert_with(|| format!("`{name}` is composed of itself"));
            }
            return 0;
        };
        let layers = 1 + self.layers_of(&target, depth + 1);
        self.definitions.schemas.insert(name.to_owned(), target);
        self.layers.insert(name.to_owned(), layers);
        layers
    }

    /// Marks those of `added` that reach a broken definition.
    fn spread_brokenness(&mut self, added: &[String]) {
        if self.broken.is_empty() {
            return;
        }
        let mut referrers = HashMap::<&str, Vec<&str>>::default();
        for name in added {
            for target in self.definitions.schemas.get(name).map(references_in).unwrap_or_default() {
                referrers.entry(target).or_default().push(name);
            }
        }
        let mut pending: Vec<&str> = referrers.keys().copied().filter(|name| self.broken.contains_key(*name)).collect();
        pending.sort_unstable();
        while let Some(name) = pending.pop() {
            let why = self.broken.get(name).cloned().unwrap_or_default();
            for referrer in referrers.remove(name).unwrap_or_default() {
                self.broken.entry(referrer.to_owned()).or_insert_with(|| why.clone());
                pending.push(referrer);
            }
        }
    }

    /// A reference to the definition of what stands at `place`, which is queued if it is new.
    fn reference_to(&mut self, documents: &Documents<'_>, place: Place) -> Value {
        let name = self.names.get(&place).cloned().unwrap_or_else(|| {
            let file = documents.url(place.document).path().rsplit('/').next().unwrap_or_default();
            let last = place.pointer.rsplit('/').next().filter(|last| !last.is_empty());
            let mut name = replace_runs(last.unwrap_or(file.split('.').next().unwrap_or_default()), |it| {
                is_name_character(it) || it == '.'
            });
            name.drain(..name.len().saturating_sub(80));
            while self.name_uses.contains_key(&name) || name.is_empty() {
                let uses = self.name_uses.entry(name.clone()).or_insert(1);
                *uses += 1;
                name = format!("{name}_{uses}");
            }
            self.name_uses.insert(name.clone(), 1);
            self.names.insert(place.clone(), name.clone());
            self.queue.push((name.clone(), place));
            name
        });
        json!({"$ref": format!("{REFERENCE_PREFIX}{name}")})
    }

    fn is_enforceable(&mut self, pattern: &str) -> bool {
        let support = self.patterns.get(pattern).copied().unwrap_or_else(|| {
            let support = pattern::support(pattern);
            match support {
                Support::Portable => {}
                Support::EnforcedOnly => _ = self.definitions.unportable_patterns.insert(pattern.to_owned()),
                Support::Invalid => {
                    self.warnings.push(format!(
                        "the pattern `{}` cannot be compiled, so it is ignored",
                        json::excerpt(pattern, 200)
                    ));
                }
            }
            *self.patterns.entry(pattern.to_owned()).or_insert(support)
        });
        support != Support::Invalid
    }

    /// Makes a lowered schema fit to be a top-level property: an object, with its type in plain sight.
    pub fn make_argument(
        &self,
        documents: &mut Documents<'_>,
        schema: &mut Value,
        description: Option<String>,
    ) -> Result<(), String> {
        if !schema.is_object() {
            *schema = if *schema == false { json!({"not": {}}) } else { json!({}) };
        }
        let mut kind = self.definitions.type_of(schema);
        if kind.is_none() {
            let facets = self.definitions.facets(schema, &["allOf"]);
            let variants = facets.iter().find_map(|facet| facet.get("oneOf").or(facet.get("anyOf")));
            let variants = variants.map(json::items).unwrap_or_default();
            variants.iter().try_for_each(|_| documents.count_entry(""))?;
            let mut kinds = variants.iter().map(|variant| self.definitions.type_of(variant));
            kind = kinds.next().flatten().filter(|first| kinds.all(|kind| kind.as_ref() == Some(first)));
        }
        let mut description = description.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        if description.is_none() && schema.get("description").is_none() {
            let facets = self.definitions.facets(schema, &[]);
            description = facets.iter().find_map(|facet| facet["description"].as_str()).map(str::to_owned);
            documents.count_use(description.as_ref().map_or(0, String::len))?;
        }
        if let Some(members) = schema.as_object_mut() {
            members.shift_remove("readOnly");
            members.extend(kind.map(|kind| ("type".to_owned(), kind)));
            members.extend(description.map(|text| ("description".to_owned(), text.into())));
        }
        Ok(())
    }
}

fn references_in(schema: &Value) -> Vec<&str> {
    let (mut names, mut pending) = (Vec::new(), vec![schema]);
    while let Some(schema) = pending.pop() {
        names.extend(definition_name(schema));
        pending.extend(subschemas(schema).map(|(_, child)| child));
    }
    names
}

/// `format: binary` marks what the gateway decodes before sending.
pub(super) fn binary_schema() -> Value {
    json!({"type": "string", "format": "binary", "contentEncoding": "base64"})
}

/// Adds a sentence to the description of a schema that is an object.
pub(super) fn add_note(schema: &mut Value, note: &str) {
    let description = schema["description"].as_str().map_or_else(|| note.to_owned(), |text| format!("{text} {note}"));
    if let Some(members) = schema.as_object_mut() {
        members.insert("description".into(), description.into());
    }
}
