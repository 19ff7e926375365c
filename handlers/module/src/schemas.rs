//! A tool's schemas, from the Rust types of its arguments and its result.

use std::sync::Arc;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};
use toolgate_core::Tool;
use toolgate_core::schema::{Definitions, REFERENCE_PREFIX, Schema};

/// The schema of one Rust type, and the definitions that it refers to.
pub(crate) struct TypeSchema {
    root: Map<String, Value>,
    definitions: Arc<Definitions>,
}

impl TypeSchema {
    pub(crate) fn of_arguments<A: JsonSchema>() -> Self {
        Self::generate::<A>(SchemaSettings::draft2020_12().for_deserialize())
    }

    pub(crate) fn of_result<R: JsonSchema>() -> Self {
        Self::generate::<R>(SchemaSettings::draft2020_12().for_serialize())
    }

    fn generate<T: JsonSchema>(settings: SchemaSettings) -> Self {
        let mut generator = settings.into_generator();
        let mut root = T::json_schema(&mut generator).as_object().cloned().unwrap_or_default();
        // The schema of a newtype is only a reference to what it wraps, which is used in its place.
        if let Some(Value::String(reference)) = root.get("$ref")
            && let Some(name) = reference.strip_prefix(REFERENCE_PREFIX)
            && let Some(Value::Object(wrapped)) = generator.definitions().get(name)
        {
            root = wrapped.clone();
        }
        root.shift_remove("title");
        let schemas = generator.take_definitions(true).into_iter().collect();
        Self { root, definitions: Arc::new(Definitions { schemas, ..Definitions::default() }) }
    }

    /// Whether the type is `()`, or another that serde reads from null.
    pub(crate) fn is_unit(&self) -> bool {
        self.root.get("type").is_some_and(|name| name == "null")
    }

    /// Whether the type takes any JSON, as [`Value`] does.
    fn is_unconstrained(&self) -> bool {
        self.root.is_empty()
    }
}

pub(crate) fn define_tool(name: &str, description: &str, arguments: TypeSchema, result: TypeSchema) -> Tool {
    // `additionalProperties` does not see the properties of a composition's parts, so it would refuse them.
    let is_composed = ["allOf", "anyOf", "oneOf"].iter().any(|keyword| arguments.root.contains_key(*keyword));
    let refuses_unknown_arguments = !is_composed && !arguments.is_unconstrained();
    let mut input = arguments.root;
    input.insert("type".into(), "object".into());
    if refuses_unknown_arguments {
        input.entry("additionalProperties").or_insert(false.into());
    }

    let mut tool = Tool::new(name, description, &input.into());
    tool.input.refer_to(&arguments.definitions);
    if !result.is_unconstrained() {
        let mut output = Schema::verbatim(&result.root.into());
        output.refer_to(&result.definitions);
        tool.output = Some(output);
    }
    tool
}
