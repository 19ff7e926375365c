//! Generated specs, and the data that goes through them.

use serde_json::{Value, json};
use toolgate_tests::{World, merged};

/// Each operation has one of this many tags.
pub const TAGS: usize = 20;

const VERBS: [(&str, &str); 5] =
    [("get", "Show"), ("post", "Create"), ("put", "Replace"), ("patch", "Update"), ("delete", "Remove")];
const OWNERS: &str = "account branch campaign customer department device employee fleet gateway hotel \
    library merchant network office partner project region school supplier warehouse";
const KINDS: &str = "annual archived draft external pending private recurring shared signed urgent";
const THINGS: &str = "address budget comment contract invoice label payment report schedule webhook";

/// The words that tell the first 10,000 operations apart: a verb, an owner, a kind and a thing.
pub fn words(operation: usize) -> [&'static str; 4] {
    let word = |list: &'static str, index: usize| list.split_whitespace().cycle().nth(index).unwrap();
    let resource = operation / VERBS.len();
    let verb = VERBS[operation % VERBS.len()].1;
    [verb, word(OWNERS, resource % 20), word(KINDS, resource / 200 % 10), word(THINGS, resource / 20 % 10)]
}

pub fn tool_name(operation: usize) -> String {
    words(operation).join("_")
}

/// Writes a spec of `tools` operations, and returns a source of it. Specs with different `variant`s share no text.
///
/// The last three operations are `getItem`, `createItem` and `uploadFile`.
pub fn source(world: &World, tools: usize, variant: usize) -> Value {
    let name = format!("specs/{tools}-{variant}.json");
    let path = world.folder().join(&name);
    if !path.exists() {
        world.write(&name, spec(tools, variant));
    }
    world.source(json!({"openapi": path}))
}

/// Built as text, which for thousands of specs is much the quicker way.
fn spec(tools: usize, variant: usize) -> String {
    let parameters = json!([
        {"name": "tenant", "in": "path", "required": true, "schema": {"type": "string"}},
        {"name": "id", "in": "path", "required": true, "schema": {"type": "integer", "minimum": 1}},
        {"name": "view", "in": "query", "description": "How much to show.", "schema": {"enum": ["short", "full"]}},
    ])
    .to_string();
    let body = |media: &str, schema: Value| {
        format!(r#","requestBody":{}"#, json!({"required": true, "content": {media: {"schema": schema}}}))
    };
    let item = body("application/json", json!({"$ref": "#/components/schemas/Item"}));
    let form = json!({"title": {"type": "string"}, "file": {"type": "string", "format": "binary"}});
    let upload = body("multipart/form-data", json!({"type": "object", "properties": form}));
    let operation = |method: &str, id: &str, summary: &str, tag: usize, body: &str| {
        format!(
            r#""{method}":{{"operationId":"{id}","summary":"{summary}","tags":["tag{tag}"],"parameters":{parameters},
            "description":"{summary} in service {variant}. The caller needs a role in the tenant, and is logged.",
            "responses":{{"200":{{"description":"Done"}}}}{body}}}"#
        )
    };
    let generated = |index: usize| {
        let (method, summary) = (VERBS[index % VERBS.len()].0, words(index).join(" "));
        let body = if method.starts_with('p') { &item } else { "" };
        operation(method, &tool_name(index), &summary, index % TAGS, body)
    };
    let path = |name: &str, operations: &[String]| {
        format!(r#""/tenants/{{tenant}}/{name}/{{id}}":{{{}}}"#, operations.join(","))
    };
    let generated: Vec<String> = (0..tools - 3).map(generated).collect();
    let mut paths: Vec<String> =
        generated.chunks(VERBS.len()).enumerate().map(|(index, it)| path(&format!("resource{index}"), it)).collect();
    let last = [
        ("items", "get", "getItem", ""),
        ("new-items", "post", "createItem", &item),
        ("files", "post", "uploadFile", &upload),
    ];
    for (index, (name, method, id, body)) in (tools - 3..).zip(last) {
        paths.push(path(name, &[operation(method, id, id, index % TAGS, body)]));
    }
    format!(
        r#"{{"openapi":"3.0.3","info":{{"title":"Service {variant}","version":"1"}},"paths":{{{}}},
        "components":{{"schemas":{}}}}}"#,
        paths.join(","),
        schemas(variant)
    )
}

fn schemas(variant: usize) -> Value {
    let object = |required: &[&str], properties: Value| json!({"type": "object", "description": format!("Of service {variant}."), "required": required, "properties": properties});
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
    json!({"Item": object(&["amount", "lines"], item), "Line": object(&["sku", "quantity"], line)})
}

/// A valid `Item` of at most `bytes`, as JSON.
pub fn item(bytes: usize) -> Value {
    let line =
        json!({"sku": "EU-1234567", "quantity": 3, "note": "Leave it at the \"back\" door, and ring the bell twice."});
    json!({"amount": 250, "lines": vec![line.clone(); (bytes - 24) / (line.to_string().len() + 1)]})
}

/// The arguments that every operation takes, with `more`.
pub fn arguments(more: Value) -> Value {
    merged(json!({"tenant": "acme", "id": 7, "view": "full"}), more)
}
