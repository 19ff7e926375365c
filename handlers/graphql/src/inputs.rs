//! Variables and input types as JSON Schema.

use apollo_compiler::ast::{self, Type};
use apollo_compiler::schema::{EnumType, ExtendedType, InputObjectType, ScalarType};
use apollo_compiler::{Name, Schema};
use indexmap::IndexSet;
use serde_json::{Map, Value, json};
use toolgate_core::json::weight::{self, NodeLimits};
use toolgate_core::schema::{Definitions, REFERENCE_PREFIX, Retention};
use toolgate_core::settings::ConfigError;

/// A variable, or a field of an input type.
pub(crate) struct Input<'a> {
    pub name: &'a str,
    pub declared_type: &'a Type,
    pub default: Option<&'a ast::Value>,
    pub description: Option<&'a str>,
}

/// Makes the schemas of one source. Each named type is a definition that all of its tools share.
pub(crate) struct InputSchemas<'a> {
    schema: &'a Schema,
    used: IndexSet<Name>,
    limits: NodeLimits,
    nodes: usize,
}

impl<'a> InputSchemas<'a> {
    pub fn new(schema: &'a Schema, limits: NodeLimits) -> Self {
        Self { schema, used: IndexSet::new(), limits, nodes: 0 }
    }

    pub fn object<'i>(&mut self, inputs: impl Iterator<Item = Input<'i>>) -> Result<Value, ConfigError> {
        let mut properties = Map::new();
        let mut required = Vec::new();
        for Input { name, declared_type, default, description } in inputs {
            let mut property = self.of_type(declared_type);
            describe(&mut property, description.unwrap_or_default());
            match default {
                Some(value) => property["default"] = default_of(value, declared_type),
                None if declared_type.is_non_null() => required.push(name),
                None => {}
            }
            self.count(&property)?;
            properties.insert(name.to_owned(), property);
        }
        let mut object = json!({"type": "object"});
        object["properties"] = properties.into();
        if !required.is_empty() {
            object["required"] = required.into();
        }
        object["additionalProperties"] = false.into();
        Ok(object)
    }

    /// The types that the schemas so far refer to, directly or through others.
    pub fn into_definitions(mut self) -> Result<Definitions, ConfigError> {
        let mut definitions =
            Definitions { validators: Retention::up_to(self.limits.source), ..Definitions::default() };
        let schema = self.schema;
        while let Some(name) = self.used.get_index(definitions.schemas.len()).cloned() {
            let definition = match schema.types.get(&name) {
                Some(ExtendedType::InputObject(input)) => self.of_input(input)?,
                Some(ExtendedType::Enum(choices)) => self.of_enum(choices)?,
                Some(ExtendedType::Scalar(scalar)) => of_custom_scalar(scalar),
                _ => return Err(ConfigError::new(format!("`{name}` is no input type"))),
            };
            definitions.schemas.insert(name.to_string(), definition);
        }
        Ok(definitions)
    }

    fn of_type(&mut self, declared: &Type) -> Value {
        let mut schema = match declared {
            Type::List(item) | Type::NonNullList(item) => json!({"type": "array", "items": self.of_type(item)}),
            Type::Named(name) | Type::NonNullNamed(name) => self.of_name(name),
        };
        if declared.is_non_null() {
            return schema;
        }
        match schema.get_mut("type") {
            Some(kind) => *kind = json!([kind.take(), "null"]),
            None => schema = json!({"anyOf": [schema, {"type": "null"}]}),
        }
        schema
    }

    fn of_name(&mut self, name: &Name) -> Value {
        match name.as_str() {
            // A service takes a number as an ID too. It is converted, so that a rule has one form to look for.
            "String" | "ID" => json!({"type": "string"}),
            "Int" => json!({"type": "integer", "minimum": i32::MIN, "maximum": i32::MAX}),
            "Float" => json!({"type": "number"}),
            "Boolean" => json!({"type": "boolean"}),
            _ => {
                self.used.insert(name.clone());
                json!({"$ref": format!("{REFERENCE_PREFIX}{name}")})
            }
        }
    }

    fn of_input(&mut self, input: &InputObjectType) -> Result<Value, ConfigError> {
        let is_one_of = input.directives.has("oneOf");
        let declared_type = |own: &Type| if is_one_of { own.clone().non_null() } else { own.clone() };
        let types = Vec::from_iter(input.fields.values().map(|field| declared_type(&field.ty)));
        let mut object = self.object(input.fields.values().zip(&types).map(|(field, declared_type)| Input {
            name: &field.name,
            declared_type,
            default: field.default_value.as_deref(),
            description: field.description.as_deref(),
        }))?;
        let mut description = input.description.as_deref().unwrap_or_default().trim().to_owned();
        if is_one_of && let Some(keywords) = object.as_object_mut() {
            keywords.shift_remove("required");
            keywords.insert("minProperties".into(), 1.into());
            keywords.insert("maxProperties".into(), 1.into());
            description.push_str(" Give exactly one of the fields.");
        }
        describe(&mut object, &description);
        Ok(object)
    }

    fn of_enum(&mut self, choices: &EnumType) -> Result<Value, ConfigError> {
        let mut schema = json!({"type": "string", "enum": Vec::from_iter(choices.values.keys().map(Name::as_str))});
        let mut description = choices.description.as_deref().unwrap_or_default().trim().to_owned();
        for (name, choice) in &choices.values {
            if let Some(meaning) = &choice.description {
                description.extend(["\n", name, ": ", meaning.trim()]);
            }
        }
        describe(&mut schema, &description);
        self.count(&schema)?;
        Ok(schema)
    }

    fn count(&mut self, schema: &Value) -> Result<(), ConfigError> {
        self.nodes += weight::of_value(schema);
        if self.nodes > self.limits.source {
            let limit = self.limits.source;
            return Err(ConfigError::new(format!("the variables and their types take over {limit} nodes")));
        }
        Ok(())
    }
}

