//! What all operations of one spec are lowered with.

use std::fmt::Display;

use serde_json::{Map, Value};
use toolgate_core::json::{self, weight};
use toolgate_core::tool::{About, Location};

use super::security::ApiKeyNames;
use super::{servers, swagger};
use crate::document::{Dialect, DocumentPosition, Documents, Located, SpecError, text_of};
use crate::operation::Server;
use crate::schema::{Direction, SchemaLowerer, make_argument};

const INHERITED_KEYS: [&str; 9] =
    ["swagger", "openapi", "servers", "security", "consumes", "produces", "schemes", "host", "basePath"];

pub(super) struct LoweringState<'a> {
    pub documents: Documents<'a>,
    pub dialect: Dialect,
    /// The top-level members that operations inherit.
    pub inherited: Value,
    pub about: About,
    pub api_keys: ApiKeyNames,
    pub request_schemas: SchemaLowerer,
    pub response_schemas: SchemaLowerer,
    /// How messages name the operation that is being lowered.
    pub operation_label: String,
    /// Why no call of that operation can work.
    pub defects: Vec<String>,
    /// Its required parameters that only the source's settings can give.
    pub needed_settings: Vec<(Location, String)>,
    /// The servers of the whole spec.
    pub servers: Vec<Server>,
}

impl<'a> LoweringState<'a> {
    pub fn new(mut documents: Documents<'a>) -> Result<Self, SpecError> {
        let root = DocumentPosition::default();
        let mut inherited = Map::new();
        for key in INHERITED_KEYS {
            inherited.insert(key.to_owned(), documents.get(&root.child(key))?.value);
        }
        documents.budget.keep(documents.budget.parsed())?;
        let mut inherited = Value::from(inherited);
        let dialect = Dialect::of(&inherited)?;
        if dialect == Dialect::Swagger2 {
            inherited["servers"] = swagger::servers(&inherited, documents.spec_url().scheme());
        }
        let servers = servers::read(&inherited["servers"], &mut documents)?;
        let mut info = |key| documents.get(&root.child("info").child(key)).unwrap_or_default().value;
        let about = About::new(&info("title"), &info("description"));
        Ok(Self {
            about,
            api_keys: ApiKeyNames::read(&mut documents, dialect),
            documents,
            dialect,
            inherited,
            request_schemas: SchemaLowerer::new(Direction::Request, dialect),
            response_schemas: SchemaLowerer::new(Direction::Response, dialect),
            operation_label: String::new(),
            defects: Vec::new(),
            needed_settings: Vec::new(),
            servers,
        })
    }

    /// Adds a warning about the operation that is being lowered.
    pub fn warn(&mut self, warning: impl Display) {
        let warning = format!("{}: {warning}", self.operation_label);
        if self.documents.budget.keep_entry(&warning).is_ok() {
            self.documents.warnings.push(warning);
        }
    }

    /// Takes a member out of `operation`, or copies the spec's own if it has none.
    pub fn own_or_inherited(&mut self, operation: &mut Located, key: &str) -> Result<Value, SpecError> {
        let own = operation.take(key).value;
        if !own.is_null() {
            return Ok(own);
        }
        self.documents.budget.count_use(json::size_of(&self.inherited[key]))?;
        self.documents.budget.count_parsed(weight::of_value(&self.inherited[key]))?;
        Ok(self.inherited[key].clone())
    }

    pub fn lower_request_schema(&mut self, schema: &Located) -> Result<Value, SpecError> {
        self.request_schemas.lower(&mut self.documents, schema)
    }

    /// Makes `schema` that of an argument, with the description of the parameter or the body that is `declared`.
    pub fn make_argument(&mut self, schema: &mut Value, declared: &Value) -> Result<(), SpecError> {
        let description = text_of(&declared["description"]);
        make_argument(schema, description.as_deref(), self.request_schemas.definitions(), &mut self.documents)
    }
}
