//! The OpenAPI document, made from the operations and their types.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};
use toolgate_core::json::{members, strings};

use super::operation::{HEADER_PARAMETERS, Operation};
use super::problem::Problem;

/// Any operation may answer with these.
const COMMON_STATUSES: [u16; 5] = [400, 401, 403, 422, 503];
const BODY_STATUSES: [u16; 2] = [408, 413];

pub fn describe(operations: &[Operation]) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
    let mut inputs = settings.clone().with(|it| it.inline_subschemas = true).into_generator();
    let mut outputs = settings.for_serialize().into_generator();
    let mut paths = json!({});
    for operation in operations {
        let mut described = json!({
            "operationId": operation.name,
            "summary": operation.summary,
            "tags": [operation.collection()],
            "parameters": parameters(operation, &mut inputs),
        });
        if operation.has_body() {
            described["requestBody"] = json!({"required": true, "content": content((operation.body)(&mut inputs))});
        }
        described["responses"] = responses(operation, &mut outputs).into();
        paths[operation.path][operation.method.as_str().to_ascii_lowercase()] = described;
    }
    let description = "A token of an issuer under `management.auth`. Its audience is `<public_url>/management`, \
                       unless `audiences` names others.";
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "toolgate management API",
            "version": "1",
            "description": "Tenants, keys, blocks, connections, approvals and usage of a gateway, on its `admin_listen`.",
        },
        "servers": [{"url": "/"}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer", "description": description}},
            "schemas": outputs.take_definitions(true),
        },
    })
}

fn parameters(operation: &Operation, generator: &mut SchemaGenerator) -> Vec<Value> {
    let all = (operation.parameters)(generator).to_value();
    let parameter = |(name, schema): (&String, &Value)| {
        let place = if operation.path.contains(&format!("{{{name}}}")) {
            "path"
        } else if HEADER_PARAMETERS.contains(&name.as_str()) {
            "header"
        } else {
            "query"
        };
        let mut schema = without_null(schema);
        let description = schema.shift_remove("description").unwrap_or_else(|| "".into());
        let is_required = strings(&all["required"]).any(|required| required == name);
        json!({"name": name, "in": place, "required": is_required, "description": description, "schema": schema})
    };
    members(&all["properties"]).map(parameter).collect()
}

/// An optional parameter is left out, and never null.
fn without_null(schema: &Value) -> Map<String, Value> {
    let mut schema = schema.as_object().cloned().unwrap_or_default();
    schema.retain(|_, value| !value.is_null());
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(kind) = schema.get_mut("type") {
        let other = strings(kind).find(|name| *name != "null").map(str::to_owned);
        *kind = other.into();
    }
    schema
}

fn responses(operation: &Operation, generator: &mut SchemaGenerator) -> Map<String, Value> {
    let mut statuses = [operation.statuses, &COMMON_STATUSES].concat();
    if operation.has_body() {
        statuses.extend(BODY_STATUSES);
    }
    statuses.sort_unstable();
    let response = |status: u16| {
        let mut response = json!({"description": meaning(status)});
        match status {
            204 => {}
            ..300 => response["content"] = content((operation.answer)(generator)),
            _ => response["content"] = content(generator.subschema_for::<Problem>()),
        }
        (status.to_string(), response)
    };
    statuses.into_iter().map(response).collect()
}

fn content(schema: schemars::Schema) -> Value {
    json!({"application/json": {"schema": schema}})
}

fn meaning(status: u16) -> &'static str {
    match status {
        201 => "It was created.",
        ..300 => "Done.",
        400 => "A parameter is malformed, or the body is not JSON.",
        401 => "The token is missing, or is not for this API.",
        403 => "The token's holder may not do this.",
        404 => "There is no such thing.",
        408 => "The body took too long.",
        409 => "It conflicts with what is there.",
        412 => "`If-Match` or `If-None-Match` does not hold.",
        413 => "The body is too large.",
        422 => "A value is not valid. Nothing was changed.",
        _ => "The gateway cannot do this now. A change may or may not have been stored.",
    }
}