/// A schema does not say how such a scalar is written, so that is left for the service to check.
fn of_custom_scalar(scalar: &ScalarType) -> Value {
    let mut description = format!("{}. {}", scalar.name, scalar.description.as_deref().unwrap_or_default().trim());
    let specification = scalar.directives.get("specifiedBy").and_then(|by| by.specified_argument_by_name("url"));
    if let Some(url) = specification.and_then(|url| url.as_str()) {
        description = format!("{} See {url}", description.trim_end());
    }
    json!({"description": description.trim_end(), "not": {"type": "null"}})
}

fn describe(schema: &mut Value, description: &str) {
    if !description.trim().is_empty() {
        schema["description"] = description.trim().into();
    }
}

fn default_of(value: &ast::Value, declared: &Type) -> Value {
    match value {
        ast::Value::Null | ast::Value::List(_) => to_json(value),
        // One item stands for a list of it.
        _ if declared.is_list() => json!([default_of(value, declared.item_type())]),
        ast::Value::Int(number) if declared.inner_named_type() == "ID" => number.as_str().into(),
        _ => to_json(value),
    }
}

fn to_json(value: &ast::Value) -> Value {
    match value {
        ast::Value::Null | ast::Value::Variable(_) => Value::Null,
        ast::Value::Enum(name) => name.as_str().into(),
        ast::Value::String(text) => text.as_str().into(),
        ast::Value::Int(number) => serde_json::from_str(number.as_str()).unwrap_or_default(),
        ast::Value::Float(number) => serde_json::from_str(number.as_str()).unwrap_or_default(),
        ast::Value::Boolean(truth) => (*truth).into(),
        ast::Value::List(items) => items.iter().map(|item| to_json(item)).collect(),
        ast::Value::Object(members) => members.iter().map(|(name, member)| (name.as_str(), to_json(member))).collect(),
    }
}
