//! Lowering one operation into a tool and what it takes to send its request.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use toolgate_core::mirror::Mirrored;
use toolgate_core::schema::Schema;
use toolgate_core::tool::{HttpEndpoint, Location, Parameter, is_name_character, replace_runs};
use toolgate_core::{Tool, json};
use toolgate_upstream::annotations_of;

use super::bodies::{self, LoweredBody};
use super::options::OutputSchemas;
use super::parameters::{self, LoweredParameter};
use super::paths::FoundOperation;
use super::responses::{self, OutputSchema};
use super::skipped::SkipReason;
use super::state::LoweringState;
use super::template::PathTemplate;
use super::{names, security, servers, swagger};
use crate::document::{DocumentPosition, Located, SpecError, is_true, text_of};
use crate::operation::{BODY_ARGUMENT, BodyEncoding, Operation, WireParameter};
use crate::routes::Routes;
use crate::schema::find_contradiction;

/// What a tool and its operation take besides their text.
const NODES_PER_TOOL: usize = 4;

/// A tool that still lacks the definitions that its schemas refer to.
pub(super) struct ToolDraft {
    pub tool: Tool,
    pub operation: Operation,
    /// How messages name it.
    pub label: String,
    pub found: FoundOperation,
}

/// An operation's parameters and body, as a caller sees them and as they are sent.
struct OperationInputs {
    schema: Value,
    arguments: Vec<Parameter>,
    wire_parameters: Vec<WireParameter>,
    body: Option<BodyEncoding>,
}

/// Lowers an operation, or says why it is skipped. Its path is added to `routes` either way.
pub(super) fn lower(
    state: &mut LoweringState<'_>,
    found: &FoundOperation,
    outputs: &OutputSchemas,
    routes: &mut Routes,
) -> Result<ToolDraft, SkipReason> {
    state.operation_label = format!("{} {}", found.method, found.path);
    state.documents.budget.release_to(0);
    state.defects.clear();
    state.needed_settings.clear();
    let outcome = match PathTemplate::parse(&found.path) {
        Ok(mut template) => {
            // This comes first, because the parameters say which of the template's variables span segments.
            let outcome = draft(state, found, outputs, &mut template);
            routes.add(&found.method, &template.path, &template.fixed_query);
            outcome
        }
        Err(error) => Err(error),
    };
    for warning in state.request_schemas.take_warnings() {
        state.warn(warning);
    }
    outcome.map_err(|error| SkipReason::Operation { label: state.operation_label.clone(), error })
}

fn draft(
    state: &mut LoweringState<'_>,
    found: &FoundOperation,
    outputs: &OutputSchemas,
    template: &mut PathTemplate,
) -> Result<ToolDraft, SpecError> {
    let shared_parameters = get_shared(state, found.shared_parameters.as_ref())?;
    let shared_servers = get_shared(state, found.shared_servers.as_ref())?;
    let mut declared = state.documents.get_followed(&found.position)?;
    if !declared.value.is_object() {
        return Err(SpecError::new("the operation is not an object"));
    }
    let operation_id = text_of(&declared.value["operationId"]).filter(|id| !id.is_empty());
    if let Some(id) = &operation_id {
        state.operation_label += &format!(" ({id})");
    }
    let endpoint = HttpEndpoint { method: found.method.clone(), path: found.path.clone() };
    let consumes = state.own_or_inherited(&mut declared, "consumes")?;
    let produces = state.own_or_inherited(&mut declared, "produces")?;
    let requirements = state.own_or_inherited(&mut declared, "security")?;

    let inputs = lower_inputs(state, &mut declared, shared_parameters, &consumes, &found.path, template)?;
    state.defects.extend(find_contradiction(&inputs.schema, state.request_schemas.definitions()));
    if only_switches_protocols(&declared.value["responses"]) {
        state.defects.push("it only switches to another protocol, such as WebSocket".to_owned());
    }
    let output_schema =
        if outputs.includes(operation_id.as_deref(), &endpoint) { OutputSchema::Wanted } else { OutputSchema::Omitted };
    let responses = responses::lower(state, declared.take("responses"), &found.method, &produces, output_schema);

    let mut tool = new_tool(&declared.value, operation_id.as_deref(), endpoint, inputs.arguments, &inputs.schema);
    tool.takes_merge_patch = inputs.body.as_ref().is_some_and(BodyEncoding::is_merge_patch);
    tool.security = security::scope_alternatives(&requirements);
    tool.output = responses.output_schema.as_ref().map(Schema::verbatim);

    let server_lists = [&declared.value["servers"], &shared_servers.value, &state.inherited["servers"]];
    let server = server_lists.into_iter().find_map(|servers| servers.get(0));
    let own_list =
        if declared.value["servers"].get(0).is_some() { &declared.value["servers"] } else { &shared_servers.value };
    let mut own_servers = servers::read(own_list, &mut state.documents)?;
    if own_servers.iter().any(|own| state.servers.iter().any(|general| general.url == own.url)) {
        own_servers.clear();
    }
    let foreign_names: Vec<String> =
        state.api_keys.in_query_or_cookies().cloned().chain(template.fixed_names()).collect();
    // Each operation gets its own copy of these, though the spec may state them only once.
    state.documents.budget.count_use(server.map_or(0, json::size_of) + state.api_keys.count())?;
    let findings = state.defects.iter().chain(state.needed_settings.iter().map(|(_, name)| name));
    for copied in foreign_names.iter().chain(tool.security.iter().flatten()).chain(findings) {
        state.documents.budget.keep_entry(copied)?;
    }
    for name in &responses.declared.headers {
        state.documents.budget.keep_entry(name.as_str())?;
    }
    state.documents.budget.keep(NODES_PER_TOOL + tool.parameters.len() + tool.tags.len() / 4)?;
    let operation = Operation {
        method: found.method.clone(),
        server: servers::url_of(server, state.documents.spec_url()).map(Arc::from),
        own_servers,
        path: template.path.clone(),
        fixed_query: template.fixed_query.clone(),
        parameters: inputs.wire_parameters,
        body: inputs.body,
        accept: responses.accept,
        declared: responses.declared,
        foreign_names,
        needed_settings: std::mem::take(&mut state.needed_settings),
        defects: std::mem::take(&mut state.defects),
    };
    Ok(ToolDraft { tool, operation, label: state.operation_label.clone(), found: found.clone() })
}

