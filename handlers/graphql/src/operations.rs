//! The steps from the text of operations to their tools.

use std::sync::Arc;

use apollo_compiler::ast::{Definition, Document, OperationType};
use apollo_compiler::executable::Operation;
use apollo_compiler::validation::Valid;
use apollo_compiler::{ExecutableDocument, Name, Schema};
use foldhash::HashMap;
use http::Method;
use indexmap::IndexSet;
use toolgate_core::handler::Diagnostics;
use toolgate_core::json::weight::NodeLimits;
use toolgate_core::schema::SchemaScale;
use toolgate_core::settings::{At, ConfigError, Size};
use toolgate_core::tool::HttpEndpoint;
use toolgate_core::{Tool, ToolSet, json};
use toolgate_upstream::{Effect, annotations_of};

use crate::fragments::Fragments;
use crate::inputs::{Input, InputSchemas};
use crate::text::{Text, placed, refuse};
use crate::{descriptions, schema};

const MAX_OPERATIONS: usize = 2000;
/// Of all operations together, each with its fragments. It also bounds the work of validation.
const MAX_TEXT: Size = Size::mebibytes(4);
const TOKENS_PER_NODE: usize = 4;

/// Checked operations. Nothing in them depends on the server that uses them.
pub struct Operations {
    pub(crate) tools: Arc<ToolSet>,
    /// They are in the order of the tools.
    pub(crate) requests: Vec<StoredRequest>,
    pub diagnostics: Arc<Diagnostics>,
}

pub(crate) struct StoredRequest {
    /// The body up to the value of `variables`.
    pub start: Box<[u8]>,
    pub effect: Effect,
}

impl Operations {
    /// Blocks, and on a large schema takes a while. `limit` is `limits.spec_size`.
    pub fn load(operations: Vec<Text>, schema: Vec<Text>, limit: Size) -> Result<Self, ConfigError> {
        let limits = NodeLimits::new(limit.0);
        let schema = schema::read(schema, limits.source * TOKENS_PER_NODE).at("schema")?;
        Self::lower(operations, &schema, limits).at("operations")
    }

    fn lower(texts: Vec<Text>, schema: &Valid<Schema>, limits: NodeLimits) -> Result<Self, ConfigError> {
        let mut written = parse(texts, limits.source)?;
        let mut skipped = take_unservable(&mut written);
        let mut texts = complete_texts(&written)?;
        let document = validate(&written, schema)?;
        if document.operations.is_empty() {
            return Err(ConfigError::new("there is no query or mutation with a name, as in `query Orders { ... }`"));
        }

        let mut inputs = InputSchemas::new(schema, limits);
        let mut tools = Vec::new();
        for (name, operation) in &document.operations.named {
            let mut tool = new_tool(name, operation, &document, schema, &mut inputs)?;
            tool.operation_text = texts.remove(name).map(Arc::from);
            tools.push(tool);
        }
        let definitions = Arc::new(inputs.into_definitions()?);
        let mut scale = SchemaScale::new(Some(&definitions), limits.tool);
        tools.retain_mut(|tool| {
            tool.input.refer_to(&definitions);
            scale.weigh(&tool.input.root()).map_err(|error| skipped.push(format!("{}: {error}", tool.id))).is_ok()
        });
        Ok(Self {
            requests: tools.iter().map(StoredRequest::of).collect(),
            tools: Arc::new(ToolSet::new(tools)),
            diagnostics: Arc::new(Diagnostics { skipped, warnings: Vec::new() }),
        })
    }
}

