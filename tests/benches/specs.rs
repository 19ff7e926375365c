//! Generated specs, and the data that goes through them.

use serde_json::{Value, json};
use toolgate_tests::{World, merged};

/// Each operation has one of this many tags.
pub const TAGS: usize = 20;

/// Every spec ends with this many operations that the workloads call: `getItem`, `createItem` and `uploadFile`.
pub const FIXED_OPERATIONS: usize = 3;

/// The methods of each generated path. Each has the verb at the same position in [`VERBS`].
const METHODS: [&str; 5] = ["get", "post", "put", "patch", "delete"];
const VERBS: &str = "Show Create Replace Update Remove";
const OWNERS: &str = "account branch campaign customer department device employee fleet gateway hotel \
    library merchant network office partner project region school supplier warehouse";
const KINDS: &str = "annual archived draft external pending private recurring shared signed urgent";
const THINGS: &str = "address budget comment contract invoice label payment report schedule webhook";

/// The words that tell the first 10,000 operations apart.
pub struct Words {
    pub verb: &'static str,
    pub owner: &'static str,
    pub kind: &'static str,
    pub thing: &'static str,
}

impl Words {
    pub fn of(operation: usize) -> Self {
        let resource = operation / METHODS.len();
        Self {
            verb: word(VERBS, operation % METHODS.len()),
            owner: word(OWNERS, resource % 20),
            kind: word(KINDS, resource / 200 % 10),
            thing: word(THINGS, resource / 20 % 10),
        }
    }

    fn join(&self, separator: &str) -> String {
        [self.verb, self.owner, self.kind, self.thing].join(separator)
    }
}

fn word(list: &'static str, index: usize) -> &'static str {
    list.split_whitespace().nth(index).unwrap()
}

pub fn tool_name(operation: usize) -> String {
    Words::of(operation).join("_")
}

/// Writes a spec of `tools` operations, and returns a source of it. Specs with different `variant`s share no text.
pub fn source(world: &World, tools: usize, variant: usize) -> Value {
    let name = format!("specs/{tools}-{variant}.json");
    let path = world.folder().join(&name);
    if !path.exists() {
        world.write(&name, spec(tools, variant));
    }
    world.source(json!({"openapi": path}))
}

/// The spec is built as text, which for thousands of specs is much faster than building JSON values.
fn spec(tools: usize, variant: usize) -> String {
    let writer = OperationWriter { variant, parameters: parameters().to_string() };
    let item_body = request_body("application/json", json!({"$ref": "#/components/schemas/Item"}));
    let form = json!({"title": {"type": "string"}, "file": {"type": "string", "format": "binary"}});
    let upload_body = request_body("multipart/form-data", json!({"type": "object", "properties": form}));

    let generated = tools - FIXED_OPERATIONS;
    let mut operations = Vec::new();
    for index in 0..generated {
        let method = METHODS[index % METHODS.len()];
        let body = if matches!(method, "post" | "put" | "patch") { &item_body } else { "" };
        operations.push(writer.write(index, method, &tool_name(index), &Words::of(index).join(" "), body));
    }
    let mut paths = Vec::new();
    for (index, operations) in operations.chunks(METHODS.len()).enumerate() {
        paths.push(path_item(&format!("resource{index}"), &operations.join(",")));
    }
    paths.push(path_item("items", &writer.write(generated, "get", "getItem", "getItem", "")));
    paths.push(path_item("new-items", &writer.write(generated + 1, "post", "createItem", "createItem", &item_body)));
    paths.push(path_item("files", &writer.write(generated + 2, "post", "uploadFile", "uploadFile", &upload_body)));
    format!(
        r#"{{"openapi":"3.0.3","info":{{"title":"Service {variant}","version":"1"}},"paths":{{{}}},
        "components":{{"schemas":{}}}}}"#,
        paths.join(","),
        schemas(variant)
    )
}

/// What all operations of one spec have in common.
struct OperationWriter {
    variant: usize,
    parameters: String,
}

impl OperationWriter {
    /// One member of a path item. `body` is empty, or comes from [`request_body`].
    fn write(&self, index: usize, method: &str, id: &str, summary: &str, body: &str) -> String {
        let Self { variant, parameters } = self;
        let tag = index % TAGS;
        format!(
            r#""{method}":{{"operationId":"{id}","summary":"{summary}","tags":["tag{tag}"],"parameters":{parameters},
            "description":"{summary} in service {variant}. The caller needs a role in the tenant, and is logged.",
            "responses":{{"200":{{"description":"Done"}}}}{body}}}"#
        )
    }
}

fn parameters() -> Value {
    json!([
        {"name": "tenant", "in": "path", "required": true, "schema": {"type": "string"}},
        {"name": "id", "in": "path", "required": true, "schema": {"type": "integer", "minimum": 1}},
        {"name": "view", "in": "query", "description": "How much to show.", "schema": {"enum": ["short", "full"]}},
    ])
}

/// The last member of an operation, with the comma before it.
fn request_body(media_type: &str, schema: Value) -> String {
    format!(r#","requestBody":{}"#, json!({"required": true, "content": {media_type: {"schema": schema}}}))
}

fn path_item(resource: &str, operations: &str) -> String {
    format!(r#""/tenants/{{tenant}}/{resource}/{{id}}":{{{operations}}}"#)
}

fn object_schema(variant: usize, required: &[&str], properties: Value) -> Value {
    let description = format!("Of service {variant}.");
    json!({"type": "object", "description": description, "required": required, "properties": properties})
}

fn schemas(variant: usize) -> Value {
    let line = json!({
        "sku": {"type": "string", "pattern": "^EU-[0-9]+$"},
        "quantity": {"type": "integer", "minimum": 1},
        "note": {"type": "string", "maxLength": 200},
        "owner": {"type": "string"},
    });
    let item = json!({
        "amount": {"type": "number", "minimum": 0},
        "lines": {"type": "array", "items": {"$ref": "#/components/schemas/Line"}},
    });
    json!({
        "Item": object_schema(variant, &["amount", "lines"], item),
        "Line": object_schema(variant, &["sku", "quantity"], line),
    })
}

/// A valid `Item` of at most `bytes`, as JSON.
pub fn item(bytes: usize) -> Value {
    let line =
        json!({"sku": "EU-1234567", "quantity": 3, "note": "Leave it at the \"back\" door, and ring the bell twice."});
    // The object around the lines takes 24 bytes, and each line has a comma after it.
    let lines = (bytes - 24) / (line.to_string().len() + 1);
    json!({"amount": 250, "lines": vec![line; lines]})
}

/// The arguments that every operation takes, with `more`.
pub fn arguments(more: Value) -> Value {
    merged(json!({"tenant": "acme", "id": 7, "view": "full"}), more)
}