fn only_switches_protocols(responses: &Value) -> bool {
    responses.get("101").is_some() && !json::members(responses).any(|(status, _)| status.starts_with(['2', '3']))
}

/// A member of the path item, which is null if there is none.
fn get_shared(state: &mut LoweringState<'_>, position: Option<&DocumentPosition>) -> Result<Located, SpecError> {
    match position {
        Some(position) => state.documents.get(position),
        None => Ok(Located::default()),
    }
}

fn lower_inputs(
    state: &mut LoweringState<'_>,
    operation: &mut Located,
    shared_parameters: Located,
    consumes: &Value,
    path: &str,
    template: &mut PathTemplate,
) -> Result<OperationInputs, SpecError> {
    let mut declared = parameters::merge(state, shared_parameters, operation.take("parameters"))?;
    *template = parameters::template_of(state, path, &declared)?;
    let declared_body = swagger::take_body(&mut declared, consumes).unwrap_or_else(|| operation.take("requestBody"));
    let mut parameters = parameters::lower(state, declared, template)?;
    let body = bodies::lower(state, declared_body)?;
    let taken_names: &[&str] = if body.is_some() { &[BODY_ARGUMENT] } else { &[] };
    names::assign(&mut parameters, taken_names);
    Ok(combine_inputs(parameters, body))
}

fn combine_inputs(parameters: Vec<LoweredParameter>, body: Option<LoweredBody>) -> OperationInputs {
    let mut properties = Map::new();
    let mut arguments = Vec::new();
    let mut wire_parameters = Vec::with_capacity(parameters.len());
    for LoweredParameter { wire, location, is_required, schema } in parameters {
        properties.insert(wire.argument.clone(), schema);
        arguments.push(Parameter {
            argument: wire.argument.clone(),
            wire_name: wire.name.clone(),
            location,
            is_required,
        });
        wire_parameters.push(wire);
    }
    let mut body_encoding = None;
    if let Some(LoweredBody { encoding, is_required, schema }) = body {
        properties.insert(BODY_ARGUMENT.to_owned(), schema);
        arguments.push(Parameter {
            argument: BODY_ARGUMENT.to_owned(),
            wire_name: BODY_ARGUMENT.to_owned(),
            location: Location::Body,
            is_required,
        });
        body_encoding = Some(encoding);
    }
    let schema = input_schema(properties, &arguments);
    OperationInputs { schema, arguments, wire_parameters, body: body_encoding }
}

fn input_schema(properties: Map<String, Value>, arguments: &[Parameter]) -> Value {
    let required = arguments.iter().filter(|parameter| parameter.is_required);
    let required: Vec<&str> = required.map(|parameter| parameter.argument.as_str()).collect();
    let mut schema = json!({"type": "object"});
    schema["properties"] = properties.into();
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    schema["additionalProperties"] = false.into();
    schema
}

fn new_tool(
    operation: &Value,
    operation_id: Option<&str>,
    endpoint: HttpEndpoint,
    arguments: Vec<Parameter>,
    input_schema: &Value,
) -> Tool {
    let id = operation_id.map_or_else(|| endpoint.to_string(), str::to_owned);
    let description = description(operation, &endpoint);
    let mut tool = Tool::with_parameters(&id, &description, arguments, Schema::verbatim(input_schema));
    let id_makes_a_name = operation_id.is_some_and(|id| id.chars().any(|character| character.is_ascii_alphanumeric()));
    if !id_makes_a_name {
        let words = format!("{} {}", endpoint.method.as_str().to_ascii_lowercase(), endpoint.path);
        tool.name = replace_runs(&words, is_name_character).trim_end_matches('_').to_owned();
    }
    tool.mirrored = Mirrored::all_in(input_schema).unwrap_or_default();
    tool.annotations = annotations_of(&endpoint.method);
    tool.endpoint = Some(endpoint);
    tool.operation_summary = text_of(&operation["summary"]).map(String::into_boxed_str);
    tool.tags = json::items(&operation["tags"]).iter().filter_map(text_of).collect();
    tool
}

fn description(operation: &Value, endpoint: &HttpEndpoint) -> String {
    let summary = text_of(&operation["summary"]).unwrap_or_default();
    let details = text_of(&operation["description"]).unwrap_or_default();
    let text = match (summary.trim(), details.trim()) {
        ("", "") => endpoint.to_string(),
        (summary, "") => summary.to_owned(),
        (summary, details) if details.starts_with(summary) => details.to_owned(),
        (summary, details) => format!("{summary}\n\n{details}"),
    };
    if is_true(&operation["deprecated"]) { format!("(Deprecated) {text}") } else { text }
}
