//! JSON Schema 2020-12 in two forms: the whole, which calls are validated against, and what clients are shown.

mod advertise;
mod definitions;
mod faults;
pub mod pattern;
mod search;
mod withhold;

use std::sync::{Arc, OnceLock};

pub use definitions::{Definitions, REFERENCE_PREFIX, definition_name, in_place, subschemas, subschemas_mut};
pub use faults::{describe_faults, strings_meant_as_json};
use serde_json::{Map, Value, json};
pub use withhold::{Step, WithheldArgument, withhold};

#[derive(Clone)]
pub struct Schema {
    /// Kept as text, which takes a seventh of the memory of a tree.
    root: Arc<str>,
    is_object: bool,
    /// What a schema lowered from a spec refers to. Without it, `root` is self-contained and advertised unchanged.
    definitions: Option<Arc<Definitions>>,
    validator: Arc<OnceLock<Result<Validator, String>>>,
}

impl std::fmt::Debug for Schema {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.root)
    }
}

impl Schema {
    /// A self-contained schema that is advertised as it is.
    pub fn verbatim(root: &Value) -> Self {
        Self::new(root, None)
    }

    fn new(root: &Value, definitions: Option<Arc<Definitions>>) -> Self {
        let is_object = root["type"] == "object";
        Self { root: root.to_string().into(), is_object, definitions, validator: Arc::default() }
    }

    /// Gives a lowered schema its definitions, once all of its spec's are known.
    pub fn refer_to(&mut self, definitions: &Arc<Definitions>) {
        self.definitions = Some(definitions.clone());
    }

    pub fn with_root(&self, root: &Value) -> Self {
        Self::new(root, self.definitions.clone())
    }

    pub fn root(&self) -> Value {
        parse(&self.root)
    }

    pub fn definitions(&self) -> Option<&Definitions> {
        self.definitions.as_deref()
    }

    pub fn is_object(&self) -> bool {
        self.is_object
    }

    pub fn advertised(&self) -> Value {
        match &self.definitions {
            Some(definitions) => advertise::advertise(&self.root(), definitions),
            None => self.root(),
        }
    }

    /// Compiled on first use: most tools of a large catalogue are never called.
    pub fn validator(&self) -> Result<&Validator, &str> {
        self.validator.get_or_init(|| self.compile()).as_ref().map_err(String::as_str)
    }

    fn compile(&self) -> Result<Validator, String> {
        let mut whole = self.root();
        let mut options = jsonschema::options().should_validate_formats(false);
        if let Some(definitions) = &self.definitions {
            whole["$defs"] = definitions.reached_from(&whole).into();
            options = options.with_draft(jsonschema::Draft::Draft202012);
        }
        let compiled = options.build(&whole).map_err(|error| error.to_string())?;
        Ok(Validator { compiled, root: self.root.clone(), definitions: self.definitions.clone() })
    }

    /// Why `value` does not fit, if it does not.
    pub fn faults_in(&self, value: &Value) -> Option<String> {
        match self.validator() {
            Ok(validator) => (!validator.is_valid(value)).then(|| describe_faults(validator, value)),
            Err(error) => Some(format!("the schema cannot be used: {error}")),
        }
    }
}

fn parse(root: &str) -> Value {
    serde_json::from_str(root).unwrap_or(Value::Bool(false))
}

pub struct Validator {
    compiled: jsonschema::Validator,
    root: Arc<str>,
    definitions: Option<Arc<Definitions>>,
}

impl Validator {
    pub fn is_valid(&self, value: &Value) -> bool {
        self.compiled.is_valid(value)
    }

    fn root(&self) -> Value {
        parse(&self.root)
    }

    fn faults<'a>(&'a self, root: &'a Value, value: &'a Value) -> Vec<std::rc::Rc<search::Fault<'a>>> {
        search::faults(root, self.definitions.as_deref(), self.compiled.draft(), value)
    }
}

/// The schema of `{"result": value}`, given that of the value.
pub fn wrap_as_result(mut schema: Value) -> Value {
    let mut wrapper = json!({"type": "object", "required": ["result"]});
    refer_below_result(&mut schema);
    for key in ["$schema", "$defs", "definitions"] {
        if let Some(lifted) = schema.as_object_mut().and_then(|schema| schema.shift_remove(key)) {
            wrapper[key] = lifted;
        }
    }
    wrapper["properties"] = json!({"result": schema});
    wrapper
}

/// Gives the schema of `members` one more schema to fit.
pub fn also_fit(members: &mut Map<String, Value>, schema: Value) {
    if let Value::Array(all) = members.entry("allOf").or_insert(json!([])) {
        all.insert(0, schema);
    }
}

/// Definitions stay at the top, and all else that a local reference can point to moves down.
fn refer_below_result(schema: &mut Value) {
    if let Some(Value::String(to)) = schema.get_mut("$ref")
        && (to == "#" || to.starts_with("#/"))
        && !["#/$defs/", "#/definitions/"].iter().any(|lifted| to.starts_with(lifted))
    {
        to.insert_str(1, "/properties/result");
    }
    subschemas_mut(schema).into_iter().for_each(refer_below_result);
    for key in ["$defs", "definitions"] {
        schema
            .get_mut(key)
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(|all| all.values_mut())
            .for_each(refer_below_result);
    }
}