impl StoredRequest {
    fn of(tool: &Tool) -> Self {
        let mut start = br#"{"query":"#.to_vec();
        json::push_string(&mut start, tool.operation_text.as_deref().unwrap_or_default());
        start.extend_from_slice(br#","operationName":"#);
        json::push_string(&mut start, &tool.id);
        start.extend_from_slice(br#","variables":"#);
        Self { start: start.into(), effect: if tool.is_read_only() { Effect::Read } else { Effect::Write } }
    }
}

/// All texts make one document, so that an operation may use the fragments of another file.
fn parse(texts: Vec<Text>, mut tokens_left: usize) -> Result<Document, ConfigError> {
    let mut whole = Document::new();
    for text in texts {
        let part = text.parse(&mut tokens_left)?;
        Arc::make_mut(&mut whole.sources).extend(part.sources.iter().map(|(id, file)| (*id, file.clone())));
        whole.definitions.extend(part.definitions);
    }
    Ok(whole)
}

/// Returns why each was taken out.
fn take_unservable(document: &mut Document) -> Vec<String> {
    let mut skipped = Vec::new();
    document.definitions.retain(|definition| {
        let Definition::OperationDefinition(operation) = definition else { return true };
        let (reason, span) = match (&operation.name, operation.operation_type) {
            (None, _) => ("an operation needs a name to be a tool".to_owned(), operation.location()),
            (Some(name), OperationType::Subscription) => {
                (format!("{name}: a subscription has no single result"), name.location())
            }
            (Some(_), OperationType::Query | OperationType::Mutation) => return true,
        };
        if skipped.len() < MAX_OPERATIONS {
            skipped.push(placed(&reason, span, &document.sources));
        }
        false
    });
    skipped
}

fn complete_texts(document: &Document) -> Result<HashMap<Name, String>, ConfigError> {
    let fragments = Fragments::of(document);
    let mut texts = HashMap::default();
    let mut bytes = 0;
    for definition in &document.definitions {
        if let Definition::OperationDefinition(operation) = definition
            && let Some(name) = &operation.name
        {
            let text = fragments.complete(operation);
            bytes += text.len();
            texts.insert(name.clone(), text);
            if bytes > MAX_TEXT.0 || texts.len() > MAX_OPERATIONS {
                let message =
                    format!("a source has at most {MAX_OPERATIONS} operations, of {MAX_TEXT} with their fragments");
                return Err(ConfigError::new(placed(&message, name.location(), &document.sources)));
            }
        }
    }
    Ok(texts)
}

fn validate(written: &Document, schema: &Valid<Schema>) -> Result<ExecutableDocument, ConfigError> {
    // An unknown field is dropped here, after which its variables would be reported as unused.
    let document = match written.to_executable(schema) {
        Ok(document) => document,
        Err(failed) => refuse(failed.errors.iter()).map(|()| failed.partial)?,
    };
    document.validate(schema).map(Valid::into_inner).or_else(|failed| {
        // A fragment that no operation uses is never sent.
        refuse(failed.errors.iter().filter(|fault| fault.error.unstable_error_name() != Some("UnusedFragment")))?;
        Ok(failed.partial)
    })
}

fn new_tool(
    name: &Name,
    operation: &Operation,
    document: &ExecutableDocument,
    schema: &Schema,
    inputs: &mut InputSchemas<'_>,
) -> Result<Tool, ConfigError> {
    let uses = descriptions::of_uses(operation, document, schema);
    let variables = &operation.variables;
    let comments = Vec::from_iter(
        variables.iter().map(|variable| descriptions::comment_of_variable(&variable.name, &document.sources)),
    );
    let input = inputs.object(variables.iter().zip(&comments).map(|(variable, comment)| Input {
        name: &variable.name,
        declared_type: &variable.ty,
        default: variable.default_value.as_deref(),
        description: comment.as_deref().or_else(|| uses.get(variable.name.as_str()).copied()),
    }))?;

    let mut tool = Tool::new(name, &descriptions::of_operation(name, operation, document), &input);
    // Selectors and conditions see these, whatever is on the wire.
    let method = if operation.is_query() { Method::GET } else { Method::POST };
    tool.annotations = annotations_of(&method);
    tool.endpoint = Some(HttpEndpoint { method, path: format!("/{name}") });
    let root_fields: IndexSet<&str> = operation.root_fields(document).map(|field| field.name.as_str()).collect();
    tool.tags = root_fields.into_iter().filter(|name| !name.starts_with("__")).map(str::to_owned).collect();
    Ok(tool)
}
